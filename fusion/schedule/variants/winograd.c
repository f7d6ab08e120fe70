/* Winograd's F(2x2, 3x3) and F(4x4, 3x3) by one work-item, for cores with large caches. */
#include "fusion/schedule/winograd.h"
#include "fusion/schedule/packing.h"
#include "fusion/schedule/register_tile.h"
#include "fusion/schedule/row_tiles.h"

enum { LARGEST_SCRATCH = 768 * KIBIBYTE };
enum { CHUNK_BYTES = 18 * KIBIBYTE }; /* Of weights that the kernel transforms, and so reads several times. */
enum { LINE_POINTS = 6 };             /* Of the only patches for which it can. */

static const HookSpec right_hook = {"right", RESULT_ADDRESS, {SLOT_TILE, SLOT_DEPTH, SLOT_X}};

static const Subroutine subroutine = {"winograd_products",
                                      {"LANES", "SIDE", "DEPTH", "TILE_ROWS", "TILE_VECTORS", "PLANE",
                                       "SUMS_PLANE", "USES_SCRATCH", "WEIGHT_AXES", "CHUNK", "AHEAD"}};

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

/* For each point, and each step of a register tile. */
static double step_operations(const Target *target, const Tiling *tiling) {
    enum { POLYNOMIAL = 3 }; /* It takes two more loads and two multiply-adds, which partly overlap. */
    /* In a tile that spans a line, every multiply-add has a load of its own, and the nine weights serve the
     * line. */
    if (tiling->weight_axes == 2)
        return fmax(target->load_operations * (tiling->tile_rows + 9.0 / LINE_POINTS),
                    tiling->tile_rows + POLYNOMIAL) +
               1;
    return tile_step_operations(target, tiling->tile_rows, tiling->tile_vectors) +
           (tiling->weight_axes ? POLYNOMIAL * tiling->tile_vectors : 0);
}

/* There are few patches to a block, so the best width depends on the rows that each would waste. */
static Tiling tile_at_point(const LoopNest *nest, Tiling tiling, int64_t splits) {
    int64_t vectors = ceil_div(columns(nest), tiling.lanes);
    Tiling best = tiling;
    double least = INFINITY;
    for (int width = 1; width <= widest_tile(nest->target); width++) {
        tiling.tile_vectors = width;
        tiling.tile_rows = choose_tile_rows(nest, tiling.block, width);
        double cost =
            (double)(round_up(ceil_div(vectors, width), splits) * ceil_div(tiling.block, tiling.tile_rows)) *
            step_operations(nest->target, &tiling);
        best = cost < least ? tiling : best;
        least = fmin(least, cost);
    }
    return best;
}

static Tiling register_tile(const LoopNest *nest, int64_t block, int64_t splits, int weight_axes) {
    Tiling tiling = {block, .lanes = lanes_for(nest->target, nest_columns(nest)), .tile_rows = 1,
                     .tile_vectors = 1, .weight_axes = weight_axes};
    if (weight_axes == 2) /* It spans a line of points. */
        tiling.tile_rows = (int)ceil_div(block, ceil_div(block, nest->target->accumulators / LINE_POINTS));
    else
        tiling = tile_at_point(nest, tiling, splits);
    int64_t depth = winograd_channels(nest);
    int64_t longest = CHUNK_BYTES / (4 * weight_terms(&tiling) * tiling.tile_vectors * tiling.lanes);
    tiling.chunk_depth = weight_axes ? ceil_div(depth, ceil_div(depth, longest)) : 0;
    return tiling;
}

static int64_t chunk_of(const LoopNest *nest, const Tiling *tiling) {
    return tiling->chunk_depth ? tiling->chunk_depth : winograd_channels(nest);
}

static void add_tiling(const LoopNest *nest, TileBudget budget, Tiling tiling, int64_t splits,
                       Candidates *found) {
    int lanes = tiling.lanes;
    int64_t tiles = ceil_div(ceil_div(columns(nest), lanes), tiling.tile_vectors);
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
            for (int axes = 0; axes <= (patch_of(nest) + 2 == LINE_POINTS ? 2 : 0); axes++)
                add_tiling(nest, budget, register_tile(nest, block, splits, axes), splits, found);
        last = block;
    }
}

/* For a pair of channels. */
static double stored_weights(const LoopNest *nest, const Tiling *tiling) {
    return tiling->weight_axes == 2 ? 9 : tiling->weight_axes ? 3 * LINE_POINTS : points_of(nest);
}

static double estimate(const LoopNest *nest, const Tiling *tiling) {
    const Target *target = nest->target;
    double points = points_of(nest), depth = (double)winograd_channels(nest);
    double rows = (double)round_up(tiling->block, tiling->tile_rows);
    double part_vectors = (double)tiling->part_size * tiling->tile_vectors;
    double steps = depth + 4 * depth / (double)chunk_of(nest, tiling);
    double products = points * rows / tiling->tile_rows * (double)tiling->part_size * steps *
                      step_operations(target, tiling);
    double weights = stored_weights(nest, tiling) * depth * part_vectors * tiling->lanes;
    double transforms =
        (double)tiling->block * (points * (9 * depth / tiling->lanes + 4 * part_vectors) +
                                 patch_of(nest) * patch_of(nest) * part_vectors * fused_work(nest->group));
    double cache_misses = scratch_bytes(nest, tiling) > target->on_chip_bytes ? 1.15 : 1;
    return overlapped_seconds(operation_seconds(target, products + transforms) * cache_misses,
                              transfer_seconds(target, 4 * weights));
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
    define_number(builder, "SIDE", patch_of(nest) + 2);
    /* The odd lengths keep the points out of each other's cache sets. */
    int64_t rows = round_up(tiling->block, tiling->tile_rows);
    define_number(builder, "PLANE", rows * depth + 16);
    define_number(builder, "SUMS_PLANE", rows * tiling->tile_vectors + 1);
    define_number(builder, "WEIGHT_AXES", tiling->weight_axes);
    define_number(builder, "CHUNK", chunk_of(nest, tiling));
    define_number(
        builder, "AHEAD",
        ceil_div(prefetch_distance(tiling) * weight_terms(tiling), tiling->weight_axes ? LINE_POINTS : 1));

    add_winograd_input(builder, depth_lanes);
    Prim *weights = transformed_weights(nest, tiling, (int64_t)tiling->tile_vectors * tiling->lanes);
    const Expr *right = packed_load(builder, weights, tiling->lanes, false);
    add_case(builder, add_hook(builder, &right_hook, tiling->lanes, nest_columns(nest)), NULL, right, NULL,
             0);
    builder->code->subroutine = &subroutine;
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
