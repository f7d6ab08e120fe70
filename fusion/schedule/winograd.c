/* Winograd's minimal filtering F(m x m, 3 x 3) for cores with large caches: a patch of m x m outputs takes
 * (m + 2)^2 products per pair of channels instead of 9 m^2. Both transforms and the epilogue are in one
 * kernel. */
#include <math.h>

#include "fusion/schedule/contract.h"

enum { LEAST_CHANNELS = 16, MAX_CANDIDATES = 32, LARGEST_SCRATCH = 768 * 1024 };

static int64_t channels(const Stage *stage) {
    return stage->anchor->inputs[0]->shape.dims[6];
}

static bool is_eligible(const Planner *planner, const Stage *stage) {
    const Prim *left = stage->anchor->inputs[0], *right = stage->anchor->inputs[1];
    const Window *window = &left->window;
    if (left->kind != PRIM_WINDOW || window->count != 2 || window->axis != 2 || left->shape.rank != 7 ||
        stage->space.rank != 5 || stage->batch_axes != AXIS(0) || stage->space.dims[0] != 1)
        return false;
    for (int i = 0; i < 2; i++)
        if (window->size[i] != 3 || window->stride[i] != 1 || window->dilation[i] != 1)
            return false;
    /* The transforms magnify rounding errors some tenfold, which halves cannot afford. */
    return is_whole_weight(planner, right) && right->dtype == F32 && !planner->options->half_storage &&
           8 * right->count <= largest_weight(planner, F32) &&
           min64(channels(stage), stage_columns(stage)) >= LEAST_CHANNELS;
}

static bool winograd_tiling(Planner *planner, Stage *stage, Frame frame, int64_t block, int64_t splits,
                            Tiling *tiling) {
    int lanes = lanes_for(planner, stage_columns(stage));
    int64_t vectors = ceil_div(stage_columns(stage), lanes), depth = channels(stage);
    double points = (stage->patch + 2) * (stage->patch + 2);
    *tiling = (Tiling){block, .lanes = lanes, .tile_vectors = choose_tile_vectors(planner, vectors)};
    /* There are few patches to a block, so a taller tile wastes less than a wider one. */
    tiling->tile_vectors = tiling->tile_vectors == 4 ? 2 : tiling->tile_vectors;
    tiling->tile_rows = choose_tile_rows(planner, block, tiling->tile_vectors);
    int64_t tiles = ceil_div(vectors, tiling->tile_vectors), rows = round_up(block, tiling->tile_rows);
    tiling->part_size = ceil_div(tiles, splits);
    tiling->parts = ceil_div(tiles, tiling->part_size);
    double bytes = points * (double)rows * (double)(depth + (int64_t)tiling->tile_vectors * lanes) * 4;
    if (splits > tiles || bytes > LARGEST_SCRATCH)
        return false;
    /* Arrays that are too large for the stack go to local memory, which a CPU driver takes from the heap. */
    int64_t floats = (int64_t)points * (rows * depth + 16 + (rows * tiling->tile_vectors + 1) * lanes);
    if (floats <= private_room(planner, frame))
        tiling->private_floats = floats;
    else if (4 * floats <= planner->options->device.local_bytes)
        tiling->scratch_floats = floats;
    else
        return false;
    double part_vectors = (double)tiling->part_size * tiling->tile_vectors;
    double products = points * (double)rows / tiling->tile_rows * (double)tiling->part_size *
                      ((double)depth + 4) *
                      tile_step_operations(planner, tiling->tile_rows, tiling->tile_vectors);
    double transforms = (double)block * (points * (9 * (double)depth / lanes + 4 * part_vectors) +
                                         stage->patch * stage->patch * part_vectors * fused_work(stage));
    double compute =
        operation_seconds(planner, products + transforms) * (bytes > (double)frame.room_bytes ? 1.15 : 1);
    double fetch = transfer_seconds(planner, 4 * points * (double)depth * part_vectors * lanes);
    tiling->tile_seconds = fmax(compute, fetch) + fmin(compute, fetch) / 4;
    return true;
}

static Tiling tile_winograd(Planner *planner, Stage *stage, Frame frame) {
    Tiling candidates[MAX_CANDIDATES];
    int64_t patches = stage_rows(stage), last = 0;
    int count = 0;
    static const int blocks[] = {64, 48, 36, 30, 24, 18, 16, 12, 6};
    for (int i = 0; i < COUNT_OF(blocks) && !frame.block; i++) {
        int64_t tiles = ceil_div(patches, blocks[i]);
        int64_t block = ceil_div(patches, tiles > 1 ? round_up(tiles, concurrency(planner)) : 1);
        for (int64_t splits = 1; block != last && splits <= concurrency(planner) && count < MAX_CANDIDATES;
             splits *= 2)
            count += winograd_tiling(planner, stage, frame, block, splits, &candidates[count]);
        last = block;
    }
    return pick_tiling(planner, stage, frame, candidates, count);
}

void choose_winograd(Planner *planner, Stage *stage) {
    if (!rule_enabled(planner, RULE_WINOGRAD) || planner->options->level == LEVEL_MAX ||
        planner->options->device.family != FAMILY_CPU || !is_eligible(planner, stage))
        return;
    Frame frame = {0, planner->schedule->on_chip_bytes};
    int patches[] = {0, 2, 4};
    static const char *const names[] = {"direct", "winograd2", "winograd4"};
    double seconds[COUNT_OF(patches)];
    planner->estimating = true;
    for (int i = 0; i < COUNT_OF(patches); i++) {
        stage->patch = patches[i];
        stage->family = patches[i] ? STAGE_WINOGRAD : STAGE_CONTRACT;
        Tiling tiling = tile_stage(planner, stage, frame);
        seconds[i] = tiling.block ? tiling.seconds : INFINITY;
    }
    planner->estimating = false;
    stage->product = NULL; /* Siblings may yet join it. */
    stage->family = STAGE_CONTRACT;
    stage->patch = 0; /* The decision is keyed as the direct form. */
    stage->patch =
        patches[decide_by_estimate(planner, stage, "algorithm", names, seconds, COUNT_OF(patches))];
    if (stage->patch) {
        stage->family = STAGE_WINOGRAD;
        stage->rules |= RULE_BIT(RULE_WINOGRAD);
    }
}

/* G g G^T for every pair of channels, as [1, tile, point and channel, columns of the tile]. */
static Prim *transformed_weights(Planner *planner, const Stage *stage) {
    static const double two[4][3] = {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}};
    static const double four[6][3] = {{1 / 4.0, 0, 0},
                                      {-1 / 6.0, -1 / 6.0, -1 / 6.0},
                                      {-1 / 6.0, 1 / 6.0, -1 / 6.0},
                                      {1 / 24.0, 1 / 12.0, 1 / 6.0},
                                      {1 / 24.0, -1 / 12.0, 1 / 6.0},
                                      {0, 0, 1}};
    const double(*g)[3] = stage->patch == 2 ? two : four;
    int side = stage->patch + 2, points = side * side;
    float both[36][9];
    for (int point = 0; point < points; point++)
        for (int tap = 0; tap < 9; tap++)
            both[point][tap] = (float)(g[point / side][tap / 3] * g[point % side][tap % 3]);

    /* Packing comes first, while the weights are still small. */
    Graph *graph = planner->graph;
    const Tiling *tiling = &stage->tiling;
    int64_t depth = channels(stage), width = (int64_t)tiling->tile_vectors * tiling->lanes;
    Prim *weights =
        build_reshape(graph, stage->anchor->inputs[1], &(Shape){3, {1, 9 * depth, stage_columns(stage)}});
    weights = pack_columns(planner, pad_columns(planner, weights, tiling->lanes), width);
    int64_t tiles = weights->shape.dims[1];
    weights = build_reshape(graph, weights, &(Shape){3, {tiles, 9, depth * width}});
    Prim *transform = build_broadcast(graph, build_constant(graph, F32, &(Shape){2, {points, 9}}, both),
                                      &(Shape){3, {tiles, points, 9}});
    Prim *transformed = build_contract(graph, transform, weights, (Contraction){1, 1, 1, 1});
    return build_reshape(graph, transformed, &(Shape){4, {1, tiles, points * depth, width}});
}

static void instantiate_winograd(Planner *planner, Stage *stage) {
    const Tiling *tiling = &stage->tiling;
    const int64_t *dims = stage->space.dims;
    int64_t depth = channels(stage);
    int depth_lanes = lanes_for(planner, depth);
    stage->template_name = "winograd";
    stage->flops = 18.0 * (double)stage->anchor->count * (double)depth;
    define_vectors(planner, stage, stage_columns(stage), tiling->lanes);
    define_number(planner, stage, "PATCH", stage->patch);
    define_extent(planner, stage, "HEIGHT", dims[2]);
    define_extent(planner, stage, "WIDTH", dims[3]);
    define_number(planner, stage, "DEPTH", depth);
    define_number(planner, stage, "LEFT_LANES", depth_lanes);
    define_number(planner, stage, "TILE_ROWS", tiling->tile_rows);
    define_number(planner, stage, "TILE_VECTORS", tiling->tile_vectors);
    define_extent(planner, stage, "PART_TILES", tiling->part_size);
    define_number(planner, stage, "USES_SCRATCH", tiling->scratch_floats > 0);
    define_number(planner, stage, "ROW_ROOM", round_up(tiling->block, tiling->tile_rows));

    const Index *zero = index_constant(planner->algebra, 0),
                *image = slot_index(planner, SLOT_OUTER, dims[1]);
    Coords pixel = {5,
                    {zero, image, slot_index(planner, SLOT_Y, dims[2] + 2),
                     slot_index(planner, SLOT_X, dims[3] + 2),
                     vector_index(planner, SLOT_DEPTH, depth, depth_lanes)}};
    add_load_hook(planner, stage, "left", "int outer, int y, int x, int depth", depth_lanes,
                  stage->anchor->inputs[0]->inputs[0], &pixel);
    const Expr *right = packed_load(planner, transformed_weights(planner, stage), tiling->lanes, false);
    Hook *hook = add_hook(planner, stage, "right", "int tile, int depth, int x", tiling->lanes);
    hook->yield = YIELDS_ADDRESS;
    add_case(planner, hook, NULL, right, NULL, 0);
    add_announce_hook(planner, stage, right->buffer);
    Coords position = {5,
                       {zero, image, slot_index(planner, SLOT_Y, dims[2]),
                        slot_index(planner, SLOT_X, dims[3]),
                        vector_index(planner, SLOT_COLUMN, dims[4], tiling->lanes)}};
    add_epilogue_case(
        planner,
        add_hook(planner, stage, "store", "int outer, int y, int x, int column, Vector value", tiling->lanes),
        stage, &position);
}

const FamilyInfo winograd_family = {"winograd", tile_winograd, instantiate_winograd};
