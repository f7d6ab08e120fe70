/* How vectors cover an extent. */
#ifndef FUSION_IR_LANES_H
#define FUSION_IR_LANES_H

#include "base/integers.h"
#include "fusion/index/extents.h"
#include "fusion/target/target.h"

/* The widest vectors that divide it, whatever its value. */
static inline int dividing_lanes(const Target *target, Extent extent) {
    return (int)gcd64(target->lanes, extent_content(extent));
}

/* The vectors to use. They divide it, unless the target lets the last one overlap. */
static inline int lanes_for(const Target *target, Extent extent) {
    int64_t widest = floor_power_of_two(min64(target->lanes, typical_count(extent)));
    return target->overlaps_last_vector && widest >= 4 ? (int)widest : dividing_lanes(target, extent);
}

static inline Extent vector_count(Extent extent, int lanes) {
    return extent_ceil_div(extent, fixed(lanes));
}

/* Whether the last vector may have to overlap the one before. */
static inline bool lanes_overlap(Extent extent, int lanes) {
    return extent_content(extent) % lanes != 0;
}

/* It is 0 if the extent is less than one vector. */
static inline Extent last_vector_start(Extent extent, int lanes) {
    return extent_sub(extent, extent_min(extent, fixed(lanes)));
}

#endif
