/* The families that go element by element: map, transpose and scan. */
#include "fusion/schedule/schedule.h"

static Tiling tile_map(Planner *planner, Stage *stage, Frame frame) {
    int lanes = lanes_for(planner, stage_columns(stage));
    Tiling tiling = tile_rows_of_vectors(planner, stage, frame, ceil_div(stage_columns(stage), lanes),
                                         fused_work(stage), true);
    tiling.lanes = lanes;
    return tiling;
}

static Coords row_and_column(Planner *planner, const Stage *stage, int lanes) {
    return stage_position(planner, stage, NULL, slot_index(planner, SLOT_ROW, stage_rows(stage)),
                          vector_index(planner, SLOT_COLUMN, stage_columns(stage), lanes));
}

static void instantiate_map(Planner *planner, Stage *stage) {
    const Tiling *tiling = &stage->tiling;
    stage->template_name = "map";
    stage->flops = (double)shape_count(&stage->space) * count_maps(stage);
    define_vectors(planner, stage, stage_columns(stage), tiling->lanes);
    define_number(planner, stage, "TEAM", tiling->team);
    define_extent(planner, stage, "PART_VECTORS", tiling->part_size);
    bool is_short = tiling->team == 1 && tiling->parts == 1 && tiling->lanes < 4 && tiling->part_size <= 4;
    define_number(planner, stage, "SHORT_ROW", is_short ? tiling->part_size : 0);
    Coords position = row_and_column(planner, stage, tiling->lanes);
    add_epilogue_case(planner, add_hook(planner, stage, "store", "int row, int column", tiling->lanes), stage,
                      &position);
}

const FamilyInfo map_family = {"map", tile_map, instantiate_map};

static bool is_linear(const Index *index, const Guard *guard) {
    int64_t stride;
    Variables along = VARIABLE(SLOT_COLUMN) | VARIABLE(SLOT_LANE);
    return index_stride(index, SLOT_COLUMN, &stride) && index_stride(index, SLOT_LANE, &stride) &&
           !(guard && guard->variables & along);
}

static bool columns_are_linear(const Stage *stage) {
    const Hook *hook = stage->hooks.items[0];
    EACH(const Expr *, load, hook->loads)
        if (!is_linear((*load)->index, (*load)->guard))
            return false;
    EACH(Effect, effect, hook->cases.items[0].effects)
        if (!is_linear(effect->index, NULL))
            return false;
    return true;
}

static void split_at(Planner *planner, Stage *stage, Axes columns) {
    stage->column_axes = columns;
    stage->row_axes = axes_run(0, stage->space.rank) & ~columns;
    instantiate_stage(planner, stage, tile_map(planner, stage, (Frame){0}));
}

/* Columns take in earlier axes only if the lanes lie along the last. */
static bool columns_may_grow(const Stage *stage) {
    return axes_span(&stage->space, ~(2 * stage->inner_axes - 1)) == 1;
}

/* The longer the rows, the fewer the index calculations; so contiguous tensors become one row. */
void choose_map_columns(Planner *planner, Stage *stage) {
    int rank = stage->space.rank;
    for (int first = 0; columns_may_grow(stage) && AXIS(first) < stage->inner_axes; first++) {
        if (stage->space.dims[first] == 1)
            continue;
        split_at(planner, stage, axes_run(first, rank - first));
        if (columns_are_linear(stage))
            return;
    }
    split_at(planner, stage, stage->inner_axes);
}

bool map_adopt_rows(Planner *planner, Stage *stage, int64_t rows) {
    int rank = stage->space.rank;
    for (int first = 0; columns_may_grow(stage) && AXIS(first) <= stage->inner_axes; first++) {
        if (shape_span(&stage->space, 0, first) == rows) {
            split_at(planner, stage, axes_run(first, rank - first));
            return true;
        }
    }
    return false;
}

/* ---- Transposition, where cooperating workers would otherwise scatter their loads or their stores. */

enum { TRANSPOSE_SIDE = 32 };

static bool should_turn(Planner *planner, Stage *stage) {
    if (planner->schedule->workers == 1 || stage->source_axis < 0 || stage->stores.count != 1 ||
        !dtype_is_float(stage->stores.items[0].prim->dtype))
        return false;
    split_at(planner, stage, AXIS(stage->source_axis));
    const Index *address = stage->hooks.items[0]->cases.items[0].effects.items[0].index;
    int64_t values[MAX_VARIABLES] = {0}, origin = index_evaluate(planner->algebra, address, values);
    values[SLOT_ROW] = TRANSPOSE_SIDE / 4 - 1;
    return min64(stage_rows(stage), stage_columns(stage)) >= TRANSPOSE_SIDE / 2 &&
           index_evaluate(planner->algebra, address, values) - origin == values[SLOT_ROW];
}

void choose_map(Planner *planner, Stage *stage) {
    if (should_turn(planner, stage))
        stage->family = STAGE_TRANSPOSE;
    else
        choose_map_columns(planner, stage);
}

static Tiling tile_transpose(Planner *planner, Stage *stage, Frame frame) {
    (void)frame;
    return (Tiling){TRANSPOSE_SIDE, ceil_div(stage_columns(stage), TRANSPOSE_SIDE),
                    (int64_t)TRANSPOSE_SIDE * (TRANSPOSE_SIDE + 1),
                    operation_seconds(planner, TRANSPOSE_SIDE * TRANSPOSE_SIDE * fused_work(stage)),
                    .lanes = 1};
}

static void instantiate_transpose(Planner *planner, Stage *stage) {
    stage->template_name = "transpose";
    stage->flops = (double)shape_count(&stage->space) * count_maps(stage);
    define_number(planner, stage, "SIDE", TRANSPOSE_SIDE);
    define_extent(planner, stage, "COLUMNS", stage_columns(stage));
    Coords position = row_and_column(planner, stage, 1);
    Scope scope = scope_open(planner, stage);
    scope_enter(&scope, &position);
    const Store *store = &stage->stores.items[0];
    add_case(planner, add_hook(planner, stage, "load", "int row, int column", 1), &scope,
             store_at(&scope, store).value, NULL, 0);
    scope_define(&scope, store->prim, expr_parameter(planner->algebra, store->prim->dtype, "value", false));
    scope.checks.count = 0;
    add_case(planner, add_hook(planner, stage, "store", "int row, int column, float value", 1), &scope, NULL,
             store, 1);
}

const FamilyInfo transpose_family = {"transpose", tile_transpose, instantiate_transpose};

/* ---- Scan: each worker walks a row of its own. */

static Tiling tile_scan(Planner *planner, Stage *stage, Frame frame) {
    double work = (double)stage_columns(stage) * fused_work(stage);
    return tile_rows_of_vectors(planner, stage, frame, 1, work, false);
}

static void instantiate_scan(Planner *planner, Stage *stage) {
    stage->template_name = "scan";
    stage->flops = (double)stage->anchor->count;
    define_text(planner, stage, "TYPE",
                compute_type(stage->anchor->dtype, planner->options->device.has_int64));
    define_vectors(planner, stage, stage_columns(stage), 1);
    Coords position = row_and_column(planner, stage, 1);
    Scope scope = scope_open(planner, stage);
    DType dtype = stage->anchor->dtype;
    const Expr *operands[3] = {expr_parameter(planner->algebra, dtype, "total", false),
                               value_at(&scope, stage->anchor->inputs[0], &position)};
    const Expr *total = checked_apply(&scope, OP_ADD, dtype, operands, NULL);
    add_case(planner, add_hook(planner, stage, "accumulate", "int row, int column, TYPE total", 1), &scope,
             total, NULL, 0);
    add_epilogue_case(planner, add_hook(planner, stage, "store", "int row, int column, TYPE value", 1), stage,
                      &position);
}

const FamilyInfo scan_family = {"scan", tile_scan, instantiate_scan};
