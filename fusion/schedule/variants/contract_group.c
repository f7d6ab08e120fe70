/* A contraction by a work-group, through local memory. Its workers form rows by columns (a team) by slices of
 * the depth. */
#include <math.h>

#include "fusion/schedule/contraction.h"
#include "fusion/schedule/row_tiles.h"

static bool supports(const LoopNest *nest) {
    return nest->group->kind == TEMPLATE_CONTRACT && target_cooperates(nest->target);
}

/* The rows that the work-group computes at once. */
static int64_t group_rows(const Target *target, const Tiling *tiling) {
    return (int64_t)target->workers / tiling->team / tiling->slices * tiling->tile_rows;
}

/* Completes a tiling whose register tile, team and slices are set, and adds it if it fits. */
static void add_tiling(const LoopNest *nest, TileBudget budget, bool may_idle, Tiling tiling,
                       Candidates *found) {
    const Product *product = product_of(nest);
    int workers = nest->target->workers, sums = tiling.tile_rows * tiling.tile_vectors;
    int64_t rows = group_rows(nest->target, &tiling);
    int64_t vectors = (int64_t)tiling.team * tiling.tile_vectors, columns = vectors * product->lanes;
    if (!may_idle && (vectors >= 2 * typical_count(product->vectors) ||
                      rows >= 2 * (budget.block ? budget.block : typical_rows(nest))))
        return;
    int64_t chunk = max64(sums >= 8 ? 8 : 16, 2 * (int64_t)tiling.slices);
    if (2 * chunk * (rows + 4 + columns) * 4 > budget.room_bytes)
        chunk = max64(max64(chunk / 2, 4), tiling.slices);
    int64_t to_add_slices = tiling.slices > 1 ? (int64_t)workers * sums * product->lanes : 0;
    tiling.scratch_floats = max64(2 * chunk * (rows + 4 + columns), to_add_slices);
    /* What a worker holds of the next chunk is in registers too. */
    if (tiling.scratch_floats * 4 > budget.room_bytes || chunk * (rows + columns) > 32 * (int64_t)workers)
        return;
    tiling.lanes = product->lanes;
    tiling.chunk_depth = chunk;
    tiling.block = budget.block ? budget.block : rows;
    tiling.part_size = vectors;
    tiling.parts = product_parts(product, product->vectors, vectors);
    add_candidate(found, tiling);
}

static void add_tilings(const LoopNest *nest, TileBudget budget, bool may_idle, Candidates *found) {
    static const int register_tiles[][2] = {{8, 2}, {8, 1}, {4, 1}, {2, 1}, {1, 1}};
    int workers = nest->target->workers;
    for (int i = 0; i < COUNT_OF(register_tiles); i++) {
        Tiling tiling = {.tile_rows = register_tiles[i][0], .tile_vectors = register_tiles[i][1]};
        for (tiling.team = 1; tiling.team <= min64(workers, 32); tiling.team *= 2)
            for (tiling.slices = 1; tiling.slices * tiling.team <= workers; tiling.slices *= 2)
                add_tiling(nest, budget, may_idle, tiling, found);
    }
}

static void candidates(const LoopNest *nest, TileBudget budget, Candidates *found) {
    add_tilings(nest, budget, false, found);
    if (!found->count && !budget.block) /* Work for every worker would take too much local memory. */
        add_tilings(nest, budget, true, found);
}

static double estimate(const LoopNest *nest, const Tiling *tiling) {
    const Product *product = product_of(nest);
    const Target *target = nest->target;
    int workers = target->workers, sums = tiling->tile_rows * tiling->tile_vectors;
    int64_t rows = group_rows(target, tiling);
    double chunk = (double)tiling->chunk_depth;
    double step = sums + 1.5 * (ceil(tiling->tile_rows / 4.0) + tiling->tile_vectors);
    double fetch = 6 * chunk * ((double)rows / product->depth_lanes + (double)tiling->part_size);
    double per_chunk = operation_seconds(target, workers * (step * chunk / tiling->slices + 8) + fetch);
    double latency = target->device.launch_seconds / 16;
    double chunks = (double)ceil_div(typical_count(product_steps(product)), tiling->chunk_depth);
    return (double)ceil_div(tiling->block, rows) *
           (chunks * (per_chunk + latency) +
            operation_seconds(target, workers * sums * fused_work(nest->group)));
}

static void instantiate(CodeBuilder *builder) {
    const Product *product = product_of(builder->nest);
    const Tiling *tiling = builder->tiling;
    define_product(builder);
    define_number(builder, "TEAM", tiling->team);
    define_number(builder, "SLICES", tiling->slices);
    define_number(builder, "CHUNK", tiling->chunk_depth);
    define_number(builder, "PASSES", ceil_div(tiling->block, group_rows(builder->nest->target, tiling)));
    add_left_hook(builder, product->depth_lanes, false);
    add_right_hook(builder, typical_count(product->vectors),
                   false); /* The workers read a whole row of weights together. */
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
