/* Which prims the host computes, so that kernels see a literal or a weight. */
#ifndef FUSION_ANALYSIS_CONSTANTS_H
#define FUSION_ANALYSIS_CONSTANTS_H

#include "fusion/ir/graph.h"

typedef struct ConstantInfo {
    bool is_folded;

    /* It is a broadcast, or a view of one. Loads look through it, so that it is never expanded in memory. */
    bool is_broadcast;

    int views;               /* Between it and the weight that loads read. */
    int64_t stored_elements; /* Of that weight. */
} ConstantInfo;

/* One for each prim. */
const ConstantInfo *find_constants(Arena *arena, const Graph *graph);

/* A folded prim that holds no broadcast, so that it can be packed as it is. */
static inline bool is_dense_constant(const ConstantInfo *constant) {
    return constant->is_folded && !constant->is_broadcast;
}

#endif
