/* A few bytes may ask for any amount of memory and time. They are refused before either is spent. */
#include "tests/cli/invoke.h"

#include <sys/resource.h>

static void cap_memory(const char *const *words) {
    (void)words;
#ifndef __SANITIZE_ADDRESS__ /* Which reserves terabytes. */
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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(large_tensors_are_refused),
        cmocka_unit_test(constant_folding_is_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
