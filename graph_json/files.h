/* Finding the files that a model is made of, and knowing those given by mistake. */
#ifndef GRAPH_JSON_FILES_H
#define GRAPH_JSON_FILES_H

#include "graph_json/model.h"

/* Fails with advice if the bytes are a kind of file that is often given by mistake, such as a Git LFS
 * pointer. */
void refuse_foreign_file(const char *path, Bytes bytes);

/* That check alone, for raw data, which may start with anything else. */
void refuse_lfs_pointer(const char *path, Bytes bytes);

/* A NULL source is the file system. */
Bytes source_read(const FileSource *source, Arena *arena, const char *path);

/* A file's name, less its extension. */
const char *path_stem(Arena *arena, const char *path);

/* The path of a file that `owner` refers to as `name`. Fails if the name is absolute or leads out by "..". */
const char *path_beside(Arena *arena, const char *owner, const char *name);

/* Reads such a file, and says whose it is if that fails. */
Bytes source_read_beside(const FileSource *source, Arena *arena, const char *owner, const char *name);

#endif
