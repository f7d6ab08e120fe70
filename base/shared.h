/* Reference-counted objects, each in an arena of its own. */
#ifndef BASE_SHARED_H
#define BASE_SHARED_H

#include "base/arena.h"
#include "base/platform.h"

/* The start of an object that lives in its own arena, which goes when the last reference does. */
typedef struct Shared {
    Arena arena;
    Lock lock; /* Guards `references`. */
    int references;
} Shared;

/* Makes a zeroed object of `size` bytes that starts with a Shared, with one reference, and has `fill`
 * complete it. If that fails, the object is released and the failure goes on. */
void *shared_create(size_t size, void (*fill)(void *object, const void *request), const void *request);

void shared_release(Shared *shared);

/* Keeps the object alive for as long as the arena: `shared_hold(arena, &model->shared)`. */
void shared_hold(Arena *arena, Shared *shared);

#endif
