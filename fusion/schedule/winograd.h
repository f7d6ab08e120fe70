/* What the variants of Winograd's minimal filtering F(m x m, 3 x 3) share. A patch of m x m outputs takes
 * (m + 2)^2 products per pair of channels instead of 9 m^2. Both transforms and the epilogue are in one
 * kernel, whose rows are patches. */
#ifndef FUSION_SCHEDULE_WINOGRAD_H
#define FUSION_SCHEDULE_WINOGRAD_H

#include "fusion/schedule/hooks.h"

static inline int patch_of(const LoopNest *nest) {
    return nest->variant->traits.patch;
}

/* Of the input. */
int64_t winograd_channels(const LoopNest *nest);
int64_t winograd_dilation(const LoopNest *nest, int side);

/* Whether the group and the options allow it, on any target. */
bool suits_winograd(const LoopNest *nest);

void analyse_winograd(LoopNest *nest, Arena *arena);

/* The stored weights that the kernel combines into one transformed weight. */
static inline int weight_terms(const Tiling *tiling) {
    return tiling->weight_axes == 2 ? 9 : tiling->weight_axes ? 3 : 1;
}

/* G g G^T for every pair of channels, but for the axes that the kernel transforms. It has the shape [1, tile,
 * set of terms and channel and term, the `width` columns of the tile]. */
Prim *transformed_weights(const LoopNest *nest, const Tiling *tiling, int64_t width);

/* Defines the constants that both templates have. */
void define_winograd(CodeBuilder *builder);

/* Adds the hook `left`, which loads `lanes` channels of a pixel of the padded input. */
void add_winograd_input(CodeBuilder *builder, int lanes);

/* Adds the hook `store`. */
void add_winograd_epilogue(CodeBuilder *builder);

#endif
