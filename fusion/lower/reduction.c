/* Reductions and running sums and products. */
#include <math.h>

#include "base/integers.h"
#include "fusion/lower/compose.h"

typedef enum Reduction {
    SUM,
    PRODUCT,
    MAXIMUM,
    MINIMUM,
    MEAN,
    L1,
    L2,
    SUM_SQUARE,
    LOG_SUM,
    LOG_SUM_EXP
} Reduction;

static Prim *log_sum_exp(Node *node, Prim *x, uint32_t axes) {
    Prim *top = build_reduce(node->graph, OP_MAX, x, axes);
    Prim *finite = with_number(node, OP_LESS, unary(node, OP_ABS, top), INFINITY);
    Prim *shift = choose(node, finite, top, number(node, x, 0));
    Prim *sum = compose_sum(node, unary(node, OP_EXP, binary(node, OP_SUB, x, shift)), axes);
    return binary(node, OP_ADD, unary(node, OP_LOG, sum), shift);
}

static Prim *reduce(Node *node, Reduction kind, Prim *x, uint32_t axes) {
    switch (kind) {
    case SUM: return compose_sum(node, x, axes);
    case PRODUCT: return build_reduce(node->graph, OP_MUL, x, axes);
    case MAXIMUM: return build_reduce(node->graph, OP_MAX, x, axes);
    case MINIMUM: return build_reduce(node->graph, OP_MIN, x, axes);
    case MEAN:
        return cast(node, compose_mean(node, dtype_bits(x->dtype) < 32 ? cast(node, x, F32) : x, axes),
                    x->dtype);
    case L1: return compose_sum(node, unary(node, OP_ABS, x), axes);
    case L2: return unary(node, OP_SQRT, compose_sum(node, binary(node, OP_MUL, x, x), axes));
    case SUM_SQUARE: return compose_sum(node, binary(node, OP_MUL, x, x), axes);
    case LOG_SUM: return unary(node, OP_LOG, compose_sum(node, x, axes));
    default: return log_sum_exp(node, x, axes);
    }
}

static Prim *lower_reduce(Node *node) {
    Prim *x = node->inputs[0];
    uint32_t axes = checked_axes(operand_integers(node, 1, "axes"), x->shape.rank);
    if (!axes && !attr_integer(node, "noop_with_empty_axes", 0))
        axes = axis_range(0, x->shape.rank);
    Prim *result = reduce(node, (Reduction)node->row->variant, x, axes);
    return attr_integer(node, "keepdims", 1) ? result : reshape(node, result, shape_without(&x->shape, axes));
}

/* Each round reduces a window of the last round's results, and so reaches RADIX times as far back. A free
 * axis is guarded by that reach. */
static Prim *lower_log_cumsum_exp(Node *node) {
    enum { RADIX = 16 };
    Prim *x = node->inputs[0], *identity = number(node, x, -INFINITY);
    int axis = attr_axis(node, 0);
    Extent extent = x->shape.dims[axis];
    int64_t least = extent_is_fixed(extent) ? 1 : RADIX * RADIX;
    for (int64_t reach = 1; reach < least || !extent_test_le(extent, fixed(reach)); reach *= RADIX) {
        int64_t size = extent_is_fixed(extent) ? min64(RADIX, ceil_div(extent.constant, reach)) : RADIX;
        Prim *padded = compose_pad_axis(node, x, axis, fixed((size - 1) * reach), fixed(0), identity);
        Prim *windows = build_window(node->graph, padded, &(Window){axis, 1, {size}, {1}, {reach}});
        x = reshape(node, log_sum_exp(node, windows, AXIS(axis + 1)), x->shape);
    }
    return x;
}

static Prim *lower_scan(Node *node) {
    ScalarOp op = (ScalarOp)node->row->variant;
    Prim *x = node->inputs[0];
    int axis = checked_axis(operand_integer(node, 1, "axis"), x->shape.rank);
    uint32_t flipped = attr_integer(node, "reverse", 0) ? 1U << axis : 0;
    x = compose_flip(node, x, flipped);
    if (attr_integer(node, "exclusive", 0))
        x = compose_pad_axis(node, x, axis, fixed(1), fixed(-1), build_identity(node->graph, op, x->dtype));
    return compose_flip(node, build_scan(node->graph, op, x, axis), flipped);
}

#define REDUCE(name, dtypes, kind, widened)                                                                  \
    {                                                                                                        \
        name, lower_reduce, 1, 2, dtypes, "axes:ints keepdims:flag noop_with_empty_axes:flag", kind,         \
            .read = OPERAND(1), .in_f32 = (widened)                                                          \
    }

static const Operator rows[] = {
    {"CumProd", lower_scan, 2, 2, NUMBERS, "exclusive:flag reverse:flag", OP_MUL, .read = OPERAND(1)},
    {"CumSum", lower_scan, 2, 2, NUMBERS, "exclusive:flag reverse:flag", OP_ADD, .read = OPERAND(1)},
    {"LogCumSumExp", lower_log_cumsum_exp, 1, 1, FLOATS, "axis:int", .in_f32 = true},
    REDUCE("ReduceL1", NUMBERS, L1, false),
    REDUCE("ReduceL2", NUMBERS, L2, true),
    REDUCE("ReduceLogSum", NUMBERS, LOG_SUM, true),
    REDUCE("ReduceLogSumExp", NUMBERS, LOG_SUM_EXP, true),
    REDUCE("ReduceMax", ANY_DTYPE, MAXIMUM, false),
    REDUCE("ReduceMean", FLOATS | 1 << I64 | 1 << I32, MEAN, false),
    REDUCE("ReduceMin", ANY_DTYPE, MINIMUM, false),
    REDUCE("ReduceProd", NUMBERS, PRODUCT, false),
    REDUCE("ReduceSum", NUMBERS, SUM, false),
    REDUCE("ReduceSumSquare", NUMBERS, SUM_SQUARE, false),
};

const OperatorGroup reduction_operators = {"Reductions", rows, COUNT_OF(rows)};
