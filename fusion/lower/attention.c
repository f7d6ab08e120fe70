/* The standard's Attention, RotaryEmbedding and TensorScatter. They decompose into the forms that the
 * attention rule finds, and grouped heads are only views. */
#include "fusion/lower/attention.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* ---- Heads */

int64_t attr_heads(const Node *node, const char *name) {
    int64_t heads = attr_integer(node, name, 0);
    if (heads < 1 || heads > MAX_ELEMENTS)
        fail(STATUS_BAD_INPUT, "attribute \"%s\" must give the number of heads", name);
    return heads;
}

Prim *compose_split_heads(Node *node, int index, Prim *x, int64_t heads) {
    expect_rank(node, index, 3, 3);
    int64_t width = extent_pin(x->shape.dims[2]);
    if (width % heads || !width)
        fail(STATUS_BAD_INPUT, "%s does not divide into %" PRId64 " heads", operand_label(node, index),
             heads);
    Extents shape = {4, {x->shape.dims[0], x->shape.dims[1], fixed(heads), fixed(width / heads)}};
    return compose_move_axis(node, reshape(node, x, shape), 2, HEAD_AXIS);
}

Prim *compose_join_heads(Node *node, Prim *x) {
    const Extent *dims = x->shape.dims;
    Extents shape = {3, {dims[0], dims[POSITION_AXIS], extent_mul(dims[HEAD_AXIS], dims[DEPTH_AXIS])}};
    return reshape(node, compose_move_axis(node, x, HEAD_AXIS, 2), shape);
}

Prim *compose_after_past(Node *node, int index, Prim *added) {
    if (!node->inputs[index])
        return added;
    expect_rank(node, index, 4, 4);
    return build_concat(node->graph, (Prim *[]){node->inputs[index], added}, 2, POSITION_AXIS);
}

/* ---- Masks */

Prim *compose_count_along(Node *node, Extent count, int axis) {
    return compose_along(node, build_iota(node->graph, I32, count), axis, 4);
}

static Prim *integer_operand(const Node *node, int index) {
    Prim *x = node->inputs[index];
    if (x->dtype != I32 && x->dtype != I64)
        fail(STATUS_BAD_INPUT, "%s must be i32 or i64, but is %s", operand_label(node, index),
             dtype_name(x->dtype));
    return x;
}

Prim *operand_per_sequence(Node *node, int index, Extent batch) {
    Prim *x = integer_operand(node, index);
    if (!extent_test_equal(x->count, batch))
        fail(STATUS_BAD_INPUT, "%s must have one value for each of the %" PRId64 " sequences",
             operand_label(node, index), extent_now(batch));
    if (x->dtype == I64) /* So that what is out of range stays so. */
        x = clamped(node, x, INT32_MIN / 2, INT32_MAX / 2);
    return compose_along(node, cast(node, x, I32), 0, 4);
}

Prim *compose_both(Node *node, Prim *a, Prim *b) {
    return a && b ? binary(node, OP_AND, a, b) : a ? a : b;
}

Prim *compose_band(Node *node, Prim *query_positions, Prim *key_positions, int64_t before, int64_t after) {
    Prim *distance = binary(node, OP_SUB, key_positions, query_positions), *visible = NULL;
    if (after >= 0 && after < INT32_MAX)
        visible = with_number(node, OP_LESS_EQUAL, distance, (double)after);
    if (before >= 0 && before < INT32_MAX)
        visible = compose_both(
            node, visible, binary(node, OP_LESS_EQUAL, number(node, distance, (double)-before), distance));
    return visible;
}

/* ---- Attention */

/* Keys or values in F32, with a head for each of the queries'. */
static Prim *for_each_head(Node *node, Prim *x, const Extents *queries) {
    int64_t heads = extent_pin(queries->dims[HEAD_AXIS]), shared = extent_pin(x->shape.dims[HEAD_AXIS]);
    if (!shared || heads % shared || !extent_test_equal(x->shape.dims[0], queries->dims[0]))
        fail(STATUS_BAD_INPUT,
             "keys and values of shape %s do not fit queries of shape %s: they need the same batch, and a "
             "number of heads that divides the queries'",
             extents_now_text(node->scratch, &x->shape), extents_now_text(node->scratch, queries));
    return compose_repeat(node, cast(node, x, F32), HEAD_AXIS, fixed(heads / shared));
}

/* With one more position along `axis`, if there are sinks: a sink is the score of a further key, whose value
 * is 0. */
static Prim *with_sink(Node *node, const AttentionOperands *operands, Prim *x, int axis) {
    return operands->sinks ? compose_pad_axis(node, x, axis, fixed(0), fixed(1), number(node, x, 0)) : x;
}

static Prim *for_scores(Node *node, const AttentionOperands *operands, Prim *x, const Extents *shape) {
    return with_sink(node, operands, build_broadcast(node->graph, x, shape), 3);
}

Prim *compose_attention(Node *node, AttentionOperands operands, Prim **steps) {
    const Extents *shape = &operands.queries->shape;
    Extent key_count = operands.keys->shape.dims[POSITION_AXIS];
    Extents scores_shape = shape_with(*shape, 3, key_count);
    double usual = 1 / sqrt((double)extent_pin(shape->dims[DEPTH_AXIS]));
    double scale = attr_real(node, "scale", usual), cap = attr_real(node, "softcap", 0);
    if (scale == 0 && strchr(node->row->name, '.')) /* ONNX Runtime's operators take that for the default. */
        scale = usual;
    extent_pin(operands.values->shape.dims[DEPTH_AXIS]);
    Prim *keys = with_sink(node, &operands, for_each_head(node, operands.keys, shape), POSITION_AXIS);
    Prim *values = with_sink(node, &operands, for_each_head(node, operands.values, shape), POSITION_AXIS);

    Prim *x = compose_matrix_product(node, cast(node, operands.queries, F32),
                                     compose_move_axis(node, keys, POSITION_AXIS, DEPTH_AXIS));
    steps[SCORES_SCALED] = x = times(node, x, scale);
    if (cap > 0)
        x = times(node, unary(node, OP_TANH, with_number(node, OP_DIV, x, cap)), cap);
    steps[SCORES_CAPPED] = x;
    if (operands.bias)
        x = binary(node, OP_ADD, x,
                   for_scores(node, &operands, cast(node, operands.bias, F32), &scores_shape));
    if (operands.visible)
        x = choose(node, for_scores(node, &operands, operands.visible, &scores_shape), x,
                   number(node, x, -INFINITY));
    steps[SCORES_MASKED] = x;
    if (operands.sinks) {
        Prim *is_key = with_extent(node, OP_LESS, compose_count_along(node, x->shape.dims[3], 3), key_count);
        x = choose(node, is_key, x, compose_along(node, cast(node, operands.sinks, F32), HEAD_AXIS, 4));
    }

    x = unary(node, OP_EXP, binary(node, OP_SUB, x, build_reduce(node->graph, OP_MAX, x, AXIS(3))));
    x = binary(node, OP_DIV, x, compose_sum(node, x, AXIS(3)));
    if (operands.may_hide_rows)
        x = choose(node, unary(node, OP_IS_NAN, x), number(node, x, 0), x);
    steps[SCORES_WEIGHTS] = x;
    for (int i = 0; i < SCORE_STEPS; i++)
        steps[i] = cast(node, build_slice_axis(node->graph, steps[i], 3, fixed(0), key_count),
                        operands.queries->dtype);
    return cast(node, compose_matrix_product(node, x, values), operands.queries->dtype);
}

static Prim *heads_operand(Node *node, int index, const char *attribute) {
    Prim *x = node->inputs[index];
    if (node->inputs[0]->shape.rank == 3)
        return compose_split_heads(node, index, x, attr_heads(node, attribute));
    expect_rank(node, index, 4, 4);
    if (attr_integer(node, attribute, 0))
        expect_shape(node, index,
                     &(Extents){4,
                                {x->shape.dims[0], fixed(attr_heads(node, attribute)), x->shape.dims[2],
                                 x->shape.dims[3]}});
    return x;
}

static int64_t window_size(const Node *node, const char *name) {
    int64_t size = attr_integer(node, name, -1);
    if (size < -1)
        fail(STATUS_BAD_INPUT, "attribute \"%s\" must be -1 or more", name);
    return size;
}

/* A mask that ends early hides the remaining keys. */
static void add_mask(Node *node, AttentionOperands *operands, Prim *mask) {
    Extent keys = operands->keys->shape.dims[POSITION_AXIS];
    int last = mask->shape.rank - 1;
    mask = mask->dtype == BOOL ? mask : cast(node, mask, F32);
    if (last >= 0 && extent_now(mask->shape.dims[last]) < extent_now(keys))
        mask = compose_pad_axis(node, mask, last, fixed(0), extent_sub(keys, mask->shape.dims[last]),
                                number(node, mask, mask->dtype == BOOL ? 0 : -INFINITY));
    if (mask->dtype == BOOL)
        operands->visible = compose_both(node, operands->visible, mask);
    else
        operands->bias = mask;
}

/* ONNX first put the mask before the soft cap, and later swapped the two with no new opset. */
static void refuse_disputed_scores(const Node *node) {
    int64_t mode = attr_integer(node, "qk_matmul_output_mode", 0);
    bool is_asked = node->output_count > 3 && node->source->outputs.items[3] != NO_VALUE;
    if (is_asked && node->opset < 25 && (mode == 1 || (mode == 2 && attr_real(node, "softcap", 0) != 0)))
        fail(STATUS_UNSUPPORTED,
             "before opset 25, releases of ONNX disagree on whether the scores of "
             "qk_matmul_output_mode %" PRId64 " hold the mask; use mode 0 or 3",
             mode);
}

static Prim *lower_attention(Node *node) {
    enum { MASK = 3, PAST_KEY, PAST_VALUE, LENGTHS };
    Prim **in = node->inputs, *steps[SCORE_STEPS];
    expect_rank(node, 0, 3, 4);
    if (!in[PAST_KEY] != !in[PAST_VALUE] || (in[PAST_KEY] && in[LENGTHS]))
        fail(STATUS_BAD_INPUT, "past_key and past_value go together, and not with nonpad_kv_seqlen");
    AttentionOperands operands = {
        heads_operand(node, 0, "q_num_heads"),
        compose_after_past(node, PAST_KEY, heads_operand(node, 1, "kv_num_heads")),
        compose_after_past(node, PAST_VALUE, heads_operand(node, 2, "kv_num_heads"))};
    Extent query_count = operands.queries->shape.dims[POSITION_AXIS];
    Prim *queries = compose_count_along(node, query_count, 2);
    Prim *keys = compose_count_along(node, operands.keys->shape.dims[POSITION_AXIS], 3);
    if (in[PAST_KEY])
        queries = with_extent(node, OP_ADD, queries, in[PAST_KEY]->shape.dims[POSITION_AXIS]);
    if (in[LENGTHS]) {
        Prim *lengths = operand_per_sequence(node, LENGTHS, in[0]->shape.dims[0]);
        queries = binary(node, OP_ADD, queries, with_extent(node, OP_SUB, lengths, query_count));
        operands.visible = binary(node, OP_LESS, keys, lengths);
    }
    int64_t before = window_size(node, "left_window_size"), after = window_size(node, "right_window_size");
    Prim *band = compose_band(node, queries, keys, before, attr_integer(node, "is_causal", 0) ? 0 : after);
    operands.visible = compose_both(node, operands.visible, band);
    operands.may_hide_rows = in[MASK] || in[LENGTHS] || before >= 0;
    if (in[MASK])
        add_mask(node, &operands, in[MASK]);
    if (operands.bias || operands.visible)
        refuse_disputed_scores(node);
    Prim *y = compose_attention(node, operands, steps);
    node->outputs[1] = operands.keys;
    node->outputs[2] = operands.values;
    node->outputs[3] = steps[attr_integer(node, "qk_matmul_output_mode", 0)];
    return in[0]->shape.rank == 3 ? compose_join_heads(node, y) : y;
}

/* ---- Rotary position embedding */

/* The cosines or sines as [batch or 1, 1, positions, pairs]. */
static Prim *angles(Node *node, int index, Prim *positions, Extent pairs) {
    Prim *table = node->inputs[index];
    int last = positions ? 1 : 2;
    expect_rank(node, index, last + 1, last + 1);
    if (!extent_test_equal(pairs, table->shape.dims[last]))
        fail(STATUS_BAD_INPUT, "%s must have %" PRId64 " values for each position",
             operand_label(node, index), pairs.constant);

    const Extent *dims = table->shape.dims;
    Extents shape = positions ? shape_with(positions->shape, 3, pairs)
                              : (Extents){4, {dims[0], fixed(1), dims[1], pairs}};
    return cast(node, reshape(node, positions ? compose_take(node, table, 0, positions, true) : table, shape),
                F32);
}

/* An element's partner is a view of x, so each result is two products and needs no concatenation. */
Prim *compose_rotary(Node *node, Prim *x, int cos, Prim *positions, int64_t size, bool interleaved) {
    expect_rank(node, cos, 2, 3);
    const Extents *table = &node->inputs[cos]->shape;
    int64_t depth = extent_pin(x->shape.dims[DEPTH_AXIS]);
    size = size ? size : 2 * extent_pin(table->dims[table->rank - 1]);
    if (size < 2 || size % 2 || size > depth)
        fail(STATUS_BAD_INPUT, "cannot rotate %" PRId64 " elements, in pairs, of heads of size %" PRId64,
             size, depth);
    int member_axis = interleaved ? 4 : 3;
    Prim *turned = build_slice_axis(node->graph, x, DEPTH_AXIS, fixed(0), fixed(size));
    Prim *pairs =
        compose_split_axis(node, cast(node, turned, F32), DEPTH_AXIS, fixed(interleaved ? size / 2 : 2));
    Prim *terms[2];
    for (int i = 0; i < 2; i++) {
        Prim *factor = compose_split_axis(node, angles(node, cos + i, positions, fixed(size / 2)), DEPTH_AXIS,
                                          fixed(interleaved ? size / 2 : 1));
        terms[i] = binary(node, OP_MUL, i ? compose_flip(node, pairs, AXIS(member_axis)) : pairs,
                          build_broadcast(node->graph, factor, &pairs->shape));
    }
    Prim *signs = build_constant(node->graph, F32, &(Shape){1, {2}}, (const float[]){-1, 1});
    terms[1] = binary(node, OP_MUL, terms[1], compose_along(node, signs, member_axis, 5));
    /* The result is no view, so that where it is stored its readers load it. */
    Prim *y =
        binary(node, OP_ADD, reshape(node, terms[0], turned->shape), reshape(node, terms[1], turned->shape));
    Prim *parts[] = {cast(node, y, x->dtype),
                     build_slice_axis(node->graph, x, DEPTH_AXIS, fixed(size), fixed(depth - size))};
    return build_concat(node->graph, parts, 2, DEPTH_AXIS);
}

/* ONNX Runtime's own has the positions before the tables, and may give only the first position. */
static Prim *lower_rotary_embedding(Node *node) {
    bool is_standard = !node->row->variant;
    int cos = is_standard ? 1 : 2, ids = is_standard ? 3 : 1;
    expect_rank(node, 0, 3, 4);
    expect_rank(node, cos, 2, 3);
    if (attr_real(node, "scale", 1) != 1)
        fail(STATUS_UNSUPPORTED, "attribute \"scale\" must be 1; scale the cosines and sines instead");
    Prim *x = node->inputs[0], *positions = node->inputs[ids] ? integer_operand(node, ids) : NULL;
    int64_t size = attr_integer(node, "rotary_embedding_dim", 0);
    if (x->shape.rank == 3) {
        int64_t covered = is_standard || size ? 0 : 2 * extent_pin(node->inputs[cos]->shape.dims[1]);
        int64_t heads = covered ? extent_pin(x->shape.dims[2]) / covered : 0;
        x = compose_split_heads(node, 0, x, heads ? heads : attr_heads(node, "num_heads"));
    }
    Extent count = x->shape.dims[POSITION_AXIS];
    if (positions && !is_standard && positions->shape.rank < 2) {
        positions = binary(node, OP_ADD, operand_scalar(node, ids, "position_ids"),
                           cast(node, compose_count_along(node, count, POSITION_AXIS), positions->dtype));
    } else if (positions) {
        expect_rank(node, ids, 2, 2);
        expect_shape(node, ids, &(Extents){2, {positions->shape.dims[0], count}});
        positions =
            reshape(node, positions, (Extents){4, {positions->shape.dims[0], fixed(1), count, fixed(1)}});
    }
    x = compose_rotary(node, x, cos, positions, size ? size : extent_pin(x->shape.dims[DEPTH_AXIS]),
                       attr_integer(node, "interleaved", 0));
    return node->inputs[0]->shape.rank == 3 ? compose_join_heads(node, x) : x;
}

/* ---- A cache of a fixed size */

static Prim *lower_tensor_scatter(Node *node) {
    expect_rank(node, 0, 2, MAX_USER_RANK);
    Prim *cache = node->inputs[0], *update = node->inputs[1];
    int axis = attr_axis(node, -2), rank = cache->shape.rank;
    expect_rank(node, 1, rank, rank);
    Extent room = cache->shape.dims[axis];
    Extents shape = shape_with(cache->shape, axis, update->shape.dims[axis]);
    expect_shape(node, 1, &shape);
    if (axis == 0 || !extent_test_le(shape.dims[axis], room))
        fail(STATUS_BAD_INPUT, "the axis must not be the batch's, and along it %s must fit in %s",
             operand_label(node, 1), operand_label(node, 0));
    Prim *indices = compose_positions(node, &shape, axis);
    if (node->inputs[2]) {
        Prim *starts = integer_operand(node, 2);
        expect_shape(node, 2, &(Extents){1, {shape.dims[0]}});
        indices =
            binary(node, OP_ADD, cast(node, indices, starts->dtype), compose_along(node, starts, 0, rank));
    }
    if (attr_is(node, "mode", "circular")) /* The scatter counts a negative remainder from the end. */
        indices = with_extent(node, OP_REM, indices, room);
    return build_scatter(node->graph, cache, update, build_broadcast(node->graph, indices, &shape), axis,
                         node->inputs[2] != NULL);
}

#define ROTARY "interleaved:flag num_heads:int rotary_embedding_dim:int"

static const Operator rows[] = {
    {"Attention", lower_attention, 3, 7, FLOATS,
     "is_causal:flag kv_num_heads:int q_num_heads:int left_window_size:int right_window_size:int "
     "qk_matmul_output_mode:0|1|2|3 scale:real softcap:real softmax_precision:1|10|11|16",
     .results = 4},
    {"RotaryEmbedding", lower_rotary_embedding, 3, 4, FLOATS, .attributes = ROTARY},
    {"TensorScatter", lower_tensor_scatter, 2, 3, ANY_DTYPE, .attributes = "axis:int mode:linear|circular"},
    {"com.microsoft.RotaryEmbedding", lower_rotary_embedding, 4, 4, FLOATS,
     ROTARY " is_packed_batching:0 scale:real", .variant = 1},
};

const OperatorGroup attention_operators = {"Attention", rows, COUNT_OF(rows)};
