/* Products and convolutions of 8-bit integers. Each is the plain operator on I32 differences from the zero
 * points, and then one multiplication by the combined scale. */
#include "fusion/lower/quantization.h"

/* Where an operand's three parts are among the node's inputs. */
typedef struct Places {
    int levels, scale, zero;
} Places;

enum { ABSENT = -1 };

/* A scale or a zero point, ready to broadcast. A vector lies along the axis that has `after` axes behind it.
 */
static Prim *aligned(Node *node, Prim *given, int after) {
    if (!given)
        return NULL;
    if (extent_is(given->count, 1))
        return reshape(node, given, (Extents){0});
    return given->shape.rank == 1 ? compose_along(node, given, 0, after + 1) : given;
}

static Quantized read_operand(Node *node, Places at) {
    Prim *levels = required_operand(node, at.levels);
    if (!(EIGHT_BITS >> levels->dtype & 1))
        fail(STATUS_BAD_INPUT, "%s must be u8 or i8", operand_label(node, at.levels));
    return (Quantized){levels, at.scale == ABSENT ? NULL : scale_operand(node, at.scale),
                       zero_operand(node, at.zero, levels->dtype)};
}

static Prim *centred(Node *node, Quantized x, int after) {
    Prim *zero = aligned(node, x.zero, after);
    if (zero)
        build_broadcast(node->graph, zero, &x.levels->shape); /* Fails if it would change the shape. */
    return compose_centre(node, x.levels, zero, I32);
}

static Prim *plain(Node *node, const char *name, Prim *a, Prim *b, int b_place) {
    Node *inner = node_as(node, name, (int[]){0, b_place}, 2);
    inner->inputs[0] = a;
    inner->inputs[1] = b;
    return inner->row->lower(inner);
}

/* The left operand's parameters may be for each row, and the right one's for each column. */
static Prim *multiply(Node *node, Quantized a, Quantized b, int b_place) {
    return plain(node, "MatMul", centred(node, a, 1), centred(node, b, 0), b_place);
}

static Prim *product_scale(Node *node, Quantized a, Quantized b) {
    return compose_scale(node, OP_MUL, aligned(node, a.scale, 1), aligned(node, b.scale, 0));
}

static Prim *with_bias(Node *node, Prim *y, Prim *bias) {
    return bias ? binary(node, OP_ADD, y, build_broadcast(node->graph, bias, &y->shape)) : y;
}

static Prim *scaled(Node *node, Prim *sums, Prim *scale) {
    scale = build_broadcast(node->graph, cast(node, scale, F32), &sums->shape);
    return binary(node, OP_MUL, cast(node, sums, F32), scale);
}

/* The result's scale is the input `place`, and its zero point the next. */
static Prim *requantized(Node *node, Prim *sums, Prim *scale, int place) {
    Prim *zero = node->inputs[place + 1];
    if (zero && !(EIGHT_BITS >> zero->dtype & 1))
        fail(STATUS_BAD_INPUT, "the zero point %s must be u8 or i8", operand_label(node, place + 1));
    if (zero)
        build_broadcast(node->graph, zero = aligned(node, zero, 1), &sums->shape);
    scale = compose_scale(node, OP_DIV, scale, aligned(node, scale_operand(node, place), 1));
    return compose_levels(node, scaled(node, sums, scale), zero, zero ? zero->dtype : node->inputs[0]->dtype);
}

static Prim *lower_matmul_integer(Node *node) {
    return multiply(node, read_operand(node, (Places){0, ABSENT, 2}),
                    read_operand(node, (Places){1, ABSENT, 3}), 1);
}

static Prim *lower_qlinear_matmul(Node *node) {
    Quantized a = read_operand(node, (Places){0, 1, 2}), b = read_operand(node, (Places){3, 4, 5});
    return requantized(node, multiply(node, a, b, 3), product_scale(node, a, b), 6);
}

static Prim *float_product(Node *node, Quantized a, Quantized b, Prim *bias) {
    DType dtype = a.scale->dtype;
    a.scale = cast(node, a.scale, F32);
    b.scale = cast(node, b.scale, F32);
    Prim *y = scaled(node, multiply(node, a, b, 1), product_scale(node, a, b));
    return cast(node, with_bias(node, y, bias ? cast(node, bias, F32) : NULL), dtype);
}

static Prim *lower_matmul_to_float(Node *node) {
    return float_product(node, read_operand(node, (Places){0, 2, 4}), read_operand(node, (Places){1, 3, 5}),
                         node->inputs[6]);
}

static Prim *lower_dynamic_matmul(Node *node) {
    return float_product(node, compose_dynamic_quantize(node, node->inputs[0]),
                         read_operand(node, (Places){1, 2, 3}), node->inputs[4]);
}

static Quantized gemm_operand(Node *node, int place, const char *transposed) {
    Quantized x = read_operand(node, (Places){place, place + 1, place + 2});
    expect_rank(node, place, 2, 2);
    x.levels = attr_integer(node, transposed, 0) ? compose_move_axis(node, x.levels, 1, 0) : x.levels;
    return x;
}

static Prim *lower_qgemm(Node *node) {
    Quantized a = gemm_operand(node, 0, "transA"), b = gemm_operand(node, 3, "transB");
    a.scale = compose_scale(node, OP_MUL, number(node, a.scale, attr_real(node, "alpha", 1)), a.scale);
    Prim *sums = with_bias(node, multiply(node, a, b, 3), node->inputs[6]),
         *scale = product_scale(node, a, b);
    return node->inputs[7] ? requantized(node, sums, scale, 7) : scaled(node, sums, scale);
}

/* Attention on dequantised operands. The planner makes an integer product of its projection. */
static Prim *lower_qattention(Node *node) {
    enum { BIAS = 2, MASK = 5, PAST = 8 };
    const int places[] = {0, 1, BIAS, MASK, PAST};
    Node *inner = node_as(node, "com.microsoft.Attention", places, COUNT_OF(places));
    for (int i = 0; i < COUNT_OF(places); i++)
        inner->inputs[i] = node->inputs[places[i]];
    for (int i = 0; i < 2; i++) {
        Quantized x = read_operand(node, (Places){i, 3 + i, 6 + i});
        Prim *real = compose_dequantize(node, x.levels, aligned(node, x.zero, 0), aligned(node, x.scale, 0));
        inner->inputs[i] = build_broadcast(node->graph, real, &x.levels->shape);
    }
    return inner->row->lower(inner);
}

/* LSTM on dequantised weights, which come transposed. ONNX Runtime also rounds the activations to 8 bits. */
static Prim *lower_quantized_lstm(Node *node) {
    enum { OPERANDS = 8 };
    Node *inner = node_as(node, "LSTM", (int[]){0, 1, 2, 3, 4, 5, 6, 7}, OPERANDS);
    for (int i = 0; i < OPERANDS; i++)
        inner->inputs[i] = node->inputs[i];
    for (int i = 1; i < 3; i++) {
        Places at = {i, OPERANDS + 2 * (i - 1), OPERANDS + 2 * i - 1};
        Quantized w = read_operand(node, at);
        expect_rank(node, i, 3, 3);
        expect_rank(node, at.scale, 1, 2);
        Extents shape = {
            3,
            {w.scale->shape.dims[0], w.scale->shape.rank == 2 ? w.scale->shape.dims[1] : fixed(1), fixed(1)}};
        if (w.zero)
            expect_shape(node, at.zero, &w.scale->shape);
        inner->inputs[i] =
            compose_dequantize(node, compose_move_axis(node, w.levels, 1, 2),
                               w.zero ? reshape(node, w.zero, shape) : NULL, reshape(node, w.scale, shape));
    }
    return inner->row->lower(inner);
}

/* Its five tables are levels. Their scales follow the mask, and then their zero points. */
static Prim *lower_quantized_embedding(Node *node) {
    enum { FIRST_TABLE = 2, TABLES = 5, OPERANDS = 8 };
    Node *inner =
        node_as(node, "com.microsoft.EmbedLayerNormalization", (int[]){0, 1, 2, 3, 4, 5, 6, 7}, OPERANDS);
    for (int i = 0; i < OPERANDS; i++)
        inner->inputs[i] = node->inputs[i];
    for (int i = 0; i < TABLES; i++) {
        if (!node->inputs[FIRST_TABLE + i])
            continue;
        Places at = {FIRST_TABLE + i, OPERANDS + i, OPERANDS + TABLES + i};
        Prim *levels = read_operand(node, at).levels;
        inner->inputs[at.levels] =
            compose_dequantize(node, levels, operand_scalar(node, at.zero, "a zero point"),
                               operand_scalar(node, at.scale, "a scale"));
    }
    inner->outputs = NEW_N(node->scratch, Prim *, inner->row->results);
    Prim *y = inner->row->lower(inner);
    node->outputs[1] = inner->outputs[1];
    return y;
}

static Prim *lower_matmul_of_shorts(Node *node) {
    if (node->inputs[1]->dtype != I16)
        fail(STATUS_UNSUPPORTED, "%s must be i16", operand_label(node, 1));
    return plain(node, "MatMul", cast(node, node->inputs[0], I32), cast(node, node->inputs[1], I32), 1);
}

/* The weights' parameters may be for each output channel. The padding is 0 after centring, so it stands for
 * the zero point. */
static Prim *convolve(Node *node, Quantized x, Quantized w, int w_place) {
    expect_rank(node, w_place, 3, MAX_USER_RANK);
    if (x.zero && !extent_test_equal(x.zero->count, fixed(1)))
        fail(STATUS_BAD_INPUT, "the zero point of %s must be a single value", operand_label(node, 0));
    return plain(node, "Conv", channels_first(node, centred(node, x, 0)),
                 centred(node, w, w.levels->shape.rank - 1), w_place);
}

static Prim *lower_conv_integer(Node *node) {
    return convolve(node, read_operand(node, (Places){0, ABSENT, 2}),
                    read_operand(node, (Places){1, ABSENT, 3}), 1);
}

static Prim *lower_qlinear_conv(Node *node) {
    Quantized x = read_operand(node, (Places){0, 1, 2}), w = read_operand(node, (Places){3, 4, 5});
    Prim *sums = convolve(node, x, w, 3);
    int spatial = sums->shape.rank - 2;
    sums = with_bias(node, sums, aligned(node, node->inputs[8], spatial));
    Prim *scale =
        compose_scale(node, OP_MUL, operand_scalar(node, 1, "x_scale"), aligned(node, w.scale, spatial));
    operand_scalar(node, 6, "y_scale");
    operand_scalar(node, 7, "y_zero_point");
    return channels_back(node, requantized(node, sums, scale, 6));
}

#define CONVOLUTION                                                                                          \
    "kernel_shape:ints group:int strides:ints dilations:ints pads:ints "                                     \
    "auto_pad:NOTSET|SAME_UPPER|SAME_LOWER|VALID"

static const Operator rows[] = {
    {"ConvInteger", lower_conv_integer, 2, 4, EIGHT_BITS, .attributes = CONVOLUTION},
    {"MatMulInteger", lower_matmul_integer, 2, 4, .dtypes = EIGHT_BITS},
    {"QLinearConv", lower_qlinear_conv, 8, 9, EIGHT_BITS, .attributes = CONVOLUTION},
    {"QLinearMatMul", lower_qlinear_matmul, 8, 8, .dtypes = EIGHT_BITS},
    {"com.microsoft.DynamicQuantizeLSTM", lower_quantized_lstm, 3, 12, 1 << F32,
     "hidden_size:int direction:forward|reverse|bidirectional clip:real activations:texts "
     "activation_alpha:reals activation_beta:reals input_forget:int",
     .results = 3},
    {"com.microsoft.DynamicQuantizeMatMul", lower_dynamic_matmul, 3, 5, .dtypes = 1 << F32},
    {"com.microsoft.MatMulInteger16", lower_matmul_of_shorts, 2, 2, .dtypes = 1 << I16},
    {"com.microsoft.MatMulIntegerToFloat", lower_matmul_to_float, 4, 7, .dtypes = EIGHT_BITS},
    {"com.microsoft.QAttention", lower_qattention, 5, 9, EIGHT_BITS,
     "num_heads!:int scale:real mask_filter_value:real unidirectional:flag do_rotary:0 "
     "past_present_share_buffer:0",
     .results = 2},
    {"com.microsoft.QEmbedLayerNormalization", lower_quantized_embedding, 1, 18, 1 << I32, "epsilon:real",
     .results = 2},
    {"com.microsoft.QGemm", lower_qgemm, 6, 9, EIGHT_BITS,
     .attributes = "alpha:real transA:flag transB:flag"},
    {"com.microsoft.QLinearConv", lower_qlinear_conv, 8, 9, EIGHT_BITS,
     .attributes = CONVOLUTION " channels_last:flag"},
};

const OperatorGroup quantized_product_operators = {"Integer products", rows, COUNT_OF(rows)};
