/* The option "state", against feeding the outputs back. */
#include <math.h>
#include <stdlib.h>

#include "runtime/device/target.h"
#include "tests/runtime/running.h"
#include "tests/support/differential.h"
#include "tests/support/pretend.h"

#define DECODER_PATH CLF_SOURCE_DIR "/examples/decoder.json"
#define CACHE "present.*=past_key_values.*"

enum { LONGEST = 64, VOCABULARY = 50 };

static struct { int allocations, buffers, arguments, kernels, copies; } made;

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

static cl_kernel CL_API_CALL counted_kernel(cl_program program, const char *name, cl_int *error) {
    made.kernels++;
    return real_cl.CreateKernel(program, name, error);
}

static cl_int CL_API_CALL counted_copy(cl_command_queue queue, cl_mem from, cl_mem to, size_t from_offset,
                                       size_t to_offset, size_t size, cl_uint count, const cl_event *after,
                                       cl_event *event) {
    made.copies++;
    return real_cl.EnqueueCopyBuffer(queue, from, to, from_offset, to_offset, size, count, after, event);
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
    cl.CreateKernel = counted_kernel;
    cl.EnqueueCopyBuffer = counted_copy;
    memset(&made, 0, sizeof made);
}

static void expect_same(const clf_tensor *got, const clf_tensor *want) {
    assert_true(shape_equal(&got->shape, &want->shape));
    for (int64_t i = 0; i < shape_count(&got->shape); i++)
        assert_true(fabsf(((const float *)got->data)[i] - ((const float *)want->data)[i]) < 1e-4F);
}

static bool verifies(Arena *arena, clf_runner *runner) {
    return json_bool(json_get(report_of(arena, runner, "verify"), "ok"));
}

/* New buffers are full of NaN, and lie between guard zones. */
static clf_runner *watched_runner(Arena *arena, const char *graph, const char *state, const char *target) {
    clf_context *context = watched_context();
    clf_runner *runner =
        runner_on(arena, context, model_of(arena, graph), options_with(arena, SETTINGS("state", state)));
    runner->job.options.device = target_facts(arena, target, &context->facts);
    runner->job.options.device.prefers_images = false;
    return runner;
}

static const char *const targets[] = {"cpu", "gpu", "mobile", "fpga"};

/* ---- Decoders */

/* Its cache grows by a scatter, and its head size is declared free, as ONNX Runtime's model builder does. */
static const char grouped[] = GRAPH({
    "inputs" : [
        {"name" : "input_ids", "dtype" : "i64", "shape" : [ "batch", "tokens" ]},
        {"name" : "attention_mask", "dtype" : "i64", "shape" : [ "batch", "total" ]},
        {"name" : "past_key_values.0.key", "shape" : [ "batch", 2, "past", "depth" ]},
        {"name" : "past_key_values.0.value", "shape" : [ "batch", 2, "past", "depth" ]}
    ],
    "constants" : [
        {"name" : "embedding", "shape" : [ 50, 16 ], "random" : {"seed" : 1, "low" : -1, "high" : 1}},
        {"name" : "w", "shape" : [ 16, 64 ], "random" : {"seed" : 2, "low" : -0.5, "high" : 0.5}},
        {"name" : "one", "dtype" : "i64", "shape" : [1], "data" : [1]}
    ],
    "nodes" : [
        {"op" : "ReduceSum", "inputs" : [ "attention_mask", "one" ], "outputs" : ["length"]},
        {"op" : "Sub", "inputs" : [ "length", "one" ], "outputs" : ["last"]},
        {"op" : "Cast", "inputs" : ["last"], "outputs" : ["last32"], "attrs" : {"to" : 6}},
        {"op" : "Shape", "inputs" : ["attention_mask"], "outputs" : ["total"], "attrs" : {"start" : 1}},
        {"op" : "Cast", "inputs" : ["total"], "outputs" : ["total32"], "attrs" : {"to" : 6}},
        {"op" : "Gather", "inputs" : [ "embedding", "input_ids" ], "outputs" : ["x"]},
        {"op" : "MatMul", "inputs" : [ "x", "w" ], "outputs" : ["packed"]}, {
            "op" : "com.microsoft.GroupQueryAttention",
            "inputs" :
                [ "packed", "", "", "past_key_values.0.key", "past_key_values.0.value", "last32", "total32" ],
            "outputs" : [ "logits", "present.0.key", "present.0.value" ],
            "attrs" : {"num_heads" : 4, "kv_num_heads" : 2}
        }
    ],
    "outputs" : [ "logits", "present.0.key", "present.0.value" ]
});

/* One runner keeps the cache, and the other has it fed back. */
typedef struct Conversation {
    clf_runner *kept, *fed;
    int64_t length, ids[LONGEST], mask[LONGEST];
} Conversation;

static void restart(clf_runner *runner) {
    bind_input(runner, "past_key_values.0.key", CLF_F32, SHAPE(1, 2, 0, 8), NULL);
    bind_input(runner, "past_key_values.0.value", CLF_F32, SHAPE(1, 2, 0, 8), NULL);
}

static Conversation *conversation(Arena *arena, const char *graph, const char *target) {
    Conversation *talk = NEW(arena, Conversation);
    talk->kept = watched_runner(arena, graph, CACHE, target);
    talk->fed = watched_runner(arena, graph, "", "cpu");
    restart(talk->fed);
    for (int i = 0; i < LONGEST; i++) {
        talk->ids[i] = (i * 17 + 3) % VOCABULARY;
        talk->mask[i] = i != 2; /* A scatter then leaves the last row as zeros. */
    }
    return talk;
}

static void bind_tokens(Conversation *talk, clf_runner *runner, int64_t count) {
    bind_input(runner, "input_ids", CLF_I64, SHAPE(1, count), talk->ids + talk->length);
    bind_input(runner, "attention_mask", CLF_I64, SHAPE(1, talk->length + count), talk->mask);
}

static void copy_cache(clf_runner *from, clf_runner *to) {
    must(clf_runner_set_input(to, "past_key_values.0.key", output_of(from, "present.0.key")));
    must(clf_runner_set_input(to, "past_key_values.0.value", output_of(from, "present.0.value")));
}

static void say(Conversation *talk, int64_t count) {
    bind_tokens(talk, talk->kept, count);
    bind_tokens(talk, talk->fed, count);
    must(clf_runner_run(talk->kept));
    must(clf_runner_run(talk->fed));
    expect_same(output_of(talk->kept, "logits"), output_of(talk->fed, "logits"));
    copy_cache(talk->fed, talk->fed);
    talk->length += count;
}

static void expect_same_cache(Conversation *talk) {
    expect_same(output_of(talk->kept, "present.0.key"), output_of(talk->fed, "present.0.key"));
    expect_same(output_of(talk->kept, "present.0.value"), output_of(talk->fed, "present.0.value"));
}

ARENA_TEST(a_cache_grows_and_starts_again_on_every_target) {
    for (int i = 0; i < 2 * COUNT_OF(targets); i++) {
        Conversation *talk = conversation(arena, i % 2 ? grouped : DECODER_PATH, targets[i / 2]);
        for (int prompt = 3; prompt <= 5; prompt += 2) {
            say(talk, prompt);
            expect_same_cache(talk);
            while (talk->length < 15) /* The first room is for 6 tokens, and the next for 14. */
                say(talk, 1);
            if (i < 2) /* It needs a third plan. */
                say(talk, 4);
            expect_same_cache(talk);
            assert_true(verifies(arena, talk->kept));
            check_for_damage(arena);
            restart(talk->kept);
            restart(talk->fed);
            talk->length = 0;
        }
    }
}

static void expect_cheap_tokens(Arena *arena, const char *graph) {
    Conversation *talk = conversation(arena, graph, "cpu");
    must(clf_runner_prepare(talk->kept, NULL, NULL));
    start_counting(arena);
    for (int count = 20; talk->length < 40; talk->length += count, count = 1) {
        if (talk->length == 22) {
            assert_int_equal(made.kernels, 0);
            memset(&made, 0, sizeof made);
        }
        clf_tensor ids = dense_tensor(I64, &SHAPE(1, count), talk->ids + talk->length);
        clf_tensor mask = dense_tensor(I64, &SHAPE(1, talk->length + count), talk->mask);
        must(clf_runner_set_input(talk->kept, "input_ids", &ids));
        must(clf_runner_set_input(talk->kept, "attention_mask", &mask));
        must(clf_runner_run(talk->kept));
    }
    assert_int_equal(made.allocations + made.buffers + made.arguments + made.kernels + made.copies, 0);
}

ARENA_TEST(a_token_compiles_allocates_and_copies_nothing) {
    expect_cheap_tokens(arena, DECODER_PATH);
}

ARENA_TEST(nor_does_one_that_is_scattered) {
    expect_cheap_tokens(arena, grouped);
}

static int64_t bytes_written(Arena *arena, clf_runner *runner) {
    Json kernels = json_get(report_of(arena, runner, "plan"), "kernels");
    int64_t bytes = 0;
    JSON_EACH(kernel, kernels)
        bytes += json_integer(json_get(kernel, "bytes_written"), 0, INT32_MAX);
    return bytes;
}

static void expect_harmless_reports(Arena *arena, const char *graph) {
    Conversation *talk = conversation(arena, graph, "cpu");
    say(talk, 4);
    say(talk, 1);
    int64_t early = bytes_written(arena, talk->kept);
    report_of(arena, talk->kept, "profile");
    assert_true(verifies(arena, talk->kept));
    bind_tokens(talk, talk->kept, 1);
    report_of(arena, talk->kept, "profile");
    while (talk->length < 30)
        say(talk, 1);
    expect_same_cache(talk);
    /* A mask and the scores may grow with the cache. Each token's keys have 64 bytes, and its values too. */
    assert_in_range(bytes_written(arena, talk->kept), early, early + 25 * 32);
}

ARENA_TEST(reports_describe_the_latest_token_and_leave_the_cache_alone) {
    expect_harmless_reports(arena, DECODER_PATH);
    expect_harmless_reports(arena, grouped);
}

ARENA_TEST(a_cache_that_a_failed_run_has_overwritten_is_lost_until_it_is_set) {
    Conversation *talk = conversation(arena, grouped, "cpu");
    say(talk, 4);
    bind_tokens(talk, talk->kept, 1);
    bind_input(talk->kept, "input_ids", CLF_I64, SHAPE(1, 1), (int64_t[]){VOCABULARY});
    assert_refused(CLF_BAD_INPUT, "an index is outside", clf_runner_run(talk->kept));
    bind_tokens(talk, talk->kept, 1);
    assert_refused(CLF_BAD_INPUT, "\"past_key_values.0.key\" was lost", clf_runner_run(talk->kept));
    copy_cache(talk->fed, talk->kept);
    say(talk, 1);
    expect_same_cache(talk);
}

ARENA_TEST(a_cache_can_be_saved_and_set_and_outlives_a_failed_run) {
    Conversation *talk = conversation(arena, DECODER_PATH, "cpu");
    say(talk, 4);
    float saved[2 * 5 * 8];
    bind_strided(clf_runner_set_output, talk->kept, "present.0.key", CLF_F32, SHAPE(1, 2, 5, 8), NULL, saved);
    say(talk, 1);
    assert_ptr_equal(output_of(talk->kept, "present.0.key")->data, saved);
    expect_same_cache(talk);
    must(clf_runner_set_output(talk->kept, "present.0.key", NULL));

    bind_tokens(talk, talk->kept, 1);
    bind_input(talk->kept, "input_ids", CLF_I64, SHAPE(1, 1), (int64_t[]){VOCABULARY});
    assert_refused(CLF_BAD_INPUT, "an index is outside", clf_runner_run(talk->kept));
    bind_tokens(talk, talk->kept, 3);
    bind_input(talk->kept, "input_ids", CLF_I64, SHAPE(1, 1), talk->ids);
    assert_refused(CLF_BAD_INPUT, "do not broadcast", clf_runner_run(talk->kept));
    say(talk, 1);

    talk->kept = watched_runner(arena, DECODER_PATH, CACHE, "cpu");
    copy_cache(talk->fed, talk->kept);
    bind_tokens(talk, talk->kept, 1);
    must(clf_runner_start(talk->kept, 0, NULL, NULL));
    must(clf_runner_wait(talk->kept));
    bind_tokens(talk, talk->fed, 1);
    must(clf_runner_run(talk->fed));
    copy_cache(talk->fed, talk->fed);
    talk->length++;
    say(talk, 1);
    expect_same_cache(talk);
}

ARENA_TEST(a_cache_outlives_a_failure_to_grow) {
    Conversation *talk = conversation(arena, DECODER_PATH, "cpu");
    say(talk, 3);
    while (talk->length < 6)
        say(talk, 1);
    bind_tokens(talk, talk->kept, 1);
    bind_tokens(talk, talk->fed, 1);
    int failures = 0;
    for (clf_status status = CLF_OUT_OF_MEMORY; status != CLF_OK; failures += status != CLF_OK) {
        allocations_fail_at(failures + 1);
        status = clf_runner_run(talk->kept);
        assert_int_equal(status, allocations_recover() ? CLF_OUT_OF_MEMORY : CLF_OK);
    }
    assert_true(failures > 0);
    must(clf_runner_run(talk->fed));
    expect_same_cache(talk);
}

/* ---- State that is not appended to */

static const char recurrent[] = GRAPH({
    "inputs" : [ {"name" : "x", "shape" : [ "batch", 2 ]}, {"name" : "h", "shape" : [ "batch", 2 ]} ],
    "nodes" : [
        {"op" : "Add", "inputs" : [ "x", "h" ], "outputs" : ["next"]},
        {"op" : "Mul", "inputs" : [ "next", "h" ], "outputs" : ["y"]},
        {"op" : "Cast", "inputs" : ["y"], "outputs" : ["whole"], "attrs" : {"to" : 6}}
    ],
    "outputs" : [ "y", "next", "whole" ]
});

ARENA_TEST(a_recurrent_state_starts_as_zeros_and_is_set_once) {
    clf_runner *runner = watched_runner(arena, recurrent, "next=h", "cpu");
    float x[] = {1, 2}, h[] = {10, 20};
    bind_input(runner, "x", CLF_F32, SHAPE(1, 2), x);
    start_counting(arena);
    for (int step = 0; step < 5; step++) {
        must(clf_runner_run(runner));
        expect_output(runner, "y", SHAPE(1, 2),
                      FLOATS((float)(step * (step + 1)), (float)(4 * step * (step + 1))));
    }
    assert_int_equal(made.copies, 0);
    assert_true(verifies(arena, runner));
    bind_input(runner, "h", CLF_F32, SHAPE(1, 2), h);
    must(clf_runner_run(runner));
    h[0] = 0;
    must(clf_runner_run(runner));
    expect_output(runner, "next", SHAPE(1, 2), FLOATS(12, 24));
}

static const char sliding[] = GRAPH({
    "inputs" : [ {"name" : "x", "shape" : [ 2, "new" ]}, {"name" : "old", "shape" : [ 2, "kept" ]} ],
    "constants" : [
        {"name" : "start", "dtype" : "i64", "shape" : [1], "data" : [-3]},
        {"name" : "end", "dtype" : "i64", "shape" : [1], "data" : [1000]},
        {"name" : "axes", "dtype" : "i64", "shape" : [1], "data" : [1]}
    ],
    "nodes" : [
        {"op" : "Concat", "inputs" : [ "old", "x" ], "outputs" : ["all"], "attrs" : {"axis" : 1}},
        {"op" : "Slice", "inputs" : [ "all", "start", "end", "axes" ], "outputs" : ["window"]}
    ],
    "outputs" : ["window"]
});

ARENA_TEST(a_sliding_window_keeps_the_latest) {
    clf_runner *runner = watched_runner(arena, sliding, "window=old", "cpu");
    float x[2];
    bind_input(runner, "x", CLF_F32, SHAPE(2, 1), x);
    for (int step = 1; step <= 6; step++) {
        x[1] = -(x[0] = (float)step);
        must(clf_runner_run(runner));
        if (step == 2)
            expect_output(runner, "window", SHAPE(2, 2), FLOATS(1, 2, -1, -2));
    }
    expect_output(runner, "window", SHAPE(2, 3), FLOATS(4, 5, 6, -4, -5, -6));
}

/* ---- Refusals */

ARENA_TEST(bad_pairs_are_refused) {
    static const char *const cases[][2] = {
        {"next", "takes OUTPUT=INPUT"},
        {"n*=h", "one * on each side"},
        {"nest=h", "matches no output; did you mean \"next\""},
        {"n*=h*", "\"hext\", which is no input"},
        {"next=h\ny=h", "that input is paired already"},
        {"next=h\nnext=x", "that output is paired already"},
    };
    clf_context *context = watched_context();
    clf_model *model = model_of(arena, recurrent);
    for (int i = 0; i < COUNT_OF(cases); i++) {
        clf_runner *runner = NULL;
        assert_refused(
            CLF_BAD_INPUT, cases[i][1],
            clf_runner_create(context, model, options_with(arena, SETTINGS("state", cases[i][0])), &runner));
    }
    clf_runner *runner = runner_on(arena, context, model, options_with(arena, SETTINGS("state", "whole=h")));
    assert_refused(CLF_BAD_INPUT, "\"whole\", i32[1, 2], with input \"h\", f32",
                   clf_runner_prepare(runner, NULL, NULL));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cache_grows_and_starts_again_on_every_target),
        cmocka_unit_test(a_token_compiles_allocates_and_copies_nothing),
        cmocka_unit_test(reports_describe_the_latest_token_and_leave_the_cache_alone),
        cmocka_unit_test(nor_does_one_that_is_scattered),
        cmocka_unit_test(a_cache_that_a_failed_run_has_overwritten_is_lost_until_it_is_set),
        cmocka_unit_test(a_cache_can_be_saved_and_set_and_outlives_a_failed_run),
        cmocka_unit_test(a_cache_outlives_a_failure_to_grow),
        cmocka_unit_test(a_recurrent_state_starts_as_zeros_and_is_set_once),
        cmocka_unit_test(a_sliding_window_keeps_the_latest),
        cmocka_unit_test(bad_pairs_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
