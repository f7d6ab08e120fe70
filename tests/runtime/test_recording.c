/* Recorded launches: through the real driver's command buffers, and through an imitation of Adreno's queues.
 */
#include "tests/runtime/running.h"
#include "tests/support/pretend.h"
#include "tests/support/scratch.h"

/* ---- A driver that counts, and that refuses one call if asked */

enum { MOST_RECORDED = 2, QUEUE_RECORDABLE = 1 << 30, DEVICE_RECORDABLE_QUEUE_MAX_SIZE = 0x41DE };

typedef struct Taken {
    KernelRange launches[MOST_RECORDED];
    int count;
} Taken;

static struct Seen {
    int launches, replays, flushes, alive;
    int calls_left; /* Until the call that is refused; 0 if none will be. */
    bool aborts;
    cl_event aborted;
    cl_command_queue recordable;
    Taken *open;
    Arena *arena;
} seen;

static bool refuses(void) {
    return seen.calls_left > 0 && --seen.calls_left == 0;
}

static cl_int CL_API_CALL launch(cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t *offset,
                                 const size_t *global, const size_t *local, cl_uint n, const cl_event *w,
                                 cl_event *event) {
    if (!seen.open || queue != seen.recordable) {
        seen.launches++;
        return real_cl.EnqueueNDRangeKernel(queue, kernel, axes, offset, global, local, n, w, event);
    }
    if (refuses())
        return CL_OUT_OF_RESOURCES;
    assert_true(seen.open->count < MOST_RECORDED);
    seen.open->launches[seen.open->count++] =
        (KernelRange){kernel, axes, {global[0], global[axes - 1]}, {local[0], local[axes - 1]}};
    return CL_SUCCESS;
}

static cl_int CL_API_CALL flush(cl_command_queue queue) {
    seen.flushes++;
    return real_cl.Flush(queue);
}

static cl_int CL_API_CALL event_info(cl_event event, cl_event_info key, size_t size, void *answer,
                                     size_t *needed) {
    cl_int error = real_cl.GetEventInfo(event, key, size, answer, needed);
    if (event == seen.aborted && key == CL_EVENT_COMMAND_EXECUTION_STATUS) {
        *(cl_int *)answer = CL_OUT_OF_RESOURCES;
        seen.aborted = NULL;
    }
    return error;
}

static cl_command_queue CL_API_CALL create_queue(cl_context context, cl_device_id device,
                                                 cl_command_queue_properties properties, cl_int *error) {
    if (properties != QUEUE_RECORDABLE)
        return real_cl.CreateCommandQueue(context, device, properties, error);
    *error = CL_OUT_OF_RESOURCES;
    return seen.recordable = refuses() ? NULL : real_cl.CreateCommandQueue(context, device, 0, error);
}

static void *CL_API_CALL new_recording(cl_command_queue queue, cl_int *error) {
    assert_ptr_equal(queue, seen.recordable);
    *error = refuses() ? CL_OUT_OF_RESOURCES : CL_SUCCESS;
    seen.alive += !*error;
    return seen.open = *error ? NULL : NEW(seen.arena, Taken);
}

static cl_int CL_API_CALL end_recording(void *recording) {
    assert_ptr_equal(recording, seen.open);
    seen.open = NULL;
    return refuses() ? CL_OUT_OF_RESOURCES : CL_SUCCESS;
}

static cl_int CL_API_CALL release_recording(void *recording) {
    assert_non_null(recording);
    seen.alive--;
    return CL_SUCCESS;
}

static cl_int CL_API_CALL enqueue_recording(cl_command_queue queue, void *recording, size_t a, const void *b,
                                            size_t c, const void *d, size_t e, const void *f, size_t g,
                                            const void *h, cl_uint n, const cl_event *w, cl_event *event) {
    assert_false(a || b || c || d || e || f || g || h || n || w);
    if (refuses())
        return CL_OUT_OF_RESOURCES;
    const Taken *taken = recording;
    for (const KernelRange *range = taken->launches; range < taken->launches + taken->count; range++)
        assert_int_equal(real_cl.EnqueueNDRangeKernel(queue, range->kernel, range->axes, NULL, range->global,
                                                      range->local, 0, NULL, NULL),
                         CL_SUCCESS);
    seen.replays++;
    cl_int error = real_cl.EnqueueMarkerWithWaitList(queue, 0, NULL, event);
    seen.aborted = seen.aborts ? *event : NULL;
    return error;
}

static void *CL_API_CALL adreno_function(cl_platform_id platform, const char *name) {
    (void)platform;
    const struct {
        const char *name;
        AnyFunction function;
    } functions[] = {{"clNewRecordingQCOM", (AnyFunction)new_recording},
                     {"clEndRecordingQCOM", (AnyFunction)end_recording},
                     {"clEnqueueRecordingQCOM", (AnyFunction)enqueue_recording},
                     {"clReleaseRecordingQCOM", (AnyFunction)release_recording}};
    void *address = NULL;
    for (int i = 0; i < COUNT_OF(functions); i++)
        if (strcmp(name, functions[i].name) == 0)
            memcpy((void *)&address, (const void *)&functions[i].function, sizeof address);
    return address;
}

static void count_calls(Arena *arena) {
    pretend_begin(arena);
    seen = (struct Seen){.arena = arena};
    cl.EnqueueNDRangeKernel = launch;
    cl.Flush = flush;
    cl.GetEventInfo = event_info;
}

static void imitate_adreno(Arena *arena) {
    count_calls(arena);
    pretend_text(arena, CL_DEVICE_EXTENSIONS, "cl_qcom_recordable_queues");
    PRETEND(arena, DEVICE_RECORDABLE_QUEUE_MAX_SIZE, cl_uint, MOST_RECORDED);
    cl.CreateCommandQueue = create_queue;
    cl.GetExtensionFunctionAddressForPlatform = adreno_function;
}

/* ---- A model */

enum { KERNELS = 3 };
static const char graph[] = GRAPH({
    "inputs" : [ {"name" : "x", "shape" : ["batch"]} ],
    "outputs" : ["y"],
    "nodes" : [
        {"op" : "Neg", "inputs" : ["x"], "outputs" : ["a"]},
        {"op" : "Relu", "inputs" : ["a"], "outputs" : ["b"]},
        {"op" : "Add", "inputs" : [ "b", "x" ], "outputs" : ["y"]}
    ]
});

/* Whatever the device's quirks say, it records. */
static clf_runner *recording_runner(Arena *arena) {
    const char *const *settings =
        SETTINGS("fusion", "none", "tuning_file", path_join(arena, scratch_folder(arena), "tuning.json"));
    Quirks *quirks = NEW(arena, Quirks);
    clf_context *context = context_with(arena, settings);
    *quirks = *context->device->quirks;
    quirks->replays_slowly = false;
    ((Device *)context->device)->quirks = quirks;
    return runner_on(arena, context, model_of(arena, graph), options_with(arena, settings));
}

/* Runs on other values each time, checks the answer, and gives the number of plain launches. */
static int run_once(Arena *arena, clf_runner *runner, int64_t count) {
    static int turn;
    float *x = sample_floats(arena, count + 11) + turn++ % 11, *y = NEW_N(arena, float, count);
    for (int64_t i = 0; i < count; i++)
        y[i] = x[i] > 0 ? x[i] : 0;
    bind_input(runner, "x", CLF_F32, SHAPE(count), x);
    seen.launches = seen.replays = seen.flushes = 0;
    must(clf_runner_run(runner));
    expect_output(runner, "y", SHAPE(count), y);
    return seen.launches;
}

static void expect_replay_from_third_run(Arena *arena, clf_runner *runner, int64_t count) {
    for (int run = 0; run < 5; run++)
        assert_int_equal(run_once(arena, runner, count), run < 2 ? KERNELS : 0);
}

static void expect_replay_of_each_shape(Arena *arena) {
    clf_runner *runner = recording_runner(arena);
    expect_replay_from_third_run(arena, runner, 5);
    expect_replay_from_third_run(arena, runner, 3001);
    expect_replay_from_third_run(arena, runner, 7);
}

static void skip_without_command_buffers(Arena *arena) {
    if (device_has_extension(context_with(arena, NULL)->device, "cl_khr_command_buffer"))
        return;
    arena_release(arena);
    skip();
}

/* ---- Tests */

ARENA_TEST(command_buffers_replay_a_shape_that_repeats) {
    skip_without_command_buffers(arena);
    count_calls(arena);
    expect_replay_of_each_shape(arena);
}

ARENA_TEST(recordable_queues_replay_a_shape_that_repeats) {
    imitate_adreno(arena);
    Arena *trial = arena_child(arena);
    expect_replay_of_each_shape(trial);
    assert_int_equal(seen.replays, 2);
    assert_int_equal(seen.alive, 2);
    arena_release(trial);
    assert_int_equal(seen.alive, 0);
}

ARENA_TEST(an_unknown_revision_of_command_buffers_is_not_used) {
    count_calls(arena);
    const struct {
        cl_uint version;
        char name[64];
    } later = {9 << 12 | 9, "cl_khr_command_buffer"};
    pretend_answer(arena, 0x1060, &later, sizeof later);
    clf_runner *runner = recording_runner(arena);
    for (int run = 0; run < 4; run++)
        assert_int_equal(run_once(arena, runner, 5), KERNELS);
}

ARENA_TEST(another_buffer_ends_the_recording) {
    skip_without_command_buffers(arena);
    count_calls(arena);
    clf_runner *runner = recording_runner(arena);
    expect_replay_from_third_run(arena, runner, 2);
    cl_int error;
    cl_mem buffer = own_memory(arena, cl.CreateBuffer(runner->context->context, CL_MEM_COPY_HOST_PTR,
                                                      2 * sizeof(float), FLOATS(40, -2), &error));
    clf_tensor *tensor = NULL;
    must(clf_tensor_wrap_cl(CLF_F32, 1, (int64_t[]){2}, buffer, &tensor));
    must(clf_runner_set_input(runner, "x", tensor));
    clf_tensor_release(tensor);
    for (int run = 0; run < 4; run++) {
        must(clf_runner_run(runner));
        expect_output(runner, "y", SHAPE(2), FLOATS(40, 0));
    }
    assert_int_equal(seen.launches, 2 * KERNELS);
    expect_replay_from_third_run(arena, runner, 2);
}

ARENA_TEST(a_replay_keeps_the_flush_interval) {
    imitate_adreno(arena);
    clf_runner *runner = recording_runner(arena);
    runner->context->facts.flush_interval = 1;
    expect_replay_from_third_run(arena, runner, 5);
    assert_int_equal(seen.replays, KERNELS);
    assert_int_equal(seen.flushes, KERNELS);
}

ARENA_TEST(any_refusal_falls_back_to_plain_launches) {
    imitate_adreno(arena);
    Arena *trial = arena_child(arena);
    const int calls =
        1 + KERNELS + 2 * 3; /* A queue; the launches; and two parts begun, ended and replayed. */
    for (int call = 1; call <= calls; call++) {
        clf_runner *runner = recording_runner(trial);
        seen.calls_left = call;
        for (int run = 0; run < 4; run++)
            assert_int_equal(run_once(trial, runner, 5), KERNELS);
        assert_int_equal(seen.calls_left, 0);
        arena_release(trial);
        assert_int_equal(seen.alive, 0);
    }
}

ARENA_TEST(an_aborted_replay_fails_the_run) {
    imitate_adreno(arena);
    clf_runner *runner = recording_runner(arena);
    expect_replay_from_third_run(arena, runner, 5);
    seen.aborts = true;
    assert_refused(CLF_DEVICE_FAILED, "recorded kernels", clf_runner_run(runner));
    seen.aborts = false;
    expect_replay_from_third_run(arena, runner, 5);
}

ARENA_TEST(reports_and_tuning_make_plain_launches) {
    imitate_adreno(arena);
    clf_runner *runner = recording_runner(arena);
    expect_replay_from_third_run(arena, runner, 5);
    seen.replays = 0;
    report_of(arena, runner, "profile");
    report_of(arena, runner, "verify");
    must(clf_runner_tune(runner, 1e-9, NULL, NULL, NULL));
    assert_int_equal(seen.replays, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(command_buffers_replay_a_shape_that_repeats),
        cmocka_unit_test(recordable_queues_replay_a_shape_that_repeats),
        cmocka_unit_test(an_unknown_revision_of_command_buffers_is_not_used),
        cmocka_unit_test(another_buffer_ends_the_recording),
        cmocka_unit_test(a_replay_keeps_the_flush_interval),
        cmocka_unit_test(any_refusal_falls_back_to_plain_launches),
        cmocka_unit_test(an_aborted_replay_fails_the_run),
        cmocka_unit_test(reports_and_tuning_make_plain_launches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
