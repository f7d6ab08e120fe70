/* Constants that the caller overrides, and declarations that are loose, through the C API. */
#include "tests/runtime/running.h"

static clf_model *graph_of(Arena *arena, const char *text) {
    return model_of(arena, (const char *)quoted(arena, text).data);
}

#define SCALED                                                                                               \
    "{'inputs': [{'name': 'x', 'shape': ['batch', 2]}], 'overridable': ['scale', {'name': 'bias', 'shape': " \
    "[null]}],"                                                                                              \
    "'constants': [{'name': 'scale', 'data': [2, 3]}, {'name': 'bias', 'data': [1, 1]}, {'name': 'fixed', "  \
    "'data': 0}],"                                                                                           \
    "'nodes': [{'op': 'Mul', 'inputs': ['x', 'scale'], 'outputs': ['m']},"                                   \
    "{'op': 'Add', 'inputs': ['m', 'bias'], 'outputs': ['y']}], 'outputs': ['y']}"

ARENA_TEST(an_override_holds_for_its_runner_alone) {
    clf_model *model = graph_of(arena, SCALED);
    clf_context *context = context_with(arena, NULL);
    clf_runner *runner = runner_on(arena, context, model, NULL),
               *other = runner_on(arena, context, model, NULL);
    float x[] = {1, 2}, scale[] = {5, 7};
    bind_input(runner, "x", CLF_F32, SHAPE(1, 2), x);
    must(clf_runner_run(runner));
    assert_null(runner->own_model);
    bind_input(runner, "scale", CLF_F32, SHAPE(2), scale);
    expect_output(runner, "y", SHAPE(1, 2), FLOATS(3, 7));
    must(clf_runner_run(runner));
    expect_output(runner, "y", SHAPE(1, 2), FLOATS(6, 15));

    scale[0] = -1;
    bind_input(runner, "bias", CLF_F32, SHAPE(1), FLOATS(10));
    must(clf_runner_run(runner));
    expect_output(runner, "y", SHAPE(1, 2), FLOATS(9, 24));
    assert_fails_with(STATUS_BAD_INPUT, "there is no input \"fixed\"",
                      bind_input(runner, "fixed", CLF_F32, SHAPE(1), x));

    assert_int_equal(clf_model_count(model, CLF_INPUT), 1);
    bind_input(other, "x", CLF_F32, SHAPE(1, 2), x);
    must(clf_runner_run(other));
    expect_output(other, "y", SHAPE(1, 2), FLOATS(3, 7));
}

ARENA_TEST(a_reset_input_is_its_default_or_missing) {
    clf_runner *runner = runner_of(arena, (const char *)quoted(arena, SCALED).data, NULL);
    float x[] = {1, 2}, scale[] = {5, 7};
    must(clf_runner_reset_input(runner, "bias"));
    assert_null(runner->own_model);
    bind_input(runner, "x", CLF_F32, SHAPE(1, 2), x);
    bind_input(runner, "scale", CLF_F32, SHAPE(2), scale);
    must(clf_runner_reset_input(runner, "scale"));
    must(clf_runner_run(runner));
    expect_output(runner, "y", SHAPE(1, 2), FLOATS(3, 7));
    must(clf_runner_reset_input(runner, "x"));
    assert_refused(CLF_BAD_INPUT, "input \"x\" is missing", clf_runner_run(runner));
    assert_refused(CLF_BAD_INPUT, "there is no input \"fixed\"", clf_runner_reset_input(runner, "fixed"));
}

static void count_warning(void *count, const char *message) {
    assert_holds(message, "is declared with shape [9]");
    ++*(int *)count;
}

ARENA_TEST(a_stale_shape_is_told_once_and_any_rank_runs) {
    clf_model *model = graph_of(
        arena,
        "{'shapes': 'loose', 'inputs': [{'name': 'x', 'shape': null}], 'nodes': ["
        "{'op': 'Neg', 'inputs': ['x'], 'outputs': ['y']}], 'outputs': [{'name': 'y', 'shape': [9]}]}");
    assert_int_equal(clf_model_rank(model, CLF_INPUT, 0), -1);
    int *warnings = NEW(arena, int);
    clf_options *options = options_with(arena, NULL);
    must(clf_options_set_log(options, count_warning, warnings));
    clf_runner *runner = runner_on(arena, context_with(arena, NULL), model, options);
    assert_refused(CLF_BAD_INPUT, "is not bound", clf_runner_prepare(runner, NULL, NULL));
    float x[] = {1, 2};
    for (int rank = 1; rank <= 2; rank++) {
        Shape shape = {rank, {2, 1}};
        bind_input(runner, "x", CLF_F32, shape, x);
        must(clf_runner_run(runner));
        expect_output(runner, "y", shape, FLOATS(-1, -2));
    }
    assert_int_equal(*warnings, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_override_holds_for_its_runner_alone),
        cmocka_unit_test(a_reset_input_is_its_default_or_missing),
        cmocka_unit_test(a_stale_shape_is_told_once_and_any_rank_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
