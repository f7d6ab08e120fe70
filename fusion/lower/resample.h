/* Resamples one axis with coordinates and weights that the device computes, for extents that are symbolic. */
#ifndef FUSION_LOWER_RESAMPLE_H
#define FUSION_LOWER_RESAMPLE_H

#include "fusion/lower/operator.h"

/* Element i of the result lies at (i * step + first) / divisor in the operand, which is above -1. */
typedef struct Resampling {
    int axis;
    Extent to; /* The extent of the result. */
    Extent step, first, divisor;
} Resampling;

typedef struct Filter {
    bool cubic, exclude_outside;
    double coefficient; /* Of the cubic. */
} Filter;

/* `rounding` is a value of Resize's "nearest_mode". Whole factors give views. */
Prim *resample_by_rounding(Node *node, Prim *x, const Resampling *axis, const char *rounding);

/* `x` is F32. The filter is widened by wide / narrow, which is at least 1. */
Prim *resample_by_filter(Node *node, Prim *x, const Resampling *axis, const Filter *filter, Extent wide,
                         Extent narrow);

/* The filter's weight at the distance `t`, which is within its support. */
Prim *compose_filter_weight(Node *node, const Filter *filter, Prim *t);

#endif
