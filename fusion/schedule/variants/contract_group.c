/* A contraction by a work-group. Its workers form rows by columns (a team) by slices of the depth. A tiling
 * with a chunk passes both operands through local memory; one without loads them straight into registers. */
#include "fusion/options/images.h"
#include "fusion/schedule/contraction.h"
#include "fusion/schedule/register_tile.h"
#include "fusion/schedule/row_tiles.h"

enum {
    WIDEST_TEAM = 32,
    SHORTEST_SLICE = 16, /* A slice with fewer terms than this is not worth its barriers. */
    WIDEST_PACKING = 16, /* Vectors in a tile of weights that are loaded straight. */

};

static bool supports(const LoopNest *nest) {
    return nest->group->kind == TEMPLATE_CONTRACT && target_cooperates(nest->target);
}

/* The rows that the work-group computes at once. */
static int64_t group_rows(const Target *target, const Tiling *tiling) {
    return (int64_t)target->workers / tiling->team / tiling->slices * tiling->tile_rows;
}

static int tile_size(const Tiling *tiling) {
    return tiling->tile_rows * tiling->tile_vectors;
}

/* Two chunks of both operands. */
static int64_t staged_floats(const Target *target, const Tiling *tiling) {
    return 2 * tiling->chunk_depth * (group_rows(target, tiling) + 4 + tiling->part_size * tiling->lanes);
}

/* The vectors of each worker's sums that the slices add up at once. */
static int round_size(const Target *target, const Tiling *tiling, int64_t floats) {
    return (int)floor_power_of_two(clamp64(floats / target->workers / tiling->lanes, 1, tile_size(tiling)));
}

/* Sums, operands, what a worker holds of the next chunk, addresses, and the indices that the epilogue needs.
 */
enum {
    BOX_REGISTERS = 20
}; /* A chain with halos also keeps the bounds of its tile and box, and its loops. */

static int64_t registers_needed(const LoopNest *nest, const Tiling *tiling) {
    int64_t rows = tiling->tile_rows, columns = (int64_t)tiling->tile_vectors * tiling->lanes;
    /* With taps, each row also keeps its position and its guard. */
    int64_t addresses = (extent_is(product_of(nest)->taps, 1) ? 2 : 5) * rows + 12;
    if (tiling->half_products) /* Four steps of both operands and a row of partial sums, two to a register. */
        return rows * columns + (4 * (rows + columns) + columns) / 2 + addresses;
    if (!tiling->chunk_depth)
        return rows * columns + rows * product_of(nest)->depth_lanes + columns + addresses;
    return rows * columns + rows + columns + staged_floats(nest->target, tiling) / nest->target->workers + 24;
}

/* A chain's block rules them out, as its panels hold floats. */
static bool may_multiply_halves(const LoopNest *nest, TileBudget budget) {
    const Product *product = product_of(nest);
    const PrecisionInfo *precision = nest->fusion->analysis->precision;
    bool may = has_half_type(nest_options(nest)) && !nest_options(nest)->exact && !budget.block &&
               product->left_is_half && product->depth_lanes == 4 && product->lanes > 1;
    for (int i = 0; may && i <= nest->group->siblings.count; i++) {
        const Prim *anchor = nth_sibling(nest->group, i)->anchor, *right = anchor->inputs[1];
        may = precision[anchor->id].allows_half_products && is_whole_weight(nest->fusion, right) &&
              !precision[right->id].weight_keeps_float;
    }
    return may;
}

/* ---- Candidates */

typedef struct Search {
    const LoopNest *nest;
    TileBudget budget;
    bool may_idle; /* Half of the workers or more may have nothing to do. */
    Candidates *found;
} Search;

static void add_if_it_fits(const Search *search, Tiling tiling) {
    const Target *target = search->nest->target;
    tiling.scratch_floats = staged_floats(target, &tiling);
    if (tiling.slices > 1) {
        int64_t spare = target->light_bytes - (target->on_chip_bytes - search->budget.room_bytes);
        int64_t floats = max64(tiling.scratch_floats, min64(spare, search->budget.room_bytes) / 4);
        tiling.scratch_floats = max64(tiling.scratch_floats, (int64_t)round_size(target, &tiling, floats) *
                                                                 target->workers * tiling.lanes);
    }
    if (4 * tiling.scratch_floats <= search->budget.room_bytes &&
        (tile_size(&tiling) == 1 ||
         registers_needed(search->nest, &tiling) + BOX_REGISTERS * search->budget.starts_anywhere <=
             target->device.registers))
        add_candidate(search->found, tiling);
}

/* Completes a tiling whose register tile, team and slices are set. */
static void add_tilings(const Search *search, Tiling tiling) {
    const LoopNest *nest = search->nest;
    const Product *product = product_of(nest);
    int64_t rows = group_rows(nest->target, &tiling), block = search->budget.block;
    tiling.lanes = product->lanes;
    tiling.block = block ? block : rows;
    tiling.part_size = (int64_t)tiling.team * tiling.tile_vectors;
    if (!search->may_idle && (tiling.part_size >= 2 * typical_count(product->vectors) ||
                              rows >= 2 * (block ? block : typical_rows(nest))))
        return;
    tiling.parts = product_parts(product, product->vectors, tiling.part_size);
    int64_t depth_vectors = typical_count(product->depth) / product->depth_lanes;
    if (tiling.part_size <= WIDEST_PACKING && (search->may_idle || tiling.slices < 2 * depth_vectors)) {
        add_if_it_fits(search, tiling);
        Tiling halved = tiling;
        halved.half_products = true;
        if (may_multiply_halves(nest, search->budget))
            add_if_it_fits(search, halved);
    }
    if (!nest->target->stages_operands)
        return;
    tiling.chunk_depth = max64(tile_size(&tiling) >= 8 ? 8 : 16, 2 * (int64_t)tiling.slices);
    if (4 * staged_floats(nest->target, &tiling) > search->budget.room_bytes)
        tiling.chunk_depth = max64(max64(tiling.chunk_depth / 2, 4), tiling.slices);
    if (staged_floats(nest->target, &tiling) <= 68 * (int64_t)nest->target->workers)
        add_if_it_fits(search, tiling);
}

static void search_tilings(const Search *search) {
    static const int register_tiles[][2] = {{8, 2}, {8, 1}, {4, 2}, {4, 1}, {2, 2}, {2, 1}, {1, 2}, {1, 1}};
    int workers = search->nest->target->workers;
    int64_t most_slices = max64(typical_count(product_steps(product_of(search->nest))) / SHORTEST_SLICE, 1);
    for (int i = 0; i < COUNT_OF(register_tiles); i++) {
        Tiling tiling = {.tile_rows = register_tiles[i][0], .tile_vectors = register_tiles[i][1]};
        for (tiling.team = (int)min64(workers, WIDEST_TEAM); tiling.team >= 1; tiling.team /= 2)
            for (tiling.slices = 1; tiling.slices <= min64(workers / tiling.team, most_slices);
                 tiling.slices *= 2)
                add_tilings(search, tiling);
    }
}

static void candidates(const LoopNest *nest, TileBudget budget, Candidates *found) {
    search_tilings(&(Search){nest, budget, false, found});
    if (!found->count)
        search_tilings(&(Search){nest, budget, true, found});
}

/* ---- Estimates, for one pass over the depth */

/* For what each worker does. */
static double worker_seconds(const Target *target, double operations) {
    return operation_seconds(target, target->workers * operations);
}

static double staged_seconds(const LoopNest *nest, const Tiling *tiling) {
    const Product *product = product_of(nest);
    const Target *target = nest->target;
    double chunk = (double)tiling->chunk_depth;
    double step = tile_size(tiling) + 1.5 * (ceil(tiling->tile_rows / 4.0) + tiling->tile_vectors);
    double loads =
        chunk * ((double)group_rows(target, tiling) / product->depth_lanes + (double)tiling->part_size);
    double each = worker_seconds(target, step * chunk / tiling->slices + 8 + 6 * loads / target->workers);
    return (double)ceil_div(typical_count(product_steps(product)), tiling->chunk_depth) *
           overlapped_seconds(each, target->load_seconds);
}

/* The vectors of halves that one step widens to floats; a read of an image does that for nothing. Half
 * products widen no operand, but take as long as float ones: they run at twice the rate, and must then be
 * widened and added to the sum. */
static int conversions(const LoopNest *nest, const Tiling *tiling) {
    const Product *product = product_of(nest);
    if (tiling->half_products || !may_multiply_halves(nest, (TileBudget){0}))
        return 0;
    Extent weights = nest->group->anchor->inputs[1]->count;
    bool right_is_image = memory_for(nest->fusion->context, BUFFER_WEIGHT, F16, weights) == LAYOUT_IMAGE;
    return (product->left_is_image ? 0 : tiling->tile_rows) +
           (right_is_image ? 0 : tiling->tile_vectors * product->depth_lanes);
}

static double straight_seconds(const LoopNest *nest, const Tiling *tiling) {
    const Product *product = product_of(nest);
    int lanes = product->depth_lanes;
    double steps = (double)ceil_div(typical_count(product->depth), (int64_t)lanes * tiling->slices);
    double step = tile_size(tiling) * lanes + conversions(nest, tiling) +
                  3 * (tiling->tile_rows + tiling->tile_vectors * lanes) + 1;
    double addresses = worker_seconds(nest->target, 2 + 3 * tiling->tile_rows);
    return (double)typical_count(product->taps) *
           (addresses +
            steps * overlapped_seconds(worker_seconds(nest->target, step), nest->target->load_seconds));
}

/* Adding up the slices' sums, and the epilogue. */
static double finish_seconds(const LoopNest *nest, const Tiling *tiling) {
    if (tiling->slices == 1)
        return worker_seconds(nest->target, tile_size(tiling) * fused_work(nest->group));
    int size = round_size(nest->target, tiling, tiling->scratch_floats);
    double own = (double)ceil_div(size, tiling->slices) * (2 * tiling->slices + fused_work(nest->group));
    return worker_seconds(nest->target, (double)tile_size(tiling) / size * (8 + 1.5 * size + own));
}

/* Operands come from the caches, and each weight comes from memory for one block of rows. */
static double fetch_seconds(const LoopNest *nest, const Tiling *tiling) {
    double rows = (double)group_rows(nest->target, tiling),
           columns = (double)tiling->part_size * tiling->lanes;
    double first_reads = columns * fmin(rows / (double)typical_rows(nest), 1);
    double steps = (double)typical_count(product_steps(product_of(nest)));
    return cache_seconds(nest->target, 4 * steps * (rows + columns)) +
           transfer_seconds(nest->target, 4 * steps * first_reads);
}

static double estimate(const LoopNest *nest, const Tiling *tiling) {
    double multiply = (tiling->chunk_depth ? staged_seconds : straight_seconds)(nest, tiling);
    return (double)ceil_div(tiling->block, group_rows(nest->target, tiling)) *
           (overlapped_seconds(multiply, fetch_seconds(nest, tiling)) + finish_seconds(nest, tiling));
}

static void instantiate(CodeBuilder *builder) {
    const Target *target = builder->nest->target;
    const Product *product = product_of(builder->nest);
    const Tiling *tiling = builder->tiling;
    define_product(builder);
    define_number(builder, "IS_BATCHED", !extent_is(product->batches, 1));
    define_number(builder, "TEAM", tiling->team);
    define_number(builder, "SLICES", tiling->slices);
    define_number(builder, "ROUND", round_size(target, tiling, tiling->scratch_floats));
    define_number(builder, "CHUNK", tiling->chunk_depth);
    define_number(builder, "PASSES", ceil_div(tiling->block, group_rows(target, tiling)));
    add_left_hook(builder, product->depth_lanes, false);
    add_right_hook(builder, tiling->chunk_depth ? typical_count(product->vectors) : tiling->part_size, false);
    bool halves = tiling->half_products;
    EACH(Hook *, operand, builder->code->hooks) {
        (*operand)->steps_along = tiling->chunk_depth ? 0 : SLOT_DEPTH;
        halves &= loads_halves((*operand)->cases.items[0].result); /* Weights above 65,504 stay floats. */
    }
    builder->code->has_half_operands = halves;
    define_number(builder, "HALF_PRODUCTS", halves);
    add_store_hook(builder);
}

const Variant contract_group_variant = {"contract_group",
                                        CONTRACTION_TRAITS,
                                        .algorithm = "direct",
                                        .supports = supports,
                                        .analyse = analyse_contraction,
                                        .candidates = candidates,
                                        .estimate = estimate,
                                        .instantiate = instantiate};
