/* All that is known of a graph before any rule runs. Each analysis has an array of its own, by prim id. */
#ifndef FUSION_ANALYSIS_ANALYSIS_H
#define FUSION_ANALYSIS_ANALYSIS_H

#include "fusion/analysis/precision.h"
#include "fusion/rewrite/rewrite.h"

typedef struct Analysis {
    const Rewritten *rewritten;
    PrimList live; /* The prims that kernels need, producers first. */
    const ConstantInfo *constants;
    const UseInfo *uses;
    const PrecisionInfo *precision;
} Analysis;

const Analysis *analyse_graph(const PlanContext *context, const Rewritten *rewritten);

#endif
