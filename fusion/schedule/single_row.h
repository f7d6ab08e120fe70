/* What the matrix-vector variants share. The one row of results is cut into spans, and those are the nest's
 * rows. So the `stage` rule can chain a product with whatever needs only a span of it: a gate, or a head. */
#ifndef FUSION_SCHEDULE_SINGLE_ROW_H
#define FUSION_SCHEDULE_SINGLE_ROW_H

#include "fusion/schedule/contraction.h"

#define SINGLE_ROW_TRAITS                                                                                    \
    { TEMPLATE_MATVEC, .works_by_rows = true, .shares_launch = true }

bool suits_single_row(const LoopNest *nest);

/* For Variant.analyse, adopt_rows and streamed_bytes. */
void analyse_single_row(LoopNest *nest, Arena *arena);
bool adopt_spans(LoopNest *nest, Extent rows);
double weight_bytes(const LoopNest *nest);

/* The vectors in a tile of packed weights, and in a span. */
int packed_vectors(const LoopNest *nest);
int64_t span_vectors(const LoopNest *nest);

/* The candidates of an owner that is one work-item, completed from `tiling`. */
void add_span_tilings(const LoopNest *nest, TileBudget budget, Tiling tiling, Candidates *found);

/* The seconds for an owner to read the weights of a tile. */
double span_fetch_seconds(const LoopNest *nest, const Tiling *tiling);

/* Defines PACKED_VECTORS, LINE_VECTORS and AHEAD, and adds the hook that prefetches these weights. */
void define_weight_stream(CodeBuilder *builder, Buffer *weights);

/* Defines SPAN, and adds the hook `store`. Its parameters are a span, the place in it, and the column. */
void add_span_store_hook(CodeBuilder *builder);

#endif
