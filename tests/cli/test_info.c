/* `clfuse info`, always with no driver. */
#include "tests/cli/invoke.h"

#define INFO(...) ended(invoke(arena, hide_drivers, WORDS(CLF_COMMAND, "info", __VA_ARGS__)), EXIT_DONE)

static const char *graph_file(Arena *arena, const char *text) {
    return write_file(arena, "m.json", (const char *)quoted(arena, text).data);
}

static void assert_member(Arena *arena, Json report, const char *key, const char *expected) {
    assert_string_equal(json_text(arena, json_get(report, key)), quoted(arena, expected).data);
}

ARENA_TEST(it_lists_ports_axes_and_size) {
    const char *model = graph_file(
        arena,
        "{'inputs': [{'name': 'x', 'shape': ['batch', null, 2]}, {'name': 'z', 'shape': ['batch', 1, 1]}],"
        "'constants': [{'name': 'w', 'shape': [2], 'data': [1, 2]}], 'outputs': ['y'],"
        "'nodes': [{'op': 'Sum', 'inputs': ['x', 'z', 'w'], 'outputs': ['y']}]}");
    Json report = parse_report(arena, INFO(model, "--json"));
    assert_member(arena, report, "inputs",
                  "[{'name':'x','dtype':'f32','shape':['batch',null,2]},"
                  "{'name':'z','dtype':'f32','shape':['batch',1,1]}]");
    assert_member(arena, report, "outputs", "[{'name':'y','dtype':null,'shape':null}]");
    assert_member(arena, report, "free_axes", "['batch','x[1]']");
    assert_member(arena, report, "unsupported", "[]");
    assert_int_equal(integer_at(report, "nodes"), 1);
    assert_int_equal(integer_at(report, "weight_bytes"), 8);
    assert_false(has(report, "not_planned"));
    const char *text = INFO(model);
    assert_holds(text, "x  f32  [batch, ?, 2]");
    assert_holds(text, "All of it is supported.");
}

ARENA_TEST(it_lists_each_unsupported_cause_once) {
    const char *model =
        graph_file(arena, "{'inputs': [{'name': 'x', 'shape': [2]}], 'outputs': ['y'], 'nodes': ["
                          "{'op': 'Relu', 'inputs': ['x'], 'outputs': ['a']},"
                          "{'op': 'my.Op', 'inputs': ['a'], 'outputs': ['b']},"
                          "{'op': 'my.Op', 'inputs': ['b'], 'outputs': ['c']},"
                          "{'op': 'Relu', 'inputs': ['c'], 'outputs': ['y'], 'attrs': {'k': 1}}]}");
    JsonList problems = items_at(arena, parse_report(arena, INFO(model, "--json")), "unsupported");
    assert_int_equal(problems.count, 2);
    assert_string_equal(string_at(problems.items[0], "node"), "node 1 (my.Op)");
    assert_int_equal(integer_at(problems.items[0], "count"), 2);
    assert_holds(string_at(problems.items[1], "cause"), "attribute \"k\"");
    assert_holds(INFO(model), "unsupported operator \"my.Op\" (and in 1 more node)");
    assert_holds(INFO(model, "--outputs", "a"), "All of it is supported.");
}

ARENA_TEST(a_trial_plan_judges_the_operands) {
    const char *model =
        graph_file(arena, "{'inputs': [{'name': 'x', 'dtype': 'bool', 'shape': [2]}], 'outputs': ['y'],"
                          "'nodes': [{'op': 'Softmax', 'inputs': ['x'], 'outputs': ['y']}]}");
    assert_holds(INFO(model), "is bool, which this operator does not take");

    model = graph_file(arena, "{'inputs': [{'name': 'x', 'shape': ['n']}], 'outputs': ['y'],"
                              "'constants': [{'name': 'w', 'shape': [3], 'data': [1, 2, 3]}],"
                              "'nodes': [{'op': 'MatMul', 'inputs': ['x', 'w'], 'outputs': ['y']}]}");
    assert_holds(INFO(model, "--dim", "n=2"), "could not be planned: node 0 (MatMul)");
    assert_holds(INFO(model, "--dim", "n=3"), "All of it is supported.");
}

ARENA_TEST(bad_usage_is_an_error) {
    assert_bad_input("absent.npy", "info", EXAMPLE("dense"), "-i", "absent.npy");
    assert_bad_input("did you mean \"batch\"", "info", EXAMPLE("dense"), "--dim", "bacth=2");
}

ARENA_TEST(names_cannot_reach_the_terminal) {
    assert_null(strchr(INFO(write_file(arena, "m.json", AWKWARD_GRAPH)), '\x1b'));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_lists_ports_axes_and_size),
        cmocka_unit_test(it_lists_each_unsupported_cause_once),
        cmocka_unit_test(a_trial_plan_judges_the_operands),
        cmocka_unit_test(bad_usage_is_an_error),
        cmocka_unit_test(names_cannot_reach_the_terminal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
