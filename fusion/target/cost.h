/* The cost model's units. Estimates only rank alternatives; no reported time comes from here. */
#ifndef FUSION_TARGET_COST_H
#define FUSION_TARGET_COST_H

#include "base/integers.h"
#include "fusion/target/target.h"

/* The tiles that the device works on at once. */
static inline int64_t concurrency(const Target *target) {
    return target->device.compute_units * target->owners_per_unit;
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

/* For all tiles, which run in waves. */
static inline double tiles_seconds(const Target *target, int64_t tiles, double tile_seconds) {
    return (double)ceil_div(tiles, concurrency(target)) * tile_seconds;
}

#endif
