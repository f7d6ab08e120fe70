/* Winograd's F(2x2, 3x3) and F(4x4, 3x3) by one work-item, for cores with large caches. */
#include "fusion/schedule/winograd.h"
#include "fusion/schedule/packing.h"
#include "fusion/schedule/register_tile.h"
#include "fusion/schedule/row_tiles.h"

enum { LARGEST_SCRATCH = 768 * KIBIBYTE };

static const HookSpec right_hook = {"right", RESULT_ADDRESS, {SLOT_TILE, SLOT_DEPTH, SLOT_X}};

static int64_t columns(const LoopNest *nest) {
    return extent_number(nest_columns(nest));
}

static int points_of(const LoopNest *nest) {
    return (patch_of(nest) + 2) * (patch_of(nest) + 2);
}

static bool supports(const LoopNest *nest) {
    return nest->target->has_winograd && suits_winograd(nest);
}

/* ---- Tiles */

/* Of the transformed inputs and the sums of a block. */
static int64_t scratch_bytes(const LoopNest *nest, const Tiling *tiling) {
    int64_t width = (int64_t)tiling->tile_vectors * tiling->lanes;
    return 4 * round_up(tiling->block, tiling->tile_rows) * points_of(nest) *
           (winograd_channels(nest) + width);
}

static void add_tiling(const LoopNest *nest, TileBudget budget, int64_t block, int64_t splits,
                       Candidates *found) {
    int lanes = lanes_for(nest->target, nest_columns(nest));
    int64_t vectors = ceil_div(columns(nest), lanes);
    Tiling tiling = {block, .lanes = lanes, .tile_vectors = choose_tile_vectors(nest->target, vectors)};
    /* There are few patches to a block, so a taller tile wastes less than a wider one. */
    tiling.tile_vectors = tiling.tile_vectors == 4 ? 2 : tiling.tile_vectors;
    tiling.tile_rows = choose_tile_rows(nest, block, tiling.tile_vectors);
    int64_t tiles = ceil_div(vectors, tiling.tile_vectors);
    tiling.part_size = ceil_div(tiles, splits);
    tiling.parts = fixed(ceil_div(tiles, tiling.part_size));
    if (splits > tiles || scratch_bytes(nest, &tiling) > LARGEST_SCRATCH)
        return;
    /* Arrays that are too large for the stack go to local memory, which a CPU driver takes from the heap. The
     * template pads each point's inputs by 16 floats, and its sums by a vector. */
    int64_t floats = scratch_bytes(nest, &tiling) / 4 + (int64_t)points_of(nest) * (16 + lanes);
    *(floats <= private_room(nest->target, budget) ? &tiling.private_floats : &tiling.scratch_floats) =
        floats;
    if (4 * tiling.scratch_floats <= nest->target->device.local_bytes)
        add_candidate(found, tiling);
}

static void candidates(const LoopNest *nest, TileBudget budget, Candidates *found) {
    static const int blocks[] = {64, 48, 36, 30, 24, 18, 16, 12, 6};
    int64_t units = concurrency(nest->target), last = 0;
    for (int i = 0; i < COUNT_OF(blocks) && !budget.block; i++) {
        int64_t tiles = ceil_div(typical_rows(nest), blocks[i]);
        int64_t block = ceil_div(typical_rows(nest), tiles > 1 ? round_up(tiles, units) : 1);
        for (int64_t splits = 1; block != last && splits <= units; splits *= 2)
            add_tiling(nest, budget, block, splits, found);
        last = block;
    }
}

static double estimate(const LoopNest *nest, const Tiling *tiling) {
    const Target *target = nest->target;
    double points = points_of(nest), depth = (double)winograd_channels(nest);
    double rows = (double)round_up(tiling->block, tiling->tile_rows);
    double part_vectors = (double)tiling->part_size * tiling->tile_vectors;
    double products = points * rows / tiling->tile_rows * (double)tiling->part_size * (depth + 4) *
                      tile_step_operations(target, tiling->tile_rows, tiling->tile_vectors);
    double transforms =
        (double)tiling->block * (points * (9 * depth / tiling->lanes + 4 * part_vectors) +
                                 patch_of(nest) * patch_of(nest) * part_vectors * fused_work(nest->group));
    double cache_misses = scratch_bytes(nest, tiling) > target->on_chip_bytes ? 1.15 : 1;
    return overlapped_seconds(operation_seconds(target, products + transforms) * cache_misses,
                              transfer_seconds(target, 4 * points * depth * part_vectors * tiling->lanes));
}

/* ---- Code */

static void instantiate(CodeBuilder *builder) {
    const LoopNest *nest = builder->nest;
    const Tiling *tiling = builder->tiling;
    int64_t depth = winograd_channels(nest);
    int depth_lanes = lanes_for(nest->target, fixed(depth));
    define_winograd(builder);
    define_number(builder, "STEP_Y", winograd_dilation(nest, 0));
    define_number(builder, "STEP_X", winograd_dilation(nest, 1));
    define_number(builder, "LEFT_LANES", depth_lanes);
    define_extent(builder, "PART_TILES", fixed(tiling->part_size));
    define_number(builder, "USES_SCRATCH", tiling->scratch_floats > 0);
    define_number(builder, "ROW_ROOM", round_up(tiling->block, tiling->tile_rows));
    define_number(builder, "AHEAD", prefetch_distance(tiling));

    add_winograd_input(builder, depth_lanes);
    Prim *weights = transformed_weights(nest, tiling->lanes, (int64_t)tiling->tile_vectors * tiling->lanes);
    const Expr *right = packed_load(builder, weights, tiling->lanes, false);
    add_case(builder, add_hook(builder, &right_hook, tiling->lanes, nest_columns(nest)), NULL, right, NULL,
             0);
    add_prefetch_hook(builder, right->buffer);
    add_winograd_epilogue(builder);
}

#define WINOGRAD(side)                                                                                       \
    {                                                                                                        \
        "winograd", {TEMPLATE_WINOGRAD, .patch = (side), .shares_launch = true}, "winograd" #side,           \
            RULE_BIT(RULE_WINOGRAD), .supports = supports, .analyse = analyse_winograd,                      \
                                     .candidates = candidates, .estimate = estimate,                         \
                                     .instantiate = instantiate                                              \
    }

const Variant winograd2_variant = WINOGRAD(2), winograd4_variant = WINOGRAD(4);
