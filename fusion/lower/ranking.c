/* ArgMax and ArgMin, from comparisons and reductions; and TopK, from a sort. */
#include <inttypes.h>

#include "fusion/ir/loops.h"
#include "fusion/lower/compose.h"

static Prim *lower_arg_extreme(Node *node) {
    Prim *x = node->inputs[0];
    int axis = attr_axis(node, 0);
    if (extent_is(x->shape.dims[axis], 0))
        fail(STATUS_BAD_INPUT, "axis %d of %s is empty", axis, operand_label(node, 0));
    Prim *found = compose_locate(
        node, (ScalarOp)node->row->variant, x, 1U << axis, compose_positions(node, &x->shape, axis),
        extent_affine(x->shape.dims[axis], 1, -1), attr_integer(node, "select_last_index", 0));
    found = cast(node, found, I64);
    return attr_integer(node, "keepdims", 1) ? found
                                             : reshape(node, found, shape_without(&x->shape, 1U << axis));
}

static Prim *lower_top_k(Node *node) {
    Prim *x = node->inputs[0];
    int axis = attr_axis(node, -1), last = x->shape.rank - 1;
    ExtentList given = operand_extents(node, 1, "k");
    expect_count("k", given.count, 1);
    Extent k = given.items[0], length = x->shape.dims[axis];
    if (!extent_test_le(fixed(0), k) || !extent_test_le(k, length))
        fail(STATUS_BAD_INPUT, "cannot take the best %" PRId64 " along axis %d of %s", extent_now(k), axis,
             operand_label(node, 0));
    Prim *keys = compose_move_axis(node, x, axis, last);
    Extents shape = shape_with(keys->shape, last, k);
    keys = reshape(node, keys, (Extents){2, {extents_span(&shape, 0, last), length}});
    Prim *indices = build_sort(node->graph, keys, NULL, k, attr_integer(node, "largest", 1));
    indices = compose_move_axis(node, reshape(node, indices, shape), last, axis);
    node->outputs[1] = cast(node, indices, I64);
    return build_gather(node->graph, x, indices, axis, false);
}

#define ARG_EXTREME "axis:int keepdims:flag select_last_index:flag"

static const Operator table[] = {
    {"ArgMax", lower_arg_extreme, 1, 1, NUMBERS, ARG_EXTREME, .variant = OP_MAX},
    {"ArgMin", lower_arg_extreme, 1, 1, NUMBERS, ARG_EXTREME, .variant = OP_MIN},
    {"TopK", lower_top_k, 1, 2, NUMBERS, "k:int axis:int largest:flag sorted:flag", .results = 2,
     .read = OPERAND(1)},
};

const OperatorGroup ranking_operators = {"Ranking", table, COUNT_OF(table)};
