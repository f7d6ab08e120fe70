#include "fusion/schedule/register_tile.h"

#include <math.h>

enum { MAX_TILE_ROWS = 8 };

double tile_step_operations(const Target *target, int tile_rows, int tile_vectors) {
    double sums = tile_rows * tile_vectors, loads = tile_rows + tile_vectors;
    if (!target->issues_loads_in_parallel)
        return sums + loads;
    /* Multiply-adds; unless loads, or the latency of too few independent sums, take longer. */
    return fmax(fmax(sums, target->load_operations * (loads + target->prefetches_weights)), 6) +
           tile_rows / 16.0 + tile_vectors / 2.0;
}

int widest_tile(const Target *target) {
    return target->accumulators >= 24 ? 4 : 2;
}

int choose_tile_vectors(const Target *target, int64_t vectors) {
    int best = 1;
    double least = INFINITY;
    for (int width = widest_tile(target); width >= 1; width--) {
        int rows = (int)min64(target->accumulators / width, MAX_TILE_ROWS);
        double cost = (double)ceil_div(vectors, width) * tile_step_operations(target, rows, width) / rows;
        if (cost < 0.95 * least) { /* A wider tile reads the left operand less often. */
            least = cost;
            best = width;
        }
    }
    return best;
}

int choose_tile_rows(const LoopNest *nest, int64_t rows, int tile_vectors) {
    const Target *target = nest->target;
    /* Without a dot-product instruction, two of the few registers hold products on their way. */
    int accumulators = target->accumulators -
                       (is_byte_contraction(nest->group->anchor) && target->accumulators < 24 ? 2 : 0);
    int most = (int)clamp64(accumulators / tile_vectors, 1, MAX_TILE_ROWS), best = most;
    if (target->minimises_kernels)
        return most;
    double least = INFINITY;
    for (int height = most; height >= 1; height--) {
        double cost = (double)ceil_div(rows, height) * tile_step_operations(target, height, tile_vectors);
        if (cost < least) {
            least = cost;
            best = height;
        }
    }
    return best;
}

double overlapped_seconds(double compute, double fetch) {
    return fmax(compute, fetch) + fmin(compute, fetch) / 4;
}
