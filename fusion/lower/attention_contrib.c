/* The attention operators of ONNX Runtime's domain, com.microsoft. */
#include <inttypes.h>

#include "fusion/lower/attention.h"
#include "fusion/lower/transformer.h"

static Prim *slice(Node *node, Prim *x, int axis, int64_t start, int64_t count) {
    return build_slice_axis(node->graph, x, axis, fixed(start), fixed(count));
}

static void expect_together(const Node *node, int first, const char *names) {
    if (!node->inputs[first] != !node->inputs[first + 1])
        fail(STATUS_BAD_INPUT, "needs both %s, or neither", names);
}

/* Why a node cannot have one of the operands from `first` on, which `reasons` has an entry or NULL for. */
static const char *refused_operand(const ModelNode *node, int first, const char *const *reasons, int count) {
    for (int i = 0; i < count && first + i < node->inputs.count; i++)
        if (reasons[i] && node->inputs.items[first + i] != NO_VALUE)
            return reasons[i];
    return NULL;
}

/* ---- GroupQueryAttention */

enum {
    PAST_KEY = 3,
    LAST_POSITIONS = 5,
    TOTAL_LENGTH,
    COSINES,
    POSITION_IDS = 9,
    ATTENTION_BIAS,
    HEAD_SINK,
    KEY_SCALE,
    QUERY_NORM = 14,
    QUERY_LENGTHS = 16,
};

/* One step of generation. Positions are I32, and ready to broadcast to the scores. */
typedef struct Step {
    Prim *added[3];      /* Queries, keys and values. */
    Extent count, total; /* The step's positions; and those of the longest sequence after it. */
    Extent cached;       /* The positions that the past has room for. */
    Prim *last, *start;  /* For each sequence: its last position, and the step's first. */
    Prim *positions;     /* Of the queries. */
    Prim *key_positions; /* Of the keys that they attend to. */
} Step;

static void read_heads(Node *node, Step *step) {
    int64_t heads = attr_heads(node, "num_heads"), shared = attr_heads(node, "kv_num_heads");
    expect_together(node, 1, "key and value");
    Prim *packed = node->inputs[1] ? NULL : compose_split_heads(node, 0, node->inputs[0], heads + 2 * shared);
    for (int i = 0; i < 3; i++) {
        int64_t count = i ? shared : heads;
        step->added[i] = packed ? slice(node, packed, HEAD_AXIS, i ? heads + (i - 1) * shared : 0, count)
                                : compose_split_heads(node, i, node->inputs[i], count);
    }
    step->count = step->added[0]->shape.dims[POSITION_AXIS];
    for (int i = 1; i < 3 && !packed; i++)
        if (!extent_test_equal(step->added[i]->shape.dims[POSITION_AXIS], step->count))
            fail(STATUS_UNSUPPORTED, "%s must have as many positions as the query", operand_label(node, i));
    expect_together(node, QUERY_NORM, "q_norm_weight and k_norm_weight");
    for (int i = 0; i < 2 && node->inputs[QUERY_NORM]; i++) {
        double epsilon = attr_real(node, i ? "k_norm_epsilon" : "q_norm_epsilon",
                                   attr_real(node, "qk_norm_epsilon", 1e-6));
        step->added[i] = compose_rms_norm(node, step->added[i], AXIS(DEPTH_AXIS), epsilon,
                                          node->inputs[QUERY_NORM + i], NULL);
    }
}

static void read_lengths(Node *node, Step *step) {
    expect_together(node, PAST_KEY, "past_key and past_value");
    if (!node->inputs[LAST_POSITIONS] || !node->inputs[TOTAL_LENGTH])
        fail(STATUS_BAD_INPUT, "needs seqlens_k and total_sequence_length");
    for (int i = 0; i < 2 && node->inputs[PAST_KEY]; i++) {
        expect_rank(node, PAST_KEY + i, 4, 4);
        step->cached = node->inputs[PAST_KEY]->shape.dims[POSITION_AXIS];
        Extents shape = shape_with(step->added[1 + i]->shape, POSITION_AXIS, step->cached);
        expect_shape(node, PAST_KEY + i, &shape);
    }
    ExtentList total = operand_extents(node, TOTAL_LENGTH, "total_sequence_length");
    expect_count("total_sequence_length", total.count, 1);
    step->total = total.items[0];
    /* The usual case, in which the total needs no symbol of its own. */
    Extent grown = extent_add(step->cached, step->count);
    if (extent_now(step->total) == extent_now(grown) && extent_test_equal(step->total, grown))
        step->total = grown;
    if (!extent_test_le(step->count, step->total) || !extent_test_le(step->total, fixed(INT32_MAX)))
        fail(STATUS_BAD_INPUT,
             "total_sequence_length is %" PRId64 ", but the query has %" PRId64 " positions",
             extent_now(step->total), extent_now(step->count));
    step->last = operand_per_sequence(node, LAST_POSITIONS, step->added[0]->shape.dims[0]);
}

/* A sequence that is shorter than the step is a prompt with padding on its right. */
static void find_positions(Node *node, Step *step, bool is_checked_later) {
    if (!is_checked_later) { /* A gather fails the run if a length is past the total. */
        Prim *all = build_iota(node->graph, I32, step->total);
        step->last = compose_along(node, compose_take(node, all, 0, step->last, true), 0, 4);
    }
    Prim *before = with_extent(node, OP_SUB, step->last, extent_affine(step->count, 1, -1));
    step->start = with_number(node, OP_MAX, before, 0);
    step->positions = compose_count_along(node, step->count, POSITION_AXIS);
    if (!extent_same(step->total, step->count))
        step->positions = binary(node, OP_ADD, step->start, step->positions);
}

static void rotate(Node *node, Step *step) {
    Prim *positions = step->positions, *given = node->inputs[POSITION_IDS];
    if (!node->inputs[COSINES] || !node->inputs[COSINES + 1])
        fail(STATUS_BAD_INPUT, "do_rotary needs cos_cache and sin_cache");
    if (given && extent_test_equal(step->total, step->count)) { /* A prompt counts on from the first. */
        if (prim_is_empty(given))
            fail(STATUS_BAD_INPUT, "%s is empty", operand_label(node, POSITION_IDS));
        positions = binary(node, OP_ADD, slice(node, compose_along(node, given, 0, 4), 0, 0, 1),
                           cast(node, compose_count_along(node, step->count, POSITION_AXIS), given->dtype));
    } else if (given) {
        Extent batch = step->added[0]->shape.dims[0];
        expect_shape(node, POSITION_IDS, &(Extents){2, {batch, step->count}});
        positions = reshape(node, given, (Extents){4, {batch, fixed(1), step->count, fixed(1)}});
    }
    for (int i = 0; i < 2; i++)
        step->added[i] = compose_rotary(node, step->added[i], COSINES, positions, 0,
                                        attr_integer(node, "rotary_interleaved", 0));
}

/* Keys (0) or values (1) of the past, with zeros up to `room` positions. */
static Prim *past_with_room(Node *node, const Step *step, int which, Extent room) {
    Prim *past = node->inputs[PAST_KEY + which], *added = step->added[1 + which];
    past = past ? past : slice(node, added, POSITION_AXIS, 0, 0);
    return compose_pad_axis(node, past, POSITION_AXIS, fixed(0), extent_sub(room, step->cached),
                            number(node, added, 0));
}

/* A cache that holds each position in the row of that number. Sets the presents, and what is attended to. */
static void write_cache(Node *node, Step *step, Extent room, Prim **attended) {
    for (int i = 0; i < 2; i++) {
        Prim *present = step->added[1 + i];
        if (!extent_same(room, step->count))
            present = build_scatter(node->graph, past_with_room(node, step, i, room), present,
                                    build_broadcast(node->graph, step->positions, &present->shape),
                                    POSITION_AXIS, true);
        node->outputs[1 + i] = present;
        attended[i] = build_slice_axis(node->graph, present, POSITION_AXIS, fixed(0), step->total);
    }
    step->key_positions = compose_count_along(node, step->total, 3);
}

/* The position in the first row of a windowed cache that has seen `length`. When full, it drops at once all
 * that no later query can see. */
static Prim *first_resident(Node *node, Prim *length, Extent room, int64_t window) {
    Extent dropped = extent_affine(room, 1, 1 - window);
    Prim *beyond = with_number(node, OP_MAX, with_number(node, OP_SUB, length, (double)window), 0);
    return with_extent(node, OP_MUL, with_extent(node, OP_DIV, beyond, dropped), dropped);
}

/* As write_cache(), for one that holds only the latest positions. Queries attend to the past and the new keys
 * side by side, and the present is gathered from those. */
static void slide_cache(Node *node, Step *step, Extent room, int64_t window, Prim **attended) {
    Extent joined = extent_add(room, step->count);
    Prim *first = first_resident(node, step->start, room, window);
    Prim *new_origin = with_extent(node, OP_SUB, step->start, room); /* A new key's position, less its row. */
    Prim *rows = compose_count_along(node, joined, 3), *old = binary(node, OP_ADD, first, rows);
    old = choose(node, binary(node, OP_LESS, old, step->start), old, compose_extent(node, I32, step->total));
    step->key_positions =
        choose(node, with_extent(node, OP_LESS, rows, room), old, binary(node, OP_ADD, new_origin, rows));

    Prim *kept =
        binary(node, OP_ADD, first_resident(node, with_number(node, OP_ADD, step->last, 1), room, window),
               compose_count_along(node, room, POSITION_AXIS));
    Prim *source =
        binary(node, OP_SUB, kept, choose(node, binary(node, OP_LESS, kept, step->start), first, new_origin));
    source = with_extent(node, OP_MIN, source, extent_affine(joined, 1, -1));
    for (int i = 0; i < 2; i++) {
        Prim *parts[] = {past_with_room(node, step, i, room), step->added[1 + i]};
        attended[i] = build_concat(node->graph, parts, 2, POSITION_AXIS);
        node->outputs[1 + i] =
            build_gather(node->graph, attended[i], build_broadcast(node->graph, source, &parts[0]->shape),
                         POSITION_AXIS, false);
    }
}

/* Its columns are positions, and it may have more than the total. */
static Prim *bias_of_keys(Node *node, const Step *step, bool slides) {
    Prim *bias = node->inputs[ATTENTION_BIAS];
    expect_rank(node, ATTENTION_BIAS, 4, 4);
    if (!extent_test_le(step->total, bias->shape.dims[3]))
        fail(STATUS_BAD_INPUT, "%s must cover total_sequence_length", operand_label(node, ATTENTION_BIAS));
    if (!slides)
        return build_slice_axis(node->graph, bias, 3, fixed(0), step->total);
    Extents shape = shape_with(bias->shape, 0, step->key_positions->shape.dims[0]);
    bias = build_broadcast(node->graph, bias, &shape);
    shape.dims[3] = step->key_positions->shape.dims[3];
    Prim *columns = with_extent(node, OP_MIN, step->key_positions, extent_affine(step->total, 1, -1));
    return build_gather(node->graph, bias, build_broadcast(node->graph, columns, &shape), 3, false);
}

static Prim *lower_group_query_attention(Node *node) {
    Step step = {0};
    Prim *attended[2], *steps[SCORE_STEPS];
    read_heads(node, &step);
    read_lengths(node, &step);
    int64_t window = attr_integer(node, "local_window_size", -1),
            qk_output = attr_integer(node, "qk_output", 0);
    bool is_causal = attr_integer(node, "causal", 1),
         is_windowed = attr_integer(node, "sliding_window_cache", 0);
    if (window == -1 ? is_windowed : window < 1 || window > INT32_MAX || !is_causal)
        fail(STATUS_BAD_INPUT,
             "attribute \"local_window_size\" must be positive with sliding_window_cache, -1 "
             "without causal, and else either");

    /* A windowed cache grows as any other does, until it holds the window. */
    bool grows = extent_test_lt(step.cached, step.total);
    bool slides = is_windowed && grows && extent_test_lt(fixed(window), step.total);
    Extent room = slides ? guarded_max(step.cached, fixed(window)) : grows ? step.total : step.cached;
    if (!extent_same(room, step.cached) && !extent_test_le(step.total, extent_add(step.cached, step.count)))
        fail(STATUS_BAD_INPUT,
             "total_sequence_length is %" PRId64 ", but the past has %" PRId64
             " positions and the query %" PRId64,
             extent_now(step.total), extent_now(step.cached), extent_now(step.count));
    if (slides && node->output_count > 3 && node->source->outputs.items[3] != NO_VALUE)
        fail(STATUS_UNSUPPORTED, "output output_qk is not supported with sliding_window_cache");
    find_positions(node, &step, extent_same(room, step.total) && !extent_same(room, step.count));
    if (attr_integer(node, "do_rotary", 0))
        rotate(node, &step);
    if (slides)
        slide_cache(node, &step, room, window, attended);
    else
        write_cache(node, &step, room, attended);

    /* A row of padding sees what its sequence's last token does. */
    bool sees_all = !is_causal || extent_is(step.count, 1);
    Prim *reach = sees_all ? step.last : binary(node, OP_MIN, step.positions, step.last);
    AttentionOperands operands = {step.added[0],
                                  attended[0],
                                  attended[1],
                                  .bias =
                                      node->inputs[ATTENTION_BIAS] ? bias_of_keys(node, &step, slides) : NULL,
                                  .visible = compose_band(node, reach, step.key_positions, window - 1, 0),
                                  .sinks = node->inputs[HEAD_SINK]};
    if (operands.sinks)
        expect_shape(node, HEAD_SINK, &(Extents){1, {step.added[0]->shape.dims[HEAD_AXIS]}});
    else if (attr_integer(node, "smooth_softmax", 0) == 1)
        operands.sinks = build_real(node->graph, F32, 0);
    Prim *y = compose_attention(node, operands, steps);
    node->outputs[3] = steps[qk_output == 2 ? SCORES_WEIGHTS : SCORES_MASKED];
    if (qk_output == 1)
        node->outputs[3] = choose(node, operands.visible, node->outputs[3], number(node, y, 0));
    return compose_join_heads(node, y);
}

static const char *group_query_objection(const Model *model, const ModelNode *node) {
    (void)model;
    if (node->outputs.count > 3 && node->outputs.items[3] != NO_VALUE && !attr_find(node, "qk_output"))
        return "output output_qk needs the attribute \"qk_output\"";
    static const char *const quantised = "a quantised cache (k_scale, v_scale) is not supported";
    const char *const reasons[] = {quantised, quantised,
                                   [QUERY_LENGTHS - KEY_SCALE] = "input query_seqlens is not supported"};
    return refused_operand(node, KEY_SCALE, reasons, COUNT_OF(reasons));
}

/* ---- MultiHeadAttention and Attention */

/* Whether keys are no padding: from ones and zeros; or from each sequence's end, and then perhaps its start.
 */
static Prim *unpadded_keys(Node *node, int index, const Extents *keys) {
    Prim *mask = node->inputs[index];
    const Extent *dims = mask->shape.dims;
    Extent batch = keys->dims[0];
    if (mask->shape.rank == 2 || mask->shape.rank == 3) {
        Extents shape = {
            4, {dims[0], fixed(1), mask->shape.rank == 3 ? dims[1] : fixed(1), dims[mask->shape.rank - 1]}};
        return reshape(node, binary(node, OP_LESS, number(node, mask, 0), mask), shape);
    }
    bool has_starts = extent_now(mask->count) != extent_now(batch);
    if (mask->shape.rank != 1 || !extent_test_equal(mask->count, extent_affine(batch, 1 + has_starts, 0)))
        fail(STATUS_UNSUPPORTED,
             "the mask %s must be [batch], [2 * batch], [batch, keys] or [batch, queries, keys]",
             operand_label(node, index));
    mask = compose_along(node, cast(node, mask, I32), 0, 4);
    Prim *positions = compose_count_along(node, keys->dims[POSITION_AXIS], 3);
    Prim *visible = binary(node, OP_LESS, positions, build_slice_axis(node->graph, mask, 0, fixed(0), batch));
    if (!has_starts)
        return visible;
    Prim *starts = build_slice_axis(node->graph, mask, 0, batch, batch);
    return compose_both(node, visible, binary(node, OP_LESS_EQUAL, starts, positions));
}

/* `heads` are the queries, keys and values, of which the first `past` positions came before the queries.
 * Padding only lowers a score, by mask_filter_value. */
static Prim *attend_with_padding(Node *node, Prim *const *heads, Extent past, int mask, Prim **steps) {
    enum { BIAS = 5 };
    AttentionOperands operands = {heads[0], heads[1], heads[2]};
    Extent count = heads[0]->shape.dims[POSITION_AXIS], keys = heads[1]->shape.dims[POSITION_AXIS];
    if (node->inputs[BIAS]) {
        expect_rank(node, BIAS, 4, 4);
        operands.bias = cast(node, node->inputs[BIAS], F32);
    }
    if (node->inputs[mask]) {
        Prim *lowered =
            choose(node, unpadded_keys(node, mask, &heads[1]->shape), build_real(node->graph, F32, 0),
                   build_real(node->graph, F32, attr_real(node, "mask_filter_value", -10000)));
        operands.bias = operands.bias ? binary(node, OP_ADD, operands.bias, lowered) : lowered;
    }
    if (attr_integer(node, "unidirectional", 0) && !extent_is(count, 1)) {
        if (!extent_test_equal(keys, extent_add(past, count)))
            fail(STATUS_UNSUPPORTED, "attribute \"unidirectional\" needs as many new keys as queries");
        operands.visible =
            compose_band(node, with_extent(node, OP_ADD, compose_count_along(node, count, 2), past),
                         compose_count_along(node, keys, 3), -1, 0);
    }
    return compose_join_heads(node, compose_attention(node, operands, steps));
}

/* The queries (0), keys (1) or values (2), which may be packed into an earlier operand. */
static Prim *multi_head_operand(Node *node, int which, int64_t heads) {
    int index = node->inputs[which] ? which : node->inputs[1] ? 1 : 0;
    Prim *x = node->inputs[index];
    REQUIRE(x);
    const Extent *dims = x->shape.dims;
    if (index == which && x->shape.rank < 5)
        return which && x->shape.rank == 4 ? x : compose_split_heads(node, index, x, heads);
    expect_rank(node, index, 5, 5);
    expect_shape(node, index, &(Extents){5, {dims[0], dims[1], fixed(heads), fixed(3 - index), dims[4]}});
    x = reshape(node, slice(node, x, 3, which - index, 1), shape_without(&x->shape, AXIS(3)));
    return compose_move_axis(node, x, 2, HEAD_AXIS);
}

static Prim *lower_multi_head_attention(Node *node) {
    enum { PROJECTION_BIAS = 3, MASK, PAST = 6 };
    Prim *heads[3], *steps[SCORE_STEPS], *bias = node->inputs[PROJECTION_BIAS];
    int64_t count = attr_heads(node, "num_heads"), starts[4] = {0};
    expect_together(node, PAST, "past_key and past_value");
    for (int i = 0; i < 3; i++) {
        heads[i] = multi_head_operand(node, i, count);
        starts[i + 1] =
            starts[i] + extent_pin(extent_product(fixed(count), heads[i]->shape.dims[DEPTH_AXIS]));
    }
    if (bias)
        expect_shape(node, PROJECTION_BIAS, &(Extents){1, {fixed(starts[3])}});
    for (int i = 0; i < 3; i++) {
        /* Keys and values that come in heads are an earlier present, and have their bias already. */
        Extents shape = {3, {fixed(count), fixed(1), heads[i]->shape.dims[DEPTH_AXIS]}};
        if (bias && !(node->inputs[i] && node->inputs[i]->shape.rank == 4))
            heads[i] =
                binary(node, OP_ADD, heads[i],
                       reshape(node, slice(node, bias, 0, starts[i], starts[i + 1] - starts[i]), shape));
        if (i)
            node->outputs[i] = heads[i] = compose_after_past(node, PAST + i - 1, heads[i]);
    }
    Extent past = node->inputs[PAST] ? node->inputs[PAST]->shape.dims[POSITION_AXIS] : fixed(0);
    Prim *y = attend_with_padding(node, heads, past, MASK, steps);
    node->outputs[3] = steps[SCORES_MASKED];
    return y;
}

static const char *multi_head_objection(const Model *model, const ModelNode *node) {
    (void)model;
    const char *const reasons[] = {"input past_sequence_length, for a shared buffer, is not supported",
                                   "input cache_indirection is not supported"};
    return refused_operand(node, 8, reasons, COUNT_OF(reasons));
}

/* One product gives the queries, keys and values. */
static Prim *lower_projected_attention(Node *node) {
    enum { MASK = 3, PAST };
    expect_rank(node, 0, 3, 3);
    expect_rank(node, 1, 2, 2);
    int64_t count = attr_heads(node, "num_heads"), width = extent_pin(node->inputs[1]->shape.dims[1]),
            start = 0;
    Integers given = attr_integers(node, "qkv_hidden_sizes");
    if (given.count)
        expect_count("qkv_hidden_sizes", given.count, 3);
    Prim *projected = compose_matrix_product(node, node->inputs[0], node->inputs[1]);
    if (node->inputs[2])
        projected =
            binary(node, OP_ADD, projected, build_broadcast(node->graph, node->inputs[2], &projected->shape));
    Prim *heads[3], *steps[SCORE_STEPS], *past = node->inputs[PAST];
    for (int i = 0; i < 3; i++) {
        int64_t size = given.count ? given.items[i] : width / 3;
        if (size < 1 || size % count || size > width - start || (i == 2 && start + size != width))
            fail(STATUS_BAD_INPUT,
                 "the columns of %s do not divide into queries, keys and values of %" PRId64 " heads",
                 operand_label(node, 1), count);
        heads[i] = compose_split_heads(node, 0, slice(node, projected, 2, start, size), count);
        start += size;
    }
    if (past || (node->output_count > 1 && node->source->outputs.items[1] != NO_VALUE)) {
        Prim *present = compose_split_axis(node, build_concat(node->graph, heads + 1, 2, 0), 0, fixed(2));
        if (past) {
            expect_rank(node, PAST, 5, 5);
            present = build_concat(node->graph, (Prim *[]){past, present}, 2, 1 + POSITION_AXIS);
        }
        for (int i = 0; past && i < 2; i++)
            heads[1 + i] =
                reshape(node, slice(node, present, 0, i, 1), shape_without(&present->shape, AXIS(0)));
        node->outputs[1] = present;
    }
    return attend_with_padding(node, heads, past ? past->shape.dims[1 + POSITION_AXIS] : fixed(0), MASK,
                               steps);
}

#define PADDED "num_heads!:int scale:real mask_filter_value:real unidirectional:flag"

static const Operator rows[] = {
    {"com.microsoft.Attention", lower_projected_attention, 2, 6, FLOATS,
     PADDED " qkv_hidden_sizes:ints do_rotary:0 past_present_share_buffer:0", .results = 2},
    {"com.microsoft.GroupQueryAttention", lower_group_query_attention, 1, QUERY_LENGTHS + 1, FLOATS,
     "num_heads!:int kv_num_heads!:int scale:real softcap:real causal:flag local_window_size:int "
     "sliding_window_cache:flag do_rotary:flag rotary_interleaved:flag smooth_softmax:int qk_output:0|1|2 "
     "qk_norm_epsilon:real q_norm_epsilon:real k_norm_epsilon:real k_quant_type:NONE v_quant_type:NONE",
     .results = 4, .read = OPERAND(TOTAL_LENGTH), .objection = group_query_objection},
    {"com.microsoft.MultiHeadAttention", lower_multi_head_attention, 1, 10, FLOATS, PADDED, .results = 4,
     .objection = multi_head_objection},
};

const OperatorGroup contrib_attention_operators = {"ONNX Runtime's attention", rows, COUNT_OF(rows)};
