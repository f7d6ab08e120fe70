/* The commands, on a model that the host runs in steps. */
#include "graph_json/tensor_file.h"
#include "tests/cli/invoke.h"

static const char *input_file(Arena *arena, const char *name, Tensor tensor) {
    const char *path = path_join(arena, scratch_folder(arena), "input.npy");
    tensor_save_npy(arena, &tensor, path);
    return arena_format(arena, "%s=%s", name, path);
}

/* Three values are kept, and halved four times. */
#define INPUTS                                                                                               \
    "-i", input_file(arena, "x", (Tensor){F32, {1, {5}}, (float[]){8, -1, 4, 0, 4}}), "-i",                  \
        input_file(arena, "limit", (Tensor){F32, {0}, (float[]){1}})

ARENA_TEST(explain_lists_the_steps_with_no_driver) {
    const char *text = ended(
        invoke(arena, hide_drivers, WORDS(CLF_COMMAND, "explain", EXAMPLE("halving"), "--target", "gpu")),
        EXIT_DONE);
    assert_holds(text, "Loop#2/body/Mul#0");
    assert_holds(text, "\n  count Compress#1\n");
    assert_holds(text, "\n  loop Loop#2\n    call kernel");
}

ARENA_TEST(verify_checks_the_kernels_of_every_segment) {
    Json report = CLFUSE_JSON("verify", EXAMPLE("halving"), INPUTS);
    assert_true(bool_at(report, "ok"));
    assert_int_equal(json_count(json_get(report, "kernels")),
                     integer_at(CLFUSE_JSON("explain", EXAMPLE("halving"), INPUTS), "launches"));
}

ARENA_TEST(its_bundle_is_timed_and_runs_its_own_binaries) {
    const char *folder = scratch_folder(arena);
    assert_true(integer_at(CLFUSE_JSON("export", EXAMPLE("halving"), "-o", folder), "binary_bytes") > 0);
    Outcome timed = CLFUSE("bench", folder, INPUTS, "--runs", "2", "--json");
    Json result = json_first(json_get(parse_report(arena, ended(timed, EXIT_DONE)), "results"), JSON_ARRAY);
    Outcome run = CLFUSE("run", folder, INPUTS);
    assert_holds(ended(run, EXIT_DONE), "sums");
    assert_string_equal(run.err, "");
    assert_true(real_at(result, "median_ms") > 0);
    assert_bad_input("kernels are fixed", "tune", folder, INPUTS);
    ended(CLFUSE("export", folder, "--target", "fpga", "-o", folder), EXIT_BAD_INPUT);
}

ARENA_TEST(import_keeps_subgraphs) {
    const char *path = path_join(arena, scratch_folder(arena), "again.json");
    ended(CLFUSE("import", EXAMPLE("halving"), "-o", path), EXIT_DONE);
    assert_string_equal(
        json_text(arena, json_get(CLFUSE_JSON("explain", path, "--target", "cpu"), "kernels")),
        json_text(arena, json_get(CLFUSE_JSON("explain", EXAMPLE("halving"), "--target", "cpu"), "kernels")));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(explain_lists_the_steps_with_no_driver),
        cmocka_unit_test(verify_checks_the_kernels_of_every_segment),
        cmocka_unit_test(its_bundle_is_timed_and_runs_its_own_binaries),
        cmocka_unit_test(import_keeps_subgraphs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
