/* LinearAttention: a matrix of state that decays, and to which each token adds an outer product. All the
 * tokens of a run are computed at once, by matrix products. Tensors are [batch, state heads, positions,
 * size]. */
#include <inttypes.h>
#include <math.h>

#include "fusion/lower/attention.h"

enum { QUERY, KEY, VALUE, PAST, DECAY, RATE };

/* A logarithm below this leaves nothing of a float, and would cost the running sums their precision. */
#define LEAST_DECAY (-30)

static Prim *transposed(Node *node, Prim *x) {
    return compose_move_axis(node, x, x->shape.rank - 1, x->shape.rank - 2);
}

/* x * exp(logarithm), unless that is NULL. */
static Prim *decayed(Node *node, Prim *x, Prim *logarithm) {
    return logarithm ? binary(node, OP_MUL, x, unary(node, OP_EXP, logarithm)) : x;
}

/* [.., t, s] = a[t] . keys[s], decayed from s to t, where `order` holds between s and t; and 0 elsewhere.
 * `totals` are the running sums of the decay, or NULL. */
static Prim *pair_weights(Node *node, Prim *a, Prim *keys, Prim *totals, ScalarOp order) {
    Extent count = keys->shape.dims[POSITION_AXIS];
    Prim *weights;
    if (totals && !extent_is(totals->shape.dims[DEPTH_AXIS], 1)) {
        Prim *gaps = binary(node, OP_SUB, compose_split_axis(node, totals, DEPTH_AXIS, fixed(1)),
                            compose_split_axis(node, totals, POSITION_AXIS, fixed(1)));
        Prim *terms = binary(node, OP_MUL, compose_split_axis(node, a, DEPTH_AXIS, fixed(1)),
                             compose_split_axis(node, keys, POSITION_AXIS, fixed(1)));
        weights = reshape(node, compose_sum(node, decayed(node, terms, gaps), AXIS(4)),
                          shape_without(&terms->shape, AXIS(4)));
    } else {
        weights = decayed(node, compose_matrix_product(node, a, transposed(node, keys)),
                          totals ? binary(node, OP_SUB, totals, transposed(node, totals)) : NULL);
    }
    return masked(
        node, binary(node, order, compose_count_along(node, count, 3), compose_count_along(node, count, 2)),
        weights);
}

/* Solves (I + lower) x = right, where `lower` is strictly lower triangular. Each round inverts diagonal
 * blocks of twice the size: [[A, 0], [C, B]] has the inverse [[A', 0], [-B' C A', B']]. */
static Prim *solve_triangular(Node *node, Prim *lower, Prim *right) {
    Extent count = lower->shape.dims[3], stacks = extent_mul(lower->shape.dims[0], lower->shape.dims[1]);
    int64_t size = 8; /* One plan serves all shorter runs. */
    while (!extent_test_le(count, fixed(size)))
        size *= 2;
    Prim *zero = number(node, lower, 0), *padded = lower;
    for (int axis = 2; axis < 4; axis++)
        padded = compose_pad_axis(node, padded, axis, fixed(0), extent_sub(fixed(size), count), zero);
    padded = reshape(node, padded, (Extents){2, {stacks, extent_product(fixed(size), fixed(size))}});
    Prim *inverse =
        build_broadcast(node->graph, number(node, lower, 1), &(Extents){2, {stacks, fixed(size)}});
    for (int64_t half = 1; half < size; half *= 2) {
        Extents blocks = {4, {stacks, fixed(size / half / 2), fixed(half), fixed(half)}};
        DType index = index_dtype(padded->shape.dims[1]);
        Prim *places = plus(node, compose_range(node, index, fixed(half), 2, 3), (double)(half * size));
        for (int axis = 0; axis < 2; axis++)
            places = binary(node, OP_ADD, places,
                            times(node, compose_range(node, index, blocks.dims[1 + axis], axis, 3),
                                  (double)(axis ? size : 2 * half * (size + 1))));
        Prim *corner = reshape(node, compose_take(node, padded, 1, places, false), blocks);
        Prim *pairs = reshape(node, inverse, shape_with(blocks, 2, fixed(2 * half)));
        Prim *first = build_slice_axis(node->graph, pairs, 2, fixed(0), fixed(half));
        Prim *second = build_slice_axis(node->graph, pairs, 2, fixed(half), fixed(half));
        corner = compose_matrix_product(node, second, compose_matrix_product(node, corner, first));
        Prim *rows[] = {compose_pad_axis(node, first, 3, fixed(0), fixed(half), zero),
                        build_concat(node->graph, (Prim *[]){unary(node, OP_NEG, corner), second}, 2, 3)};
        inverse = build_concat(node->graph, rows, 2, 2);
    }
    inverse = reshape(node, inverse, shape_with(shape_with(lower->shape, 2, fixed(size)), 3, fixed(size)));
    for (int axis = 2; axis < 4; axis++)
        inverse = build_slice_axis(node->graph, inverse, axis, fixed(0), count);
    return compose_matrix_product(node, inverse, right);
}

/* An operand in heads, as F32. It has the query's batch and positions. */
static Prim *heads_of(Node *node, int index, int64_t heads) {
    if (!node->inputs[index])
        fail(STATUS_BAD_INPUT, "the update rule needs the input %s", index == DECAY ? "decay" : "beta");
    expect_rank(node, index, 3, 3);
    expect_shape(node, index,
                 (Extents[]){shape_with(node->inputs[QUERY]->shape, 2, node->inputs[index]->shape.dims[2])});
    return compose_split_heads(node, index, cast(node, node->inputs[index], F32), heads);
}

/* Each head as often as gives `heads` in all. */
static Prim *repeated(Node *node, Prim *x, int64_t heads) {
    int64_t own = x ? x->shape.dims[HEAD_AXIS].constant : heads;
    if (heads % own)
        fail(STATUS_BAD_INPUT, "%" PRId64 " heads cannot share %" PRId64 " evenly", heads, own);
    return own == heads ? x : compose_repeat(node, x, HEAD_AXIS, fixed(heads / own));
}

static Prim *decay_totals(Node *node, const Prim *keys) {
    Prim *decay = heads_of(node, DECAY, keys->shape.dims[HEAD_AXIS].constant);
    if (!extent_is(decay->shape.dims[DEPTH_AXIS], 1) &&
        !extent_same(decay->shape.dims[DEPTH_AXIS], keys->shape.dims[DEPTH_AXIS]))
        fail(STATUS_BAD_INPUT, "the decay %s must be for each head, or each element of a key",
             operand_label(node, DECAY));
    return build_scan(node->graph, OP_ADD, with_number(node, OP_MAX, decay, LEAST_DECAY), POSITION_AXIS);
}

/* What the delta rule writes in place of the values: a share of what the state fails to predict of them. */
static Prim *corrections(Node *node, Prim *keys, Prim *values, Prim *past, Prim *totals) {
    Prim *rates = heads_of(node, RATE, 1);
    rates = build_permute(node->graph, rates, (int[]){0, DEPTH_AXIS, POSITION_AXIS, HEAD_AXIS});
    rates = build_broadcast(node->graph, rates, (Extents[]){shape_with(values->shape, DEPTH_AXIS, fixed(1))});
    Prim *errors =
        binary(node, OP_SUB, values, compose_matrix_product(node, decayed(node, keys, totals), past));
    errors = binary(node, OP_MUL, errors, rates);
    if (extent_test_le(keys->shape.dims[POSITION_AXIS], fixed(1)))
        return errors;
    return solve_triangular(
        node, binary(node, OP_MUL, pair_weights(node, keys, keys, totals, OP_LESS), rates), errors);
}

static Prim *lower_linear_attention(Node *node) {
    int64_t key_heads = attr_heads(node, "kv_num_heads"), query_heads = attr_heads(node, "q_num_heads");
    int64_t heads = attr_integer(node, "v_num_heads", 0) ? attr_heads(node, "v_num_heads") : key_heads;
    Prim *queries = heads_of(node, QUERY, query_heads), *values = heads_of(node, VALUE, heads);
    Extent depth = queries->shape.dims[DEPTH_AXIS], count = queries->shape.dims[POSITION_AXIS];
    expect_rank(node, KEY, 3, 3);
    /* ONNX Runtime's may have fewer keys than states, with nothing but their width to show it. */
    int64_t width = extent_pin(node->inputs[KEY]->shape.dims[2]);
    if (!width || width % depth.constant)
        fail(STATUS_BAD_INPUT, "the heads of %s must have the size of the query's", operand_label(node, KEY));
    Prim *keys = repeated(node, heads_of(node, KEY, width / depth.constant), heads);
    Extents state = shape_with(values->shape, POSITION_AXIS, depth);
    Prim *given = node->inputs[PAST];
    if (given)
        expect_shape(node, PAST, &state);
    Prim *past = given ? cast(node, given, F32) : build_broadcast(node->graph, number(node, keys, 0), &state);

    bool is_linear = attr_is(node, "update_rule", "linear");
    Prim *totals = is_linear || attr_is(node, "update_rule", "delta") ? NULL : decay_totals(node, keys);
    if (!is_linear && !attr_is(node, "update_rule", "gated"))
        values = corrections(node, keys, values, past, totals);
    totals = extent_is(count, 0) ? NULL : totals;
    Prim *last =
        totals ? build_slice_axis(node->graph, totals, POSITION_AXIS, extent_affine(count, 1, -1), fixed(1))
               : NULL;
    Prim *written = decayed(node, keys, last ? binary(node, OP_SUB, last, totals) : NULL);
    Prim *present = binary(node, OP_ADD, decayed(node, past, last ? transposed(node, last) : NULL),
                           compose_matrix_product(node, transposed(node, written), values));
    node->outputs[1] = cast(node, present, given ? given->dtype : node->inputs[QUERY]->dtype);

    heads = query_heads > heads ? query_heads : heads;
    queries = repeated(node, queries, heads);
    totals = repeated(node, totals, heads);
    Prim *weights = pair_weights(node, queries, repeated(node, keys, heads), totals, OP_LESS_EQUAL);
    Prim *y =
        binary(node, OP_ADD,
               compose_matrix_product(node, decayed(node, queries, totals), repeated(node, past, heads)),
               compose_matrix_product(node, weights, repeated(node, values, heads)));
    double scale = attr_real(node, "scale", 0);
    y = times(node, y, scale != 0 ? scale : 1 / sqrt((double)depth.constant));
    return cast(node, compose_join_heads(node, y), node->inputs[QUERY]->dtype);
}

#define LINEAR                                                                                               \
    "q_num_heads!:int kv_num_heads!:int update_rule:gated_delta|linear|gated|delta scale:real "              \
    "chunk_size:int"

static const Operator rows[] = {
    {"LinearAttention", lower_linear_attention, 3, 6, FLOATS, LINEAR " v_num_heads:int", .results = 2},
    {"com.microsoft.LinearAttention", lower_linear_attention, 3, 6, FLOATS, LINEAR " state_window:0",
     .results = 2},
};

const OperatorGroup linear_attention_operators = {"Linear attention", rows, COUNT_OF(rows)};
