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

/* Each level takes every element. A map counts for its own elements: an epilogue's are the results. */
Extent reduction_operations(const FusionGroup *group);

/* Defines LEVELS and STORES_ELEMENTS, and adds those hooks, `identity` and `combine`. `tap_row` is the row
 * that `accumulate` works on, or NULL for the parameter `row`. `column` is NULL if the lanes lie along the
 * taps. Returns the position of a tap. */
Coords instantiate_reduction(CodeBuilder *builder, const ReductionHooks *hooks, const Index *tap_row,
                             const Index *column, const Index *tap);

/* ---- A window takes its taps as lines (y) of points (x) */

enum { UNROLLED_LINE = 7, UNROLLED_LINES = 3 }; /* The most points, and lines, that are unrolled. */

static inline bool is_at_most(Extent x, int64_t limit) {
    return extent_is_fixed(x) && x.constant <= limit;
}

/* The last reduced axis; or a part of it, as adding up short lines keeps a long sum accurate. */
Extent line_length(const FusionGroup *group);

/* Defines POINTS and LINES, and UNROLLS: 1 if the points are unrolled, and 2 if the lines are too. Returns
 * the tap. */
const Index *define_lines(CodeBuilder *builder, Extent points);

#endif
