/* Arenas own all of the library's memory, and through arena_defer() its other resources too. */
#ifndef BASE_ARENA_H
#define BASE_ARENA_H

#include <stddef.h>

#include "base/status.h"

/* Zero-initialised, it is an empty arena. It must not move once used, and serves one thread at a time. */
typedef struct Arena {
    struct ArenaBlock *blocks;
    struct ArenaCleanup *cleanups;
    char *next;
    size_t left, grown;
} Arena;

/* Zeroed memory for `count` items, aligned to 16 bytes and never NULL. Fails with STATUS_OUT_OF_MEMORY. */
void *arena_alloc(Arena *arena, size_t count, size_t size);

/* As arena_alloc(), but gives NULL instead of failing: for callbacks from other libraries. */
void *arena_try_alloc(Arena *arena, size_t count, size_t size);

#define NEW(arena, Type) ((Type *)arena_alloc(arena, 1, sizeof(Type)))
#define NEW_N(arena, Type, count) ((Type *)arena_alloc(arena, (size_t)(count), sizeof(Type)))

void *arena_copy(Arena *arena, const void *data, size_t size);
char *arena_string(Arena *arena, const char *text);
char *arena_substring(Arena *arena, const char *text, size_t length);
char *arena_format(Arena *arena, const char *format, ...) PRINTF_LIKE(2);

/* Has `cleanup(resource)` run when the arena is released, latest first; or at once, if this call fails.
 * A cleanup must not fail. */
void arena_defer(Arena *arena, void (*cleanup)(void *), void *resource);

/* An arena that can be released early and used again, and that goes with its parent at the latest. */
Arena *arena_child(Arena *parent);

/* Runs the cleanups and frees the memory, leaving an empty arena. */
void arena_release(Arena *arena);

/* Where arenas get zeroed memory, and give it back. Tests swap them to count allocations, or make them fail.
 */
extern void *(*arena_source)(size_t count, size_t size);
extern void (*arena_sink)(void *block);

#endif
