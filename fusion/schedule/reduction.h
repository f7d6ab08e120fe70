/* The hooks that the row and window variants share. A position among the reduced axes is a tap, and each of a
 * group's reductions is a level. */
#ifndef FUSION_SCHEDULE_REDUCTION_H
#define FUSION_SCHEDULE_REDUCTION_H

#include "fusion/schedule/hooks.h"

/* How one of the two variants declares them. */
typedef struct ReductionHooks {
    HookSpec accumulate; /* Adds one tap to a level's total. */
    HookSpec store_sums; /* Stores what there is one of for each result. */
    HookSpec store;      /* Stores what there is one of for each tap. */
    Slot sums;           /* The parameter with the results of the levels so far. */
} ReductionHooks;

static inline Extent tap_count(const FusionGroup *group) {
    return axes_span(&group->space, reduced_axes(group));
}

/* Defines LEVELS, TEAM and STORES_ELEMENTS, and adds those hooks, `identity` and `combine`. `column` is NULL
 * if the lanes lie along the taps. Returns the position of a tap. */
Coords instantiate_reduction(CodeBuilder *builder, const ReductionHooks *hooks, const Index *column,
                             const Index *tap);

#endif
