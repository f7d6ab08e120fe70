/* What a rewrite sees: the graph being built, and what is known of its prims so far. */
#ifndef FUSION_REWRITE_REWRITER_H
#define FUSION_REWRITE_REWRITER_H

#include "fusion/options/context.h"

typedef struct RewriteInfo {
    int uses;            /* That the old graph has for it; 0 for a prim that a rewrite made along the way. */
    bool is_partitioned; /* Those uses are all slices, with as many elements in all as it has. */
    bool is_folded;
    RuleSet rules; /* Those that made it. */
    Prim *origin;  /* The lowered prim with the same value; or NULL. */
} RewriteInfo;

typedef struct Rewriter {
    const PlanContext *context;
    Graph *graph;
    ARRAY(RewriteInfo) infos;

    /* The prim at hand feeds a floor, a comparison or the like, where one rounding shows. */
    bool is_rounding_sensitive;
} Rewriter;

RewriteInfo *info_of(Rewriter *rewriter, const Prim *prim);

/* Whether it is folded and is no broadcast, so that it can be packed as it is. */
bool is_plain_weight(Rewriter *rewriter, Prim *prim);

enum { MAX_VIEWS = 8 };

/* Lists the reshapes and permutations on top of a prim, outermost first, and returns what is under them. */
Prim *peel_views(Prim *prim, Prim **views, int *count);
Prim *apply_views(Graph *graph, Prim *prim, Prim *const *views, int count);

#endif
