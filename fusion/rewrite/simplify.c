#include "fusion/rewrite/simplify.h"

#include <float.h>
#include <math.h>

#include "fusion/eval/evaluate.h"
#include "fusion/eval/folding.h"
#include "fusion/ir/coords.h"

static bool is_float_map(const Prim *prim, ScalarOp op) {
    return prim->kind == PRIM_MAP && prim->op == op && dtype_is_float(prim->dtype);
}

/* ---- Algebra */

static Prim *small_power(Graph *graph, Prim *x, double exponent) {
    if (exponent == 1)
        return x;
    if (exponent == -1)
        return build_binary(graph, OP_DIV, build_real(graph, x->dtype, 1), x);
    if (exponent == 0.5) { /* pow() gives +0 for -0, and +inf for -inf. */
        Prim *is_least = build_binary(graph, OP_EQUAL, x, build_real(graph, x->dtype, -INFINITY));
        Prim *root = build_unary(graph, OP_ABS, build_unary(graph, OP_SQRT, x));
        return build_select(graph, is_least, build_real(graph, x->dtype, INFINITY), root);
    }
    if (exponent != 2 && exponent != 3 && exponent != 4)
        return NULL;
    Prim *square = build_binary(graph, OP_MUL, x, x);
    return exponent == 2 ? square : build_binary(graph, OP_MUL, square, exponent == 3 ? x : square);
}

Prim *rewrite_algebra(Rewriter *rewriter, Prim *prim) {
    Graph *graph = rewriter->graph;
    double value;
    if (prim->kind != PRIM_MAP || prim->input_count != 2 || !dtype_is_float(prim->dtype) ||
        !uniform_value(prim->inputs[1], &value))
        return NULL;
    Prim *x = prim->inputs[0];
    if (prim->op == OP_POW)
        return small_power(graph, x, value);
    if ((prim->op == OP_MUL || prim->op == OP_DIV) && value == 1)
        return x;
    /* A mean stays a division, so that the mean of equal values is that value. */
    bool invertible = prim->dtype == F32 && fabs(value) >= FLT_MIN && fabs(1 / value) >= FLT_MIN;
    if (prim->op == OP_DIV && invertible && !rewriter->is_rounding_sensitive && x->kind != PRIM_REDUCE)
        return build_binary(graph, OP_MUL, x, build_real(graph, F32, 1 / value));
    return NULL;
}

/* ---- concat(a, b, c) is concat(concat(a, b), c) where that exists, so that a and b are stored once. */

Prim *rewrite_concat_prefix(Rewriter *rewriter, Prim *prim) {
    if (prim->kind != PRIM_CONCAT || prim->input_count < 3)
        return NULL;
    Prim *joined = prim->inputs[0];
    int next = 1;
    for (; next < prim->input_count - 1; next++) {
        Extents shape = joined->shape;
        shape.dims[prim->axis] =
            extent_add(shape.dims[prim->axis], prim->inputs[next]->shape.dims[prim->axis]);
        Prim draft;
        prim_draft(&draft, PRIM_CONCAT, prim->dtype, &shape);
        draft.axis = prim->axis;
        Prim *longer = prim_find(rewriter->graph, &draft, (Prim *[]){joined, prim->inputs[next]}, 2);
        if (!longer)
            break;
        joined = longer;
    }
    if (next == 1)
        return NULL;
    int count = prim->input_count - next + 1;
    Prim **parts =
        arena_copy(rewriter->graph->arena, prim->inputs + next - 1, (size_t)count * sizeof(Prim *));
    parts[0] = joined;
    return build_concat(rewriter->graph, parts, count, prim->axis);
}

/* ---- Folding: (contract(a, w) + b) * s + t is contract(a, w * s) + (b * s + t), worked out in double. */

/* A contraction's result, perhaps with a constant added, that nothing else uses. */
typedef struct Affine {
    Prim *contract, *viewed, *bias;
    Prim *views[MAX_VIEWS];
    int view_count;
} Affine;

/* For a map of a constant and something else, gives the latter. */
static Prim *other_operand(Rewriter *rewriter, const Prim *map, Prim **constant) {
    int which = info_of(rewriter, map->inputs[0])->is_folded ? 0 : 1;
    *constant = map->inputs[which];
    return info_of(rewriter, *constant)->is_folded ? map->inputs[1 - which] : NULL;
}

static bool match_affine(Rewriter *rewriter, Prim *x, Affine *affine) {
    if (!x || info_of(rewriter, x)->uses > 1)
        return false;
    affine->viewed = is_float_map(x, OP_ADD) ? other_operand(rewriter, x, &affine->bias) : x;
    if (!affine->viewed)
        return false;
    affine->contract = peel_views(affine->viewed, affine->views, &affine->view_count);
    for (int i = 0; i < affine->view_count; i++)
        if (info_of(rewriter, affine->views[i])->uses > 1)
            return false;
    return affine->contract->kind == PRIM_CONTRACT && info_of(rewriter, affine->contract)->uses <= 1;
}

static Prim *unbroadcast(Prim *prim) {
    return prim->kind == PRIM_BROADCAST ? prim->inputs[0] : prim;
}

static bool all_finite(Arena *arena, const Prim *prim) {
    int64_t count = extent_number(prim->count);
    float *values = NEW_N(arena, float, count);
    evaluate_into(prim, F32, values);
    for (int64_t i = 0; i < count; i++)
        if (!isfinite(values[i]))
            return false;
    return true;
}

/* The scale as it applies to the contraction's weights; NULL if it varies along the rows. */
static Prim *scale_for_weights(Rewriter *rewriter, const Affine *affine, Prim *scale) {
    Graph *graph = rewriter->graph;
    Algebra *algebra = rewriter->context->algebra;
    const Prim *contract = affine->contract;
    Contraction axes = contract->contraction;
    Coords coords = coords_of_axes(algebra, &contract->shape);
    for (int i = affine->view_count - 1; i >= 0; i--)
        coords = coords_forward(algebra, affine->views[i], &coords);
    if (scale->kind == PRIM_BROADCAST)
        coords = coords_backward(algebra, scale, &coords);
    scale = unbroadcast(scale);
    const Index *position = coords_position(algebra, &coords, &scale->shape, ~0U);
    Axes rows = axes_run(axes.batch, axes.rows);
    if (position->variables & rows || position->is_symbolic || !all_finite(graph->arena, scale))
        return NULL;

    Shape list = {1, {extent_number(axes_span(&contract->shape, ~rows))}};
    int32_t *picks = NEW_N(graph->arena, int32_t, list.dims[0]);
    for (int64_t i = 0; i < list.dims[0]; i++) {
        int64_t values[MAX_VARIABLES] = {0}, rest = i;
        for (int axis = contract->shape.rank - 1; axis >= 0; axis--) {
            int64_t extent = rows & AXIS(axis) ? 1 : extent_number(contract->shape.dims[axis]);
            values[axis] = rest % extent;
            rest /= extent;
        }
        picks[i] = (int32_t)index_evaluate(algebra, position, values, extent_now);
    }
    Extents shape = contract->inputs[1]->shape;
    for (int i = 0; i < axes.depth; i++)
        shape.dims[axes.batch + i] = fixed(1);
    Prim *flat = build_reshape(graph, scale, &(Extents){1, {scale->count}});
    return build_reshape(graph, build_gather(graph, flat, build_constant(graph, I32, &list, picks), 0, false),
                         &shape);
}

/* Do not fold if the scaled weights would overflow or underflow. */
static bool stays_in_range(const Prim *weights, const Prim *scale) {
    double largest = magnitude_bound(weights) * magnitude_bound(scale);
    return largest <= FLT_MAX && (largest == 0 || largest >= FLT_MIN / FLT_EPSILON);
}

static Prim *fold_scale(Rewriter *rewriter, const Affine *affine, Prim *scale) {
    Graph *graph = rewriter->graph;
    Prim *contract = affine->contract, *weights = contract->inputs[1];
    Prim *factors = is_plain_weight(rewriter, weights) ? scale_for_weights(rewriter, affine, scale) : NULL;
    if (!factors || !stays_in_range(weights, scale))
        return NULL;
    int source = graph->source;
    graph->source = contract->source;
    Prim *operands[] = {contract->inputs[0], build_binary(graph, OP_MUL, weights, factors)};
    contract = build_like(graph, contract, operands);
    info_of(rewriter, contract)->rules |= RULE_BIT(RULE_FOLD);
    Prim *result = apply_views(graph, contract, affine->views, affine->view_count);
    graph->source = source;
    if (!affine->bias)
        return result;
    return build_binary(graph, OP_ADD, result,
                        build_binary(graph, OP_MUL, unbroadcast(affine->bias), unbroadcast(scale)));
}

Prim *rewrite_fold(Rewriter *rewriter, Prim *prim) {
    Graph *graph = rewriter->graph;
    Affine affine = {0};
    Prim *constant;
    if (prim->dtype != F32 || !(is_float_map(prim, OP_MUL) || is_float_map(prim, OP_ADD)) ||
        !match_affine(rewriter, other_operand(rewriter, prim, &constant), &affine))
        return NULL;
    if (level_at(rewriter->context, affine.contract) == LEVEL_NONE)
        return NULL;
    if (prim->op == OP_MUL)
        return fold_scale(rewriter, &affine, constant);
    if (!affine.bias || rewriter->is_rounding_sensitive ||
        !extents_same(&unbroadcast(affine.bias)->shape, &unbroadcast(constant)->shape))
        return NULL;
    return build_binary(graph, OP_ADD, affine.viewed,
                        build_binary(graph, OP_ADD, unbroadcast(affine.bias), unbroadcast(constant)));
}
