/* A map through a tile of local memory, where cooperating workers would otherwise scatter their loads or
 * their stores. */
#include "fusion/schedule/hooks.h"
#include "fusion/schedule/row_tiles.h"

enum { SIDE = 32 };

static const HookSpec load_hook = {"load", RESULT_OPERAND, {SLOT_ROW, SLOT_COLUMN}};
static const HookSpec store_hook = {"store", RESULT_NONE, {SLOT_ROW, SLOT_COLUMN, SLOT_VALUE}};

/* The columns run along the axis in which the loads are dense. */
static void analyse(LoopNest *nest, Arena *arena) {
    (void)arena;
    const FusionGroup *group = nest->group;
    Axes columns = AXIS(group->source_axis);
    nest->axes = (LoopAxes){0, axes_run(0, group->space.rank) & ~columns, columns};
    nest->rows = axes_span(&group->space, nest->axes.rows);
}

static bool store_is_dense_along_rows(const LoopNest *nest) {
    Arena *scratch = nest->fusion->scratch;
    Algebra *algebra = nest->fusion->context->algebra;
    const Hook *store = generate_code(scratch, scratch, nest, &(Tiling){0})->hooks.items[1];
    const Index *address = store->cases.items[0].effects.items[0].index;
    int64_t values[MAX_VARIABLES] = {0}, origin = index_evaluate(algebra, address, values, extent_typical);
    values[SLOT_ROW] = SIDE / 4 - 1;
    return index_evaluate(algebra, address, values, extent_typical) - origin == values[SLOT_ROW];
}

static bool supports(const LoopNest *nest) {
    const FusionGroup *group = nest->group;
    if (group->kind != TEMPLATE_MAP || !target_cooperates(nest->target) || group->source_axis < 0 ||
        group->stores.count != 1 || !dtype_is_float(group->stores.items[0].prim->dtype) ||
        group->stores.items[0].prim->dtype == F64)
        return false;
    LoopNest split = *nest;
    analyse(&split, NULL);
    return min64(typical_rows(&split), typical_count(nest_columns(&split))) >= SIDE / 2 &&
           store_is_dense_along_rows(&split);
}

static void candidates(const LoopNest *nest, TileBudget budget, Candidates *found) {
    (void)budget;
    add_candidate(found, (Tiling){SIDE, vector_count(nest_columns(nest), SIDE), .lanes = 1,
                                  .scratch_floats = (int64_t)SIDE * (SIDE + 1)});
}

static double estimate(const LoopNest *nest, const Tiling *tiling) {
    return operation_seconds(nest->target, (double)(tiling->block * SIDE) * fused_work(nest->group));
}

static void instantiate(CodeBuilder *builder) {
    const FusionGroup *group = builder->nest->group;
    const Store *store = &group->stores.items[0];
    builder->code->operations = extent_affine(extents_count(&group->space), count_maps(group), 0);
    define_number(builder, "SIDE", SIDE);
    define_extent(builder, "COLUMNS", nest_columns(builder->nest));
    Coords position = row_and_column(builder, 1);
    Scope scope = open_scope(builder);
    scope_enter(&scope, &position);
    add_case(builder, add_scalar_hook(builder, &load_hook), &scope, store_at(&scope, store).value, NULL, 0);
    scope_define(&scope, store->prim,
                 expr_parameter(builder->algebra, store->prim->dtype, SLOT_VALUE, 0, false));
    scope.checks.count = 0;
    add_case(builder, add_scalar_hook(builder, &store_hook), &scope, NULL, store, 1);
}

const Variant transpose_variant = {"transpose",
                                   {TEMPLATE_TRANSPOSE, .shares_launch = true},
                                   .supports = supports,
                                   .analyse = analyse,
                                   .candidates = candidates,
                                   .estimate = estimate,
                                   .instantiate = instantiate};
