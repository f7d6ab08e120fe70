/* Running sums and products. Each worker loops over a row of its own, or on a GPU a team of workers shares
 * one. */
#include "fusion/schedule/hooks.h"
#include "fusion/schedule/row_tiles.h"

enum {
    RUN = 4,     /* The neighbouring columns that a worker of a team takes in each step. */
    SEGMENT = 8, /* The workers whose totals are added up first; also the smallest team. */
};

static const HookSpec accumulate_hook = {
    "accumulate", RESULT_ACCUMULATOR, {SLOT_ROW, SLOT_COLUMN, SLOT_TOTAL}};
static const HookSpec store_hook = {"store", RESULT_NONE, {SLOT_ROW, SLOT_COLUMN, SLOT_VALUE}};

static bool supports(const LoopNest *nest) {
    return nest->group->kind == TEMPLATE_SCAN;
}

static double row_work(const LoopNest *nest) {
    return (double)typical_count(nest_columns(nest)) * fused_work(nest->group);
}

static void candidates(const LoopNest *nest, TileBudget budget, Candidates *found) {
    Tiling tiling = tile_rows_of_vectors(nest, budget, fixed(1), row_work(nest), false);
    tiling.lanes = 1;
    add_candidate(found, tiling);
    int workers = nest->target->workers;
    if (workers < SEGMENT || !may_gain_from_barriers(nest, &tiling))
        return;
    for (int team = SEGMENT; team <= workers && team * RUN < 2 * typical_count(nest_columns(nest));
         team *= 2) {
        tiling = tile_rows_by_teams(nest, budget, team);
        tiling.lanes = 1;
        tiling.scratch_floats = (workers + workers / SEGMENT) * accumulator_words(nest->group);
        if (4 * tiling.scratch_floats <= budget.room_bytes)
            add_candidate(found, tiling);
    }
}

/* Along the last axis a team's accesses are neighbours in memory; along another, those of different rows are.
 */
static double column_work(const LoopNest *nest, int team) {
    bool is_last = nest->axes.columns & AXIS(last_long_axis(&nest->group->space));
    return fused_work(nest->group) + 2 * access_work(is_last ? team : nest->target->workers / team);
}

static double estimate(const LoopNest *nest, const Tiling *tiling) {
    if (!target_cooperates(nest->target))
        return row_tile_seconds(nest->target, tiling, 1, row_work(nest));
    int team = tiling->team, run = team > 1 ? RUN : 1;
    double exchanges = team > 1 ? exchange_work(SEGMENT / 4.0) + exchange_work(2.0 * team / SEGMENT / 4) : 0;
    return row_tile_seconds(nest->target, tiling, ceil_div(typical_count(nest_columns(nest)), run),
                            run * column_work(nest, team) + exchanges);
}

static void instantiate(CodeBuilder *builder) {
    const FusionGroup *group = builder->nest->group;
    DType dtype = group->anchor->dtype;
    builder->code->compute = builder->code->accumulator = dtype;
    builder->code->operations = group->anchor->count;
    define_vectors(builder, nest_columns(builder->nest), 1);
    define_number(builder, "MULTIPLIES", group->anchor->scan.op == OP_MUL);
    define_number(builder, "TEAM", builder->tiling->team);
    if (builder->tiling->team > 1) {
        define_number(builder, "RUN", RUN);
        define_number(builder, "SEGMENT", SEGMENT);
        define_extent(builder, "STEPS",
                      vector_count(nest_columns(builder->nest), builder->tiling->team * RUN));
    }
    Coords position = row_and_column(builder, 1);
    Scope scope = open_scope(builder);
    const Expr *operands[3] = {expr_parameter(builder->algebra, dtype, SLOT_TOTAL, 0, false),
                               value_at(&scope, group->anchor->inputs[0], &position)};
    const Expr *total = checked_apply(&scope, group->anchor->scan.op, dtype, operands, NULL);
    add_case(builder, add_scalar_hook(builder, &accumulate_hook), &scope, total, NULL, 0);
    add_epilogue_case(builder, add_scalar_hook(builder, &store_hook), group, &position);
}

const Variant scan_variant = {"scan",
                              {TEMPLATE_SCAN, .works_by_rows = true, .shares_launch = true},
                              .supports = supports,
                              .candidates = candidates,
                              .estimate = estimate,
                              .streamed_bytes = operand_bytes,
                              .instantiate = instantiate};
