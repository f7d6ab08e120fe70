/* Follows an exporter's shape arithmetic: gives the elements of a prim that depends only on shapes as
 * extents.
 *
 * It follows views, concatenations, gathers, short reductions and integer arithmetic, and float arithmetic as
 * long as rounding cannot change a whole result. Each element is worked out on demand, and once. */
#ifndef FUSION_LOWER_SHAPE_VALUES_H
#define FUSION_LOWER_SHAPE_VALUES_H

#include "fusion/ir/graph.h"

typedef struct ShapeValues ShapeValues;

typedef struct Fraction {
    Extent numerator;
    int64_t denominator; /* Positive. */
} Fraction;

ShapeValues *shape_values_create(Arena *arena, const Graph *graph);

/* Whether the elements or the shape of a prim may differ between requests with the same input values. */
bool depends_on_symbols(ShapeValues *values, const Prim *prim);

/* The elements of a short prim of integers or bools; or NULL if the prim is not one, or if an element depends
 * on a comparison that differs between requests. Its only guards are that numbers fit their dtypes. */
const Extent *shape_values_prove(ShapeValues *values, Arena *arena, const Prim *prim);

/* The elements of a prim of integers that depends only on shapes and has a fixed shape. Comparisons are
 * guarded. An element that cannot be followed has its extents pinned. */
const Extent *shape_values_read(ShapeValues *values, Arena *arena, const Prim *prim);

/* The same for one number of any dtype, but it returns false in place of pinning. */
bool shape_values_read_fraction(ShapeValues *values, const Prim *scalar, Fraction *fraction);

/* Pins extents so that the prim, which depends only on shapes, has the same elements for every request. */
void shape_values_pin(ShapeValues *values, const Prim *prim);

/* Pins every extent that a prim or its operands depend on, so that it is known in the next attempt. */
void shape_values_pin_all(ShapeValues *values, const Prim *prim);

/* Whether the product of two such extents stays within the limits of the representation. */
bool extent_is_small(Extent x);

/* Works out floor(x * scale) as it is when the product is rounded to a float, and gives the fraction that the
 * scale stands for. Returns false if rounding would make the result depend on x in any other way. */
bool extent_scale_by_float(Extent x, double scale, Extent *scaled, Fraction *fraction);

#endif
