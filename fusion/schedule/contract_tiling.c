/* Choosing a contraction's tiles, by estimating each of a few dozen candidates. */
#include <math.h>

#include "fusion/schedule/contract.h"

enum {
    MAX_CANDIDATES = 256,
    MAX_TILE_ROWS = 8,
    MAX_BLOCK = 192,
    LONGEST_CHUNK = 1024,
    LEAST_ROOM_BYTES = 16384
};

/* ---- Private tiles */

double tile_step_operations(const Planner *planner, int tile_rows, int tile_vectors) {
    /* Multiply-adds; unless loads, or the latency of too few independent sums, take longer. */
    double sums = tile_rows * tile_vectors, loads = tile_rows + tile_vectors;
    if (!planner->schedule->stages_operands)
        return sums + loads;
    return fmax(fmax(sums, loads), 6) + tile_rows / 16.0 + tile_vectors / 2.0;
}

int choose_tile_vectors(const Planner *planner, int64_t vectors) {
    int widest = planner->schedule->accumulators >= 24 ? 4 : 2, best = 1;
    double least = INFINITY;
    for (int width = widest; width >= 1; width--) {
        int rows = (int)min64(planner->schedule->accumulators / width, MAX_TILE_ROWS);
        double cost = (double)ceil_div(vectors, width) * tile_step_operations(planner, rows, width) / rows;
        if (cost < 0.95 * least) { /* A wider tile reads the left operand less often. */
            least = cost;
            best = width;
        }
    }
    return best;
}

int choose_tile_rows(const Planner *planner, int64_t rows, int tile_vectors) {
    int most = (int)clamp64(planner->schedule->accumulators / tile_vectors, 1, MAX_TILE_ROWS), best = most;
    if (planner->options->flexible)
        return rows == 1 && planner->schedule->ownership != OWNED_IN_TURN ? 1 : most;
    double least = INFINITY;
    for (int height = most; height >= 1; height--) {
        double cost = (double)ceil_div(rows, height) * tile_step_operations(planner, height, tile_vectors);
        if (cost < least) {
            least = cost;
            best = height;
        }
    }
    return best;
}

static void choose_chunk(const Planner *planner, const Product *product, Tiling *tiling,
                         int64_t room_floats) {
    bool copies = tiling->algorithm == LEFT_COPIED || !product->right_is_plain;
    int64_t per_step = (tiling->algorithm == LEFT_COPIED ? tiling->block : 0) +
                       (int64_t)tiling->tile_vectors * product->lanes;
    int64_t longest = clamp64(room_floats / 2 / per_step, 16, LONGEST_CHUNK);
    tiling->chunk_taps = product->taps;
    tiling->chunk_depth = product->depth;
    if (!planner->schedule->stages_operands || (!copies && tiling->block <= tiling->tile_rows))
        return;
    if (product->depth <= longest) {
        tiling->chunk_taps = ceil_div(product->taps, ceil_div(product->taps, longest / product->depth));
    } else {
        tiling->chunk_taps = 1;
        tiling->chunk_depth =
            round_up(ceil_div(product->depth, ceil_div(product->depth, longest)), product->depth_lanes);
    }
}

static double private_seconds(Planner *planner, const Stage *stage, const Product *product,
                              const Tiling *tiling) {
    double steps = (double)(product->taps * product->depth), tiles = (double)tiling->part_size;
    double rows = (double)round_up(tiling->block, tiling->tile_rows), vectors = tiles * tiling->tile_vectors;
    double operations = rows / tiling->tile_rows * tiles * steps *
                        tile_step_operations(planner, tiling->tile_rows, tiling->tile_vectors);
    operations +=
        rows * vectors *
        (fused_work(stage) + 2 * (double)ceil_div((int64_t)steps, tiling->chunk_taps * tiling->chunk_depth));
    if (tiling->algorithm == LEFT_COPIED)
        operations += rows * steps * (product->left_is_dense ? 4.0 / product->depth_lanes : 3);
    if (!product->right_is_plain)
        operations += vectors * steps * 6;
    /* Operands come from a shared cache, and mostly while the sums go on. */
    double bytes = 4 * (rows * (double)product->depth + vectors * product->lanes * steps);
    double compute = operation_seconds(planner, operations);
    double fetch = transfer_seconds(planner, planner->schedule->stages_operands ? bytes : bytes / 16);
    return fmax(compute, fetch) + fmin(compute, fetch) / 4;
}

static bool choose_chunk_and_parts(const Planner *planner, const Product *product, int64_t splits,
                                   int64_t room_bytes, Tiling *tiling) {
    bool in_turn = planner->schedule->ownership == OWNED_IN_TURN;
    choose_chunk(planner, product, tiling, room_bytes / 4);
    int64_t tiles = ceil_div(product->vectors, tiling->tile_vectors);
    tiling->part_size = ceil_div(tiles, splits);
    if (tiling->chunk_taps * tiling->chunk_depth < product->taps * product->depth || in_turn) {
        /* The sums of a whole part wait between chunks. */
        int64_t tile_bytes =
            4 * round_up(tiling->block, tiling->tile_rows) * tiling->tile_vectors * product->lanes;
        int64_t most = room_bytes / 2 / tile_bytes;
        if (!most)
            return false;
        tiling->part_size = ceil_div(tiling->part_size, ceil_div(tiling->part_size, most));
    }
    tiling->parts = product->batches * ceil_div(tiles, tiling->part_size);
    return true;
}

static bool private_tiling(Planner *planner, Stage *stage, Frame frame, int64_t block, int64_t splits,
                           Tiling *tiling) {
    const Product *product = product_of(planner, stage);
    const Schedule *schedule = planner->schedule;
    *tiling =
        (Tiling){.lanes = product->lanes, .tile_vectors = choose_tile_vectors(planner, product->vectors)};
    tiling->tile_rows = choose_tile_rows(planner, block, tiling->tile_vectors);
    tiling->block = frame.block ? block : min64(round_up(block, tiling->tile_rows), product->rows);
    bool in_turn = schedule->ownership == OWNED_IN_TURN;
    tiling->algorithm =
        schedule->stages_operands && (in_turn || !product->left_is_plain) ? LEFT_COPIED : LEFT_DIRECT;
    /* The chunks are sized for the cache, and shrink from there until the arrays fit on the stack too. */
    for (int64_t room_bytes = frame.room_bytes;; room_bytes = room_bytes * 7 / 8) {
        if (!choose_chunk_and_parts(planner, product, splits, room_bytes, tiling))
            return false;
        tiling->private_floats = private_arrays(planner, product, tiling).total_floats;
        if (tiling->private_floats <= private_room(planner, frame))
            break;
        if (room_bytes < LEAST_ROOM_BYTES)
            return false;
    }
    tiling->tile_seconds = private_seconds(planner, stage, product, tiling);
    return true;
}

static int private_candidates(Planner *planner, Stage *stage, Frame frame, Tiling *candidates) {
    const Product *product = product_of(planner, stage);
    const Schedule *schedule = planner->schedule;
    int64_t tiles = ceil_div(product->vectors, choose_tile_vectors(planner, product->vectors)),
            units = concurrency(planner);
    if (frame.block)
        return private_tiling(planner, stage, frame, frame.block, 1, candidates);
    if (schedule->ownership == OWNED_IN_TURN)
        return private_tiling(planner, stage, frame, min64(product->rows, FPGA_BLOCK), 1, candidates);
    int count = 0;
    if (!schedule->stages_operands) { /* One register tile to a work-item. */
        for (int64_t rows = schedule->accumulators / 2; rows >= 1; rows /= 2)
            count +=
                private_tiling(planner, stage, frame, min64(rows, product->rows), tiles, &candidates[count]);
        return count;
    }
    int64_t fewest = ceil_div(product->rows, MAX_BLOCK);
    const int64_t blocks[] = {fewest, round_up(fewest, units), round_up(2 * fewest, 2 * units),
                              round_up(4 * fewest, 4 * units)};
    for (int i = 0; i < COUNT_OF(blocks); i++) {
        if (i && (blocks[i] == blocks[i - 1] || blocks[i - 1] >= product->rows))
            continue;
        for (int64_t splits = 1; splits <= min64(tiles, 4 * units);
             splits = splits == 1 && units > 2 ? min64(units / 2, tiles + 1) + (units < 4) : 2 * splits)
            count += private_tiling(planner, stage, frame, ceil_div(product->rows, blocks[i]), splits,
                                    &candidates[count]);
    }
    return count;
}

/* ---- A cooperating work-group. Its workers form rows by columns (a team) by slices of the depth. */

static bool group_tiling(Planner *planner, Stage *stage, Frame frame, bool may_idle, Tiling *tiling) {
    const Product *product = product_of(planner, stage);
    int workers = planner->schedule->workers, sums = tiling->tile_rows * tiling->tile_vectors;
    int64_t rows = workers / tiling->team / tiling->slices * tiling->tile_rows;
    int64_t vectors = (int64_t)tiling->team * tiling->tile_vectors, columns = vectors * product->lanes;
    if (!may_idle &&
        (vectors >= 2 * product->vectors || rows >= 2 * (frame.block ? frame.block : product->rows)))
        return false;
    int64_t chunk = max64(sums >= 8 ? 8 : 16, 2 * (int64_t)tiling->slices);
    if (2 * chunk * (rows + 4 + columns) * 4 > frame.room_bytes)
        chunk = max64(max64(chunk / 2, 4), tiling->slices);
    int64_t to_add_slices = tiling->slices > 1 ? (int64_t)workers * sums * product->lanes : 0;
    tiling->scratch_floats = max64(2 * chunk * (rows + 4 + columns), to_add_slices);
    /* What a worker holds of the next chunk sits in registers too. */
    if (tiling->scratch_floats * 4 > frame.room_bytes || chunk * (rows + columns) > 32 * (int64_t)workers)
        return false;
    tiling->lanes = product->lanes;
    tiling->chunk_depth = chunk;
    tiling->block = frame.block ? frame.block : rows;
    tiling->part_size = vectors;
    tiling->parts = product->batches * ceil_div(product->vectors, vectors);
    double step = sums + 1.5 * (ceil(tiling->tile_rows / 4.0) + tiling->tile_vectors);
    double fetch = 6 * (double)chunk * ((double)rows / product->depth_lanes + (double)vectors);
    double per_chunk =
        operation_seconds(planner, workers * (step * (double)chunk / tiling->slices + 8) + fetch);
    double latency = planner->options->device.launch_seconds / 16;
    double chunks = (double)ceil_div(product->taps * product->depth, chunk);
    tiling->tile_seconds =
        (double)ceil_div(tiling->block, rows) *
        (chunks * (per_chunk + latency) + operation_seconds(planner, workers * sums * fused_work(stage)));
    return true;
}

static int group_candidates(Planner *planner, Stage *stage, Frame frame, bool may_idle, Tiling *candidates) {
    static const int register_tiles[][2] = {{8, 2}, {8, 1}, {4, 1}, {2, 1}, {1, 1}};
    int workers = planner->schedule->workers, count = 0;
    for (int i = 0; i < COUNT_OF(register_tiles); i++) {
        for (int team = 1; team <= min64(workers, 32); team *= 2) {
            for (int slices = 1; slices * team <= workers && count < MAX_CANDIDATES; slices *= 2) {
                candidates[count] = (Tiling){.tile_rows = register_tiles[i][0],
                                             .tile_vectors = register_tiles[i][1],
                                             .team = team,
                                             .slices = slices};
                count += group_tiling(planner, stage, frame, may_idle, &candidates[count]);
            }
        }
    }
    return count;
}

Tiling tile_contraction(Planner *planner, Stage *stage, Frame frame) {
    if (!planner->candidates)
        planner->candidates = NEW_N(planner->arena, Tiling, MAX_CANDIDATES);
    bool cooperates = planner->schedule->workers > 1;
    int count = cooperates ? group_candidates(planner, stage, frame, false, planner->candidates)
                           : private_candidates(planner, stage, frame, planner->candidates);
    if (!count && cooperates && !frame.block) /* Work for every worker would take too much local memory. */
        count = group_candidates(planner, stage, frame, true, planner->candidates);
    return pick_tiling(planner, stage, frame, planner->candidates, count);
}
