/* An entry is the file programs/KEY.bin: a hash of its key and its bytes, and then those bytes. */
#include "runtime/program/disk_cache.h"

#include <stdlib.h>
#include <string.h>

/* What a file takes on disk at the least, and how old a half-written one is when its writer must have died.
 */
enum { BLOCK_BYTES = 4096, ABANDONED_SECONDS = 3600 };

static const char *entry_path(Arena *arena, const Options *options, Hash key) {
    char text[HASH_TEXT_SIZE];
    return path_join(arena, options->cache_dir, arena_format(arena, "programs/%s.bin", hash_text(key, text)));
}

static Bytes read_entry(Arena *arena, const Options *options, Hash key) {
    const char *path = entry_path(arena, options, key);
    if (!file_exists(path))
        return (Bytes){0};
    Bytes file = file_map(arena, path);
    Hash checksum;
    if (file.size < sizeof checksum)
        fail(STATUS_STALE, "%s is cut short", path);
    memcpy(&checksum, file.data, sizeof checksum);
    Bytes bytes = {file.data + sizeof checksum, file.size - sizeof checksum};
    if (!hash_equal(checksum, hash_more(key, bytes.data, bytes.size)))
        fail(STATUS_STALE, "%s is damaged", path);
    file_touch(path);
    return bytes;
}

Bytes disk_cache_read(Arena *arena, const Options *options, Hash key) {
    if (!options->cache_dir)
        return (Bytes){0};
    Bytes bytes;
    Status status;
    CATCH(status, bytes = read_entry(arena, options, key));
    if (status == STATUS_OK)
        return bytes;
    options_warn(options, "ignoring a cached program: %s", last_error());
    return (Bytes){0};
}

static bool is_entry(const char *name) {
    size_t digits = strspn(name, "0123456789abcdef");
    return digits == HASH_TEXT_SIZE - 1 && strcmp(name + digits, ".bin") == 0;
}

static bool is_abandoned(const FileEntry *file) {
    return strncmp(file->name, "clfuse-", 7) == 0 && strstr(file->name, ".partial") &&
           file->age_seconds > ABANDONED_SECONDS;
}

static int newest_first(const void *left, const void *right) {
    const FileEntry *a = left, *b = right;
    return (a->age_seconds > b->age_seconds) - (a->age_seconds < b->age_seconds);
}

/* Leaves alone any file that is not ours. */
static void trim(Arena *scratch, const char *just_written, uint64_t limit) {
    const char *folder = path_folder(scratch, just_written);
    FileList files = list_files(scratch, folder);
    EACH(FileEntry, file, files)
        if (strcmp(file->name, path_name(just_written)) == 0)
            file->age_seconds = -1e30; /* Times on disk are too coarse to put it first. */
    if (files.count > 1)
        qsort(files.items, (size_t)files.count, sizeof *files.items, newest_first);
    uint64_t total = 0;
    EACH(const FileEntry, file, files) {
        if (is_entry(file->name))
            total += file->size > BLOCK_BYTES ? file->size : BLOCK_BYTES;
        if (is_entry(file->name) ? total > limit : is_abandoned(file))
            file_remove(path_join(scratch, folder, file->name));
    }
}

static void write_entry(Arena *scratch, const char *path, Hash key, Bytes bytes, uint64_t limit) {
    make_directories(path_folder(scratch, path));
    Hash checksum = hash_more(key, bytes.data, bytes.size);
    FileWriter *writer = file_create(scratch, path);
    file_write(writer, &checksum, sizeof checksum);
    file_write(writer, bytes.data, bytes.size);
    file_commit(writer);
    trim(scratch, path, limit);
}

void disk_cache_write(const Options *options, Hash key, Bytes bytes, uint64_t limit) {
    if (!options->cache_dir || bytes.size + sizeof(Hash) > limit)
        return;
    Arena scratch = {0};
    Status status;
    CATCH(status, write_entry(&scratch, entry_path(&scratch, options, key), key, bytes, limit));
    arena_release(&scratch);
    if (status != STATUS_OK)
        options_warn(options, "a program was not cached: %s", last_error());
}
