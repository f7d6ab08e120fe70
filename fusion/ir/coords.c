#include "fusion/ir/coords.h"

#include <string.h>

Axes axes_run(int first, int count) {
    return (AXIS(count) - 1) << first;
}

int last_axis(Axes axes) {
    int axis = -1;
    for (; axes; axes >>= 1)
        axis++;
    return axis;
}

Extent axes_span(const Extents *shape, Axes axes) {
    Extent span = fixed(1);
    for (int axis = 0; axis < shape->rank; axis++)
        span = axes & AXIS(axis) ? extent_mul(span, shape->dims[axis]) : span;
    return span;
}

Axes long_axes(const Extents *shape) {
    Axes axes = 0;
    for (int axis = 0; axis < shape->rank; axis++)
        axes |= extent_is(shape->dims[axis], 1) || extent_is(shape->dims[axis], 0) ? 0 : AXIS(axis);
    return axes;
}

int last_long_axis(const Extents *shape) {
    REQUIRE(shape->rank >= 0 && shape->rank <= MAX_RANK);
    return shape->rank ? last_axis(long_axes(shape) | AXIS(0)) : -1;
}

Coords coords_of_axes(Algebra *algebra, const Extents *shape) {
    Coords coords = {shape->rank};
    for (int axis = 0; axis < shape->rank; axis++)
        coords.at[axis] = index_variable(algebra, axis, shape->dims[axis], 1);
    return coords;
}

Coords coords_zero(Algebra *algebra, int rank) {
    Coords coords = {rank};
    for (int axis = 0; axis < rank; axis++)
        coords.at[axis] = index_zero(algebra);
    return coords;
}

void coords_spread(Algebra *algebra, Coords *coords, const Extents *shape, Axes axes, const Index *position) {
    REQUIRE(shape->rank >= 0);
    Axes spread = axes & long_axes(shape);
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        if (!(spread & AXIS(axis))) {
            coords->at[axis] = axes & AXIS(axis) ? index_zero(algebra) : coords->at[axis];
        } else if (spread & axes_run(0, axis)) {
            coords->at[axis] = index_mod(algebra, position, shape->dims[axis]);
            position = index_div(algebra, position, shape->dims[axis]);
        } else { /* The outermost axis takes what is left, so that a position in padding stays linear. */
            coords->at[axis] = position;
        }
    }
}

const Index *coords_position(Algebra *algebra, const Coords *coords, const Extents *shape, Axes axes) {
    const Index *position = index_zero(algebra);
    axes &= long_axes(shape);
    for (int axis = 0; axis < shape->rank; axis++)
        if (axes & AXIS(axis))
            position = index_add(algebra, coords->at[axis], position, shape->dims[axis]);
    return position;
}

/* The fewest axes from `first` on that span exactly so much; or -1. */
static int axes_spanning(const Extents *shape, int first, Extent span) {
    Extent so_far = fixed(1);
    for (int count = 0;; count++) {
        if (extent_same(so_far, span))
            return count;
        if (first + count == shape->rank)
            return -1;
        so_far = extent_mul(so_far, shape->dims[first + count]);
    }
}

/* Matches the shortest runs of axes with equal spans, so that axes a reshape leaves alone keep their indices.
 */
Coords coords_reshape(Algebra *algebra, const Coords *coords, const Extents *from, const Extents *to) {
    Coords result = coords_zero(algebra, to->rank);
    for (int i = 0, j = 0; i < from->rank;) {
        int sources = 0, targets = -1;
        while (targets < 0 && i + sources < from->rank)
            targets = axes_spanning(to, j, extents_span(from, i, ++sources));
        targets = targets < 0 ? to->rank - j : targets;
        coords_spread(algebra, &result, to, axes_run(j, targets),
                      coords_position(algebra, coords, from, axes_run(i, sources)));
        i += sources;
        j += targets;
    }
    return result;
}

static Coords unslide(Algebra *algebra, const Window *window, const Coords *coords) {
    Coords result = *coords;
    int rest = window->axis + window->count;
    result.rank -= window->count;
    for (int i = 0; i < window->count; i++) {
        const Index *corner =
            index_affine(algebra, coords->at[window->axis + i], window->stride[i], fixed(0));
        result.at[window->axis + i] =
            index_add(algebra, corner, coords->at[rest + i], fixed(window->dilation[i]));
    }
    for (int axis = rest; axis < result.rank; axis++)
        result.at[axis] = coords->at[axis + window->count];
    return result;
}

Coords coords_backward(Algebra *algebra, const Prim *view, const Coords *coords) {
    const Extents *operand = &view->inputs[0]->shape;
    if (view->kind == PRIM_RESHAPE)
        return coords_reshape(algebra, coords, &view->shape, operand);
    if (view->kind == PRIM_WINDOW)
        return unslide(algebra, &view->window, coords);
    Coords result = *coords;
    for (int axis = 0; axis < coords->rank; axis++) {
        const Index *at = coords->at[axis];
        if (view->kind == PRIM_PERMUTE)
            result.at[view->perm[axis]] = at;
        else if (view->kind == PRIM_SLICE)
            result.at[axis] = index_affine(algebra, at, view->slice.step[axis], view->slice.start[axis]);
        else if (view->kind == PRIM_PAD)
            result.at[axis] = index_less(algebra, at, view->before[axis]);
        else if (extent_is(operand->dims[axis], 1))
            result.at[axis] = index_zero(algebra);
    }
    return result;
}

Coords coords_forward(Algebra *algebra, const Prim *view, const Coords *coords) {
    if (view->kind == PRIM_RESHAPE)
        return coords_reshape(algebra, coords, &view->inputs[0]->shape, &view->shape);
    Coords result = *coords;
    for (int axis = 0; axis < coords->rank; axis++)
        result.at[axis] = coords->at[view->perm[axis]];
    return result;
}

bool coords_equal(const Coords *a, const Coords *b) {
    return a->rank == b->rank && memcmp(a->at, b->at, (size_t)a->rank * sizeof(const Index *)) == 0;
}

Variables coords_variables(const Coords *coords, Axes axes) {
    Variables variables = 0;
    for (int axis = 0; axis < coords->rank; axis++)
        variables |= axes & AXIS(axis) ? coords->at[axis]->variables : 0;
    return variables;
}
