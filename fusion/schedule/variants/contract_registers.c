/* A contraction in which each of many light work-items computes a register tile straight from memory. */
#include "fusion/schedule/contraction.h"
#include "fusion/schedule/register_tile.h"

static bool supports(const LoopNest *nest) {
    return nest->group->kind == TEMPLATE_CONTRACT && !target_cooperates(nest->target) &&
           !nest->target->blocks_operands;
}

/* In a chain, an owner computes all columns of its block. Alone, it computes one register tile. */
static Tiling tiling_for(const LoopNest *nest, int64_t block, bool is_alone) {
    const Product *product = product_of(nest);
    Tiling tiling = {.lanes = product->lanes,
                     .tile_vectors = choose_tile_vectors(nest->target, typical_count(product->vectors)),
                     .chunk_taps = typical_count(product->taps),
                     .chunk_depth = typical_count(product->depth)};
    Extent tiles = column_tiles(product, tiling.tile_vectors);
    tiling.tile_rows = choose_tile_rows(nest, block, tiling.tile_vectors);
    tiling.block = is_alone ? min64(round_up(block, tiling.tile_rows), typical_rows(nest)) : block;
    tiling.part_size = is_alone ? 1 : typical_count(tiles);
    tiling.parts = product_parts(product, tiles, tiling.part_size);
    return tiling;
}

static void candidates(const LoopNest *nest, TileBudget budget, Candidates *found) {
    if (budget.block)
        add_candidate(found, tiling_for(nest, budget.block, false));
    for (int64_t rows = nest->target->accumulators / 2; !budget.block && rows >= 1; rows /= 2)
        add_candidate(found, tiling_for(nest, min64(rows, typical_rows(nest)), true));
}

static void instantiate(CodeBuilder *builder) {
    const Product *product = product_of(builder->nest);
    const Tiling *tiling = builder->tiling;
    define_product(builder);
    define_extent(builder, "TILES", column_tiles(product, tiling->tile_vectors));
    define_extent(builder, "PART_TILES", fixed(tiling->part_size));
    add_left_hook(builder, product->depth_lanes, false);
    add_right_hook(builder, tiling->tile_vectors, false);
    add_store_hook(builder);
}

const Variant contract_registers_variant = {"contract_registers",
                                            CONTRACTION_TRAITS,
                                            .algorithm = "direct",
                                            .supports = supports,
                                            .analyse = analyse_contraction,
                                            .candidates = candidates,
                                            .estimate = private_tile_seconds,
                                            .instantiate = instantiate};
