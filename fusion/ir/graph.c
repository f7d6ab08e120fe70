#include "fusion/ir/graph.h"

#include <math.h>
#include <string.h>

#include "base/integers.h"

/* Weights up to this size are told apart by content, so that equal ones are shared. */
enum { SMALL_WEIGHT_BYTES = 256 };

/* ---- Leaves */

Prim *build_input(Graph *graph, int value, DType dtype, const Extents *shape) {
    Prim draft;
    prim_draft(&draft, PRIM_INPUT, dtype, shape);
    draft.input = value;
    return prim_intern(graph, &draft, NULL, 0);
}

Prim *build_constant(Graph *graph, DType dtype, const Shape *shape, const void *data) {
    Extents extents = extents_of(shape);
    return intern_constant(graph, dtype, &extents, data);
}

Prim *build_weight(Graph *graph, const Tensor *tensor) {
    if (tensor_bytes(tensor) <= SMALL_WEIGHT_BYTES)
        return build_constant(graph, tensor->dtype, &tensor->shape, tensor->data);
    Prim draft;
    Extents shape = extents_of(&tensor->shape);
    prim_draft(&draft, PRIM_CONSTANT, tensor->dtype, &shape);
    draft.data = tensor->data;
    return prim_intern(graph, &draft, NULL, 0);
}

Prim *build_real(Graph *graph, DType dtype, double value) {
    int64_t storage = 0;
    element_set_real(dtype, &storage, 0, value);
    return build_constant(graph, dtype, &(Shape){0}, &storage);
}

Prim *build_integer(Graph *graph, DType dtype, int64_t value) {
    int64_t storage = 0;
    element_set_integer(dtype, &storage, 0, value);
    return build_constant(graph, dtype, &(Shape){0}, &storage);
}

Prim *build_extent(Graph *graph, Extent extent) {
    if (extent_is_fixed(extent))
        return build_integer(graph, I64, extent.constant);
    Prim draft;
    prim_draft(&draft, PRIM_EXTENT, I64, &(Extents){0});
    draft.extent = extent;
    return prim_intern(graph, &draft, NULL, 0);
}

Prim *build_iota(Graph *graph, DType dtype, Extent count) {
    REQUIRE(dtype == I32 || dtype == I64);
    Prim draft;
    prim_draft(&draft, PRIM_IOTA, dtype, &(Extents){1, {count}});
    return prim_intern(graph, &draft, NULL, 0);
}

Prim *build_identity(Graph *graph, ScalarOp op, DType dtype) {
    if (op == OP_ADD || op == OP_MUL)
        return build_integer(graph, dtype, op == OP_MUL);
    if (dtype_is_float(dtype))
        return build_real(graph, dtype, op == OP_MAX ? -INFINITY : INFINITY);
    return build_integer(graph, dtype, op == OP_MAX ? dtype_least(dtype) : dtype_greatest(dtype));
}

/* ---- Maps */

static void require_same_dtype(const Prim *a, const Prim *b) {
    if (a->dtype != b->dtype)
        fail(STATUS_BAD_INPUT, "operands must have one dtype, but are %s and %s", dtype_name(a->dtype),
             dtype_name(b->dtype));
}

static Prim *build_map(Graph *graph, ScalarOp op, DType dtype, Prim **operands, int count) {
    Extents shape = operands[0]->shape;
    for (int i = 1; i < count; i++)
        shape = broadcast_shapes(graph->arena, &shape, &operands[i]->shape);
    for (int i = 0; i < count; i++)
        operands[i] = build_broadcast(graph, operands[i], &shape);
    Prim draft;
    prim_draft(&draft, PRIM_MAP, dtype, &shape);
    draft.op = op;
    return prim_intern(graph, &draft, operands, count);
}

static DType result_dtype(ScalarOp op, int arity, DType operand) {
    const ScalarInfo *info = scalar_info(op);
    REQUIRE(info->arity == arity);
    if (dtype_is_float(operand) ? !info->real : !info->integer)
        fail(STATUS_UNSUPPORTED, "%s is not defined for %s", info->name, dtype_name(operand));
    return info->gives_bool ? BOOL : operand;
}

Prim *build_unary(Graph *graph, ScalarOp op, Prim *x) {
    return build_map(graph, op, result_dtype(op, 1, x->dtype), &x, 1);
}

Prim *build_binary(Graph *graph, ScalarOp op, Prim *a, Prim *b) {
    require_same_dtype(a, b);
    return build_map(graph, op, result_dtype(op, 2, a->dtype), (Prim *[]){a, b}, 2);
}

Prim *build_select(Graph *graph, Prim *condition, Prim *if_true, Prim *if_false) {
    if (condition->dtype != BOOL)
        fail(STATUS_BAD_INPUT, "the condition must be bool, but is %s", dtype_name(condition->dtype));
    require_same_dtype(if_true, if_false);
    return build_map(graph, OP_SELECT, if_true->dtype, (Prim *[]){condition, if_true, if_false}, 3);
}

Prim *build_cast(Graph *graph, Prim *x, DType dtype) {
    return x->dtype == dtype ? x : build_map(graph, OP_CAST, dtype, &x, 1);
}

Prim *build_bit_cast(Graph *graph, Prim *x, DType dtype) {
    if (dtype_bits(x->dtype) != dtype_bits(dtype))
        fail(STATUS_BAD_INPUT, "%s and %s differ in size", dtype_name(x->dtype), dtype_name(dtype));
    if (x->dtype == dtype || (!dtype_is_float(x->dtype) && !dtype_is_float(dtype)))
        return build_cast(graph, x, dtype);
    return build_map(graph, OP_BIT_CAST, dtype, &x, 1);
}

Prim *build_packed_bytes(Graph *graph, Prim *x) {
    int bits = dtype_bits(x->dtype), in_byte = 8 / bits;
    Extent bytes = extent_ceil_div(x->count, fixed(in_byte));
    x = build_cast(graph, build_bit_cast(graph, x, bits == 4 ? U4 : U2), U8);
    x = build_pad(graph, build_reshape(graph, x, &(Extents){1, {x->count}}), (Extent[]){{0}},
                  (Extent[]){extent_sub(extent_affine(bytes, in_byte, 0), x->count)},
                  build_integer(graph, U8, 0));
    x = build_reshape(graph, x, &(Extents){2, {bytes, fixed(in_byte)}});
    Prim *packed = build_slice_axis(graph, x, 1, fixed(0), fixed(1));
    for (int i = 1; i < in_byte; i++)
        packed =
            build_binary(graph, OP_BIT_OR, packed,
                         build_binary(graph, OP_SHIFT_LEFT, build_slice_axis(graph, x, 1, fixed(i), fixed(1)),
                                      build_integer(graph, U8, (int64_t)i * bits)));
    return build_reshape(graph, packed, &(Extents){1, {bytes}});
}

/* ---- Gathers, reductions and contractions */

static void require_indices(const Prim *x, const Prim *indices, int axis) {
    if (indices->dtype != I32 && indices->dtype != I64)
        fail(STATUS_BAD_INPUT, "indices must be i32 or i64, but are %s", dtype_name(indices->dtype));
    REQUIRE(axis >= 0 && axis < x->shape.rank && indices->shape.rank == x->shape.rank);
    for (int i = 0; i < x->shape.rank; i++)
        REQUIRE(i == axis || extent_test_equal(indices->shape.dims[i], x->shape.dims[i]));
    if (prim_is_empty(x) && !prim_is_empty(indices))
        fail(STATUS_BAD_INPUT, "every index is out of range: the axis is empty");
}

Prim *build_gather(Graph *graph, Prim *x, Prim *indices, int axis, bool checked) {
    require_indices(x, indices, axis);
    Prim draft;
    prim_draft(&draft, PRIM_GATHER, x->dtype, &indices->shape);
    draft.gather.axis = axis;
    draft.gather.checked = checked;
    return prim_intern(graph, &draft, (Prim *[]){x, indices}, 2);
}

Prim *build_scatter(Graph *graph, Prim *base, Prim *updates, Prim *indices, int axis, bool checked) {
    require_same_dtype(base, updates);
    require_indices(base, indices, axis);
    REQUIRE(extents_test_equal(&updates->shape, &indices->shape));
    if (prim_is_empty(updates))
        return base;
    Prim draft;
    prim_draft(&draft, PRIM_SCATTER, base->dtype, &base->shape);
    draft.gather.axis = axis;
    draft.gather.checked = checked;
    return prim_intern(graph, &draft, (Prim *[]){base, updates, indices}, 3);
}

Prim *build_ordered_scatter(Graph *graph, ScalarOp combine, Prim *base, Prim *updates, Prim *indices,
                            int axis) {
    Prim *unordered = build_scatter(graph, base, updates, indices, axis, true), draft;
    if (unordered == base)
        return base;
    memcpy(&draft, unordered, sizeof draft);
    draft.gather.is_ordered = true;
    draft.gather.combine = combine;
    return prim_intern(graph, &draft, unordered->inputs, unordered->input_count);
}

Prim *build_reordering(Graph *graph, Prim *x, Prim *indices, int axis) {
    REQUIRE(extents_test_equal(&x->shape, &indices->shape));
    Prim draft;
    prim_draft(&draft, PRIM_SCATTER, x->dtype, &x->shape);
    draft.gather.axis = axis;
    draft.gather.is_complete = true;
    return extent_is(x->shape.dims[axis], 1) ? x : prim_intern(graph, &draft, (Prim *[]){x, x, indices}, 3);
}

Prim *build_reduce(Graph *graph, ScalarOp op, Prim *x, uint32_t axes) {
    REQUIRE((op == OP_ADD || op == OP_MUL || op == OP_MAX || op == OP_MIN) && axes >> x->shape.rank == 0);
    Extents shape = x->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (extent_is(shape.dims[axis], 1))
            axes &= ~(1U << axis);
        else if (axes >> axis & 1)
            shape.dims[axis] = fixed(1);
    }
    if (!axes)
        return x;
    if (prim_is_empty(x))
        return build_broadcast(graph, build_identity(graph, op, x->dtype), &shape);
    Prim draft;
    prim_draft(&draft, PRIM_REDUCE, x->dtype, &shape);
    draft.reduce.op = op;
    draft.reduce.axes = axes;
    return prim_intern(graph, &draft, &x, 1);
}

Prim *build_contract(Graph *graph, Prim *a, Prim *b, Contraction axes) {
    require_same_dtype(a, b);
    int kept = axes.batch + axes.rows;
    REQUIRE(a->shape.rank == kept + axes.depth && b->shape.rank == axes.batch + axes.depth + axes.columns);
    REQUIRE(axes.depth > 0);
    require_rank(kept + axes.columns);
    for (int i = 0; i < axes.batch + axes.depth; i++)
        if (!extent_test_equal(a->shape.dims[i < axes.batch ? i : i + axes.rows], b->shape.dims[i]))
            fail(STATUS_BAD_INPUT, "cannot multiply %s by %s", extents_now_text(graph->arena, &a->shape),
                 extents_now_text(graph->arena, &b->shape));
    Extents shape = a->shape;
    shape.rank = kept + axes.columns;
    memcpy(shape.dims + kept, b->shape.dims + axes.batch + axes.depth, (size_t)axes.columns * sizeof(Extent));
    if (prim_is_empty(a) || prim_is_empty(b))
        return build_broadcast(graph, build_integer(graph, a->dtype, 0), &shape);
    Prim draft;
    prim_draft(&draft, PRIM_CONTRACT, a->dtype, &shape);
    draft.contraction = axes;
    return prim_intern(graph, &draft, (Prim *[]){a, b}, 2);
}

Prim *build_byte_contraction(Graph *graph, const Prim *contract, Prim *a, Prim *b) {
    REQUIRE(a->dtype == U8 && b->dtype == I8);
    Prim draft;
    prim_draft(&draft, PRIM_CONTRACT, I32, &contract->shape);
    draft.contraction = contract->contraction;
    return prim_intern(graph, &draft, (Prim *[]){a, b}, 2);
}

Prim *build_scan(Graph *graph, ScalarOp op, Prim *x, int axis) {
    REQUIRE((op == OP_ADD || op == OP_MUL) && axis >= 0 && axis < x->shape.rank);
    if (extent_is(x->shape.dims[axis], 1))
        return x;
    Prim draft;
    prim_draft(&draft, PRIM_SCAN, x->dtype, &x->shape);
    draft.scan.axis = axis;
    draft.scan.op = op;
    return prim_intern(graph, &draft, &x, 1);
}
