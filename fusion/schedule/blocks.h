/* Loads from packed block weights. The levels stay packed in words, and templates see them as unsigned. */
#ifndef FUSION_SCHEDULE_BLOCKS_H
#define FUSION_SCHEDULE_BLOCKS_H

#include "fusion/ir/block_weights.h"
#include "fusion/schedule/packing.h"

/* The dequantised weight at the parameter `depth`. */
const Expr *block_weight_value(const CodeBuilder *builder, const Packing *packing,
                               const BlockWeights *weights);

/* Defines BITS, and adds the hooks `levels`, whose parameter `depth` counts words, and `zero` and `scale`,
 * whose `depth` counts steps. Returns the buffer of words. */
Buffer *add_block_hooks(CodeBuilder *builder, const Packing *packing, const BlockWeights *weights);

/* The steps that are summed before the scale is applied: a whole block, or a part of at most `most`. */
int64_t block_run(const BlockWeights *weights, int64_t most);

#endif
