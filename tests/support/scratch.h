/* Temporary folders for tests. */
#ifndef TESTS_SUPPORT_SCRATCH_H
#define TESTS_SUPPORT_SCRATCH_H

#include "base/arena.h"

/* A new, empty folder, removed with all it holds when the arena is released. */
const char *scratch_folder(Arena *arena);

#endif
