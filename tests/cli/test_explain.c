#include "tests/cli/invoke.h"

ARENA_TEST(a_target_needs_no_driver) {
    Outcome outcome = invoke(arena, hide_drivers,
                             WORDS(CLF_COMMAND, "explain", EXAMPLE("layer_norm"), "--dim", "tokens=64",
                                   "--target", "gpu", "--json"));
    Json plan = parse_report(arena, ended(outcome, EXIT_DONE)), unfused = json_get(plan, "unfused");
    assert_string_equal(string_at(plan, "target"), "gpu");
    assert_int_equal(integer_at(plan, "launches"), 1);
    assert_int_equal(integer_at(unfused, "launches"), 10);
    assert_true(real_at(plan, "bytes") < real_at(unfused, "bytes"));
}

ARENA_TEST(free_axes_are_shown_by_name_unless_they_are_pinned) {
    const char *text =
        ended(CLFUSE("explain", EXAMPLE("dense"), "--target", "cpu", "--dim", "batch=2:8:64"), EXIT_DONE);
    assert_holds(text, "output y: [batch, 2]");
    assert_holds(text, "batch is free from 2 to 64, typically 8");
    Json plan = CLFUSE_JSON("explain", EXAMPLE("dense"));
    Json input = json_first(json_get(plan, "inputs"), JSON_ARRAY);
    assert_string_equal(json_text(arena, json_get(input, "shape")), "[1,3]");
    assert_string_equal(json_text(arena, json_get(input, "extents")), "[\"batch\",\"3\"]");
    plan = CLFUSE_JSON("explain", EXAMPLE("dense"), "--dim", "x[0]=5");
    assert_int_equal(json_count(json_get(plan, "dimensions")), 0);
    assert_bad_input("LOW <= TYPICAL <= HIGH", "explain", EXAMPLE("dense"), "--dim", "batch=4:2:8");
}

ARENA_TEST(only_json_gives_the_guards_on_very_large_sizes) {
    const char *text = ended(CLFUSE("explain", EXAMPLE("layer_norm"), "--target", "cpu"), EXIT_DONE);
    assert_holds(text, "guards: skip[0] == x[0]; and ");
    assert_null(strstr(text, "<= 2147483647"));
    Json plan = CLFUSE_JSON("explain", EXAMPLE("layer_norm"), "--target", "cpu");
    assert_holds(json_text(arena, json_get(plan, "guards")), "768*tokens <= 2147483647");
}

ARENA_TEST(a_block_that_follows_the_shape_is_shown_by_its_largest_size) {
    assert_holds(
        ended(CLFUSE("explain", EXAMPLE("layer_norm"), "--target", "cpu", "--dim", "tokens=1:100:512"),
              EXIT_DONE),
        "tokens rows in blocks of at most ");
}

ARENA_TEST(a_node_that_pins_an_extent_is_named) {
    Bytes graph = quoted(
        arena,
        "{'inputs': [{'name': 'x', 'shape': ['rows', 'scores', 2, 2]}], 'outputs': ['y'], 'constants': ["
        "{'name': 'w', 'shape': [7], 'random': {'seed': 1}}], 'nodes': [{'op': 'GroupNormalization', 'name': "
        "'norm',"
        "'inputs': ['x', 'w', 'w'], 'outputs': ['y'], 'attrs': {'num_groups': 1}}]}");
    const char *path = write_file(arena, "top.json", (const char *)graph.data);
    Json plan = CLFUSE_JSON("explain", path, "--target", "cpu", "--dim", "scores=2:7:9");
    assert_string_equal(json_text(arena, json_get(plan, "pinned")),
                        "[{\"condition\":\"scores == 7\",\"node\":\"norm\"}]");
    const char *text = ended(CLFUSE("explain", path, "--target", "cpu", "--dim", "scores=2:7:9"), EXIT_DONE);
    assert_holds(text, "pinned by norm: scores == 7");
    assert_holds(text, "rows is free");
    assert_int_equal(json_count(json_get(CLFUSE_JSON("explain", EXAMPLE("dense")), "pinned")), 0);
}

ARENA_TEST(every_kernel_and_reason_is_shown) {
    Json plan =
        CLFUSE_JSON("explain", EXAMPLE("dense"), "--disable-rule", "epilogue", "--disable-rule", "stage");
    const char *text =
        ended(CLFUSE("explain", EXAMPLE("dense"), "--disable-rule", "epilogue", "--disable-rule", "stage"),
              EXIT_DONE);
    assert_true(json_count(json_get(plan, "edges")) > 0);
    JSON_EACH(kernel, json_get(plan, "kernels"))
        assert_holds(text, names_text(arena, json_get(kernel, "labels"), 3));
    assert_holds(text, "not fused");
    assert_holds(text, "memory traffic");
    assert_null(strstr(text, "__kernel"));
    assert_holds(ended(CLFUSE("explain", EXAMPLE("dense"), "--source", "--kernel", "0"), EXIT_DONE),
                 "__kernel");
    assert_bad_input("from 0 to 0", "explain", EXAMPLE("dense"), "--kernel", "1");
}

static int occurrences(const char *text, const char *part) {
    int count = 0;
    for (const char *at = strstr(text, part); at; at = strstr(at + 1, part))
        count++;
    return count;
}

ARENA_TEST(declined_siblings_and_packs_are_shown_once) {
    const char *model = CLF_SOURCE_DIR "/tests/graphs/sibling_projections.json";
    const char *text = ended(CLFUSE("explain", model, "--target", "cpu"), EXIT_DONE);
    assert_null(strstr(text, "no sibling"));
    assert_null(strstr(text, "not packed"));

    /* The three projections share one launch, and two of them have the same reason. */
    text = ended(CLFUSE("explain", model, "--target", "cpu", "--disable-rule", "sibling"), EXIT_DONE);
    assert_int_equal(occurrences(text, "no sibling the sibling rule is disabled"), 1);
    assert_null(strstr(text, "not packed"));

    text = ended(CLFUSE("explain", model, "--target", "cpu", "--disable-rule", "sibling,pack"), EXIT_DONE);
    assert_int_equal(occurrences(text, "not packed the pack rule is disabled"), 2);
}

ARENA_TEST(names_stay_text) {
    const char *model = write_file(arena, "m.json", AWKWARD_GRAPH);
    const char *text = ended(CLFUSE("explain", model, "--source"), EXIT_DONE);
    assert_holds(text, "\\x1b[31m\\x0a");
    assert_null(strchr(text, '\033'));
    const char *dot = ended(CLFUSE("explain", model, "--dot"), EXIT_DONE);
    assert_holds(dot, "subgraph cluster_0");
    assert_holds(dot, "[label=\"Relu\\n=</script><b id=\\\"intruder\\\">\\\\N&amp;lt;\\\\x1b[31m\\\\x0a\"]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_target_needs_no_driver),
        cmocka_unit_test(free_axes_are_shown_by_name_unless_they_are_pinned),
        cmocka_unit_test(only_json_gives_the_guards_on_very_large_sizes),
        cmocka_unit_test(a_block_that_follows_the_shape_is_shown_by_its_largest_size),
        cmocka_unit_test(a_node_that_pins_an_extent_is_named),
        cmocka_unit_test(every_kernel_and_reason_is_shown),
        cmocka_unit_test(declined_siblings_and_packs_are_shown_once),
        cmocka_unit_test(names_stay_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
