#include "tests/support/scratch.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *where) {
    (void)info;
    (void)kind;
    (void)where;
    return remove(path);
}

static void remove_folder(void *path) {
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_folder(Arena *arena) {
    const char *parent = getenv("TMPDIR");
    char *path = arena_format(arena, "%s/clfuse-test-XXXXXX", parent && *parent ? parent : "/tmp");
    REQUIRE(mkdtemp(path));
    arena_defer(arena, remove_folder, path);
    return path;
}
