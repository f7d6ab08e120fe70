/* The row and window families, which differ in where their lanes lie and share their hooks. A position among
 * the reduced axes is a tap; a window walks its taps as lines (y) of points (x). */
#include "fusion/schedule/schedule.h"

enum {
    LONGEST_LINE = 1024,
    UNROLLED_LINE = 7,
    UNROLLED_LINES = 3,
    LARGEST_BUNDLE = 4,
    SHORT_SUM = 64,
    SWEEP_BYTES = 16384
};

static int64_t tap_count(const Stage *stage) {
    return axes_span(&stage->space, reduced_axes(stage));
}

static double passes(const Stage *stage) {
    return stage->levels.count + 0.5;
}

static Tiling tile_row(Planner *planner, Stage *stage, Frame frame) {
    int lanes = lanes_for(planner, tap_count(stage));
    /* Several vectors to a worker: what each level costs beside them is paid once per worker. */
    int64_t vectors = ceil_div(tap_count(stage), lanes), each = planner->schedule->workers > 1 ? 4 : 1;
    double work = (double)each * passes(stage) * fused_work(stage) / 2;
    Tiling tiling = tile_rows_of_vectors(planner, stage, frame, ceil_div(vectors, each), work, false);
    tiling.lanes = lanes;
    tiling.scratch_floats = tiling.team > 1 ? 2 * planner->schedule->workers : 0; /* Room for i64. */
    return tiling;
}

/* A core takes several vectors at once, in a number that divides a row's. */
static int bundle_size(const Planner *planner, const Stage *stage, int64_t vectors) {
    int size = planner->schedule->overlaps && stage->levels.count == 1 ? LARGEST_BUNDLE : 1;
    while (vectors % size)
        size--;
    return size;
}

static Tiling tile_window(Planner *planner, Stage *stage, Frame frame) {
    int lanes = lanes_for(planner, stage_columns(stage));
    double work = 2 * (double)tap_count(stage) * stage->levels.count + fused_work(stage);
    int64_t vectors = ceil_div(stage_columns(stage), lanes);
    int bundle = bundle_size(planner, stage, vectors);
    Tiling tiling = tile_rows_of_vectors(planner, stage, frame, vectors / bundle, work * bundle, true);
    tiling.lanes = lanes;
    tiling.tile_vectors = bundle;
    tiling.part_size *= bundle;
    return tiling;
}

/* The last reduced axis; or a part of it, as adding up short lines keeps a long sum accurate. */
static int64_t line_length(const Stage *stage) {
    int axis = stage->space.rank - 1;
    while (!(reduced_axes(stage) & AXIS(axis)))
        axis--;
    int64_t extent = stage->space.dims[axis], length = min64(extent, LONGEST_LINE);
    while (extent % length)
        length--;
    return length;
}

static Scope enter(Planner *planner, Stage *stage, const Coords *position) {
    static const char *const sums[MAX_LEVELS] = {"sums[0]", "sums[1]", "sums[2]",
                                                 "sums[3]", "sums[4]", "sums[5]"};
    bool has_lanes = stage->family == STAGE_WINDOW && stage->tiling.lanes > 1;
    Scope scope = scope_open(planner, stage);
    for (int i = 0; i < stage->levels.count; i++) {
        const Prim *level = stage->levels.items[i];
        scope_define(&scope, level, expr_parameter(planner->algebra, level->dtype, sums[i], has_lanes));
    }
    scope_enter(&scope, position);
    return scope;
}

static void add_level_hooks(Planner *planner, Stage *stage, const Coords *position, const char *parameters) {
    Algebra *algebra = planner->algebra;
    int lanes = stage->tiling.lanes;
    Hook *identity = add_hook(planner, stage, "identity", "int level", lanes);
    Hook *combine = add_hook(planner, stage, "combine", "int level, Vector total, Vector more", lanes);
    Hook *accumulate =
        add_hook(planner, stage, "accumulate",
                 arena_format(planner->arena, "int level, Vector total, %s", parameters), lanes);
    identity->selector = combine->selector = accumulate->selector = "level";
    EACH(Prim *, each, stage->levels) {
        Prim *level = *each;
        ScalarOp op = level->reduce.op;
        Scope scope = enter(planner, stage, position);
        const Expr *total = expr_parameter(algebra, level->dtype, "total", lanes > 1);
        const Expr *more = expr_parameter(algebra, level->dtype, "more", lanes > 1);
        const Expr *term = value_at(&scope, level->inputs[0], position);
        add_case(planner, identity, NULL,
                 expr_of_scalar(algebra, build_identity(planner->graph, op, level->dtype)), NULL, 0);
        Scope bare = scope_open(planner, stage);
        add_case(planner, combine, &bare,
                 checked_apply(&bare, op, level->dtype, (const Expr *[3]){total, more}, NULL), NULL, 0);
        add_case(planner, accumulate, &scope,
                 checked_apply(&scope, op, level->dtype, (const Expr *[3]){total, term}, NULL), NULL, 0);
    }
}

/* Returns whether there is anything to store. */
static bool add_store_hook(Planner *planner, Stage *stage, Hook *hook, const Coords *position,
                           bool per_element) {
    ARRAY(Store) stores = {0};
    EACH(Store, store, stage->stores)
        if (role_of(planner, store->prim)->per_element == per_element)
            PUSH(planner->arena, stores, *store);
    Scope scope = enter(planner, stage, position);
    add_case(planner, hook, &scope, NULL, stores.items, stores.count);
    return stores.count;
}

/* Returns the position of an element. */
static Coords instantiate_reduction(Planner *planner, Stage *stage, const Index *column, const Index *tap,
                                    const char *per_result, const char *per_tap) {
    const Tiling *tiling = &stage->tiling;
    stage->flops = (double)shape_count(&stage->space) * (stage->levels.count + count_maps(stage));
    define_text(planner, stage, "TYPE",
                compute_type(stage->anchor->dtype, planner->options->device.has_int64));
    bool is_long = stage->anchor->dtype == I64 && planner->options->device.has_int64;
    define_text(planner, stage, "AS_MASK",
                arena_format(planner->arena, "convert_%s%d", is_long ? "long" : "int", tiling->lanes));
    define_number(planner, stage, "LEVELS", stage->levels.count);
    define_number(planner, stage, "TEAM", tiling->team);
    Coords result =
        stage_position(planner, stage, NULL, slot_index(planner, SLOT_ROW, stage_rows(stage)), column);
    Coords element = result;
    coords_spread(planner->algebra, &element, &stage->space, reduced_axes(stage), tap);
    add_level_hooks(planner, stage, &element, per_tap);
    add_store_hook(planner, stage,
                   add_hook(planner, stage, "store_sums", per_result, column ? tiling->lanes : 1), &result,
                   false);
    Hook *store = add_hook(planner, stage, "store", per_tap, tiling->lanes);
    define_number(planner, stage, "STORES_ELEMENTS", add_store_hook(planner, stage, store, &element, true));
    return element;
}

static void instantiate_row(Planner *planner, Stage *stage) {
    stage->template_name = "row";
    define_vectors(planner, stage, tap_count(stage), stage->tiling.lanes);
    instantiate_reduction(planner, stage, NULL,
                          vector_index(planner, SLOT_TAP, tap_count(stage), stage->tiling.lanes),
                          "int row, const TYPE *sums", "int row, int tap, const TYPE *sums");
}

/* The padding that a window slides over, if it has any. */
static const Prim *window_padding(const Stage *stage) {
    EACH(Prim *, prim, stage->inlined)
        if ((*prim)->kind == PRIM_WINDOW && (*prim)->inputs[0]->kind == PRIM_PAD)
            return (*prim)->inputs[0];
    return NULL;
}

/* Whether a guard holds for all taps once it holds at their four corners. */
static bool corners_decide(const Guard *guard) {
    int64_t stride;
    for (const Guard *each = guard; each; each = each->outer)
        if (!index_stride(each->index, SLOT_Y, &stride) || !index_stride(each->index, SLOT_X, &stride))
            return false;
    return guard && !(guard->variables & ~(VARIABLE(SLOT_ROW) | VARIABLE(SLOT_Y) | VARIABLE(SLOT_X)));
}

/* Most rows are clear of the padding, and a core runs those faster with no guards at all. */
static bool add_interior_hooks(Planner *planner, Stage *stage, const Coords *position,
                               const char *parameters) {
    Prim *level = stage->anchor;
    Scope scope = scope_open(planner, stage);
    scope.ignored_pad = window_padding(stage);
    if (!planner->schedule->overlaps || stage->levels.count > 1 || !scope.ignored_pad)
        return false;
    const Expr *operands[3] = {
        expr_parameter(planner->algebra, level->dtype, "total", stage->tiling.lanes > 1),
        value_at(&scope, level->inputs[0], position)};
    if (!corners_decide(scope.clear_of_padding))
        return false;
    add_case(planner, add_hook(planner, stage, "is_interior", "int row, int y, int x", 1), NULL,
             expr_test(planner->algebra, scope.clear_of_padding), NULL, 0);
    Hook *hook = add_hook(planner, stage, "accumulate_interior",
                          arena_format(planner->arena, "Vector total, %s", parameters), stage->tiling.lanes);
    hook->repeats = true;
    add_case(planner, hook, &scope, checked_apply(&scope, level->reduce.op, level->dtype, operands, NULL),
             NULL, 0);
    return true;
}

static void instantiate_window(Planner *planner, Stage *stage) {
    int64_t points = line_length(stage), lines = tap_count(stage) / points;
    bool unrolls_points = points <= UNROLLED_LINE, unrolls_lines = unrolls_points && lines <= UNROLLED_LINES;
    stage->template_name = "window";
    define_vectors(planner, stage, stage_columns(stage), stage->tiling.lanes);
    define_extent(planner, stage, "PART_VECTORS", stage->tiling.part_size);
    (unrolls_points ? define_number : define_extent)(planner, stage, "POINTS", points);
    (unrolls_lines ? define_number : define_extent)(planner, stage, "LINES", lines);
    define_number(planner, stage, "UNROLLS", unrolls_points + unrolls_lines);
    int bundle = stage->tiling.tile_vectors;
    int64_t sweep = bundle * max64(SWEEP_BYTES / (8 * tap_count(stage) * stage->tiling.lanes * bundle), 1);
    define_number(planner, stage, "BUNDLE", bundle);
    define_number(planner, stage, "SWEEP",
                  planner->schedule->overlaps && stage->anchor->inputs[0]->kind == PRIM_MAP &&
                          unrolls_points && lines <= UNROLLED_LINE
                      ? sweep
                      : 0);
    define_number(planner, stage, "SUMS_LINES", bundle < 3 || tap_count(stage) > SHORT_SUM);
    const Index *tap = index_add(planner->algebra, slot_index(planner, SLOT_X, points),
                                 slot_index(planner, SLOT_Y, lines), points);
    const char *per_tap = "int row, int column, int y, int x, const Vector *sums";
    Coords element = instantiate_reduction(
        planner, stage, vector_index(planner, SLOT_COLUMN, stage_columns(stage), stage->tiling.lanes), tap,
        "int row, int column, const Vector *sums", per_tap);
    define_number(planner, stage, "HAS_INTERIOR", add_interior_hooks(planner, stage, &element, per_tap));
}

const FamilyInfo row_family = {"row", tile_row, instantiate_row};
const FamilyInfo window_family = {"window", tile_window, instantiate_window};
