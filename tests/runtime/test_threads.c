/* The option "threads". */
#include "tests/runtime/running.h"

#include "runtime/exec/tensor.h"
#include "tests/support/pretend.h"

static void note_warning(void *text, const char *message) {
    text_add(text, message);
}

static clf_context *context_of(Arena *arena, const char *threads, Text *warnings) {
    clf_options *options = options_with(arena, SETTINGS("threads", threads));
    must(clf_options_set_log(options, note_warning, warnings));
    clf_context *context = NULL;
    must(clf_context_create(options, &context));
    arena_defer(arena, release_context, context);
    return context;
}

/* The context has the whole device, and says why. */
static void assert_warns(Arena *arena, const char *threads, const char *part) {
    Text *warnings = arena_copy(arena, &(Text){.arena = arena}, sizeof *warnings);
    clf_context *context = context_of(arena, threads, warnings);
    assert_ptr_equal(context->device->id, context_with(arena, NULL)->device->id);
    assert_holds(text_string(warnings), part);
}

ARENA_TEST(a_model_runs_on_part_of_a_cpu) {
    Text *warnings = arena_copy(arena, &(Text){.arena = arena}, sizeof *warnings);
    clf_context *context = context_of(arena, "1", warnings);
    if (strcmp(context->device->type, "cpu") != 0)
        skip();
    assert_string_equal(text_string(warnings), "");
    assert_string_equal(device_query(context->device, "compute_units"), "1");
    assert_int_equal(context->facts.compute_units, 1);

    clf_runner *runner = NULL;
    must(clf_runner_create(context, model_of(arena, DENSE_PATH), NULL, &runner));
    arena_defer(arena, release_runner, runner);
    clf_tensor x = dense_tensor(F32, &SHAPE(2, 3), FLOATS(1, 2, 3, 4, 5, 6));
    const clf_tensor *y = NULL;
    must(clf_runner_set_input(runner, "x", &x));
    must(clf_runner_run(runner));
    must(clf_runner_output(runner, "y", &y));
    assert_memory_equal(y->data, FLOATS(14.5F, 0, 32.5F, 0), sizeof(float[4]));
}

static cl_int CL_API_CALL refuse_to_divide(cl_device_id device, const cl_device_partition_property *how,
                                           cl_uint room, cl_device_id *parts,
                                           cl_uint *count) { // NOLINT(readability-non-const-parameter)
    (void)device, (void)how, (void)room, (void)parts, (void)count;
    return CL_INVALID_VALUE;
}

ARENA_TEST(a_choice_that_cannot_be_obeyed_is_a_warning) {
    PRETEND(arena, CL_DEVICE_TYPE, cl_device_type, CL_DEVICE_TYPE_CPU);
    PRETEND(arena, CL_DEVICE_MAX_COMPUTE_UNITS, cl_uint, 4);
    assert_warns(arena, "5", "has only 4");
    cl.CreateSubDevices = refuse_to_divide;
    assert_warns(arena, "2", "whose driver cannot divide it");
    cl.CreateSubDevices = NULL;
    assert_warns(arena, "2", "whose driver cannot divide it");
    PRETEND(arena, CL_DEVICE_TYPE, cl_device_type, CL_DEVICE_TYPE_GPU);
    assert_warns(arena, "2", "which is no CPU");
}

ARENA_TEST(the_value_is_a_whole_number) {
    clf_options *options = options_with(arena, SETTINGS("threads", "2", "threads", ""));
    assert_int_equal(options->values.threads, 0);
    for (const char *const *bad = SETTINGS("0", "-1", "1.5", "all", " 2", "99999999999999999999"); *bad;
         bad++)
        assert_refused(CLF_BAD_INPUT, "threads must be a whole number",
                       clf_options_set(options, "threads", *bad));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_model_runs_on_part_of_a_cpu),
        cmocka_unit_test(a_choice_that_cannot_be_obeyed_is_a_warning),
        cmocka_unit_test(the_value_is_a_whole_number),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
