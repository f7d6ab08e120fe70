/* A product of one row by weights, in floats. */
#include "fusion/schedule/blocks.h"
#include "fusion/schedule/register_tile.h"
#include "fusion/schedule/row_tiles.h"
#include "fusion/schedule/single_row.h"

enum { PLAIN_RUN = 8, LONGEST_RUN = 128, WIDEST_TEAM = 32 };

static int64_t depth_of(const LoopNest *nest) {
    return extent_number(product_of(nest)->depth);
}

/* The fewest and the most steps that a worker may take at a time. */
typedef struct Runs {
    int64_t least, most;
    bool has_blocks;
} Runs;

static Runs runs_of(const LoopNest *nest) {
    BlockWeights blocks;
    if (has_block_weights(nest->group->anchor, &blocks))
        return (Runs){least_block(blocks.levels->dtype), block_run(&blocks, LONGEST_RUN), true};
    int64_t most = gcd64(depth_of(nest), nest->target->has_coarse_tiles ? PLAIN_RUN : 4);
    return (Runs){most, most};
}

static void add_group_tilings(const LoopNest *nest, TileBudget budget, Runs runs, Candidates *found) {
    const Target *target = nest->target;
    int64_t span = span_vectors(nest),
            vectors = budget.block ? budget.block * span : typical_rows(nest) * span;
    Tiling tiling = {.parts = fixed(1), .lanes = product_of(nest)->lanes, .tile_rows = 1, .tile_vectors = 1};
    for (tiling.team = 1; tiling.team <= min64(min64(target->workers, WIDEST_TEAM), 2 * vectors - 1);
         tiling.team *= 2) {
        tiling.block = budget.block ? budget.block : ceil_div(tiling.team, span);
        tiling.slices = target->workers / tiling.team;
        tiling.scratch_floats = tiling.slices > 1 ? (int64_t)target->workers * tiling.lanes : 0;
        for (tiling.chunk_depth = runs.most; tiling.chunk_depth >= runs.least; tiling.chunk_depth /= 2)
            if (4 * tiling.scratch_floats <= budget.room_bytes)
                add_candidate(found, tiling);
    }
}

static void candidates(const LoopNest *nest, TileBudget budget, Candidates *found) {
    Runs runs = runs_of(nest);
    if (target_cooperates(nest->target))
        add_group_tilings(nest, budget, runs, found);
    else
        add_span_tilings(nest, budget, (Tiling){.chunk_depth = runs.most}, found);
}

static double estimate(const LoopNest *nest, const Tiling *tiling) {
    const Target *target = nest->target;
    Runs runs = runs_of(nest);
    int64_t slices = max64(tiling->slices, 1), at_once = (int64_t)tiling->team * tiling->tile_vectors;
    double passes = (double)ceil_div(tiling->block * span_vectors(nest), at_once);
    double turns = (double)ceil_div(depth_of(nest), slices * tiling->chunk_depth);
    double run_work =
        runs.has_blocks ? 4.0 * (double)tiling->chunk_depth + 8 : 2.0 * (double)tiling->chunk_depth + 1;
    double work = tiling->tile_vectors * (turns * run_work + fused_work(nest->group));
    if (slices > 1)
        work += exchange_work((double)slices / 8) + exchange_work(8);
    int64_t loads = tiling->chunk_depth / runs.least;
    double waits = turns * (double)loads * target->load_seconds;
    double computing = passes * overlapped_seconds(operation_seconds(target, target->workers * work), waits);
    /* Memory moves in whole sectors, of which a narrower team would waste a part. */
    double waste = fmax((double)packed_vectors(nest) / (double)at_once, 1);
    return overlapped_seconds(computing, waste * span_fetch_seconds(nest, tiling));
}

static void instantiate(CodeBuilder *builder) {
    const LoopNest *nest = builder->nest;
    const Tiling *tiling = builder->tiling;
    define_product(builder);
    define_number(builder, "TEAM", tiling->team);
    define_number(builder, "RUN", tiling->chunk_depth);
    /* A CPU's multiply-add takes one element from memory for all its lanes. */
    add_left_hook(builder, target_cooperates(nest->target) ? (int)gcd64(tiling->chunk_depth, 4) : 1, false);
    BlockWeights blocks;
    if (has_block_weights(nest->group->anchor, &blocks)) {
        Packing packing = packing_in_tiles(builder, packed_vectors(nest));
        define_weight_stream(builder, add_block_hooks(builder, &packing, &blocks));
    } else {
        define_number(builder, "BITS", 0);
        define_weight_stream(builder, add_right_hook(builder, packed_vectors(nest), false));
    }
    add_span_store_hook(builder);
}

const Variant matvec_variant = {"matvec",
                                SINGLE_ROW_TRAITS,
                                .supports = suits_single_row,
                                .analyse = analyse_single_row,
                                .adopt_rows = adopt_spans,
                                .candidates = candidates,
                                .estimate = estimate,
                                .streamed_bytes = weight_bytes,
                                .instantiate = instantiate};
