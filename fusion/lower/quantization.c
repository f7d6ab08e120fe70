/* Between floats and scaled integers, and the operators that are a float one between the two. */
#include "fusion/lower/quantization.h"

#include <inttypes.h>
#include <string.h>

#include "base/integers.h"
#include "fusion/lower/operator_table.h"

/* ---- Arithmetic */

static bool is_all_zero(const Node *node, const Prim *prim) {
    while (prim->kind == PRIM_RESHAPE || prim->kind == PRIM_BROADCAST || prim->kind == PRIM_SLICE)
        prim = prim->inputs[0];
    if (prim->kind != PRIM_CONSTANT && !is_inspectable(prim))
        return false;
    Tensor value =
        prim->kind == PRIM_CONSTANT ? (Tensor){prim->dtype, .data = prim->data} : known_value(node, prim);
    for (int64_t i = 0; i < prim->count.constant; i++)
        if (element_real(value.dtype, value.data, i) != 0)
            return false;
    return true;
}

static Prim *with_zero_point(Node *node, ScalarOp op, Prim *x, Prim *zero) {
    return !zero || is_all_zero(node, zero) ? x : binary(node, op, x, cast(node, zero, x->dtype));
}

Prim *compose_centre(Node *node, Prim *levels, Prim *zero, DType dtype) {
    return with_zero_point(node, OP_SUB, cast(node, levels, dtype), zero);
}

Prim *compose_dequantize(Node *node, Prim *levels, Prim *zero, Prim *scale) {
    return binary(node, OP_MUL, compose_centre(node, levels, zero, scale->dtype), scale);
}

/* The narrowest dtype, from `dtype` up, in which differences of levels are exact. */
static DType working_dtype(DType dtype, DType levels) {
    return dtype_bits(levels) > 8 || dtype_is_float(levels) || dtype == BF16 ? F32 : dtype;
}

Prim *compose_levels(Node *node, Prim *ratio, Prim *zero, DType dtype) {
    Prim *whole = cast(node, unary(node, OP_ROUND, ratio), working_dtype(ratio->dtype, dtype));
    return cast(node, with_zero_point(node, OP_ADD, whole, zero), dtype); /* Casts saturate. */
}

Prim *compose_small_float(Node *node, Prim *x, DType dtype) {
    double largest = dtype_largest_finite(dtype);
    if (x->dtype != dtype && attr_integer(node, "saturate", 1))
        x = clamped(node, cast(node, x, F32), -largest, largest);
    return cast(node, x, dtype);
}

Prim *compose_scale(Node *node, ScalarOp op, Prim *x, Prim *y) {
    Prim *exact = binary(node, op, x, y), draft;
    prim_draft(&draft, PRIM_MAP, exact->dtype, &exact->shape);
    draft.op = OP_CAST;
    return prim_intern(node->graph, &draft, &exact, 1);
}

Prim *compose_blocks(Node *node, Prim *given, int axis, int64_t block, Extent extent) {
    return build_slice_axis(node->graph, compose_repeat(node, given, axis, guarded_min(fixed(block), extent)),
                            axis, fixed(0), extent);
}

Quantized compose_dynamic_quantize(Node *node, Prim *x) {
    Prim *ends[2];
    for (int i = 0; i < 2; i++) {
        ScalarOp op = i ? OP_MAX : OP_MIN;
        Prim *extreme = build_reduce(node->graph, op, x, axis_range(0, x->shape.rank));
        ends[i] = with_number(node, op, reshape(node, extreme, (Extents){0}), 0);
    }
    Prim *range = compose_scale(node, OP_SUB, ends[1], ends[0]);
    Prim *scale = choose(node, with_number(node, OP_EQUAL, range, 0), number(node, x, 1),
                         compose_scale(node, OP_DIV, range, number(node, x, UINT8_MAX)));
    Prim *zero = compose_levels(node, binary(node, OP_DIV, unary(node, OP_NEG, ends[0]), scale), NULL, U8);
    return (Quantized){compose_levels(node, binary(node, OP_DIV, x, scale), zero, U8), scale, zero};
}

/* ---- Operands */

Prim *required_operand(const Node *node, int index) {
    if (!node->inputs[index])
        fail(STATUS_BAD_INPUT, "input %d is not optional, but is skipped", index);
    return node->inputs[index];
}

Prim *scale_operand(const Node *node, int index) {
    if (!dtype_is_float(required_operand(node, index)->dtype))
        fail(STATUS_BAD_INPUT, "the scale %s must be a float", operand_label(node, index));
    return node->inputs[index];
}

Prim *zero_operand(const Node *node, int index, DType dtype) {
    if (node->inputs[index] && node->inputs[index]->dtype != dtype)
        fail(STATUS_BAD_INPUT, "the zero point %s must be %s", operand_label(node, index), dtype_name(dtype));
    return node->inputs[index];
}

Node *node_as(const Node *node, const char *name, const int *places, int count) {
    Node *inner = arena_copy(node->scratch, node, sizeof *node);
    ModelNode *source = arena_copy(node->scratch, node->source, sizeof *source);
    inner->row = operator_find(name);
    inner->source = source;
    inner->input_count = source->inputs.count = count;
    inner->inputs = NEW_N(node->scratch, Prim *, inner->row->most == MANY ? count : inner->row->most);
    source->inputs.items = NEW_N(node->scratch, int, count);
    for (int i = 0; i < count; i++)
        source->inputs.items[i] =
            places[i] < node->input_count ? node->source->inputs.items[places[i]] : NO_VALUE;
    return inner;
}

static bool has_channels_last(const Node *node, const Prim *x) {
    return attr_integer(node, "channels_last", 0) && x->shape.rank > 2;
}

Prim *channels_first(Node *node, Prim *x) {
    return has_channels_last(node, x) ? compose_move_axis(node, x, x->shape.rank - 1, 1) : x;
}

Prim *channels_back(Node *node, Prim *x) {
    return has_channels_last(node, x) ? compose_move_axis(node, x, 1, x->shape.rank - 1) : x;
}

/* ---- QuantizeLinear and DequantizeLinear */

/* A scale or zero point, for the whole tensor, each position of an axis or each block of it; ready to
 * broadcast. */
static Prim *parameter(Node *node, int index, Prim *given) {
    const Extents *shape = &node->inputs[0]->shape;
    if (!given || extent_is(given->count, 1))
        return given ? reshape(node, given, (Extents){0}) : NULL;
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
    return block ? compose_blocks(node, given, axis, block, extent)
                 : compose_along(node, given, axis, shape->rank);
}

static DType float_attribute(const Node *node, const char *name, DType fallback) {
    DType dtype =
        attr_dtype(node, name, dtype_unpacked(fallback) == F32 && fallback != BF16 ? F32 : fallback);
    if (dtype_is_coarse(dtype))
        fail(STATUS_BAD_INPUT, "attribute \"%s\" must name a float, but names %s", name, dtype_name(dtype));
    return dtype;
}

enum {
    LEVELS = EIGHT_BITS | 1 << I16 | 1 << U16 | 1 << I4 | 1 << U4 | 1 << I2 | 1 << U2 | 1 << F8E4M3FN |
             1 << F8E4M3FNUZ | 1 << F8E5M2 | 1 << F8E5M2FNUZ | 1 << F4E2M1
};

static Prim *lower_dequantize(Node *node) {
    Prim *x = node->inputs[0], *scale = parameter(node, 1, scale_operand(node, 1));
    DType dtype = float_attribute(node, "output_dtype", scale->dtype);
    Prim *zero = parameter(node, 2, zero_operand(node, 2, x->dtype));
    scale = cast(node, scale, scale->dtype == dtype ? working_dtype(dtype, x->dtype) : F32);
    return cast(node, compose_dequantize(node, x, zero, scale), dtype);
}

static Prim *lower_quantize(Node *node) {
    Prim *scale = parameter(node, 1, scale_operand(node, 1));
    DType dtype = attr_dtype(node, "output_dtype", node->inputs[2] ? node->inputs[2]->dtype : U8);
    if (!(LEVELS >> dtype & 1))
        fail(STATUS_UNSUPPORTED, "can quantize to 16 bits or fewer, but not to %s", dtype_name(dtype));
    DType precision = float_attribute(node, "precision", scale->dtype);
    Prim *ratio = binary(node, OP_DIV, cast(node, node->inputs[0], precision), cast(node, scale, precision));
    Prim *zero = parameter(node, 2, zero_operand(node, 2, dtype));
    return dtype_is_float(dtype)
               ? compose_small_float(node, with_zero_point(node, OP_ADD, ratio, zero), dtype)
               : compose_levels(node, ratio, zero, dtype);
}

static Prim *lower_dynamic_quantize(Node *node) {
    Quantized y = compose_dynamic_quantize(node, node->inputs[0]);
    node->outputs[1] = y.scale;
    node->outputs[2] = y.zero;
    return y.levels;
}

/* ---- ONNX Runtime's QLinear operators. Each dequantises its operands, applies the operator that its name
 * ends in, and quantises the result. An operand is three inputs: its levels, scale and zero point. */

#define QLINEAR "com.microsoft.QLinear"

/* Where the first quantised operand is. What is before it is a condition, or the result's own parameters. */
enum { FROM_START, AFTER_CONDITION, AFTER_RESULT };

static Prim *scalar_parameter(Node *node, int index, const Prim *given) {
    return given ? operand_scalar(node, index, "a scale or zero point") : NULL;
}

static Prim *scalar_scale(Node *node, int index) {
    return cast(node, scalar_parameter(node, index, scale_operand(node, index)), F32);
}

static Prim *lower_qlinear(Node *node) {
    int first = node->row->variant, result = first == AFTER_RESULT ? 0 : node->row->most - 2;
    int end = result ? result : node->input_count, count = 0, *places = NEW_N(node->scratch, int, end);
    if ((end - first) % 3)
        fail(STATUS_BAD_INPUT, "each operand takes three inputs: its levels, scale and zero point");
    if (first == AFTER_CONDITION)
        places[count++] = 0;
    for (int at = first; at < end; at += 3) {
        if (!(EIGHT_BITS >> required_operand(node, at)->dtype & 1))
            fail(STATUS_BAD_INPUT, "%s must be u8 or i8", operand_label(node, at));
        places[count++] = at;
    }
    Node *inner = node_as(node, node->row->name + strlen(QLINEAR), places, count);
    /* The default axis of QLinearSoftmax is the last, where all opsets agree. */
    inner->opset = attr_find(node->source, "axis") && attr_integer(node, "opset", 13) < 13 ? 12 : 13;
    for (int i = 0; i < count; i++) {
        int at = places[i];
        Prim *x = node->inputs[at];
        if (at >= first) {
            Prim *zero = scalar_parameter(node, at + 2, zero_operand(node, at + 2, x->dtype));
            x = compose_dequantize(node, x, zero, scalar_scale(node, at + 1));
        }
        inner->inputs[i] = channels_first(node, x);
    }
    Prim *y = channels_back(node, inner->row->lower(inner));
    DType dtype = node->inputs[first]->dtype;
    Prim *zero = scalar_parameter(node, result + 1, zero_operand(node, result + 1, dtype));
    return compose_levels(node, binary(node, OP_DIV, y, scalar_scale(node, result)), zero, dtype);
}

#define GRANULARITY "axis:int block_size:int output_dtype:dtype"

static const Operator rows[] = {
    {"DequantizeLinear", lower_dequantize, 2, 3, LEVELS | 1 << I32, .attributes = GRANULARITY},
    {"DynamicQuantizeLinear", lower_dynamic_quantize, 1, 1, 1 << F32, .results = 3},
    {"QuantizeLinear", lower_quantize, 2, 3, FLOATS | 1 << I32,
     .attributes = GRANULARITY " precision:dtype saturate:flag"},
    {"com.microsoft.DequantizeLinear", lower_dequantize, 2, 3, LEVELS | 1 << I32, .attributes = "axis:int"},
    {QLINEAR "Add", lower_qlinear, 2, 8, .dtypes = EIGHT_BITS},
    {QLINEAR "AveragePool", lower_qlinear, 2, 5, EIGHT_BITS,
     .attributes = "kernel_shape!:ints ceil_mode:flag strides:ints pads:ints "
                   "auto_pad:NOTSET|SAME_UPPER|SAME_LOWER|VALID count_include_pad:flag channels_last:flag"},
    {QLINEAR "Concat", lower_qlinear, 5, MANY, FLOATS, "axis!:int", .variant = AFTER_RESULT},
    {QLINEAR "GlobalAveragePool", lower_qlinear, 5, 5, EIGHT_BITS, .attributes = "channels_last:flag"},
    {QLINEAR "LeakyRelu", lower_qlinear, 2, 5, EIGHT_BITS, .attributes = "alpha:real"},
    {QLINEAR "Mul", lower_qlinear, 2, 8, .dtypes = EIGHT_BITS},
    {QLINEAR "ReduceMean", lower_qlinear, 2, 5, EIGHT_BITS, .attributes = "axes:ints keepdims:flag"},
    {QLINEAR "Sigmoid", lower_qlinear, 2, 5, .dtypes = EIGHT_BITS},
    {QLINEAR "Softmax", lower_qlinear, 2, 5, EIGHT_BITS, .attributes = "axis:int opset!:int"},
    {QLINEAR "Where", lower_qlinear, 9, 9, BOOLS, .variant = AFTER_CONDITION},
    {"com.microsoft.QuantizeLinear", lower_quantize, 2, 3, FLOATS, .attributes = "axis:int"},
};

const OperatorGroup quantization_operators = {"Quantisation", rows, COUNT_OF(rows)};
