/* Paths as text, with no call to the system. */
#ifndef BASE_PATH_H
#define BASE_PATH_H

#include "base/arena.h"

/* The folder part of a path ("." if it has none), its last part, and the two put together. */
char *path_folder(Arena *arena, const char *path);
const char *path_name(const char *path);
char *path_join(Arena *arena, const char *folder, const char *name);

#endif
