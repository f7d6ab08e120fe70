/* What events say: that a command was aborted, although every call succeeded; and how long it took. */
#include <stdlib.h>

#include "tests/runtime/running.h"
#include "tests/support/pretend.h"
#include "tests/support/scratch.h"

/* ---- A driver that aborts one command, and shows that only in its event's status */

static int commands_left; /* Until the one that is aborted; 0 if none will be. */
static cl_event aborted;

static cl_int note_command(cl_int error, const cl_event *event) {
    if (commands_left > 0 && --commands_left == 0 && event) {
        aborted = *event;
        real_cl.RetainEvent(aborted); /* So that no later event has its address. */
    }
    return error;
}

#define WAITS cl_uint n, const cl_event *w, cl_event *event

static cl_int CL_API_CALL launch(cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t *offset,
                                 const size_t *global, const size_t *local, WAITS) {
    return note_command(real_cl.EnqueueNDRangeKernel(queue, kernel, axes, offset, global, local, n, w, event),
                        event);
}

static cl_int CL_API_CALL read_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                                      size_t size, void *data, WAITS) {
    return note_command(real_cl.EnqueueReadBuffer(queue, buffer, blocks, offset, size, data, n, w, event),
                        event);
}

static cl_int CL_API_CALL write_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                                       size_t size, const void *data, WAITS) {
    return note_command(real_cl.EnqueueWriteBuffer(queue, buffer, blocks, offset, size, data, n, w, event),
                        event);
}

static void *CL_API_CALL map(cl_command_queue queue, cl_mem buffer, cl_bool blocks, cl_map_flags flags,
                             size_t offset, size_t size, WAITS, cl_int *error) {
    void *mapped = real_cl.EnqueueMapBuffer(queue, buffer, blocks, flags, offset, size, n, w, event, error);
    note_command(*error, event);
    return mapped;
}

static cl_int CL_API_CALL unmap(cl_command_queue queue, cl_mem buffer, void *mapped, WAITS) {
    return note_command(real_cl.EnqueueUnmapMemObject(queue, buffer, mapped, n, w, event), event);
}

static cl_int CL_API_CALL event_info(cl_event event, cl_event_info key, size_t size, void *answer,
                                     size_t *needed) {
    cl_int error = real_cl.GetEventInfo(event, key, size, answer, needed);
    if (event == aborted && key == CL_EVENT_COMMAND_EXECUTION_STATUS)
        *(cl_int *)answer = CL_OUT_OF_RESOURCES;
    return error;
}

static void install_aborting_driver(Arena *arena) {
    pretend_begin(arena);
    cl.EnqueueNDRangeKernel = launch;
    cl.EnqueueReadBuffer = read_buffer;
    cl.EnqueueWriteBuffer = write_buffer;
    cl.EnqueueMapBuffer = map;
    cl.EnqueueUnmapMemObject = unmap;
    cl.GetEventInfo = event_info;
}

static void stop_aborting(void) {
    if (aborted)
        real_cl.ReleaseEvent(aborted);
    aborted = NULL;
    commands_left = 0;
}

/* ---- Each path that waits */

/* Unfused, it has two kernels, weights, and a gather's fault flags. */
static const char graph[] = GRAPH({
    "inputs" : [ {"name" : "ids", "dtype" : "i32", "shape" : ["batch"]} ],
    "outputs" : ["y"],
    "constants" : [ {"name" : "table", "shape" : [ 2, 2 ], "data" : [ 1, -2, -3, 4 ]} ],
    "nodes" : [
        {"op" : "Gather", "inputs" : [ "table", "ids" ], "outputs" : ["rows"]},
        {"op" : "Relu", "inputs" : ["rows"], "outputs" : ["y"]}
    ]
});

static int32_t good_ids[] = {1, 0}, bad_ids[] = {1, 7};

static void expect_right_run(clf_runner *runner) {
    bind_input(runner, "ids", CLF_I32, SHAPE(2), good_ids);
    must(clf_runner_run(runner));
    expect_output(runner, "y", SHAPE(2, 2), FLOATS(0, 4, 1, 0));
}

static clf_status start_and_wait(clf_runner *runner) {
    clf_status status = clf_runner_start(runner, 0, NULL, NULL);
    return status == CLF_OK ? clf_runner_wait(runner) : status;
}

static clf_status profile(clf_runner *runner) {
    return clf_runner_report(runner, "profile", &(const char *){NULL});
}

static clf_status verify(clf_runner *runner) {
    return clf_runner_report(runner, "verify", &(const char *){NULL});
}

static clf_status tune(clf_runner *runner) {
    return clf_runner_tune(runner, 1e-9, NULL, NULL, NULL);
}

/* Each turn has a new runner, so that uploading the weights is among the commands. */
static void abort_each_command(Arena *arena, const char *device, clf_status (*use)(clf_runner *)) {
    install_aborting_driver(arena);
    const char *const *settings = SETTINGS("fusion", "none", "device", device, "tuning_file",
                                           path_join(arena, scratch_folder(arena), "tuning.json"));
    clf_context *context = context_with(arena, settings);
    Arena *trial = arena_child(arena);
    int turn = 0;
    for (bool came = true; came; arena_release(trial)) {
        clf_runner *runner = runner_on(trial, context, model_of(trial, graph), options_with(trial, settings));
        bind_input(runner, "ids", CLF_I32, SHAPE(2), good_ids);
        commands_left = ++turn;
        clf_status status = use(runner);
        came = commands_left == 0;
        stop_aborting();
        assert_int_equal(status, came ? CLF_DEVICE_FAILED : CLF_OK);
        if (came) {
            assert_holds(clf_last_error(), "CL_OUT_OF_RESOURCES");
            assert_int_equal(clf_runner_output(runner, "y", &(const clf_tensor *){NULL}), CLF_BAD_INPUT);
        }
        expect_right_run(runner);
    }
    assert_true(turn > 8);
}

ARENA_TEST(an_aborted_command_fails_whatever_waits_for_it) {
    clf_status (*const uses[])(clf_runner *) = {clf_runner_run, start_and_wait, profile, verify, tune};
    for (int i = 0; i < COUNT_OF(uses); i++)
        abort_each_command(arena, "0", uses[i]);
}

ARENA_TEST(an_aborted_command_on_either_of_two_devices_fails_the_run) {
    abort_each_command(arena, "0,1", clf_runner_run);
    abort_each_command(arena, "0,1", start_and_wait);
}

ARENA_TEST(an_aborted_run_names_its_kernel_and_leaves_no_fault_behind) {
    install_aborting_driver(arena);
    clf_runner *runner = runner_of(arena, graph, SETTINGS("fusion", "none", "device", "0"));
    expect_right_run(runner);
    const char *name = runner->current->execution->executable->launches.items[1].kernel.name;
    bind_input(runner, "ids", CLF_I32, SHAPE(2), bad_ids);
    commands_left = 3; /* After the input and the gather. */
    assert_refused(CLF_DEVICE_FAILED, name, clf_runner_run(runner));
    stop_aborting();
    expect_right_run(runner);
}

/* ---- Timestamps */

static cl_ulong ticks_per_command;

/* Every command seems to have run over the same interval. */
static cl_int CL_API_CALL fixed_times(cl_event event, cl_profiling_info key, size_t size, void *answer,
                                      size_t *needed) {
    (void)event, (void)size, (void)needed;
    *(cl_ulong *)answer = 3000 + (key == CL_PROFILING_COMMAND_END ? ticks_per_command : 0);
    return CL_SUCCESS;
}

static double profiled_nanoseconds(Arena *arena, const char *vendor, const char *platform, cl_ulong ticks) {
    pretend_text(arena, CL_DEVICE_NAME, "Apple M2");
    pretend_text(arena, CL_DEVICE_VENDOR, vendor);
    pretend_text(arena, CL_PLATFORM_NAME, platform);
    cl.GetEventProfilingInfo = fixed_times;
    ticks_per_command = ticks;
    clf_runner *runner = runner_of(arena, graph, SETTINGS("device", "0"));
    expect_right_run(runner);
    return 1e6 * json_real(json_get(report_of(arena, runner, "profile"), "span_ms"));
}

/* Any run takes longer than 3 ticks on the host, and none takes 10^12. */
ARENA_TEST(apples_ticks_become_nanoseconds_where_the_hosts_clock_allows) {
    assert_float_equal(profiled_nanoseconds(arena, "Apple", "Apple", 3), 125, 1.5);
    assert_float_equal(profiled_nanoseconds(arena, "Apple", "Apple", 1000000000000) / 1e12, 1, 1e-6);
    assert_float_equal(profiled_nanoseconds(arena, "Mesa", "rusticl", 3), 3, 1e-3);
}

int main(void) {
    setenv("POCL_DEVICES", "pthread pthread", 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_aborted_command_fails_whatever_waits_for_it),
        cmocka_unit_test(an_aborted_command_on_either_of_two_devices_fails_the_run),
        cmocka_unit_test(an_aborted_run_names_its_kernel_and_leaves_no_fault_behind),
        cmocka_unit_test(apples_ticks_become_nanoseconds_where_the_hosts_clock_allows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
