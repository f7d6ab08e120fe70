/* Which values and weights stay floats where others become halves, and which divisions must round correctly.
 * docs/fusion.md gives the rules. */
#ifndef FUSION_ANALYSIS_PRECISION_H
#define FUSION_ANALYSIS_PRECISION_H

#include "fusion/analysis/uses.h"
#include "fusion/options/context.h"

typedef struct PrecisionInfo {
    bool keeps_float;          /* Under half storage. */
    bool weight_keeps_float;   /* The same for a folded prim, as a contraction's weights or as a table. */
    bool feeds_step;           /* It reaches a Floor or a comparison, so its rounding matters. */
    bool allows_half_products; /* A contraction whose terms are large enough to be rounded to halves. */
} PrecisionInfo;

/* One for each prim. */
const PrecisionInfo *choose_precision(const PlanContext *context, const Graph *graph, PrimList live,
                                      const ConstantInfo *constants, const UseInfo *uses);

#endif
