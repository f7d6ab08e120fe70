/* The pass that decides what becomes of each prim. */
#ifndef FUSION_FUSE_FORM_GROUPS_H
#define FUSION_FUSE_FORM_GROUPS_H

#include "fusion/fuse/estimator.h"
#include "fusion/fuse/fusion.h"

/* Every prim is NODE_FOLDED or, for now, NODE_INLINED. */
Fusion *fusion_create(const PlanContext *context, const Analysis *analysis);

/* Offers each prim to the rules of PHASE_PATTERN. */
void find_patterns(Fusion *fusion);

/* Offers each prim, after its operands, to the rules of PHASE_JOIN and PHASE_INLINE. One that none takes
 * opens a group.
 */
void form_groups(Fusion *fusion);

#endif
