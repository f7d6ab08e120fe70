/* Subgraphs, and models that the host runs in steps. */
#include <stdlib.h>

#include "runtime/flow/export.h"
#include "runtime/runner/model.h"
#include "tests/runtime/running.h"
#include "tests/support/pretend.h"
#include "tests/support/scratch.h"

#define HALVING CLF_SOURCE_DIR "/examples/halving.json"
#define HOSTED(name) (CLF_SOURCE_DIR "/tests/graphs/hosted/" name ".json")
#define SCALAR ((Shape){0})

static int builds;

static cl_int CL_API_CALL count_build(cl_program program, cl_uint count, const cl_device_id *devices,
                                      const char *options, void(CL_CALLBACK *notify)(cl_program, void *),
                                      void *user) {
    builds++;
    return real_cl.BuildProgram(program, count, devices, options, notify, user);
}

static void count_builds(Arena *arena) {
    pretend_begin(arena);
    cl.BuildProgram = count_build;
    builds = 0;
}

/* Of `length` values, the first `positive` are 8, and the others are negative. The limit allows three
 * halvings. */
static void run_halving(Arena *arena, clf_runner *runner, int length, int positive) {
    float *x = NEW_N(arena, float, length), *y = NEW_N(arena, float, length), sum = (float)positive;
    for (int i = 0; i < length; i++) {
        x[i] = i < positive ? 8 : -1;
        y[i] = 1;
    }
    bind_input(runner, "x", CLF_F32, SHAPE(length), x);
    bind_input(runner, "limit", CLF_F32, SCALAR, arena_copy(arena, &sum, sizeof sum));
    must(clf_runner_run(runner));
    expect_output(runner, "y", SHAPE(positive), y);
    expect_output(runner, "sums", SHAPE(positive ? 3 : 1), FLOATS(4 * sum, 2 * sum, sum));
}

ARENA_TEST(what_is_known_or_cheap_stays_in_one_plan) {
    clf_runner *runner = runner_of(arena, CLF_SOURCE_DIR "/tests/graphs/subgraphs_inlined.json", NULL);
    bool flag = true;
    bind_input(runner, "x", CLF_F32, SHAPE(3), FLOATS(1, 2, 3));
    bind_input(runner, "rows", CLF_F32, SHAPE(2, 3), FLOATS(1, 1, 1, 2, 3, 4));
    bind_input(runner, "flag", CLF_BOOL, SCALAR, &flag);
    must(clf_runner_run(runner));
    expect_output(runner, "y", SHAPE(3), FLOATS(-8, -13, -18));
    flag = false;
    must(clf_runner_run(runner));
    expect_output(runner, "y", SHAPE(3), FLOATS(8, 26, 54));
    assert_null(json_find(report_of(arena, runner, "plan"), "steps").item);
}

ARENA_TEST(a_branch_in_a_loop_changes_a_length) {
    clf_runner *runner = runner_of(arena, HOSTED("branch_in_loop"), NULL);
    int64_t trips = 3;
    bind_input(runner, "x", CLF_F32, SHAPE(2), FLOATS(1, 2));
    bind_input(runner, "trips", CLF_I64, SCALAR, &trips);
    must(clf_runner_run(runner));
    expect_output(runner, "y", SHAPE(8), FLOATS(-1, -2, -1, -2, -1, -2, -1, -2));
    trips = 0;
    must(clf_runner_run(runner));
    expect_output(runner, "y", SHAPE(2), FLOATS(1, 2));
}

ARENA_TEST(a_scan_follows_its_axes_and_directions) {
    clf_runner *runner = runner_of(arena, HOSTED("scan_backwards"), NULL);
    bind_input(runner, "start", CLF_F32, SHAPE(2), FLOATS(100, 200));
    bind_input(runner, "x", CLF_F32, SHAPE(2, 3), FLOATS(1, 2, 3, 4, 5, 6));
    must(clf_runner_run(runner));
    expect_output(runner, "total", SHAPE(2), FLOATS(106, 215));
    expect_output(runner, "y", SHAPE(2, 3), FLOATS(106, 105, 103, 215, 211, 206));
}

ARENA_TEST(new_counts_compile_nothing) {
    clf_runner *runner = runner_of(arena, HALVING, NULL);
    count_builds(arena);
    run_halving(arena, runner, 9, 4);
    run_halving(arena, runner, 7, 5);
    assert_true(builds > 0);
    builds = 0;
    for (int i = 1; i <= 10; i++)
        run_halving(arena, runner, 30 * i + 1, i * i);
    run_halving(arena, runner, 5, 0);
    assert_int_equal(builds, 0);
}

ARENA_TEST(new_computed_lengths_compile_nothing) {
    clf_runner *runner = runner_of(arena, HOSTED("computed_range"), NULL);
    count_builds(arena);
    for (int length = 1; length <= 10; length++) {
        float x[10], y[30];
        for (int i = 0; i < 3 * length; i++) {
            x[i / 3] = 3;
            y[i] = (float)(3 * length + i);
        }
        bind_input(runner, "x", CLF_F32, SHAPE(length), x);
        must(clf_runner_run(runner));
        expect_output(runner, "y", SHAPE(3 * length), y);
        assert_int_equal(builds > 0, length == 1);
        builds = 0;
    }
}

/* ---- Cancelling. The hooks stand in for another thread, at a point that is the same in every run. */

enum { LATE_WAIT = 50 };
static clf_runner *endless;
static int waits;

static cl_int CL_API_CALL cancel_late(cl_command_queue queue) {
    if (++waits == LATE_WAIT)
        clf_runner_cancel(endless);
    return real_cl.Finish(queue);
}

static void *cancel_at_allocation(size_t count, size_t size) {
    allocations_recover();
    clf_runner_cancel(endless);
    return calloc(count, size);
}

static void start_endless(Arena *arena, const char *graph) {
    endless = runner_of(arena, graph, NULL);
    pretend_begin(arena);
    cl.Finish = cancel_late;
    waits = 0;
}

ARENA_TEST(a_loop_can_be_cancelled) {
    start_endless(arena, HALVING);
    bind_input(endless, "x", CLF_F32, SHAPE(2), FLOATS(1, 2));
    bind_input(endless, "limit", CLF_F32, SCALAR, FLOATS(-1));
    must(clf_runner_prepare(endless, NULL, NULL));
    assert_refused(CLF_CANCELLED, "(Loop): the run was cancelled", clf_runner_run(endless));
    assert_in_range(waits, LATE_WAIT, LATE_WAIT + 3);
    clf_runner_cancel(endless); /* No run is under way. */
    run_halving(arena, endless, 9, 4);
}

/* This run starts as one plan, and starts again once the Loop has proved too long to unroll. */
ARENA_TEST(a_cancel_during_planning_is_kept) {
    start_endless(arena, GRAPH({
                      "inputs" : [ {"name" : "x", "shape" : [2]} ],
                      "nodes" : [ {
                          "op" : "Loop",
                          "inputs" : [ "", "", "x" ],
                          "outputs" : ["y"],
                          "attrs" : {
                              "body" : {
                                  "inputs" : [ "i", "going", "old" ],
                                  "nodes" : [ {"op" : "Neg", "inputs" : ["old"], "outputs" : ["new"]} ],
                                  "outputs" : [ "going", "new" ]
                              }
                          }
                      } ],
                      "outputs" : ["y"]
                  }));
    bind_input(endless, "x", CLF_F32, SHAPE(2), FLOATS(1, 2));
    arena_source = cancel_at_allocation;
    assert_refused(CLF_CANCELLED, "cancelled", clf_runner_run(endless));
    assert_true(waits < LATE_WAIT);
}

/* ---- Refusals */

/* Ifs inside one another, around a node of this operator. Each else_branch has the operator `other`. */
static const char *nested_ifs(Arena *arena, int depth, const char *op, const char *other) {
    const char *node = arena_format(arena, "{'op': '%s', 'inputs': ['x'], 'outputs': ['y0']}", op);
    for (int i = 0; i < depth; i++)
        node = arena_format(arena,
                            "{'op': 'If', 'inputs': ['flag'], 'outputs': ['y%d'], 'attrs': {"
                            "'then_branch': {'nodes': [%s], 'outputs': ['y%d']}, 'else_branch': {'nodes': "
                            "[{'op': '%s', 'inputs': ['x'], 'outputs': ['z']}], 'outputs': ['z']}}}",
                            i + 1, node, i, other);
    const char *graph =
        arena_format(arena,
                     "{'inputs': [{'name': 'x', 'shape': [2]}, {'name': 'flag', 'dtype': 'bool', "
                     "'shape': []}], 'nodes': [%s], 'outputs': ['y%d']}",
                     node, depth);
    return (const char *)quoted(arena, graph).data;
}

ARENA_TEST(nesting_past_the_limit_is_refused_as_it_loads) {
    clf_runner *deepest = runner_of(arena, nested_ifs(arena, MAX_GRAPH_DEPTH, "Neg", "Abs"), NULL);
    assert_int_equal(json_integer(json_get(report_of(arena, deepest, "plan"), "launches"), 0, 100), 1);
    assert_fails_with(STATUS_BAD_INPUT, "nested deeper than the limit of 20",
                      model_of(arena, nested_ifs(arena, MAX_GRAPH_DEPTH + 1, "Neg", "Abs")));
}

ARENA_TEST(a_refusal_lists_what_subgraphs_lack) {
    assert_fails_with(STATUS_UNSUPPORTED, "2 problems",
                      runner_of(arena, nested_ifs(arena, 2, "StringSplit", "my.Own"), NULL));
    assert_holds(last_error(), "then_branch: node 0 (StringSplit): unsupported operator");
    assert_holds(last_error(),
                 "else_branch: node 0 (my.Own): unsupported operator \"my.Own\" (and in 1 more node)");
}

/* ---- Bundles */

ARENA_TEST(its_bundle_runs_with_no_compiler) {
    Options options = {0};
    const char *folder = scratch_folder(arena);
    export_model(arena,
                 &(Export){model_of(arena, HALVING)->model, &options,
                           (Tensor[]){{F32, SHAPE(UNKNOWN_DIM)}, {F32}}, context_with(arena, NULL), folder});
    PRETEND(arena, CL_DEVICE_COMPILER_AVAILABLE, cl_bool, CL_FALSE);
    cl.CreateProgramWithSource = NULL;
    clf_runner *runner = runner_of(arena, folder, NULL);
    run_halving(arena, runner, 9, 4);
    run_halving(arena, runner, 300, 77);
    assert_true(json_bool(json_get(report_of(arena, runner, "verify"), "ok")));
    run_halving(arena, runner, 9, 0);
    pretend_text(arena, CL_DRIVER_VERSION, "newer");
    assert_fails_with(STATUS_STALE, "another device or driver",
                      run_halving(arena, runner_of(arena, folder, NULL), 9, 4));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_known_or_cheap_stays_in_one_plan),
        cmocka_unit_test(a_branch_in_a_loop_changes_a_length),
        cmocka_unit_test(a_scan_follows_its_axes_and_directions),
        cmocka_unit_test(new_counts_compile_nothing),
        cmocka_unit_test(new_computed_lengths_compile_nothing),
        cmocka_unit_test(a_loop_can_be_cancelled),
        cmocka_unit_test(a_cancel_during_planning_is_kept),
        cmocka_unit_test(nesting_past_the_limit_is_refused_as_it_loads),
        cmocka_unit_test(a_refusal_lists_what_subgraphs_lack),
        cmocka_unit_test(its_bundle_runs_with_no_compiler),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
