/* A few bytes may ask for any amount of memory and time. They are refused before either is spent. */
#include "tests/cli/invoke.h"

#include <sys/resource.h>

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define CLANG_HAS_ASAN
#endif
#endif

static void cap_memory(const char *const *words) {
    (void)words;
#if !defined(__SANITIZE_ADDRESS__) && !defined(CLANG_HAS_ASAN) /* Which reserves terabytes. */
    setrlimit(RLIMIT_AS, &(struct rlimit){256 << 20, 256 << 20});
#endif
}

/* `keys` are those of a graph whose output is "y", with single quotes. */
static void assert_over_limit(Arena *arena, const char *command, const char *message, const char *keys) {
    const char *graph = (const char *)quoted(arena, arena_format(arena, "{%s, 'outputs': ['y']}", keys)).data;
    Outcome outcome =
        invoke(arena, cap_memory,
               WORDS(CLF_COMMAND, command, write_file(arena, "m.json", graph), "--target", "cpu"));
    ended(outcome, EXIT_BAD_INPUT);
    assert_holds(outcome.err, message);
}

#define RELU "'nodes': [{'op': 'Relu', 'inputs': ['x'], 'outputs': ['y']}]"

ARENA_TEST(large_tensors_are_refused) {
    assert_over_limit(arena, "explain", "2^31 elements",
                      "'inputs': [{'name': 'x', 'shape': [100000, 100000]}]," RELU);
    assert_over_limit(arena, "verify", "2^31 elements",
                      "'inputs': [{'name': 'x', 'shape': [100000, 100000]}]," RELU);
    assert_over_limit(arena, "explain", "2^40",
                      "'inputs': [{'name': 'x', 'shape': [4294967296, 4294967296]}]," RELU);
    assert_over_limit(
        arena, "explain", "4 GiB",
        "'inputs': [], 'constants': [{'name': 'x', 'shape': [100000, 100000], 'random': {}}]," RELU);
}

ARENA_TEST(constant_folding_is_bounded) {
    assert_over_limit(
        arena, "explain", "to compute on the host",
        "'inputs': [{'name': 'x', 'shape': [1]}], 'constants': [{'name': 'one', 'dtype': 'i64', 'data': [1]},"
        "{'name': 'many', 'dtype': 'i64', 'data': [60000000000]}], 'nodes': ["
        "{'op': 'Expand', 'inputs': ['one', 'many'], 'outputs': ['ones']},"
        "{'op': 'ReduceSum', 'inputs': ['ones'], 'outputs': ['shape']},"
        "{'op': 'Expand', 'inputs': ['x', 'shape'], 'outputs': ['y']}]");
}

/* The command plans it in little memory, and the plan holds little beside the graph's inputs and outputs. */
static void assert_plans_within(Arena *arena, int64_t bytes, const char *keys) {
    const char *graph = (const char *)quoted(arena, arena_format(arena, "{%s, 'outputs': ['y']}", keys)).data;
    Outcome outcome = invoke(
        arena, cap_memory,
        WORDS(CLF_COMMAND, "explain", write_file(arena, "m.json", graph), "--target", "cpu", "--json"));
    Json plan = parse_report(arena, ended(outcome, EXIT_DONE));
    assert_in_range(json_integer(json_get(plan, "peak_bytes"), 0, INT64_MAX), 0, bytes);
    assert_in_range(json_integer(json_get(plan, "weight_bytes"), 0, INT64_MAX), 0, 2 << 20);
}

ARENA_TEST(long_axes_need_no_long_tables) {
    assert_plans_within(arena, 1210000000,
                        "'inputs': [{'name': 'x', 'shape': [1]}], 'constants': [{'name': 'from', 'data': 0}, "
                        "{'name': 'to', 'data': 3e8},"
                        "{'name': 'by', 'data': 1}], 'nodes': [{'op': 'Range', 'inputs': ['from', 'to', "
                        "'by'], 'outputs': ['r']},"
                        "{'op': 'Add', 'inputs': ['r', 'x'], 'outputs': ['y']}]");
    assert_plans_within(arena, 310000000,
                        "'inputs': [{'name': 'x', 'dtype': 'u8', 'shape': [300000000]}],"
                        "'nodes': [{'op': 'ArgMax', 'inputs': ['x'], 'outputs': ['y']}]");
    assert_plans_within(
        arena, 10000000,
        "'inputs': [{'name': 'x', 'shape': [150000]}],"
        "'nodes': [{'op': 'TopK', 'inputs': ['x'], 'outputs': ['y'], 'attrs': {'k': 150000}}]");
    assert_plans_within(arena, 70000000,
                        "'inputs': [{'name': 'x', 'shape': [16777216]}], 'constants': [{'name': 'two', "
                        "'dtype': 'i64', 'data': [2]}],"
                        "'nodes': [{'op': 'Resize', 'inputs': ['x', '', '', 'two'], 'outputs': ['y'],"
                        "'attrs': {'mode': 'cubic', 'antialias': 1}}]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(large_tensors_are_refused),
        cmocka_unit_test(constant_folding_is_bounded),
        cmocka_unit_test(long_axes_need_no_long_tables),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
