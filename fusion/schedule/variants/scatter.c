/* A scatter whose updates apply in order. The columns are the scattered axis. A row of the nest is an owner:
 * a row of the updates, and one class of its indices. */
#include "fusion/schedule/hooks.h"
#include "fusion/schedule/row_tiles.h"

enum {
    OWNERS_WANTED =
        1024, /* On a GPU. Each owner reads all the indices of its row, so more would gain little. */
    SHORTEST_SHARE = 8, /* The updates of an owner. */
    NEIGHBOURS = 16,    /* Rows that may share a cache line, and so stay with one thread. */
};

static const HookSpec index_hook = {
    "index", RESULT_ACCUMULATOR, {SLOT_ROW, SLOT_COLUMN}, .repeats_loads = true};
static const HookSpec store_hook = {"store", RESULT_NONE, {SLOT_ROW, SLOT_COLUMN}};

static const Prim *scatter_of(const LoopNest *nest) {
    return nest->group->is_copy && nest->group->stores.count ? nest->group->stores.items[0].scatter : NULL;
}

static bool supports(const LoopNest *nest) {
    return scatter_of(nest) && scatter_of(nest)->gather.is_ordered;
}

static Extent update_rows(const LoopNest *nest) {
    return axes_span(&nest->group->space, nest->axes.rows);
}

static int64_t count_classes(const LoopNest *nest) {
    int64_t useful = typical_count(nest_columns(nest)) / SHORTEST_SHARE;
    return target_cooperates(nest->target)
               ? floor_power_of_two(min64(useful, OWNERS_WANTED / typical_count(update_rows(nest))))
               : 1;
}

static void analyse(LoopNest *nest, Arena *arena) {
    (void)arena;
    Axes columns = AXIS(scatter_of(nest)->gather.axis);
    nest->axes = (LoopAxes){0, axes_run(0, nest->group->space.rank) & ~columns, columns};
    nest->rows = extent_affine(update_rows(nest), count_classes(nest), 0);
}

static double row_work(const LoopNest *nest) {
    return (double)typical_count(nest_columns(nest)) * fused_work(nest->group);
}

static void candidates(const LoopNest *nest, TileBudget budget, Candidates *found) {
    Tiling tiling = tile_rows_of_vectors(nest, budget, fixed(1), row_work(nest), false);
    tiling.block = round_up(tiling.block, NEIGHBOURS);
    tiling.lanes = 1;
    add_candidate(found, tiling);
}

static double estimate(const LoopNest *nest, const Tiling *tiling) {
    return row_tile_seconds(nest->target, tiling, 1, row_work(nest));
}

static void instantiate(CodeBuilder *builder) {
    const LoopNest *nest = builder->nest;
    const Prim *scatter = scatter_of(nest);
    builder->code->accumulator = I32;
    builder->code->operations = extents_count(&nest->group->space);
    define_vectors(builder, nest_columns(nest), 1);
    define_number(builder, "CLASSES", count_classes(nest));
    Coords position = loop_position(builder->algebra, &nest->group->space, nest->axes, NULL,
                                    slot_index(builder->algebra, SLOT_ROW, update_rows(nest)),
                                    slot_index(builder->algebra, SLOT_COLUMN, nest_columns(nest)));
    Scope scope = open_scope(builder);
    const Index *index = indexed_coords(&scope, scatter, &position, NULL).at[scatter->gather.axis];
    add_case(builder, add_scalar_hook(builder, &index_hook), NULL, expr_index(builder->algebra, I32, index),
             NULL, 0);
    add_epilogue_case(builder, add_scalar_hook(builder, &store_hook), nest->group, &position);
}

const Variant scatter_variant = {"scatter",
                                 {TEMPLATE_SCATTER, .shares_launch = true},
                                 .supports = supports,
                                 .analyse = analyse,
                                 .candidates = candidates,
                                 .estimate = estimate,
                                 .instantiate = instantiate};
