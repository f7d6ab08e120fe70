/* The cost model's units. Estimates only rank alternatives; no reported time comes from here. */
#ifndef FUSION_TARGET_COST_H
#define FUSION_TARGET_COST_H

#include <math.h>

#include "base/integers.h"
#include "fusion/target/target.h"

/* The tiles that the device works on at once. */
static inline int64_t concurrency(const Target *target) {
    return target->owners;
}

/* For one owner. An operation is one instruction on a vector of any width, by one worker. */
static inline double operation_seconds(const Target *target, double operations) {
    double flops = 2.0 * target->lanes * operations;
    return flops * (double)concurrency(target) / target->device.flops_per_second;
}

/* For one owner, which has its share of the bandwidth. */
static inline double transfer_seconds(const Target *target, double bytes) {
    return bytes * (double)concurrency(target) / target->device.bytes_per_second;
}

/* The same, for bytes that a GPU's caches hold. */
static inline double cache_seconds(const Target *target, double bytes) {
    return transfer_seconds(target, bytes) / 8;
}

/* For all tiles. They are dealt out to the compute units, and a launch that cannot fill the device takes as
 * long as one that just does. */
static inline double tiles_seconds(const Target *target, int64_t tiles, double tile_seconds) {
    int64_t owners = concurrency(target),
            dealt = round_up(tiles, min64(target->device.compute_units, owners));
    return (double)max64(dealt, owners) / (double)owners * tile_seconds;
}

/* The share of a GPU that these tiles keep busy, if each holds so many floats of local memory. */
static inline double occupancy(const Target *target, int64_t tiles, int64_t local_floats) {
    if (!target_cooperates(target))
        return 1;
    double by_memory = (double)target->light_bytes / (double)max64(4 * local_floats, 1);
    return fmin(fmin((double)max64(tiles, 1) / (double)concurrency(target), by_memory), 1);
}

/* How much longer it takes to move these bytes because the tiles are too few to keep the memory busy. */
static inline double starved_seconds(const Target *target, int64_t tiles, double bytes) {
    return bytes / target->device.bytes_per_second * (1 / occupancy(target, tiles, 0) - 1);
}

/* How much longer tiles take because their local memory leaves no room for more of them. */
static inline double crowding(const Target *target, int64_t tiles, int64_t local_floats) {
    return occupancy(target, tiles, 0) / occupancy(target, tiles, local_floats);
}

#endif
