/* Greedy suppression of overlapping boxes. An owner takes a row, and holds the boxes kept in its workspace.
 */
#include "fusion/ir/loops.h"
#include "fusion/schedule/row_tiles.h"
#include "fusion/schedule/workspace.h"

enum { SIDES = 4, MOST_AT_ONCE = 32 };

static const HookSpec order_hook = {"order", RESULT_ACCUMULATOR, {SLOT_ROW, SLOT_COLUMN}};
static const HookSpec side_hook = {"side", RESULT_OPERAND, {SLOT_LEVEL, SLOT_ROW, SLOT_COLUMN}, SLOT_LEVEL};
static const HookSpec threshold_hook = {"threshold", RESULT_OPERAND};
static const HookSpec limit_hook = {"limit", RESULT_ACCUMULATOR};
static const HookSpec store_hook = {"store", RESULT_NONE, {SLOT_ROW, SLOT_COLUMN, SLOT_VALUE}};

static bool supports(const LoopNest *nest) {
    return nest->group->kind == TEMPLATE_SUPPRESS;
}

static Extent candidates_of(const LoopNest *nest) {
    return nest->group->anchor->inputs[SUPPRESS_ORDER]->shape.dims[1];
}

/* The room for each side of the boxes kept. A vector may start at the last box. */
static Extent capacity_of(const LoopNest *nest, int lanes) {
    return extent_affine(nest_columns(nest), 1, lanes - 1);
}

/* A work-group also has a word for each worker, and a word and a box for each candidate at hand. */
static Extent workspace_count(const LoopNest *nest, int lanes) {
    int64_t shared = target_cooperates(nest->target) ? nest->target->workers + (SIDES + 1) * MOST_AT_ONCE : 0;
    return extent_affine(capacity_of(nest, lanes), SIDES, shared);
}

static double row_work(const LoopNest *nest) {
    return (double)typical_count(candidates_of(nest)) * (double)typical_count(nest_columns(nest));
}

static void candidates(const LoopNest *nest, TileBudget budget, Candidates *found) {
    Tiling tiling = {1, fixed(1), .lanes = target_cooperates(nest->target) ? 1 : nest->target->lanes};
    add_candidate(found, with_workspace(nest, budget, tiling, workspace_count(nest, tiling.lanes)));
}

static double estimate(const LoopNest *nest, const Tiling *tiling) {
    return operation_seconds(nest->target, SIDES * row_work(nest) / tiling->lanes);
}

static Coords along_row(const CodeBuilder *builder, const Prim *matrix) {
    return (Coords){2,
                    {slot_index(builder->algebra, SLOT_ROW, builder->nest->rows),
                     slot_index(builder->algebra, SLOT_COLUMN, matrix->shape.dims[1])}};
}

static void instantiate(CodeBuilder *builder) {
    const LoopNest *nest = builder->nest;
    Prim *const *operands = nest->group->anchor->inputs;
    int lanes = builder->tiling->lanes;
    builder->code->accumulator = I32;
    define_number(builder, "LANES", lanes);
    define_number(builder, "AT_ONCE", min64(nest->target->workers, MOST_AT_ONCE));
    define_extent(builder, "CANDIDATES", candidates_of(nest));
    define_extent(builder, "WANTED", nest_columns(nest));
    define_extent(builder, "CAPACITY", capacity_of(nest, lanes));
    define_workspace(builder, workspace_count(nest, lanes), 1);
    Coords position = along_row(builder, operands[SUPPRESS_ORDER]);
    add_load_hook(builder, &order_hook, 1, fixed(1), operands[SUPPRESS_ORDER], &position);
    position = along_row(builder, operands[SUPPRESS_SIDES]);
    Hook *hook = add_scalar_hook(builder, &side_hook);
    for (int side = 0; side < SIDES; side++) {
        Scope scope = open_scope(builder);
        add_case(builder, hook, &scope, value_at(&scope, operands[SUPPRESS_SIDES + side], &position), NULL,
                 0);
    }
    add_load_hook(builder, &threshold_hook, 1, fixed(1), operands[SUPPRESS_THRESHOLD], &(Coords){0});
    add_load_hook(builder, &limit_hook, 1, fixed(1), operands[SUPPRESS_LIMIT], &(Coords){0});
    position = row_and_column(builder, 1);
    add_epilogue_case(builder, add_scalar_hook(builder, &store_hook), nest->group, &position);
}

const Variant suppress_variant = {"suppress",           {TEMPLATE_SUPPRESS, .shares_launch = true},
                                  .supports = supports, .candidates = candidates,
                                  .estimate = estimate, .instantiate = instantiate};
