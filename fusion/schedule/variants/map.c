/* Element by element. */
#include "fusion/schedule/hooks.h"
#include "fusion/schedule/row_tiles.h"

static const HookSpec store_hook = {"store", RESULT_NONE, {SLOT_ROW, SLOT_COLUMN}};

static bool supports(const LoopNest *nest) {
    return nest->group->kind == TEMPLATE_MAP;
}

static const Hook *probe_store_hook(const LoopNest *nest) {
    Arena *scratch = nest->fusion->scratch;
    Tiling tiling = {.lanes = lanes_for(nest->target, nest_columns(nest))};
    return generate_code(scratch, scratch, nest, &tiling)->hooks.items[0];
}

static void candidates(const LoopNest *nest, TileBudget budget, Candidates *found) {
    int lanes = lanes_for(nest->target, nest_columns(nest));
    Tiling tiling = tile_rows_of_vectors(nest, budget, vector_count(nest_columns(nest), lanes),
                                         fused_work(nest->group), true);
    tiling.lanes = lanes;
    add_candidate(found, tiling);

    /* A smaller team that divides a short row leaves no worker idle. */
    Extent vectors = vector_count(nest_columns(nest), lanes);
    int team = (int)gcd64(nest->target->workers, extent_content(vectors));
    if (team >= tiling.team || team * lanes < SHORTEST_RUN)
        return;
    tiling.team = team;
    if (!budget.block) {
        tiling.block = nest->target->workers / team;
        tiling.part_size = team;
        tiling.parts = extent_exact_div(vectors, fixed(team));
    }
    add_candidate(found, tiling);
}

static double estimate(const LoopNest *nest, const Tiling *tiling) {
    return row_tile_seconds(nest->target, tiling, tiling->part_size, fused_work(nest->group));
}

static void instantiate(CodeBuilder *builder) {
    const FusionGroup *group = builder->nest->group;
    const Tiling *tiling = builder->tiling;
    builder->code->operations = extent_affine(extents_count(&group->space), count_maps(group), 0);
    define_vectors(builder, nest_columns(builder->nest), tiling->lanes);
    define_number(builder, "TEAM", tiling->team);
    define_extent(builder, "PART_VECTORS", fixed(tiling->part_size));
    bool is_short =
        tiling->team == 1 && extent_is(tiling->parts, 1) && tiling->lanes < 4 && tiling->part_size <= 4;
    define_number(builder, "SHORT_ROW", is_short ? tiling->part_size : 0);
    Coords position = row_and_column(builder, tiling->lanes);
    Hook *store = add_hook(builder, &store_hook, tiling->lanes, nest_columns(builder->nest));
    store->positions = extents_count(&group->space);
    add_epilogue_case(builder, store, group, &position);
}

/* ---- Splitting the axes into rows and columns */

/* The columns become all axes from `first` on. */
static void split_at(LoopNest *nest, int first) {
    const Extents *space = &nest->group->space;
    nest->axes = (LoopAxes){0, axes_run(0, first), axes_run(first, space->rank - first)};
    nest->rows = extents_span(space, 0, first);
}

/* The columns may take in earlier axes only if the lanes lie along the last. */
static bool may_split_at(const FusionGroup *group, int first) {
    return AXIS(first) <= group->inner_axes && !(long_axes(&group->space) & ~(2 * group->inner_axes - 1));
}

static bool is_linear(const Index *index, const Guard *guard) {
    Extent stride;
    Variables along = VARIABLE(SLOT_COLUMN) | VARIABLE(SLOT_LANE);
    return index_stride(index, SLOT_COLUMN, &stride) && index_stride(index, SLOT_LANE, &stride) &&
           !(guard && guard->variables & along);
}

static bool columns_are_linear(const LoopNest *nest) {
    const Hook *hook = probe_store_hook(nest);
    EACH(const Expr *, load, hook->loads)
        if (!is_linear((*load)->index, (*load)->guard))
            return false;
    EACH(Effect, effect, hook->cases.items[0].effects)
        if (!is_linear(effect->index, NULL))
            return false;
    return true;
}

/* The longer the rows, the fewer the index calculations; so contiguous tensors become one row. */
static void analyse(LoopNest *nest, Arena *arena) {
    (void)arena;
    for (int first = 0; may_split_at(nest->group, first + 1); first++) {
        LoopNest longer = *nest;
        split_at(&longer, first);
        if (long_axes(&nest->group->space) & AXIS(first) && columns_are_linear(&longer)) {
            *nest = longer;
            return;
        }
    }
}

/* Whether an address would take a division for each lane. */
static bool divides_lanes(const LoopNest *nest) {
    Extent stride;
    const Hook *hook = probe_store_hook(nest);
    EACH(const Expr *, load, hook->loads)
        if (!index_stride((*load)->index, SLOT_LANE, &stride))
            return true;
    return false;
}

static bool adopt_rows(LoopNest *nest, Extent rows) {
    const LoopNest before = *nest;
    for (int first = 0; may_split_at(nest->group, first); first++) {
        split_at(nest, first);
        if (extent_same(nest->rows, rows))
            return !divides_lanes(nest) || divides_lanes(&before);
    }
    return false;
}

const Variant map_variant = {"map",
                             {TEMPLATE_MAP, .works_by_rows = true, .shares_launch = true},
                             .lines = LINES_IF_SHORT,
                             .supports = supports,
                             .analyse = analyse,
                             .adopt_rows = adopt_rows,
                             .candidates = candidates,
                             .estimate = estimate,
                             .instantiate = instantiate};
