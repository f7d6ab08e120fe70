/* Attention: contract, maps, softmax, contract. It is found in the primitives, so any spelling will do, and
 * whatever lies between the first contraction and the softmax (scale, mask, bias) becomes the score hook. */
#include "fusion/rules/forming.h"

enum {
    MAX_INSIDE = 48,
    MAX_SIDE_OPERANDS = 4, /* Of the maps, not counting scalars. */
    MAX_HEAD_SIZE = 512,
};

/* The prims that would exist only inside the kernel. */
typedef struct Match {
    const Planner *planner;
    Prim *inside[MAX_INSIDE];
    int count, side_operands;
    bool too_large;
} Match;

static bool is_inside(const Match *match, const Prim *prim) {
    for (int i = 0; i < match->count; i++)
        if (match->inside[i] == prim)
            return true;
    return false;
}

static Prim *take(Match *match, Prim *prim) {
    if (match->count == MAX_INSIDE)
        match->too_large = true;
    else if (!is_inside(match, prim))
        match->inside[match->count++] = prim;
    return prim;
}

static bool is_map(const Prim *prim, ScalarOp op) {
    return prim->kind == PRIM_MAP && prim->op == op;
}

static int64_t last_extent(const Prim *prim) {
    return prim->shape.rank ? prim->shape.dims[prim->shape.rank - 1] : 1;
}

/* Reshapes and changes of precision alter nothing that matters here. */
static Prim *skip_plumbing(Match *match, Prim *prim) {
    while (!match->too_large &&
           (prim->kind == PRIM_RESHAPE || (is_map(prim, OP_CAST) && dtype_is_float(prim->inputs[0]->dtype))))
        prim = take(match, prim)->inputs[0];
    return prim;
}

/* For `x op broadcast(reduce(x))` along the last axis, gives x. */
static Prim *match_row_step(Match *match, Prim *map, ScalarOp op, ScalarOp reduction) {
    if (!is_map(map, op) || map->inputs[1]->kind != PRIM_BROADCAST)
        return NULL;
    Prim *x = take(match, map)->inputs[0], *reduce = take(match, map->inputs[1])->inputs[0];
    if (reduce->kind != PRIM_REDUCE || reduce->reduce.op != reduction || reduce->inputs[0] != x ||
        reduce->reduce.axes != AXIS(x->shape.rank - 1))
        return NULL;
    take(match, reduce);
    return x;
}

/* Exporters guard a row that is masked whole with where(isnan(p), 0, p). */
static Prim *skip_nan_guard(Match *match, Prim *prim, Attention *attention) {
    if (!is_map(prim, OP_SELECT) || !is_map(prim->inputs[0], OP_IS_NAN) ||
        prim->inputs[0]->inputs[0] != prim->inputs[2])
        return prim;
    double fill;
    if (!uniform_value(prim->inputs[1], &fill) || fill != 0)
        return prim;
    attention->nan_to_zero = true;
    take(match, take(match, prim)->inputs[0]);
    return skip_plumbing(match, prim->inputs[2]);
}

static int64_t span(const Prim *contract, int first, int count) {
    return shape_span(&contract->shape, first, count);
}

static bool can_be_product(const Prim *first, const Prim *second) {
    Contraction a = first->contraction, b = second->contraction;
    return span(first, 0, a.batch) == span(second, 0, b.batch) &&
           span(first, a.batch, a.rows) == span(second, b.batch, b.rows) &&
           first->inputs[0]->count / span(first, 0, a.batch + a.rows) <= MAX_HEAD_SIZE;
}

/* Whether `prim` is made from the product by maps and reshapes; which is the first fitting one found. */
static bool trace_score(Match *match, Prim *prim, const Prim *second, Attention *attention, int *budget) {
    if (is_inside(match, prim))
        return true;
    if (--*budget < 0 || prim->known || role_of(match->planner, prim)->in_attention)
        return false;
    bool traced = false;
    if (prim->kind == PRIM_CONTRACT) {
        traced =
            !attention->product && !role_of(match->planner, prim)->attention && can_be_product(prim, second);
        attention->product = traced ? prim : attention->product;
    } else if (prim->kind == PRIM_MAP || prim->kind == PRIM_RESHAPE) {
        int sides = 0;
        for (int i = 0; i < prim->input_count; i++) {
            double value;
            bool from_product = trace_score(match, prim->inputs[i], second, attention, budget);
            sides += !from_product && !uniform_value(prim->inputs[i], &value);
            traced |= from_product;
        }
        match->side_operands += traced ? sides : 0;
    }
    if (traced)
        take(match, prim);
    return traced;
}

/* Nothing outside may need what is never stored. */
static bool is_closed(const Match *match, const Prim *second) {
    for (int i = 0; i < match->count; i++) {
        const Prim *prim = match->inside[i];
        int uses = prim == second->inputs[0];
        for (int j = 0; j < match->count; j++)
            for (int k = 0; k < match->inside[j]->input_count; k++)
                uses += match->inside[j]->inputs[k] == prim;
        if (uses != role_of(match->planner, prim)->uses)
            return false;
    }
    return true;
}

static bool match_attention(Match *match, Prim *second, Attention *attention) {
    Contraction axes = second->contraction;
    int64_t keys = second->inputs[0]->count / span(second, 0, axes.batch + axes.rows);
    Prim *weights = skip_nan_guard(match, skip_plumbing(match, second->inputs[0]), attention);
    Prim *powers = match_row_step(match, weights, OP_DIV, OP_ADD);
    if (!powers || !is_map(powers, OP_EXP) || last_extent(powers) != keys)
        return false;
    attention->score = match_row_step(match, take(match, powers)->inputs[0], OP_SUB, OP_MAX);
    int budget = MAX_INSIDE;
    return attention->score && trace_score(match, attention->score, second, attention, &budget) &&
           !match->too_large && match->side_operands <= MAX_SIDE_OPERANDS && is_closed(match, second) &&
           span(second, axes.batch + axes.rows, axes.columns) <= MAX_HEAD_SIZE;
}

/* A core lays its lanes along the queries, so a mask that is stored should have them innermost. */
static void note_masks(Planner *planner, const Match *match, const Prim *prim) {
    for (int i = 0; i < prim->input_count && prim->kind == PRIM_MAP && planner->schedule->overlaps; i++) {
        const Prim *mask =
            prim->inputs[i]->kind == PRIM_BROADCAST ? prim->inputs[i]->inputs[0] : prim->inputs[i];
        if (!is_inside(match, mask) && mask->shape.rank >= 2 && mask->shape.dims[mask->shape.rank - 2] > 1)
            role_of(planner, mask)->is_read_down = true;
    }
}

void find_attention(Planner *planner) {
    if (!rule_enabled(planner, RULE_ATTENTION))
        return;
    EACH(Prim *, each, planner->live) {
        Prim *second = *each;
        Match match = {planner};
        Attention attention = {0};
        if (second->kind != PRIM_CONTRACT || role_of(planner, second)->folded ||
            !match_attention(&match, second, &attention) || !attention_fits(planner, second, &attention))
            continue;
        for (int i = 0; i < match.count; i++) {
            role_of(planner, match.inside[i])->in_attention = true;
            PUSH(planner->arena, attention.inside, match.inside[i]);
            note_masks(planner, &match, match.inside[i]);
        }
        role_of(planner, second)->attention = arena_copy(planner->arena, &attention, sizeof attention);
    }
}
