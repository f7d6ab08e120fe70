/* The losses of a classifier. */
#include "fusion/lower/compose.h"
#include "fusion/lower/indexing.h"

/* `scores` is [N, C, rest...], and holds logarithms. */
static Prim *negative_log_likelihood(Node *node, Prim *scores) {
    Extents shape = shape_without(&scores->shape, AXIS(1));
    expect_shape(node, 1, &shape);
    Prim *labels = reshape(node, operand_indices(node, 1), shape_with(scores->shape, 1, fixed(1)));
    Prim *weights = number(node, scores, 1), *counts = build_integer(node->graph, BOOL, 1);
    if (attr_find(node->source, "ignore_index")) {
        Prim *ignored = build_integer(node->graph, I64, attr_integer(node, "ignore_index", 0));
        counts = unary(node, OP_NOT, binary(node, OP_EQUAL, cast(node, labels, I64), ignored));
        labels = masked(node, counts, labels);
    }
    if (node->inputs[2]) {
        expect_shape(node, 2, &(Extents){1, {scores->shape.dims[1]}});
        weights = reshape(node, compose_take(node, cast(node, node->inputs[2], F32), 0, labels, true),
                          labels->shape);
    }
    Prim *picked = build_gather(node->graph, scores, labels, 1, true);
    Prim *loss = masked(node, counts, unary(node, OP_NEG, binary(node, OP_MUL, picked, weights)));
    if (!attr_is(node, "reduction", "none")) {
        uint32_t all = axis_range(0, scores->shape.rank);
        weights = build_broadcast(node->graph, masked(node, counts, weights), &labels->shape);
        loss = compose_sum(node, loss, all);
        loss = attr_is(node, "reduction", "sum")
                   ? loss
                   : binary(node, OP_DIV, loss, compose_sum(node, weights, all));
        shape.rank = 0;
    }
    return cast(node, reshape(node, loss, shape), node->inputs[0]->dtype);
}

static Prim *lower_loss(Node *node) {
    expect_rank(node, 0, 2, MAX_USER_RANK);
    Prim *scores = cast(node, node->inputs[0], F32);
    if (node->row->results > 1) {
        scores = compose_log_softmax(node, scores, AXIS(1));
        node->outputs[1] = cast(node, scores, node->inputs[0]->dtype);
    }
    return negative_log_likelihood(node, scores);
}

#define LOSS "ignore_index:int reduction:mean|sum|none"

static const Operator rows[] = {
    {"NegativeLogLikelihoodLoss", lower_loss, 2, 3, FLOATS, .attributes = LOSS},
    {"SoftmaxCrossEntropyLoss", lower_loss, 2, 3, FLOATS, LOSS, .results = 2},
};

const OperatorGroup loss_operators = {"Losses", rows, COUNT_OF(rows)};
