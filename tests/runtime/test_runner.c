/* The runner's public API. */
#include <stdlib.h>

#include "fusion/target/kinds.h"
#include "runtime/device/choice.h"
#include "runtime/runner/prepare.h"
#include "tests/runtime/running.h"
#include "tests/support/pretend.h"

static struct { int allocations, buffers, arguments, programs; } made;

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
    return real_cl.CreateProgramWithSource(context, count, texts, lengths, error);
}

static void stop_counting(void *unused) {
    (void)unused;
    allocations_recover();
}

static void start_counting(Arena *arena) {
    pretend_begin(arena);
    arena_defer(arena, stop_counting, NULL);
    arena_source = counted_source;
    cl.CreateBuffer = counted_buffer;
    cl.SetKernelArg = counted_argument;
    cl.CreateProgramWithSource = counted_program;
    memset(&made, 0, sizeof made);
}

/* ---- Shapes */

static int count_plans(const clf_runner *runner) {
    int count = 0;
    for (int i = 0; i <= MAX_PLANS; i++)
        count += runner->plans[i].execution != NULL;
    return count;
}

/* The buffer of the current plan's first memory of this kind. */
static cl_mem first_buffer(const clf_runner *runner, MemoryKind kind) {
    const Execution *execution = runner->current->execution;
    int at = 0;
    while (execution->executable->memories.items[at].kind != kind)
        at++;
    return execution_buffer(execution, at);
}

ARENA_TEST(plans_are_bounded_and_share_weights_and_memory) {
    clf_runner *runner = runner_of(arena, DENSE_PATH, NULL);
    runner->job.pins_undeclared = true; /* As if a node could not keep the rows symbolic. */
    runner->job.options.device = usual_facts(TARGET_FPGA); /* Its kernels are the same for most extents. */
    run_dense(arena, runner, 200);
    cl_mem weights = first_buffer(runner, MEMORY_CONSTANT), input = first_buffer(runner, MEMORY_INPUT);
    for (int rows = 199; rows > 198 - MAX_PLANS; rows--) {
        run_dense(arena, runner, rows);
        assert_ptr_equal(first_buffer(runner, MEMORY_CONSTANT), weights);
        assert_ptr_equal(first_buffer(runner, MEMORY_INPUT), input);
    }
    assert_int_equal(count_plans(runner), MAX_PLANS);
    start_counting(arena);
    run_dense(arena, runner, 190);
    assert_int_equal(made.arguments, 0);
    run_dense(arena, runner, 200);
    assert_int_not_equal(made.arguments, 0);
    run_dense(arena, runner, 0);
}

ARENA_TEST(an_inputs_value_may_decide_a_shape) {
    const char *graph = GRAPH({
        "inputs" : [ {"name" : "x", "shape" : [6]}, {"name" : "to", "dtype" : "i64", "shape" : [2]} ],
        "outputs" : ["y"],
        "nodes" : [
            {"op" : "Reshape", "inputs" : [ "x", "to" ], "outputs" : ["r"]},
            {"op" : "Transpose", "inputs" : ["r"], "outputs" : ["y"]}
        ]
    });
    clf_runner *runner = runner_of(arena, graph, NULL);
    assert_refused(CLF_BAD_INPUT, "\"to\"", clf_runner_prepare(runner, NULL, NULL));
    int64_t to[] = {2, -7, 3};
    bind_input(runner, "x", CLF_F32, SHAPE(6), FLOATS(1, 2, 3, 4, 5, 6));
    bind_strided(clf_runner_set_input, runner, "to", CLF_I64, SHAPE(2), (int64_t[]){16}, to);
    must(clf_runner_run(runner));
    expect_output(runner, "y", SHAPE(3, 2), FLOATS(1, 4, 2, 5, 3, 6));
    to[0] = 3; /* Each run reads it anew. */
    assert_refused(CLF_BAD_INPUT, "(Reshape)", clf_runner_run(runner));
    to[2] = 2;
    must(clf_runner_run(runner));
    expect_output(runner, "y", SHAPE(2, 3), FLOATS(1, 3, 5, 2, 4, 6));
}

/* ---- Memory */

ARENA_TEST(tensors_may_have_strides_and_outputs_be_the_callers) {
    clf_runner *runner = runner_of(arena, DENSE_PATH, NULL);
    float x[2][4] = {{-4, 5, 6, 99}, {1, 2, 3, 99}}, dense[4] = {0}, padded[] = {9, 9, 9, 9, 9, 9};
    bind_strided(clf_runner_set_input, runner, "x", CLF_F32, SHAPE(2, 3), (int64_t[]){-16, 4}, x[1]);
    bind_strided(clf_runner_set_output, runner, "y", CLF_F32, SHAPE(2, 2), NULL, dense);
    must(clf_runner_run(runner));
    assert_memory_equal(dense, FLOATS(14.5F, 0, 24.5F, 7), sizeof dense);
    assert_ptr_equal(clf_tensor_data(output_of(runner, NULL)), dense);
    bind_strided(clf_runner_set_output, runner, "y", CLF_F32, SHAPE(2, 2), (int64_t[]){4, 12}, padded);
    must(clf_runner_run(runner));
    assert_memory_equal(padded, FLOATS(14.5F, 24.5F, 9, 0, 7, 9), sizeof padded);
    assert_fails_with(STATUS_BAD_INPUT, "output \"y\" is f32[3, 2], but its tensor is f32[2, 2]",
                      run_dense(arena, runner, 3));
    must(clf_runner_set_output(runner, "y", NULL));
    run_dense(arena, runner, 2);
}

ARENA_TEST(a_repeated_run_allocates_nothing_and_sets_no_argument) {
    clf_runner *runner = runner_of(arena, DENSE_PATH, SETTINGS("fusion", "none"));
    float *x = sample_floats(arena, 8);
    bind_strided(clf_runner_set_input, runner, "x", CLF_F32, SHAPE(2, 3), (int64_t[]){16, 4}, x);
    must(clf_runner_run(runner));
    start_counting(arena);
    for (int run = 0; run < 3; run++) {
        must(clf_runner_run(runner));
        must(clf_runner_start(runner, 0, NULL, NULL));
        must(clf_runner_wait(runner));
        output_of(runner, "y");
    }
    assert_int_equal(made.allocations + made.buffers + made.arguments + made.programs, 0);
}

/* The app's own OpenCL objects. */
typedef struct App {
    cl_context context;
    cl_command_queue queue;
    clf_runner *runner;
} App;

static App open_app(Arena *arena) {
    const Device *device = best_device(devices_list(arena));
    cl_int error;
    App app = {own_context(arena, cl.CreateContext(NULL, 1, &device->id, NULL, NULL, &error))};
    app.queue = own_queue(arena, cl.CreateCommandQueue(app.context, device->id, 0, &error));
    clf_context *context = NULL;
    must(clf_context_adopt(app.queue, NULL, &context));
    arena_defer(arena, release_context, context);
    app.runner = runner_on(arena, context, model_of(arena, DENSE_PATH), NULL);
    return app;
}

static cl_mem new_buffer(Arena *arena, cl_context context, float *six) {
    cl_int error;
    cl_mem buffer = cl.CreateBuffer(context, CL_MEM_COPY_HOST_PTR, 6 * sizeof *six, six, &error);
    check_cl(error, "make a buffer");
    return own_memory(arena, buffer);
}

static void bind_buffer(Setter set, clf_runner *runner, const char *name, Shape shape, cl_mem buffer) {
    clf_tensor *tensor = NULL;
    must(clf_tensor_wrap_cl(CLF_F32, shape.rank, shape.dims, buffer, &tensor));
    clf_status status = set(runner, name, tensor);
    clf_tensor_release(tensor);
    must(status);
}

static void expect_buffer(App app, cl_mem buffer, const float *four) {
    float read[4];
    check_cl(real_cl.EnqueueReadBuffer(app.queue, buffer, CL_TRUE, 0, sizeof read, read, 0, NULL, NULL),
             "read");
    assert_memory_equal(read, four, sizeof read);
}

ARENA_TEST(buffers_on_an_adopted_queue_are_not_copied) {
    App app = open_app(arena);
    cl_mem y = new_buffer(arena, app.context, FLOATS(9, 9, 9, 9, 9, 9));
    bind_buffer(clf_runner_set_output, app.runner, "y", SHAPE(2, 2), y);
    bind_buffer(clf_runner_set_input, app.runner, "x", SHAPE(2, 3),
                new_buffer(arena, app.context, sample_floats(arena, 6)));
    must(clf_runner_run(app.runner)); /* A new shape writes the parameter tables. */
    pretend_begin(arena);
    cl.EnqueueWriteBuffer = NULL;
    cl.EnqueueReadBuffer = NULL;
    cl.EnqueueCopyBuffer = NULL;
    for (int turn = 0; turn < 3;
         turn++) { /* The runner keeps a buffer alive, and its address may come again. */
        float *x = sample_floats(arena, 9) + turn;
        Arena *brief = arena_child(arena);
        bind_buffer(clf_runner_set_input, app.runner, "x", SHAPE(2, 3), new_buffer(brief, app.context, x));
        arena_release(brief);
        must(clf_runner_run(app.runner));
        expect_buffer(app, y, dense_answer(arena, x, 2));
    }
    assert_null(clf_tensor_data(output_of(app.runner, "y")));
    bind_buffer(clf_runner_set_input, app.runner, "x", SHAPE(2, 3), y);
    assert_refused(CLF_BAD_INPUT, "also bound to another tensor", clf_runner_run(app.runner));
    assert_fails_with(
        STATUS_BAD_INPUT, "another cl_context",
        bind_buffer(clf_runner_set_input, runner_of(arena, DENSE_PATH, NULL), "x", SHAPE(2, 3), y));
    cl = real_cl;
    must(clf_runner_set_output(app.runner, "y", NULL));
    run_dense(arena, app.runner, 2);
}

/* ---- Starting and stopping */

static cl_int state_of(cl_event event) {
    cl_int state = 0;
    check_cl(cl.GetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL), "ask");
    return state;
}

ARENA_TEST(a_started_run_waits_for_events_and_gives_one) {
    App app = open_app(arena);
    float x[6] = {0};
    bind_input(app.runner, "x", CLF_F32, SHAPE(2, 3), x);
    cl_int error;
    cl_event gate = own_event(arena, cl.CreateUserEvent(app.context, &error));
    void *done = NULL;
    must(clf_runner_start(app.runner, 1, (void *[]){gate}, &done));
    own_event(arena, done);
    cl_int early = state_of(done);
    clf_status busy[] = {clf_runner_run(app.runner), clf_runner_prepare(app.runner, NULL, NULL),
                         clf_runner_set_output(app.runner, "y", NULL),
                         clf_runner_start(app.runner, 0, NULL, NULL),
                         clf_runner_output(app.runner, "y", &(const clf_tensor *){NULL})};
    cl.SetUserEventStatus(gate, CL_COMPLETE); /* Before any assertion, whose failure would wait for ever. */
    assert_int_not_equal(early, CL_COMPLETE);
    for (int i = 0; i < COUNT_OF(busy); i++)
        assert_int_equal(busy[i], CLF_BAD_INPUT);
    must(clf_runner_wait(app.runner));
    assert_int_equal(state_of(done), CL_COMPLETE);
    expect_output(app.runner, "y", SHAPE(2, 2), dense_answer(arena, x, 2));
    assert_refused(CLF_BAD_INPUT, "no run is in flight", clf_runner_wait(app.runner));
}

static int32_t cancel_at(void *calls_left, const char *activity, int32_t done, int32_t total) {
    return --*(int *)calls_left == 0 || !activity || done > total;
}

ARENA_TEST(prepare_can_be_cancelled_and_taken_up_again) {
    for (int turn = 1; turn <= 2; turn++) {
        clf_runner *runner = runner_of(arena, DENSE_PATH, NULL);
        bind_input(runner, "x", CLF_F32, SHAPE(2, 3), NULL);
        assert_refused(CLF_CANCELLED, "cancelled", clf_runner_prepare(runner, cancel_at, &(int){turn}));
        assert_int_equal(count_plans(runner), 0);
        must(clf_runner_prepare(runner, cancel_at, &(int){0}));
        start_counting(arena);
        run_dense(arena, runner, 2);
        assert_int_equal(made.programs, 0);
    }
}

ARENA_TEST(a_bad_index_fails_one_run) {
    const char *graph = GRAPH({
        "inputs" : [ {"name" : "ids", "dtype" : "i64", "shape" : [2]} ],
        "outputs" : ["y"],
        "constants" : [ {"name" : "table", "shape" : [3], "data" : [ 10, 20, 30 ]} ],
        "nodes" : [ {"op" : "Gather", "name" : "look", "inputs" : [ "table", "ids" ], "outputs" : ["y"]} ]
    });
    clf_runner *runner = runner_of(arena, graph, NULL);
    int64_t ids[] = {-1, 0}, bad[] = {3, -4, INT64_MIN, (int64_t)1 << 32};
    bind_input(runner, "ids", CLF_I64, SHAPE(2), ids);
    for (int i = 0; i < COUNT_OF(bad); i++) {
        ids[1] = bad[i];
        assert_refused(CLF_BAD_INPUT, "node \"look\" (Gather): an index is outside [-3, 2]",
                       clf_runner_run(runner));
        assert_fails_with(STATUS_BAD_INPUT, "no output", output_of(runner, "y"));
        must(clf_runner_start(runner, 0, NULL, NULL));
        assert_refused(CLF_BAD_INPUT, "an index is outside", clf_runner_wait(runner));
        ids[1] = 1;
        must(clf_runner_run(runner));
        expect_output(runner, "y", SHAPE(2), FLOATS(30, 20));
    }
}

/* ---- Misuse */

ARENA_TEST(misuse_gets_a_message_and_does_no_harm) {
    clf_runner *runner = runner_of(arena, DENSE_PATH, NULL);
    float x[6] = {0};
    assert_refused(CLF_BAD_INPUT, "input \"x\" is missing", clf_runner_run(runner));
    assert_fails_with(STATUS_BAD_INPUT, "no run has finished", output_of(runner, "y"));
    assert_fails_with(STATUS_BAD_INPUT, "no input \"X\"; did you mean \"x\"",
                      bind_input(runner, "X", CLF_F32, SHAPE(2, 3), x));
    assert_refused(CLF_BAD_INPUT, "no output \"x\"", clf_runner_set_output(runner, "x", NULL));
    bind_input(runner, "x", CLF_I32, SHAPE(2, 3), x);
    assert_refused(CLF_BAD_INPUT, "must be f32, but is i32", clf_runner_run(runner));
    bind_input(runner, "x", CLF_F32, SHAPE(3, 2), x);
    assert_refused(CLF_BAD_INPUT, "must have shape [batch, 3], but has [3, 2]", clf_runner_run(runner));
    assert_fails_with(STATUS_BAD_INPUT, "did you mean \"plan\"", report_of(arena, runner, "plans"));
    assert_fails_with(STATUS_BAD_INPUT, "one device", report_of(arena, runner, "shares"));
    assert_refused(CLF_BAD_INPUT, "events", clf_runner_start(runner, 1, NULL, NULL));
    assert_refused(CLF_BAD_INPUT, "events", clf_runner_start(runner, -1, NULL, NULL));
    assert_fails_with(STATUS_BAD_INPUT, "no tensor is called",
                      runner_of(arena, DENSE_PATH, SETTINGS("outputs", "z")));

    clf_runner *none = runner;
    clf_status nulls[] = {clf_runner_create(NULL, NULL, NULL, &none),
                          clf_runner_create(runner->context, NULL, NULL, NULL),
                          clf_runner_set_input(runner, NULL, NULL),
                          clf_runner_set_input(runner, "x", NULL),
                          clf_runner_set_output(NULL, "y", NULL),
                          clf_runner_prepare(NULL, NULL, NULL),
                          clf_runner_run(NULL),
                          clf_runner_start(NULL, 0, NULL, NULL),
                          clf_runner_wait(NULL),
                          clf_runner_output(runner, "y", NULL),
                          clf_runner_report(runner, NULL, &(const char *){NULL})};
    for (int i = 0; i < COUNT_OF(nulls); i++)
        assert_int_equal(nulls[i], CLF_BAD_INPUT);
    assert_null(none);
    clf_runner_release(NULL);
    run_dense(arena, runner, 2);
}

ARENA_TEST(handles_go_in_any_order) {
    static const char *const orders[] = {"cmr", "crm", "mcr", "mrc", "rcm", "rmc"};
    for (int i = 0; i < COUNT_OF(orders); i++) {
        Arena *owners[128] = {
            ['c'] = arena_child(arena), ['m'] = arena_child(arena), ['r'] = arena_child(arena)};
        clf_runner *runner =
            runner_on(owners['r'], context_with(owners['c'], NULL), model_of(owners['m'], DENSE_PATH), NULL);
        const char *next = orders[i];
        while (*next != 'r')
            arena_release(owners[(int)*next++]);
        run_dense(arena, runner, 2);
        must(clf_runner_start(runner, 0, NULL, NULL)); /* And it goes while in flight. */
        while (*next)
            arena_release(owners[(int)*next++]);
    }
}

/* ---- A kernel's own limit */

enum { KERNEL_GROUP_LIMIT = 8 };
static size_t largest_group;

static cl_int CL_API_CALL small_groups(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info key,
                                       size_t size, void *answer, size_t *needed) {
    cl_int error = real_cl.GetKernelWorkGroupInfo(kernel, device, key, size, answer, needed);
    if (key == CL_KERNEL_WORK_GROUP_SIZE)
        *(size_t *)answer = KERNEL_GROUP_LIMIT;
    return error;
}

static cl_int CL_API_CALL note_group(cl_command_queue queue, cl_kernel kernel, cl_uint rank,
                                     const size_t *offset, const size_t *global, const size_t *local,
                                     cl_uint count, const cl_event *waits, cl_event *event) {
    largest_group = *local > largest_group ? *local : largest_group;
    return real_cl.EnqueueNDRangeKernel(queue, kernel, rank, offset, global, local, count, waits, event);
}

ARENA_TEST(a_kernels_own_work_group_limit_is_honoured) {
    pretend_begin(arena);
    cl.EnqueueNDRangeKernel = note_group;
    run_dense(arena, runner_of(arena, DENSE_PATH, SETTINGS("target", "gpu")), 70);
    assert_true(largest_group > KERNEL_GROUP_LIMIT);
    largest_group = 0;
    cl.GetKernelWorkGroupInfo = small_groups;
    run_dense(arena, runner_of(arena, DENSE_PATH, SETTINGS("target", "gpu")), 70);
    assert_in_range(largest_group, 1, KERNEL_GROUP_LIMIT);
}

static const char *source_of_example(Arena *arena) {
    clf_runner *runner = runner_of(arena, CLF_SOURCE_DIR "/examples/attention.json", NULL);
    return json_text(arena, report_of(arena, runner, "source"));
}

ARENA_TEST(a_decimal_comma_changes_no_kernel) {
    const char *plain = source_of_example(arena);
    use_decimal_comma(arena);
    assert_string_equal(source_of_example(arena), plain);
}

ARENA_TEST(an_output_may_be_fed_back_as_it_grows) {
    static const char graph[] = GRAPH({
        "inputs" : [ {"name" : "past", "shape" : ["n"]} ],
        "outputs" : ["present"],
        "constants" : [ {"name" : "one", "data" : [1]} ],
        "nodes" : [
            {"op" : "Concat", "inputs" : [ "past", "one" ], "outputs" : ["present"], "attrs" : {"axis" : 0}}
        ]
    });
    clf_runner *runner = runner_of(arena, graph, NULL);
    bind_input(runner, "past", CLF_F32, SHAPE(1), FLOATS(7));
    must(clf_runner_run(runner));
    for (int turn = 0; turn < 2; turn++) {
        const clf_tensor *present = output_of(runner, "present");
        must(clf_runner_set_input(runner, "past", present));
        assert_refused(CLF_BAD_INPUT, "the runner's own", clf_runner_set_output(runner, "present", present));
        runner_read_tuning(runner); /* Drops every plan, as enough other shapes would. */
        must(clf_runner_run(runner));
    }
    expect_output(runner, "present", SHAPE(4), FLOATS(7, 1, 1, 1));
}

ARENA_TEST(a_wrong_layout_is_named) {
    clf_runner *runner = runner_of(arena, CLF_SOURCE_DIR "/examples/network.json", NULL);
    bind_input(runner, "image", CLF_F32, SHAPE(1, 224, 224, 3), NULL);
    assert_refused(CLF_BAD_INPUT, "NHWC given for NCHW", clf_runner_prepare(runner, NULL, NULL));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plans_are_bounded_and_share_weights_and_memory),
        cmocka_unit_test(an_inputs_value_may_decide_a_shape),
        cmocka_unit_test(tensors_may_have_strides_and_outputs_be_the_callers),
        cmocka_unit_test(a_repeated_run_allocates_nothing_and_sets_no_argument),
        cmocka_unit_test(buffers_on_an_adopted_queue_are_not_copied),
        cmocka_unit_test(a_started_run_waits_for_events_and_gives_one),
        cmocka_unit_test(prepare_can_be_cancelled_and_taken_up_again),
        cmocka_unit_test(a_bad_index_fails_one_run),
        cmocka_unit_test(misuse_gets_a_message_and_does_no_harm),
        cmocka_unit_test(handles_go_in_any_order),
        cmocka_unit_test(a_kernels_own_work_group_limit_is_honoured),
        cmocka_unit_test(a_decimal_comma_changes_no_kernel),
        cmocka_unit_test(an_output_may_be_fed_back_as_it_grows),
        cmocka_unit_test(a_wrong_layout_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
