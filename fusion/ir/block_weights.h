/* Block weights: a matrix of narrow integers with a scale and a zero point for each block of each column. A
 * rewrite gives them one form, reshape((cast(levels) - zero) * scale), which templates can take apart. */
#ifndef FUSION_IR_BLOCK_WEIGHTS_H
#define FUSION_IR_BLOCK_WEIGHTS_H

#include "fusion/ir/prim.h"

/* A block is a multiple of this many steps, which is a whole word of the narrowest levels. */
static inline int64_t least_block(DType levels) {
    return 32 / dtype_bits(levels);
}

/* All are constants. The last two have the axes of `levels`, and extent 1 where they do not vary. */
typedef struct BlockWeights {
    Prim *levels; /* [blocks, steps in a block, columns] */
    Prim *zero;   /* Or NULL for 0. */
    Prim *scale;
} BlockWeights;

/* As a matrix of [depth, columns]. */
Prim *build_block_weights(Graph *graph, const BlockWeights *weights, DType dtype);

/* Whether a contraction's right operand has that form. */
bool has_block_weights(const Prim *contract, BlockWeights *weights);

static inline int64_t block_steps(const BlockWeights *weights) {
    return extent_number(weights->levels->shape.dims[1]);
}

#endif
