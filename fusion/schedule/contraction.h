/* What the variants of a contraction share. A convolution is an implicit GEMM: a product over a window view
 * that is never stored. */
#ifndef FUSION_SCHEDULE_CONTRACTION_H
#define FUSION_SCHEDULE_CONTRACTION_H

#include "fusion/schedule/packing.h"

/* A contraction as its templates see it. What is summed over is `taps` runs of `depth` neighbouring elements.
 */
typedef struct Product {
    Extent batches, taps, depth;
    Extent vectors; /* Of columns, those of its siblings too. */
    int terms;      /* In a step. It is 1, but the steps of a byte contraction are words. */
    int lanes, depth_lanes;
    bool left_is_plain;  /* A bare load of floats or words, so that a pointer to each run will do. */
    bool left_is_dense;  /* Its lanes load as a vector. */
    bool left_is_half;   /* A bare load of a vector of halves. */
    bool left_is_image;  /* A bare load from a buffer that is stored as an image. */
    bool right_is_plain; /* Packed floats or words. */
} Product;

#define CONTRACTION_TRAITS                                                                                   \
    { TEMPLATE_CONTRACT, .takes_siblings = true, .works_by_rows = true, .shares_launch = true }

/* For Variant.analyse. */
void analyse_contraction(LoopNest *nest, Arena *arena);

/* The same, with all that is summed over as one tap. */
void analyse_flat_contraction(LoopNest *nest, Arena *arena);

static inline const Product *product_of(const LoopNest *nest) {
    return nest->facts;
}

/* The steps that each result sums over. */
static inline Extent product_steps(const Product *product) {
    return extent_mul(product->taps, product->depth);
}

/* The register tiles across all columns. */
static inline Extent column_tiles(const Product *product, int tile_vectors) {
    return vector_count(product->vectors, tile_vectors);
}

/* The parts of a block, where each takes `size` of `count` columns' vectors or tiles. */
static inline Extent product_parts(const Product *product, Extent count, int64_t size) {
    return extent_mul(product->batches, extent_ceil_div(count, fixed(size)));
}

static inline bool loads_halves(const Expr *value) {
    return value->kind == EXPR_LOAD && value->buffer->dtype == F16 && has_lanes(value->variables) &&
           lanes_are_contiguous(value->index, value->guard);
}

/* Those of define_vectors(), TAPS, DEPTH, TILE_ROWS, TILE_VECTORS and COLUMN_PARTS. */
void define_product(CodeBuilder *builder);

/* Defines LEFT_LANES, and adds the hook `left`, which gives a value or an address. Returns its expression. */
const Expr *add_left_hook(CodeBuilder *builder, int lanes, bool gives_address);

/* For weights in tiles of `tile_vectors`, read at the parameters `batch`, `tile` and `x`. */
Packing packing_in_tiles(const CodeBuilder *builder, int64_t tile_vectors);

/* Adds the hook `right`. Constants are packed in tiles of `tile_vectors`. Returns the buffer of a weight
 * that is loaded as it is; else NULL. */
Buffer *add_right_hook(CodeBuilder *builder, int64_t tile_vectors, bool gives_address);

/* Adds the hook `store`, with a case for each sibling. */
void add_store_hook(CodeBuilder *builder);

/* For Variant.estimate, where one work-item computes register tiles. */
double private_tile_seconds(const LoopNest *nest, const Tiling *tiling);

#endif
