#include <math.h>
#include <pthread.h>

#include "base/shared.h"
#include "base/table.h"
#include "runtime/program/context.h"
#include "runtime/program/dispatcher.h"
#include "tests/support/fixture.h"
#include "tests/support/pretend.h"
#include "tests/support/scratch.h"

static int sources, binaries, releases;
static bool refuses_binaries;

static cl_program CL_API_CALL count_source(cl_context context, cl_uint count, const char **text,
                                           const size_t *sizes, cl_int *error) {
    sources++;
    return real_cl.CreateProgramWithSource(context, count, text, sizes, error);
}

static cl_program CL_API_CALL count_binary(cl_context context, cl_uint count, const cl_device_id *devices,
                                           const size_t *sizes, const unsigned char **data, cl_int *each,
                                           cl_int *error) {
    binaries++;
    *error = CL_INVALID_BINARY;
    return refuses_binaries
               ? NULL
               : real_cl.CreateProgramWithBinary(context, count, devices, sizes, data, each, error);
}

static cl_int CL_API_CALL count_release(cl_program program) {
    releases++;
    return real_cl.ReleaseProgram(program);
}

static Table kernel_names; /* From a cl_kernel to its entry point's name. */

static cl_kernel CL_API_CALL name_kernel(cl_program program, const char *name, cl_int *error) {
    cl_kernel kernel = real_cl.CreateKernel(program, name, error);
    table_put(&kernel_names, (const void *)&kernel, sizeof(cl_kernel),
              arena_string(kernel_names.arena, name));
    return kernel;
}

static clf_context *counted_context(Arena *arena) {
    pretend_begin(arena);
    cl.CreateProgramWithSource = count_source;
    cl.CreateProgramWithBinary = count_binary;
    cl.ReleaseProgram = count_release;
    sources = binaries = releases = 0;
    refuses_binaries = false;
    clf_context *context;
    assert_int_equal(clf_context_create(NULL, &context), CLF_OK);
    shared_hold(arena, &context->shared);
    clf_context_release(context);
    return context;
}

/* Kernel number n stores 10 n. */
static KernelRequest numbered(Arena *arena, int first, int count) {
    KernelSource *kernels = NEW_N(arena, KernelSource, count);
    for (int i = 0; i < count; i++) {
        kernels[i].name = arena_format(arena, "k%d", first + i);
        kernels[i].source = arena_format(arena,
                                         "__kernel __attribute__((reqd_work_group_size(1, 1, 1)))\n"
                                         "void %s(__global int *out) { *out = SCALE * %d; }",
                                         kernels[i].name, first + i);
    }
    return (KernelRequest){"#define SCALE 10", kernels, count};
}

static cl_kernel kernel_number(Programs *programs, Arena *arena, int number) {
    KernelRequest request = numbered(arena, number, 1);
    return programs_kernels(programs, arena, &request)[0];
}

static int launch(Arena *arena, const clf_context *context, cl_kernel kernel) {
    int result = -1;
    size_t one = 1;
    cl_mem out =
        own_memory(arena, cl.CreateBuffer(context->context, CL_MEM_READ_WRITE, sizeof result, NULL, NULL));
    check_cl(cl.SetKernelArg(kernel, 0, sizeof(cl_mem), (void *)&out), "set an argument");
    check_cl(cl.EnqueueNDRangeKernel(context->queue, kernel, 1, NULL, &one, &one, 0, NULL, NULL), "launch");
    check_cl(cl.EnqueueReadBuffer(context->queue, out, CL_TRUE, 0, sizeof result, &result, 0, NULL, NULL),
             "read");
    return result;
}

ARENA_TEST(only_missing_kernels_are_built) {
    clf_context *context = counted_context(arena);
    KernelRequest request = numbered(arena, 1, 3);
    ((KernelSource *)request.kernels)[2] = request.kernels[0];
    cl_kernel *kernels = programs_kernels(context->programs, arena, &request);
    assert_ptr_not_equal(kernels[0], kernels[2]);
    assert_int_equal(launch(arena, context, kernels[2]), 10);
    assert_int_equal(launch(arena, context, kernel_number(context->programs, arena, 2)), 20);
    assert_int_equal(sources, 1);
    request = numbered(arena, 1, 4);
    assert_int_equal(launch(arena, context, programs_kernels(context->programs, arena, &request)[3]), 40);
    assert_int_equal(sources, 2);
    request.prelude = "#define SCALE 7";
    assert_int_equal(launch(arena, context, programs_kernels(context->programs, arena, &request)[3]), 28);
}

static int32_t stop_once_begun(void *latest, const char *activity, int32_t done, int32_t total) {
    assert_string_equal(activity, "compiling");
    assert_in_range(done, 0, total);
    *(int *)latest = done;
    return done > 0 && done < total;
}

ARENA_TEST(a_cancelled_build_keeps_what_it_finished) {
    clf_context *context = counted_context(arena);
    int done = 0;
    KernelRequest request = numbered(arena, 0, 70);
    request.progress = stop_once_begun;
    request.progress_user = &done;
    assert_fails_with(STATUS_CANCELLED, "cancelled", programs_kernels(context->programs, arena, &request));
    assert_int_equal(done, 35);
    assert_non_null(programs_kernels(context->programs, arena, &request)[69]);
    assert_int_equal(sources, 2);
}

ARENA_TEST(idle_programs_are_bounded_and_busy_ones_stay) {
    clf_context *context = counted_context(arena);
    cl_kernel busy = kernel_number(context->programs, arena, 0);
    Arena *brief = arena_child(arena);
    for (int number = 1; number <= MAX_IDLE_PROGRAMS + 2; number++) {
        kernel_number(context->programs, brief, number);
        arena_release(brief);
    }
    assert_int_equal(releases, 2);
    sources = 0;
    kernel_number(context->programs, arena, 3);
    assert_int_equal(sources, 0);
    kernel_number(context->programs, arena, 2);
    assert_int_equal(sources, 1);
    assert_int_equal(launch(arena, context, busy), 0);
}

ARENA_TEST(a_failed_build_shows_the_log) {
    clf_context *context = counted_context(arena);
    KernelRequest request = numbered(arena, 1, 1);
    request.prelude = "#define SCALE no_such_name";
    assert_fails_with(STATUS_DEVICE_FAILED, "no_such_name",
                      programs_kernels(context->programs, arena, &request));
    assert_int_equal(releases, 1);
    assert_int_equal(launch(arena, context, kernel_number(context->programs, arena, 1)), 10);
}

/* What a new process would do, on a device with these quirks. */
static void start(Arena *arena, const clf_context *context, const char *folder, Quirks quirks,
                  Hash identity) {
    Arena *life = arena_child(arena);
    Device device = *context->device;
    device.quirks = &quirks;
    device.identity = identity;
    Options options = {.cache_dir = folder};
    Programs *programs = programs_create(life, context->context, &device, &options);
    sources = binaries = 0;
    assert_int_equal(launch(life, context, kernel_number(programs, life, 1)), 10);
    programs_after_first_run(programs);
    arena_release(life);
}

ARENA_TEST(a_second_start_loads_the_binary_unless_it_is_stale) {
    clf_context *context = counted_context(arena);
    const char *folder = scratch_folder(arena);
    Hash driver = hash_string("1.0");
    start(arena, context, folder, (Quirks){0}, driver);
    start(arena, context, folder, (Quirks){0}, driver);
    assert_true(sources == 0 && binaries == 1);
    start(arena, context, folder, (Quirks){0}, hash_string("1.1"));
    assert_true(sources == 1 && binaries == 0);
    refuses_binaries = true;
    start(arena, context, folder, (Quirks){0}, driver);
    assert_true(sources == 1 && binaries == 1);
}

ARENA_TEST(a_late_compiler_is_asked_for_a_binary_only_after_two_slow_builds) {
    clf_context *context = counted_context(arena);
    const char *folder = scratch_folder(arena);
    const Quirks slow = {.compiles_late = true},
                 fast = {.compiles_late = true, .cached_build_seconds = INFINITY};
    const Quirks builds[] = {slow, fast, fast, slow};
    for (int i = 0; i < COUNT_OF(builds); i++) {
        start(arena, context, folder, builds[i], (Hash){0});
        assert_true(sources == 1 && binaries == 0);
    }
    start(arena, context, folder, slow, (Hash){0});
    assert_true(sources == 0 && binaries == 1);
}

/* Kernel number n takes n buffers, and stores 10 n in the first by way of local memory. */
static KernelSource callable_kernel(Arena *arena, int number) {
    Text buffers = {.arena = arena};
    for (int i = 0; i < number; i++)
        text_format(&buffers, "%s__global int *b%d", i ? ", " : "", i);
    const char *name = arena_format(arena, "k%d", number);
    const char *source = arena_format(
        arena,
        "#ifdef DISPATCHED\nDISPATCHED void %s(%s, int index, __local float *shared) {\n#else\n"
        "__kernel void %s(%s) { __local float shared[%d]; const int index = get_global_id(0);\n#endif\n"
        "shared[%d] = %d; b0[index] = 10 * shared[%d + index]; }\n",
        name, buffers.chars, name, buffers.chars, number, number - 1, number, number - 1);
    return (KernelSource){name, source, {number, number}};
}

static void check_dispatching(Arena *arena, const clf_context *context, bool links_each_kernel) {
    const int numbers[] = {1, MAX_DISPATCHED_BUFFERS, MAX_DISPATCHED_BUFFERS + 1, 3, 1};
    KernelSource kernels[COUNT_OF(numbers)];
    for (int i = 0; i < COUNT_OF(numbers); i++)
        kernels[i] = callable_kernel(arena, numbers[i]);
    Arena *life = arena_child(arena);
    Device device = *context->device;
    device.quirks = &(Quirks){.links_each_kernel = links_each_kernel};
    Options options = {0};
    Programs *programs = programs_create(life, context->context, &device, &options);
    cl_kernel *made = programs_kernels(programs, life, &(KernelRequest){NULL, kernels, COUNT_OF(kernels)});
    for (int i = 0; i < COUNT_OF(numbers); i++) {
        bool is_dispatched = links_each_kernel && numbers[i] <= MAX_DISPATCHED_BUFFERS;
        assert_string_equal(table_get(&kernel_names, (const void *)&made[i], sizeof(cl_kernel)),
                            is_dispatched ? DISPATCHER_NAME : kernels[i].name);
        for (int at = 1; at < numbers[i]; at++)
            check_cl(cl.SetKernelArg(made[i], (cl_uint)at, sizeof(cl_mem), NULL), "set an argument");
        assert_int_equal(launch(life, context, made[i]), 10 * numbers[i]);
    }
    arena_release(life);
}

ARENA_TEST(kernels_share_a_dispatcher_where_entry_points_are_costly) {
    clf_context *context = counted_context(arena);
    kernel_names = (Table){.arena = arena};
    cl.CreateKernel = name_kernel;
    check_dispatching(arena, context, true);
    check_dispatching(arena, context, false);
}

typedef struct SideWork {
    int runs;
    pthread_t thread;
    bool fails;
} SideWork;

static void do_side_work(void *user) {
    SideWork *work = user;
    work->runs++;
    work->thread = pthread_self();
    if (work->fails)
        fail(STATUS_UNSUPPORTED, "the side work failed");
}

ARENA_TEST(side_work_runs_once_and_beside_a_build_if_there_is_one) {
    clf_context *context = counted_context(arena);
    SideWork work = {0};
    KernelRequest request = numbered(arena, 0, 70);
    request.meanwhile = (Closure){do_side_work, &work};
    programs_kernels(context->programs, arena, &request);
    assert_true(sources == 2 && work.runs == 1 && !pthread_equal(work.thread, pthread_self()));
    programs_kernels(context->programs, arena, &request);
    assert_true(sources == 2 && work.runs == 2 && pthread_equal(work.thread, pthread_self()));
}

ARENA_TEST(a_failure_of_the_side_work_reaches_the_caller) {
    clf_context *context = counted_context(arena);
    KernelRequest request = numbered(arena, 1, 1);
    request.meanwhile = (Closure){do_side_work, &(SideWork){.fails = true}};
    assert_fails_with(STATUS_UNSUPPORTED, "the side work failed",
                      programs_kernels(context->programs, arena, &request));
    assert_int_equal(releases, 1);
    assert_int_equal(launch(arena, context, kernel_number(context->programs, arena, 1)), 10);
}

ARENA_TEST(a_given_binary_needs_no_compiler) {
    clf_context *maker = counted_context(arena);
    KernelRequest request = numbered(arena, 1, 2);
    request.binary = programs_binary(maker->programs, arena, &request);
    PRETEND(arena, CL_DEVICE_COMPILER_AVAILABLE, cl_bool, CL_FALSE);
    clf_context *board = counted_context(arena);
    assert_int_equal(launch(arena, board, programs_kernels(board->programs, arena, &request)[1]), 20);
    request.kernels = numbered(arena, 2, 2).kernels;
    assert_fails_with(STATUS_STALE, "lacks k3", programs_kernels(board->programs, arena, &request));
    assert_true(sources == 0 && binaries == 1);
    assert_fails_with(STATUS_UNSUPPORTED, "no compiler", kernel_number(board->programs, arena, 1));
    refuses_binaries = true;
    request.binary.size--;
    assert_fails_with(STATUS_STALE, "not built for", programs_kernels(board->programs, arena, &request));
}

ARENA_TEST(each_failed_allocation_leaves_the_cache_usable) {
    clf_context *context = counted_context(arena);
    KernelRequest request = numbered(arena, 1, 2);
    Arena *attempt = arena_child(arena);
    Status status = STATUS_OUT_OF_MEMORY;
    for (int turn = 1; status != STATUS_OK; turn++) {
        allocations_fail_at(turn);
        CATCH(status, programs_kernels(context->programs, attempt, &request));
        assert_int_equal(status, allocations_recover() ? STATUS_OUT_OF_MEMORY : STATUS_OK);
        arena_release(attempt);
    }
    assert_int_equal(launch(arena, context, kernel_number(context->programs, arena, 2)), 20);
    assert_int_equal(sources - releases, 1);
}

/* Returns NULL if it failed. */
static void *take_kernels(void *programs) {
    Arena arena = {0};
    Status status = STATUS_OK;
    for (int i = 0; i < 100 && status == STATUS_OK; i++) {
        CATCH(status, kernel_number(programs, &arena, i % 3));
        arena_release(&arena);
    }
    return status == STATUS_OK ? programs : NULL;
}

ARENA_TEST(threads_share_each_build) {
    clf_context *context = counted_context(arena);
    pthread_t threads[4];
    for (int i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, take_kernels, context->programs), 0);
    for (int i = 0; i < COUNT_OF(threads); i++) {
        void *result;
        pthread_join(threads[i], &result);
        assert_non_null(result);
    }
    assert_int_equal(sources, 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_missing_kernels_are_built),
        cmocka_unit_test(a_cancelled_build_keeps_what_it_finished),
        cmocka_unit_test(idle_programs_are_bounded_and_busy_ones_stay),
        cmocka_unit_test(a_failed_build_shows_the_log),
        cmocka_unit_test(a_second_start_loads_the_binary_unless_it_is_stale),
        cmocka_unit_test(a_late_compiler_is_asked_for_a_binary_only_after_two_slow_builds),
        cmocka_unit_test(kernels_share_a_dispatcher_where_entry_points_are_costly),
        cmocka_unit_test(side_work_runs_once_and_beside_a_build_if_there_is_one),
        cmocka_unit_test(a_failure_of_the_side_work_reaches_the_caller),
        cmocka_unit_test(a_given_binary_needs_no_compiler),
        cmocka_unit_test(each_failed_allocation_leaves_the_cache_usable),
        cmocka_unit_test(threads_share_each_build),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
