#include "base/array.h"

#include <limits.h>
#include <string.h>

void *array_grow(Arena *arena, void *items, int count, int *capacity, size_t size) {
    if (count < *capacity)
        return items;
    if (count > INT_MAX / 2)
        fail(STATUS_OUT_OF_MEMORY, "out of memory: a list has grown past %d items", count);
    int room = count ? 2 * count : 4;
    void *grown = arena_alloc(arena, (size_t)room, size);
    if (count)
        memcpy(grown, items, (size_t)count * size);
    *capacity = room;
    return grown;
}
