/* What it would cost to compute a prim inside its readers' loads. */
#ifndef FUSION_FUSE_INLINE_COST_H
#define FUSION_FUSE_INLINE_COST_H

#include "fusion/fuse/rule.h"

enum { LOAD_WORK = 2 }; /* A load, in the units of InlineCost.work. */

/* For a prim whose operands' states are settled. */
InlineCost estimate_inline_cost(const Fusion *fusion, Prim *prim);

static inline Usage inline_usage(const InlineCost *cost) {
    return (Usage){.arguments = cost->reads, .size = cost->size, .permutes = cost->permutes};
}

#endif
