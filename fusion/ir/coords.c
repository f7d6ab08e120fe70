#include "fusion/ir/coords.h"

#include <string.h>

Axes axes_run(int first, int count) {
    return (AXIS(count) - 1) << first;
}

int64_t axes_span(const Shape *shape, Axes axes) {
    int64_t span = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        span *= axes & AXIS(axis) ? shape->dims[axis] : 1;
    return span;
}

int last_long_axis(const Shape *shape) {
    int last = shape->rank - 1;
    while (last > 0 && shape->dims[last] <= 1)
        last--;
    return last;
}

Coords coords_of_axes(Algebra *algebra, const Shape *shape) {
    Coords coords = {shape->rank};
    for (int axis = 0; axis < shape->rank; axis++)
        coords.at[axis] = index_variable(algebra, axis, shape->dims[axis], 1);
    return coords;
}

Coords coords_zero(Algebra *algebra, int rank) {
    Coords coords = {rank};
    for (int axis = 0; axis < rank; axis++)
        coords.at[axis] = index_constant(algebra, 0);
    return coords;
}

void coords_spread(Algebra *algebra, Coords *coords, const Shape *shape, Axes axes, const Index *position) {
    REQUIRE(shape->rank >= 0);
    int64_t outer = axes_span(shape, axes);
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        if (!(axes & AXIS(axis)))
            continue;
        int64_t extent = shape->dims[axis];
        outer /= extent;
        /* The outermost axis takes what is left, so that a position in padding stays linear. */
        coords->at[axis] = outer == 1 && extent > 1 ? position : index_mod(algebra, position, extent);
        position = index_div(algebra, position, extent);
    }
}

const Index *coords_position(Algebra *algebra, const Coords *coords, const Shape *shape, Axes axes) {
    const Index *position = index_constant(algebra, 0);
    for (int axis = 0; axis < shape->rank; axis++)
        if (axes & AXIS(axis) && shape->dims[axis] > 1)
            position = index_add(algebra, coords->at[axis], position, shape->dims[axis]);
    return position;
}

/* Matches the shortest runs of axes with equal spans, so that axes a reshape leaves alone keep their indices.
 */
Coords coords_reshape(Algebra *algebra, const Coords *coords, const Shape *from, const Shape *to) {
    Coords result = coords_zero(algebra, to->rank);
    for (int i = 0, j = 0; i < from->rank;) {
        Axes source = AXIS(i), target = 0;
        int64_t have = from->dims[i++], want = 1;
        while (have != want) {
            if (want < have) {
                target |= AXIS(j);
                want *= to->dims[j++];
            } else {
                source |= AXIS(i);
                have *= from->dims[i++];
            }
        }
        coords_spread(algebra, &result, to, target, coords_position(algebra, coords, from, source));
    }
    return result;
}

static Coords unslide(Algebra *algebra, const Window *window, const Coords *coords) {
    Coords result = *coords;
    int rest = window->axis + window->count;
    result.rank -= window->count;
    for (int i = 0; i < window->count; i++) {
        const Index *corner = index_affine(algebra, coords->at[window->axis + i], window->stride[i], 0);
        result.at[window->axis + i] = index_add(algebra, corner, coords->at[rest + i], window->dilation[i]);
    }
    for (int axis = rest; axis < result.rank; axis++)
        result.at[axis] = coords->at[axis + window->count];
    return result;
}

Coords coords_backward(Algebra *algebra, const Prim *view, const Coords *coords) {
    const Shape *operand = &view->inputs[0]->shape;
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
            result.at[axis] = index_affine(algebra, at, 1, -view->before[axis]);
        else if (operand->dims[axis] == 1)
            result.at[axis] = index_constant(algebra, 0);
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
