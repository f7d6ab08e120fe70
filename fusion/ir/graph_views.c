/* The builders of views and concatenations. A view that moves nothing is dropped, and neighbours merge. */
#include <string.h>

#include "base/integers.h"
#include "fusion/ir/graph_intern.h"

Prim *build_reshape(Graph *graph, Prim *x, const Shape *shape) {
    if (shape_count(shape) != x->count)
        fail(STATUS_BAD_INPUT, "cannot reshape %s to %s", shape_text(graph->arena, &x->shape),
             shape_text(graph->arena, shape));
    if (x->kind == PRIM_RESHAPE && !shape_equal(&x->shape, shape))
        x = x->inputs[0];
    if (shape_equal(&x->shape, shape))
        return x;
    Prim draft;
    prim_draft(&draft, PRIM_RESHAPE, x->dtype, shape);
    return prim_intern(graph, &draft, &x, 1);
}

/* Whether a permutation moves only axes of extent 1. */
static bool keeps_order(const Shape *shape, const int *perm) {
    int last = -1;
    for (int i = 0; i < shape->rank; i++) {
        if (shape->dims[perm[i]] == 1)
            continue;
        if (perm[i] < last)
            return false;
        last = perm[i];
    }
    return true;
}

Prim *build_permute(Graph *graph, Prim *x, const int *perm) {
    Shape shape = {x->shape.rank};
    int merged[MAX_RANK] = {0};
    uint32_t seen = 0;
    for (int i = 0; i < shape.rank; i++) {
        if (perm[i] < 0 || perm[i] >= shape.rank || seen >> perm[i] & 1)
            fail(STATUS_BAD_INPUT, "a permutation must name each of the %d axes once", shape.rank);
        seen |= 1U << perm[i];
        shape.dims[i] = x->shape.dims[perm[i]];
        merged[i] = x->kind == PRIM_PERMUTE ? x->perm[perm[i]] : perm[i];
    }
    if (x->kind == PRIM_PERMUTE)
        x = x->inputs[0];
    if (keeps_order(&x->shape, merged))
        return build_reshape(graph, x, &shape);
    Prim draft;
    prim_draft(&draft, PRIM_PERMUTE, x->dtype, &shape);
    memcpy(draft.perm, merged, sizeof merged);
    return prim_intern(graph, &draft, &x, 1);
}

Prim *build_slice(Graph *graph, Prim *x, const Shape *shape, const int64_t *start, const int64_t *step) {
    REQUIRE(shape->rank == x->shape.rank);
    Prim draft;
    prim_draft(&draft, PRIM_SLICE, x->dtype, shape);
    bool whole = shape_equal(shape, &x->shape);
    for (int i = 0; i < shape->rank && draft.count; i++) {
        int64_t extent = x->shape.dims[i], steps = shape->dims[i] - 1, stride = steps ? step[i] : 1;
        REQUIRE(start[i] >= 0 && start[i] < extent && stride != 0);
        REQUIRE(!steps || (stride >= -(start[i] / steps) && stride <= (extent - 1 - start[i]) / steps));
        whole &= stride == 1;
        draft.slice.start[i] = start[i];
        draft.slice.step[i] = stride;
        if (x->kind == PRIM_SLICE) {
            draft.slice.start[i] = x->slice.start[i] + start[i] * x->slice.step[i];
            draft.slice.step[i] = steps ? stride * x->slice.step[i] : 1;
        }
    }
    return whole ? x : prim_intern(graph, &draft, x->kind == PRIM_SLICE ? x->inputs : &x, 1);
}

Prim *build_slice_axis(Graph *graph, Prim *x, int axis, int64_t start, int64_t count) {
    REQUIRE(axis >= 0 && axis < x->shape.rank);
    Shape shape = x->shape;
    int64_t starts[MAX_RANK] = {0}, steps[MAX_RANK];
    for (int i = 0; i < MAX_RANK; i++)
        steps[i] = 1;
    shape.dims[axis] = count;
    starts[axis] = start;
    return build_slice(graph, x, &shape, starts, steps);
}

Prim *build_broadcast(Graph *graph, Prim *x, const Shape *shape) {
    Shape result = broadcast_shapes(graph->arena, &x->shape, shape);
    if (!shape_equal(&result, shape))
        fail(STATUS_BAD_INPUT, "cannot broadcast %s to %s", shape_text(graph->arena, &x->shape),
             shape_text(graph->arena, shape));
    if (shape_count(shape) == x->count)
        return build_reshape(graph, x, shape);
    if (x->kind == PRIM_BROADCAST)
        x = x->inputs[0];
    int added = shape->rank - x->shape.rank;
    for (int i = 0; i < result.rank; i++)
        result.dims[i] = i < added ? 1 : x->shape.dims[i - added];
    x = build_reshape(graph, x, &result);
    Prim draft;
    prim_draft(&draft, PRIM_BROADCAST, x->dtype, shape);
    return prim_intern(graph, &draft, &x, 1);
}

Prim *build_pad(Graph *graph, Prim *x, const int64_t *before, const int64_t *after, Prim *fill) {
    if (fill->count != 1 || fill->dtype != x->dtype)
        fail(STATUS_BAD_INPUT, "the value to pad with must be a single %s", dtype_name(x->dtype));
    Shape shape = x->shape;
    for (int i = 0; i < shape.rank; i++) {
        if (min64(before[i], after[i]) < -MAX_ELEMENTS || max64(before[i], after[i]) > MAX_ELEMENTS)
            fail(STATUS_BAD_INPUT, "the padding of axis %d is out of range", i);
        int64_t extent = shape.dims[i], first = clamp64(-before[i], 0, extent);
        shape.dims[i] += before[i] + after[i];
        if (shape.dims[i] < 0)
            fail(STATUS_BAD_INPUT, "negative padding removes more than axis %d holds", i);
        x = build_slice_axis(graph, x, i, first, clamp64(extent + after[i], first, extent) - first);
    }
    fill = build_reshape(graph, fill, &(Shape){0});
    if (shape_equal(&shape, &x->shape))
        return x;
    if (x->count == 0)
        return build_broadcast(graph, fill, &shape);
    Prim draft;
    prim_draft(&draft, PRIM_PAD, x->dtype, &shape);
    for (int i = 0; i < shape.rank; i++)
        draft.before[i] = max64(before[i], 0);
    return prim_intern(graph, &draft, (Prim *[]){x, fill}, 2);
}

Prim *build_window(Graph *graph, Prim *x, const Window *window) {
    int count = window->count, rest = window->axis + count;
    REQUIRE(count >= 0 && count <= MAX_WINDOW_AXES && window->axis >= 0 && rest <= x->shape.rank);
    require_rank(x->shape.rank + count);
    Shape shape = x->shape;
    shape.rank += count;
    memcpy(shape.dims + rest + count, x->shape.dims + rest, (size_t)(x->shape.rank - rest) * sizeof(int64_t));
    for (int i = 0; i < count; i++) {
        int64_t extent = x->shape.dims[window->axis + i], size = window->size[i],
                dilation = window->dilation[i];
        if (size < 1 || window->stride[i] < 1 || dilation < 1)
            fail(STATUS_BAD_INPUT, "a window's size, stride and dilation must be positive");
        if (extent < 1 || size - 1 > (extent - 1) / dilation)
            fail(STATUS_BAD_INPUT, "a window of %lld with dilation %lld does not fit a padded extent of %lld",
                 (long long)size, (long long)dilation, (long long)extent);
        shape.dims[window->axis + i] = (extent - 1 - (size - 1) * dilation) / window->stride[i] + 1;
        shape.dims[rest + i] = size;
    }
    Prim draft;
    prim_draft(&draft, PRIM_WINDOW, x->dtype, &shape);
    draft.window.axis = window->axis;
    draft.window.count = count;
    for (int i = 0; i < count; i++) {
        draft.window.size[i] = window->size[i];
        draft.window.stride[i] = shape.dims[window->axis + i] > 1 ? window->stride[i] : 1;
        draft.window.dilation[i] = window->size[i] > 1 ? window->dilation[i] : 1;
    }
    return prim_intern(graph, &draft, &x, 1);
}

static void require_joinable(Graph *graph, const Prim *first, const Prim *part, int axis) {
    Shape shape = part->shape;
    shape.dims[axis] = first->shape.dims[axis];
    if (part->dtype != first->dtype || !shape_equal(&shape, &first->shape))
        fail(STATUS_BAD_INPUT, "cannot join %s%s and %s%s along axis %d", dtype_name(first->dtype),
             shape_text(graph->arena, &first->shape), dtype_name(part->dtype),
             shape_text(graph->arena, &part->shape), axis);
}

Prim *build_concat(Graph *graph, Prim *const *parts, int count, int axis) {
    REQUIRE(count > 0 && axis >= 0 && axis < parts[0]->shape.rank);
    Shape shape = parts[0]->shape;
    shape.dims[axis] = 0;
    Prim **filled = NEW_N(graph->arena, Prim *, count);
    int filled_count = 0;
    for (int i = 0; i < count; i++) {
        require_joinable(graph, parts[0], parts[i], axis);
        shape.dims[axis] += parts[i]->shape.dims[axis];
        shape_count(&shape);
        if (parts[i]->count)
            filled[filled_count++] = parts[i];
    }
    if (filled_count == 1)
        return filled[0];
    Prim draft;
    prim_draft(&draft, PRIM_CONCAT, parts[0]->dtype, &shape);
    draft.axis = axis;
    return prim_intern(graph, &draft, filled, filled_count);
}
