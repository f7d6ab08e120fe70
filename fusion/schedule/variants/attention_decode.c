/* Attention for a few queries, by one work-item, with the lanes along each head and then along the keys. A
 * part is a run of query heads that share their keys and values, so it loads each of those once. */
#include "fusion/schedule/attention.h"

enum { MOST_QUERIES = 3, MAX_SHARING = 8, CHUNK = 64 };

static const HookSpec early_hooks[] = {
    {"early_key", RESULT_OPERAND, {SLOT_OUTER, SLOT_BATCH, SLOT_KEY, SLOT_DEPTH}, .repeats_loads = true},
    {"early_value", RESULT_OPERAND, {SLOT_OUTER, SLOT_BATCH, SLOT_KEY, SLOT_COLUMN}, .repeats_loads = true}};

/* More queries fill the lanes of attention_private. */
static bool supports(const LoopNest *nest) {
    return nest->group->kind == TEMPLATE_ATTENTION && nest->target->has_lanes_along_queries &&
           typical_count(heads_of(nest->group).queries) <= MOST_QUERIES;
}

/* Whether keys and values are the same for each run of `count` heads. */
static bool is_shared_by(const LoopNest *nest, const Heads *heads, int count) {
    Algebra *algebra = nest->fusion->context->algebra;
    Extent runs;
    if (!extent_divides(fixed(count), heads->heads, &runs))
        return false;
    const Index *head = index_add(algebra, slot_index(algebra, SLOT_X, fixed(count)),
                                  slot_index(algebra, SLOT_BATCH, runs), fixed(count));
    Scope probe = scope_probe(nest->fusion, nest->fusion->scratch, NULL);
    Variables used = 0;
    for (int i = 0; i < 2; i++) {
        Coords coords =
            attended_coords(algebra, nest->group, i, head, slot_index(algebra, SLOT_KEY, heads->keys),
                            slot_index(algebra, SLOT_DEPTH, fixed(i ? heads->columns : heads->depth)));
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

static void instantiate(CodeBuilder *builder) {
    const Tiling *tiling = builder->tiling;
    Extent keys = heads_of(builder->nest->group).keys;
    AttentionLanes lanes = {tiling->lanes, attention_lanes(builder).columns, 1, tiling->lanes};
    define_number(builder, "TILE_ROWS", tiling->tile_rows);
    define_number(builder, "TILE_VECTORS", tiling->tile_vectors);
    instantiate_attention(builder, lanes);
    Extent early = early_keys(builder->code, keys);
    define_number(builder, "HAS_SEAM", !extent_same(early, keys));
    define_extent(builder, "EARLY_KEYS", early);
    for (int i = 0; i < 2; i++)
        add_attended_hook(builder, &early_hooks[i], i, early, i ? lanes.columns : lanes.depth);
}

const Variant attention_decode_variant = {"attention_decode",   ATTENTION_TRAITS,
                                          .supports = supports, .candidates = candidates,
                                          .estimate = estimate, .instantiate = instantiate};
