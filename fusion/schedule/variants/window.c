/* Reductions with the lanes across what is reduced, by one work-item: pooling, depthwise convolution, sums
 * down columns. The taps are taken as lines (y) of points (x). */
#include "fusion/schedule/reduction.h"
#include "fusion/schedule/row_tiles.h"

enum { SHORT_SUM = 64 };

#define TAP SLOT_ROW, SLOT_COLUMN, SLOT_Y, SLOT_X, SLOT_SUMS

static const ReductionHooks hooks = {
    {"accumulate", RESULT_ACCUMULATOR, {SLOT_LEVEL, SLOT_TOTAL, TAP}, SLOT_LEVEL},
    {"store_sums", RESULT_NONE, {SLOT_ROW, SLOT_COLUMN, SLOT_SUMS}},
    {"store", RESULT_NONE, {TAP}},
    SLOT_SUMS};
static const HookSpec is_interior_hook = {"is_interior", RESULT_TEST, {SLOT_ROW, SLOT_Y, SLOT_X}};
static const HookSpec interior_hook = {
    "accumulate_interior", RESULT_ACCUMULATOR, {SLOT_TOTAL, TAP}, .repeats_loads = true};

static bool supports(const LoopNest *nest) {
    return nest->group->kind == TEMPLATE_WINDOW;
}

/* The vectors that are taken at once. Their number divides a row's. */
static int bundle_size(const LoopNest *nest, Extent vectors) {
    int size = nest->group->reductions.count == 1 ? (int)max64(nest->target->window_bundle, 1) : 1;
    while (extent_content(vectors) % size)
        size--;
    return size;
}

static double vector_work(const FusionGroup *group) {
    return 2 * (double)typical_count(tap_count(group)) * group->reductions.count + fused_work(group);
}

static void candidates(const LoopNest *nest, TileBudget budget, Candidates *found) {
    int lanes = lanes_for(nest->target, nest_columns(nest));
    Extent vectors = vector_count(nest_columns(nest), lanes);
    int bundle = bundle_size(nest, vectors);
    Tiling tiling = tile_rows_of_vectors(nest, budget, vector_count(vectors, bundle),
                                         vector_work(nest->group) * bundle, true);
    tiling.lanes = lanes;
    tiling.tile_vectors = bundle;
    tiling.part_size *= bundle;
    add_candidate(found, tiling);
}

static double estimate(const LoopNest *nest, const Tiling *tiling) {
    int bundle = tiling->tile_vectors;
    return row_tile_seconds(nest->target, tiling, tiling->part_size / bundle,
                            vector_work(nest->group) * bundle);
}

/* The padding that a window slides over, if it has any. */
static const Prim *window_padding(const FusionGroup *group) {
    EACH(Prim *, prim, group->inlined)
        if ((*prim)->kind == PRIM_WINDOW && (*prim)->inputs[0]->kind == PRIM_PAD)
            return (*prim)->inputs[0];
    return NULL;
}

/* Whether a guard holds for all taps once it holds at their four corners. */
static bool corners_decide(const Guard *guard) {
    Extent stride;
    for (const Guard *each = guard; each; each = each->outer)
        if (!index_stride(each->index, SLOT_Y, &stride) || !index_stride(each->index, SLOT_X, &stride))
            return false;
    return guard && !(guard->variables &
                      ~(VARIABLE(SLOT_LINE) | VARIABLE(SLOT_ROW) | VARIABLE(SLOT_Y) | VARIABLE(SLOT_X)));
}

/* Most rows are clear of the padding, and need no guards. Returns whether it added the hooks for those. */
static bool add_interior_hooks(CodeBuilder *builder, const Coords *position) {
    const FusionGroup *group = builder->nest->group;
    Prim *level = group->anchor;
    int lanes = builder->tiling->lanes;
    Scope scope = open_scope(builder);
    scope.ignored_pad = window_padding(group);
    if (!builder->nest->target->has_window_interior || group->reductions.count > 1 || !scope.ignored_pad)
        return false;
    const Expr *operands[3] = {expr_parameter(builder->algebra, level->dtype, SLOT_TOTAL, 0, lanes > 1),
                               value_at(&scope, level->inputs[0], position)};
    if (!corners_decide(scope.clear_of_padding))
        return false;
    add_case(builder, add_scalar_hook(builder, &is_interior_hook), NULL,
             expr_test(builder->algebra, scope.clear_of_padding), NULL, 0);
    add_case(builder, add_hook(builder, &interior_hook, lanes, nest_columns(builder->nest)), &scope,
             checked_apply(&scope, level->reduce.op, level->dtype, operands, NULL), NULL, 0);
    return true;
}

/* The vectors whose weights and inputs fit the nearest cache; 0 to take whole rows. */
static int64_t sweep_size(const CodeBuilder *builder, Extent points, Extent lines) {
    int64_t bytes = builder->nest->target->window_sweep_bytes, bundle = builder->tiling->tile_vectors;
    bool has_weights = builder->nest->group->anchor->inputs[0]->kind == PRIM_MAP;
    if (!bytes || !has_weights || !is_at_most(points, UNROLLED_LINE) || !is_at_most(lines, UNROLLED_LINE))
        return 0;
    return bundle *
           max64(bytes / (8 * points.constant * lines.constant * builder->tiling->lanes * bundle), 1);
}

static void instantiate(CodeBuilder *builder) {
    const LoopNest *nest = builder->nest;
    const Tiling *tiling = builder->tiling;
    Algebra *algebra = builder->algebra;
    Extent points = line_length(nest->group), lines = extent_exact_div(tap_count(nest->group), points);
    define_vectors(builder, nest_columns(nest), tiling->lanes);
    define_extent(builder, "PART_VECTORS", fixed(tiling->part_size));
    const Index *tap = define_lines(builder, points);
    define_number(builder, "BUNDLE", tiling->tile_vectors);
    define_number(builder, "SWEEP", sweep_size(builder, points, lines));
    define_number(builder, "SUMS_LINES",
                  tiling->tile_vectors < 3 || !is_at_most(tap_count(nest->group), SHORT_SUM));
    const Index *column = vector_index(algebra, SLOT_COLUMN, nest_columns(nest), tiling->lanes);
    Coords element = instantiate_reduction(builder, &hooks, NULL, column, tap);
    define_number(builder, "HAS_INTERIOR", add_interior_hooks(builder, &element));
}

const Variant window_variant = {"window",
                                {TEMPLATE_WINDOW, .works_by_rows = true, .shares_launch = true},
                                .lines = LINES_IF_SHORT,
                                .supports = supports,
                                .candidates = candidates,
                                .estimate = estimate,
                                .instantiate = instantiate};
