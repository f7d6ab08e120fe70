/* Files that are replaced together: a process that is killed at any moment leaves the old set or the new.
 *
 * A commit first gives each new file its pending name, which is its own with PENDING_SUFFIX. One file is the
 * set's manifest. It gets its pending name last, and from then on the new set is the one that counts. The
 * files then take their own names, again with the manifest last. Readers find the right ones with
 * file_set_current(). */
#ifndef BASE_FILE_SET_H
#define BASE_FILE_SET_H

#include "base/platform.h"

#define PENDING_SUFFIX ".pending"

typedef struct FileSetEntry {
    const char *path;
    FileWriter *writer; /* NULL if the file is to be removed. */
} FileSetEntry;

/* Zero it, and give it an arena. Releasing that before the commit leaves the disk as it was. */
typedef struct FileSet {
    Arena *arena;
    ARRAY(FileSetEntry) entries;
} FileSet;

/* The first file to be created is the manifest. */
FileWriter *file_set_create(FileSet *set, const char *path);

/* With NULL data, a file at that path is removed instead. */
FileWriter *file_set_save(FileSet *set, const char *path, const void *data, size_t size);

/* Completes an earlier commit that was interrupted, and then makes this one. So every set with this manifest
 * must list the same paths, to write or to remove. */
void file_set_commit(FileSet *set);

/* The path that now holds the set's file `path`. It is another only after an interrupted commit. */
const char *file_set_current(Arena *arena, const char *manifest, const char *path);

#endif
