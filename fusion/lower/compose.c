#include "fusion/lower/compose.h"

enum { MAX_INSPECTED = 1 << 20 };

Prim *compose_extent(Node *node, DType dtype, Extent extent) {
    if (extent_is_fixed(extent))
        return build_integer(node->graph, dtype, extent.constant);
    return cast(node, build_extent(node->graph, extent), dtype);
}

void shape_append(Extents *shape, Extent extent) {
    if (shape->rank == MAX_RANK)
        fail(STATUS_UNSUPPORTED, "needs a tensor of more than %d axes", MAX_RANK);
    shape->dims[shape->rank++] = extent;
}

void shape_extend(Extents *shape, const Extents *from, int first, int end) {
    for (int axis = first; axis < end; axis++)
        shape_append(shape, from->dims[axis]);
}

Extents shape_with(Extents shape, int axis, Extent extent) {
    shape.dims[axis] = extent;
    return shape;
}

Extents shape_without(const Extents *shape, uint32_t axes) {
    Extents rest = {0};
    for (int axis = 0; axis < shape->rank; axis++)
        if (!(axes >> axis & 1))
            shape_append(&rest, shape->dims[axis]);
    return rest;
}

Extent extent_product(Extent a, Extent b) {
    return extents_count(&(Extents){2, {a, b}});
}

/* Where the two are equal in the request at hand, these take the symbolic one, which serves more requests. */

Extent guarded_min(Extent a, Extent b) {
    if (extent_is_fixed(a) ? extent_always_le(a, b) || !extent_test_le(b, a)
                           : !extent_always_le(b, a) && extent_test_le(a, b))
        return a;
    return b;
}

Extent guarded_max(Extent a, Extent b) {
    if (extent_is_fixed(a) ? extent_always_le(b, a) || !extent_test_le(a, b)
                           : !extent_always_le(a, b) && extent_test_le(b, a))
        return a;
    return b;
}

DType index_dtype(Extent largest) {
    return extent_test_le(largest, fixed(INT32_MAX)) ? I32 : I64;
}

Prim *compose_extents(Node *node, DType dtype, const Extents *shape, const Extent *items) {
    int count = (int)extent_number(extents_count(shape));
    void *numbers = arena_alloc(node->scratch, (size_t)count, dtype_size(dtype));
    bool are_fixed = true;
    for (int i = 0; i < count; i++) {
        element_set_integer(dtype, numbers, i, items[i].constant);
        are_fixed &= extent_is_fixed(items[i]);
    }
    if (are_fixed)
        return intern_constant(node->graph, dtype, shape, numbers);
    Prim **parts = NEW_N(node->scratch, Prim *, count);
    for (int i = 0; i < count; i++)
        parts[i] = compose_along(node, compose_extent(node, dtype, items[i]), 0, 1);
    return reshape(node, build_concat(node->graph, parts, count, 0), *shape);
}

Prim *compose_along(Node *node, Prim *x, int axis, int rank) {
    Extents shape = {0};
    for (int i = 0; i < rank; i++)
        shape_append(&shape, i == axis ? x->count : fixed(1));
    return reshape(node, x, shape);
}

Prim *compose_positions(Node *node, const Extents *shape, int axis) {
    Extent extent = shape->dims[axis];
    return compose_along(node, build_iota(node->graph, index_dtype(extent), extent), axis, shape->rank);
}

Prim *compose_range(Node *node, DType dtype, Extent count, int axis, int rank) {
    return compose_along(node, cast(node, build_iota(node->graph, index_dtype(count), count), dtype), axis,
                         rank);
}

Prim *compose_move_axis(Node *node, Prim *x, int from, int to) {
    int perm[MAX_RANK] = {0};
    for (int axis = 0, next = 0; axis < x->shape.rank; axis++) {
        next += next == from;
        perm[axis] = axis == to ? from : next++;
    }
    return build_permute(node->graph, x, perm);
}

Prim *compose_split_axis(Node *node, Prim *x, int axis, Extent count) {
    Extents shape = {0};
    shape_extend(&shape, &x->shape, 0, axis);
    shape_append(&shape, count);
    shape_append(&shape, extent_exact_div(x->shape.dims[axis], count));
    shape_extend(&shape, &x->shape, axis + 1, x->shape.rank);
    return reshape(node, x, shape);
}

Prim *compose_flip(Node *node, Prim *x, uint32_t axes) {
    Extent start[MAX_RANK] = {{0}};
    int64_t step[MAX_RANK] = {0};
    for (int axis = 0; axis < x->shape.rank; axis++) {
        start[axis] = axes >> axis & 1 ? extent_affine(x->shape.dims[axis], 1, -1) : fixed(0);
        step[axis] = axes >> axis & 1 ? -1 : 1;
    }
    return build_slice(node->graph, x, &x->shape, start, step);
}

Prim *compose_pad_axis(Node *node, Prim *x, int axis, Extent before, Extent after, Prim *fill) {
    Extent befores[MAX_RANK] = {{0}}, afters[MAX_RANK] = {{0}};
    befores[axis] = before;
    afters[axis] = after;
    return build_pad(node->graph, x, befores, afters, fill);
}

Prim *compose_repeat(Node *node, Prim *x, int axis, Extent count) {
    Extents split = {0};
    shape_extend(&split, &x->shape, 0, axis + 1);
    shape_append(&split, fixed(1));
    shape_extend(&split, &x->shape, axis + 1, x->shape.rank);
    Extents repeated = shape_with(split, axis + 1, count);
    Prim *copies = build_broadcast(node->graph, reshape(node, x, split), &repeated);
    return reshape(node, copies, shape_with(x->shape, axis, extent_mul(x->shape.dims[axis], count)));
}

Prim *compose_dilate(Node *node, Prim *x, int axis, int64_t step, Prim *fill) {
    Extent count = x->shape.dims[axis];
    Prim *spaced = compose_pad_axis(node, compose_split_axis(node, x, axis, count), axis + 1, fixed(0),
                                    fixed(step - 1), fill);
    return reshape(node, spaced, shape_with(x->shape, axis, extent_affine(count, step, 0)));
}

Prim *compose_take(Node *node, Prim *x, int axis, Prim *indices, bool checked) {
    Extents shape = shape_with(x->shape, axis, indices->count);
    indices = build_broadcast(node->graph, compose_along(node, indices, axis, shape.rank), &shape);
    return build_gather(node->graph, x, indices, axis, checked);
}

Prim *compose_stride(Node *node, Prim *x, int axis, Extent start, int64_t step, Extent count) {
    Extents shape = shape_with(x->shape, axis, count);
    Extent starts[MAX_RANK] = {{0}};
    int64_t steps[MAX_RANK] = {0};
    for (int i = 0; i < shape.rank; i++)
        steps[i] = i == axis ? step : 1;
    starts[axis] = start;
    return build_slice(node->graph, x, &shape, starts, steps);
}

Prim *compose_take_known(Node *node, Prim *x, int axis, const int64_t *indices, int64_t count) {
    int64_t stride = count > 1 ? indices[1] - indices[0] : 1;
    bool even = stride != 0;
    for (int64_t i = 2; even && i < count; i++)
        even = indices[i] - indices[i - 1] == stride;
    if (even)
        return compose_stride(node, x, axis, fixed(count ? indices[0] : 0), stride, fixed(count));
    DType dtype = index_dtype(x->shape.dims[axis]);
    void *narrow = axis_table(node, count, dtype_size(dtype));
    for (int64_t i = 0; i < count; i++)
        element_set_integer(dtype, narrow, i, indices[i]);
    return compose_take(node, x, axis, build_constant(node->graph, dtype, &(Shape){1, {count}}, narrow),
                        false);
}

bool is_inspectable(const Prim *prim) {
    return prim_is_evaluable(prim) && prim->count.constant <= MAX_INSPECTED;
}

Prim *compose_take_computed(Node *node, Prim *x, int axis, Prim *indices) {
    if (!is_inspectable(indices))
        return compose_take(node, x, axis, indices, false);
    return compose_take_known(node, x, axis, known_value(node, cast(node, indices, I64)).data,
                              indices->count.constant);
}

Prim *compose_sum(Node *node, Prim *x, uint32_t axes) {
    return build_reduce(node->graph, OP_ADD, x, axes);
}

Prim *compose_mean(Node *node, Prim *x, uint32_t axes) {
    Extent count = axes_span(&x->shape, axes);
    return extent_is(count, 1) ? x : with_extent(node, OP_DIV, compose_sum(node, x, axes), count);
}

Prim *compose_log_softmax(Node *node, Prim *x, uint32_t axes) {
    Prim *shifted = binary(node, OP_SUB, x, build_reduce(node->graph, OP_MAX, x, axes));
    return binary(node, OP_SUB, shifted,
                  unary(node, OP_LOG, compose_sum(node, unary(node, OP_EXP, shifted), axes)));
}

Prim *compose_locate(Node *node, ScalarOp op, Prim *x, uint32_t axes, Prim *positions, Extent last,
                     bool greatest) {
    Prim *found = binary(node, OP_EQUAL, x, build_reduce(node->graph, op, x, axes));
    if (dtype_is_float(x->dtype))
        found = binary(node, OP_OR, found, unary(node, OP_IS_NAN, x));
    /* The rest count as the far end, so the result is in range whatever a device makes of the comparison. */
    Prim *far_end = compose_extent(node, positions->dtype, greatest ? fixed(0) : last);
    return build_reduce(node->graph, greatest ? OP_MAX : OP_MIN, choose(node, found, positions, far_end),
                        axes);
}

Prim *compose_matrix_product(Node *node, Prim *a, Prim *b) {
    int a_batch = a->shape.rank - 2, b_batch = b->shape.rank - 2;
    Extents a_lead = {0}, b_lead = {0};
    shape_extend(&a_lead, &a->shape, 0, a_batch);
    shape_extend(&b_lead, &b->shape, 0, b_batch);
    Extents a_shape = broadcast_shapes(node->scratch, &a_lead, &b_lead), b_shape = a_shape;
    int batch = a_shape.rank;
    shape_extend(&a_shape, &a->shape, a_batch, a_batch + 2);
    shape_extend(&b_shape, &b->shape, b_batch, b_batch + 2);
    a = build_broadcast(node->graph, a, &a_shape);
    if (!extent_is(extents_count(&b_lead), 1))
        return build_contract(node->graph, a, build_broadcast(node->graph, b, &b_shape),
                              (Contraction){batch, 1, 1, 1});
    b = reshape(node, b, shape_without(&b->shape, axis_range(0, b_batch)));
    return build_contract(node->graph, a, b, (Contraction){0, batch + 1, 1, 1});
}
