#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/platform.h"
#include "tests/support/fixture.h"
#include "tests/support/scratch.h"

static void assert_file(Arena *arena, const char *path, const char *text) {
    Bytes bytes = file_map(arena, path);
    assert_int_equal(bytes.size, strlen(text));
    assert_memory_equal(bytes.data, text, bytes.size);
}

ARENA_TEST(paths_split_and_join) {
    assert_string_equal(path_folder(arena, "a/b//c.json"), "a/b");
    assert_string_equal(path_folder(arena, "/c"), "/");
    assert_string_equal(path_folder(arena, "c"), ".");
    assert_string_equal(path_name("a/b/c.json"), "c.json");
    assert_string_equal(path_join(arena, "a", "b"), "a/b");
    assert_string_equal(path_join(arena, "/", "b"), "/b");
}

ARENA_TEST(a_file_appears_whole_or_not_at_all) {
    const char *folder = scratch_folder(arena), *path = path_join(arena, folder, "na\xC3\xAFve name");
    file_save(arena, path, "old", 3);
    Arena *attempt = arena_child(arena);
    file_write(file_create(attempt, path), "new", 3);
    assert_file(arena, path, "old");
    arena_release(attempt);
    FileList files = list_files(arena, folder);
    assert_int_equal(files.count, 1);
    assert_int_equal(files.items[0].size, 3);
    assert_file(arena, path, "old");
    file_save(arena, path, "", 0);
    assert_file(arena, path, "");
}

ARENA_TEST(a_failed_write_is_an_error) {
    const char *path = path_join(arena, scratch_folder(arena), "large");
    struct rlimit usual, small;
    getrlimit(RLIMIT_FSIZE, &usual);
    small = (struct rlimit){4, usual.rlim_max};
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &small);
    Status status;
    CATCH(status, file_save(arena, path, "too long", 8));
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_int_equal(status, STATUS_BAD_INPUT);
    assert_holds(last_error(), "large: cannot write: File too large");
    assert_false(file_exists(path));
}

ARENA_TEST(links_are_written_through) {
    const char *folder = scratch_folder(arena);
    const char *target = path_join(arena, folder, "target"), *alias = path_join(arena, folder, "alias");
    file_save(arena, target, "old", 3);
    assert_int_equal(symlink("target", alias), 0);
    file_save(arena, alias, "new", 3);
    assert_file(arena, target, "new");
}

ARENA_TEST(pipes_are_written_and_read) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    file_save(arena, arena_format(arena, "/dev/fd/%d", ends[1]), "piped", 5);
    close(ends[1]);
    assert_file(arena, arena_format(arena, "/dev/fd/%d", ends[0]), "piped");
    close(ends[0]);
}

ARENA_TEST(failures_name_the_path_and_the_cause) {
    const char *folder = path_join(arena, scratch_folder(arena), "a/b/c"),
               *file = path_join(arena, folder, "file");
    assert_fails_with(STATUS_BAD_INPUT, "c/file: cannot open: No such file", file_map(arena, file));
    assert_fails_with(STATUS_BAD_INPUT, "c/file: cannot write: No such file", file_create(arena, file));
    make_directories(folder);
    make_directories(folder);
    assert_true(is_directory(folder));
    assert_fails_with(STATUS_BAD_INPUT, "c: cannot read: Is a directory", file_map(arena, folder));
    file_save(arena, file, "x", 1);
    assert_fails_with(STATUS_BAD_INPUT, "Not a directory", make_directories(file));
}

ARENA_TEST(evicted_bytes_stay_readable) {
    enum { SIZE = 1 << 20 };
    unsigned char *plain = memset(arena_alloc(arena, SIZE, 1), 7, SIZE);
    const char *path = path_join(arena, scratch_folder(arena), "weights");
    file_save(arena, path, plain, SIZE);
    Bytes mapped = file_map(arena, path);
    file_evict((Bytes){mapped.data + 5, SIZE - 5});
    file_evict((Bytes){plain, SIZE});
    assert_int_equal(plain[SIZE / 2], 7);
    assert_memory_equal(mapped.data, plain, SIZE);
}

static Lock lock;
static int total;

static void *count_up(void *unused) {
    for (int i = 0; i < 100000; i++) {
        lock_acquire(&lock);
        total++;
        lock_release(&lock);
    }
    return unused;
}

static void fail_under_lock(void) {
    WITH_LOCK(&lock, fail(STATUS_STALE, "inside"));
}

static void locks_exclude_and_survive_failures(void **state) {
    (void)state;
    assert_fails_with(STATUS_STALE, "inside", fail_under_lock());
    pthread_t other;
    assert_int_equal(pthread_create(&other, NULL, count_up, NULL), 0);
    count_up(NULL);
    pthread_join(other, NULL);
    assert_int_equal(total, 200000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_split_and_join),        cmocka_unit_test(a_file_appears_whole_or_not_at_all),
        cmocka_unit_test(a_failed_write_is_an_error),  cmocka_unit_test(links_are_written_through),
        cmocka_unit_test(pipes_are_written_and_read),  cmocka_unit_test(failures_name_the_path_and_the_cause),
        cmocka_unit_test(evicted_bytes_stay_readable), cmocka_unit_test(locks_exclude_and_survive_failures),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
