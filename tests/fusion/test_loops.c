/* Recurrent layers, and the operators that select. loop_cases.json holds single nodes with the results that
 * ONNX Runtime gives. */
#include "fusion/eval/evaluate.h"
#include "tests/support/fixture.h"
#include "tests/support/node_cases.h"

ARENA_TEST(results_match_the_references) {
    check_node_cases(arena, CLF_SOURCE_DIR "/tests/fusion/loop_cases.json", 2e-6);
}

#define RANDOM(name, shape) "{'name':'" name "','shape':[" shape "],'random':{}}"
#define GRAPH(x_shape, constants, op, inputs, attrs)                                                         \
    "{'inputs':[{'name':'x','shape':[" x_shape "]}],'constants':[" constants "],"                            \
    "'nodes':[{'op':'" op "','inputs':[" inputs "],'outputs':['y'],'attrs':{" attrs "}}],'outputs':['y']}"
#define GRU(x_shape, more_inputs, attrs)                                                                     \
    GRAPH(x_shape, RANDOM("w", "1,6,3") "," RANDOM("r", "1,6,2") ",{'name':'n','dtype':'i32','data':[5]}",   \
          "GRU", "'x','w','r'" more_inputs, attrs)

static bool has_loop(const Prim *prim) {
    bool found = prim_is_loop(prim);
    for (int i = 0; i < prim->input_count && !found; i++)
        found = has_loop(prim->inputs[i]);
    return found;
}

ARENA_TEST(a_single_step_needs_no_loop) {
    assert_false(has_loop(lower_text(arena, GRU("1,4,3", "", ""))));
    assert_true(has_loop(lower_text(arena, GRU("2,4,3", "", ""))));
}

ARENA_TEST(nan_is_one_unique_value_above_infinity) {
    const Prim *inverse =
        lower_text(arena, "{'inputs':[],'constants':[{'name':'x','data':['nan','inf',0,'nan','inf',-0.0]}],"
                          "'nodes':[{'op':'Unique','inputs':['x'],'outputs':['','','y']}],'outputs':['y']}");
    int64_t got[6];
    evaluate_into(inverse, I64, got);
    assert_memory_equal(got, ((int64_t[]){2, 1, 0, 2, 1, 0}), sizeof got);
}

ARENA_TEST(bad_nodes_are_named_with_the_cause) {
    static const char *const cases[][2] = {
        {GRU("2,1,4", "", ""), "\"w\" of shape [1, 6, 3] must have shape [1, 6, 4]"},
        {GRU("2,1,3", "", "'direction':'bidirectional'"), "must have shape [2, 6, 3]"},
        {GRU("2,1,3", "", "'hidden_size':0"), "the hidden size must be from 1"},
        {GRU("2,1,3", "", "'activations':['Sigmoid','Gelu']"), "\"Gelu\" is not one of ONNX's activations"},
        {GRU("2,1,3", "", "'activations':['Tanh']"), "activations"},
        {GRU("2,1,3", "", "'activations':'Tanh'"), "must be a list of strings"},
        {GRU("2,1,3", "", "'clip':0"), "\"clip\" must be above 0"},
        {GRU("2,1,3", ",'','n'", ""), "must hold lengths from 0 to the number of steps"},
        {GRAPH("3", RANDOM("c", "3"), "Compress", "'x','c'", ""), "\"c\" of shape [3] must be bool"},
        {GRAPH("1,5,4", RANDOM("s", "1,2,6"), "NonMaxSuppression", "'x','s'", ""),
         "must have shape [1, 6, 4]"},
        {GRAPH("1,5,4", RANDOM("s", "1,2,5"), "NonMaxSuppression", "'x','s','s'", ""),
         "must have one element"},
    };
    for (volatile int i = 0; i < COUNT_OF(cases); i++)
        assert_fails_with(STATUS_BAD_INPUT, cases[i][1], lower_text(arena, cases[i][0]));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_match_the_references),
        cmocka_unit_test(a_single_step_needs_no_loop),
        cmocka_unit_test(nan_is_one_unique_value_above_infinity),
        cmocka_unit_test(bad_nodes_are_named_with_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
