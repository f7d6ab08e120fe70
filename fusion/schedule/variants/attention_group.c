/* Flash attention by a work-group, with a team of workers for each query. */
#include "fusion/schedule/attention.h"

enum { TEAM = 16 };

static int queries_at_once(const Target *target) {
    return target->workers / TEAM;
}

/* The queries, a chunk of keys or of values, and the scores between them. */
static int64_t scratch_floats(const Target *target, const Heads *heads, int64_t keys) {
    int64_t queries = queries_at_once(target);
    return queries * (round_up(heads->depth, 4) + 4) +
           keys * (round_up(max64(heads->depth, heads->columns), 4) + 4) + queries * (keys + 1);
}

static bool supports(const LoopNest *nest) {
    if (nest->group->kind != TEMPLATE_ATTENTION || !target_cooperates(nest->target))
        return false;
    Heads heads = heads_of(nest->group);
    return 4 * scratch_floats(nest->target, &heads, TEAM) <= nest->target->on_chip_bytes;
}

static void candidates(const LoopNest *nest, TileBudget budget, Candidates *found) {
    Heads heads = heads_of(nest->group);
    int64_t chunk = clamp64(floor_power_of_two(2 * typical_count(heads.keys) - 1), TEAM, 4 * (int64_t)TEAM);
    while (chunk > TEAM && 4 * scratch_floats(nest->target, &heads, chunk) > budget.room_bytes)
        chunk /= 2;
    Tiling tiling = {budget.block ? budget.block : min64(queries_at_once(nest->target), typical_rows(nest)),
                     heads.heads, .lanes = 1, .chunk_depth = chunk,
                     .scratch_floats = scratch_floats(nest->target, &heads, chunk)};
    if (4 * tiling.scratch_floats <= budget.room_bytes)
        add_candidate(found, tiling);
}

static double estimate(const LoopNest *nest, const Tiling *tiling) {
    int at_once = queries_at_once(nest->target);
    return attention_seconds(nest, tiling, at_once, at_once * 0.75);
}

static void instantiate(CodeBuilder *builder) {
    define_number(builder, "TEAM", TEAM);
    instantiate_attention(builder, true);
}

const Variant attention_group_variant = {"attention_group",    ATTENTION_TRAITS,
                                         .supports = supports, .candidates = candidates,
                                         .estimate = estimate, .instantiate = instantiate};
