/* Files that belong together: none appears, or replaces another, until all are written whole. */
#ifndef BASE_FILE_SET_H
#define BASE_FILE_SET_H

#include "base/platform.h"

/* Zero it, and give it an arena. Releasing that before the commit leaves the disk as it was. */
typedef struct FileSet {
    Arena *arena;
    ARRAY(FileWriter *) writers;
    ARRAY(const char *) dropped;
} FileSet;

FileWriter *file_set_create(FileSet *set, const char *path);

/* With NULL data, a file at that path is removed instead. */
FileWriter *file_set_save(FileSet *set, const char *path, const void *data, size_t size);

/* The files appear in the order that they were created. */
void file_set_commit(FileSet *set);

#endif
