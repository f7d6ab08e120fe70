/* Rewrites: a pass copies the live part of a graph, offering each prim to a list of rewrites on the way. */
#ifndef FUSION_REWRITE_H
#define FUSION_REWRITE_H

#include "fusion/planner.h"

/* What is known of a prim in the graph being built. */
typedef struct Note {
    int uses; /* That the old graph has in store for it; 0 for one that a rewrite made along the way. */
    bool folded;
    RuleSet rules;
    Prim *origin;
} Note;

typedef struct Rewriter {
    Planner *planner;
    Graph *graph;
    ARRAY(Note) notes;
    bool brittle; /* The prim at hand feeds a floor, a comparison or the like, where one rounding shows. */
} Rewriter;

Note *note_of(Rewriter *rewriter, const Prim *prim);

/* As is_whole_weight(), before there are roles. */
bool is_plain_weight(Rewriter *rewriter, Prim *prim);

/* Each gives a prim of equal value, or NULL to leave it. */

Prim *rewrite_algebra(Rewriter *rewriter, Prim *prim);
Prim *rewrite_concat_prefix(Rewriter *rewriter, Prim *prim);
Prim *rewrite_fold(Rewriter *rewriter, Prim *prim);

Prim *rewrite_thin_contraction(Rewriter *rewriter, Prim *prim);
Prim *rewrite_quantised_weights(Rewriter *rewriter, Prim *prim);
Prim *rewrite_large_weights(Rewriter *rewriter, Prim *prim);
Prim *rewrite_long_reduction(Rewriter *rewriter, Prim *prim);
Prim *rewrite_long_scan(Rewriter *rewriter, Prim *prim);

enum { MAX_VIEWS = 8 };

/* Lists the reshapes and permutations on top of a prim, outermost first, and returns what is under them. */
Prim *peel_views(Prim *prim, Prim **views, int *count);
Prim *apply_views(Graph *graph, Prim *prim, Prim *const *views, int count);

#endif
