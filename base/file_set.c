#include "base/file_set.h"

FileWriter *file_set_create(FileSet *set, const char *path) {
    FileWriter *writer = file_create(set->arena, path);
    PUSH(set->arena, set->entries, (FileSetEntry){path, writer});
    return writer;
}

FileWriter *file_set_save(FileSet *set, const char *path, const void *data, size_t size) {
    if (!data) {
        PUSH(set->arena, set->entries, (FileSetEntry){path, NULL});
        return NULL;
    }
    FileWriter *writer = file_set_create(set, path);
    file_write(writer, data, size);
    return writer;
}

/* A symbolic link is written through, so the pending file is beside the link's target. */
static const char *pending_path(Arena *arena, const char *path) {
    return arena_format(arena, "%s" PENDING_SUFFIX, path_resolved(arena, path));
}

const char *file_set_current(Arena *arena, const char *manifest, const char *path) {
    if (!file_exists(pending_path(arena, manifest)))
        return path;
    const char *pending = pending_path(arena, path);
    return file_exists(pending) ? pending : path;
}

/* Each loop over the entries runs backwards, so that the manifest comes last. */
static void rename_pending_files(FileSet *set) {
    for (int i = set->entries.count - 1; i >= 0; i--) {
        const char *path = set->entries.items[i].path, *pending = pending_path(set->arena, path);
        if (file_exists(pending))
            file_rename(pending, path_resolved(set->arena, path));
    }
}

void file_set_commit(FileSet *set) {
    REQUIRE(set->entries.count > 0 && set->entries.items[0].writer);
    EACH(FileSetEntry, entry, set->entries)
        if (entry->writer)
            file_finish(entry->writer);
    if (file_exists(pending_path(set->arena, set->entries.items[0].path)))
        rename_pending_files(set);
    for (int i = set->entries.count - 1; i >= 0; i--) {
        const FileSetEntry *entry = &set->entries.items[i];
        const char *pending = pending_path(set->arena, entry->path);
        if (entry->writer)
            file_commit_as(entry->writer, pending);
        else
            file_remove(pending);
    }
    rename_pending_files(set);
    EACH(FileSetEntry, entry, set->entries)
        if (!entry->writer)
            file_remove(entry->path);
}
