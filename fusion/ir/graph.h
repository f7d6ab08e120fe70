/* The builders of prims; those of views are in fusion/ir/views.h.
 *
 * Builders work out shapes, and fail with a message for the user where they do not fit. They intern what they
 * make, so equal subexpressions are one Prim; and they may return an operand or a simpler equivalent. */
#ifndef FUSION_IR_GRAPH_H
#define FUSION_IR_GRAPH_H

#include "fusion/ir/views.h"

Prim *build_input(Graph *graph, int value, DType dtype, const Extents *shape);

/* A constant of the model's: not copied, and if large told from others by its address. */
Prim *build_weight(Graph *graph, const Tensor *tensor);

/* A constant made while lowering: copied. */
Prim *build_constant(Graph *graph, DType dtype, const Shape *shape, const void *data);
Prim *build_real(Graph *graph, DType dtype, double value); /* Scalars, converted to `dtype`. */
Prim *build_integer(Graph *graph, DType dtype, int64_t value);

/* A scalar of I64 with the value of an extent; a constant if that is fixed. */
Prim *build_extent(Graph *graph, Extent extent);

Prim *build_iota(Graph *graph, DType dtype, Extent count);

/* Maps broadcast their operands as NumPy does, and need them to agree in dtype. */
Prim *build_unary(Graph *graph, ScalarOp op, Prim *x);
Prim *build_binary(Graph *graph, ScalarOp op, Prim *a, Prim *b);
Prim *build_select(Graph *graph, Prim *condition, Prim *if_true, Prim *if_false);
Prim *build_cast(Graph *graph, Prim *x, DType dtype);
Prim *build_bit_cast(Graph *graph, Prim *x, DType dtype);

/* The bytes that hold a tensor whose elements share them, as a vector of U8. Kernels store only whole bytes.
 */
Prim *build_packed_bytes(Graph *graph, Prim *x);

/* result[..., i, ...] = x[..., indices[..., i, ...], ...]. `indices` is I32 or I64, and has the result's
 * shape, which is x's but along `axis`; broadcast either to get there. If `checked`, a negative index counts
 * from the end and one out of range fails the run; if not, the caller vouches that all are within [0,
 * extent). */
Prim *build_gather(Graph *graph, Prim *x, Prim *indices, int axis, bool checked);

/* The base, with result[..., indices[..., i, ...], ...] = updates[..., i, ...]. `indices` has the shape of
 * `updates`, which is the base's but along `axis`; broadcast it to get there. `checked` is as for a gather.
 * Of updates with one index, any may be kept. */
Prim *build_scatter(Graph *graph, Prim *base, Prim *updates, Prim *indices, int axis, bool checked);

/* The same with checked indices, but updates with one index apply in order. Each is combined with the element
 * by OP_ADD, OP_MUL, OP_MAX or OP_MIN; with OP_CAST it replaces the element. */
Prim *build_ordered_scatter(Graph *graph, ScalarOp combine, Prim *base, Prim *updates, Prim *indices,
                            int axis);

/* A scatter of `x` over itself, where the caller vouches that `indices` names each place along the axis once.
 */
Prim *build_reordering(Graph *graph, Prim *x, Prim *indices, int axis);

/* `op` is OP_ADD, OP_MUL, OP_MAX or OP_MIN. Reduced axes stay, with extent 1. */
Prim *build_reduce(Graph *graph, ScalarOp op, Prim *x, uint32_t axes);

/* Sums of products. The operands agree in dtype, batch and depth. */
Prim *build_contract(Graph *graph, Prim *a, Prim *b, Contraction axes);

/* `contract` again, over operands that suit is_byte_contraction(). */
Prim *build_byte_contraction(Graph *graph, const Prim *contract, Prim *a, Prim *b);

/* Inclusive running totals along an axis. `op` is OP_ADD or OP_MUL. */
Prim *build_scan(Graph *graph, ScalarOp op, Prim *x, int axis);

/* What a reduction over nothing gives. */
Prim *build_identity(Graph *graph, ScalarOp op, DType dtype);

#endif
