/* What hints do to a plan, and what its report says of them. tests/graphs/hints.json checks the values. */
#include "tests/support/fixture.h"

#include <string.h>

#include "runtime/report/plan.h"
#include "tests/support/differential.h"

/* Three products, each with an activation. The last reads all rows of the one before. */
static const Planned *plan_with(Arena *arena, const char *level, const char *hints) {
    const char *graph = arena_format(
        arena,
        "{'metadata': {'options': {'precision': 'f16', 'hint': [%s]}}, 'outputs': ['y'],"
        " 'inputs': [{'name': 'x', 'shape': [1024, 32]}],"
        " 'constants': [{'name': 'w', 'shape': [32, 32], 'random': {'seed': 1, 'low': -1, 'high': 1}},"
        "               {'name': 'w2', 'shape': [32, 32], 'random': {'seed': 2, 'low': -1, 'high': 1}}],"
        " 'nodes': [{'op': 'MatMul', 'name': 'block/first', 'inputs': ['x', 'w'], 'outputs': ['a']},"
        "           {'op': 'Relu', 'name': 'block/relu', 'inputs': ['a'], 'outputs': ['b']},"
        "           {'op': 'MatMul', 'name': 'block/second', 'inputs': ['b', 'w2'], 'outputs': ['c']},"
        "           {'op': 'Abs', 'inputs': ['c'], 'outputs': ['d']},"
        "           {'op': 'Gemm', 'inputs': ['d', 'd'], 'outputs': ['e'], 'attrs': {'transB': 1}},"
        "           {'op': 'Neg', 'inputs': ['e'], 'outputs': ['y']}]}",
        hints);
    Sample sample = sample_parse(arena, "hinted", (const char *)quoted(arena, graph).data);
    return sample_plan(arena, &sample, &(Setting){"gpu", level});
}

static int launches(Arena *arena, const char *level, const char *hints) {
    return plan_with(arena, level, hints)->plan->kernels.count;
}

static int count_buffers(const Planned *planned, BufferKind kind, DType dtype) {
    int count = 0;
    EACH(Buffer *, buffer, planned->plan->buffers)
        count += (*buffer)->kind == kind && (*buffer)->dtype == dtype;
    return count;
}

ARENA_TEST(a_region_takes_its_own_level) {
    assert_int_equal(launches(arena, "none", ""), 6);
    assert_int_equal(launches(arena, "none", "'max=block/*'"), 4);
    assert_int_equal(launches(arena, "none", "'max=block/*', 'max=Abs#3'"), 3);
    assert_int_equal(launches(arena, "none", "'max=block/*', 'none=b'"), 6);
    assert_int_equal(launches(arena, "max", ""), 2);
    assert_int_equal(launches(arena, "max", "'none=y'"), 3);
}

ARENA_TEST(a_node_at_none_is_neither_folded_into_nor_part_of_an_attention) {
    const char *graph =
        "{'inputs': [{'name': 'x', 'shape': [8, 8]}], 'outputs': ['y'],"
        " 'constants': [{'name': 'w', 'shape': [8, 8], 'random': {'seed': 1}},"
        "               {'name': 'half', 'shape': [], 'data': [0.5]}],"
        " 'nodes': [{'op': 'MatMul', 'inputs': ['x', 'w'], 'outputs': ['a']},"
        "           {'op': 'Mul', 'inputs': ['a', 'half'], 'outputs': ['b']},"
        "           {'op': 'MatMul', 'inputs': ['b', 'x'], 'outputs': ['c']},"
        "           {'op': 'Softmax', 'inputs': ['c'], 'outputs': ['d']},"
        "           {'op': 'MatMul', 'inputs': ['d', 'x'], 'outputs': ['y']}], 'metadata': {}";
    for (int is_hinted = 0; is_hinted < 2; is_hinted++) {
        const char *text = arena_format(arena, "%s, 'hints': [%s]}", graph,
                                        is_hinted ? "{'kind': 'none', 'names': ['a', 'd']}" : "");
        Sample sample = sample_parse(arena, "hinted", (const char *)quoted(arena, text).data);
        const char *report =
            report_planned(arena, sample_plan(arena, &sample, &(Setting){"cpu", "max"}), NULL, false);
        assert_int_equal(!strstr(report, "\"name\": \"fold\""), is_hinted);
        assert_int_equal(!strstr(report, "\"name\": \"attention\""), is_hinted);
    }
}

ARENA_TEST(a_tensor_stays_in_memory) {
    assert_int_equal(count_buffers(plan_with(arena, "max", ""), BUFFER_TEMPORARY, F16), 1);
    const Planned *planned = plan_with(arena, "max", "'store=a', 'store=b'");
    assert_int_equal(count_buffers(planned, BUFFER_TEMPORARY, F16), 3);
    assert_holds(report_planned(arena, planned, NULL, false), "\"name\": \"a\", \"not_followed\": null");
}

ARENA_TEST(a_node_keeps_floats) {
    const Planned *plain = plan_with(arena, "none", "");
    assert_int_equal(count_buffers(plain, BUFFER_WEIGHT, F16), 2);
    const Planned *planned = plan_with(arena, "none", "'f32=block/second'");
    assert_int_equal(count_buffers(planned, BUFFER_WEIGHT, F16), 1);
    EACH(Buffer *, buffer, planned->plan->buffers) {
        const char *name = (*buffer)->kind == BUFFER_TEMPORARY
                               ? planned->job->model->values.items[(*buffer)->prim->value].name
                               : "";
        if (*name == 'b' || *name == 'c')
            assert_int_equal((*buffer)->dtype, F32);
    }
    assert_int_equal(count_buffers(plain, BUFFER_TEMPORARY, F32), 0);
    assert_true(count_buffers(planned, BUFFER_TEMPORARY, F32) >= 2);
}

ARENA_TEST(the_report_says_why_a_hint_was_not_followed) {
    const char *report = report_planned(arena, plan_with(arena, "auto", "'max=*', 'store=w'"), NULL, false);
    assert_holds(report, "Abs#3 and Gemm#4 are in different kernels: ");
    assert_holds(report, "is a constant, which the host computes");
}

ARENA_TEST(a_wrong_hint_is_refused) {
    assert_fails_with(STATUS_BAD_INPUT, "did you mean \"block/relu\"?",
                      plan_with(arena, "auto", "'max=block/rleu'"));
    assert_fails_with(STATUS_BAD_INPUT, "names no tensor", plan_with(arena, "auto", "'store=block/relu'"));
    assert_fails_with(STATUS_BAD_INPUT, "none, auto, max, f32 or store", plan_with(arena, "auto", "'f16=a'"));
    assert_fails_with(STATUS_BAD_INPUT, "KIND=NAME", plan_with(arena, "auto", "'max'"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_region_takes_its_own_level),
        cmocka_unit_test(a_node_at_none_is_neither_folded_into_nor_part_of_an_attention),
        cmocka_unit_test(a_tensor_stays_in_memory),
        cmocka_unit_test(a_node_keeps_floats),
        cmocka_unit_test(the_report_says_why_a_hint_was_not_followed),
        cmocka_unit_test(a_wrong_hint_is_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
