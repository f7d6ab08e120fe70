#include "base/arena.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define BLOCK_PER_ALLOCATION 1
#endif
#endif
#if defined(__SANITIZE_ADDRESS__)
#define BLOCK_PER_ALLOCATION 1 /* So that the sanitizer sees each allocation's bounds. */
#elif !defined(BLOCK_PER_ALLOCATION)
#define BLOCK_PER_ALLOCATION 0
#endif

enum { ALIGNMENT = 16, FIRST_BLOCK = 1024, LARGEST_BLOCK = 256 * 1024 };

typedef struct ArenaBlock {
    struct ArenaBlock *older;
} ArenaBlock;

typedef struct ArenaCleanup {
    struct ArenaCleanup *older;
    void (*run)(void *);
    void *resource;
} ArenaCleanup;

void *(*arena_source)(size_t, size_t) = calloc;
void (*arena_sink)(void *) = free;

static char *add_block(Arena *arena, size_t size) {
    ArenaBlock *block = arena_source(1, sizeof *block + ALIGNMENT + size);
    if (!block)
        return NULL;
    block->older = arena->blocks;
    arena->blocks = block;
    char *start = (char *)(block + 1);
    return start + (ALIGNMENT - (uintptr_t)start % ALIGNMENT) % ALIGNMENT;
}

void *arena_try_alloc(Arena *arena, size_t count, size_t size) {
    if (size && count > (SIZE_MAX / 2) / size)
        return NULL;
    if (BLOCK_PER_ALLOCATION || count * size > LARGEST_BLOCK / 4)
        return add_block(arena, count * size);
    size_t bytes = (count * size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (bytes > arena->left || !arena->next) {
        size_t room = arena->grown ? arena->grown : FIRST_BLOCK;
        while (room < bytes)
            room *= 2;
        char *start = add_block(arena, room);
        if (!start)
            return NULL;
        arena->next = start;
        arena->left = room;
        arena->grown = room < LARGEST_BLOCK ? 2 * room : room;
    }
    arena->next += bytes;
    arena->left -= bytes;
    return arena->next - bytes;
}

void *arena_alloc(Arena *arena, size_t count, size_t size) {
    void *memory = arena_try_alloc(arena, count, size);
    if (!memory)
        fail(STATUS_OUT_OF_MEMORY, "out of memory: could not allocate %.0f bytes",
             (double)count * (double)size);
    return memory;
}

void *arena_copy(Arena *arena, const void *data, size_t size) {
    void *copy = arena_alloc(arena, size, 1);
    return size ? memcpy(copy, data, size) : copy;
}

char *arena_substring(Arena *arena, const char *text, size_t length) {
    char *copy = arena_alloc(arena, length + 1, 1);
    return length ? memcpy(copy, text, length) : copy;
}

char *arena_string(Arena *arena, const char *text) {
    return arena_substring(arena, text, strlen(text));
}

char *arena_format(Arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    REQUIRE(length >= 0);
    char *text = arena_alloc(arena, (size_t)length + 1, 1);
    va_start(arguments, format);
    vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return text;
}

void arena_defer(Arena *arena, void (*cleanup)(void *), void *resource) {
    ArenaCleanup *entry = arena_try_alloc(arena, 1, sizeof *entry);
    if (!entry) {
        cleanup(resource);
        fail(STATUS_OUT_OF_MEMORY, "out of memory");
    }
    *entry = (ArenaCleanup){arena->cleanups, cleanup, resource};
    arena->cleanups = entry;
}

static void release_child(void *child) {
    arena_release(child);
}

Arena *arena_child(Arena *parent) {
    Arena *child = NEW(parent, Arena);
    arena_defer(parent, release_child, child);
    return child;
}

void arena_release(Arena *arena) {
    Arena owned = *arena; /* The arena may itself live in one of its blocks. */
    *arena = (Arena){0};
    for (ArenaCleanup *cleanup = owned.cleanups; cleanup; cleanup = cleanup->older)
        cleanup->run(cleanup->resource);
    while (owned.blocks) {
        ArenaBlock *older = owned.blocks->older;
        arena_sink(owned.blocks);
        owned.blocks = older;
    }
}
