/* Coordinates are fractions of integers, so a position on a tie is rounded alike on every device. */
#include "fusion/lower/resample.h"

#include <string.h>

#include "fusion/lower/compose.h"

/* i * step + first for each element of the result, in a dtype that also holds `margin` more. */
static Prim *numerators(Node *node, const Resampling *axis, Extent first, Extent margin) {
    Extent largest = extent_add(extent_mul(axis->to, axis->step), extent_add(first, margin));
    Prim *index = build_iota(node->graph, index_dtype(largest), axis->to);
    return with_extent(node, OP_ADD, with_extent(node, OP_MUL, index, axis->step), first);
}

static Prim *held_within(Node *node, Prim *index, Extent extent) {
    return with_extent(node, OP_MIN, with_number(node, OP_MAX, index, 0), extent_affine(extent, 1, -1));
}

/* What to add to a numerator so that rounding down rounds as asked. */
static Extent rounding_bias(const char *rounding, Extent divisor) {
    Extent below = extent_affine(divisor, 1, -1);
    if (strcmp(rounding, "round_prefer_floor") == 0)
        return extent_div(below, fixed(2));
    if (strcmp(rounding, "round_prefer_ceil") == 0)
        return extent_div(divisor, fixed(2));
    return strcmp(rounding, "floor") == 0 ? fixed(0) : below;
}

Prim *resample_by_rounding(Node *node, Prim *x, const Resampling *axis, const char *rounding) {
    Extent from = x->shape.dims[axis->axis], factor;
    Extent first = extent_add(axis->first, rounding_bias(rounding, axis->divisor));
    if (extent_divides(axis->step, axis->divisor, &factor) &&
        extent_same(extent_mul(from, factor), axis->to) && extent_always_le(fixed(0), first) &&
        extent_always_lt(first, axis->step))
        return compose_repeat(node, x, axis->axis, factor);
    if (extent_divides(axis->divisor, axis->step, &factor) && extent_is_fixed(factor) &&
        factor.constant > 0) {
        Extent start = extent_div(first, axis->divisor);
        Extent last = extent_add(start, extent_affine(axis->to, factor.constant, -factor.constant));
        if (extent_always_le(fixed(0), start) && extent_always_lt(last, from))
            return compose_stride(node, x, axis->axis, start, factor.constant, axis->to);
    }
    Prim *sources = with_extent(node, OP_DIV, numerators(node, axis, first, axis->divisor), axis->divisor);
    return compose_take(node, x, axis->axis, held_within(node, sources, from), false);
}

Prim *compose_filter_weight(Node *node, const Filter *filter, Prim *t) {
    if (!filter->cubic)
        return binary(node, OP_SUB, number(node, t, 1), t);
    double a = filter->coefficient;
    Prim *inner = binary(node, OP_MUL, with_number(node, OP_SUB, times(node, t, a + 2), a + 3), t);
    inner = with_number(node, OP_ADD, binary(node, OP_MUL, inner, t), 1);
    Prim *outer = binary(node, OP_MUL, with_number(node, OP_SUB, t, 5), t);
    outer = binary(node, OP_MUL, with_number(node, OP_ADD, outer, 8), t);
    outer = times(node, with_number(node, OP_SUB, outer, 4), a);
    return choose(node, with_number(node, OP_LESS_EQUAL, t, 1), inner, outer);
}

/* The position of each element of the result, as vectors. */
typedef struct Positions {
    Prim *floor;    /* The element of the operand at or before it. */
    Prim *is_apart; /* 1 if it lies between two elements, else 0. */
    Prim *fraction; /* How far past `floor` it lies, as F32. */
} Positions;

static Positions find_positions(Node *node, const Resampling *axis, Extent taps) {
    /* One divisor more keeps the numerators positive, so that division rounds down. */
    Prim *shifted =
        numerators(node, axis, extent_add(axis->first, axis->divisor), extent_add(axis->divisor, taps));
    Prim *next = with_extent(node, OP_DIV, shifted, axis->divisor);
    Prim *rest = binary(node, OP_SUB, shifted, with_extent(node, OP_MUL, next, axis->divisor));
    return (Positions){with_number(node, OP_SUB, next, 1), with_number(node, OP_MIN, rest, 1),
                       with_extent(node, OP_DIV, cast(node, rest, F32), axis->divisor)};
}

static Prim *zero_unless(Node *node, Prim *condition, Prim *x) {
    return choose(node, condition, x, number(node, x, 0));
}

/* A sum of maps, with one term for each tap. */
static Prim *filter_unrolled(Node *node, Prim *x, const Resampling *axis, const Filter *filter, int support) {
    Positions positions = find_positions(node, axis, fixed(support));
    Prim *sum = NULL, *total = NULL;
    for (int tap = 1 - support; tap <= support; tap++) {
        /* On an element, all taps read that one, so that those with no weight bring in no infinity. */
        Prim *at = tap ? binary(node, OP_ADD, positions.floor, times(node, positions.is_apart, tap))
                       : positions.floor;
        Prim *source = held_within(node, at, x->shape.dims[axis->axis]);
        Prim *distance = unary(node, OP_ABS, with_number(node, OP_SUB, positions.fraction, tap));
        Prim *weight = compose_filter_weight(node, filter, distance);
        if (filter->exclude_outside) {
            weight = zero_unless(node, binary(node, OP_EQUAL, at, source), weight);
            total = total ? binary(node, OP_ADD, total, weight) : weight;
        }
        Prim *term = binary(node, OP_MUL, compose_take(node, x, axis->axis, source, false),
                            compose_along(node, weight, axis->axis, x->shape.rank));
        sum = sum ? binary(node, OP_ADD, sum, term) : term;
    }
    return total ? binary(node, OP_DIV, sum, compose_along(node, total, axis->axis, x->shape.rank)) : sum;
}

Prim *resample_by_filter(Node *node, Prim *x, const Resampling *axis, const Filter *filter, Extent wide,
                         Extent narrow) {
    int support = filter->cubic ? 2 : 1, along = axis->axis, rank = x->shape.rank + 1;
    if (extent_same(wide, narrow))
        return filter_unrolled(node, x, axis, filter, support);

    /* Sums over a new axis of taps, which follows the resampled one. */
    Extent half = extent_ceil_div(extent_affine(wide, support, 0), narrow), taps = extent_affine(half, 2, 0);
    Positions positions = find_positions(node, axis, taps);
    Prim *tap = compose_along(node, build_iota(node->graph, positions.floor->dtype, taps), along + 1, rank);
    tap = with_extent(node, OP_SUB, tap, extent_affine(half, 1, -1));
    Prim *at = binary(node, OP_ADD, compose_along(node, positions.floor, along, rank), tap);
    Prim *source = held_within(node, at, x->shape.dims[along]);
    Prim *t =
        binary(node, OP_SUB, cast(node, tap, F32), compose_along(node, positions.fraction, along, rank));
    t = with_extent(node, OP_DIV, with_extent(node, OP_MUL, unary(node, OP_ABS, t), narrow), wide);
    Prim *counts = with_number(node, OP_LESS, t, support), *weight = compose_filter_weight(node, filter, t);
    if (filter->exclude_outside)
        counts = binary(node, OP_AND, counts, binary(node, OP_EQUAL, at, source));
    Prim *taken = compose_split_axis(node, compose_take(node, x, along, source, false), along, axis->to);
    Prim *sums =
        compose_sum(node, zero_unless(node, counts, binary(node, OP_MUL, taken, weight)), 1U << (along + 1));
    Prim *totals = compose_sum(node, zero_unless(node, counts, weight), 1U << (along + 1));
    return reshape(node, binary(node, OP_DIV, sums, totals), shape_with(x->shape, along, axis->to));
}
