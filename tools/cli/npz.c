#include "tools/cli/npz.h"

#include <string.h>
#include <zip.h>

#include "base/table.h"
#include "graph_json/npy.h"

#define SUFFIX ".npy"

enum { MOST_EXPANSION = 1032 }; /* Deflate can do no better. */

bool is_zip(Bytes bytes) {
    return bytes.size >= 4 && (memcmp(bytes.data, "PK\3\4", 4) == 0 || memcmp(bytes.data, "PK\5\6", 4) == 0);
}

static void release_error(void *error) {
    zip_error_fini(error);
}

static void release_archive(void *archive) {
    zip_discard(archive);
}

static void release_member(void *member) {
    zip_fclose(member);
}

static zip_t *open_archive(Arena *arena, const char *path, Bytes bytes) {
    zip_error_t *error = NEW(arena, zip_error_t);
    zip_error_init(error);
    arena_defer(arena, release_error, error);
    zip_source_t *source = zip_source_buffer_create(bytes.data, bytes.size, 0, error);
    zip_t *archive = source ? zip_open_from_source(source, ZIP_RDONLY, error) : NULL;
    if (!archive) {
        zip_source_free(source);
        fail(STATUS_BAD_INPUT, "%s: cannot read the archive (%s); is the file truncated?", path,
             zip_error_strerror(error));
    }
    arena_defer(arena, release_archive, archive);
    return archive;
}

Npz npz_open(Arena *arena, const char *path, Bytes bytes) {
    Npz npz = {path, .archive = open_archive(arena, path, bytes)};
    Table seen = {.arena = arena};
    for (zip_int64_t at = 0; at < zip_get_num_entries(npz.archive, 0); at++) {
        zip_stat_t member;
        if (zip_stat_index(npz.archive, (zip_uint64_t)at, 0, &member) != 0)
            fail(STATUS_BAD_INPUT, "%s: cannot read the archive: %s", path, zip_strerror(npz.archive));
        size_t length = strlen(member.name), suffix = strlen(SUFFIX);
        if (length < suffix || strcmp(member.name + length - suffix, SUFFIX) != 0)
            continue;
        const char *name = arena_substring(arena, member.name, length - suffix);
        if (table_get_name(&seen, name))
            fail(STATUS_BAD_INPUT, "%s: it has two arrays called \"%s\"", path, name);
        if (member.size / MOST_EXPANSION > bytes.size || member.size >= SIZE_MAX)
            fail(STATUS_BAD_INPUT, "%s: array \"%s\" claims more bytes than the archive can hold", path,
                 name);
        table_put_name(&seen, name, name);
        PUSH(arena, npz.names, name);
        PUSH(arena, npz.members, (uint64_t)at);
    }
    if (!npz.names.count)
        fail(STATUS_BAD_INPUT,
             "%s: this zip archive has no NumPy array; if it is a PyTorch .pt file, save its tensors with "
             "numpy.savez()",
             path);
    return npz;
}

const char *npz_label(Arena *arena, const Npz *npz, int array) {
    return arena_format(arena, "%s: array \"%s\"", npz->path, npz->names.items[array]);
}

Tensor npz_read(Arena *arena, const Npz *npz, int array) {
    const char *label = npz_label(arena, npz, array);
    zip_stat_t member;
    zip_file_t *file = zip_stat_index(npz->archive, npz->members.items[array], 0, &member) == 0
                           ? zip_fopen_index(npz->archive, member.index, 0)
                           : NULL;
    if (!file)
        fail(STATUS_BAD_INPUT, "%s: cannot unpack it: %s", label, zip_strerror(npz->archive));
    Arena *unpacking = arena_child(arena);
    arena_defer(unpacking, release_member, file);

    /* libzip tests the checksum when a read reaches the end, so we ask for one byte more. */
    unsigned char *data = arena_alloc(arena, (size_t)member.size + 1, 1);
    zip_uint64_t size = 0;
    for (zip_int64_t got = 1; got != 0 && size <= member.size; size += (zip_uint64_t)got)
        if ((got = zip_fread(file, data + size, member.size + 1 - size)) < 0)
            fail(STATUS_BAD_INPUT, "%s: cannot unpack it: %s", label, zip_file_strerror(file));
    arena_release(unpacking);
    Bytes bytes = {data, (size_t)size};
    if (size != member.size || !is_npy(bytes))
        fail(STATUS_BAD_INPUT, "%s: it is damaged, or no .npy file", label);
    return npy_read(arena, label, bytes);
}
