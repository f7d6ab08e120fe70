/* Over a depth of K, the sum of (a - za)(b - zb) is
 *
 *     sum(a b) - za sum(b) - zb (sum(a) - K za).
 *
 * The first term is the byte contraction, and the others go to its epilogue. The host computes sum(b) for
 * weights, and zb is mostly 0. The scales of a contraction of floats multiply the result. */
#include "fusion/rewrite/integers.h"

#include "fusion/eval/evaluate.h"
#include "fusion/ir/coords.h"
#include "fusion/rewrite/dequantised.h"

enum {
    LONGEST_EXACT_DEPTH = 1 << 15, /* A sum of this many products of up to 255 * 255 fits I32. */
    FEWEST_COLUMNS = 4,            /* With fewer, a reduction is faster. */
};

/* One side of the product. All three have the operand's rank, and the last two are 1 long along the depth. */
typedef struct Side {
    Prim *bytes;
    Prim *zero;  /* I32; or NULL for 0. */
    Prim *scale; /* Or NULL for 1. */
} Side;

static Prim *with_integer(Graph *graph, ScalarOp op, Prim *x, int64_t value) {
    return build_binary(graph, op, x, build_integer(graph, x->dtype, value));
}

static bool take_parameter(Rewriter *rewriter, const Dequantised *found, Prim *parameter, Axes depth,
                           Prim **compact) {
    *compact = parameter ? compact_parameter(rewriter, found, parameter, &found->operand->shape) : NULL;
    return !parameter || (*compact && !(long_axes(&(*compact)->shape) & depth));
}

/* The operand's views over `x`, with `fill` for its padding. */
static Prim *viewed(Graph *graph, const Dequantised *found, Prim *x, Prim *fill) {
    for (int i = found->view_count - 1; i >= 0; i--)
        x = build_like(graph, found->views[i], (Prim *[]){x, fill});
    return x;
}

/* Levels of the other signedness than `dtype` move by 128, and their zero point with them. */
static bool take_side(Rewriter *rewriter, Prim *operand, Axes depth, DType dtype, Side *side) {
    Graph *graph = rewriter->graph;
    Dequantised found;
    if (!match_dequantised(operand, &found) || dtype_bits(found.levels->dtype) != 8 ||
        (found.scale && !dtype_is_float(operand->dtype)) ||
        !take_parameter(rewriter, &found, found.zero, depth, &side->zero) ||
        !take_parameter(rewriter, &found, found.scale, depth, &side->scale))
        return false;
    Prim *zero = side->zero, *levels = found.levels;
    if (zero && (!dtype_is_narrow_integer(zero->dtype) || (found.is_padded && !extent_is(zero->count, 1))))
        return false;
    if (zero && found.is_padded && zero->dtype != levels->dtype) /* The levels could not hold it. */
        return false;
    zero = zero ? build_cast(graph, zero, I32) : build_integer(graph, I32, 0);
    if (levels->dtype != dtype) {
        zero = with_integer(graph, OP_ADD, zero, dtype == U8 ? 128 : -128);
        levels = with_integer(graph, OP_BIT_XOR, build_cast(graph, levels, dtype), dtype == U8 ? 128 : -128);
    }
    Prim *fill = found.is_padded ? build_cast(graph, build_reshape(graph, zero, &(Extents){0}), dtype) : NULL;
    side->bytes = viewed(graph, &found, levels, fill);
    side->zero = prim_is_evaluable(zero) && magnitude_bound(zero) == 0 ? NULL : zero;
    return true;
}

/* ---- Whole words */

/* Adds zeros at the end of an axis. A convolution's channels are padded before its window slides. */
static Prim *pad_axis(Graph *graph, Prim *x, int axis, Extent added) {
    bool passes =
        axis == x->shape.rank - 1 &&
        (x->kind == PRIM_WINDOW
             ? x->window.axis + 2 * x->window.count <= axis
             : x->kind == PRIM_PAD && extent_same(x->shape.dims[axis], x->inputs[0]->shape.dims[axis]));
    Extent before[MAX_RANK] = {{0}}, after[MAX_RANK] = {{0}};
    if (!passes) {
        after[axis] = added;
        return build_pad(graph, x, before, after, build_integer(graph, x->dtype, 0));
    }
    Prim *inner = pad_axis(graph, x->inputs[0], x->inputs[0]->shape.rank - 1, added);
    if (x->kind == PRIM_WINDOW)
        return build_window(graph, inner, &x->window);
    for (int i = 0; i < axis; i++)
        after[i] = extent_sub(extent_sub(x->shape.dims[i], inner->shape.dims[i]), x->before[i]);
    return build_pad(graph, inner, x->before, after, x->inputs[1]);
}

static Prim *multiply_bytes(Graph *graph, const Prim *prim, Prim *a, Prim *b) {
    Extent last = a->shape.dims[a->shape.rank - 1];
    Extent added = extent_sub(extent_round_up(last, WORD_BYTES), last);
    if (!extent_is(added, 0)) {
        a = pad_axis(graph, a, a->shape.rank - 1, added);
        b = pad_axis(graph, b, prim->contraction.batch + prim->contraction.depth - 1, added);
    }
    return build_byte_contraction(graph, prim, a, b);
}

/* ---- The other terms */

/* A value with an operand's axes, and none along the depth, given the result's axes. */
static Prim *in_result(Graph *graph, const Prim *prim, int operand, Prim *x) {
    if (!x || !x->shape.rank)
        return x;
    Contraction axes = prim->contraction;
    Extents shape = prim->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        bool is_column = axis >= axes.batch + axes.rows, is_own = axis < axes.batch || is_column == operand;
        shape.dims[axis] =
            is_own ? x->shape.dims[is_column ? axis - axes.rows + axes.depth : axis] : fixed(1);
    }
    return build_reshape(graph, x, &shape);
}

static Prim *sum_of(Graph *graph, const Prim *prim, int operand, const Side *side, Axes depth) {
    return in_result(graph, prim, operand,
                     build_reduce(graph, OP_ADD, build_cast(graph, side->bytes, I32), depth));
}

static Prim *joined_scale(Graph *graph, const Prim *prim, const Side *sides) {
    Prim *scale = NULL;
    for (int i = 0; i < 2; i++) {
        Prim *own = sides[i].scale ? build_cast(graph, in_result(graph, prim, i, sides[i].scale), F32) : NULL;
        scale = scale && own ? build_binary(graph, OP_MUL, scale, own) : own ? own : scale;
    }
    return scale;
}

/* Two activations stay floats, as that keeps an attention in one kernel. */
static bool may_use_bytes(const Rewriter *rewriter, const Prim *prim, Extent depth) {
    const PlanOptions *options = rewriter->context->options;
    Contraction axes = prim->contraction;
    if (!extent_is_fixed(depth) || !prim->inputs[0]->shape.rank ||
        typical_count(extents_span(&prim->shape, axes.batch + axes.rows, axes.columns)) < FEWEST_COLUMNS)
        return false;
    if (!dtype_is_float(prim->dtype))
        return prim->dtype == I32 && !is_byte_contraction(prim);
    NodeOptions hinted = options_at(rewriter->context, prim);
    return hinted.level != LEVEL_NONE && !hinted.keeps_float && !options->exact && prim->inputs[1]->known &&
           depth.constant <= LONGEST_EXACT_DEPTH;
}

Prim *rewrite_integer_contraction(Rewriter *rewriter, Prim *prim) {
    if (prim->kind != PRIM_CONTRACT)
        return NULL;
    Graph *graph = rewriter->graph;
    Contraction axes = prim->contraction;
    Axes depths[] = {axes_run(axes.batch + axes.rows, axes.depth), axes_run(axes.batch, axes.depth)};
    Extent depth = axes_span(&prim->inputs[0]->shape, depths[0]);
    Side sides[2];
    if (!may_use_bytes(rewriter, prim, depth) ||
        !take_side(rewriter, prim->inputs[0], depths[0], U8, &sides[0]) ||
        !take_side(rewriter, prim->inputs[1], depths[1], I8, &sides[1]))
        return NULL;

    /* These are built first, as an epilogue reads only what comes before its contraction. */
    Prim *zero_a = in_result(graph, prim, 0, sides[0].zero),
         *zero_b = in_result(graph, prim, 1, sides[1].zero);
    Prim *by_column =
        zero_a ? build_binary(graph, OP_MUL, zero_a, sum_of(graph, prim, 1, &sides[1], depths[1])) : NULL;
    Prim *by_row = zero_b ? sum_of(graph, prim, 0, &sides[0], depths[0]) : NULL;
    if (by_row && zero_a)
        by_row = build_binary(graph, OP_SUB, by_row, with_integer(graph, OP_MUL, zero_a, depth.constant));
    by_row = by_row ? build_binary(graph, OP_MUL, by_row, zero_b) : NULL;
    Prim *scale = joined_scale(graph, prim, sides);

    Prim *sums = multiply_bytes(graph, prim, sides[0].bytes, sides[1].bytes);
    info_of(rewriter, sums)->rules |= RULE_BIT(RULE_INTEGER);
    sums = by_column ? build_binary(graph, OP_SUB, sums, by_column) : sums;
    sums = by_row ? build_binary(graph, OP_SUB, sums, by_row) : sums;
    if (scale)
        sums = build_binary(graph, OP_MUL, build_cast(graph, sums, F32), scale);
    return build_cast(graph, sums, prim->dtype);
}
