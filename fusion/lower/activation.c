/* Activations, each written so that it stays right far from zero and at the infinities. */
#include <float.h>

#include "fusion/lower/compose.h"

#define SQRT_HALF 0.70710678118654752
#define SQRT_2_OVER_PI 0.79788456080286536

/* In x * gate(x), the gate is 0 in a float from here down. Holding x there keeps -inf * 0 from giving NaN. */
#define GAUSSIAN_CLOSED (-15.0)
#define LOGISTIC_CLOSED (-110.0)

static Prim *below_zero(Node *node, Prim *x, Prim *replacement) {
    return choose(node, with_number(node, OP_LESS, x, 0), replacement, x);
}

static Prim *softplus(Node *node, Prim *x) {
    Prim *tail = unary(node, OP_EXP, unary(node, OP_NEG, unary(node, OP_ABS, x)));
    return binary(node, OP_ADD, with_number(node, OP_MAX, x, 0), unary(node, OP_LOG1P, tail));
}

static Prim *hard_sigmoid(Node *node, Prim *x, double alpha, double beta) {
    return clamped(node, with_number(node, OP_ADD, times(node, x, alpha), beta), 0, 1);
}

static Prim *elu(Node *node, Prim *x, double alpha) {
    return below_zero(node, x, times(node, unary(node, OP_EXPM1, x), alpha));
}

static Prim *lower_relu(Node *node) {
    return with_number(node, OP_MAX, node->inputs[0], 0);
}

static Prim *lower_function(Node *node) {
    return unary(node, (ScalarOp)node->row->variant, node->inputs[0]);
}

static Prim *lower_shrink(Node *node) {
    Prim *x = node->inputs[0], *threshold = number(node, x, attr_real(node, "lambd", 0.5));
    Prim *shrunk = binary(node, OP_SUB, x, times(node, unary(node, OP_SIGN, x), attr_real(node, "bias", 0)));
    return masked(node, binary(node, OP_LESS, threshold, unary(node, OP_ABS, x)), shrunk);
}

static Prim *lower_leaky_relu(Node *node) {
    Prim *x = node->inputs[0];
    return below_zero(node, x, times(node, x, attr_real(node, "alpha", 0.01)));
}

static Prim *lower_prelu(Node *node) {
    Prim *x = node->inputs[0];
    return below_zero(node, x,
                      binary(node, OP_MUL, x, build_broadcast(node->graph, node->inputs[1], &x->shape)));
}

static Prim *lower_thresholded_relu(Node *node) {
    Prim *x = node->inputs[0], *threshold = number(node, x, attr_real(node, "alpha", 1));
    return choose(node, binary(node, OP_LESS, threshold, x), x, number(node, x, 0));
}

static Prim *lower_elu(Node *node) {
    return elu(node, node->inputs[0], attr_real(node, "alpha", 1));
}

static Prim *lower_selu(Node *node) {
    Prim *unit = elu(node, node->inputs[0], attr_real(node, "alpha", 1.6732632423543772));
    return times(node, unit, attr_real(node, "gamma", 1.0507009873554805));
}

static Prim *lower_celu(Node *node) {
    Prim *x = node->inputs[0];
    double alpha = attr_real(node, "alpha", 1);
    return below_zero(node, x,
                      times(node, unary(node, OP_EXPM1, with_number(node, OP_DIV, x, alpha)), alpha));
}

static Prim *lower_hard_sigmoid(Node *node) {
    return hard_sigmoid(node, node->inputs[0], attr_real(node, "alpha", 0.2), attr_real(node, "beta", 0.5));
}

static Prim *lower_hard_swish(Node *node) {
    Prim *x = node->inputs[0];
    return binary(node, OP_MUL, with_number(node, OP_MAX, x, -3), hard_sigmoid(node, x, 1.0 / 6, 0.5));
}

static Prim *lower_softplus(Node *node) {
    return softplus(node, node->inputs[0]);
}

static Prim *lower_softsign(Node *node) {
    Prim *x =
        clamped(node, node->inputs[0], -1 / (FLT_EPSILON * FLT_EPSILON), 1 / (FLT_EPSILON * FLT_EPSILON));
    return binary(node, OP_DIV, x, with_number(node, OP_ADD, unary(node, OP_ABS, x), 1));
}

static Prim *lower_mish(Node *node) {
    Prim *x = with_number(node, OP_MAX, node->inputs[0], LOGISTIC_CLOSED);
    return binary(node, OP_MUL, x, unary(node, OP_TANH, softplus(node, x)));
}

static Prim *lower_swish(Node *node) {
    Prim *x = node->inputs[0];
    double alpha = attr_real(node, "alpha", 1);
    if (alpha == 0)
        return times(node, x, 0.5);
    x = with_number(node, alpha > 0 ? OP_MAX : OP_MIN, x, LOGISTIC_CLOSED / alpha);
    return binary(node, OP_MUL, x, unary(node, OP_SIGMOID, times(node, x, alpha)));
}

static Prim *lower_gelu(Node *node) {
    Prim *x = with_number(node, OP_MAX, node->inputs[0], GAUSSIAN_CLOSED);
    if (!attr_is(node, "approximate", "tanh")) {
        Prim *erf = unary(node, OP_ERF, times(node, x, SQRT_HALF));
        return binary(node, OP_MUL, x, with_number(node, OP_ADD, times(node, erf, 0.5), 0.5));
    }
    /* (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel. */
    Prim *cubic = times(node, binary(node, OP_MUL, x, x), 2 * SQRT_2_OVER_PI * 0.044715);
    Prim *twice_u = binary(node, OP_MUL, x, with_number(node, OP_ADD, cubic, 2 * SQRT_2_OVER_PI));
    return binary(node, OP_MUL, x, unary(node, OP_SIGMOID, twice_u));
}

static Prim *lower_gated(Node *node) {
    expect_shape(node, 1, &node->inputs[0]->shape);
    return binary(node, OP_MUL, node->row->variant == OP_ERF ? lower_gelu(node) : lower_swish(node),
                  node->inputs[1]);
}

static const Operator rows[] = {
    {"Celu", lower_celu, 1, 1, FLOATS, "alpha:real", .in_f32 = true},
    {"Elu", lower_elu, 1, 1, FLOATS, "alpha:real", .in_f32 = true},
    {"Expm1", lower_function, 1, 1, FLOATS, .variant = OP_EXPM1},
    {"GeGLU", lower_gated, 2, 2, FLOATS, "approximate:none|tanh", OP_ERF, .in_f32 = true},
    {"Gelu", lower_gelu, 1, 1, FLOATS, "approximate:none|tanh", .in_f32 = true},
    {"HardSigmoid", lower_hard_sigmoid, 1, 1, FLOATS, "alpha:real beta:real", .in_f32 = true},
    {"HardSwish", lower_hard_swish, 1, 1, FLOATS, .in_f32 = true},
    {"LeakyRelu", lower_leaky_relu, 1, 1, FLOATS, "alpha:real", .in_f32 = true},
    {"Log1p", lower_function, 1, 1, FLOATS, .variant = OP_LOG1P},
    {"Mish", lower_mish, 1, 1, FLOATS, .in_f32 = true},
    {"PRelu", lower_prelu, 2, 2, NUMBERS, .since_first = true},
    {"Relu", lower_relu, 1, 1, .dtypes = NUMBERS},
    {"Selu", lower_selu, 1, 1, FLOATS, "alpha:real gamma:real", .in_f32 = true},
    {"Shrink", lower_shrink, 1, 1, NUMBERS, "bias:real lambd:real", .in_f32 = true},
    {"Sigmoid", lower_function, 1, 1, FLOATS, .variant = OP_SIGMOID},
    {"Softplus", lower_softplus, 1, 1, FLOATS, .in_f32 = true},
    {"Softsign", lower_softsign, 1, 1, FLOATS, .in_f32 = true},
    {"SwiGLU", lower_gated, 2, 2, FLOATS, "alpha:real", OP_SIGMOID, .in_f32 = true},
    {"Swish", lower_swish, 1, 1, FLOATS, "alpha:real", .in_f32 = true},
    {"Tanh", lower_function, 1, 1, FLOATS, .variant = OP_TANH},
    {"ThresholdedRelu", lower_thresholded_relu, 1, 1, FLOATS, "alpha:real", .in_f32 = true},
};

const OperatorGroup activation_operators = {"Activations", rows, COUNT_OF(rows)};
