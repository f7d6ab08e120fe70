/* The cost model's units. Estimates only rank alternatives; no reported time comes from here. */
#include "fusion/schedule/schedule.h"

int64_t concurrency(const Planner *planner) {
    return planner->options->device.compute_units * planner->schedule->owners_at_once;
}

double operation_seconds(const Planner *planner, double operations) {
    double flops = 2.0 * planner->schedule->lanes * operations;
    return flops * (double)concurrency(planner) / planner->options->device.flops_per_second;
}

double transfer_seconds(const Planner *planner, double bytes) {
    return bytes * (double)concurrency(planner) / planner->options->device.bytes_per_second;
}

double tiles_seconds(const Planner *planner, int64_t tiles, double tile_seconds) {
    return (double)ceil_div(tiles, concurrency(planner)) * tile_seconds;
}

int count_maps(const Stage *stage) {
    int count = 0;
    EACH(Prim *, prim, stage->inlined)
        count += (*prim)->kind == PRIM_MAP;
    return count;
}

double fused_work(const Stage *stage) {
    double work = 2.0 * (stage->reads.count + stage->stores.count);
    EACH(Prim *, prim, stage->inlined)
        if ((*prim)->kind == PRIM_MAP)
            work += scalar_info((*prim)->op)->cost;
    return work;
}

Tiling tile_rows_of_vectors(Planner *planner, const Stage *stage, Frame frame, int64_t vectors, double work,
                            bool may_split_rows) {
    const Schedule *schedule = planner->schedule;
    int64_t rows = stage_rows(stage);
    /* A core takes a share of the work, but none too small to be worth waking it; other owners take a vector
     * for each worker. */
    int64_t grain = schedule->workers;
    if (schedule->stages_operands) {
        double least = planner->options->device.launch_seconds / 4 / operation_seconds(planner, work);
        grain = max64(ceil_div(rows * vectors, schedule->tiles_wanted), (int64_t)least + 1);
    }
    Tiling tiling = {.team = (int)min64(schedule->workers, floor_power_of_two(2 * vectors - 1))};
    bool splits = may_split_rows && !frame.block;
    tiling.part_size = splits ? min64(grain, vectors) : vectors;
    tiling.parts = ceil_div(vectors, tiling.part_size);
    tiling.block = frame.block ? frame.block : clamp64(grain / max64(vectors, tiling.team), 1, rows);
    double steps = (double)ceil_div(tiling.block, schedule->workers / tiling.team) *
                   (double)ceil_div(tiling.part_size, tiling.team);
    tiling.tile_seconds = operation_seconds(planner, steps * schedule->workers * work);
    return tiling;
}
