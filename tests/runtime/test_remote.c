/* What clfuse does for a device behind PoCL-Remote, with the local one posing as such.
 * tools/ci/check_remote.sh runs real servers. */
#include "tests/runtime/running.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "runtime/exec/tensor.h"
#include "tests/support/pretend.h"

static atomic_int writes, reads, launches, waits, maps, sub_buffers;
static atomic_size_t bytes_written;
static atomic_bool is_lost, dies_in_finish;
static Lock server; /* While the test holds it, the server does not answer. */

static cl_int CL_API_CALL device_info(cl_device_id device, cl_device_info key, size_t size, void *answer,
                                      size_t *needed) {
    static const char version[] = "OpenCL 3.0 PoCL HSTR: pocl-remote: a CPU";
    if (is_lost)
        return CL_DEVICE_NOT_AVAILABLE;
    if (key != CL_DEVICE_VERSION)
        return real_cl.GetDeviceInfo(device, key, size, answer, needed);
    if (answer)
        memcpy(answer, version, sizeof version);
    if (needed)
        *needed = sizeof version;
    return CL_SUCCESS;
}

static cl_int CL_API_CALL finish(cl_command_queue queue) {
    waits++;
    cl_int error = real_cl.Finish(queue);
    if (dies_in_finish) {
        is_lost = true;
        lock_acquire(&server);
        lock_release(&server);
    }
    return error;
}

static cl_int CL_API_CALL write_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t at,
                                       size_t size, const void *data, cl_uint count, const cl_event *events,
                                       cl_event *event) {
    writes++;
    waits += (int)blocks;
    bytes_written += size;
    return real_cl.EnqueueWriteBuffer(queue, buffer, blocks, at, size, data, count, events, event);
}

static cl_int CL_API_CALL read_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t at,
                                      size_t size, void *data, cl_uint count, const cl_event *events,
                                      cl_event *event) {
    reads++;
    waits += (int)blocks;
    return real_cl.EnqueueReadBuffer(queue, buffer, blocks, at, size, data, count, events, event);
}

static cl_int CL_API_CALL launch(cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t *origin,
                                 const size_t *global, const size_t *local, cl_uint count,
                                 const cl_event *events, cl_event *event) {
    launches++;
    return real_cl.EnqueueNDRangeKernel(queue, kernel, axes, origin, global, local, count, events, event);
}

static void *CL_API_CALL map(cl_command_queue queue, cl_mem buffer, cl_bool blocks, cl_map_flags flags,
                             size_t at, size_t size, cl_uint count, const cl_event *events, cl_event *event,
                             cl_int *error) {
    maps++;
    return real_cl.EnqueueMapBuffer(queue, buffer, blocks, flags, at, size, count, events, event, error);
}

static cl_mem CL_API_CALL sub_buffer(cl_mem whole, cl_mem_flags flags, cl_buffer_create_type type,
                                     const void *region, cl_int *error) {
    sub_buffers++;
    return real_cl.CreateSubBuffer(whole, flags, type, region, error);
}

static clf_runner *remote_runner(Arena *arena) {
    pretend_begin(arena);
    cl.GetDeviceInfo = device_info;
    cl.Finish = finish;
    cl.EnqueueWriteBuffer = write_buffer;
    cl.EnqueueReadBuffer = read_buffer;
    cl.EnqueueNDRangeKernel = launch;
    cl.EnqueueMapBuffer = map;
    cl.CreateSubBuffer = sub_buffer;
    clf_runner *runner = NULL;
    must(clf_runner_create(context_with(arena, NULL), model_of(arena, DENSE_PATH), NULL, &runner));
    arena_defer(arena, release_runner, runner);
    return runner;
}

static void run_rows(Arena *arena, clf_runner *runner, int64_t rows) {
    float *data = NEW_N(arena, float, 3 * rows);
    for (int64_t row = 0; row < rows; row++)
        data[3 * row] = (float)row;
    clf_tensor x = dense_tensor(F32, &SHAPE(rows, 3), data);
    const clf_tensor *y = NULL;
    must(clf_runner_set_input(runner, "x", &x));
    must(clf_runner_run(runner));
    must(clf_runner_output(runner, "y", &y));
    for (int64_t row = 0; row < rows; row++)
        assert_true(((const float *)y->data)[2 * row] == (float)row + 0.5F);
}

ARENA_TEST(a_repeated_run_sends_its_input_and_waits_once) {
    enum { ROWS = 10000 }; /* Enough for a local GPU to pin its output. */
    clf_runner *runner = remote_runner(arena);
    run_rows(arena, runner, 2);
    run_rows(arena, runner, ROWS);
    writes = reads = launches = waits = 0;
    bytes_written = 0;
    run_rows(arena, runner, ROWS);
    assert_int_equal(writes, 1);
    assert_int_equal(bytes_written, sizeof(float[ROWS][3]));
    assert_int_equal(launches, 1);
    assert_int_equal(reads, 1);
    assert_int_equal(waits, 1);
    assert_int_equal(maps, 0);
    assert_int_equal(sub_buffers, 0);
}

ARENA_TEST(a_lost_server_fails_this_run_and_the_next) {
    clf_runner *runner = remote_runner(arena);
    run_rows(arena, runner, 2);
    lock_acquire(&server);
    dies_in_finish = true;
    float *y = arena_copy(arena, FLOATS(7, 7, 7, 7), sizeof(float[4]));
    clf_tensor given = dense_tensor(F32, &SHAPE(2, 2), y);
    must(clf_runner_set_output(runner, "y", &given));
    assert_refused(CLF_DEVICE_FAILED, "finish a run: CL_DEVICE_NOT_AVAILABLE", clf_runner_run(runner));
    assert_memory_equal(y, FLOATS(7, 7, 7, 7), sizeof(float[4])); /* Though the driver completed the read. */
    assert_refused(CLF_DEVICE_FAILED, "its server is gone", clf_runner_run(runner));
    assert_int_not_equal(clf_runner_output(runner, "y", &(const clf_tensor *){NULL}), CLF_OK);
    lock_release(&server);
}

static bool sigpipe_is_blocked(void) {
    sigset_t blocked;
    return pthread_sigmask(SIG_BLOCK, NULL, &blocked) == 0 && sigismember(&blocked, SIGPIPE);
}

static atomic_bool starts_blocked;

static cl_int CL_API_CALL platforms(cl_uint room, cl_platform_id *ids, cl_uint *count) {
    if (sigpipe_is_blocked())
        starts_blocked = true;
    return real_cl.GetPlatformIDs(room, ids, count);
}

ARENA_TEST(a_drivers_threads_inherit_a_blocked_sigpipe) {
    devices_list(arena); /* The real driver has now read its environment, and contacts no server. */
    pretend_begin(arena);
    cl.GetPlatformIDs = platforms;
    setenv("POCL_DEVICES", "remote", 1);
    devices_list(arena);
    assert_true(starts_blocked);
    assert_false(sigpipe_is_blocked());
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_repeated_run_sends_its_input_and_waits_once),
        cmocka_unit_test(a_drivers_threads_inherit_a_blocked_sigpipe),
        cmocka_unit_test(a_lost_server_fails_this_run_and_the_next), /* Last, as the loss is for good. */
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
