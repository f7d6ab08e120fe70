/* Winograd's F(2x2, 3x3) by a work-group, with the transformed inputs in local memory. Each of the 16 points
 * has a sixteenth of the workers. */
#include "fusion/schedule/packing.h"
#include "fusion/schedule/register_tile.h"
#include "fusion/schedule/row_tiles.h"
#include "fusion/schedule/winograd.h"

enum { POINTS = 16, CACHE_SPEEDUP = 8 };

static const HookSpec right_hook = {"right", RESULT_OPERAND, {SLOT_TILE, SLOT_DEPTH, SLOT_X}};

static bool supports(const LoopNest *nest) {
    return nest->target->stages_operands && suits_winograd(nest) && winograd_dilation(nest, 0) == 1 &&
           winograd_dilation(nest, 1) == 1;
}

/* A launch that leaves part of the device empty would lose more than it saves. */
static void add_tiling(const LoopNest *nest, TileBudget budget, Tiling tiling, Candidates *found) {
    enum { OTHER_REGISTERS = 56 }; /* A patch of inputs, one step's operands, and addresses. */
    const Target *target = nest->target;
    tiling.lanes = lanes_for(target, nest_columns(nest));
    tiling.block = (int64_t)target->workers / POINTS / tiling.team * tiling.tile_rows;
    tiling.chunk_depth = target->workers / tiling.block;
    tiling.part_size = (int64_t)tiling.team * tiling.tile_vectors;
    tiling.parts = extent_ceil_div(nest_columns(nest), fixed(tiling.part_size * tiling.lanes));
    tiling.scratch_floats = POINTS * tiling.chunk_depth * (tiling.block + 4);
    int64_t tiles = ceil_div(typical_rows(nest), tiling.block) * typical_count(tiling.parts);
    if (4 * tiling.scratch_floats <= budget.room_bytes && tiles >= concurrency(target) &&
        tiling.tile_rows * tiling.tile_vectors * tiling.lanes + OTHER_REGISTERS <= target->device.registers)
        add_candidate(found, tiling);
}

static void candidates(const LoopNest *nest, TileBudget budget, Candidates *found) {
    for (int rows = 8; rows >= 4 && !budget.block; rows /= 2)
        for (int vectors = 2; vectors; vectors /= 2)
            for (int team = 2; team <= 8 && team * POINTS <= nest->target->workers; team *= 2)
                add_tiling(nest, budget, (Tiling){.team = team, .tile_rows = rows, .tile_vectors = vectors},
                           found);
}

/* In the units of contract_group: a load from local memory is 1.5 operations, and one from a cache 3. A chunk
 * waits for its inputs, and each step for its weights. */
static double estimate(const LoopNest *nest, const Tiling *tiling) {
    enum { TRANSFORM_IN = POINTS * 3 + 32 / 4 + POINTS * 3 / 2, TRANSFORM_OUT = 40, BARRIERS = 16 };
    const Target *target = nest->target;
    double size = tiling->tile_rows * tiling->tile_vectors, depth = (double)winograd_channels(nest);
    double step = size + 1.5 * tiling->tile_rows / 4 + 3 * tiling->tile_vectors;
    double each = overlapped_seconds(operation_seconds(target, target->workers * step), target->load_seconds);
    double transform = overlapped_seconds(
        operation_seconds(target, target->workers * (TRANSFORM_IN + BARRIERS)), target->load_seconds);
    double multiply =
        ceil(depth / (double)tiling->chunk_depth) * (transform + (double)tiling->chunk_depth * each);
    double rows = (double)tiling->block, columns = (double)tiling->part_size * tiling->lanes;
    double first_reads = columns * fmin(rows / (double)typical_rows(nest), 1);
    double fetch =
        transfer_seconds(target, 4 * POINTS * depth * ((rows + columns) / CACHE_SPEEDUP + first_reads));
    double finish = size / 4 * (TRANSFORM_OUT + BARRIERS + fused_work(nest->group));
    return overlapped_seconds(multiply, fetch) + operation_seconds(target, target->workers * finish);
}

static void instantiate(CodeBuilder *builder) {
    const Tiling *tiling = builder->tiling;
    Prim *weights = transformed_weights(builder->nest, tiling, tiling->part_size * tiling->lanes);
    define_winograd(builder);
    define_number(builder, "TEAM", tiling->team);
    add_winograd_input(builder, 1);
    add_case(builder, add_hook(builder, &right_hook, tiling->lanes, nest_columns(builder->nest)), NULL,
             packed_load(builder, weights, tiling->lanes, false), NULL, 0);
    add_winograd_epilogue(builder);
}

const Variant winograd_group_variant = {
    "winograd_group",          {TEMPLATE_WINOGRAD, .patch = 2, .shares_launch = true},
    .algorithm = "winograd2",  .rules = RULE_BIT(RULE_WINOGRAD),
    .supports = supports,      .analyse = analyse_winograd,
    .candidates = candidates,  .estimate = estimate,
    .instantiate = instantiate};
