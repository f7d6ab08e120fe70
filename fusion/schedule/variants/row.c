/* Reductions with the lanes along what is reduced: softmax and the normalisations. */
#include "fusion/schedule/reduction.h"
#include "fusion/schedule/row_tiles.h"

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

/* A worker of a team takes several vectors, as it pays once for combining each level. */
static int vectors_per_step(const Target *target) {
    return target_cooperates(target) ? 4 : 1;
}

static double step_work(const LoopNest *nest) {
    double passes = nest->group->reductions.count + 0.5;
    return vectors_per_step(nest->target) * passes * fused_work(nest->group) / 2;
}

static void candidates(const LoopNest *nest, TileBudget budget, Candidates *found) {
    int lanes = lanes_for(nest->target, tap_count(nest->group));
    Extent steps = vector_count(vector_count(tap_count(nest->group), lanes), vectors_per_step(nest->target));
    Tiling tiling = tile_rows_of_vectors(nest, budget, steps, step_work(nest), false);
    tiling.lanes = lanes;
    tiling.scratch_floats = tiling.team > 1 ? 2 * nest->target->workers : 0; /* Room for an i64 each. */
    add_candidate(found, tiling);
}

static double estimate(const LoopNest *nest, const Tiling *tiling) {
    return row_tile_seconds(nest->target, tiling, tiling->part_size, step_work(nest));
}

static void instantiate(CodeBuilder *builder) {
    const LoopNest *nest = builder->nest;
    Extent taps = tap_count(nest->group);
    int lanes = builder->tiling->lanes;
    define_vectors(builder, taps, lanes);
    instantiate_reduction(builder, &hooks, NULL, vector_index(builder->algebra, SLOT_TAP, taps, lanes));
    EACH(Hook *, hook, builder->code->hooks)
        (*hook)->positions = (*hook)->spec == &hooks.store_sums ? nest->rows : extent_mul(nest->rows, taps);
}

const Variant row_variant = {"row",
                             {TEMPLATE_ROW, .works_by_rows = true, .shares_launch = true},
                             .supports = supports,
                             .candidates = candidates,
                             .estimate = estimate,
                             .instantiate = instantiate};
