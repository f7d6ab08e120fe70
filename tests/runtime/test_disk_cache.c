#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <utime.h>

#include "runtime/program/disk_cache.h"
#include "tests/support/fixture.h"
#include "tests/support/scratch.h"

enum { SIZE = 10000, ROOM_FOR_THREE = 3 * SIZE + 100 };

static void count_warning(void *count, const char *message) {
    (void)message;
    ++*(int *)count;
}

static Options cache_in(Arena *arena, const char *folder) {
    return (Options){.cache_dir = folder, .log = count_warning, .log_user = NEW(arena, int)};
}

static const char *file_of(Arena *arena, const Options *options, const char *key) {
    char text[HASH_TEXT_SIZE];
    return arena_format(arena, "%s/programs/%s.bin", options->cache_dir, hash_text(hash_string(key), text));
}

static void put(const Options *options, const char *key) {
    unsigned char bytes[SIZE];
    memset(bytes, *key, SIZE);
    disk_cache_write(options, hash_string(key), (Bytes){bytes, SIZE}, ROOM_FOR_THREE);
}

static bool has(Arena *arena, const Options *options, const char *key) {
    Bytes bytes = disk_cache_read(arena, options, hash_string(key));
    return bytes.size == SIZE && bytes.data[SIZE - 1] == (unsigned char)*key;
}

static void age(const char *path, int hours) {
    time_t then = time(NULL) - (time_t)3600 * hours;
    assert_int_equal(utime(path, &(struct utimbuf){then, then}), 0);
}

ARENA_TEST(damage_is_a_miss_and_a_warning) {
    Options options = cache_in(arena, scratch_folder(arena));
    assert_false(has(arena, &options, "a"));
    put(&options, "a");
    assert_true(has(arena, &options, "a"));
    const char *path = file_of(arena, &options, "a");
    Bytes whole = file_map(arena, path);
    unsigned char *flipped = arena_copy(arena, whole.data, whole.size);
    flipped[whole.size / 2] ^= 1;
    const Bytes damaged[] = {
        {whole.data, 0}, {whole.data, 7}, {whole.data, whole.size - 1}, {flipped, whole.size}};
    for (int i = 0; i < COUNT_OF(damaged); i++) {
        file_save(arena, path, damaged[i].data, damaged[i].size);
        assert_null(disk_cache_read(arena, &options, hash_string("a")).data);
    }
    file_save(arena, file_of(arena, &options, "b"), whole.data, whole.size);
    assert_null(disk_cache_read(arena, &options, hash_string("b")).data);
    assert_int_equal(*(int *)options.log_user, COUNT_OF(damaged) + 1);
}

ARENA_TEST(a_cache_that_cannot_be_written_only_warns) {
    Options options = cache_in(arena, path_join(arena, scratch_folder(arena), "file"));
    file_save(arena, options.cache_dir, "", 0);
    put(&options, "a");
    assert_false(has(arena, &options, "a"));
    assert_int_equal(*(int *)options.log_user, 1);
}

ARENA_TEST(the_least_recently_used_go_and_strangers_stay) {
    Options options = cache_in(arena, scratch_folder(arena));
    const char *keys[] = {"a", "b", "c"};
    for (int i = 0; i < COUNT_OF(keys); i++) {
        put(&options, keys[i]);
        age(file_of(arena, &options, keys[i]), 9 - i);
    }
    const char *stranger = path_join(arena, options.cache_dir, "programs/notes.bin");
    const char *abandoned = path_join(arena, options.cache_dir, "programs/clfuse-1-1.partial");
    file_save(arena, stranger, "x", 1);
    file_save(arena, abandoned, "x", 1);
    age(stranger, 99);
    age(abandoned, 2);
    assert_true(has(arena, &options, "a"));
    put(&options, "d");
    assert_true(has(arena, &options, "a") && has(arena, &options, "c") && has(arena, &options, "d"));
    assert_false(has(arena, &options, "b"));
    assert_true(file_exists(stranger));
    assert_false(file_exists(abandoned));
}

ARENA_TEST(two_processes_never_see_half_an_entry) {
    Options options = cache_in(arena, scratch_folder(arena));
    pid_t child = fork();
    int misses = 0;
    for (int i = 0; i < 200; i++) {
        put(&options, "a");
        misses += !has(arena, &options, "a");
    }
    if (child == 0)
        _exit(misses > 0);
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_int_equal(misses + *(int *)options.log_user, 0);
}

/* Past a limit on its files' sizes, a process is killed in mid-write; or if it ignores that, the write fails.
 */
ARENA_TEST(a_full_disk_or_a_kill_while_writing_spares_the_old_entry) {
    Options options = cache_in(arena, scratch_folder(arena));
    put(&options, "a");
    for (int is_killed = 0; is_killed < 2; is_killed++) {
        pid_t child = fork();
        if (child == 0) {
            signal(SIGXFSZ, is_killed ? SIG_DFL : SIG_IGN);
            setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
            setrlimit(RLIMIT_FSIZE, &(struct rlimit){SIZE / 2, SIZE / 2});
            put(&options, "a");
            _exit(*(int *)options.log_user);
        }
        int status;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_true(is_killed ? WIFSIGNALED(status) : WIFEXITED(status) && WEXITSTATUS(status) == 1);
        assert_true(has(arena, &options, "a"));
    }
}

ARENA_TEST(a_read_only_cache_still_serves) {
    enum { NOBODY = 65534 };
    Options options = cache_in(arena, scratch_folder(arena));
    const char *programs = path_join(arena, options.cache_dir, "programs");
    put(&options, "a");
    assert_true(chmod(options.cache_dir, 0755) == 0 && chmod(programs, 0555) == 0 &&
                chmod(file_of(arena, &options, "a"), 0444) == 0);
    pid_t child = fork();
    if (child == 0) {
        /* Permissions do not stop root; and another user may not be let through the folders above. */
        if (chdir(options.cache_dir) != 0 || (geteuid() == 0 && seteuid(NOBODY) != 0))
            _exit(2);
        options.cache_dir = ".";
        put(&options, "b");
        _exit(!(has(arena, &options, "a") && !has(arena, &options, "b") && *(int *)options.log_user == 1));
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    chmod(programs, 0755);
    assert_int_equal(status, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(damage_is_a_miss_and_a_warning),
        cmocka_unit_test(a_cache_that_cannot_be_written_only_warns),
        cmocka_unit_test(the_least_recently_used_go_and_strangers_stay),
        cmocka_unit_test(two_processes_never_see_half_an_entry),
        cmocka_unit_test(a_full_disk_or_a_kill_while_writing_spares_the_old_entry),
        cmocka_unit_test(a_read_only_cache_still_serves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
