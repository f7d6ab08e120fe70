/* Flash attention by one work-item, with the lanes along the queries. */
#include "fusion/schedule/attention.h"

enum { BLOCKED_KEYS = 64, LIGHT_KEYS = 16, MAX_TILE_ROWS = 8, FEWEST_QUERIES_TO_SKIP = 4 };

/* The template's arrays: queries, scores and results, and copies of values and of a few keys. */
static int64_t private_floats(const Target *target, const Heads *heads, int64_t queries) {
    int64_t copies = target->blocks_operands ? BLOCKED_KEYS * heads->columns + MAX_TILE_ROWS * heads->depth
                                             : heads->columns;
    return queries * (heads->depth + BLOCKED_KEYS + round_up(heads->columns, MAX_TILE_ROWS)) + copies;
}

static bool supports(const LoopNest *nest) {
    const Target *target = nest->target;
    if (nest->group->kind != TEMPLATE_ATTENTION || target_cooperates(target))
        return false;
    Heads heads = heads_of(nest->group);
    return 4 * (heads.depth + 2 * heads.columns + LIGHT_KEYS) <= target->on_chip_bytes;
}

static void candidates(const LoopNest *nest, TileBudget budget, Candidates *found) {
    const Target *target = nest->target;
    Heads heads = heads_of(nest->group);
    Tiling tiling = {.parts = heads.heads,
                     .lanes = 1,
                     .tile_rows = target->accumulators >= 24 ? MAX_TILE_ROWS : 4,
                     .tile_vectors = 1,
                     .chunk_depth = LIGHT_KEYS};
    if (target->blocks_operands) {
        tiling.lanes = (int)floor_power_of_two(min64(target->lanes, typical_count(heads.queries)));
        tiling.tile_vectors =
            typical_count(heads.queries) > tiling.lanes && target->accumulators >= 12 ? 2 : 1;
        tiling.chunk_depth = BLOCKED_KEYS;
    }
    int64_t at_once = (int64_t)tiling.lanes * tiling.tile_vectors;
    tiling.private_floats = private_floats(target, &heads, at_once);
    tiling.block = budget.block ? budget.block : min64(at_once, typical_rows(nest));
    add_candidate(found, tiling);
}

static double estimate(const LoopNest *nest, const Tiling *tiling) {
    return attention_seconds(nest, tiling, (int64_t)tiling->lanes * tiling->tile_vectors,
                             tiling->tile_vectors);
}

static void instantiate(CodeBuilder *builder) {
    bool copies = builder->nest->target->blocks_operands;
    define_number(builder, "COPIES", copies);
    define_number(builder, "TILE_ROWS", builder->tiling->tile_rows);
    define_number(builder, "TILE_VECTORS", builder->tiling->tile_vectors);
    AttentionLanes lanes =
        copies ? attention_lanes(builder) : (AttentionLanes){1, 1, builder->tiling->lanes, 1};
    bool can_skip = instantiate_attention(builder, lanes);
    /* A skipped key is still read once, to look for NaN and infinity, which pays only for many queries. */
    define_number(builder, "SKIPS", can_skip && lanes.queries >= FEWEST_QUERIES_TO_SKIP);
}

const Variant attention_private_variant = {"attention_private",  ATTENTION_TRAITS,
                                           .supports = supports, .candidates = candidates,
                                           .estimate = estimate, .instantiate = instantiate};
