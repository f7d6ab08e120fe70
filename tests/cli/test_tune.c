#include "tests/cli/invoke.h"

#include "runtime/exec/tuning_file.h"

static TuningEntries entries_in(Arena *arena, const char *path) {
    return tuning_parse(arena, path, file_map(arena, path));
}

ARENA_TEST(it_makes_the_file_that_it_is_given) {
    const char *path = path_join(arena, scratch_folder(arena), "new/choices.json");
    Outcome outcome = CLFUSE("tune", EXAMPLE("dense"), "--budget", "1", "--no-cache", "--tuning-file", path);
    assert_holds(ended(outcome, EXIT_DONE), "measured");
    assert_string_equal(outcome.err, "");
    assert_int_equal(entries_in(arena, path).count, 1);
    assert_bad_input("nowhere to keep", "tune", EXAMPLE("dense"), "--no-cache");
    assert_bad_input("--budget", "tune", EXAMPLE("dense"), "--budget", "-1");
}

ARENA_TEST(the_suite_reads_the_cached_file_only_if_asked) {
    const char *cache = scratch_folder(arena), *path = path_join(arena, cache, "tuning.json");
    Json summary = CLFUSE_JSON("tune", EXAMPLE("dense"), "--budget", "0.01", "--cache-dir", cache);
    assert_string_equal(string_at(summary, "file"), path);
    TuningEntries entries = entries_in(arena, path);
    const TuningEntry *own = entries.items;
    const char *text =
        arena_format(/* Whoever reads it says that it is stale. */
                     arena,
                     "{\"clfuse\": 1, \"tuning\": [{\"device\": \"\", \"driver\": \"\", \"identity\": "
                     "\"%s\", \"target\": \"%s\","
                     "\"compute_units\": %d, \"planner\": 1, \"choices\": {\"tile map [1] 0\": 1}}]}",
                     own->identity, own->target, (int)own->compute_units);
    file_save(arena, path, text, strlen(text));

    assert_holds(CLFUSE("explain", EXAMPLE("dense"), "--cache-dir", cache).err, "tune again");
    Outcome suite = CLFUSE("bench", "--suite", "add_relu", "--runs", "1", "--cache-dir", cache);
    ended(suite, EXIT_DONE);
    assert_null(strstr(suite.err, "tune again"));
    assert_holds(
        CLFUSE("bench", "--suite", "add_relu", "--runs", "1", "--no-cache", "--tuning-file", path).err,
        "tune again");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_makes_the_file_that_it_is_given),
        cmocka_unit_test(the_suite_reads_the_cached_file_only_if_asked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
