/* Running sums. Each worker loops over a row of its own. */
#include "fusion/schedule/hooks.h"
#include "fusion/schedule/row_tiles.h"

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
}

static double estimate(const LoopNest *nest, const Tiling *tiling) {
    return row_tile_seconds(nest->target, tiling, 1, row_work(nest));
}

static void instantiate(CodeBuilder *builder) {
    const FusionGroup *group = builder->nest->group;
    DType dtype = group->anchor->dtype;
    builder->code->compute = builder->code->accumulator = dtype;
    builder->code->operations = group->anchor->count;
    define_vectors(builder, nest_columns(builder->nest), 1);
    Coords position = row_and_column(builder, 1);
    Scope scope = open_scope(builder);
    const Expr *operands[3] = {expr_parameter(builder->algebra, dtype, SLOT_TOTAL, 0, false),
                               value_at(&scope, group->anchor->inputs[0], &position)};
    const Expr *total = checked_apply(&scope, OP_ADD, dtype, operands, NULL);
    add_case(builder, add_scalar_hook(builder, &accumulate_hook), &scope, total, NULL, 0);
    add_epilogue_case(builder, add_scalar_hook(builder, &store_hook), group, &position);
}

const Variant scan_variant = {"scan",
                              {TEMPLATE_SCAN, .works_by_rows = true, .shares_launch = true},
                              .supports = supports,
                              .candidates = candidates,
                              .estimate = estimate,
                              .instantiate = instantiate};
