/* Attention: contract, maps, softmax, contract. It is found in the primitives, so the softmax may be one node
 * or many, and whatever lies between the first contraction and the softmax (scale, mask, bias) becomes the
 * score hook. */
#include "fusion/eval/folding.h"
#include "fusion/fuse/rule.h"

enum {
    MAX_INSIDE = 48,
    MAX_SIDE_OPERANDS = 4, /* Of the maps, not counting scalars. */
    MAX_HEAD_SIZE = 512,
};

/* The prims that would exist only inside the kernel. */
typedef struct Match {
    const Fusion *fusion;
    Attention attention;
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

static Extent last_extent(const Prim *prim) {
    return prim->shape.rank ? prim->shape.dims[prim->shape.rank - 1] : fixed(1);
}

/* Reshapes and changes of precision alter nothing that matters here. */
static Prim *skip_reshapes_and_casts(Match *match, Prim *prim) {
    while (!match->too_large &&
           (prim->kind == PRIM_RESHAPE || (is_map(prim, OP_CAST) && dtype_is_float(prim->inputs[0]->dtype))))
        prim = take(match, prim)->inputs[0];
    return prim;
}

static bool reduces_rows_of(const Prim *reduce, ScalarOp op, const Prim *x) {
    return reduce->kind == PRIM_REDUCE && reduce->reduce.op == op && reduce->inputs[0] == x &&
           reduce->reduce.axes == AXIS(x->shape.rank - 1);
}

/* For `x op broadcast(reduce(x))` along the last axis, gives x. */
static Prim *match_row_step(Match *match, Prim *map, ScalarOp op, ScalarOp reduction) {
    if (!is_map(map, op) || map->inputs[1]->kind != PRIM_BROADCAST ||
        !reduces_rows_of(map->inputs[1]->inputs[0], reduction, map->inputs[0]))
        return NULL;
    take(match, take(match, map->inputs[1])->inputs[0]);
    return take(match, map)->inputs[0];
}

/* For x divided by its rows' sums, or multiplied by their reciprocals, gives x. */
static Prim *match_normalising(Match *match, Prim *map) {
    for (int side = 0; side < 2 && is_map(map, OP_MUL); side++) {
        Prim *x = map->inputs[side], *spread = map->inputs[1 - side];
        Prim *inverse = spread->kind == PRIM_BROADCAST ? spread->inputs[0] : NULL;
        double one;
        if (!inverse || !is_map(inverse, OP_DIV) || !uniform_value(inverse->inputs[0], &one) || one != 1 ||
            !reduces_rows_of(inverse->inputs[1], OP_ADD, x))
            continue;
        take(match, map);
        take(match, spread);
        take(match, take(match, inverse)->inputs[1]);
        return x;
    }
    return match_row_step(match, map, OP_DIV, OP_ADD);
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
    return skip_reshapes_and_casts(match, prim->inputs[2]);
}

static Extent span(const Prim *contract, int first, int count) {
    return extents_span(&contract->shape, first, count);
}

static bool is_head_size(Extent size) {
    return extent_is_fixed(size) && size.constant <= MAX_HEAD_SIZE;
}

static Extent depth_of(const Prim *contract) {
    return extents_span(&contract->inputs[1]->shape, contract->contraction.batch,
                        contract->contraction.depth);
}

static bool can_be_product(const Prim *first, const Prim *second) {
    Contraction a = first->contraction, b = second->contraction;
    return extent_same(span(first, 0, a.batch), span(second, 0, b.batch)) &&
           extent_same(span(first, a.batch, a.rows), span(second, b.batch, b.rows)) &&
           is_head_size(depth_of(first));
}

/* Whether `prim` is made from the product by maps and reshapes. The first contraction that fits is the
 * product. */
static bool trace_score(Match *match, Prim *prim, const Prim *second, Attention *attention, int *budget) {
    if (is_inside(match, prim))
        return true;
    if (--*budget < 0 || prim->known || node_of(match->fusion, prim)->state == NODE_IN_ATTENTION)
        return false;
    bool traced = false;
    if (prim->kind == PRIM_CONTRACT) {
        traced = !attention->product && !match->fusion->attention[prim->id].attention &&
                 can_be_product(prim, second);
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
        if (uses != uses_of(match->fusion, prim)->count)
            return false;
    }
    return true;
}

/* Whether the left operand is a softmax along what is summed. It need not subtract its maximum. */
static bool match_softmax(Match *match, const Prim *second, Attention *attention) {
    Prim *weights = skip_nan_guard(match, skip_reshapes_and_casts(match, second->inputs[0]), attention);
    Prim *powers = match_normalising(match, weights);
    if (!powers || !is_map(powers, OP_EXP) || !extent_same(last_extent(powers), depth_of(second)))
        return false;
    Prim *exponent = take(match, powers)->inputs[0], *score = match_row_step(match, exponent, OP_SUB, OP_MAX);
    attention->score = score ? score : exponent;
    return true;
}

/* ---- The rule */

static bool matches(const Fusion *fusion, Merge *merge) {
    if (merge->prim->kind != PRIM_CONTRACT)
        return false;
    Match *match = merge->findings = NEW(fusion->scratch, Match);
    match->fusion = fusion;
    return match_softmax(match, merge->prim, &match->attention);
}

static const char *legality(const Fusion *fusion, Merge *merge) {
    Match *match = merge->findings;
    Prim *second = merge->prim;
    Contraction axes = second->contraction;
    int budget = MAX_INSIDE;
    if (!trace_score(match, match->attention.score, second, &match->attention, &budget))
        return "it is no attention, as the scores are not maps of one product with heads of up to 512";
    for (int i = 0; i < match->count; i++)
        if (level_at(fusion->context, match->inside[i]) == LEVEL_NONE &&
            match->inside[i]->source != second->source)
            return "fusion is off for one of the attention's nodes";
    if (match->too_large || match->side_operands > MAX_SIDE_OPERANDS)
        return "as attention, its scores' expression would be too large";
    if (!is_closed(match, second))
        return "attention never stores its scores or weights, and they are needed elsewhere";
    if (!is_head_size(span(second, axes.batch + axes.rows, axes.columns)) ||
        !fusion->estimator->attention_fits(fusion->estimator, second, &match->attention))
        return "as attention, its heads would not fit on chip";
    return NULL;
}

static const char *profit(const Fusion *fusion, Merge *merge) {
    enum { SHORT_SCORES = 1 << 22 }; /* Few enough that tuning may try storing them. */
    const Match *match = merge->findings;
    if (merge->level != LEVEL_AUTO || typical_count(match->attention.score->count) > SHORT_SCORES ||
        decide_to_fuse(fusion->context, prim_subject(TEMPLATE_ATTENTION, merge->prim), "attention", true))
        return NULL;
    return "tuning found it faster with the scores stored";
}

/* Where the lanes lie along the queries, a mask that is stored should have the queries innermost. */
static void mark_masks(Fusion *fusion, const Match *match, const Prim *map) {
    for (int i = 0; i < map->input_count; i++) {
        const Prim *mask =
            map->inputs[i]->kind == PRIM_BROADCAST ? map->inputs[i]->inputs[0] : map->inputs[i];
        if (!is_inside(match, mask) && mask->shape.rank >= 2 &&
            long_axes(&mask->shape) & AXIS(mask->shape.rank - 2))
            fusion->attention[mask->id].is_mask = true;
    }
}

/* The cache that keys or values are views of, if it is an input with something appended, or with one position
 * overwritten; else NULL. */
static const Prim *updated_cache(const Prim *prim) {
    double factor;
    while (prim_is_view(prim) || is_map(prim, OP_CAST) ||
           (is_map(prim, OP_MUL) && uniform_value(prim->inputs[1], &factor)))
        prim = prim->inputs[0];
    if (prim->kind == PRIM_CONCAT)
        return prim->input_count == 2 && prim->inputs[0]->kind == PRIM_INPUT ? prim : NULL;
    if (prim->kind != PRIM_SCATTER || !extent_is(prim->inputs[1]->shape.dims[prim->gather.axis], 1))
        return NULL;
    const Prim *base = prim->inputs[0];
    bool is_padded = base->kind == PRIM_PAD && base->inputs[1]->known;
    return (is_padded ? base->inputs[0] : base)->kind == PRIM_INPUT ? prim : NULL;
}

/* For one token, a launch that only stores its key and value costs more than computing them twice. The
 * indices of scatters are further operands, and count among the side operands. */
static void forward_caches(const Match *match, const Prim *second, Attention *attention) {
    Contraction axes = second->contraction;
    const Prim *caches[] = {updated_cache(attention->product->inputs[1]), updated_cache(second->inputs[1])};
    const Prim *indices[2] = {NULL};
    for (int i = 0; i < 2; i++)
        indices[i] = caches[i] && caches[i]->kind == PRIM_SCATTER ? caches[i]->inputs[2] : NULL;
    int operands = match->side_operands + (indices[0] != NULL) + (indices[1] && indices[1] != indices[0]);
    for (int i = 0; i < 2 && operands <= MAX_SIDE_OPERANDS; i++)
        attention->forwarded[i] = typical_count(span(second, axes.batch, axes.rows)) == 1 ? caches[i] : NULL;
}

static void commit(Fusion *fusion, Merge *merge) {
    const Match *match = merge->findings;
    Attention *attention = arena_copy(fusion->context->arena, &match->attention, sizeof *attention);
    for (int i = 0; i < match->count; i++) {
        Prim *prim = match->inside[i];
        node_of(fusion, prim)->state = NODE_IN_ATTENTION;
        PUSH(fusion->context->arena, attention->inside, prim);
        if (prim->kind == PRIM_MAP && fusion->context->target->has_lanes_along_queries)
            mark_masks(fusion, match, prim);
    }
    /* Only a work-item of its own can take the old keys by a simpler path than the new one. */
    if (fusion->context->target->has_lanes_along_queries)
        forward_caches(match, merge->prim, attention);
    fusion->attention[merge->prim->id].attention = attention;
}

const FusionRule attention_rule = {PHASE_PATTERN, matches, legality, profit, commit};
