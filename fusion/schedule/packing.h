/* Packed weights: a contraction's right operand, laid out in the order that a template reads it. */
#ifndef FUSION_SCHEDULE_PACKING_H
#define FUSION_SCHEDULE_PACKING_H

#include "fusion/schedule/hooks.h"

/* [batch, depth, columns] as [batch, tile, depth, width]. */
Prim *pack_columns(Graph *graph, Prim *matrices, int64_t width);

/* Writes out a last vector of columns that overlaps the one before, so that all vectors are whole. */
Prim *whole_vectors(Graph *graph, Prim *matrices, int lanes);

/* A load from such weights, at the parameters `batch`, `tile`, `depth` and `x`. `halved` is as for
 * weight_buffer(). */
const Expr *packed_load(const CodeBuilder *builder, Prim *packed, int lanes, bool halved);

/* How a hook reads packed weights. Their tiles have `width` columns, and its lanes are at `x` in `tile`. */
typedef struct Packing {
    int64_t width;
    int lanes;
    const Index *batch, *tile, *x;
} Packing;

/* On a GPU, the width that all the plans of a decoder pack its weights in, so that they can share them. It is
 * one sector of memory. */
enum { SHARED_WIDTH = 8 };

/* Element `step` of the columns of [batch, depth, columns], whose vectors are whole. */
const Expr *packed_element(const CodeBuilder *builder, const Packing *packing, Prim *matrices,
                           const Index *step, bool halved);

/* The same for narrow integers, with neighbouring steps sharing a word. `word` counts words. */
const Expr *packed_word(const CodeBuilder *builder, const Packing *packing, Prim *matrices,
                        const Index *word);

/* The floats that each step along the depth prefetches, so that a block of rows fetches the next tile. */
int64_t prefetch_distance(const Tiling *tiling);

/* Adds the hook `weight_address`, and defines PREFETCHES. That is 0 if `weights` is NULL, or the target does
 * not prefetch. */
void add_prefetch_hook(CodeBuilder *builder, Buffer *weights);

#endif
