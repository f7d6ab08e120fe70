#include "fusion/lower/compose.h"

void shape_append(Shape *shape, int64_t extent) {
    if (shape->rank == MAX_RANK)
        fail(STATUS_UNSUPPORTED, "needs a tensor of more than %d axes", MAX_RANK);
    shape->dims[shape->rank++] = extent;
}

void shape_extend(Shape *shape, const Shape *from, int first, int end) {
    for (int axis = first; axis < end; axis++)
        shape_append(shape, from->dims[axis]);
}

Shape shape_with(Shape shape, int axis, int64_t extent) {
    shape.dims[axis] = extent;
    return shape;
}

Shape shape_without(const Shape *shape, uint32_t axes) {
    Shape rest = {0};
    for (int axis = 0; axis < shape->rank; axis++)
        if (!(axes >> axis & 1))
            shape_append(&rest, shape->dims[axis]);
    return rest;
}

int64_t extent_product(int64_t a, int64_t b) {
    return shape_count(&(Shape){2, {a, b}});
}

Prim *compose_along(Node *node, Prim *x, int axis, int rank) {
    Shape shape = {0};
    for (int i = 0; i < rank; i++)
        shape_append(&shape, i == axis ? x->count : 1);
    return reshape(node, x, shape);
}

Prim *compose_positions(Node *node, const Shape *shape, int axis) {
    int64_t extent = shape->dims[axis];
    return compose_along(node, build_iota(node->graph, extent <= INT32_MAX ? I32 : I64, extent), axis,
                         shape->rank);
}

Prim *compose_move_axis(Node *node, Prim *x, int from, int to) {
    int perm[MAX_RANK] = {0};
    for (int axis = 0, next = 0; axis < x->shape.rank; axis++) {
        next += next == from;
        perm[axis] = axis == to ? from : next++;
    }
    return build_permute(node->graph, x, perm);
}

Prim *compose_split_axis(Node *node, Prim *x, int axis, int64_t count) {
    Shape shape = {0};
    shape_extend(&shape, &x->shape, 0, axis);
    shape_append(&shape, count);
    shape_append(&shape, x->shape.dims[axis] / count);
    shape_extend(&shape, &x->shape, axis + 1, x->shape.rank);
    return reshape(node, x, shape);
}

Prim *compose_flip(Node *node, Prim *x, uint32_t axes) {
    int64_t start[MAX_RANK] = {0}, step[MAX_RANK] = {0};
    for (int axis = 0; axis < x->shape.rank; axis++) {
        start[axis] = axes >> axis & 1 ? x->shape.dims[axis] - 1 : 0;
        step[axis] = axes >> axis & 1 ? -1 : 1;
    }
    return build_slice(node->graph, x, &x->shape, start, step);
}

Prim *compose_pad_axis(Node *node, Prim *x, int axis, int64_t before, int64_t after, Prim *fill) {
    int64_t befores[MAX_RANK] = {0}, afters[MAX_RANK] = {0};
    befores[axis] = before;
    afters[axis] = after;
    return build_pad(node->graph, x, befores, afters, fill);
}

Prim *compose_repeat(Node *node, Prim *x, int axis, int64_t count) {
    Shape split = {0};
    shape_extend(&split, &x->shape, 0, axis + 1);
    shape_append(&split, 1);
    shape_extend(&split, &x->shape, axis + 1, x->shape.rank);
    Shape repeated = shape_with(split, axis + 1, count);
    Prim *copies = build_broadcast(node->graph, reshape(node, x, split), &repeated);
    return reshape(node, copies, shape_with(x->shape, axis, x->shape.dims[axis] * count));
}

Prim *compose_take(Node *node, Prim *x, int axis, Prim *indices, bool checked) {
    Shape shape = shape_with(x->shape, axis, indices->count);
    indices = build_broadcast(node->graph, compose_along(node, indices, axis, shape.rank), &shape);
    return build_gather(node->graph, x, indices, axis, checked);
}

Prim *compose_take_known(Node *node, Prim *x, int axis, const int64_t *indices, int64_t count) {
    int64_t stride = count > 1 ? indices[1] - indices[0] : 1;
    bool even = stride != 0;
    for (int64_t i = 2; even && i < count; i++)
        even = indices[i] - indices[i - 1] == stride;
    if (even) {
        Shape shape = shape_with(x->shape, axis, count);
        int64_t start[MAX_RANK] = {0}, step[MAX_RANK] = {0};
        for (int i = 0; i < shape.rank; i++)
            step[i] = i == axis ? stride : 1;
        start[axis] = count ? indices[0] : 0;
        return build_slice(node->graph, x, &shape, start, step);
    }
    DType dtype = x->shape.dims[axis] <= INT32_MAX ? I32 : I64;
    void *narrow = axis_table(node, count, dtype_size(dtype));
    for (int64_t i = 0; i < count; i++)
        element_set_integer(dtype, narrow, i, indices[i]);
    return compose_take(node, x, axis, build_constant(node->graph, dtype, &(Shape){1, {count}}, narrow),
                        false);
}

Prim *compose_sum(Node *node, Prim *x, uint32_t axes) {
    return build_reduce(node->graph, OP_ADD, x, axes);
}

Prim *compose_mean(Node *node, Prim *x, uint32_t axes) {
    int64_t count = axes_span(&x->shape, axes);
    return count == 1 ? x : with_number(node, OP_DIV, compose_sum(node, x, axes), (double)count);
}

Prim *compose_locate(Node *node, ScalarOp op, Prim *x, uint32_t axes, Prim *positions, int64_t last,
                     bool greatest) {
    Prim *found = binary(node, OP_EQUAL, x, build_reduce(node->graph, op, x, axes));
    if (dtype_is_float(x->dtype))
        found = binary(node, OP_OR, found, unary(node, OP_IS_NAN, x));
    /* The rest count as the far end, so the result is in range whatever a device makes of the comparison. */
    Prim *far_end = build_integer(node->graph, positions->dtype, greatest ? 0 : last);
    return build_reduce(node->graph, greatest ? OP_MAX : OP_MIN, choose(node, found, positions, far_end),
                        axes);
}

Prim *compose_matrix_product(Node *node, Prim *a, Prim *b) {
    int a_batch = a->shape.rank - 2, b_batch = b->shape.rank - 2;
    Shape a_lead = {0}, b_lead = {0};
    shape_extend(&a_lead, &a->shape, 0, a_batch);
    shape_extend(&b_lead, &b->shape, 0, b_batch);
    Shape a_shape = broadcast_shapes(node->scratch, &a_lead, &b_lead), b_shape = a_shape;
    int batch = a_shape.rank;
    shape_extend(&a_shape, &a->shape, a_batch, a_batch + 2);
    shape_extend(&b_shape, &b->shape, b_batch, b_batch + 2);
    a = build_broadcast(node->graph, a, &a_shape);
    if (shape_count(&b_lead) != 1)
        return build_contract(node->graph, a, build_broadcast(node->graph, b, &b_shape),
                              (Contraction){batch, 1, 1, 1});
    b = reshape(node, b, shape_without(&b->shape, axis_range(0, b_batch)));
    return build_contract(node->graph, a, b, (Contraction){0, batch + 1, 1, 1});
}
