#include "tests/cli/invoke.h"

#include "tests/support/pretend.h"
#include "tools/cli/dispatch.h"

/* Three convolutions, of which only the second has a Sinh. */
#define LAYER(n, from, op)                                                                                   \
    "{\"op\": \"Conv\", \"name\": \"conv" n "\", \"inputs\": [\"" from "\", \"w\"], \"outputs\": [\"c" n     \
    "\"], \"attrs\": {\"pads\": [1, 1, 1, 1]}},"                                                             \
    "{\"op\": \"" op "\", \"name\": \"act" n "\", \"inputs\": [\"c" n "\"], \"outputs\": [\"a" n "\"]}"

static const char network[] =
    "{\"inputs\": [{\"name\": \"x\", \"shape\": [1, 8, 9, 9]}], \"outputs\": [\"a3\"], \"constants\": ["
    "{\"name\": \"w\", \"shape\": [8, 8, 3, 3], \"random\": {\"seed\": 1, \"low\": -0.1, \"high\": 0.1}}],"
    "\"nodes\": [" LAYER("1", "x", "Relu") "," LAYER("2", "a1", "Sinh") "," LAYER("3", "a2", "Relu") "]}";

static cl_program CL_API_CALL miscompile(cl_context context, cl_uint count, const char **sources,
                                         const size_t *lengths, cl_int *error) {
    static Arena arena;
    char *source = arena_string(&arena, sources[0]);
    for (char *at = strstr(source, "sinh("); at; at = strstr(at, "sinh("))
        memcpy(at, "tanh", 4); /* NOLINT(bugprone-not-null-terminated-result) */
    return real_cl.CreateProgramWithSource(context, count, (const char *[]){source}, lengths, error);
}

/* Is the command, on a driver whose compiler takes sinh for tanh. */
static void with_plant(const char *const *words) {
    static Arena arena;
    pretend_begin(&arena);
    cl.CreateProgramWithSource = miscompile;
    int count = 0;
    while (words[count + 1])
        count++;
    _exit(command_main(count, words + 1));
}

#define PLANTED(...) invoke(arena, with_plant, WORDS(CLF_COMMAND, __VA_ARGS__, "--no-cache"))

static const char *wrong_labels(Arena *arena, Json report) {
    Text labels = {.arena = arena};
    JSON_EACH(kernel, json_get(report, "kernels"))
        if (!bool_at(kernel, "ok"))
            text_format(&labels, "(%s)", names_text(arena, json_get(kernel, "labels"), 9));
    return text_string(&labels);
}

/* Without the stage rule, each layer is a kernel on every target. */
ARENA_TEST(right_kernels_pass_under_every_schedule) {
    const char *model = write_file(arena, "m.json", network);
    for (const char *const *target = WORDS("cpu", "gpu", "mobile", "fpga"); *target; target++) {
        Json report =
            CLFUSE_JSON("verify", model, "--disable-rule", "stage", "--target", *target, "--no-cache");
        assert_int_equal(json_count(json_get(report, "kernels")), 3);
        assert_false(has(report, "first_wrong"));
    }
    Json halved = CLFUSE_JSON("verify", model, "--disable-rule", "stage", "--precision", "f16", "--no-cache");
    assert_true(real_at(halved, "tolerance") == 1e-2);
}

ARENA_TEST(a_planted_kernel_is_named_alone) {
    const char *model = write_file(arena, "m.json", network);
    Json report = parse_report(
        arena, ended(PLANTED("verify", model, "--disable-rule", "stage", "--json"), EXIT_CHECK_FAILED));
    assert_int_equal(integer_at(report, "first_wrong"), 1);
    assert_string_equal(wrong_labels(arena, report), "(conv2, act2)");
    assert_holds(ended(PLANTED("verify", model, "--disable-rule", "stage"), EXIT_CHECK_FAILED),
                 "kernel 1 is the first that is wrong (conv2, act2): a2[0, ");
}

static const char *kernel_name(Arena *arena, const char *model, int kernel) {
    return string_at(
        items_at(arena, CLFUSE_JSON("explain", model, "--disable-rule", "stage", "--no-cache"), "kernels")
            .items[kernel],
        "name");
}

ARENA_TEST(its_repro_fails_by_itself) {
    const char *model = write_file(arena, "m.json", network);
    const char *folder = path_join(arena, scratch_folder(arena), "new"),
               *graph = path_join(arena, folder, "repro.json");
    Json report = parse_report(
        arena, ended(PLANTED("verify", model, "--disable-rule", "stage", "--repro", folder, "--json"),
                     EXIT_CHECK_FAILED));
    assert_true(bool_at(json_get(report, "repro"), "fails"));
    assert_string_equal(kernel_name(arena, graph, 0), kernel_name(arena, model, 1));

    Strings words = {0};
    JSON_EACH(word, json_get(json_get(report, "repro"), "command"))
        PUSH(arena, words, words.count ? json_string(word) : CLF_COMMAND);
    PUSH(arena, words, "--json");
    PUSH(arena, words, NULL);
    file_remove(model);
    Json alone = parse_report(arena, ended(invoke(arena, with_plant, words.items), EXIT_CHECK_FAILED));
    assert_int_equal(json_count(json_get(alone, "kernels")), 1);
    assert_holds(wrong_labels(arena, alone), "conv2, act2");
    ended(invoke(arena, NULL, words.items), EXIT_DONE);
}

ARENA_TEST(a_wrong_part_of_a_concatenation_blames_no_other_kernel) {
    const char *model = write_file(
        arena, "m.json",
        "{\"inputs\": [{\"name\": \"x\", \"shape\": [5, 7]}], \"outputs\": [\"y\"], \"nodes\": ["
        "{\"op\": \"Exp\", \"inputs\": [\"x\"], \"outputs\": [\"a\"]},"
        "{\"op\": \"Sinh\", \"name\": \"sinh\", \"inputs\": [\"x\"], \"outputs\": [\"b\"]},"
        "{\"op\": \"Concat\", \"inputs\": [\"a\", \"b\"], \"outputs\": [\"c\"], \"attrs\": {\"axis\": 1}},"
        "{\"op\": \"Softmax\", \"inputs\": [\"c\"], \"outputs\": [\"y\"]}]}");
    Outcome outcome = PLANTED("verify", model, "--fusion", "none", "--json");
    assert_string_equal(wrong_labels(arena, parse_report(arena, ended(outcome, EXIT_CHECK_FAILED))),
                        "(sinh)");
}

ARENA_TEST(the_first_overflow_is_told_from_a_wrong_kernel) {
    const char *model = write_file(
        arena, "m.json",
        "{\"inputs\": [{\"name\": \"x\", \"shape\": [4, 16]}], \"outputs\": [\"y\"], \"constants\": ["
        "{\"name\": \"w\", \"shape\": [16, 16], \"random\": {\"seed\": 1, \"low\": -250, \"high\": 250}}],"
        "\"nodes\": [{\"op\": \"MatMul\", \"inputs\": [\"x\", \"w\"], \"outputs\": [\"a\"]},"
        "{\"op\": \"MatMul\", \"inputs\": [\"a\", \"w\"], \"outputs\": [\"b\"]},"
        "{\"op\": \"MatMul\", \"inputs\": [\"b\", \"w\"], \"outputs\": [\"y\"]}]}");
    Outcome outcome =
        CLFUSE("verify", model, "--fusion", "none", "--precision", "f16", "--no-cache", "--json");
    Json report = parse_report(arena, ended(outcome, EXIT_CHECK_FAILED));
    assert_int_equal(integer_at(report, "first_overflow"), 1);
    assert_false(has(report, "first_wrong"));
    assert_false(has(CLFUSE_JSON("verify", model, "--fusion", "none", "--no-cache"), "first_overflow"));
}

/* Sums of this size fall within a rounding of a whole number in many places. */
ARENA_TEST(a_rounding_may_tip_a_step) {
    const char *model = write_file(
        arena, "m.json",
        "{\"inputs\": [{\"name\": \"x\", \"shape\": [512, 256]}], \"outputs\": [\"y\"], \"constants\": ["
        "{\"name\": \"w\", \"shape\": [256, 512], \"random\": {\"seed\": 1, \"low\": -100, \"high\": 100}}],"
        "\"nodes\": [{\"op\": \"MatMul\", \"inputs\": [\"x\", \"w\"], \"outputs\": [\"a\"]},"
        "{\"op\": \"Floor\", \"inputs\": [\"a\"], \"outputs\": [\"y\"]}]}");
    assert_int_equal(json_count(json_get(CLFUSE_JSON("verify", model, "--no-cache"), "kernels")), 1);
}

/* Stores a product plus 1000, which a half holds to the nearest 0.5, and takes the 1000 away again. */
static const char *lossy_model(Arena *arena, const char *last_node) {
    return write_file(
        arena, "m.json",
        arena_format(
            arena,
            "{\"inputs\": [{\"name\": \"x\", \"shape\": [64, 16]}], \"outputs\": [\"y\"], \"constants\": ["
            "{\"name\": \"w\", \"shape\": [16, 16], \"random\": {\"seed\": 1, \"low\": -0.2, \"high\": 0.2}},"
            "{\"name\": \"k\", \"shape\": [16], \"random\": {\"seed\": 2, \"low\": 999, \"high\": 1000}}],"
            "\"nodes\": [{\"op\": \"MatMul\", \"inputs\": [\"x\", \"w\"], \"outputs\": [\"a\"]},"
            "{\"op\": \"Add\", \"inputs\": [\"a\", \"k\"], \"outputs\": [\"b\"]},"
            "{\"op\": \"Sub\", \"inputs\": [\"b\", \"k\"], \"outputs\": [\"c\"]},"
            "{\"op\": \"%s\", \"inputs\": [\"c\"], \"outputs\": [\"y\"]}]}",
            last_node));
}

ARENA_TEST(error_that_builds_up_across_right_kernels_is_found) {
    const char *model = lossy_model(arena, "Relu");
    Json report = parse_report(arena, ended(CLFUSE("verify", model, "--fusion", "none", "--precision", "f16",
                                                   "--no-cache", "--json"),
                                            EXIT_CHECK_FAILED));
    assert_false(has(report, "first_wrong") || has(report, "first_overflow"));
    assert_false(bool_at(items_at(arena, report, "outputs").items[0], "ok"));
    assert_holds(ended(CLFUSE("verify", model, "--fusion", "none", "--precision", "f16", "--no-cache"),
                       EXIT_CHECK_FAILED),
                 "output \"y\" is wrong over the whole run");
    assert_holds(ended(CLFUSE("verify", model, "--fusion", "none", "--no-cache"), EXIT_DONE),
                 "agrees with the reference on 1 of 1 output");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(right_kernels_pass_under_every_schedule),
        cmocka_unit_test(a_planted_kernel_is_named_alone),
        cmocka_unit_test(its_repro_fails_by_itself),
        cmocka_unit_test(a_wrong_part_of_a_concatenation_blames_no_other_kernel),
        cmocka_unit_test(the_first_overflow_is_told_from_a_wrong_kernel),
        cmocka_unit_test(a_rounding_may_tip_a_step),
        cmocka_unit_test(error_that_builds_up_across_right_kernels_is_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
