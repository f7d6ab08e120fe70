/* Between floats and scaled integers. */
#include <inttypes.h>

#include "base/integers.h"
#include "fusion/lower/compose.h"

/* A scale or zero point, for the whole tensor, each position of an axis or each block of it; ready to
 * broadcast. */
static Prim *parameter(Node *node, int index) {
    const Extents *shape = &node->inputs[0]->shape;
    Prim *given = node->inputs[index];
    if (extent_is(given->count, 1))
        return reshape(node, given, (Extents){0});
    int axis = attr_axis(node, shape->rank == 1 ? 0 : 1);
    int64_t block = attr_integer(node, "block_size", 0);
    Extent extent = shape->dims[axis];
    if (block < 0)
        fail(STATUS_BAD_INPUT, "attribute \"block_size\" is %" PRId64 ", but cannot be negative", block);
    if (!block && !extent_test_equal(given->count, extent) && extent_test_equal(given->count, fixed(1)))
        return reshape(node, given, (Extents){0});
    Extents expected =
        block ? shape_with(*shape, axis, extent_ceil_div(extent, fixed(min64(block, MAX_ELEMENTS))))
              : (Extents){1, {extent}};
    expect_shape(node, index, &expected);
    if (!block)
        return compose_along(node, given, axis, shape->rank);
    return build_slice_axis(node->graph, compose_repeat(node, given, axis, guarded_min(fixed(block), extent)),
                            axis, fixed(0), extent);
}

static Prim *read_scale(Node *node) {
    if (!dtype_is_float(node->inputs[1]->dtype))
        fail(STATUS_BAD_INPUT, "the scale %s must be a float", operand_label(node, 1));
    return parameter(node, 1);
}

static bool is_all_zero(const Node *node, const Prim *prim) {
    if (!prim_is_evaluable(prim))
        return false;
    Tensor value = known_value(node, prim);
    for (int64_t i = 0; i < prim->count.constant; i++)
        if (element_real(value.dtype, value.data, i) != 0)
            return false;
    return true;
}

/* x `op` the zero point, which must be of the dtype `quantized`. */
static Prim *with_zero_point(Node *node, ScalarOp op, Prim *x, DType quantized) {
    if (!node->inputs[2])
        return x;
    if (node->inputs[2]->dtype != quantized)
        fail(STATUS_BAD_INPUT, "the zero point %s must be %s", operand_label(node, 2), dtype_name(quantized));
    Prim *zero_point = parameter(node, 2);
    return is_all_zero(node, node->inputs[2]) ? x : binary(node, op, x, cast(node, zero_point, x->dtype));
}

static DType float_attribute(const Node *node, const char *name, DType fallback) {
    DType dtype = attr_dtype(node, name, fallback);
    if (!dtype_is_float(dtype))
        fail(STATUS_BAD_INPUT, "attribute \"%s\" must name a float, but names %s", name, dtype_name(dtype));
    return dtype;
}

static Prim *lower_dequantize(Node *node) {
    Prim *x = node->inputs[0], *scale = read_scale(node);
    DType dtype = float_attribute(node, "output_dtype", scale->dtype);
    DType working = x->dtype == I32 || scale->dtype == F32 ? F32 : dtype;
    Prim *centred = with_zero_point(node, OP_SUB, cast(node, x, working), x->dtype);
    return cast(node, binary(node, OP_MUL, centred, cast(node, scale, working)), dtype);
}

static Prim *lower_quantize(Node *node) {
    Prim *scale = read_scale(node);
    DType dtype = attr_dtype(node, "output_dtype", node->inputs[2] ? node->inputs[2]->dtype : U8);
    if (dtype != U8 && dtype != I8)
        fail(STATUS_UNSUPPORTED, "can quantize to u8 and i8, but not to %s", dtype_name(dtype));
    DType precision = float_attribute(node, "precision", scale->dtype);
    Prim *ratio = binary(node, OP_DIV, cast(node, node->inputs[0], precision), cast(node, scale, precision));
    Prim *level = with_zero_point(node, OP_ADD, unary(node, OP_ROUND, ratio), dtype);
    return cast(node, level, dtype); /* Casts saturate. */
}

#define GRANULARITY "axis:int block_size:int output_dtype:dtype"

static const Operator rows[] = {
    {"DequantizeLinear", lower_dequantize, 2, 3, 1 << I32 | 1 << I8 | 1 << U8, .attributes = GRANULARITY},
    {"QuantizeLinear", lower_quantize, 2, 3, FLOATS | 1 << I32,
     .attributes = GRANULARITY " precision:dtype saturate:flag"},
};

const OperatorGroup quantization_operators = {"Quantisation", rows, COUNT_OF(rows)};
