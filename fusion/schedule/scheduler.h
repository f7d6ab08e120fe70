/* The scheduler's state, and the passes that schedule each group as if it had a launch to itself. */
#ifndef FUSION_SCHEDULE_SCHEDULER_H
#define FUSION_SCHEDULE_SCHEDULER_H

#include "fusion/schedule/tiling.h"

/* A group cut into some number of rows. */
typedef struct RowSplit {
    LoopNest nest;
    Footprint footprint;
    struct RowSplit *next; /* Another that a chain has asked about. */
} RowSplit;

/* A group by itself. */
typedef struct SoloSchedule {
    const Variant *variant;
    RowSplit split;
    Tiling tiling;
    double tile_seconds;
} SoloSchedule;

typedef struct Scheduler {
    Estimator estimator; /* First, so that its functions can find the rest. */
    const Fusion *fusion;
    SoloSchedule *solo; /* By group id. */
    int *buffer_users;  /* By Buffer.number, for temporaries: the groups that load or store each. */
    Ranking *ranking;   /* Room to rank tilings in. */
    Arena *scratch;     /* For code that is generated only to find its footprint. */
} Scheduler;

/* Whether some variant supports a group. Only what `supports` reads need be set. */
bool has_variant(const Fusion *fusion, const FusionGroup *group);

/* Sets each SoloSchedule.variant. */
void choose_variants(Scheduler *scheduler);

/* Sets the rest of each host's SoloSchedule, and Scheduler.buffer_users. */
void tile_groups(Scheduler *scheduler);

/* The group with `rows` rows, or with 0 as many as it has alone. NULL if it cannot be cut so. */
const RowSplit *split_into_rows(const Scheduler *scheduler, const FusionGroup *group, Extent rows);

#endif
