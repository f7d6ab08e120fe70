/* Who uses each prim, and how much. */
#ifndef FUSION_ANALYSIS_USES_H
#define FUSION_ANALYSIS_USES_H

#include "fusion/analysis/constants.h"
#include "fusion/rewrite/rewrite.h"

typedef struct UseInfo {
    int count;               /* Uses by prims and as an output; 0 for a prim that no kernel needs. */
    Prim *user;              /* One of the prims that use it. */
    bool is_output;          /* Of the graph. */
    bool is_stored;          /* A hint keeps it in memory, which counts as a use. */
    FusionLevel users_level; /* The lowest among the prims that use it, perhaps through views. */
    bool is_piece;           /* Of an activation that is too large to store whole. */
    bool is_compared;        /* It is tested for equality, perhaps through views. */
    double evaluations;      /* The elements that its users would compute in all, were it inlined. */
} UseInfo;

/* One for each prim. The operands of a dense constant do not count as used. */
const UseInfo *find_uses(const PlanContext *context, const Rewritten *rewritten,
                         const ConstantInfo *constants);

#endif
