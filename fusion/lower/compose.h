/* Shorthand over the builders, so that an operator reads like its formula. */
#ifndef FUSION_LOWER_COMPOSE_H
#define FUSION_LOWER_COMPOSE_H

#include "fusion/ir/coords.h"
#include "fusion/lower/operator.h"

/* A scalar of the dtype of `like`. */
static inline Prim *number(Node *node, const Prim *like, double value) {
    return build_real(node->graph, like->dtype, value);
}

static inline Prim *unary(Node *node, ScalarOp op, Prim *x) {
    return build_unary(node->graph, op, x);
}

static inline Prim *binary(Node *node, ScalarOp op, Prim *a, Prim *b) {
    return build_binary(node->graph, op, a, b);
}

/* x `op` value */
static inline Prim *with_number(Node *node, ScalarOp op, Prim *x, double value) {
    return binary(node, op, x, number(node, x, value));
}

/* An extent as a scalar of `dtype`. */
Prim *compose_extent(Node *node, DType dtype, Extent extent);

/* x `op` extent */
static inline Prim *with_extent(Node *node, ScalarOp op, Prim *x, Extent extent) {
    return binary(node, op, x, compose_extent(node, x->dtype, extent));
}

static inline Prim *times(Node *node, Prim *x, double factor) {
    return factor == 1 ? x : with_number(node, OP_MUL, x, factor);
}

static inline Prim *times_extent(Node *node, Prim *x, Extent factor) {
    return extent_is(factor, 1) ? x : with_extent(node, OP_MUL, x, factor);
}

static inline Prim *plus(Node *node, Prim *x, double term) {
    return term == 0 ? x : with_number(node, OP_ADD, x, term);
}

/* Whether low <= x <= high. */
static inline Prim *is_between(Node *node, Prim *x, double low, Extent high) {
    return binary(node, OP_AND, binary(node, OP_LESS_EQUAL, number(node, x, low), x),
                  with_extent(node, OP_LESS_EQUAL, x, high));
}

static inline Prim *clamped(Node *node, Prim *x, double low, double high) {
    return with_number(node, OP_MIN, with_number(node, OP_MAX, x, low), high);
}

static inline Prim *choose(Node *node, Prim *condition, Prim *if_true, Prim *if_false) {
    return build_select(node->graph, condition, if_true, if_false);
}

static inline Prim *cast(Node *node, Prim *x, DType dtype) {
    return build_cast(node->graph, x, dtype);
}

static inline Prim *reshape(Node *node, Prim *x, Extents shape) {
    return build_reshape(node->graph, x, &shape);
}

/* `x` where the condition holds, and 0 elsewhere. */
static inline Prim *masked(Node *node, Prim *condition, Prim *x) {
    return choose(node, condition, x, number(node, x, 0));
}

/* The slice of `x` at one position along an axis, which stays. */
static inline Prim *slice_at(Node *node, Prim *x, int axis, int64_t at) {
    return build_slice_axis(node->graph, x, axis, fixed(at), fixed(1));
}

/* The set of axes from `first` up to but without `end`. */
static inline uint32_t axis_range(int first, int end) {
    return (1U << end) - (1U << first);
}

/* ---- Shapes */

void shape_append(Extents *shape, Extent extent);
void shape_extend(Extents *shape, const Extents *from, int first, int end);
Extents shape_with(Extents shape, int axis, Extent extent);
Extents shape_without(const Extents *shape, uint32_t axes);

/* The product of two extents; fails past MAX_ELEMENTS. */
Extent extent_product(Extent a, Extent b);

/* The lesser and the greater of two extents. A guard decides which, so the result stays a polynomial. */
Extent guarded_min(Extent a, Extent b);
Extent guarded_max(Extent a, Extent b);

/* I32 if that holds this number, else I64. */
DType index_dtype(Extent largest);

/* A tensor of a fixed shape with these elements. */
Prim *compose_extents(Node *node, DType dtype, const Extents *shape, const Extent *items);

/* ---- Moving elements */

/* All the elements of `x` laid along one axis of `rank`, ready to broadcast. */
Prim *compose_along(Node *node, Prim *x, int axis, int rank);

/* 0, 1, 2... along an axis of `shape`, ready to broadcast; as I32 where that holds them. */
Prim *compose_positions(Node *node, const Extents *shape, int axis);

/* 0 to count - 1 as `dtype`, along one axis of `rank`. */
Prim *compose_range(Node *node, DType dtype, Extent count, int axis, int rank);

Prim *compose_move_axis(Node *node, Prim *x, int from, int to);
Prim *compose_flip(Node *node, Prim *x, uint32_t axes);
Prim *compose_pad_axis(Node *node, Prim *x, int axis, Extent before, Extent after, Prim *fill);

/* Makes two axes of one; the first has extent `count`, which divides it. */
Prim *compose_split_axis(Node *node, Prim *x, int axis, Extent count);

/* Each element along the axis, `count` times over. */
Prim *compose_repeat(Node *node, Prim *x, int axis, Extent count);

/* Each element along the axis, followed by `step` - 1 of `fill`. */
Prim *compose_dilate(Node *node, Prim *x, int axis, int64_t step, Prim *fill);

/* `count` slices along an axis, from `start` on and `step` apart. */
Prim *compose_stride(Node *node, Prim *x, int axis, Extent start, int64_t step, Extent count);

/* The slices of `x` along an axis that all the elements of `indices` name, in order. */
Prim *compose_take(Node *node, Prim *x, int axis, Prim *indices, bool checked);

/* The same, for indices within [0, extent); a slice if they form one. */
Prim *compose_take_known(Node *node, Prim *x, int axis, const int64_t *indices, int64_t count);

/* The same, for indices that depend only on shapes. A short list that is the same for every request becomes a
 * table. */
Prim *compose_take_computed(Node *node, Prim *x, int axis, Prim *indices);

/* Whether the host should evaluate a prim while lowering, to look at its elements. */
bool is_inspectable(const Prim *prim);

/* ---- Arithmetic. Reduced axes stay. */

Prim *compose_sum(Node *node, Prim *x, uint32_t axes);
Prim *compose_mean(Node *node, Prim *x, uint32_t axes);
Prim *compose_log_softmax(Node *node, Prim *x, uint32_t axes);

/* Of the elements of `x` that equal its extreme by `op`, or are NaN, the least or greatest of `positions`,
 * which are within [0, last]. */
Prim *compose_locate(Node *node, ScalarOp op, Prim *x, uint32_t axes, Prim *positions, Extent last,
                     bool greatest);

/* NumPy's matmul, for operands of two axes or more. */
Prim *compose_matrix_product(Node *node, Prim *a, Prim *b);

#endif
