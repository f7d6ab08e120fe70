/* Panels: the temporaries that never leave a chain, and where they lie in its on-chip memory. */
#ifndef FUSION_SCHEDULE_PANELS_H
#define FUSION_SCHEDULE_PANELS_H

#include "fusion/schedule/scheduler.h"

typedef struct Panel {
    Buffer *buffer;
    int first, last;      /* The places in the chain of the first and the last instance that use it. */
    int64_t row_floats;   /* For each row of the instance that stores it. */
    int64_t offset, size; /* In floats, for one tile. */
} Panel;

/* A chain's buffers, sorted by where they are kept. */
typedef struct ChainMemory {
    BufferList buffers; /* In the device's memory. */
    ARRAY(Panel) panels;
} ChainMemory;

/* `splits` has one for each of the chain's instances. If `recomputes`, the first is a recomputed group's. */
ChainMemory find_panels(const Scheduler *scheduler, Arena *arena, const RowSplit *const *splits, int count,
                        bool recomputes);

/* Gives the panels offsets for their sizes, so that those that are alive at once lie apart. */
void place_panels(ChainMemory *memory);

/* The floats up to the end of the last panel that is alive at this place; or with -1, at any. */
int64_t panels_end(const ChainMemory *memory, int place);

#endif
