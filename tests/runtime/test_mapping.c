/* Outputs on a GPU that shares the host's memory are mapped, and not copied. */
#include "tests/runtime/running.h"
#include "tests/support/pretend.h"
#include "tests/support/scratch.h"

/* ---- A GPU that watches its mappings */

static int reads, mapped;
static cl_mem latest_mapped;

#define WAITS cl_uint n, const cl_event *w, cl_event *event

static cl_int CL_API_CALL read_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                                      size_t size, void *data, WAITS) {
    reads++;
    return real_cl.EnqueueReadBuffer(queue, buffer, blocks, offset, size, data, n, w, event);
}

static void *CL_API_CALL map(cl_command_queue queue, cl_mem buffer, cl_bool blocks, cl_map_flags flags,
                             size_t offset, size_t size, WAITS, cl_int *error) {
    mapped++;
    latest_mapped = buffer;
    return real_cl.EnqueueMapBuffer(queue, buffer, blocks, flags, offset, size, n, w, event, error);
}

static cl_int CL_API_CALL unmap(cl_command_queue queue, cl_mem buffer, void *address, WAITS) {
    mapped--;
    latest_mapped = buffer == latest_mapped ? NULL : latest_mapped;
    return real_cl.EnqueueUnmapMemObject(queue, buffer, address, n, w, event);
}

static clf_runner *watched;

static cl_int CL_API_CALL launch(cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t *offset,
                                 const size_t *global, const size_t *local, WAITS) {
    const Execution *execution = watched->current->execution;
    assert_ptr_not_equal(execution_buffer(execution, execution->output_memory[0]), latest_mapped);
    return real_cl.EnqueueNDRangeKernel(queue, kernel, axes, offset, global, local, n, w, event);
}

static const char graph[] = GRAPH({
    "inputs" : [ {"name" : "x", "shape" : ["batch"]} ],
    "outputs" : ["y"],
    "nodes" : [ {"op" : "Concat", "inputs" : [ "x", "x" ], "outputs" : ["y"], "attrs" : {"axis" : 0}} ]
});

static clf_runner *unified_runner(Arena *arena) {
    PRETEND(arena, CL_DEVICE_TYPE, cl_device_type, CL_DEVICE_TYPE_GPU);
    PRETEND(arena, CL_DEVICE_HOST_UNIFIED_MEMORY, cl_bool, CL_TRUE);
    cl.EnqueueReadBuffer = read_buffer;
    cl.EnqueueMapBuffer = map;
    cl.EnqueueUnmapMemObject = unmap;
    cl.EnqueueNDRangeKernel = launch;
    reads = 0;
    return watched = runner_of(
               arena, graph, SETTINGS("tuning_file", path_join(arena, scratch_folder(arena), "tuning.json")));
}

static void expect_doubled(clf_runner *runner, float *pair) {
    bind_input(runner, "x", CLF_F32, SHAPE(2), pair);
    must(clf_runner_run(runner));
    expect_output(runner, "y", SHAPE(4), FLOATS(pair[0], pair[1], pair[0], pair[1]));
}

/* ---- Tests */

ARENA_TEST(the_runners_own_output_is_mapped_between_runs) {
    pretend_begin(arena);
    Arena *trial = arena_child(arena);
    clf_runner *runner = unified_runner(trial);
    for (int run = 0; run < 3; run++) {
        expect_doubled(runner, FLOATS((float)run, 2));
        assert_int_equal(mapped, 1);
    }
    assert_int_equal(reads, 0);
    arena_release(trial);
    assert_int_equal(mapped, 0);
}

ARENA_TEST(a_mapped_output_may_be_the_input_of_a_run_that_outgrows_it) {
    clf_runner *runner = unified_runner(arena);
    expect_doubled(runner, FLOATS(1, 2));
    bind_input(runner, "x", CLF_F32, SHAPE(4), clf_tensor_data(output_of(runner, "y")));
    must(clf_runner_run(runner));
    expect_output(runner, "y", SHAPE(8), FLOATS(1, 2, 1, 2, 1, 2, 1, 2));
    assert_int_equal(mapped, 1);
}

ARENA_TEST(the_callers_outputs_are_filled) {
    clf_runner *runner = unified_runner(arena);
    expect_doubled(runner, FLOATS(1, 2));
    float y[8] = {0};
    bind_strided(clf_runner_set_output, runner, "y", CLF_F32, SHAPE(4), (int64_t[]){2 * sizeof(float)}, y);
    must(clf_runner_run(runner));
    assert_memory_equal(y, FLOATS(1, 0, 2, 0, 1, 0, 2, 0), sizeof y);
    bind_strided(clf_runner_set_output, runner, "y", CLF_F32, SHAPE(4), NULL, y);
    expect_doubled(runner, FLOATS(3, 4));
    assert_int_equal(reads, 1);
    assert_int_equal(mapped, 0);
}

ARENA_TEST(reports_and_tuning_work_between_runs) {
    clf_runner *runner = unified_runner(arena);
    float x[] = {1, 2};
    expect_doubled(runner, x);
    report_of(arena, runner, "profile");
    report_of(arena, runner, "verify");
    cl.EnqueueNDRangeKernel = real_cl.EnqueueNDRangeKernel; /* The tuner has executions of its own. */
    must(clf_runner_tune(runner, 1e-9, NULL, NULL, NULL));
    expect_doubled(runner, FLOATS(3, 4));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_runners_own_output_is_mapped_between_runs),
        cmocka_unit_test(a_mapped_output_may_be_the_input_of_a_run_that_outgrows_it),
        cmocka_unit_test(the_callers_outputs_are_filled),
        cmocka_unit_test(reports_and_tuning_work_between_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
