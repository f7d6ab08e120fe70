#include "base/shared.h"

void *shared_create(size_t size, void (*fill)(void *object, const void *request), const void *request) {
    Arena arena = {0};
    Shared *shared = arena_alloc(&arena, 1, size);
    shared->arena = arena;
    shared->references = 1;
    Status status;
    CATCH(status, fill(shared, request));
    if (status != STATUS_OK)
        arena_release(&shared->arena);
    fail_again(status);
    return shared;
}

static int add_references(Shared *shared, int change) {
    lock_acquire(&shared->lock);
    int references = shared->references += change;
    lock_release(&shared->lock);
    return references;
}

void shared_release(Shared *shared) {
    if (add_references(shared, -1) == 0)
        arena_release(&shared->arena);
}

static void let_go(void *shared) {
    shared_release(shared);
}

void shared_hold(Arena *arena, Shared *shared) {
    add_references(shared, 1);
    arena_defer(arena, let_go, shared);
}
