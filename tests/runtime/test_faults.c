/* Whatever fails on the way from a file to an answer, the error is clean and nothing is left behind. */
#include <stdlib.h>

#include "runtime/bundle/read.h"
#include "runtime/bundle/write.h"
#include "runtime/multi/split.h"
#include "runtime/runner/model.h"
#include "tests/runtime/ledger.h"
#include "tests/runtime/running.h"
#include "tests/support/scratch.h"

/* It has weights, intermediates, a gather's faults, and an output that is worth pinned memory. */
static const char graph[] = GRAPH({
    "inputs" : [ {"name" : "ids", "dtype" : "i32", "shape" : ["batch"]} ],
    "outputs" : [ "y", "wide" ],
    "constants" : [
        {"name" : "table", "shape" : [ 2, 4 ], "data" : [ 1, 2, 3, 4, -4, 3, -2, 1 ]},
        {"name" : "w", "shape" : [ 4, 4 ], "data" : [ 0, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0, 2, 0, 0, 1, 0 ]},
        {"name" : "copies", "dtype" : "i64", "shape" : [3], "data" : [ 2048, 1, 1 ]}
    ],
    "nodes" : [
        {"op" : "Gather", "inputs" : [ "table", "ids" ], "outputs" : ["rows"]},
        {"op" : "MatMul", "inputs" : [ "rows", "w" ], "outputs" : ["y"]},
        {"op" : "Expand", "inputs" : [ "y", "copies" ], "outputs" : ["wide"]}
    ]
});

static int32_t ids[] = {1, 0};

/* What a test does again and again, with another call failing each time. */
typedef struct Journey {
    const char *model;
    clf_options *options;
    clf_context *context; /* NULL if the journey makes its own. */
    clf_runner *runner;   /* As far as it got. */
} Journey;

static void expect_answer(clf_runner *runner) {
    expect_output(runner, "y", SHAPE(2, 4), FLOATS(3, -4, 1, -4, 2, 1, 4, 6));
}

static void use(clf_runner *runner) {
    bind_input(runner, "ids", CLF_I32, SHAPE(2), ids);
    must(clf_runner_prepare(runner, NULL, NULL));
    must(clf_runner_run(runner));
    expect_answer(runner);
    must(clf_runner_start(runner, 0, NULL, NULL));
    must(clf_runner_wait(runner));
    expect_answer(runner);
    must(clf_runner_report(runner, "profile", &(const char *){NULL}));
    must(clf_runner_report(runner, "plan", &(const char *){NULL}));
}

static void travel(Arena *arena, Journey *journey) {
    clf_context *context = journey->context ? journey->context : context_with(arena, NULL);
    journey->runner = runner_on(arena, context, model_of(arena, journey->model), journey->options);
    use(journey->runner);
}

/* `left` is one of the ledger's countdowns. */
static void fail_each_turn(Arena *arena, Journey *journey, int *left, Status expected) {
    Arena *trip = arena_child(arena);
    travel(trip, journey); /* The context keeps the program, and its second queue. */
    arena_release(trip);
    Holdings before = holdings;
    int turn = 0;
    for (bool came = true; came;) {
        journey->runner = NULL;
        Status status;
        *left = ++turn;
        CATCH(status, travel(trip, journey));
        came = *left == 0;
        *left = 0;
        if (status != (came ? expected : STATUS_OK))
            fail(STATUS_BAD_INPUT, "turn %d gave status %d: %s", turn, status, last_error());
        if (journey->runner)
            use(journey->runner);
        arena_release(trip);
        assert_int_equal(holdings.blocks, before.blocks);
        assert_int_equal(holdings.objects, before.objects);
    }
    assert_true(turn > 20);
}

static void fail_everything(Arena *arena, const char *model, const char *const *settings) {
    Journey journey = {model, options_with(arena, settings), context_with(arena, settings)};
    fail_each_turn(arena, &journey, &allocations_left, STATUS_OUT_OF_MEMORY);
    fail_each_turn(arena, &journey, &calls_left, STATUS_DEVICE_FAILED);
}

ARENA_TEST(each_step_of_a_model_may_fail) {
    ledger_open(arena);
    PRETEND(arena, CL_DEVICE_HOST_UNIFIED_MEMORY, cl_bool, CL_FALSE);
    fail_everything(arena, graph, SETTINGS("fusion", "none", "target", "mobile"));
}

ARENA_TEST(each_step_of_a_bundle_may_fail) {
    const char *folder = scratch_folder(arena);
    bundle_write(arena, &(Export){model_of(arena, graph)->model, &(Options){0}, &(Tensor){I32, SHAPE(2)},
                                  context_with(arena, NULL), folder});
    ledger_open(arena);
    fail_everything(arena, folder, NULL);
}

/* Shares that moved would leave the context another program. */
static double stopped_clock(void) {
    return 0;
}

ARENA_TEST(each_step_on_two_devices_may_fail) {
    ledger_open(arena);
    split_clock = stopped_clock;
    fail_everything(arena, graph, SETTINGS("device", "0,1"));
}

/* What the others leave out: making the context, and the first build on it. */
ARENA_TEST(each_call_of_a_cold_start_may_fail) {
    ledger_open(arena);
    fail_each_turn(arena, &(Journey){graph}, &calls_left, STATUS_DEVICE_FAILED);
}

/* ---- Beside running */

typedef struct Errand {
    clf_runner *runner;
    clf_context *context;
    const char *folder;
} Errand;

static void verify(Arena *arena, const Errand *errand) {
    assert_true(json_bool(json_get(report_of(arena, errand->runner, "verify"), "ok")));
}

static void export(Arena *arena, const Errand *errand) {
    bundle_write(arena, &(Export){errand->runner->job.model, &(Options){.target = "fpga"},
                                  &(Tensor){I32, SHAPE(2)}, NULL, errand->folder});
    bundle_read(arena, errand->folder, NULL);
}

static void adopt(Arena *arena, const Errand *errand) {
    clf_context *context = NULL;
    must(clf_context_adopt(errand->context->queue, NULL, &context));
    arena_defer(arena, release_context, context);
}

static void fail_errand(Arena *arena, void (*work)(Arena *, const Errand *), int *left) {
    ledger_open(arena);
    Errand errand = {NULL, context_with(arena, NULL), scratch_folder(arena)};
    errand.runner = runner_on(arena, errand.context, model_of(arena, graph), NULL);
    Arena *trip = arena_child(arena);
    use(errand.runner);
    work(trip, &errand);
    use(errand.runner);
    arena_release(trip);
    Holdings before = holdings;
    int turn = 0;
    for (bool came = true; came;) {
        Status status;
        *left = ++turn;
        CATCH(status, work(trip, &errand));
        came = *left == 0;
        *left = 0;
        assert_int_equal(status, !came                 ? STATUS_OK
                                 : left == &calls_left ? STATUS_DEVICE_FAILED
                                                       : STATUS_OUT_OF_MEMORY);
        use(errand.runner);
        arena_release(trip);
        assert_int_equal(holdings.blocks, before.blocks);
        assert_int_equal(holdings.objects, before.objects);
    }
    assert_true(turn > 1);
}

ARENA_TEST(each_step_of_verifying_exporting_and_adopting_may_fail) {
    void (*const errands[])(Arena *, const Errand *) = {verify, adopt, export};
    Arena *own = arena_child(arena);
    for (int i = 0; i < COUNT_OF(errands); i++) {
        fail_errand(own, errands[i], &allocations_left);
        arena_release(own);
        if (errands[i] != export)
            fail_errand(own, errands[i], &calls_left);
        arena_release(own);
    }
}

/* ---- Long lives */

ARENA_TEST(memory_is_flat_over_many_runs) {
    ledger_open(arena);
    clf_runner *runner = runner_of(arena, graph, SETTINGS("device", "0"));
    use(runner);
    Holdings before = holdings;
    for (int run = 0; run < 100000; run++)
        must(clf_runner_run(runner));
    for (int run = 0; run < 100; run++)
        use(runner);
    assert_int_equal(holdings.blocks, before.blocks);
    assert_int_equal(holdings.objects, before.objects);
}

ARENA_TEST(memory_is_flat_over_many_shapes) {
    enum { SHAPES = 1000, EARLY = 200 };
    float *x = sample_floats(arena, 3 * SHAPES), *y = dense_answer(arena, x, SHAPES);
    ledger_open(arena);
    clf_runner *runner = runner_of(arena, DENSE_PATH, SETTINGS("device", "0"));
    Holdings early = {0};
    for (int count = 0; count < SHAPES; count++) {
        int rows = 1 + count * 377 % SHAPES; /* Each once, large and small mixed. */
        bind_input(runner, "x", CLF_F32, SHAPE(rows, 3), x);
        must(clf_runner_run(runner));
        expect_output(runner, "y", SHAPE(rows, 2), y);
        early = count == EARLY ? holdings : early;
    }
    assert_in_range(holdings.bytes, 0, early.bytes + early.bytes / 10);
    assert_in_range(holdings.objects, 0, early.objects + MAX_IDLE_PROGRAMS);
}

int main(void) {
    setenv("POCL_DEVICES", "pthread pthread", 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_step_of_a_model_may_fail),
        cmocka_unit_test(each_step_of_a_bundle_may_fail),
        cmocka_unit_test(each_step_on_two_devices_may_fail),
        cmocka_unit_test(each_call_of_a_cold_start_may_fail),
        cmocka_unit_test(each_step_of_verifying_exporting_and_adopting_may_fail),
        cmocka_unit_test(memory_is_flat_over_many_runs),
        cmocka_unit_test(memory_is_flat_over_many_shapes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
