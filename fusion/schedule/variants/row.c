/* Reductions with the lanes along what is reduced: softmax and the normalisations. */
#include "fusion/schedule/reduction.h"
#include "fusion/schedule/row_tiles.h"

enum { USUAL_SUB_GROUP = 16 }; /* A smaller team seldom holds a whole one. */

static const ReductionHooks hooks = {{"accumulate",
                                      RESULT_ACCUMULATOR,
                                      {SLOT_LEVEL, SLOT_TOTAL, SLOT_ROW, SLOT_TAP, SLOT_ROW_SUMS},
                                      SLOT_LEVEL},
                                     {"store_sums", RESULT_NONE, {SLOT_ROW, SLOT_ROW_SUMS}},
                                     {"store", RESULT_NONE, {SLOT_ROW, SLOT_TAP, SLOT_ROW_SUMS}},
                                     SLOT_ROW_SUMS};

static bool supports(const LoopNest *nest) {
    return nest->group->kind == TEMPLATE_ROW;
}

static double passes(const FusionGroup *group) {
    return group->reductions.count + 0.5;
}

static double vector_work(const FusionGroup *group) {
    return passes(group) * fused_work(group) / 2;
}

static void add_team(const LoopNest *nest, TileBudget budget, int team, int lanes, Candidates *found) {
    Tiling tiling = tile_rows_by_teams(nest, budget, team);
    tiling.lanes = lanes;
    tiling.part_size = typical_count(vector_count(tap_count(nest->group), lanes));
    tiling.scratch_floats = team > 1 ? nest->target->workers * accumulator_words(nest->group) : 0;
    if (team < 2 * tiling.part_size && 4 * tiling.scratch_floats <= budget.room_bytes)
        add_candidate(found, tiling);
}

/* A large team fills a GPU that has few rows, and a small one spends less on combining each level. Narrower
 * vectors give each row a whole work-group where wide ones would not, but they cannot be read from images. */
static void add_teams(const LoopNest *nest, TileBudget budget, int lanes, Candidates *found) {
    const Target *target = nest->target;
    add_team(nest, budget, 1, lanes, found);
    bool is_alone =
        budget.block == 1 && extent_is(nest->rows, 1); /* In a chain, which has barriers anyway. */
    if (!found->count || !(is_alone || may_gain_from_barriers(nest, &found->tilings[0])))
        return;
    for (int team = 2; team <= target->workers; team *= 2)
        add_team(nest, budget, team, lanes, found);
    if (lanes > 1 && found->tilings[found->count - 1].team < target->workers &&
        !target->device.prefers_images)
        add_team(nest, budget, target->workers, lanes / 2, found);
}

static void candidates(const LoopNest *nest, TileBudget budget, Candidates *found) {
    int lanes = lanes_for(nest->target, tap_count(nest->group));
    if (target_cooperates(nest->target)) {
        add_teams(nest, budget, lanes, found);
        return;
    }
    Tiling tiling = tile_rows_of_vectors(nest, budget, vector_count(tap_count(nest->group), lanes),
                                         vector_work(nest->group), false);
    tiling.lanes = lanes;
    add_candidate(found, tiling);
}

/* A bit for each level that has this operation. */
static int levels_with(const FusionGroup *group, ScalarOp op) {
    int levels = 0;
    for (int i = 0; i < group->reductions.count; i++)
        levels |= (group->reductions.items[i]->reduce.op == op) << i;
    return levels;
}

static bool uses_sub_groups(const LoopNest *nest, int team) {
    const FusionGroup *group = nest->group;
    return nest->target->device.has_sub_groups && team >= USUAL_SUB_GROUP &&
           dtype_is_float(group->anchor->dtype) && group->anchor->dtype != F64 &&
           (levels_with(group, OP_ADD) | levels_with(group, OP_MAX)) == (1 << group->reductions.count) - 1;
}

/* A team combines its scalars in one or two rounds of up to 16. Sub-groups do the first without local memory.
 */
static double combining_work(const LoopNest *nest, int team) {
    double first = team > 1 ? exchange_work((double)min64(team, 16) / 4) : 0;
    return (uses_sub_groups(nest, team) ? first / 2 : first) +
           (team > 16 ? exchange_work(team / 16.0 / 4) : 0);
}

static double estimate(const LoopNest *nest, const Tiling *tiling) {
    const FusionGroup *group = nest->group;
    const Target *target = nest->target;
    if (!target_cooperates(target))
        return row_tile_seconds(target, tiling, tiling->part_size, vector_work(group));
    int64_t run =
        (int64_t)(tiling->team < tiling->part_size ? tiling->team : target->workers) * tiling->lanes;
    return row_tile_seconds(target, tiling, tiling->part_size,
                            vector_work(group) + passes(group) * access_work(run)) +
           row_tile_seconds(target, tiling, 1, group->reductions.count * combining_work(nest, tiling->team));
}

static void instantiate(CodeBuilder *builder) {
    const LoopNest *nest = builder->nest;
    Extent taps = tap_count(nest->group);
    int lanes = builder->tiling->lanes;
    define_vectors(builder, taps, lanes);
    define_number(builder, "TEAM", builder->tiling->team);
    define_number(builder, "USES_SUB_GROUPS", uses_sub_groups(nest, builder->tiling->team));
    if (uses_sub_groups(nest, builder->tiling->team))
        define_number(builder, "MAXIMUM_LEVELS", levels_with(nest->group, OP_MAX));
    instantiate_reduction(builder, &hooks, NULL, NULL, vector_index(builder->algebra, SLOT_TAP, taps, lanes));
    EACH(Hook *, hook, builder->code->hooks)
        (*hook)->positions = (*hook)->spec == &hooks.store_sums ? nest->rows : extent_mul(nest->rows, taps);
}

const Variant row_variant = {"row",
                             {TEMPLATE_ROW, .works_by_rows = true, .shares_launch = true},
                             .supports = supports,
                             .candidates = candidates,
                             .estimate = estimate,
                             .streamed_bytes = operand_bytes,
                             .instantiate = instantiate};
