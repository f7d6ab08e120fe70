/* The input is written as an entry of the cache. Its first bytes then say how to damage that file. */
#include "runtime/program/disk_cache.h"
#include "tests/fuzz/fuzzing.h"
#include "tests/support/scratch.h"

typedef struct Damage {
    uint8_t at, flip, cut, added;
} Damage;

static bool is_same(Bytes a, Bytes b) {
    return a.data && a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

static void try_input(Arena *arena, Bytes input) {
    Damage damage;
    if (input.size < sizeof damage)
        return;
    memcpy(&damage, input.data, sizeof damage);
    Options options = {.cache_dir = scratch_folder(arena)};
    Hash key = hash_bytes(&damage, sizeof damage);
    disk_cache_write(&options, key, input, DISK_CACHE_BYTES);
    REQUIRE(is_same(disk_cache_read(arena, &options, key), input));

    const char *folder = path_join(arena, options.cache_dir, "programs");
    const char *path = path_join(arena, folder, list_files(arena, folder).items[0].name);
    Bytes whole = file_map(arena, path);
    unsigned char *damaged = arena_alloc(arena, whole.size + damage.added, 1);
    memcpy(damaged, whole.data, whole.size);
    damaged[damage.at % whole.size] ^= damage.flip;
    Bytes file = {damaged, whole.size + damage.added - damage.cut % (whole.size + 1)};
    file_save(arena, path, file.data, file.size);
    Bytes found = disk_cache_read(arena, &options, key);
    REQUIRE(is_same(file, whole) ? is_same(found, input) : !found.data);

    file_save(arena, path, input.data, input.size);
    REQUIRE(!disk_cache_read(arena, &options, key).data);
}
