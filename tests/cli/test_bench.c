#include "tests/cli/invoke.h"

#include <math.h>

#include "tools/cli/bench/results.h"
#include "tools/cli/bench/suite.h"

#define ROWS(...) items_at(arena, CLFUSE_JSON("bench", __VA_ARGS__), "results")

ARENA_TEST(statistics_are_quantiles) {
    double times[] = {10, 10, 5, 7, 3, 9, 1, 2, 4, 15, 15};
    Statistics statistics = statistics_of(arena, (Samples){times, COUNT_OF(times)});
    assert_float_equal(statistics.least, 1, 0);
    assert_float_equal(statistics.median, 7, 0);
    assert_float_equal(statistics.p90, 15, 0);
    assert_float_equal(statistics.spread, (10 - 3.5) / 7, 1e-6);
    assert_float_equal(statistics.drift, 0.5, 0);
    assert_true(isnan(statistics_of(arena, (Samples){0}).median));
}

ARENA_TEST(fused_is_timed_against_unfused) {
    JsonList rows = ROWS(EXAMPLE("dense"), "--runs", "6");
    assert_int_equal(rows.count, 2);
    Json unfused = rows.items[0], fused = rows.items[1];
    assert_string_equal(string_at(unfused, "fusion"), "none");
    assert_int_equal(integer_at(unfused, "launches"), 3);
    assert_int_equal(integer_at(fused, "launches"), 1);
    assert_string_equal(string_at(fused, "checked_against"), "unfused");
    assert_int_equal(json_count(json_get(fused, "samples_ms")), 6);
    assert_float_equal(real_at(fused, "speedup"), real_at(unfused, "median_ms") / real_at(fused, "median_ms"),
                       0.01);
    assert_true(real_at(fused, "traffic_saved") > 0);
    assert_string_equal(string_at(fused, "model_hash"), string_at(unfused, "model_hash"));
    assert_holds(ended(CLFUSE("bench", EXAMPLE("dense"), "--runs", "1"), EXIT_DONE), "speed-up");
}

ARENA_TEST(a_language_model_is_timed_by_the_token) {
    JsonList rows = ROWS(EXAMPLE("decoder"), "--dim", "sequence_length=6", "--fusion", "auto", "--check",
                         "reference", "--runs", "2");
    Json row = rows.items[0], generation = json_get(row, "generation");
    assert_int_equal(integer_at(generation, "prompt_tokens"), 6);
    assert_float_equal(real_at(generation, "prompt_tokens_per_second") * real_at(row, "median_ms"), 6000, 10);
    assert_float_equal(real_at(generation, "decode_tokens_per_second") * real_at(generation, "token_ms"),
                       1000, 1);
    assert_true(real_at(generation, "token_bytes") > 0 && real_at(generation, "bandwidth_share") >= 0);

    Json token = CLFUSE_JSON("explain", EXAMPLE("decoder"), "--state", "present.*=past_key_values.*", "--dim",
                             "sequence_length=1");
    assert_int_equal(integer_at(token, "launches"), integer_at(generation, "token_launches"));

    const char *bundle = path_join(arena, scratch_folder(arena), "bundle");
    assert_bad_input("keep no state", "export", EXAMPLE("decoder"), "--state", "present.*=past_key_values.*",
                     "-o", bundle);
    ended(CLFUSE("export", EXAMPLE("decoder"), "--target", "cpu", "-o", bundle), EXIT_DONE);
    Json stored = CLFUSE_JSON("explain", bundle, "--target", "cpu", "--dim", "sequence_length=1", "--dim",
                              "total_sequence_length=129");
    assert_true(bool_at(stored, "plan_known") && !has(stored, "note"));
}

ARENA_TEST(each_batch_and_device_is_a_row) {
    JsonList rows = ROWS(EXAMPLE("dense"), "--fusion", "max", "--batch", "1,5", "--device", "0", "--device",
                         "0", "--check", "reference", "--cold", "--runs", "2");
    assert_int_equal(rows.count, 4);
    Json last = rows.items[3];
    assert_string_equal(string_at(last, "fusion"), "max");
    assert_string_equal(string_at(last, "checked_against"), "reference");
    assert_holds(json_text(arena, json_get(last, "inputs")), "[5,3]");
    assert_float_equal(real_at(last, "items_per_second") * real_at(last, "median_ms"), 5000, 5);
    assert_true(has(last, "cold_start_ms") && has(last, "warm_start_ms"));
    assert_bad_input("first axis is not fixed", "bench", EXAMPLE("attention"), "--batch", "2");
}

ARENA_TEST(a_failure_is_a_row) {
    Outcome outcome =
        CLFUSE("bench", "missing.json", EXAMPLE("dense"), "--fusion", "auto", "--duration", "0.01", "--json");
    JsonList rows = items_at(arena, parse_report(arena, ended(outcome, EXIT_BAD_INPUT)), "results");
    assert_int_equal(rows.count, 2);
    assert_holds(string_at(rows.items[0], "error"), "missing.json");
    assert_false(has(rows.items[0], "median_ms"));
    assert_true(has(rows.items[1], "median_ms"));
}

/* Folding a BatchNorm into weights rounds differently, which is wrong if nothing is tolerated. */
ARENA_TEST(a_wrong_answer_gets_no_time) {
    Outcome outcome =
        CLFUSE("bench", "--suite", "conv_bn_relu", "--fusion", "auto", "--tolerance", "1e-30", "--json");
    Json row = items_at(arena, parse_report(arena, ended(outcome, EXIT_CHECK_FAILED)), "results").items[0];
    assert_holds(string_at(row, "error"), "the answer is not the unfused one");
    assert_false(has(row, "median_ms"));
}

ARENA_TEST(a_trace_has_every_kernel) {
    const char *path = path_join(arena, scratch_folder(arena), "trace.json");
    Json row = ROWS(EXAMPLE("dense"), "--fusion", "none", "--runs", "2", "--trace", path).items[0];
    assert_true(real_at(json_get(row, "roofline"), "flops_per_second") > 0);
    assert_int_equal(json_count(json_get(row, "kernels")), 3);
    JsonList events = items_at(arena, parse_report(arena, read_file(arena, path)), "traceEvents");
    assert_int_equal(events.count, 1 + 3);
    assert_string_equal(string_at(events.items[1], "name"), "MatMul#0");
}

ARENA_TEST(the_suite_plans_for_any_device) {
    for (const Subject *subject = suite; subject->name; subject++) {
        Json plan = CLFUSE_JSON("explain", write_file(arena, "m.json", subject->graph), "--target", "gpu");
        assert_string_equal(string_at(plan, "model"), subject->name);
        assert_true(subject->is_gemm ||
                    integer_at(plan, "launches") < integer_at(json_get(plan, "unfused"), "launches"));
    }
    assert_int_equal(integer_at(ROWS("--suite", "branches", "--runs", "1").items[0], "suite"), SUITE_VERSION);
}

/* ---- Saved results */

static const char *saved(Arena *arena, const char *model, const char *host, const char *hash,
                         const char *samples) {
    return write_file(
        arena, "results.json",
        arena_format(
            arena,
            "{\"clfuse\": 1, \"results\": [{\"model\": \"%s\", \"fusion\": \"auto\", \"gemm\": \"auto\","
            "\"suite\": null, \"model_hash\": \"%s\", \"batch\": 1, \"inputs\": [], \"outputs\": null,"
            "\"precision\": \"f32\", \"exact\": false, \"device\": {\"name\": \"chip\"},"
            "\"host\": {\"name\": \"%s\"}, \"samples_ms\": [%s]}]}",
            model, hash, host, samples));
}

ARENA_TEST(machines_merge_unless_their_work_differs) {
    const char *desk = saved(arena, "m", "desk", "aa", "4, 4"),
               *phone = saved(arena, "m", "phone", "aa", "16, 16");
    assert_int_equal(ROWS("--merge", desk, phone).count, 2);
    const char *table = ended(CLFUSE("bench", "--merge", desk, phone), EXIT_DONE);
    assert_holds(table, "#2 chip (f32, on phone)");
    assert_holds(table, "0.25x");
    assert_bad_input("its model_hash is \"aa\"", "bench", "--merge", desk,
                     saved(arena, "m", "phone", "bb", "1"));
    assert_bad_input("it has no \"results\"", "bench", "--merge", EXAMPLE("dense"));
    assert_bad_input("it is of version 0", "bench", "--merge",
                     write_file(arena, "results.json", "{\"clfuse\": 0, \"results\": []}"));
    assert_bad_input("needs \"samples_ms\"", "bench", "--merge", saved(arena, "m", "desk", "aa", ""));
    assert_bad_input("give --merge or --runs", "bench", "--merge", desk, "--runs", "2");
}

ARENA_TEST(only_a_regression_beyond_the_noise_fails) {
    static const struct {
        const char *samples;
        Exit exit;
    } cases[] = {
        {"5, 5, 5, 5, 5", EXIT_DONE},
        {"10.4, 10.4, 10.4, 10.4, 10.4", EXIT_DONE},
        {"9, 10, 14, 20, 30", EXIT_DONE},
        {"9, 12, 12, 12, 13", EXIT_CHECK_FAILED},
    };
    const char *old = saved(arena, "m", "desk", "aa", "9, 10, 10, 10, 30");
    for (int i = 0; i < COUNT_OF(cases); i++)
        ended(
            CLFUSE("bench", "--merge", saved(arena, "m", "desk", "aa", cases[i].samples), "--baseline", old),
            cases[i].exit);
    Outcome unlike = CLFUSE("bench", "--merge", saved(arena, "m", "desk", "bb", "1"), "--baseline", old);
    assert_holds(ended(unlike, EXIT_BAD_INPUT), "chip");
    assert_holds(unlike.err, "not the same work");
    Outcome unpaired = CLFUSE("bench", "--merge", saved(arena, "n", "desk", "aa", "1"), "--baseline", old);
    assert_holds(ended(unpaired, EXIT_BAD_INPUT), "chip");
    assert_holds(unpaired.err, "the baseline has no result");
}

ARENA_TEST(only_the_chosen_baseline_must_be_the_same_work) {
    Results old = {0}, new = {0};
    results_add_file(arena, &old, saved(arena, "m", "phone", "bb", "1"));
    results_add_file(arena, &old, saved(arena, "m", "desk", "aa", "1"));
    results_add_file(arena, &new, saved(arena, "m", "desk", "aa", "1"));
    results_pair(arena, &new, &old);
    assert_ptr_equal(new.items[0].baseline, &old.items[1]);
}

ARENA_TEST(names_stay_text_in_csv) {
    const char *csv =
        ended(CLFUSE("bench", "--merge", saved(arena, AWKWARD_NAME, "a,b", "aa", "1"), "--csv"), EXIT_DONE);
    assert_holds(csv, "\n\"'=</script><b id=\"\"intruder\"\">\\N&lt;\\x1b[31m\\x0a\",1,\"auto\",");
    assert_holds(csv, ",\"a,b\",");
}

ARENA_TEST(resnet50_shares_few_kernels_on_an_fpga) {
    Json plan =
        CLFUSE_JSON("explain", (CLF_SOURCE_DIR "/tools/cli/assets/suite_resnet50.json"), "--target", "fpga");
    assert_in_range(integer_at(plan, "distinct_kernels"), 1, 12);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(statistics_are_quantiles),
        cmocka_unit_test(fused_is_timed_against_unfused),
        cmocka_unit_test(a_language_model_is_timed_by_the_token),
        cmocka_unit_test(each_batch_and_device_is_a_row),
        cmocka_unit_test(a_failure_is_a_row),
        cmocka_unit_test(a_wrong_answer_gets_no_time),
        cmocka_unit_test(a_trace_has_every_kernel),
        cmocka_unit_test(the_suite_plans_for_any_device),
        cmocka_unit_test(machines_merge_unless_their_work_differs),
        cmocka_unit_test(only_a_regression_beyond_the_noise_fails),
        cmocka_unit_test(only_the_chosen_baseline_must_be_the_same_work),
        cmocka_unit_test(names_stay_text_in_csv),
        cmocka_unit_test(resnet50_shares_few_kernels_on_an_fpga),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
