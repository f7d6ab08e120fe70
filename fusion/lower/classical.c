/* The operators of ai.onnx.ml that work on numbers and have a closed form. Converters from scikit-learn write
 * them before and after a network. Features lie along the last axis. */
#include <math.h>

#include "fusion/lower/part.h"

static Prim *features(Node *node) {
    return cast(node, node->inputs[0], F32);
}

/* An attribute with one value for all features, or one for each. */
static Prim *per_feature(Node *node, const char *name, const Prim *x, double fallback) {
    if (!attr_find(node->source, name))
        return number(node, x, fallback);
    Prim *given = attr_vector(node, name, x->dtype);
    if (extent_is(given->count, 1))
        return reshape(node, given, (Extents){0});
    expect_rank(node, 0, 1, MAX_USER_RANK);
    expect_count(name, (int)given->count.constant, (int)extent_pin(x->shape.dims[x->shape.rank - 1]));
    return given;
}

static Prim *lower_binarizer(Node *node) {
    Prim *x = features(node), *threshold = number(node, x, attr_real(node, "threshold", 0));
    return cast(node, binary(node, OP_LESS, threshold, x), node->inputs[0]->dtype);
}

static Prim *lower_scaler(Node *node) {
    Prim *x = features(node);
    return binary(node, OP_MUL, binary(node, OP_SUB, x, per_feature(node, "offset", x, 0)),
                  per_feature(node, "scale", x, 1));
}

static Prim *lower_imputer(Node *node) {
    Prim *x = node->inputs[0];
    double missing = attr_real(node, "replaced_value_float", 0);
    Prim *is_missing = isnan(missing) ? unary(node, OP_IS_NAN, x) : with_number(node, OP_EQUAL, x, missing);
    return choose(node, is_missing, per_feature(node, "imputed_value_floats", x, 0), x);
}

static Prim *lower_normalizer(Node *node) {
    expect_rank(node, 0, 1, 2);
    Prim *x = features(node);
    uint32_t axes = AXIS(x->shape.rank - 1);
    Prim *norm = attr_is(node, "norm", "L1") ? compose_sum(node, unary(node, OP_ABS, x), axes)
                 : attr_is(node, "norm", "L2")
                     ? unary(node, OP_SQRT, compose_sum(node, binary(node, OP_MUL, x, x), axes))
                     : build_reduce(node->graph, OP_MAX, x, axes);
    return choose(node, with_number(node, OP_EQUAL, norm, 0), x, binary(node, OP_DIV, x, norm));
}

static Prim *lower_feature_extractor(Node *node) {
    expect_rank(node, 0, 1, MAX_USER_RANK);
    Prim *x = node->inputs[0];
    x = x->shape.rank == 1 ? compose_along(node, x, 1, 2) : x;
    return compose_take(node, x, x->shape.rank - 1, node->inputs[1], true);
}

/* [samples, results], before "post_transform". */
static Prim *linear_scores(Node *node, int64_t results) {
    expect_rank(node, 0, 1, 2);
    Prim *x = features(node), *weights = attr_vector(node, "coefficients", F32);
    x = x->shape.rank == 1 ? compose_along(node, x, 1, 2) : x;
    Extents shape = {2, {fixed(results), fixed(extent_pin(x->shape.dims[1]))}};
    if (results < 1 || results > weights->count.constant ||
        !extent_same(extents_count(&shape), weights->count))
        fail(STATUS_BAD_INPUT, "\"coefficients\" must have a value for each result and each feature of %s",
             operand_label(node, 0));
    Prim *y = compose_matrix_product(node, x, compose_move_axis(node, reshape(node, weights, shape), 0, 1));
    return binary(node, OP_ADD, y, per_feature(node, "intercepts", y, 0));
}

static Prim *lower_linear_regressor(Node *node) {
    return linear_scores(node, attr_integer(node, "targets", 1));
}

static Prim *lower_linear_classifier(Node *node) {
    Prim *labels = attr_vector(node, "classlabels_ints", I64);
    Prim *scores = linear_scores(node, labels->count.constant);
    node->outputs[1] = attr_is(node, "post_transform", "SOFTMAX")
                           ? lower_part(node, (Part){"Softmax", {scores}})
                       : attr_is(node, "post_transform", "LOGISTIC") ? unary(node, OP_SIGMOID, scores)
                                                                     : scores;
    Prim *best = compose_locate(node, OP_MAX, scores, AXIS(1), compose_positions(node, &scores->shape, 1),
                                extent_affine(labels->count, 1, -1), false);
    return compose_take(node, labels, 0, best, false);
}

enum { FEATURES = 1 << F32 | 1 << I32 | 1 << I64 };

static const Operator rows[] = {
    {"ai.onnx.ml.ArrayFeatureExtractor", lower_feature_extractor, 2, 2, .dtypes = FEATURES},
    {"ai.onnx.ml.Binarizer", lower_binarizer, 1, 1, FEATURES, .attributes = "threshold:real"},
    {"ai.onnx.ml.Imputer", lower_imputer, 1, 1, 1 << F32,
     .attributes = "imputed_value_floats!:reals replaced_value_float:real"},
    {"ai.onnx.ml.LinearClassifier", lower_linear_classifier, 1, 1, FEATURES,
     "coefficients!:reals intercepts:reals classlabels_ints!:ints multi_class:int "
     "post_transform:NONE|SOFTMAX|LOGISTIC",
     .results = 2},
    {"ai.onnx.ml.LinearRegressor", lower_linear_regressor, 1, 1, FEATURES,
     .attributes = "coefficients!:reals intercepts:reals targets:int post_transform:NONE"},
    {"ai.onnx.ml.Normalizer", lower_normalizer, 1, 1, FEATURES, .attributes = "norm:MAX|L1|L2"},
    {"ai.onnx.ml.Scaler", lower_scaler, 1, 1, FEATURES, .attributes = "offset:reals scale:reals"},
};

const OperatorGroup classical_operators = {"Classical machine learning", rows, COUNT_OF(rows)};
