#include "fusion/memory/lifetimes.h"

#include <string.h>

enum { SEARCH_WIDTH = 64 }; /* Free allocations that a buffer tries, so that planning stays linear. */

typedef ARRAY(int) FreeList;

/* As extent_max(), in a form that stays one term however many sizes it has taken in. */
static Extent larger(Extent a, Extent b) {
    return extent_affine(extent_min(extent_affine(a, -1, 0), extent_affine(b, -1, 0)), -1, 0);
}

/* The tightest fit; or else the largest, which grows. Among equals the latest freed, which is still in cache.
 */
static int take_allocation(Arena *arena, SharedMemory *shared, FreeList *free, Extent needed) {
    int64_t bytes = typical_count(needed);
    int best = -1;
    int64_t best_bytes = 0;
    for (int i = free->count - 1;
         free->items && shared->bytes.items && i >= max64(free->count - SEARCH_WIDTH, 0); i--) {
        int64_t own = typical_count(shared->bytes.items[free->items[i]]);
        if (best < 0 || (best_bytes < bytes ? own > best_bytes : own >= bytes && own < best_bytes)) {
            best = i;
            best_bytes = own;
        }
    }
    if (best < 0) {
        PUSH(arena, shared->bytes, needed);
        return shared->bytes.count - 1;
    }
    int taken = free->items[best];
    memmove(free->items + best, free->items + best + 1, (size_t)(--free->count - best) * sizeof(int));
    shared->bytes.items[taken] = larger(shared->bytes.items[taken], needed);
    return taken;
}

SharedMemory share_memory(Arena *arena, KernelList kernels, BufferList buffers) {
    SharedMemory shared = {.allocation_of = NEW_N(arena, int, buffers.count)};
    int *last_use = NEW_N(arena, int, buffers.count);
    for (int id = 0; id < buffers.count; id++)
        shared.allocation_of[id] = -1;
    EACH(Kernel *, kernel, kernels)
        EACH(Argument, argument, (*kernel)->arguments)
            last_use[argument->buffer->id] = (*kernel)->id;
    FreeList free = {0};
    EACH(Kernel *, kernel, kernels) {
        EACH(Argument, argument, (*kernel)->arguments) {
            const Buffer *buffer = argument->buffer;
            if (buffer->kind == BUFFER_TEMPORARY && shared.allocation_of[buffer->id] < 0)
                shared.allocation_of[buffer->id] =
                    take_allocation(arena, &shared, &free, buffer_bytes(buffer));
        }
        EACH(Argument, argument, (*kernel)->arguments)
            if (argument->buffer->kind == BUFFER_TEMPORARY && last_use[argument->buffer->id] == (*kernel)->id)
                PUSH(arena, free, shared.allocation_of[argument->buffer->id]);
    }
    return shared;
}
