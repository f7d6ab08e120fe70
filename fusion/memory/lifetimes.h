/* The pass that lets temporaries share memory, where their lifetimes do not meet. */
#ifndef FUSION_MEMORY_LIFETIMES_H
#define FUSION_MEMORY_LIFETIMES_H

#include "fusion/schedule/commit.h"

typedef struct SharedMemory {
    ARRAY(Extent) bytes; /* Of each allocation. */
    int *allocation_of;  /* By Buffer.id; -1 for a buffer that is no temporary. */
} SharedMemory;

SharedMemory share_memory(Arena *arena, KernelList kernels, BufferList buffers);

#endif
