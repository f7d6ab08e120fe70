/* The pass that rewrites a lowered graph into a cheaper one that suits the templates. */
#ifndef FUSION_REWRITE_REWRITE_H
#define FUSION_REWRITE_REWRITE_H

#include "fusion/options/context.h"

typedef struct Rewritten {
    Graph *graph;
    Prim **outputs;
    int output_count;
    PrimList stored; /* The prims that hints keep in memory. */

    /* By prim id. Prims that are added later, as initialisers of weights, have ids from `count` on. */
    int count;
    Prim **origins; /* The lowered prim with the same value; or NULL. */
    RuleSet *rules; /* Those that made it. */
} Rewritten;

const Rewritten *rewrite_graph(const PlanContext *context, const Graph *lowered, Prim *const *outputs,
                               int output_count);

static inline const Prim *origin_of(const Rewritten *rewritten, const Prim *prim) {
    return prim->id < rewritten->count ? rewritten->origins[prim->id] : NULL;
}

#endif
