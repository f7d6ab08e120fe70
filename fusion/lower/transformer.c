/* The fused float operators that ONNX Runtime's optimiser and model builder write. Each is lowered as the
 * standard operators that it stands for, so it fuses as those do. */
#include "fusion/lower/transformer.h"

#include <string.h>

#include "fusion/lower/part.h"

/* x plus an operand that broadcasts to it, if the node has that. */
static Prim *plus_operand(Node *node, Prim *x, int index) {
    Prim *added = index < node->input_count ? node->inputs[index] : NULL;
    return added ? binary(node, OP_ADD, x, build_broadcast(node->graph, added, &x->shape)) : x;
}

/* ---- Normalisations */

Prim *compose_rms_norm(Node *node, Prim *x, uint32_t axes, double epsilon, Prim *scale, Prim **inverse) {
    x = cast(node, x, F32);
    Prim *square = with_number(node, OP_ADD, compose_mean(node, binary(node, OP_MUL, x, x), axes), epsilon);
    Prim *factor = binary(node, OP_DIV, number(node, x, 1), unary(node, OP_SQRT, square));
    if (inverse)
        *inverse = factor;
    x = binary(node, OP_MUL, binary(node, OP_MUL, x, factor),
               build_broadcast(node->graph, cast(node, scale, F32), &x->shape));
    return cast(node, x, scale->dtype);
}

static Prim *lower_simplified_norm(Node *node) {
    Prim *x = node->inputs[0];
    return compose_rms_norm(node, x, axis_range(attr_axis(node, -1), x->shape.rank),
                            attr_real(node, "epsilon", 1e-5), node->inputs[1], &node->outputs[1]);
}

static double tiny_epsilon(const Node *node) {
    return attr_real(node, "epsilon", 1e-12);
}

/* Along the last axis, with the operands `scale` and `scale` + 1. */
static Prim *layer_norm(Node *node, Prim *x, int scale) {
    return lower_part(node, (Part){"LayerNormalization",
                                   {x, node->inputs[scale], node->inputs[scale + 1]},
                                   {REAL_ATTR("epsilon", tiny_epsilon(node))}});
}

static Prim *lower_skip_norm(Node *node) {
    bool is_simplified = node->row->variant;
    expect_rank(node, 0, 2, 3);
    Prim *sum = plus_operand(node, plus_operand(node, node->inputs[0], 1), is_simplified ? 3 : 4);
    node->outputs[3] = sum;
    if (!is_simplified)
        return layer_norm(node, sum, 2);
    Prim *y = compose_rms_norm(node, sum, AXIS(sum->shape.rank - 1), tiny_epsilon(node), node->inputs[2],
                               &node->outputs[2]);
    node->outputs[1] =
        build_broadcast(node->graph, build_real(node->graph, F32, 0), &node->outputs[2]->shape);
    return cast(node, y, sum->dtype);
}

/* Each run of the last axis that is as long as the scale is normalised, and multiplied by a gate. */
static Prim *lower_gated_norm(Node *node) {
    expect_rank(node, 0, 1, MAX_USER_RANK);
    expect_rank(node, 1, 1, 1);
    Prim *x = node->inputs[0], *gate = node->inputs[2];
    expect_shape(node, 2, &x->shape);
    int last = x->shape.rank - 1;
    int64_t width = extent_pin(x->shape.dims[last]), run = extent_pin(node->inputs[1]->count);
    if (!run || !width || width % run)
        fail(STATUS_BAD_INPUT, "the last axis of %s must be a multiple of %s", operand_label(node, 0),
             operand_label(node, 1));
    x = compose_rms_norm(node, compose_split_axis(node, x, last, fixed(width / run)), AXIS(last + 1),
                         attr_real(node, "epsilon", 1e-5), node->inputs[1], NULL);
    gate = lower_part(node, (Part){attr_is(node, "activation", "sigmoid") ? "Sigmoid" : "Swish", {gate}});
    return binary(node, OP_MUL, reshape(node, x, gate->shape), gate);
}

/* The rows of the operand `table` that `ids` name. */
static Prim *embedded(Node *node, int table, Prim *ids) {
    expect_rank(node, table, 2, 2);
    Extents shape = ids->shape;
    shape_append(&shape, node->inputs[table]->shape.dims[1]);
    return reshape(node, compose_take(node, node->inputs[table], 0, ids, true), shape);
}

static Prim *lower_embed_norm(Node *node) {
    enum { SEGMENT_IDS = 1, WORDS, POSITIONS, SEGMENTS, SCALE, SHIFT, MASK, POSITION_IDS };
    Prim **in = node->inputs;
    const Extents *shape = &in[0]->shape;
    if (!in[WORDS] || !in[POSITIONS] || !in[SCALE] || !in[SEGMENT_IDS] != !in[SEGMENTS])
        fail(STATUS_BAD_INPUT, "needs word_embedding, position_embedding and gamma; and both segment_ids and "
                               "segment_embedding, or neither");
    if (!dtype_is_float(in[WORDS]->dtype))
        fail(STATUS_BAD_INPUT, "%s must hold floats", operand_label(node, WORDS));
    expect_rank(node, 0, 2, 2);
    expect_rank(node, POSITIONS, 2, 2);
    if (!in[POSITION_IDS] && !extent_test_le(shape->dims[1], in[POSITIONS]->shape.dims[0]))
        fail(STATUS_BAD_INPUT, "%s has too few positions for %s", operand_label(node, POSITIONS),
             operand_label(node, 0));
    Prim *sum = embedded(node, WORDS, in[0]);
    Prim *placed = in[POSITION_IDS]
                       ? embedded(node, POSITIONS, in[POSITION_IDS])
                       : build_slice_axis(node->graph, in[POSITIONS], 0, fixed(0), shape->dims[1]);
    sum = binary(node, OP_ADD, sum, build_broadcast(node->graph, placed, &sum->shape));
    if (in[SEGMENTS]) {
        expect_shape(node, SEGMENT_IDS, shape);
        sum = binary(node, OP_ADD, sum, embedded(node, SEGMENTS, in[SEGMENT_IDS]));
    }
    Prim *y = layer_norm(node, sum, SCALE), *ones = build_integer(node->graph, I32, 0);
    if (in[MASK]) {
        expect_shape(node, MASK, shape);
        ones = cast(node, with_number(node, OP_EQUAL, in[MASK], 1), I32);
    }
    Prim *lengths = compose_sum(node, build_broadcast(node->graph, ones, shape), AXIS(1));
    node->outputs[1] = compose_along(node, lengths, 0, 1);
    node->outputs[2] = sum;
    return y;
}

/* GroupNorm and SkipGroupNorm, which adds its last two operands first. */
static Prim *lower_image_norm(Node *node) {
    expect_rank(node, 0, 4, 4);
    int channels = attr_integer(node, "channels_last", 1) ? 3 : 1;
    Prim *x = node->inputs[0];
    for (int i = 3; i < node->input_count && node->inputs[i]; i++) {
        Prim *added = node->inputs[i];
        if (added->shape.rank < 3) {
            Extents shape = {4, {fixed(1), fixed(1), fixed(1), fixed(1)}};
            shape.dims[0] = added->shape.rank == 2 ? added->shape.dims[0] : fixed(1);
            added = reshape(node, added, shape_with(shape, channels, x->shape.dims[channels]));
        }
        node->outputs[1] = x = binary(node, OP_ADD, x, build_broadcast(node->graph, added, &x->shape));
    }
    Attr groups = *attr_find(node->source, "groups");
    groups.name = "num_groups";
    x = lower_part(node, (Part){"GroupNormalization",
                                {compose_move_axis(node, x, channels, 1), node->inputs[1], node->inputs[2]},
                                {groups},
                                .inherits = true});
    x = compose_move_axis(node, x, 1, channels);
    return attr_integer(node, "activation", 0) ? lower_part(node, (Part){"Swish", {x}}) : x;
}

/* ---- Activations */

static Prim *gelu(Node *node, Prim *x, bool by_tanh) {
    Attr approximate = {"approximate", ATTR_STRINGS, .count = 1,
                        .strings = (const char *const[]){by_tanh ? "tanh" : "none"}};
    return lower_part(node, (Part){"Gelu", {x}, {approximate}});
}

static Prim *lower_bias_gelu(Node *node) {
    return gelu(node, plus_operand(node, node->inputs[0], 1), node->row->variant);
}

static Prim *lower_quick_gelu(Node *node) {
    return lower_part(
        node, (Part){"Swish", {node->inputs[0]}, {REAL_ATTR("alpha", attr_real(node, "alpha", 1.702))}});
}

static Prim *lower_bias_add(Node *node) {
    return plus_operand(node, plus_operand(node, node->inputs[0], 1), 2);
}

/* The first or the second half of the last axis. */
static Prim *half_of(Node *node, Prim *x, int which) {
    int64_t width = extent_pin(x->shape.dims[x->shape.rank - 1]);
    if (width % 2)
        fail(STATUS_BAD_INPUT, "%s does not divide in halves", operand_label(node, 0));
    return build_slice_axis(node->graph, x, x->shape.rank - 1, fixed(which * width / 2), fixed(width / 2));
}

static Prim *lower_bias_split_gelu(Node *node) {
    expect_rank(node, 0, 3, 3);
    Prim *x = plus_operand(node, node->inputs[0], 1);
    return binary(node, OP_MUL, half_of(node, x, 0), gelu(node, half_of(node, x, 1), false));
}

/* Without a second operand, the first holds the gate and then what it multiplies. */
static Prim *lower_clamped_swiglu(Node *node) {
    Prim *gate = node->inputs[0], *up = node->inputs[1];
    if (up) {
        expect_shape(node, 1, &gate->shape);
    } else {
        expect_rank(node, 0, 1, MAX_USER_RANK);
        up = half_of(node, gate, 1);
        gate = half_of(node, gate, 0);
    }
    double limit = attr_real(node, "limit", 0);
    if (limit > 0) {
        gate = with_number(node, OP_MIN, gate, limit);
        up = clamped(node, up, -limit, limit);
    }
    gate = lower_part(node,
                      (Part){"Swish", {gate}, {REAL_ATTR("alpha", attr_real(node, "activation_alpha", 1))}});
    return binary(node, OP_MUL, gate, plus(node, up, attr_real(node, "activation_beta", 0)));
}

/* The decay and the rate of LinearAttention. */
static Prim *lower_attention_gates(Node *node) {
    if (node->inputs[3])
        node->outputs[1] = lower_part(node, (Part){"Sigmoid", {node->inputs[3]}});
    else if (node->output_count > 1 && node->source->outputs.items[1] != NO_VALUE)
        fail(STATUS_BAD_INPUT, "the output beta needs the input b");
    Prim *x = plus_operand(node, cast(node, node->inputs[0], F32), 1);
    x = binary(node, OP_MUL, lower_part(node, (Part){"Softplus", {x}}),
               build_broadcast(node->graph, node->inputs[2], &x->shape));
    return cast(node, x, node->inputs[0]->dtype);
}

/* The attribute "activation" names an operator. Its parameters are a list, or attributes with a prefix. */
static Prim *activated(Node *node, Prim *x) {
    Part part = {attr_text(node, "activation", ""), {x}};
    const Attr *list = attr_find(node->source, "activation_params");
    if (!*part.op)
        return x;
    const char *names[] = {"alpha", strcmp(part.op, "Selu") ? "beta" : "gamma"};
    if (strcmp(part.op, "Clip") == 0) {
        expect_count("activation_params", list ? list->count : 0, 2);
        return list ? clamped(node, x, list->reals[0], list->reals[1]) : x;
    }
    for (int i = 0, count = 0; i < COUNT_OF(names); i++) {
        const Attr *given = attr_find(node->source, arena_format(node->scratch, "activation_%s", names[i]));
        const double *value = given ? given->reals : list && i < list->count ? list->reals + i : NULL;
        if (value)
            part.attrs[count++] = (Attr){names[i], ATTR_NUMBERS, .count = 1, .reals = value};
    }
    return lower_part(node, part);
}

/* ---- Products */

static Prim *transposed_operand(Node *node, int index, const char *matrix, const char *batch) {
    Prim *x = node->inputs[index];
    int last = x->shape.rank - 1;
    if (attr_integer(node, batch, 0)) {
        expect_rank(node, index, 3, MAX_USER_RANK);
        x = compose_move_axis(node, x, 0, last - 1);
    }
    return last > 0 && attr_integer(node, matrix, 0) ? compose_move_axis(node, x, last, last - 1) : x;
}

static Prim *lower_fused_matmul(Node *node) {
    Part product = {"MatMul",
                    {transposed_operand(node, 0, "transA", "transBatchA"),
                     transposed_operand(node, 1, "transB", "transBatchB")}};
    return times(node, lower_part(node, product), attr_real(node, "alpha", 1));
}

static Prim *lower_gemm_gelu(Node *node) {
    return gelu(node, plus_operand(node, lower_fused_matmul(node), 2), true);
}

/* The standard operator on the first three operands, a fourth that is added, and an activation. */
static Prim *lower_with_activation(Node *node) {
    Prim **in = node->inputs;
    Part product = {node->row->variant ? "Conv" : "Gemm", {in[0], in[1], in[2]}, .inherits = true};
    return activated(node, plus_operand(node, lower_part(node, product), 3));
}

static Prim *lower_channels_last_conv(Node *node) {
    expect_rank(node, 0, 3, MAX_USER_RANK);
    Prim **in = node->inputs;
    int last = in[0]->shape.rank - 1;
    expect_rank(node, 1, last + 1, last + 1);
    Part conv = {"Conv",
                 {compose_move_axis(node, in[0], last, 1), compose_move_axis(node, in[1], last, 1), in[2]},
                 .inherits = true};
    return activated(node, plus_operand(node, compose_move_axis(node, lower_part(node, conv), 1, last), 3));
}

#define CONV                                                                                                 \
    "auto_pad:NOTSET|SAME_UPPER|SAME_LOWER|VALID dilations:ints group:int kernel_shape:ints pads:ints "      \
    "strides:ints"
#define ACTIVATIONS "activation:HardSigmoid|HardSwish|LeakyRelu|Relu|Sigmoid|Tanh"
#define IMAGE_NORM "activation!:flag groups!:int channels_last:flag epsilon:real"
#define TRANSPOSES "alpha:real transA:flag transB:flag"

static const Operator rows[] = {
    {"SimplifiedLayerNormalization", lower_simplified_norm, 2, 2, FLOATS,
     "axis:int epsilon:real stash_type:1", .results = 2},
    {"com.microsoft.BiasAdd", lower_bias_add, 3, 3, .dtypes = FLOATS},
    {"com.microsoft.BiasGelu", lower_bias_gelu, 2, 2, .dtypes = FLOATS},
    {"com.microsoft.BiasSplitGelu", lower_bias_split_gelu, 2, 2, .dtypes = FLOATS},
    {"com.microsoft.EmbedLayerNormalization", lower_embed_norm, 1, 9, 1 << I32 | 1 << I64,
     "epsilon:real mask_index_type:flag", .results = 3},
    {"com.microsoft.FastGelu", lower_bias_gelu, 1, 2, FLOATS, .variant = 1},
    {"com.microsoft.FusedConv", lower_with_activation, 2, 4, FLOATS,
     CONV " " ACTIVATIONS "|Clip activation_params:reals", .variant = 1},
    {"com.microsoft.FusedGemm", lower_with_activation, 2, 3, FLOATS,
     .attributes = TRANSPOSES " beta:real " ACTIVATIONS "|Elu|Selu|Softplus|Softsign|ThresholdedRelu "
                              "activation_alpha:real activation_beta:real activation_gamma:real"},
    {"com.microsoft.FusedMatMul", lower_fused_matmul, 2, 2, FLOATS,
     .attributes = TRANSPOSES " transBatchA:flag transBatchB:flag"},
    {"com.microsoft.GatedRMSNorm", lower_gated_norm, 3, 3, FLOATS,
     "epsilon:real activation:silu|swish|sigmoid", .in_f32 = true},
    {"com.microsoft.Gelu", lower_bias_gelu, 1, 1, .dtypes = FLOATS},
    {"com.microsoft.GemmFastGelu", lower_gemm_gelu, 2, 3, .dtypes = FLOATS},
    {"com.microsoft.GroupNorm", lower_image_norm, 3, 3, FLOATS, .attributes = IMAGE_NORM},
    {"com.microsoft.LinearAttentionGate", lower_attention_gates, 3, 4, FLOATS, .results = 2},
    {"com.microsoft.NhwcConv", lower_channels_last_conv, 2, 3, FLOATS, .attributes = CONV},
    {"com.microsoft.NhwcFusedConv", lower_channels_last_conv, 2, 4, FLOATS,
     .attributes = CONV " " ACTIVATIONS "|Clip activation_params:reals"},
    {"com.microsoft.QuickGelu", lower_quick_gelu, 1, 1, FLOATS, .attributes = "alpha:real"},
    {"com.microsoft.SkipGroupNorm", lower_image_norm, 4, 5, FLOATS, IMAGE_NORM, .results = 2},
    {"com.microsoft.SkipLayerNormalization", lower_skip_norm, 3, 5, FLOATS, "epsilon:real", .results = 4},
    {"com.microsoft.SkipSimplifiedLayerNormalization", lower_skip_norm, 3, 4, FLOATS, "epsilon:real",
     .variant = 1, .results = 4},
    {"com.microsoft.SwiGLU", lower_clamped_swiglu, 1, 2, FLOATS,
     "activation_alpha:real activation_beta:real limit:real round_activation:flag", .in_f32 = true},
    {"com.microsoft.TransposeMatMul", lower_fused_matmul, 2, 2, FLOATS, .attributes = TRANSPOSES},
};

const OperatorGroup transformer_operators = {"ONNX Runtime's fused operators", rows, COUNT_OF(rows)};
