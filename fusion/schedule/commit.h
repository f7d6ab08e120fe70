/* The pass that settles every schedule and generates its code. Nothing is undone after it. */
#ifndef FUSION_SCHEDULE_COMMIT_H
#define FUSION_SCHEDULE_COMMIT_H

#include "fusion/schedule/chain.h"

typedef struct Argument {
    Buffer *buffer;
    bool written, as_image;
} Argument;

/* One launch: a pack, scheduled. */
typedef struct Kernel {
    int id; /* That of its pack. */
    const Pack *pack;
    ARRAY(ChainSchedule) chains;
    Extent global_size;
    int64_t local_size;
    ARRAY(Argument) arguments; /* fusion/memory/ fills these in. */
} Kernel;

typedef ARRAY(Kernel *) KernelList;

/* A kernel for each pack. It turns the buffers of panels into BUFFER_PANEL. */
KernelList commit_schedules(const Scheduler *scheduler);

static inline Extent kernel_tiles(const Kernel *kernel) {
    Extent tiles = fixed(0);
    EACH(ChainSchedule, chain, kernel->chains)
        tiles = extent_add(tiles, chain_tiles(chain));
    return tiles;
}

/* Loops with `instance` pointing at each of a kernel's instances. */
#define EACH_INSTANCE(instance, kernel)                                                                      \
    EACH(ChainSchedule, chain_, (kernel)->chains)                                                            \
        EACH(Instance, instance, chain_->instances)

static inline bool kernel_has_panels(const Kernel *kernel) {
    EACH(ChainSchedule, chain, kernel->chains)
        if (chain->memory.panels.count)
            return true;
    return false;
}

static inline bool kernel_has_lines(const Kernel *kernel) {
    EACH_INSTANCE(instance, kernel)
    if (!extent_is(instance->nest.line, 0))
        return true;
    return false;
}

static inline bool kernel_uses_matrix_unit(const Kernel *kernel) {
    EACH_INSTANCE(instance, kernel)
    if (instance->nest.variant->traits.uses_matrix_unit)
        return true;
    return false;
}

static inline const Instance *first_instance(const Kernel *kernel) {
    return &kernel->chains.items[0].instances.items[0];
}

#endif
