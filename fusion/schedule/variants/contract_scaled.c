/* A product with block weights whose left operand may be rounded to 8 bits, by one work-item. One variant
 * takes a block of rows, and the other a single row. */
#include "fusion/schedule/blocks.h"
#include "fusion/schedule/register_tile.h"
#include "fusion/schedule/row_tiles.h"
#include "fusion/schedule/single_row.h"

enum {
    SHORTEST_ROUNDED_RUN = 16,
    LONGEST_RUN = 128,
    LONGEST_DEPTH = 1 << 15,
    MAX_BLOCK = 192,
    ROUNDING_WORK = 40
};

static BlockWeights weights_of(const LoopNest *nest) {
    BlockWeights weights;
    REQUIRE(has_block_weights(nest->group->anchor, &weights));
    return weights;
}

static bool supports(const LoopNest *nest) {
    const Prim *anchor = nest->group->anchor;
    BlockWeights weights;
    return nest->group->kind == TEMPLATE_CONTRACT && nest->target->rounds_to_bytes &&
           anchor->contraction.allows_int8 && !nest_options(nest)->exact &&
           !options_at(nest->fusion->context, anchor).keeps_float && has_block_weights(anchor, &weights) &&
           dtype_bits(weights.levels->dtype) >= 4 && block_steps(&weights) % SHORTEST_ROUNDED_RUN == 0 &&
           anchor->inputs[1]->shape.dims[0].constant <= LONGEST_DEPTH;
}

static bool supports_single_row(const LoopNest *nest) {
    return supports(nest) && suits_single_row(nest);
}

static int64_t depth_of(const LoopNest *nest) {
    return extent_number(product_of(nest)->depth);
}

/* The rounded rows, with a scale and a total for each run. */
static Tiling rounding_tiling(const LoopNest *nest, int64_t rows) {
    BlockWeights weights = weights_of(nest);
    int64_t run = block_run(&weights, LONGEST_RUN);
    return (Tiling){.chunk_depth = run,
                    .private_floats = rows * (depth_of(nest) / 4 + 2 * depth_of(nest) / run)};
}

static void add_tiling(const LoopNest *nest, TileBudget budget, int64_t block, int64_t splits,
                       Candidates *found) {
    const Product *product = product_of(nest);
    int vectors = packed_vectors(nest);
    /* Registers also hold the weights as they are unpacked. */
    int rows =
        (int)min64(choose_tile_rows(nest, block, vectors), nest->target->accumulators * 5 / 6 / vectors);
    Tiling tiling = rounding_tiling(nest, round_up(block, rows));
    Extent tiles = column_tiles(product, vectors);
    tiling.block = budget.block ? block : min64(round_up(block, rows), typical_rows(nest));
    tiling.lanes = product->lanes;
    tiling.tile_rows = rows;
    tiling.tile_vectors = vectors;
    tiling.part_size = ceil_div(typical_count(tiles), splits);
    tiling.parts = product_parts(product, tiles, tiling.part_size);
    if (tiling.private_floats <= private_room(nest->target, budget))
        add_candidate(found, tiling);
}

static void candidates(const LoopNest *nest, TileBudget budget, Candidates *found) {
    if (budget.block) {
        add_tiling(nest, budget, budget.block, 1, found);
        return;
    }
    int64_t units = concurrency(nest->target), rows = typical_rows(nest);
    for (int64_t blocks = ceil_div(rows, MAX_BLOCK), tried = 0; tried < 3 || !found->count; tried++) {
        for (int64_t splits = 1; splits <= 4 * units; splits = splits == 1 ? max64(units, 2) : 2 * splits)
            add_tiling(nest, budget, ceil_div(rows, blocks), splits, found);
        if (blocks >= rows)
            return;
        blocks = round_up(tried ? 2 * blocks : blocks + 1, units);
    }
}

static void single_row_candidates(const LoopNest *nest, TileBudget budget, Candidates *found) {
    add_span_tilings(nest, budget, rounding_tiling(nest, 1), found);
}

static double compute_seconds(const LoopNest *nest, const Tiling *tiling, int64_t rows, int64_t vectors) {
    double run = (double)tiling->chunk_depth, runs = (double)depth_of(nest) / run;
    double each = run / 4 * (1 + 1.0 / tiling->tile_rows) + 3;
    return operation_seconds(
        nest->target,
        (double)rows * (runs * ROUNDING_WORK + (double)vectors * (runs * each + fused_work(nest->group))));
}

static double estimate(const LoopNest *nest, const Tiling *tiling) {
    int64_t vectors = tiling->part_size * tiling->tile_vectors;
    double bytes = weight_bytes(nest) * (double)vectors / (double)typical_count(product_of(nest)->vectors);
    return overlapped_seconds(
        compute_seconds(nest, tiling, round_up(tiling->block, tiling->tile_rows), vectors),
        transfer_seconds(nest->target, bytes));
}

static double single_row_estimate(const LoopNest *nest, const Tiling *tiling) {
    return overlapped_seconds(compute_seconds(nest, tiling, 1, tiling->block * span_vectors(nest)),
                              span_fetch_seconds(nest, tiling));
}

static void instantiate(CodeBuilder *builder) {
    const LoopNest *nest = builder->nest;
    const Tiling *tiling = builder->tiling;
    bool is_single = nest->variant->traits.kind == TEMPLATE_MATVEC;
    BlockWeights weights = weights_of(nest);
    Packing packing = packing_in_tiles(builder, packed_vectors(nest));
    builder->code->uses_dot = true;
    define_product(builder);
    define_number(builder, "RUN", tiling->chunk_depth);
    define_number(builder, "ROW_ROOM", is_single ? 1 : round_up(tiling->block, tiling->tile_rows));
    add_left_hook(builder, product_of(nest)->depth_lanes, false);
    define_weight_stream(builder, add_block_hooks(builder, &packing, &weights));
    if (is_single) {
        add_span_store_hook(builder);
        return;
    }
    define_number(builder, "SPAN", 0);
    define_number(builder, "PART_VECTORS", tiling->part_size * tiling->tile_vectors);
    add_store_hook(builder);
}

const Variant contract_scaled_variant = {"contract_scaled",
                                         {TEMPLATE_CONTRACT, .works_by_rows = true, .shares_launch = true},
                                         .rules = RULE_BIT(RULE_INTEGER),
                                         .supports = supports,
                                         .analyse = analyse_flat_contraction,
                                         .candidates = candidates,
                                         .estimate = estimate,
                                         .instantiate = instantiate};

const Variant matvec_scaled_variant = {"contract_scaled",
                                       SINGLE_ROW_TRAITS,
                                       .rules = RULE_BIT(RULE_INTEGER),
                                       .supports = supports_single_row,
                                       .analyse = analyse_single_row,
                                       .adopt_rows = adopt_spans,
                                       .candidates = single_row_candidates,
                                       .estimate = single_row_estimate,
                                       .instantiate = instantiate};
