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
