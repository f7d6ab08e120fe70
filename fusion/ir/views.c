#include "fusion/ir/views.h"

#include <string.h>

#include "base/integers.h"

Prim *build_reshape(Graph *graph, Prim *x, const Extents *shape) {
    if (!extent_test_equal(extents_count(shape), x->count))
        fail(STATUS_BAD_INPUT, "cannot reshape %s to %s", extents_now_text(graph->arena, &x->shape),
             extents_now_text(graph->arena, shape));
    if (x->kind == PRIM_RESHAPE && !extents_same(&x->shape, shape))
        x = x->inputs[0];
    if (extents_same(&x->shape, shape))
        return x;
    Prim draft;
    prim_draft(&draft, PRIM_RESHAPE, x->dtype, shape);
    return prim_intern(graph, &draft, &x, 1);
}

/* Whether a permutation moves only axes of extent 1. */
static bool keeps_order(const Extents *shape, const int *perm) {
    int last = -1;
    for (int i = 0; i < shape->rank; i++) {
        if (extent_is(shape->dims[perm[i]], 1))
            continue;
        if (perm[i] < last)
            return false;
        last = perm[i];
    }
    return true;
}

Prim *build_permute(Graph *graph, Prim *x, const int *perm) {
    Extents shape = {x->shape.rank};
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

static void require_within(int64_t extent, int64_t start, int64_t count, int64_t step) {
    REQUIRE(start >= 0 && start < extent && step != 0);
    REQUIRE(count == 1 || (step >= -(start / (count - 1)) && step <= (extent - 1 - start) / (count - 1)));
}

Prim *build_slice(Graph *graph, Prim *x, const Extents *shape, const Extent *start, const int64_t *step) {
    REQUIRE(shape->rank == x->shape.rank);
    Prim draft;
    Extent starts[MAX_RANK] = {{0}};
    int64_t steps[MAX_RANK] = {0};
    prim_draft(&draft, PRIM_SLICE, x->dtype, shape);
    draft.slice.start = starts;
    draft.slice.step = steps;
    bool whole = extents_same(shape, &x->shape);
    for (int i = 0; i < shape->rank && !prim_is_empty(&draft); i++) {
        bool is_single = extent_is(shape->dims[i], 1);
        starts[i] = start[i];
        steps[i] = is_single ? 1 : step[i];
        require_within(extent_now(x->shape.dims[i]), extent_now(start[i]), extent_now(shape->dims[i]),
                       steps[i]);
        whole &= steps[i] == 1;
        if (x->kind == PRIM_SLICE) {
            starts[i] = extent_add(x->slice.start[i], extent_affine(start[i], x->slice.step[i], 0));
            steps[i] = is_single ? 1 : extent_affine(fixed(step[i]), x->slice.step[i], 0).constant;
        }
    }
    return whole ? x : prim_intern(graph, &draft, x->kind == PRIM_SLICE ? x->inputs : &x, 1);
}

Prim *build_slice_axis(Graph *graph, Prim *x, int axis, Extent start, Extent count) {
    REQUIRE(axis >= 0 && axis < x->shape.rank);
    Extents shape = x->shape;
    Extent starts[MAX_RANK] = {{0}};
    int64_t steps[MAX_RANK];
    for (int i = 0; i < MAX_RANK; i++)
        steps[i] = 1;
    shape.dims[axis] = count;
    starts[axis] = start;
    return build_slice(graph, x, &shape, starts, steps);
}

/* Returns false if the two do not broadcast. Only an extent that must repeat is taken to be 1. */
static bool broadcast_extent(Extent *extent, Extent other) {
    if (extent_is(other, 1))
        return true;
    if (!extent_is(*extent, 1) && extent_now(*extent) == extent_now(other))
        return extent_test_equal(*extent, other);
    if (extent_now(*extent) != 1)
        return extent_now(other) == 1 && extent_test_equal(other, fixed(1));
    extent_test_equal(*extent, fixed(1));
    *extent = other;
    return true;
}

Extents broadcast_shapes(Arena *arena, const Extents *a, const Extents *b) {
    const Extents *shorter = a->rank < b->rank ? a : b;
    Extents shape = a->rank < b->rank ? *b : *a;
    for (int i = 0; i < shorter->rank; i++)
        if (!broadcast_extent(&shape.dims[shape.rank - shorter->rank + i], shorter->dims[i]))
            fail(STATUS_BAD_INPUT, "shapes %s and %s do not broadcast", extents_now_text(arena, a),
                 extents_now_text(arena, b));
    return shape;
}

Prim *build_broadcast(Graph *graph, Prim *x, const Extents *shape) {
    Extents result = broadcast_shapes(graph->arena, &x->shape, shape);
    if (!extents_test_equal(&result, shape))
        fail(STATUS_BAD_INPUT, "cannot broadcast %s to %s", extents_now_text(graph->arena, &x->shape),
             extents_now_text(graph->arena, shape));
    if (extent_same(extents_count(shape), x->count))
        return build_reshape(graph, x, shape);
    if (x->kind == PRIM_BROADCAST)
        x = x->inputs[0];
    int added = shape->rank - x->shape.rank;
    for (int i = 0; i < result.rank; i++)
        result.dims[i] = i < added ? fixed(1) : x->shape.dims[i - added];
    x = build_reshape(graph, x, &result);
    Prim draft;
    prim_draft(&draft, PRIM_BROADCAST, x->dtype, shape);
    return prim_intern(graph, &draft, &x, 1);
}

/* x held within [low, high]. A symbolic one gets a guard, and so stays a polynomial. */
static Extent clamped(Extent x, Extent low, Extent high) {
    return extent_test_le(x, low) ? low : extent_test_le(high, x) ? high : x;
}

Prim *build_pad(Graph *graph, Prim *x, const Extent *before, const Extent *after, Prim *fill) {
    if (!extent_test_equal(fill->count, fixed(1)) || fill->dtype != x->dtype)
        fail(STATUS_BAD_INPUT, "the value to pad with must be a single %s", dtype_name(x->dtype));
    Extents shape = x->shape;
    Extent added[MAX_RANK] = {{0}};
    for (int i = 0; i < shape.rank; i++) {
        int64_t head = extent_now(before[i]), tail = extent_now(after[i]);
        if (min64(head, tail) < -MAX_ELEMENTS || max64(head, tail) > MAX_ELEMENTS)
            fail(STATUS_BAD_INPUT, "the padding of axis %d is out of range", i);
        Extent extent = shape.dims[i], first = clamped(extent_affine(before[i], -1, 0), fixed(0), extent);
        shape.dims[i] = extent_add(extent, extent_add(before[i], after[i]));
        if (extent_now(shape.dims[i]) < 0)
            fail(STATUS_BAD_INPUT, "negative padding removes more than axis %d holds", i);
        Extent end = extent_test_le(fixed(0), after[i])
                         ? extent
                         : clamped(extent_add(extent, after[i]), first, extent);
        x = build_slice_axis(graph, x, i, first, extent_sub(end, first));
        added[i] = extent_test_le(fixed(0), before[i]) ? before[i] : fixed(0);
    }
    fill = build_reshape(graph, fill, &(Extents){0});
    if (extents_same(&shape, &x->shape))
        return x;
    if (prim_is_empty(x))
        return build_broadcast(graph, fill, &shape);
    Prim draft;
    prim_draft(&draft, PRIM_PAD, x->dtype, &shape);
    draft.before = added;
    return prim_intern(graph, &draft, (Prim *[]){x, fill}, 2);
}

Prim *build_window(Graph *graph, Prim *x, const Window *window) {
    int count = window->count, rest = window->axis + count;
    REQUIRE(count >= 0 && count <= MAX_WINDOW_AXES && window->axis >= 0 && rest <= x->shape.rank);
    require_rank(x->shape.rank + count);
    Extents shape = x->shape;
    shape.rank += count;
    memcpy(shape.dims + rest + count, x->shape.dims + rest, (size_t)(x->shape.rank - rest) * sizeof(Extent));
    for (int i = 0; i < count; i++) {
        Extent extent = x->shape.dims[window->axis + i];
        int64_t size = window->size[i], dilation = window->dilation[i], now = extent_now(extent);
        if (size < 1 || window->stride[i] < 1 || dilation < 1)
            fail(STATUS_BAD_INPUT, "a window's size, stride and dilation must be positive");
        if (now < 1 || size - 1 > (now - 1) / dilation)
            fail(STATUS_BAD_INPUT, "a window of %lld with dilation %lld does not fit a padded extent of %lld",
                 (long long)size, (long long)dilation, (long long)now);
        /* The guard that every extent of a prim is at least 1 also makes the window fit. */
        Extent starts = extent_affine(extent, 1, -(size - 1) * dilation);
        shape.dims[window->axis + i] = extent_ceil_div(starts, fixed(window->stride[i]));
        shape.dims[rest + i] = fixed(size);
    }
    Prim draft;
    prim_draft(&draft, PRIM_WINDOW, x->dtype, &shape);
    draft.window.axis = window->axis;
    draft.window.count = count;
    for (int i = 0; i < count; i++) {
        draft.window.size[i] = window->size[i];
        draft.window.stride[i] = extent_is(shape.dims[window->axis + i], 1) ? 1 : window->stride[i];
        draft.window.dilation[i] = window->size[i] > 1 ? window->dilation[i] : 1;
    }
    return prim_intern(graph, &draft, &x, 1);
}

static void require_joinable(Graph *graph, const Prim *first, const Prim *part, int axis) {
    Extents shape = part->shape;
    shape.dims[axis] = first->shape.dims[axis];
    if (part->dtype != first->dtype || !extents_test_equal(&shape, &first->shape))
        fail(STATUS_BAD_INPUT, "cannot join %s%s and %s%s along axis %d", dtype_name(first->dtype),
             extents_now_text(graph->arena, &first->shape), dtype_name(part->dtype),
             extents_now_text(graph->arena, &part->shape), axis);
}

Prim *build_concat(Graph *graph, Prim *const *parts, int count, int axis) {
    REQUIRE(count > 0 && axis >= 0 && axis < parts[0]->shape.rank);
    Extents shape = parts[0]->shape;
    shape.dims[axis] = fixed(0);
    Prim **filled = NEW_N(graph->arena, Prim *, count);
    int filled_count = 0;
    for (int i = 0; i < count; i++) {
        require_joinable(graph, parts[0], parts[i], axis);
        shape.dims[axis] = extent_add(shape.dims[axis], parts[i]->shape.dims[axis]);
        extents_count(&shape);
        if (!prim_is_empty(parts[i]))
            filled[filled_count++] = parts[i];
    }
    if (filled_count == 1)
        return filled[0];
    Prim draft;
    prim_draft(&draft, PRIM_CONCAT, parts[0]->dtype, &shape);
    draft.axis = axis;
    return prim_intern(graph, &draft, filled, filled_count);
}
