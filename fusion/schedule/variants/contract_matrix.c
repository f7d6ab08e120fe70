/* A contraction on a matrix unit. A work-group's waves form rows by columns (a team) by slices of the depth.
 * A wave's register tile counts the results of one instruction, where other variants count rows and vectors.
 */
#include "fusion/fuse/half_operands.h"
#include "fusion/schedule/contraction.h"
#include "fusion/schedule/register_tile.h"
#include "fusion/schedule/row_tiles.h"

enum {
    MOST_SUMS = 64, /* In a worker's registers. */
    MOST_SLICES = 8,
    MOST_ROUNDS = 4,      /* Of instructions that a wave issues along one chunk. */
    CHAIN_REGISTERS = 24, /* Compilers keep more addresses alive across a chain's loop over parts. */
};

static const MatrixUnitInfo *unit_of(const LoopNest *nest) {
    return matrix_unit_info(nest->target->device.matrix_unit);
}

static bool supports(const LoopNest *nest) {
    return suits_matrix_unit(nest->fusion, nest->group);
}

/* ---- Sizes, as contract_matrix.cl has them */

static int64_t band_rows(const LoopNest *nest, const Tiling *tiling) {
    return (int64_t)nest->target->workers / unit_of(nest)->wave / tiling->slices / tiling->team *
           unit_of(nest)->rows;
}

static int64_t group_rows(const LoopNest *nest, const Tiling *tiling) {
    return band_rows(nest, tiling) * tiling->tile_rows;
}

static int64_t group_columns(const LoopNest *nest, const Tiling *tiling) {
    return (int64_t)tiling->team * tiling->tile_vectors * unit_of(nest)->columns;
}

static int worker_sums(const LoopNest *nest, const Tiling *tiling) {
    return tiling->tile_rows * tiling->tile_vectors * matrix_sums(unit_of(nest));
}

/* Two chunks of both operands; and later, in the same place, one band of sums. */
static int64_t local_words(const LoopNest *nest, const Tiling *tiling) {
    const MatrixUnitInfo *unit = unit_of(nest);
    int64_t pairs = tiling->chunk_depth / 2, stride = group_columns(nest, tiling) + 8;
    int64_t operands = 2 * (group_rows(nest, tiling) * (pairs + 4) + pairs * stride);
    if (nest->target->device.emulates_matrix_unit)
        operands += (int64_t)nest->target->workers * (unit->left_words + unit->right_words);
    return max64(operands, tiling->slices * band_rows(nest, tiling) * stride);
}

/* The floats of each operand that a worker loads for one chunk. */
static int64_t left_floats(const LoopNest *nest, const Tiling *tiling) {
    return round_up(ceil_div(group_rows(nest, tiling) * tiling->chunk_depth, nest->target->workers),
                    max64(product_of(nest)->depth_lanes, 2));
}

static int64_t right_floats(const LoopNest *nest, const Tiling *tiling) {
    return round_up(ceil_div(group_columns(nest, tiling) * tiling->chunk_depth, nest->target->workers),
                    2 * (int64_t)tiling->lanes);
}

/* Sums, fragments, and the next chunk with an address for each load. A window's guards need two more. */
static int64_t registers_needed(const LoopNest *nest, const Tiling *tiling) {
    const MatrixUnitInfo *unit = unit_of(nest);
    int64_t left = left_floats(nest, tiling), right = right_floats(nest, tiling);
    return worker_sums(nest, tiling) + unit->left_words + (int64_t)tiling->tile_vectors * unit->right_words +
           left + right +
           left / product_of(nest)->depth_lanes * (extent_is(product_of(nest)->taps, 1) ? 1 : 3) +
           right / tiling->lanes + unit->spare_registers;
}

/* ---- Candidates */

/* Completes a tiling whose register tile and team are set. With `may_idle`, half of it or more may be
 * padding. */
static void add_tilings(const LoopNest *nest, TileBudget budget, bool may_idle, Tiling tiling,
                        Candidates *found) {
    const Product *product = product_of(nest);
    int64_t rows = group_rows(nest, &tiling), steps = typical_count(product_steps(product));
    tiling.lanes = product->lanes;
    tiling.block = budget.block ? budget.block : rows;
    tiling.part_size = group_columns(nest, &tiling) / product->lanes;
    if (!may_idle && (tiling.part_size >= 2 * typical_count(product->vectors) ||
                      rows >= 2 * (budget.block ? budget.block : typical_rows(nest))))
        return;
    tiling.parts = product_parts(product, product->vectors, tiling.part_size);
    int64_t least = (int64_t)MATRIX_DEPTH * tiling.slices, spare = budget.block ? CHAIN_REGISTERS : 0;
    if (tiling.slices > 1 && least > steps)
        return;
    for (int64_t chunk = least; chunk <= clamp64(steps, least, MOST_ROUNDS * least); chunk *= 2) {
        tiling.chunk_depth = chunk;
        tiling.scratch_floats = local_words(nest, &tiling);
        bool is_least = chunk == MATRIX_DEPTH && tiling.tile_rows * tiling.tile_vectors == 1;
        if (4 * tiling.scratch_floats <= budget.room_bytes &&
            (is_least || registers_needed(nest, &tiling) + spare <= nest->target->device.registers))
            add_candidate(found, tiling);
    }
}

static void search_tilings(const LoopNest *nest, TileBudget budget, bool may_idle, Candidates *found) {
    int waves = nest->target->workers / unit_of(nest)->wave, most = MOST_SUMS / matrix_sums(unit_of(nest));
    for (int slices = 1; slices <= min64(waves, MOST_SLICES); slices *= 2)
        for (int team = 1; team * slices <= waves; team *= 2)
            for (int rows = 1; rows <= most; rows *= 2)
                for (int columns = 1; rows * columns <= most; columns *= 2)
                    add_tilings(
                        nest, budget, may_idle,
                        (Tiling){.team = team, .slices = slices, .tile_rows = rows, .tile_vectors = columns},
                        found);
}

static void candidates(const LoopNest *nest, TileBudget budget, Candidates *found) {
    search_tilings(nest, budget, false, found);
    if (!found->count)
        search_tilings(nest, budget, true, found);
}

/* ---- Estimates. Loads, barriers and the epilogue cost what they do in contract_group.c. */

/* What a worker does for one chunk: its share of the instructions, loading fragments, and fetching and
 * packing the next chunk. */
static double chunk_operations(const LoopNest *nest, const Tiling *tiling) {
    const MatrixUnitInfo *unit = unit_of(nest);
    double chunk = (double)tiling->chunk_depth / tiling->slices, lanes = nest->target->lanes;
    double left = (double)left_floats(nest, tiling), right = (double)right_floats(nest, tiling);
    double multiply = worker_sums(nest, tiling) * chunk / lanes / unit->speedup;
    double words = (tiling->tile_rows * unit->left_words + tiling->tile_vectors * unit->right_words) * chunk /
                   MATRIX_DEPTH;
    double fetch =
        6 * (left / product_of(nest)->depth_lanes + right / tiling->lanes) + (left + right) / 2 / lanes;
    return multiply + 1.5 * words / lanes + fetch + 8;
}

static double estimate(const LoopNest *nest, const Tiling *tiling) {
    const Target *target = nest->target;
    int64_t steps = typical_count(product_steps(product_of(nest)));
    double rows = (double)group_rows(nest, tiling), columns = (double)group_columns(nest, tiling);
    double chunk = operation_seconds(target, target->workers * chunk_operations(nest, tiling));
    double multiply =
        (double)ceil_div(steps, tiling->chunk_depth) * overlapped_seconds(chunk, target->load_seconds);
    double first_reads = columns * fmin(rows / (double)typical_rows(nest), 1);
    double fetch = cache_seconds(target, 4 * (double)steps * (rows + columns)) +
                   transfer_seconds(target, 4 * (double)steps * first_reads);
    double finish = 16 * tiling->tile_rows + (double)worker_sums(nest, tiling) / tiling->lanes *
                                                 (3 + fused_work(nest->group) / tiling->slices);
    return (double)ceil_div(tiling->block, group_rows(nest, tiling)) *
           (overlapped_seconds(multiply, fetch) + operation_seconds(target, target->workers * finish));
}

static void instantiate(CodeBuilder *builder) {
    const Product *product = product_of(builder->nest);
    const Tiling *tiling = builder->tiling;
    define_product(builder);
    define_number(builder, "TEAM", tiling->team);
    define_number(builder, "SLICES", tiling->slices);
    define_number(builder, "CHUNK", tiling->chunk_depth);
    define_number(builder, "PASSES", ceil_div(tiling->block, group_rows(builder->nest, tiling)));
    add_left_hook(builder, product->depth_lanes, false);
    add_right_hook(builder, typical_count(product->vectors), false);
    add_store_hook(builder);
}

const Variant contract_matrix_variant = {"contract_matrix",
                                         {TEMPLATE_CONTRACT, .takes_siblings = true, .works_by_rows = true,
                                          .shares_launch = true, .uses_matrix_unit = true},
                                         .algorithm = "matrix",
                                         .supports = supports,
                                         .analyse = analyse_contraction,
                                         .candidates = candidates,
                                         .estimate = estimate,
                                         .instantiate = instantiate};
