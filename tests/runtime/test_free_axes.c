/* One plan for all extents of a model's free axes, through the public API. */
#include <stdlib.h>

#include "runtime/bundle/write.h"
#include "runtime/runner/model.h"
#include "tests/runtime/running.h"
#include "tests/support/pretend.h"
#include "tests/support/scratch.h"

static struct {
    int allocations, buffers, arguments, programs, kernels, launches, writes;
    size_t widest_grid;
    Hash sources;
} made;

static void *counted_source(size_t count, size_t size) {
    made.allocations++;
    return calloc(count, size);
}

static cl_mem CL_API_CALL counted_buffer(cl_context context, cl_mem_flags flags, size_t size, void *host,
                                         cl_int *error) {
    made.buffers++;
    return real_cl.CreateBuffer(context, flags, size, host, error);
}

static cl_int CL_API_CALL counted_argument(cl_kernel kernel, cl_uint at, size_t size, const void *value) {
    made.arguments++;
    return real_cl.SetKernelArg(kernel, at, size, value);
}

static cl_program CL_API_CALL counted_program(cl_context context, cl_uint count, const char **texts,
                                              const size_t *lengths, cl_int *error) {
    made.programs++;
    made.sources = hash_more(made.sources, texts[0], strlen(texts[0]));
    return real_cl.CreateProgramWithSource(context, count, texts, lengths, error);
}

static cl_kernel CL_API_CALL counted_kernel(cl_program program, const char *name, cl_int *error) {
    made.kernels++;
    return real_cl.CreateKernel(program, name, error);
}

static cl_int CL_API_CALL counted_launch(cl_command_queue queue, cl_kernel kernel, cl_uint rank,
                                         const size_t *offset, const size_t *global, const size_t *local,
                                         cl_uint count, const cl_event *after, cl_event *event) {
    made.launches++;
    for (cl_uint axis = 0; axis < rank; axis++)
        made.widest_grid = global[axis] > made.widest_grid ? global[axis] : made.widest_grid;
    return real_cl.EnqueueNDRangeKernel(queue, kernel, rank, offset, global, local, count, after, event);
}

static cl_int CL_API_CALL counted_write(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                                        size_t size, const void *data, cl_uint count, const cl_event *after,
                                        cl_event *event) {
    made.writes++;
    return real_cl.EnqueueWriteBuffer(queue, buffer, blocks, offset, size, data, count, after, event);
}

static void stop_counting(void *unused) {
    (void)unused;
    allocations_recover();
}

static void recount(void) {
    memset(&made, 0, sizeof made);
}

static void start_counting(Arena *arena) {
    pretend_begin(arena);
    arena_defer(arena, stop_counting, NULL);
    arena_source = counted_source;
    cl.CreateBuffer = counted_buffer;
    cl.SetKernelArg = counted_argument;
    cl.CreateProgramWithSource = counted_program;
    cl.CreateKernel = counted_kernel;
    cl.EnqueueNDRangeKernel = counted_launch;
    cl.EnqueueWriteBuffer = counted_write;
    recount();
}

static int count_plans(const clf_runner *runner) {
    int count = 0;
    for (int i = 0; i <= MAX_PLANS; i++)
        count += runner->plans[i].execution != NULL;
    return count;
}

/* ---- Serving */

ARENA_TEST(the_order_of_requests_does_not_change_what_is_compiled) {
    static const int rows[] = {1, 64, 7, 300, 2};
    Hash sources[2];
    start_counting(arena);
    for (int backwards = 0; backwards < 2; backwards++) {
        recount();
        clf_runner *runner = runner_of(arena, DENSE_PATH, NULL);
        for (int i = 0; i < COUNT_OF(rows); i++) {
            run_dense(arena, runner, rows[backwards ? COUNT_OF(rows) - 1 - i : i]);
            assert_int_equal(made.programs, 1);
            assert_int_equal(made.kernels, 1);
        }
        sources[backwards] = made.sources; /* The cache's keys are hashes of these. */
    }
    assert_true(hash_equal(sources[0], sources[1]));
}

ARENA_TEST(memory_grows_and_a_smaller_shape_costs_one_write) {
    clf_runner *runner = runner_of(arena, DENSE_PATH, SETTINGS("fusion", "none"));
    run_dense(arena, runner, 5);
    start_counting(arena);
    run_dense(arena, runner, 500);
    assert_int_not_equal(made.buffers, 0);
    float *x = sample_floats(arena, 1500);
    for (int rows = 499; rows > 0; rows /= 3) {
        bind_input(runner, "x", CLF_F32, SHAPE(rows, 3), x);
        recount();
        must(clf_runner_run(runner));
        assert_int_equal(made.allocations + made.buffers + made.arguments + made.kernels + made.programs, 0);
        assert_int_equal(made.writes, 2); /* The parameter tables, and the input. */
        must(clf_runner_run(runner));
        assert_int_equal(made.writes, 3);
        expect_output(runner, "y", SHAPE(rows, 2), dense_answer(arena, x, rows));
    }
}

ARENA_TEST(a_driver_that_recompiles_wide_grids_gets_none) {
    const char *graph = GRAPH({
        "inputs" : [ {"name" : "x", "shape" : ["n"]} ],
        "outputs" : ["y"],
        "nodes" : [ {"op" : "Abs", "inputs" : ["x"], "outputs" : ["y"]} ]
    });
    enum { COUNT = 3000001 };
    float *x = sample_floats(arena, COUNT), *y = NEW_N(arena, float, COUNT);
    for (int i = 0; i < COUNT; i++)
        y[i] = x[i] < 0 ? -x[i] : x[i];
    start_counting(arena);
    for (int is_mobile = 0; is_mobile < 2; is_mobile++) {
        clf_runner *runner = runner_of(arena, graph, SETTINGS("target", is_mobile ? "mobile" : "gpu"));
        bind_input(runner, "x", CLF_F32, SHAPE(COUNT), x);
        must(clf_runner_run(runner));
        assert_memory_equal(clf_tensor_data(output_of(runner, "y")), y, COUNT * sizeof *y);
        assert_true(made.widest_grid < 65535 || !runner->context->device->quirks->recompiles_wide_grids);
    }
}

ARENA_TEST(an_outputs_memory_may_be_the_next_input_while_it_grows) {
    const char *graph = GRAPH({
        "inputs" : [ {"name" : "x", "shape" : ["n"]} ],
        "outputs" : ["y"],
        "nodes" : [ {"op" : "Concat", "inputs" : [ "x", "x" ], "outputs" : ["y"], "attrs" : {"axis" : 0}} ]
    });
    clf_runner *runner = runner_of(arena, graph, NULL);
    float first = 7, *data = &first;
    for (int count = 1; count < 1 << 20; count *= 2) {
        bind_input(runner, "x", CLF_F32, SHAPE(count), data);
        must(clf_runner_run(runner));
        data = clf_tensor_data(output_of(runner, "y"));
    }
    for (int i = 0; i < 1 << 20; i++)
        assert_true(data[i] == first);
}

static const char *const sum_graph = GRAPH({
    "inputs" : [ {"name" : "a", "shape" : [null]}, {"name" : "b", "shape" : [null]} ],
    "outputs" : ["y"],
    "nodes" : [ {"op" : "Add", "inputs" : [ "a", "b" ], "outputs" : ["y"]} ]
});

static void run_sum(clf_runner *runner, int a_count, int b_count, const float *expected) {
    static float a[] = {1, 2, 3}, b[] = {10, 20, 30};
    bind_input(runner, "a", CLF_F32, SHAPE(a_count), a);
    bind_input(runner, "b", CLF_F32, SHAPE(b_count), b);
    must(clf_runner_run(runner));
    expect_output(runner, "y", SHAPE(a_count), expected);
}

ARENA_TEST(only_a_failed_guard_makes_another_plan) {
    clf_runner *runner = runner_of(arena, sum_graph, NULL);
    run_sum(runner, 3, 3, FLOATS(11, 22, 33));
    run_sum(runner, 1, 1, FLOATS(11));
    assert_holds(json_text(arena, json_get(report_of(arena, runner, "plan"), "guards")), "b[0] == a[0]");
    assert_int_equal(count_plans(runner), 1);
    run_sum(runner, 3, 1, FLOATS(11, 12, 13));
    run_sum(runner, 2, 1, FLOATS(11, 12));
    assert_fails_with(STATUS_BAD_INPUT, "(Add)", run_sum(runner, 3, 2, NULL));
    run_sum(runner, 2, 2, FLOATS(11, 22));
    assert_int_equal(count_plans(runner), 2);
}

ARENA_TEST(axes_of_one_name_must_stay_equal) {
    const char *graph = GRAPH({
        "inputs" : [ {"name" : "a", "shape" : ["n"]}, {"name" : "b", "shape" : ["n"]} ],
        "outputs" : [ "y", "z" ],
        "nodes" : [
            {"op" : "Abs", "inputs" : ["a"], "outputs" : ["y"]},
            {"op" : "Abs", "inputs" : ["b"], "outputs" : ["z"]}
        ]
    });
    clf_runner *runner = runner_of(arena, graph, NULL);
    run_sum(runner, 3, 3, FLOATS(1, 2, 3));
    assert_fails_with(STATUS_BAD_INPUT, "dimension \"n\" is 2 in input \"b\"", run_sum(runner, 3, 2, NULL));
}

static const char *const gather_graph = GRAPH({
    "inputs" : [ {"name" : "x", "shape" : ["n"]}, {"name" : "at", "dtype" : "i32", "shape" : [1]} ],
    "outputs" : ["y"],
    "nodes" : [ {"op" : "Gather", "inputs" : [ "x", "at" ], "outputs" : ["y"]} ]
});

static void check_gather(Arena *arena, clf_runner *runner) {
    float *x = sample_floats(arena, 9);
    int32_t at = 5;
    bind_input(runner, "at", CLF_I32, SHAPE(1), &at);
    bind_input(runner, "x", CLF_F32, SHAPE(9), x);
    must(clf_runner_run(runner));
    expect_output(runner, "y", SHAPE(1), x + at);
    bind_input(runner, "x", CLF_F32, SHAPE(4), x);
    assert_refused(CLF_BAD_INPUT, "an index is outside [-4, 3]", clf_runner_run(runner));
}

ARENA_TEST(a_fault_names_the_present_extent) {
    check_gather(arena, runner_of(arena, gather_graph, NULL));
}

/* ---- The option, and preparing */

ARENA_TEST(a_dimension_is_pinned_or_given_a_range) {
    clf_runner *runner = runner_of(arena, DENSE_PATH, SETTINGS("dim", "x[0]=9", "dim", "batch=4"));
    assert_int_equal(json_count(json_get(report_of(arena, runner, "plan"), "dimensions")), 0);
    run_dense(arena, runner, 4);
    assert_fails_with(STATUS_BAD_INPUT, "\"batch\" is 9 in input \"x\", but the option dim pins it to 4",
                      run_dense(arena, runner, 9));
    runner = runner_of(arena, DENSE_PATH, SETTINGS("dim", "batch=2:6:8"));
    Json dimension = json_first(json_get(report_of(arena, runner, "plan"), "dimensions"), JSON_ARRAY);
    assert_string_equal(json_text(arena, dimension),
                        "{\"name\":\"batch\",\"low\":2,\"typical\":6,\"high\":8,\"value\":6}");
    run_dense(arena, runner, 8);
    run_dense(arena, runner, 2);
    assert_true(json_bool(json_get(report_of(arena, runner, "verify"), "ok")));
    assert_fails_with(STATUS_BAD_INPUT, "allows 2 to 8", run_dense(arena, runner, 9));
    assert_fails_with(STATUS_BAD_INPUT, "allows 2 to 8", run_dense(arena, runner, 0));
    assert_int_equal(count_plans(runner), 1);
}

ARENA_TEST(a_bad_dimension_is_refused) {
    static const char *const bad[] = {"batch",
                                      "=3",
                                      "n=",
                                      "n=-1",
                                      "n=1:2",
                                      "n=1:2:3:4",
                                      "n=3:2:4",
                                      "n=0:0:4",
                                      "n=1:2:2147483648",
                                      "n=99999999999999999999",
                                      "n=4x"};
    clf_options *options = options_with(arena, NULL);
    for (int i = 0; i < COUNT_OF(bad); i++)
        assert_refused(CLF_BAD_INPUT, bad[i], clf_options_set(options, "dim", bad[i]));
    assert_fails_with(STATUS_BAD_INPUT, "did you mean \"batch\"",
                      runner_of(arena, DENSE_PATH, SETTINGS("dim", "bacth=4")));
    assert_fails_with(STATUS_BAD_INPUT, "no dimension is called \"x[1]\"",
                      runner_of(arena, DENSE_PATH, SETTINGS("dim", "x[1]=3")));
}

ARENA_TEST(preparing_needs_no_input) {
    clf_runner *runner = runner_of(arena, DENSE_PATH, NULL);
    start_counting(arena);
    must(clf_runner_prepare(runner, NULL, NULL));
    assert_int_equal(made.programs, 1);
    assert_int_equal(made.launches, runner->context->device->quirks->compiles_late);
    assert_refused(CLF_BAD_INPUT, "input \"x\" is missing", clf_runner_run(runner));
    run_dense(arena, runner, 77);
    assert_int_equal(made.programs + made.kernels, 2);
}

ARENA_TEST(a_model_that_refuses_the_typical_values_asks_for_others) {
    const char *graph = GRAPH({
        "inputs" : [ {"name" : "x", "shape" : [null]} ],
        "constants" : [ {"name" : "to", "dtype" : "i64", "shape" : [2], "data" : [ -1, 3 ]} ],
        "outputs" : ["y"],
        "nodes" : [ {"op" : "Reshape", "inputs" : [ "x", "to" ], "outputs" : ["y"]} ]
    });
    assert_refused(CLF_BAD_INPUT, "typical values x[0]=128: declare others with the option dim",
                   clf_runner_prepare(runner_of(arena, graph, NULL), NULL, NULL));
    must(clf_runner_prepare(runner_of(arena, graph, SETTINGS("dim", "x[0]=3:30:300")), NULL, NULL));
}

/* ---- Bundles */

static const char *exported(Arena *arena, const char *graph, const char *const *settings,
                            const Tensor *inputs) {
    Options options = options_copy(arena, options_with(arena, settings));
    Export export = {model_of(arena, graph)->model, &options, inputs, context_with(arena, NULL),
                     scratch_folder(arena)};
    bundle_write(arena, &export);
    return export.folder;
}

static void remove_compiler(Arena *arena) {
    pretend_begin(arena);
    PRETEND(arena, CL_DEVICE_COMPILER_AVAILABLE, cl_bool, CL_FALSE);
}

ARENA_TEST(a_bundle_serves_its_whole_range_with_no_compiler) {
    const char *dense =
        exported(arena, DENSE_PATH, SETTINGS("dim", "batch=1:4:100"), &(Tensor){F32, SHAPE(UNKNOWN_DIM, 3)});
    const char *gather =
        exported(arena, gather_graph, NULL, (Tensor[]){{F32, SHAPE(UNKNOWN_DIM)}, {I32, SHAPE(1)}});
    remove_compiler(arena);
    clf_runner *runner = runner_of(arena, dense, NULL);
    for (int rows = 100; rows > 0; rows /= 3) {
        run_dense(arena, runner, rows);
        Json verdict = report_of(arena, runner, "verify");
        assert_true(json_bool(json_get(verdict, "ok")) && json_bool(json_get(verdict, "plan_known")));
    }
    assert_fails_with(STATUS_STALE, "\"batch\" from 1 to 100, not 101", run_dense(arena, runner, 101));
    assert_fails_with(STATUS_BAD_INPUT, "pins it to 2",
                      run_dense(arena, runner_of(arena, dense, SETTINGS("dim", "batch=2")), 3));
    check_gather(arena, runner_of(arena, gather, NULL));
}

static void rewrite_manifest(Arena *arena, const char *folder, const char *text, const char *from,
                             const char *to) {
    const char *at = strstr(text, from);
    assert_non_null(at);
    text = arena_format(arena, "%.*s%s%s", (int)(at - text), text, to, at + strlen(from));
    file_save(arena, path_join(arena, folder, BUNDLE_MANIFEST), text, strlen(text));
}

ARENA_TEST(a_stored_program_is_not_trusted) {
    const char *folder =
        exported(arena, DENSE_PATH, SETTINGS("dim", "batch=1:4:100"), &(Tensor){F32, SHAPE(UNKNOWN_DIM, 3)});
    Bytes bytes = file_map(arena, path_join(arena, folder, BUNDLE_MANIFEST));
    const char *text = arena_substring(arena, (const char *)bytes.data, bytes.size);
    static const char *const damage[][3] = {
        {"[\"axis\", 0]", "[\"axis\", 1]", "a listed axis"},
        {"[\"axis\", 0]", "[\"add\", 0, 1]", "an earlier register"},
        {"[\"axis\", 0]", "[\"add\", 0]", "two numbers"},
        {"[\"axis\", 0]", "[\"power\", 0, 0]", "no known operation"},
        {"[\"axis\", 0]", "[\"constant\", 9223372036854775807]", "outside its ranges or guards"},
        {"[\"axis\", 0]", "[\"divide\", 0, 0]", "bundle.json: line"},
        {"\"axis\": 0", "\"axis\": 1", "does not leave this axis free"},
        {"{\"register\": 1}", "{\"register\": 9999}", "9999"}};
    for (int i = 0; i < COUNT_OF(damage); i++) {
        rewrite_manifest(arena, folder, text, damage[i][0], damage[i][1]);
        assert_fails_with(STATUS_BAD_INPUT, damage[i][2], model_of(arena, folder));
    }

    /* This one is right for the shapes that are checked on loading, and for no others. */
    rewrite_manifest(arena, folder, text, "[\"axis\", 0]", "[\"constant\", 4]");
    remove_compiler(arena);
    clf_runner *runner = runner_of(arena, folder, NULL);
    run_dense(arena, runner, 4);
    assert_fails_with(STATUS_STALE, "not those of its tensor", run_dense(arena, runner, 2));
    run_dense(arena, runner, 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_order_of_requests_does_not_change_what_is_compiled),
        cmocka_unit_test(memory_grows_and_a_smaller_shape_costs_one_write),
        cmocka_unit_test(a_driver_that_recompiles_wide_grids_gets_none),
        cmocka_unit_test(an_outputs_memory_may_be_the_next_input_while_it_grows),
        cmocka_unit_test(only_a_failed_guard_makes_another_plan),
        cmocka_unit_test(axes_of_one_name_must_stay_equal),
        cmocka_unit_test(a_fault_names_the_present_extent),
        cmocka_unit_test(a_dimension_is_pinned_or_given_a_range),
        cmocka_unit_test(a_bad_dimension_is_refused),
        cmocka_unit_test(preparing_needs_no_input),
        cmocka_unit_test(a_model_that_refuses_the_typical_values_asks_for_others),
        cmocka_unit_test(a_bundle_serves_its_whole_range_with_no_compiler),
        cmocka_unit_test(a_stored_program_is_not_trusted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
