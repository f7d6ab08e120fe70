/* The command opens the files that release 1 wrote, and its reports keep that release's keys. */
#include "tests/cli/invoke.h"

#define EXPECTING "-i", "x.npy", "--expect", "y=y.npy", "--tolerance", "1e-5", "--no-cache"

static Json saved(Arena *arena, const char *path) {
    return json_parse(arena, path, file_map(arena, path));
}

static Json first_of(Json object, const char *key) {
    return json_first(json_get(object, key), JSON_ARRAY);
}

/* Each key of `old` is in `now`, with a value of the same kind or null. An array's first item stands for all.
 */
static void assert_keys_kept(Json old, Json now) {
    if (json_kind(old) == JSON_NULL || json_kind(now) == JSON_NULL)
        return;
    json_expect(now, json_kind(old));
    if (json_kind(old) == JSON_OBJECT) {
        JSON_MEMBERS(member, old)
            assert_keys_kept(member, json_get(now, json_key(member)));
    } else if (json_kind(old) == JSON_ARRAY && json_count(old) && json_count(now)) {
        assert_keys_kept(json_first(old, JSON_ARRAY), json_first(now, JSON_ARRAY));
    }
}

static void assert_report_kept(Arena *arena, const char *path, Json now) {
    assert_int_equal(integer_at(now, "clfuse"), 1);
    assert_keys_kept(saved(arena, path), now);
}

ARENA_TEST(the_graph_gives_the_right_values) {
    assert_report_kept(arena, "reports/verify.json", CLFUSE_JSON("verify", "network.json", EXPECTING));
}

/* A warning would mean that the bundle's own kernels were set aside. */
static Json quietly(Arena *arena, Outcome outcome) {
    Json report = parse_report(arena, ended(outcome, EXIT_DONE));
    assert_null(strstr(outcome.err, "planning anew"));
    return report;
}

ARENA_TEST(each_bundle_is_explained_verified_and_timed) {
    const char *const targets[] = {"cpu", "gpu", "mobile", "fpga"};
    for (int i = 0; i < COUNT_OF(targets); i++) {
        const char *bundle = arena_format(arena, "bundle_%s", targets[i]);
        Json manifest = saved(arena, path_join(arena, bundle, "bundle.json"));
        int launches = json_count(json_get(manifest, "launches"));

        Json plan = quietly(arena, CLFUSE("explain", bundle, "--source", "--json"));
        assert_report_kept(arena, "reports/explain.json", plan);
        assert_string_equal(string_at(plan, "target"), targets[i]);
        assert_int_equal(integer_at(plan, "launches"), launches);
        assert_holds(ended(CLFUSE("explain", bundle), EXIT_DONE), targets[i]);

        Json verdict = quietly(arena, CLFUSE("verify", bundle, EXPECTING, "--json"));
        assert_report_kept(arena, "reports/verify.json", verdict);
        assert_true(bool_at(verdict, "ok"));

        Json timed = quietly(arena, CLFUSE("bench", bundle, "--fusion", "auto", "--check", "reference",
                                           "--runs", "2", "--no-cache", "--json"));
        assert_false(has(first_of(timed, "results"), "error"));
        assert_int_equal(integer_at(first_of(timed, "results"), "launches"), launches);
        ended(CLFUSE("bench", bundle, "--runs", "2", "--no-cache"), EXIT_DONE);
    }
}

ARENA_TEST(the_target_file_is_planned_for) {
    const char *folder = scratch_folder(arena);
    ended(CLFUSE("export", "network.json", "--dim", "batch=2", "--target", "target.json", "-o", folder),
          EXIT_DONE);
    Json facts = json_get(saved(arena, path_join(arena, folder, "bundle.json")), "planned_for");
    Json device = first_of(saved(arena, "target.json"), "devices");
    JSON_MEMBERS(fact, json_get(saved(arena, "bundle_cpu/bundle.json"), "planned_for"))
        assert_string_equal(json_text(arena, json_get(facts, json_key(fact))),
                            json_text(arena, json_get(device, json_key(fact))));
    ended(CLFUSE("verify", "network.json", "--target", "target.json", EXPECTING), EXIT_DONE);
}

/* A copy of the tuning file that names this machine's device, whose identity is in any bundle with a binary.
 */
static const char *tuning_for_this_device(Arena *arena) {
    const char *folder = scratch_folder(arena), *text = read_file(arena, "tuning.json");
    ended(CLFUSE("export", EXAMPLE("dense"), "--device", "0", "-o", folder), EXIT_DONE);
    Json binary = json_get(saved(arena, path_join(arena, folder, "bundle.json")), "binary");
    const char *old = string_at(first_of(saved(arena, "tuning.json"), "tuning"), "identity");
    const char *own = string_at(binary, "identity");
    assert_int_equal(strlen(own), strlen(old));
    char *copy = arena_string(arena, text);
    for (char *at = copy; (at = strstr(at, old)) != NULL; at += strlen(old))
        for (size_t i = 0; own[i]; i++)
            at[i] = own[i];
    return write_file(arena, "tuning.json", copy);
}

#define AS_TUNED "products.json", "--target", "mobile", "--gemm", "template", "--device", "0", "--no-cache"

ARENA_TEST(the_tuning_file_applies_or_is_reported_as_stale) {
    const char *path = tuning_for_this_device(arena);
    Outcome explained = CLFUSE("explain", AS_TUNED, "--tuning-file", path, "--json");
    if (!bool_at(parse_report(arena, ended(explained, EXIT_DONE)), "tuned"))
        assert_holds(explained.err, "tune again");
    ended(CLFUSE("verify", AS_TUNED, "--tuning-file", path), EXIT_DONE);
    ended(CLFUSE("verify", "network.json", "--tuning-file", "tuning.json", EXPECTING), EXIT_DONE);
}

ARENA_TEST(tuning_something_else_keeps_the_files_choices) {
    const char *path = tuning_for_this_device(arena);
    assert_report_kept(arena, "reports/tune.json",
                       CLFUSE_JSON("tune", EXAMPLE("dense"), "--budget", "0.01", "--target", "fpga",
                                   "--no-cache", "--tuning-file", path));
    int kept = 0;
    JSON_EACH(entry, json_get(saved(arena, "tuning.json"), "tuning")) {
        JSON_MEMBERS(choice, json_get(entry, "choices")) {
            assert_holds(read_file(arena, path), json_key(choice));
            kept++;
        }
    }
    assert_int_equal(kept, 2);
}

ARENA_TEST(the_benchmark_results_merge_and_serve_as_a_baseline) {
    Outcome timed = CLFUSE("bench", "network.json", "--dim", "batch=2", "--runs", "4", "--profile", "--cold",
                           "--no-cache", "--json");
    assert_report_kept(arena, "bench.json", parse_report(arena, ended(timed, EXIT_DONE)));
    Json old = saved(arena, "bench.json");
    Json merged = CLFUSE_JSON("bench", "--merge", "bench.json", write_file(arena, "now.json", timed.out));
    assert_int_equal(json_count(json_get(merged, "results")), 2 * json_count(json_get(old, "results")));
    assert_true(real_at(first_of(merged, "results"), "median_ms") ==
                real_at(first_of(old, "results"), "median_ms"));
    ended(CLFUSE("bench", "--merge", "bench.json", "--baseline", "bench.json"), EXIT_DONE);
}

ARENA_TEST(the_other_reports_keep_their_keys) {
    const char *folder = scratch_folder(arena);
    assert_report_kept(arena, "target.json", CLFUSE_JSON("devices"));
    assert_report_kept(arena, "reports/run.json",
                       CLFUSE_JSON("run", "network.json", "-i", "x.npy", "--top", "2", "--no-cache"));
    assert_report_kept(arena, "reports/explain.json",
                       CLFUSE_JSON("explain", "network.json", "--target", "cpu", "--source"));
    assert_report_kept(arena, "reports/import.json",
                       CLFUSE_JSON("import", "network.json", "-o", path_join(arena, folder, "copy.json")));
    assert_report_kept(arena, "reports/export.json",
                       CLFUSE_JSON("export", "network.json", "--target", "fpga", "-o", folder));
}

int main(void) {
    if (chdir(CLF_SOURCE_DIR "/tests/release1") != 0)
        return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_graph_gives_the_right_values),
        cmocka_unit_test(each_bundle_is_explained_verified_and_timed),
        cmocka_unit_test(the_target_file_is_planned_for),
        cmocka_unit_test(the_tuning_file_applies_or_is_reported_as_stale),
        cmocka_unit_test(tuning_something_else_keeps_the_files_choices),
        cmocka_unit_test(the_benchmark_results_merge_and_serve_as_a_baseline),
        cmocka_unit_test(the_other_reports_keep_their_keys),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
