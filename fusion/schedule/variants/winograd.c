/* Winograd's minimal filtering F(m x m, 3 x 3) for cores with large caches: a patch of m x m outputs takes
 * (m + 2)^2 products per pair of channels instead of 9 m^2. Both transforms and the epilogue are in one
 * kernel. Its rows are patches. */
#include "fusion/schedule/packing.h"
#include "fusion/schedule/register_tile.h"
#include "fusion/schedule/row_tiles.h"

enum { LEAST_CHANNELS = 16, LARGEST_SCRATCH = 768 * KIBIBYTE };

static const HookSpec left_hook = {"left", RESULT_OPERAND, {SLOT_OUTER, SLOT_Y, SLOT_X, SLOT_DEPTH}};
static const HookSpec right_hook = {"right", RESULT_ADDRESS, {SLOT_TILE, SLOT_DEPTH, SLOT_X}};
static const HookSpec store_hook = {
    "store", RESULT_NONE, {SLOT_OUTER, SLOT_Y, SLOT_X, SLOT_COLUMN, SLOT_VALUE}};

static int64_t channels(const LoopNest *nest) {
    return extent_number(nest->group->anchor->inputs[0]->shape.dims[6]);
}

static int64_t columns(const LoopNest *nest) {
    return extent_number(nest_columns(nest));
}

static int patch_of(const LoopNest *nest) {
    return nest->variant->traits.patch;
}

static int points_of(const LoopNest *nest) {
    return (patch_of(nest) + 2) * (patch_of(nest) + 2);
}

static bool is_plain_3x3(const FusionGroup *group) {
    const Prim *left = group->anchor->inputs[0];
    const Window *window = &left->window;
    if (left->kind != PRIM_WINDOW || window->count != 2 || window->axis != 2 || left->shape.rank != 7 ||
        group->space.rank != 5 || group->axes.batch != AXIS(0) || !extent_is(group->space.dims[0], 1))
        return false;
    for (int i = 0; i < 2; i++)
        if (window->size[i] != 3 || window->stride[i] != 1 || window->dilation[i] != 1)
            return false;
    return true;
}

static bool supports(const LoopNest *nest) {
    const PlanOptions *options = nest_options(nest);
    if (nest->group->kind != TEMPLATE_CONTRACT || !nest->target->has_winograd ||
        options->level == LEVEL_MAX || !is_plain_3x3(nest->group))
        return false;
    /* The transforms magnify rounding errors about tenfold, which is too much for halves. */
    const Prim *right = nest->group->anchor->inputs[1];
    return is_whole_weight(nest->fusion, right) && right->dtype == F32 && !options->half_storage &&
           8 * extent_number(right->count) <= largest_weight(nest->fusion->context, F32) &&
           min64(channels(nest), columns(nest)) >= LEAST_CHANNELS;
}

static void analyse(LoopNest *nest, Arena *arena) {
    (void)arena;
    const Extent *dims = nest->group->space.dims;
    Extent side = fixed(patch_of(nest));
    nest->rows =
        extent_mul(dims[1], extent_mul(extent_ceil_div(dims[2], side), extent_ceil_div(dims[3], side)));
}

/* ---- Tiles */

/* Of the transformed inputs and the sums of a block. */
static int64_t scratch_bytes(const LoopNest *nest, const Tiling *tiling) {
    int64_t width = (int64_t)tiling->tile_vectors * tiling->lanes;
    return 4 * round_up(tiling->block, tiling->tile_rows) * points_of(nest) * (channels(nest) + width);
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
    double points = points_of(nest), depth = (double)channels(nest);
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

/* G g G^T for every pair of channels, as [1, tile, point and channel, columns of the tile]. */
static Prim *transformed_weights(const LoopNest *nest, const Tiling *tiling) {
    static const double two[4][3] = {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}};
    static const double four[6][3] = {{1 / 4.0, 0, 0},
                                      {-1 / 6.0, -1 / 6.0, -1 / 6.0},
                                      {-1 / 6.0, 1 / 6.0, -1 / 6.0},
                                      {1 / 24.0, 1 / 12.0, 1 / 6.0},
                                      {1 / 24.0, -1 / 12.0, 1 / 6.0},
                                      {0, 0, 1}};
    const double(*g)[3] = patch_of(nest) == 2 ? two : four;
    int side = patch_of(nest) + 2, points = side * side;
    float both[36][9];
    for (int point = 0; point < points; point++)
        for (int tap = 0; tap < 9; tap++)
            both[point][tap] = (float)(g[point / side][tap / 3] * g[point % side][tap % 3]);

    /* Packing comes first, while the weights are still small. */
    Graph *graph = fused_graph(nest->fusion);
    int64_t depth = channels(nest), width = (int64_t)tiling->tile_vectors * tiling->lanes;
    Prim *weights = build_reshape(graph, nest->group->anchor->inputs[1],
                                  &(Extents){3, {{1}, {9 * depth}, nest_columns(nest)}});
    weights = pack_columns(graph, whole_vectors(graph, weights, tiling->lanes), width);
    Extent tiles = weights->shape.dims[1];
    weights = build_reshape(graph, weights, &(Extents){3, {tiles, {9}, {depth * width}}});
    Prim *transform = build_broadcast(graph, build_constant(graph, F32, &(Shape){2, {points, 9}}, both),
                                      &(Extents){3, {tiles, {points}, {9}}});
    Prim *transformed = build_contract(graph, transform, weights, (Contraction){1, 1, 1, 1});
    return build_reshape(graph, transformed, &(Extents){4, {{1}, tiles, {points * depth}, {width}}});
}

static void instantiate(CodeBuilder *builder) {
    const LoopNest *nest = builder->nest;
    const Tiling *tiling = builder->tiling;
    Algebra *algebra = builder->algebra;
    const Extent *dims = nest->group->space.dims;
    int64_t depth = channels(nest);
    int depth_lanes = lanes_for(nest->target, fixed(depth));
    builder->code->operations = extent_affine(nest->group->anchor->count, 18 * depth, 0);
    define_vectors(builder, nest_columns(nest), tiling->lanes);
    define_number(builder, "PATCH", patch_of(nest));
    define_extent(builder, "HEIGHT", dims[2]);
    define_extent(builder, "WIDTH", dims[3]);
    define_number(builder, "DEPTH", depth);
    define_number(builder, "LEFT_LANES", depth_lanes);
    define_number(builder, "TILE_ROWS", tiling->tile_rows);
    define_number(builder, "TILE_VECTORS", tiling->tile_vectors);
    define_extent(builder, "PART_TILES", fixed(tiling->part_size));
    define_number(builder, "USES_SCRATCH", tiling->scratch_floats > 0);
    define_number(builder, "ROW_ROOM", round_up(tiling->block, tiling->tile_rows));
    define_number(builder, "AHEAD", prefetch_distance(tiling));

    const Index *zero = index_zero(algebra), *image = slot_index(algebra, SLOT_OUTER, dims[1]);
    Coords pixel = {5,
                    {zero, image, slot_index(algebra, SLOT_Y, extent_affine(dims[2], 1, 2)),
                     slot_index(algebra, SLOT_X, extent_affine(dims[3], 1, 2)),
                     vector_index(algebra, SLOT_DEPTH, fixed(depth), depth_lanes)}};
    add_load_hook(builder, &left_hook, depth_lanes, fixed(depth), nest->group->anchor->inputs[0]->inputs[0],
                  &pixel);
    const Expr *right = packed_load(builder, transformed_weights(nest, tiling), tiling->lanes, false);
    add_case(builder, add_hook(builder, &right_hook, tiling->lanes, nest_columns(nest)), NULL, right, NULL,
             0);
    add_prefetch_hook(builder, right->buffer);
    Coords position = {5,
                       {zero, image, slot_index(algebra, SLOT_Y, dims[2]),
                        slot_index(algebra, SLOT_X, dims[3]),
                        vector_index(algebra, SLOT_COLUMN, dims[4], tiling->lanes)}};
    add_epilogue_case(builder, add_hook(builder, &store_hook, tiling->lanes, nest_columns(nest)), nest->group,
                      &position);
}

#define WINOGRAD(side)                                                                                       \
    {                                                                                                        \
        "winograd", {TEMPLATE_WINOGRAD, .patch = (side), .shares_launch = true}, "winograd" #side,           \
            RULE_BIT(RULE_WINOGRAD), .supports = supports, .analyse = analyse, .candidates = candidates,     \
                                     .estimate = estimate, .instantiate = instantiate                        \
    }

const Variant winograd2_variant = WINOGRAD(2), winograd4_variant = WINOGRAD(4);
