#include "fusion/ir/block_weights.h"

#include "fusion/ir/graph.h"

Prim *build_block_weights(Graph *graph, const BlockWeights *weights, DType dtype) {
    const Extent *dims = weights->levels->shape.dims;
    Prim *x = build_cast(graph, weights->levels, dtype);
    x = weights->zero ? build_binary(graph, OP_SUB, x, build_cast(graph, weights->zero, dtype)) : x;
    x = build_binary(graph, OP_MUL, x, build_cast(graph, weights->scale, dtype));
    return build_reshape(graph, x, &(Extents){2, {extent_mul(dims[0], dims[1]), dims[2]}});
}

static bool is_map(const Prim *prim, ScalarOp op) {
    return prim->kind == PRIM_MAP && prim->op == op;
}

/* The constant under a broadcast along the steps and a cast; or NULL. */
static Prim *parameter_under(const Prim *prim) {
    if (prim->kind != PRIM_BROADCAST || !extent_is(prim->inputs[0]->shape.dims[1], 1))
        return NULL;
    Prim *parameter = prim->inputs[0];
    bool widens =
        is_map(parameter, OP_CAST) && dtype_bits(parameter->inputs[0]->dtype) < dtype_bits(prim->dtype);
    return !prim_is_evaluable(parameter) ? NULL : widens ? parameter->inputs[0] : parameter;
}

bool has_block_weights(const Prim *contract, BlockWeights *weights) {
    const Prim *prim = contract->inputs[1];
    if (contract->contraction.batch || contract->contraction.depth != 1 || prim->shape.rank != 2 ||
        prim->kind != PRIM_RESHAPE || !dtype_is_float(prim->dtype))
        return false;
    prim = prim->inputs[0];
    if (!is_map(prim, OP_MUL) || prim->shape.rank != 3 ||
        !extent_same(prim->shape.dims[2], contract->inputs[1]->shape.dims[1]))
        return false;
    *weights = (BlockWeights){.scale = parameter_under(prim->inputs[1])};
    prim = prim->inputs[0];
    if (is_map(prim, OP_SUB)) {
        weights->zero = parameter_under(prim->inputs[1]);
        prim = weights->zero ? prim->inputs[0] : prim;
    }
    weights->levels = is_map(prim, OP_CAST) ? prim->inputs[0] : NULL;
    return weights->scale && weights->levels && prim_is_evaluable(weights->levels) &&
           dtype_is_narrow_integer(weights->levels->dtype) &&
           block_steps(weights) % least_block(weights->levels->dtype) == 0;
}
