/* Scheduling a chain: one tile for all its groups, and a tiling for each within that tile. */
#ifndef FUSION_SCHEDULE_CHAIN_H
#define FUSION_SCHEDULE_CHAIN_H

#include "fusion/schedule/panels.h"

/* One instance of a template. */
typedef struct Instance {
    LoopNest nest;
    Tiling tiling;
    const GroupCode *code; /* NULL until the schedule is committed. */
    const Region *region;  /* NULL if it has one row in each of the chain's units. */
    bool is_whole;         /* Its group is recomputed, so each owner runs all its rows. */
    int64_t box[2]; /* With halos: the most lines, and pixels in a line, that it computes for a tile. */
    int64_t scratch_offset; /* In a work-group's local memory, after the panels that are alive. */
} Instance;

/* The rules that made it as it is. */
static inline RuleSet instance_rules(const Instance *instance) {
    return instance->nest.group->notes.rules | instance->nest.variant->rules;
}

typedef struct ChainSchedule {
    ARRAY(Instance) instances; /* One for each of the chain's groups, after one for what they recompute. */
    ChainMemory memory;
    const ChainShape *shape;
    Extent rows;           /* The shape's units. */
    int64_t largest_block; /* The units that its panels and arrays have room for. */
    Extent block;          /* The units of each tile but the last. */
    /* Tiles per block: the parts of a lone group, or the boxes in an image. Otherwise it is 1, and the owner
     * loops over each group's parts. */
    Extent parts;
    int64_t box[2]; /* With halos: a tile's height and width. */
    int64_t panel_floats, scratch_floats;
    double seconds;        /* Infinite if no tile fits on chip. */
    int64_t missing_bytes; /* As in ChainEstimate. */
    bool stores_halo;
} ChainSchedule;

/* The best schedule for groups with this shape. It lives in `arena`, and changes nothing. */
ChainSchedule schedule_chain(const Scheduler *scheduler, Arena *arena, GroupList groups,
                             const ChainShape *shape);

static inline Extent chain_tiles(const ChainSchedule *chain) {
    return extent_mul(extent_ceil_div(chain->rows, chain->block), chain->parts);
}

static inline int64_t typical_tiles(const ChainSchedule *chain) {
    return ceil_div(typical_count(chain->rows), chain->largest_block) * typical_count(chain->parts);
}

static inline int64_t rows_in_unit(const ChainSchedule *chain, const Instance *instance) {
    return instance->region ? extent_number(extent_exact_div(instance->region->rows, chain->rows)) : 1;
}

/* The boxes along one side of an image. */
static inline Extent boxes_along(const ChainSchedule *chain, int side) {
    const Region *last = chain->instances.items[chain->instances.count - 1].region;
    return extent_ceil_div(last->sides[side], fixed(chain->box[side]));
}

/* Whether an instance's box takes in a whole side of its image, wherever the tile is. */
static inline bool spans_side(const Instance *instance, int side) {
    return extent_is(instance->region->sides[side], instance->box[side]);
}

/* Sets ChainSchedule.block, which estimates do not need. */
void settle_block(const Target *target, ChainSchedule *chain);

#endif
