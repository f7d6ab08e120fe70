/* Panels: the temporaries that never leave a chain, and where they lie in its on-chip memory. */
#ifndef FUSION_SCHEDULE_PANELS_H
#define FUSION_SCHEDULE_PANELS_H

#include "fusion/schedule/scheduler.h"

enum { PANEL_ALIGNMENT = 16 }; /* In floats. */

typedef struct Panel {
    Buffer *buffer;
    int first, last;       /* The places in the chain of the first and the last group that use it. */
    int64_t offset, width; /* In floats for each row of a block. A recomputed group's panel is whole: its
                              width is 0, and its offset is in floats. */
} Panel;

/* A chain's buffers, sorted by where they are kept. */
typedef struct ChainMemory {
    BufferList buffers; /* In the device's memory. */
    ARRAY(Panel) panels;
    int64_t whole_floats; /* Of a recomputed group's panels, which come first. */
    int64_t row_floats;   /* Of the other panels that are alive at once. */
} ChainMemory;

/* `splits` has one for each of the chain's instances. All have the same rows, but for a recomputed first one.
 */
ChainMemory place_panels(const Scheduler *scheduler, Arena *arena, const RowSplit *const *splits, int count,
                         bool recomputes);

#endif
