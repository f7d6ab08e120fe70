/* Softmax, the normalisations and Dropout. They decompose into what an exporter would write by hand. */
#include <inttypes.h>

#include "fusion/lower/compose.h"

/* A longer sum of values up to 1 could overflow a half. */
enum { LONGEST_HALF_SOFTMAX = 1 << 15 };

static uint32_t softmax_axes(const Node *node) {
    bool flattens = node->opset < 13;
    int axis = attr_axis(node, flattens ? 1 : -1);
    return axis_range(axis, flattens ? node->inputs[0]->shape.rank : axis + 1);
}

static Prim *lower_hardmax(Node *node) {
    Prim *x = node->inputs[0];
    uint32_t axes = softmax_axes(node);
    Extents row = x->shape;
    for (int axis = 0; axis < row.rank; axis++)
        row.dims[axis] = axes & AXIS(axis) ? row.dims[axis] : fixed(1);
    Extent count = extents_count(&row);
    Prim *positions = reshape(node, build_iota(node->graph, index_dtype(count), count), row);
    Prim *first = compose_locate(node, OP_MAX, x, axes, positions, extent_affine(count, 1, -1), false);
    return cast(node, binary(node, OP_EQUAL, positions, first), x->dtype);
}

static Prim *lower_softmax(Node *node) {
    Prim *x = node->inputs[0];
    uint32_t axes = softmax_axes(node);
    if (dtype_bits(x->dtype) < 32 && !extent_test_le(axes_span(&x->shape, axes), fixed(LONGEST_HALF_SOFTMAX)))
        x = cast(node, x, F32);
    if (node->row->variant == OP_LOG)
        return cast(node, compose_log_softmax(node, x, axes), node->inputs[0]->dtype);
    Prim *powers = unary(node, OP_EXP, binary(node, OP_SUB, x, build_reduce(node->graph, OP_MAX, x, axes)));
    return cast(node, binary(node, OP_DIV, powers, compose_sum(node, powers, axes)), node->inputs[0]->dtype);
}

static Prim *deviation(Node *node, Prim *variance) {
    return unary(node, OP_SQRT, with_number(node, OP_ADD, variance, attr_real(node, "epsilon", 1e-5)));
}

static Prim *inverse_rms(Node *node, Prim *x, uint32_t axes) {
    Prim *mean_square = compose_mean(node, binary(node, OP_MUL, x, x), axes);
    return binary(node, OP_DIV, number(node, x, 1), deviation(node, mean_square));
}

typedef struct Standardized {
    Prim *value, *mean, *inverse_deviation;
} Standardized;

/* In two passes, which keeps the variance of values that are far from zero. */
static Standardized standardize(Node *node, Prim *x, uint32_t axes) {
    Prim *mean = compose_mean(node, x, axes), *centred = binary(node, OP_SUB, x, mean);
    Prim *inverse = inverse_rms(node, centred, axes);
    return (Standardized){binary(node, OP_MUL, centred, inverse), mean, inverse};
}

/* `shift` may be NULL. */
static Prim *affine(Node *node, Prim *x, Prim *scale, Prim *shift) {
    x = binary(node, OP_MUL, x, build_broadcast(node->graph, scale, &x->shape));
    return shift ? binary(node, OP_ADD, x, build_broadcast(node->graph, shift, &x->shape)) : x;
}

static uint32_t trailing_axes(const Node *node) {
    return axis_range(attr_axis(node, -1), node->inputs[0]->shape.rank);
}

static Prim *lower_layer_norm(Node *node) {
    Standardized x = standardize(node, node->inputs[0], trailing_axes(node));
    node->outputs[1] = x.mean;
    node->outputs[2] = x.inverse_deviation;
    return affine(node, x.value, node->inputs[1], node->inputs[2]);
}

static Prim *lower_rms_norm(Node *node) {
    Prim *x = cast(node, node->inputs[0], F32), *scale = node->inputs[1];
    x = binary(node, OP_MUL, x, inverse_rms(node, x, trailing_axes(node)));
    return cast(node, affine(node, x, cast(node, scale, F32), NULL), scale->dtype);
}

/* An operand with a value for each channel, ready to broadcast. */
static Prim *per_channel(Node *node, int index) {
    const Extents *shape = &node->inputs[0]->shape;
    expect_shape(node, index, &(Extents){1, {shape->rank > 1 ? shape->dims[1] : fixed(1)}});
    return compose_along(node, node->inputs[index], 1, shape->rank);
}

static Prim *lower_instance_norm(Node *node) {
    expect_rank(node, 0, 3, MAX_USER_RANK);
    Prim *x = standardize(node, node->inputs[0], axis_range(2, node->inputs[0]->shape.rank)).value;
    return affine(node, x, per_channel(node, 1), per_channel(node, 2));
}

/* Before opset 21 it may hold a value for each group instead. */
static Prim *group_parameter(Node *node, int index, int64_t groups) {
    const Extents *shape = &node->inputs[0]->shape;
    Prim *given = node->inputs[index];
    if (node->opset >= 21 || !extent_test_equal(given->count, fixed(groups)))
        return per_channel(node, index);
    return compose_repeat(node, compose_along(node, given, 1, shape->rank), 1,
                          extent_div(shape->dims[1], fixed(groups)));
}

static Prim *lower_group_norm(Node *node) {
    expect_rank(node, 0, 2, MAX_USER_RANK);
    Prim *x = node->inputs[0];
    int64_t groups = attr_integer(node, "num_groups", 1), channels = extent_pin(x->shape.dims[1]);
    if (groups < 1 || channels % groups)
        fail(STATUS_BAD_INPUT, "the channels of %s do not divide into %" PRId64 " groups",
             operand_label(node, 0), groups);
    Extents grouped = {3, {x->shape.dims[0], fixed(groups), fixed(channels / groups)}};
    shape_extend(&grouped, &x->shape, 2, x->shape.rank);
    x = reshape(node, standardize(node, reshape(node, x, grouped), axis_range(2, grouped.rank)).value,
                x->shape);
    return affine(node, x, group_parameter(node, 1, groups), group_parameter(node, 2, groups));
}

static Prim *batch_parameter(Node *node, int index) {
    if (attr_integer(node, "spatial", 1))
        return cast(node, per_channel(node, index), F32);
    Extents sample = shape_without(&node->inputs[0]->shape, 1);
    expect_shape(node, index, &sample);
    return cast(node, node->inputs[index], F32);
}

static Prim *lower_batch_norm(Node *node) {
    expect_rank(node, 0, 1, MAX_USER_RANK);
    Prim *x = node->inputs[0];
    Prim *scale = binary(node, OP_DIV, batch_parameter(node, 1), deviation(node, batch_parameter(node, 4)));
    Prim *shift =
        binary(node, OP_SUB, batch_parameter(node, 2), binary(node, OP_MUL, batch_parameter(node, 3), scale));
    return affine(node, x, cast(node, scale, x->dtype), cast(node, shift, x->dtype));
}

static Prim *lower_mean_variance_norm(Node *node) {
    Prim *x = node->inputs[0];
    Integers given = attr_integers(node, "axes");
    uint32_t axes =
        checked_axes(given.items ? given : (Integers){3, (const int64_t[]){0, 2, 3}}, x->shape.rank);
    axes = axes ? axes : axis_range(0, x->shape.rank);
    x = binary(node, OP_SUB, x, compose_mean(node, x, axes));
    Prim *spread = unary(node, OP_SQRT, compose_mean(node, binary(node, OP_MUL, x, x), axes));
    return binary(node, OP_DIV, x, plus(node, spread, attr_real(node, "epsilon", 1e-9)));
}

static Prim *lower_lp_norm(Node *node) {
    Prim *x = node->inputs[0];
    uint32_t axes = 1U << attr_axis(node, -1);
    Prim *norm = attr_integer(node, "p", 2) == 1
                     ? compose_sum(node, unary(node, OP_ABS, x), axes)
                     : unary(node, OP_SQRT, compose_sum(node, binary(node, OP_MUL, x, x), axes));
    return binary(node, OP_DIV, x,
                  choose(node, with_number(node, OP_EQUAL, norm, 0), number(node, x, 1), norm));
}

/* ---- Training mode */

static const char *const training = "training mode is not supported; export the model for inference";

static const char *batch_norm_trains(const Model *model, const ModelNode *node) {
    (void)model;
    const Attr *mode = attr_find(node, "training_mode");
    bool trains = mode && mode->kind == ATTR_NUMBERS && mode->count == 1 && mode->reals[0] != 0;
    for (int i = 1; i < node->outputs.count; i++)
        trains |= node->outputs.items[i] != NO_VALUE;
    return trains ? training : NULL;
}

static const char *dropout_trains(const Model *model, const ModelNode *node) {
    if (node->inputs.count < 3 || node->inputs.items[2] == NO_VALUE)
        return NULL;
    const Tensor *mode = model->values.items[node->inputs.items[2]].constant;
    return mode && shape_count(&mode->shape) == 1 && element_real(mode->dtype, mode->data, 0) != 0 ? training
                                                                                                   : NULL;
}

static Prim *lower_dropout(Node *node) {
    Prim *x = node->inputs[0];
    Reals mode = operand_reals(node, 2, "training_mode");
    for (int i = 0; i < mode.count; i++)
        if (mode.items[i] != 0)
            fail(STATUS_UNSUPPORTED, "%s", training);
    if (node->output_count > 1)
        node->outputs[1] = build_broadcast(
            node->graph, build_integer(node->graph, node->opset < 10 ? x->dtype : BOOL, 1), &x->shape);
    return x;
}

static const Operator rows[] = {
    {"BatchNormalization", lower_batch_norm, 5, 5, FLOATS,
     "epsilon:real momentum:real spatial:flag training_mode:0", .since_first = true,
     .objection = batch_norm_trains},
    {"Dropout", lower_dropout, 1, 3, FLOATS, "ratio:real seed:int", .results = 2, .read = OPERAND(2),
     .since_first = true, .objection = dropout_trains},
    {"GroupNormalization", lower_group_norm, 3, 3, FLOATS, "num_groups!:int epsilon:real stash_type:1",
     .in_f32 = true},
    {"Hardmax", lower_hardmax, 1, 1, FLOATS, .attributes = "axis:int"},
    {"InstanceNormalization", lower_instance_norm, 3, 3, FLOATS, "epsilon:real", .in_f32 = true},
    {"LayerNormalization", lower_layer_norm, 2, 3, FLOATS, "axis:int epsilon:real stash_type:1", .results = 3,
     .in_f32 = true},
    {"LogSoftmax", lower_softmax, 1, 1, FLOATS, "axis:int", .variant = OP_LOG},
    {"LpNormalization", lower_lp_norm, 1, 1, FLOATS, "axis:int p:1|2", .in_f32 = true},
    {"MeanVarianceNormalization", lower_mean_variance_norm, 1, 1, FLOATS, "axes:ints epsilon:real",
     .in_f32 = true},
    {"RMSNormalization", lower_rms_norm, 2, 2, FLOATS, .attributes = "axis:int epsilon:real stash_type:1"},
    {"Softmax", lower_softmax, 1, 1, FLOATS, .attributes = "axis:int"},
};

const OperatorGroup normalization_operators = {"Normalisation", rows, COUNT_OF(rows)};
