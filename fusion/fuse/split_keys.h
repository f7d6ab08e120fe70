/* Flash decoding: where an attention has too few queries to fill the device, several work-groups take a piece
 * of each query's keys. A second group merges their partial results, and runs the epilogue. */
#ifndef FUSION_FUSE_SPLIT_KEYS_H
#define FUSION_FUSE_SPLIT_KEYS_H

#include "base/integers.h"
#include "fusion/fuse/fusion.h"

/* A partial result is the weighted sum of values, the maximum score and the sum of
 * weights, padded to whole vectors. */
static inline int64_t partial_floats(int64_t columns) {
    return round_up(columns + 2, 4);
}

/* Puts a new group before each attention that it splits, and renumbers the groups. */
void split_keys(Fusion *fusion);

#endif
