/* Recurrences. An owner takes a few rows through all the steps, and keeps their states in its workspace. */
#include "fusion/ir/loops.h"
#include "fusion/schedule/packing.h"
#include "fusion/schedule/row_tiles.h"
#include "fusion/schedule/workspace.h"

enum { MOST_ROWS = 4, MOST_VECTORS = 8, SHORTEST_SLICE = 8 };

/* `level` is the phase for the weights. Otherwise it is a state, or after the states the factor. `outer` is
 * the step. */
static const HookSpec weights_hook = {
    "weights", RESULT_OPERAND, {SLOT_LEVEL, SLOT_TILE, SLOT_DEPTH, SLOT_X, SLOT_COLUMN}, SLOT_LEVEL};
static const HookSpec initial_hook = {
    "initial", RESULT_OPERAND, {SLOT_LEVEL, SLOT_ROW, SLOT_COLUMN}, SLOT_LEVEL};
static const HookSpec cell_hook = {
    "cell", RESULT_OPERAND, {SLOT_LEVEL, SLOT_OUTER, SLOT_ROW, SLOT_COLUMN, SLOT_SUMS}, SLOT_LEVEL};
static const HookSpec store_hook = {
    "store", RESULT_NONE, {SLOT_TAP, SLOT_OUTER, SLOT_ROW, SLOT_COLUMN, SLOT_VALUE}};

static bool supports(const LoopNest *nest) {
    return nest->group->kind == TEMPLATE_RECURRENCE;
}

static const RecurrentCell *cell_of(const LoopNest *nest) {
    return nest->group->anchor->recurrence.cell;
}

static int64_t width_of(const LoopNest *nest) {
    return extent_number(nest_columns(nest));
}

/* An overlapping vector computes some states twice, so the old ones must outlast the step. */
static int count_banks(const LoopNest *nest, int lanes) {
    return width_of(nest) % lanes ? 2 : 1;
}

static int64_t row_floats(const LoopNest *nest, const Tiling *tiling) {
    const RecurrentCell *cell = cell_of(nest);
    return width_of(nest) * (count_banks(nest, tiling->lanes) * cell->states + cell_phases(cell) - 1 +
                             tiling->slices * cell->gates);
}

static void candidates(const LoopNest *nest, TileBudget budget, Candidates *found) {
    const Target *target = nest->target;
    int lanes = lanes_for(target, nest_columns(nest));
    int64_t vectors = ceil_div(cell_of(nest)->gates * width_of(nest), lanes);
    int64_t slices = min64(target->workers / vectors, width_of(nest) / SHORTEST_SLICE);
    slices = gcd64(floor_power_of_two(max64(slices, 1)), width_of(nest));
    for (int rows = 1; rows <= min64(MOST_ROWS, typical_rows(nest)); rows *= 2) {
        int64_t most = clamp64(target->accumulators / rows, 1, MOST_VECTORS);
        Tiling tiling = {rows,
                         fixed(1),
                         .lanes = lanes,
                         .team = target->workers / (int)slices,
                         .slices = (int)slices,
                         .tile_rows = rows,
                         .tile_vectors = (int)ceil_div(vectors, ceil_div(vectors, most))};
        add_candidate(found, with_workspace(nest, budget, tiling, fixed(rows * row_floats(nest, &tiling))));
    }
}

/* The weights come from a cache at each step, and the rows of a tile share that cost. */
static double estimate(const LoopNest *nest, const Tiling *tiling) {
    enum { WEIGHT_WORK = 3, CELL_WORK = 128, SPILLED = 2 };
    double vectors = (double)ceil_div(width_of(nest), tiling->lanes);
    double products = vectors * cell_of(nest)->gates * (double)width_of(nest);
    double step = products * (WEIGHT_WORK + tiling->tile_rows) + vectors * tiling->tile_rows * CELL_WORK;
    step *= tiling->scratch_floats || tiling->private_floats ? 1 : SPILLED;
    return operation_seconds(nest->target, step * (double)typical_count(nest->group->space.dims[1]));
}

static const Expr *weights_value(const CodeBuilder *builder, Scope *scope, Prim *weights) {
    const Fusion *fusion = builder->nest->fusion;
    const Tiling *tiling = builder->tiling;
    const Extent *dims = weights->shape.dims;
    if (!is_whole_weight(fusion, weights)) {
        Coords coords = {2,
                         {slot_index(builder->algebra, SLOT_DEPTH, dims[0]),
                          vector_index(builder->algebra, SLOT_COLUMN, dims[1], tiling->lanes)}};
        return value_at(scope, weights, &coords);
    }
    Graph *graph = fused_graph(fusion);
    Prim *matrix = build_reshape(graph, weights, &(Extents){3, {{1}, dims[0], dims[1]}});
    Prim *packed = pack_columns(graph, whole_vectors(graph, matrix, tiling->lanes),
                                (int64_t)tiling->team * tiling->tile_vectors * tiling->lanes);
    return packed_load(builder, packed, tiling->lanes,
                       !fusion->analysis->precision[weights->id].weight_keeps_float);
}

/* The cell at one position. */
typedef struct CellScope {
    Scope scope;
    const RecurrenceOperands *operands;
    const Coords *position;
    bool has_lanes;
    const Expr **values; /* For each of the cell's prims; NULL until it is asked for. */
} CellScope;

/* The gates and the states are the template's list `sums`, in the order of the cell's inputs. */
static const Expr *cell_value(CellScope *cell, const Prim *prim) {
    Algebra *algebra = cell->scope.fusion->context->algebra;
    const Expr **value = &cell->values[prim->id], *operands[3] = {NULL};
    if (*value)
        return *value;
    if (prim->kind == PRIM_CONSTANT)
        return *value = expr_of_scalar(algebra, prim);
    if (prim->kind == PRIM_INPUT && prim->input < FIRST_STEP_OPERAND)
        return *value = expr_parameter(algebra, F32, SLOT_SUMS, prim->input, cell->has_lanes);
    if (prim->kind == PRIM_INPUT)
        return *value = value_at(&cell->scope, cell->operands->per_step[prim->input - FIRST_STEP_OPERAND],
                                 cell->position);
    for (int i = 0; i < prim->input_count; i++)
        operands[i] = cell_value(cell, prim->inputs[i]);
    return *value = expr_apply(algebra, prim->op, prim->dtype, operands[0], operands[1], operands[2]);
}

static void add_hooks(CodeBuilder *builder) {
    const FusionGroup *group = builder->nest->group;
    const RecurrentCell *cell = cell_of(builder->nest);
    RecurrenceOperands operands = recurrence_operands(group->anchor);
    int lanes = builder->tiling->lanes;
    Extent width = nest_columns(builder->nest);
    Coords position = row_and_column(builder, lanes);
    position.at[0] = slot_index(builder->algebra, SLOT_TAP, group->space.dims[0]);
    position.at[1] = slot_index(builder->algebra, SLOT_OUTER, group->space.dims[1]);
    Coords in_step = {3, {position.at[1], position.at[2], position.at[3]}};
    Coords in_state = {2, {position.at[2], position.at[3]}};

    Hook *hook = add_hook(builder, &weights_hook, lanes, width);
    for (int phase = 0; phase < cell_phases(cell); phase++) {
        Scope scope = open_scope(builder);
        add_case(builder, hook, &scope, weights_value(builder, &scope, operands.weights[phase]), NULL, 0);
    }
    hook = add_hook(builder, &initial_hook, lanes, width);
    for (int state = 0; state < cell->states; state++) {
        Scope scope = open_scope(builder);
        add_case(builder, hook, &scope, value_at(&scope, operands.initial[state], &in_state), NULL, 0);
    }
    hook = add_hook(builder, &cell_hook, lanes, width);
    for (int level = 0; level < cell->states + cell_phases(cell) - 1; level++) {
        CellScope at = {open_scope(builder), &operands, &in_step, lanes > 1,
                        NEW_N(builder->scratch, const Expr *, cell->graph->prims.count)};
        const Expr *value = cell_value(&at, level < cell->states ? cell->next[level] : cell->factor);
        add_case(builder, hook, &at.scope, value, NULL, 0);
    }
    add_epilogue_case(builder, add_hook(builder, &store_hook, lanes, width), group, &position);
}

static void instantiate(CodeBuilder *builder) {
    const LoopNest *nest = builder->nest;
    const Tiling *tiling = builder->tiling;
    const RecurrentCell *cell = cell_of(nest);
    Extent steps = nest->group->space.dims[1];
    builder->code->operations =
        extent_affine(extent_mul(steps, nest->rows), 2 * width_of(nest) * width_of(nest) * cell->gates, 0);
    define_number(builder, "LANES", tiling->lanes);
    define_number(builder, "WIDTH", width_of(nest));
    define_extent(builder, "STEPS", steps);
    define_number(builder, "REVERSED", nest->group->anchor->recurrence.is_reversed);
    define_number(builder, "GATES", cell->gates);
    define_number(builder, "LATE_GATES", cell->late_gates);
    define_number(builder, "STATES", cell->states);
    define_number(builder, "FIRST_STATE", FIRST_STATE);
    define_number(builder, "BANKS", count_banks(nest, tiling->lanes));
    define_number(builder, "ROW_FLOATS", row_floats(nest, tiling));
    define_number(builder, "TEAM", tiling->team);
    define_number(builder, "SLICES", tiling->slices);
    define_number(builder, "TILE_ROWS", tiling->tile_rows);
    define_number(builder, "TILE_VECTORS", tiling->tile_vectors);
    define_workspace(builder, fixed(row_floats(nest, tiling)), tiling->tile_rows);
    add_hooks(builder);
}

const Variant recurrence_variant = {"recurrence",         {TEMPLATE_RECURRENCE, .shares_launch = true},
                                    .supports = supports, .candidates = candidates,
                                    .estimate = estimate, .instantiate = instantiate};
