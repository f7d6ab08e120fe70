/* ArgMax, ArgMin and TopK, from comparisons and reductions. */
#include <inttypes.h>
#include <math.h>

#include "base/integers.h"
#include "fusion/lower/compose.h"

/* TopK is a tournament. Each round cuts a row into heats of HEAT_FACTOR * k, ranks each heat by comparing all
 * its pairs, and sends the best k on. So a row of n costs about 5 * n * k comparisons, in log4(n / k) rounds.
 */
enum { HEAT_FACTOR = 4, SMALLEST_HEAT = 64, MAX_COMPARISON_BITS = 36 };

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

/* For keys of [heats, size], the places of the best k in each heat, best first; of equal keys the earlier
 * wins. */
static Prim *winners(Node *node, Prim *keys, int64_t k, ScalarOp best) {
    Extent heats = keys->shape.dims[0];
    int64_t size = extent_number(keys->shape.dims[1]);
    if (!extent_test_le(keys->count, fixed(((int64_t)1 << MAX_COMPARISON_BITS) / size)))
        fail(STATUS_UNSUPPORTED, "the best %" PRId64 " of %s would take more than 2^%d comparisons", k,
             operand_label(node, 0), MAX_COMPARISON_BITS);
    Extents pairs = {3, {heats, fixed(size), fixed(size)}};
    Prim *own = reshape(node, keys, shape_with(pairs, 2, fixed(1))),
         *rival = reshape(node, keys, shape_with(pairs, 1, fixed(1)));
    Prim *low = best == OP_MAX ? own : rival, *high = best == OP_MAX ? rival : own;
    Prim *place = compose_positions(node, &pairs, 2);
    Prim *rival_is_earlier = binary(node, OP_LESS, place, compose_positions(node, &pairs, 1));
    Prim *beaten = choose(node, rival_is_earlier, binary(node, OP_LESS_EQUAL, low, high),
                          binary(node, OP_LESS, low, high));
    Prim *ranks =
        reshape(node, compose_sum(node, cast(node, beaten, I32), 1U << 2), shape_with(pairs, 1, fixed(1)));
    /* If the search for each rank had the shape of `pairs`, it would be fused with the ranking, whose rows
     * lie along its other axis, and stored whole. One more rank, which nothing holds, keeps the shapes apart.
     */
    Extents search = {3, {heats, fixed(k + (k == size)), fixed(size)}};
    Prim *holds_rank = binary(node, OP_EQUAL, ranks, compose_positions(node, &search, 1));
    Prim *places = compose_sum(node, choose(node, holds_rank, place, number(node, place, 0)), 1U << 2);
    places = build_slice_axis(node->graph, places, 1, fixed(0), fixed(k));
    /* Ranks are distinct, so this changes nothing; it vouches for the range whatever a device computes. */
    return reshape(node, with_number(node, OP_MIN, places, (double)(size - 1)),
                   (Extents){2, {heats, fixed(k)}});
}

/* [rows, n] as [rows * heats, size]. */
static Prim *in_heats(Node *node, Prim *x, Extent heats, int64_t size, Prim *fill) {
    Extent entrants = x->shape.dims[1];
    x = compose_pad_axis(node, x, 1, fixed(0), extent_sub(extent_affine(heats, size, 0), entrants), fill);
    return reshape(node, x, (Extents){2, {extent_mul(x->shape.dims[0], heats), fixed(size)}});
}

/* A fixed row is cut into equal heats. A symbolic row has heats of the largest size, and a guard on whether
 * one holds it. So a plan serves all extents that take the same number of rounds. */
static Extent count_heats(Extent entrants, int64_t k, int64_t *size) {
    *size = max64(HEAT_FACTOR * k, SMALLEST_HEAT);
    Extent heats =
        extent_test_le(entrants, fixed(*size)) ? fixed(1) : extent_ceil_div(entrants, fixed(*size));
    if (extent_is_fixed(entrants))
        *size = ceil_div(entrants.constant, heats.constant);
    return heats;
}

/* For keys of [rows, n], the indices of the best k in each row. */
static Prim *tournament(Node *node, Prim *keys, int64_t k, ScalarOp best) {
    Extent rows = keys->shape.dims[0];
    Prim *worst = build_identity(node->graph, best, keys->dtype);
    Prim *indices = build_broadcast(node->graph, compose_positions(node, &keys->shape, 1), &keys->shape);
    do {
        int64_t size;
        Extent heats = count_heats(keys->shape.dims[1], k, &size);
        keys = in_heats(node, keys, heats, size, worst);
        indices = in_heats(node, indices, heats, size, number(node, indices, 0));
        Extents next = {2, {rows, extent_affine(heats, k, 0)}};
        Prim *places = winners(node, keys, k, best);
        keys = reshape(node, build_gather(node->graph, keys, places, 1, false), next);
        indices = reshape(node, build_gather(node->graph, indices, places, 1, false), next);
    } while (!extent_is(keys->shape.dims[1], k));
    return indices;
}

static Prim *lower_top_k(Node *node) {
    Prim *x = node->inputs[0];
    int axis = attr_axis(node, -1), last = x->shape.rank - 1;
    int64_t k = operand_integer(node, 1, "k");
    Extent extent = x->shape.dims[axis];
    if (k < 0 || k > MAX_ELEMENTS || !extent_test_le(fixed(k), extent))
        fail(STATUS_BAD_INPUT, "cannot take the best %" PRId64 " along axis %d of %s", k, axis,
             operand_label(node, 0));
    Prim *keys = compose_move_axis(node, x, axis, last);
    Extents shape = shape_with(keys->shape, last, fixed(k));
    Prim *indices = build_constant(node->graph, I32, &(Shape){1, {0}}, NULL);
    if (!extent_is(extents_count(&shape), 0)) {
        if (dtype_is_float(x->dtype)) /* Ranks need a total order. */
            keys = choose(node, unary(node, OP_IS_NAN, keys), number(node, keys, INFINITY), keys);
        keys = reshape(node, keys, (Extents){2, {extents_span(&shape, 0, last), extent}});
        indices = tournament(node, keys, k, attr_integer(node, "largest", 1) ? OP_MAX : OP_MIN);
    }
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
