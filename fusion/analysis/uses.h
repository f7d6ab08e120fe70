/* Who uses each prim, and how much. */
#ifndef FUSION_ANALYSIS_USES_H
#define FUSION_ANALYSIS_USES_H

#include "fusion/analysis/constants.h"
#include "fusion/target/target.h"

typedef struct UseInfo {
    int count;          /* Uses by prims and as an output; 0 for a prim that no kernel needs. */
    Prim *user;         /* One of the prims that use it. */
    bool is_output;     /* Of the graph. */
    bool is_compared;   /* It is tested for equality, perhaps through views. */
    double evaluations; /* The elements that its users would compute in all, were it inlined. */
} UseInfo;

/* One for each prim. The operands of a dense constant do not count as used. */
const UseInfo *find_uses(Arena *arena, const Target *target, const Graph *graph, Prim *const *outputs,
                         int output_count, const ConstantInfo *constants);

#endif
