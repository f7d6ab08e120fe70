/* Attention for a few queries, by one work-item, with the lanes along each head and then along the keys. A
 * part is a run of query heads that share their keys and values, so it loads each of those once. */
#include "fusion/schedule/attention.h"

enum { MOST_QUERIES = 3, MAX_SHARING = 8, CHUNK = 64 };

static const HookSpec early_hooks[] = {
    {"early_key", RESULT_OPERAND, {SLOT_OUTER, SLOT_BATCH, SLOT_KEY, SLOT_DEPTH}, .repeats_loads = true},
    {"early_value", RESULT_OPERAND, {SLOT_OUTER, SLOT_BATCH, SLOT_KEY, SLOT_COLUMN}, .repeats_loads = true}};

static const HookSpec is_early_hook = {
    "is_early", RESULT_TEST, {SLOT_OUTER, SLOT_BATCH, SLOT_KEY}, .repeats_loads = true};

/* More queries fill the lanes of attention_private. */
static bool supports(const LoopNest *nest) {
    return nest->group->kind == TEMPLATE_ATTENTION && nest->target->has_lanes_along_queries &&
           typical_count(heads_of(nest->group).queries) <= MOST_QUERIES;
}

/* Of a head's keys (0) or values (1), at the parameters `key` and `depth`. */
static Coords any_element(const LoopNest *nest, int which, const Index *head) {
    Algebra *algebra = nest->fusion->context->algebra;
    Heads heads = heads_of(nest->group);
    return attended_coords(algebra, nest->group, which, head, slot_index(algebra, SLOT_KEY, heads.keys),
                           slot_index(algebra, SLOT_DEPTH, fixed(which ? heads.columns : heads.depth)));
}

/* Whether keys and values are the same for each run of `count` heads. */
static bool is_shared_by(const LoopNest *nest, const Heads *heads, int count) {
    Algebra *algebra = nest->fusion->context->algebra;
    Extent runs;
    if (!extent_divides(fixed(count), heads->heads, &runs))
        return false;
    const Index *head = index_add(algebra, slot_index(algebra, SLOT_X, fixed(count)),
                                  slot_index(algebra, SLOT_BATCH, runs), fixed(count));
    Scope probe = scope_probe(nest->fusion, nest->fusion->scratch, nest->group);
    Variables used = 0;
    for (int i = 0; i < 2; i++) {
        Coords coords = any_element(nest, i, head);
        used |= value_at(&probe, attended_prim(nest->group, i), &coords)->variables;
    }
    return !probe.illegal && !(used & VARIABLE(SLOT_X));
}

/* The rows of the register tile are the heads of a part. */
static void candidates(const LoopNest *nest, TileBudget budget, Candidates *found) {
    const Target *target = nest->target;
    Heads heads = heads_of(nest->group);
    int lanes = dividing_lanes(target, fixed(heads.depth));
    int64_t vectors = ceil_div(heads.columns, lanes_for(target, fixed(heads.columns)));
    for (int count = MAX_SHARING; count; count--) {
        if (count > 1 && !is_shared_by(nest, &heads, count))
            continue;
        int64_t passes = ceil_div(vectors, target->accumulators / count);
        add_candidate(found, (Tiling){.block = budget.block ? budget.block : 1,
                                      .parts = extent_exact_div(heads.heads, fixed(count)),
                                      .lanes = lanes,
                                      .tile_rows = count,
                                      .tile_vectors = (int)ceil_div(vectors, passes),
                                      .chunk_depth = CHUNK,
                                      .private_floats = count * (heads.depth + 2 * heads.columns + CHUNK +
                                                                 (int64_t)lanes * (lanes + 3))});
    }
}

static double estimate(const LoopNest *nest, const Tiling *tiling) {
    enum { SOFTMAX_WORK = 48 };
    Heads heads = heads_of(nest->group);
    double keys = (double)(tiling->block * typical_count(heads.keys));
    double floats = (double)(heads.depth + heads.columns);
    return operation_seconds(nest->target,
                             keys * tiling->tile_rows * (floats + SOFTMAX_WORK) / tiling->lanes) +
           transfer_seconds(nest->target, keys * 4 * floats);
}

/* Where keys are concatenated or padded, most come before the first seam: the past of a cache. Loads that are
 * known to lie there need no guard. */
static Extent early_keys(const GroupCode *code, Extent keys) {
    Extent early = keys;
    EACH(Hook *, hook, code->hooks)
        EACH(const Expr *, load, (*hook)->loads)
            for (const Guard *guard = (*load)->guard; guard; guard = guard->outer) {
                const Index *index = guard->index;
                Extent stride, end = extent_affine(index->constant, 1, 1);
                if (index->variables == VARIABLE(SLOT_KEY) && index_stride(index, SLOT_KEY, &stride) &&
                    extent_is(stride, -1) && extent_always_le(end, early) &&
                    2 * extent_typical(end) >= extent_typical(keys))
                    early = end;
            }
    return early;
}

/* Adds hooks that need no choice among loads, and the test of the keys that they serve. Returns whether there
 * are other keys. */
static bool add_early_hooks(CodeBuilder *builder, AttentionLanes lanes) {
    Algebra *algebra = builder->algebra;
    const FusionGroup *group = builder->nest->group;
    Extent keys = heads_of(group).keys, early = early_keys(builder->code, keys);
    const Guard *before_seam = NULL;
    guard_within(algebra, &before_seam, slot_index(algebra, SLOT_KEY, keys), early);
    const Expr *is_early = expr_test(algebra, before_seam);
    for (int i = 0; i < 2; i++) {
        /* An update that differs within a head cannot be told by the key alone. */
        Scope probe = scope_probe(builder->nest->fusion, builder->scratch, group),
              scope = open_scope(builder);
        Coords coords = any_element(builder->nest, i, slot_index(algebra, SLOT_BATCH, heads_of(group).heads));
        probe.ignores_updates = true;
        value_at(&probe, attended_prim(group, i), &coords);
        scope.ignores_updates =
            probe.clear_of_updates && !(probe.clear_of_updates->variables & VARIABLE(SLOT_DEPTH));
        add_attended_hook(builder, &scope, &early_hooks[i], i, early, i ? lanes.columns : lanes.depth);
        if (scope.ignores_updates)
            is_early = expr_apply(algebra, OP_AND, BOOL, is_early, probe.clear_of_updates, NULL);
    }
    add_case(builder, add_scalar_hook(builder, &is_early_hook), NULL, is_early, NULL, 0);
    return is_early->kind != EXPR_LITERAL;
}

static void instantiate(CodeBuilder *builder) {
    const Tiling *tiling = builder->tiling;
    AttentionLanes lanes = {tiling->lanes, attention_lanes(builder).columns, 1, tiling->lanes};
    define_number(builder, "TILE_ROWS", tiling->tile_rows);
    define_number(builder, "TILE_VECTORS", tiling->tile_vectors);
    instantiate_attention(builder, lanes);
    define_number(builder, "HAS_SEAM", add_early_hooks(builder, lanes));
}

const Variant attention_decode_variant = {"attention_decode",   ATTENTION_TRAITS,
                                          .supports = supports, .candidates = candidates,
                                          .estimate = estimate, .instantiate = instantiate};
