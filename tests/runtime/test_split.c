#include <stdio.h>
#include <stdlib.h>

#include "runtime/multi/balance.h"
#include "runtime/multi/split.h"
#include "tests/runtime/running.h"
#include "tests/support/pretend.h"

#define BOTH SETTINGS("device", "0,1")

/* ---- The arithmetic of shares */

static void observe(Balance *balance, int64_t total, const double *seconds_per_row, Share *shares) {
    double seconds[3];
    balance_share(balance, total, shares);
    for (int i = 0; i < balance->count; i++)
        seconds[i] = (double)shares[i].count * seconds_per_row[i];
    balance_observe(balance, shares, seconds);
}

ARENA_TEST(shares_follow_speed_and_cover_the_batch) {
    Balance balance = balance_create(arena, 3);
    Share shares[3];
    while (!balance_is_settled(&balance))
        observe(&balance, 70, (double[]){4, 1, 2}, shares);
    assert_memory_equal(shares, ((Share[]){{70, 0, 10}, {70, 10, 40}, {70, 50, 20}}), sizeof shares);
    for (int64_t total = 0; total < 50; total++) {
        balance_share(&balance, total, shares);
        assert_int_equal(shares[2].first + shares[2].count, total);
        assert_true(shares[1].count >= shares[2].count && shares[2].count >= shares[0].count);
    }
}

ARENA_TEST(noise_moves_nothing_and_wild_swings_end) {
    Balance calm = balance_create(arena, 2), wild = balance_create(arena, 2);
    Share shares[2];
    while (!balance_is_settled(&calm))
        observe(&calm, 100, (double[]){1, 1.1}, shares);
    balance_share(&calm, 100, shares);
    assert_int_equal(shares[0].count, 50);
    for (int run = 0; run < RUNS_PER_ROUND * MAX_ROUNDS; run++)
        observe(&wild, 100, (double[]){1, run / RUNS_PER_ROUND % 2 ? 3 : 0.3}, shares);
    assert_true(balance_is_settled(&wild));
}

/* ---- On two devices */

ARENA_TEST(overrides_reach_every_device_and_hints_are_checked) {
    const char *graph =
        "{'shapes': 'loose', 'inputs': [{'name': 'x', 'shape': ['batch']}], 'outputs': ['y'],"
        "'constants': [{'name': 'w', 'data': [1]}], 'overridable': [{'name': 'w', 'shape': ['batch']}],"
        "'nodes': [{'op': 'Add', 'inputs': ['x', 'w'], 'outputs': ['y']}]}";
    clf_runner *runner = runner_of(arena, (const char *)quoted(arena, graph).data, BOTH);
    float x[] = {1, 2, 3, 4}, w[] = {10, 20, 30, 40};
    bind_input(runner, "x", CLF_F32, SHAPE(4), x);
    must(clf_runner_run(runner));
    expect_output(runner, "y", SHAPE(4), FLOATS(2, 3, 4, 5));
    bind_input(runner, "w", CLF_F32, SHAPE(4), w);
    must(clf_runner_run(runner));
    expect_output(runner, "y", SHAPE(4), FLOATS(11, 22, 33, 44));
    bind_input(runner, "w", CLF_F32, SHAPE(1), w);
    assert_refused(CLF_UNSUPPORTED, "differs between inputs", clf_runner_run(runner));
}

static int64_t rows_on(Arena *arena, clf_runner *runner, int device) {
    Json entry = json_first(json_get(report_of(arena, runner, "shares"), "devices"), JSON_ARRAY);
    return json_integer(json_get(device ? json_next(entry) : entry, "rows"), 0, INT64_MAX);
}

ARENA_TEST(any_batch_gives_the_right_answer) {
    clf_runner *runner = runner_of(arena, DENSE_PATH, BOTH);
    run_dense(arena, runner, 5);
    assert_int_equal(rows_on(arena, runner, 0), 3);
    assert_int_equal(rows_on(arena, runner, 1), 2);
    for (int64_t rows = 0; rows < 4; rows++)
        run_dense(arena, runner, rows);
    assert_int_equal(json_count(json_get(report_of(arena, runner, "profile"), "kernels")), 1);

    float x[4][5] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}, {-9, 5, 1}}, y[2][4] = {{0}};
    bind_strided(clf_runner_set_input, runner, "x", CLF_F32, SHAPE(4, 3), (int64_t[]){20, 4}, x);
    bind_strided(clf_runner_set_output, runner, "y", CLF_F32, SHAPE(4, 2), (int64_t[]){4, 16}, y);
    must(clf_runner_start(runner, 0, NULL, NULL));
    assert_refused(CLF_BAD_INPUT, "in flight", clf_runner_run(runner));
    must(clf_runner_wait(runner));
    assert_memory_equal(y, FLOATS(1.5F, 2.5F, 3.5F, 4.5F, 0, 0, 0, 7), sizeof y);
    assert_fails_with(STATUS_BAD_INPUT, "output \"y\" is f32[6, 2]", run_dense(arena, runner, 6));
    assert_refused(CLF_UNSUPPORTED, "an event", clf_runner_start(runner, 0, NULL, &(void *){NULL}));
}

static cl_command_queue slow_queue;
static double now;

static double pretend_clock(void) {
    return now;
}

static cl_int CL_API_CALL slow_finish(cl_command_queue queue) {
    now += queue == slow_queue ? 3 : 1;
    return real_cl.Finish(queue);
}

ARENA_TEST(the_slower_device_gets_fewer_rows_and_then_it_settles) {
    clf_runner *runner = runner_of(arena, DENSE_PATH, BOTH);
    pretend_begin(arena);
    slow_queue = runner->context->queue;
    cl.Finish = slow_finish;
    for (int run = 0; run < 1 + RUNS_PER_ROUND; run++)
        run_dense(arena, runner, 16);
    assert_int_equal(rows_on(arena, runner, 0), 4);
    assert_int_equal(rows_on(arena, runner, 1), 12);
    for (int run = 0; run < (1 + RUNS_PER_ROUND) * MAX_ROUNDS; run++)
        run_dense(arena, runner, 16);
    assert_true(json_bool(json_get(report_of(arena, runner, "shares"), "settled")));
}

/* ---- Which graphs may be split */

/* A graph of x[batch, 4, 4], whose nodes are lines of "output Op input,input {attributes}". */
static const char *graph_of(Arena *arena, const char *lines) {
    Text text = {.arena = arena};
    text_add(&text, GRAPH({"inputs": [{"name": "x", "shape": ["batch", 4, 4]}], "outputs": ["y"], "constants": [
        {"name": "zero", "dtype": "i64", "shape": [], "data": [0]},
        {"name": "one", "dtype": "i64", "shape": [], "data": [1]},
        {"name": "[0]", "dtype": "i64", "shape": [1], "data": [0]},
        {"name": "[-1]", "dtype": "i64", "shape": [1], "data": [-1]},
        {"name": "[-9]", "dtype": "i64", "shape": [1], "data": [-9]},
        {"name": "[1;2]", "dtype": "i64", "shape": [2], "data": [1, 2]},
        {"name": "[-1;4]", "dtype": "i64", "shape": [2], "data": [-1, 4]},
        {"name": "[2;-1]", "dtype": "i64", "shape": [2], "data": [2, -1]},
        {"name": "[1;-1;16]", "dtype": "i64", "shape": [3], "data": [1, -1, 16]},
        {"name": "pads", "dtype": "i64", "shape": [6], "data": [1, 0, 0, 0, 0, 0]},
        {"name": "w", "shape": [2, 4, 2], "data": [1, 0, 2, -1, 0, 1, 1, 1, 0, 2, -1, 0, 1, 1, 0, 3]}],) "\"nodes\": [");
        for (const char *line = lines; *line; line += strcspn(line, "\n"), line += *line == '\n') {
            char output[16], op[32], inputs[64], attrs[64] = "{}";
            assert_true(sscanf(arena_substring(arena, line, strcspn(line, "\n")), "%15s %31s %63s %63[^\n]",
                               output, op, inputs, attrs) >= 3);
            text_format(
                &text,
                "%s{\"name\": \"%s\", \"op\": \"%s\", \"outputs\": [\"%s\"], \"attrs\": %s, \"inputs\": [\"",
                line == lines ? "" : ",", output, op, output, attrs);
            for (const char *at = inputs; *at; at++)
                text_add(&text, *at == ',' ? "\", \"" : (char[]){*at, 0});
            text_add(&text, "\"]}");
        }
        text_add(&text, "]}");
        return text_string(&text);
}

static clf_runner *run_sample(Arena *arena, clf_context *context, const char *graph, int64_t rows) {
        clf_runner *runner = runner_on(arena, context, model_of(arena, graph), NULL);
        bind_input(runner, "x", CLF_F32, SHAPE(rows, 4, 4), sample_floats(arena, rows * 16));
        must(clf_runner_run(runner));
        return runner;
}

#define BATCH_SIZE "s Shape x\nn Gather s,zero\n"

ARENA_TEST(graphs_that_keep_rows_apart_agree_with_one_device) {
        static const char *const cases[] = {
            BATCH_SIZE "f Cast n {\"to\": 1}\ny Mul x,f",
            BATCH_SIZE "r Range zero,n,one\nf Cast r {\"to\": 1}\nu Unsqueeze f,[1;2]\ny Add x,u",
            "t Transpose x {\"perm\": [1, 0, 2]}\ny Relu t",
            "r Reshape x,[-1;4]\ny CumSum r,one",
            "c Conv x,w {\"pads\": [1, 0]}\ny Concat c,x {\"axis\": 1}",
            "t Transpose x {\"perm\": [0, 2, 1]}\nm MatMul x,t\nr ReduceMax m,[1;2]\ny Squeeze r",
            "t ReduceSum x,[0]\ns Shape t\no Sub s,one\ny Gather x,o {\"axis\": 2}",
            BATCH_SIZE
            "r Range zero,n,one\nf Reshape x,[-1;4]\nd Add r,r\nq Add d,d\ni Add q,one\ny Gather f,i",
            BATCH_SIZE "r Range zero,n,one\nf Reshape x,[-1;4]\nd Add r,r\nq Add d,d\nu Unsqueeze q,[-1]\ni "
                       "Add u,[1;2]\ny Gather f,i",
            "s Shape x\ny Cast s {\"to\": 1}",
        };
        clf_context *one = context_with(arena, SETTINGS("device", "0")), *both = context_with(arena, BOTH);
        for (int i = 0; i < COUNT_OF(cases); i++) {
            const char *graph = graph_of(arena, cases[i]);
            const clf_tensor *whole = output_of(run_sample(arena, one, graph, 3), "y");
            expect_output(run_sample(arena, both, graph, 3), "y", whole->shape, whole->data);
        }
}

ARENA_TEST(graphs_that_mix_rows_are_refused_with_the_node) {
        static const char *const cases[][2] = {
            {"m ReduceMean x,[0]\ny Sub x,m", "node \"m\" (ReduceMean): it reduces over the rows"},
            {"y Softmax x {\"axis\": 0}", "node \"y\" (Softmax): it reduces over"},
            {"y CumSum x,zero", "(CumSum): it sums over"},
            {"y Gather x,[0]", "(Gather): it picks among"},
            {BATCH_SIZE "l Sub n,one\nr Range zero,n,one\ni Sub l,r\ny Gather x,i",
             "(Gather): it picks among"},
            {"y Slice x,[-1],[-9],[0],[-1]", "(Slice): it picks among"},
            {"y Concat x,x {\"axis\": 0}", "(Concat): it adds rows"},
            {"y Pad x,pads", "(Pad): it adds rows"},
            {"t Transpose x {\"perm\": [1, 0, 2]}\ny Add x,t", "(Add): it pairs each row"},
            {"f Flatten x\ny Gemm f,f {\"transB\": 1}", "(Gemm): it pairs each row"},
            {"f Flatten x\ny Gemm f,f {\"transA\": 1}", "(Gemm): it sums over"},
            {"y Reshape x,[2;-1]", "(Reshape): it spreads the batch"},
            {"t Transpose x {\"perm\": [1, 0, 2]}\ny Reshape t,[-1;4]", "(Reshape): it interleaves"},
            {"r Reshape x,[1;-1;16]\nt Transpose r {\"perm\": [0, 2, 1]}\ny MaxPool t {\"kernel_shape\": "
             "[2]}",
             "(MaxPool): it slides a window"},
        };
        clf_context *both = context_with(arena, BOTH);
        for (int i = 0; i < COUNT_OF(cases); i++)
            assert_fails_with(STATUS_UNSUPPORTED, cases[i][1],
                              run_sample(arena, both, graph_of(arena, cases[i][0]), 4));
        assert_fails_with(
            STATUS_UNSUPPORTED, "no input has one",
            runner_on(arena, both, model_of(arena, CLF_SOURCE_DIR "/examples/attention.json"), NULL));
}

ARENA_TEST(a_fault_on_any_device_fails_one_run) {
        const char *graph = GRAPH({
            "inputs" :
                [ {"name" : "ids", "dtype" : "i32", "shape" : ["n"]}, {"name" : "add", "shape" : ["n"]} ],
            "constants" : [ {"name" : "table", "shape" : [3], "data" : [ 10, 20, 30 ]} ],
            "outputs" : ["y"],
            "nodes" : [
                {"op" : "Gather", "inputs" : [ "table", "ids" ], "outputs" : ["g"]},
                {"op" : "Add", "inputs" : [ "g", "add" ], "outputs" : ["y"]}
            ]
        });
        clf_runner *runner = runner_of(arena, graph, BOTH);
        int32_t ids[] = {3, 1, 0, 3};
        assert_refused(CLF_BAD_INPUT, "is not bound", clf_runner_run(runner));
        bind_input(runner, "ids", CLF_I32, SHAPE(4), ids);
        bind_input(runner, "add", CLF_F32, SHAPE(3), FLOATS(1, 2, 3));
        assert_refused(CLF_BAD_INPUT, "dimension \"n\" is 3", clf_runner_run(runner));
        bind_input(runner, "add", CLF_F32, SHAPE(4), FLOATS(1, 2, 3, 4));
        assert_refused(CLF_BAD_INPUT, "an index is outside", clf_runner_run(runner));
        ids[0] = ids[3] = 2;
        must(clf_runner_run(runner));
        expect_output(runner, "y", SHAPE(4), FLOATS(31, 22, 13, 34));
}

int main(void) {
        setenv("POCL_DEVICES", "pthread pthread", 0);
        split_clock = pretend_clock;
        const struct CMUnitTest tests[] = {
            cmocka_unit_test(shares_follow_speed_and_cover_the_batch),
            cmocka_unit_test(noise_moves_nothing_and_wild_swings_end),
            cmocka_unit_test(any_batch_gives_the_right_answer),
            cmocka_unit_test(the_slower_device_gets_fewer_rows_and_then_it_settles),
            cmocka_unit_test(graphs_that_keep_rows_apart_agree_with_one_device),
            cmocka_unit_test(graphs_that_mix_rows_are_refused_with_the_node),
            cmocka_unit_test(a_fault_on_any_device_fails_one_run),
            cmocka_unit_test(overrides_reach_every_device_and_hints_are_checked),
        };
        return cmocka_run_group_tests(tests, NULL, NULL);
}
