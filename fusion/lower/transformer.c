/* The fused float operators that ONNX Runtime's optimiser and model builder write. Each is lowered as the
 * standard operators that it stands for, so it fuses as those do. */
#include "fusion/lower/transformer.h"

#include <string.h>

#include "fusion/lower/operator_table.h"

enum { MAX_PART_OPERANDS = 3, MAX_PART_ATTRIBUTES = 2 };

/* A standard operator within a fused one. It has these attributes, and then the node's own if `inherits`. */
typedef struct Part {
    const char *op;
    Prim *operands[MAX_PART_OPERANDS];
    Attr attrs[MAX_PART_ATTRIBUTES];
    bool inherits;
} Part;

#define REAL_ATTR(name, value)                                                                               \
    {                                                                                                        \
        name, ATTR_NUMBERS, .count = 1, .reals = (const double[]) {                                          \
            value                                                                                            \
        }                                                                                                    \
    }

/* Further results go to the node's own. Messages name the node's operands, so a caller that passes others
 * checks them first. */
static Prim *lower_part(Node *node, Part part) {
    ModelNode source = *node->source;
    memset(&source.attrs, 0, sizeof source.attrs);
    for (int i = 0; i < MAX_PART_ATTRIBUTES && part.attrs[i].name; i++)
        PUSH(node->scratch, source.attrs, part.attrs[i]);
    for (int i = 0; part.inherits && i < node->source->attrs.count; i++)
        PUSH(node->scratch, source.attrs, node->source->attrs.items[i]);
    Node inner = *node;
    inner.row = operator_find(part.op);
    inner.source = &source;
    inner.opset = DEFAULT_OPSET;
    inner.inputs = part.operands;
    inner.input_count = inner.row->most;
    DType dtype = part.operands[0]->dtype;
    for (int i = 0; inner.row->in_f32 && i < MAX_PART_OPERANDS; i++)
        part.operands[i] = part.operands[i] ? cast(node, part.operands[i], F32) : NULL;
    return cast(node, inner.row->lower(&inner), dtype);
}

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

static Prim *lower_bias_split_gelu(Node *node) {
    expect_rank(node, 0, 3, 3);
    Prim *x = plus_operand(node, node->inputs[0], 1);
    int64_t width = extent_pin(x->shape.dims[2]);
    if (width % 2)
        fail(STATUS_BAD_INPUT, "%s does not divide in halves", operand_label(node, 0));
    Extent half = fixed(width / 2);
    return binary(node, OP_MUL, build_slice_axis(node->graph, x, 2, fixed(0), half),
                  gelu(node, build_slice_axis(node->graph, x, 2, half, half), false));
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
    return compose_move_axis(node, lower_part(node, conv), 1, last);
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
    {"com.microsoft.Gelu", lower_bias_gelu, 1, 1, .dtypes = FLOATS},
    {"com.microsoft.GemmFastGelu", lower_gemm_gelu, 2, 3, .dtypes = FLOATS},
    {"com.microsoft.GroupNorm", lower_image_norm, 3, 3, FLOATS, .attributes = IMAGE_NORM},
    {"com.microsoft.NhwcConv", lower_channels_last_conv, 2, 3, FLOATS, .attributes = CONV},
    {"com.microsoft.QuickGelu", lower_quick_gelu, 1, 1, FLOATS, .attributes = "alpha:real"},
    {"com.microsoft.SkipGroupNorm", lower_image_norm, 4, 5, FLOATS, IMAGE_NORM, .results = 2},
    {"com.microsoft.SkipLayerNormalization", lower_skip_norm, 3, 5, FLOATS, "epsilon:real", .results = 4},
    {"com.microsoft.SkipSimplifiedLayerNormalization", lower_skip_norm, 3, 4, FLOATS, "epsilon:real",
     .variant = 1, .results = 4},
    {"com.microsoft.TransposeMatMul", lower_fused_matmul, 2, 2, FLOATS, .attributes = TRANSPOSES},
};

const OperatorGroup transformer_operators = {"ONNX Runtime's fused operators", rows, COUNT_OF(rows)};
