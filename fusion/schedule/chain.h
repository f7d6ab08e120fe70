/* Scheduling a chain: one block of rows for all its groups, and a tiling for each under that block. */
#ifndef FUSION_SCHEDULE_CHAIN_H
#define FUSION_SCHEDULE_CHAIN_H

#include "fusion/schedule/panels.h"

/* One instance of a template. */
typedef struct Instance {
    LoopNest nest;
    Tiling tiling;
    const GroupCode *code; /* NULL until the schedule is committed. */
    bool is_whole;         /* Its group is recomputed, so each owner runs all its rows. */
} Instance;

/* The rules that made it as it is. */
static inline RuleSet instance_rules(const Instance *instance) {
    return instance->nest.group->notes.rules | instance->nest.variant->rules;
}

typedef struct ChainSchedule {
    ARRAY(Instance) instances; /* One for each of the chain's groups, after one for what they recompute. */
    ChainMemory memory;
    Extent rows;
    int64_t largest_block; /* The rows that its panels and arrays have room for. */
    Extent block;          /* The rows of each tile but the last. */
    Extent parts; /* Tiles per block. With several groups it is 1: the owner loops over each one's parts. */
    int64_t panel_floats, scratch_floats;
    double seconds; /* Infinite if no block fits on chip. */
} ChainSchedule;

/* The best schedule for groups that can all have these rows. It lives in `arena`, and changes nothing. */
ChainSchedule schedule_chain(const Scheduler *scheduler, Arena *arena, GroupList groups, Extent rows);

static inline Extent chain_tiles(const ChainSchedule *chain) {
    return extent_mul(extent_ceil_div(chain->rows, chain->block), chain->parts);
}

static inline int64_t typical_tiles(const ChainSchedule *chain) {
    return ceil_div(typical_count(chain->rows), chain->largest_block) * typical_count(chain->parts);
}

/* Sets ChainSchedule.block, which estimates do not need. */
void settle_block(const Target *target, ChainSchedule *chain);

#endif
