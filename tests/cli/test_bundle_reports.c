/* explain, verify and bench of bundles, above all of those that this planner does not arrive at. */
#include "tests/cli/invoke.h"

#define PAIR(dtype)                                                                                          \
    "{\"inputs\": [{\"name\": \"a\", \"shape\": [8, 4], \"dtype\": \"" dtype "\"},"                          \
    "{\"name\": \"b\", \"shape\": [8, 4], \"dtype\": \"" dtype "\"}], \"outputs\": [\"y\"],"                 \
    "\"nodes\": [{\"op\": \"Sub\", \"inputs\": [\"a\", \"b\"], \"outputs\": [\"y\"]}]}"

static Json manifest_of(Arena *arena, const char *folder) {
    return parse_report(arena, read_file(arena, path_join(arena, folder, "bundle.json")));
}

static void edit_manifest(Arena *arena, const char *folder, const char *old, const char *new) {
    const char *path = path_join(arena, folder, "bundle.json"), *text = read_file(arena, path);
    const char *at = strstr(text, old);
    assert_non_null(at);
    text = arena_format(arena, "%.*s%s%s", (int)(at - text), text, new, at + strlen(old));
    file_save(arena, path, text, strlen(text));
}

/* It holds unfused kernels and claims to be fused, so planning it again gives other kernels. */
static const char *foreign_bundle(Arena *arena, const char *precision) {
    const char *folder = scratch_folder(arena);
    ended(CLFUSE("export", EXAMPLE("network"), "--dim", "batch=1", "--target", "cpu", "--fusion", "none",
                 "--precision", precision, "-o", folder),
          EXIT_DONE);
    edit_manifest(arena, folder, "\"fusion\": \"none\"", "\"fusion\": \"max\"");
    return folder;
}

static void assert_describes(Arena *arena, Json plan, const char *folder) {
    JsonList launches = items_at(arena, manifest_of(arena, folder), "launches");
    const char *source = read_file(arena, path_join(arena, folder, "kernels.cl"));
    assert_false(bool_at(plan, "plan_known"));
    assert_holds(string_at(plan, "note"), "no longer known");
    assert_int_equal(json_kind(json_get(plan, "flops")), JSON_NULL);
    assert_int_equal(integer_at(plan, "launches"), launches.count);
    Json kernel = json_first(json_get(plan, "kernels"), JSON_ARRAY);
    EACH(Json, launch, launches) {
        assert_string_equal(string_at(kernel, "name"), string_at(*launch, "kernel"));
        assert_int_equal(integer_at(kernel, "global_size"), integer_at(*launch, "global_size"));
        assert_holds(source, string_at(kernel, "source"));
        kernel = json_next(kernel);
    }
}

static void assert_same_keys(Json a, Json b) {
    assert_int_equal(json_count(a), json_count(b));
    JSON_MEMBERS(member, a)
        json_get(b, json_key(member));
}

ARENA_TEST(explain_describes_the_stored_kernels) {
    const char *folder = foreign_bundle(arena, "f32"),
               *page = path_join(arena, scratch_folder(arena), "page.html");
    Json plan = CLFUSE_JSON("explain", folder, "--source"),
         usual = CLFUSE_JSON("explain", EXAMPLE("network"), "--source");
    assert_describes(arena, plan, folder);
    assert_describes(arena, CLFUSE_JSON("explain", folder, "--source", "--target", "cpu"), folder);
    assert_same_keys(plan, usual);
    assert_same_keys(json_first(json_get(plan, "kernels"), JSON_ARRAY),
                     json_first(json_get(usual, "kernels"), JSON_ARRAY));
    Outcome text = CLFUSE("explain", folder, "--source", "--html", page);
    assert_holds(ended(text, EXIT_DONE), "__kernel");
    assert_holds(text.err, "the bundle's own kernels");
    assert_holds(read_file(arena, page), "no longer known");
    assert_holds(ended(CLFUSE("explain", folder, "--dot"), EXIT_DONE), "cluster_0");
}

ARENA_TEST(a_new_plan_is_not_passed_off_as_the_bundles) {
    const char *folder = foreign_bundle(arena, "f32");
    assert_holds(string_at(CLFUSE_JSON("explain", folder, "--fusion", "auto"), "note"),
                 "not the bundle's own");
    assert_holds(string_at(CLFUSE_JSON("explain", folder, "--target", "gpu"), "note"),
                 "not the bundle's own");
    ended(CLFUSE("export", folder, "--target", "cpu", "-o", folder), EXIT_DONE);
    Json plan = CLFUSE_JSON("explain", folder);
    assert_true(bool_at(plan, "plan_known"));
    assert_false(has(plan, "note"));
}

ARENA_TEST(bench_times_the_stored_kernels) {
    const char *folder = foreign_bundle(arena, "f16"),
               *page = path_join(arena, scratch_folder(arena), "page.html");
    Json results = json_get(CLFUSE_JSON("bench", folder, "--runs", "2", "--html", page), "results");
    Json own = json_next(json_first(results, JSON_ARRAY));
    assert_string_equal(string_at(own, "fusion"), "max");
    assert_string_equal(string_at(own, "precision"), "f16");
    assert_describes(arena, json_get(own, "plan"), folder);
    assert_int_equal(json_count(json_get(own, "kernels")), integer_at(own, "launches"));
    assert_false(has(own, "traffic_saved"));
    Outcome table = CLFUSE("bench", folder, "--runs", "2", "--profile", "--check", "reference");
    assert_holds(ended(table, EXIT_DONE), "slowest first");
    assert_holds(table.err, "the bundle's own kernels");
}

ARENA_TEST(verify_checks_the_stored_kernels) {
    Json right = CLFUSE_JSON("verify", foreign_bundle(arena, "f16"));
    assert_false(bool_at(right, "plan_known"));
    assert_same_keys(right, CLFUSE_JSON("verify", EXAMPLE("network")));
    assert_true(bool_at(json_first(json_get(right, "outputs"), JSON_ARRAY), "ok"));

    const char *folder = scratch_folder(arena);
    ended(CLFUSE("export", write_file(arena, "m.json", PAIR("f32")), "--target", "cpu", "-o", folder),
          EXIT_DONE);
    edit_manifest(arena, folder, "[0, 1, 2]", "[1, 0, 2]"); /* It now computes b - a. */
    const char *text = ended(CLFUSE("verify", folder, "--repro", scratch_folder(arena)), EXIT_CHECK_FAILED);
    assert_holds(text, "y[");
    assert_holds(text, "no longer known");
    ended(CLFUSE("bench", folder, "--runs", "1", "--fusion", "auto", "--check", "reference"),
          EXIT_CHECK_FAILED);
    Json kernel = json_first(json_get(CLFUSE_JSON("explain", folder), "kernels"), JSON_ARRAY);
    assert_int_equal(integer_at(kernel, "bytes_read"), 2 * sizeof(float[8][4]));
    assert_int_equal(integer_at(kernel, "bytes_written"), sizeof(float[8][4]));
}

/* ---- AMD boards */

static Json fpga_manifest(Arena *arena, const char *model) {
    const char *folder = scratch_folder(arena);
    ended(CLFUSE("export", model, "--target", "fpga", "-o", folder), EXIT_DONE);
    Json manifest = manifest_of(arena, folder);
    assert_holds(read_file(arena, path_join(arena, folder, "kernels.cl")),
                 bool_at(json_get(manifest, "needs"), "has_int64") ? "#define HAS_INT64 1"
                                                                   : "#define HAS_INT64 0");
    assert_true(bool_at(CLFUSE_JSON("verify", folder), "plan_known"));
    return manifest;
}

ARENA_TEST(names_fit_an_xclbin_and_int64_is_needed_only_if_used) {
    Json manifest = fpga_manifest(arena, EXAMPLE("network"));
    JSON_EACH(launch, json_get(manifest, "launches")) {
        const char *name = string_at(launch, "kernel");
        assert_in_range(strlen(arena_format(arena, "%s:%s_1", name, name)), 1, 63);
    }
    assert_false(bool_at(json_get(manifest, "needs"), "has_int64"));
    assert_true(bool_at(json_get(fpga_manifest(arena, write_file(arena, "m.json", PAIR("i64"))), "needs"),
                        "has_int64"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(explain_describes_the_stored_kernels),
        cmocka_unit_test(a_new_plan_is_not_passed_off_as_the_bundles),
        cmocka_unit_test(bench_times_the_stored_kernels),
        cmocka_unit_test(verify_checks_the_stored_kernels),
        cmocka_unit_test(names_fit_an_xclbin_and_int64_is_needed_only_if_used),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
