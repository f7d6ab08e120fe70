/* Coordinates, and how views transform them. */
#ifndef FUSION_IR_COORDS_H
#define FUSION_IR_COORDS_H

#include "fusion/index/index.h"
#include "fusion/ir/graph.h"

typedef struct Coords {
    int rank;
    const Index *at[MAX_RANK];
} Coords;

/* A set of axes, a bit each. */
typedef uint32_t Axes;
#define AXIS(axis) ((Axes)1 << (axis))

Axes axes_run(int first, int count);
int last_axis(Axes axes); /* -1 if there is none. */
Extent axes_span(const Extents *shape, Axes axes);

/* The axes whose extents may be above 1. */
Axes long_axes(const Extents *shape);

/* The last of those; else 0, or for a scalar -1. */
int last_long_axis(const Extents *shape);

/* A variable for each axis, in the slot of the same number. */
Coords coords_of_axes(Algebra *algebra, const Extents *shape);

Coords coords_zero(Algebra *algebra, int rank);

/* Sets these axes' coordinates from a row-major position among them; and back. */
void coords_spread(Algebra *algebra, Coords *coords, const Extents *shape, Axes axes, const Index *position);
const Index *coords_position(Algebra *algebra, const Coords *coords, const Extents *shape, Axes axes);

Coords coords_reshape(Algebra *algebra, const Coords *coords, const Extents *from, const Extents *to);

/* Where an element of a view lies in the view's operand. In padding, that is out of range. */
Coords coords_backward(Algebra *algebra, const Prim *view, const Coords *coords);

/* Where an element of the operand of a reshape or permutation goes. */
Coords coords_forward(Algebra *algebra, const Prim *view, const Coords *coords);

static inline bool is_one_to_one(const Prim *prim) {
    return prim->kind == PRIM_RESHAPE || prim->kind == PRIM_PERMUTE;
}

bool coords_equal(const Coords *a, const Coords *b);
Variables coords_variables(const Coords *coords, Axes axes);

#endif
