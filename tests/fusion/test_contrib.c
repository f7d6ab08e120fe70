/* Linear attention, and the smaller operators outside ONNX's main domain. contrib_cases.json holds single
 * nodes with the results of ONNX Runtime; or of onnx.reference or NumPy, where that has no exact kernel for a
 * CPU. */
#include "tests/support/fixture.h"
#include "tests/support/node_cases.h"

ARENA_TEST(results_match_the_references) {
    check_node_cases(arena, CLF_SOURCE_DIR "/tests/fusion/contrib_cases.json", 1e-5);
}

#define GRAPH(x_shape, op, inputs, attrs)                                                                    \
    "{'inputs':[{'name':'x','shape':[" x_shape "]}],"                                                        \
    "'nodes':[{'op':'" op "','inputs':[" inputs "],'outputs':['y'],'attrs':{" attrs "}}],'outputs':['y']}"
#define LINEAR(inputs, attrs) GRAPH("1,2,6", "LinearAttention", "'x','x','x'" inputs, attrs)

ARENA_TEST(bad_nodes_are_named_with_the_cause) {
    static const char *const cases[][2] = {
        {LINEAR("", "'q_num_heads':2,'kv_num_heads':2"), "needs the input decay"},
        {LINEAR(",'','x'", "'q_num_heads':2,'kv_num_heads':2"), "needs the input beta"},
        {LINEAR(",'x'", "'q_num_heads':2,'kv_num_heads':2"), "must have shape [1, 2, 3, 3]"},
        {LINEAR("", "'q_num_heads':3,'kv_num_heads':2"), "2 heads cannot share 3 evenly"},
        {GRAPH("1,1,2,2", "Crop", "'x'", "'border':[2,0,1,0]"), "the crop does not lie within"},
        {GRAPH("1,3,2,2", "ImageScaler", "'x'", "'bias':[1,2]"), "\"bias\" must have 3 values"},
        {GRAPH("3", "com.microsoft.UnfoldTensor", "'x'", "'size':4"), "a window must fit"},
        {GRAPH("3", "com.microsoft.SwiGLU", "'x'", ""), "does not divide in halves"},
        {GRAPH("2,3", "com.microsoft.ComplexMul", "'x','x'", ""), "must have shape [2, 2]"},
        {GRAPH("2,3", "ai.onnx.ml.LinearRegressor", "'x'", "'coefficients':[1,2]"),
         "a value for each result"},
        {GRAPH("2,3", "ai.onnx.ml.Scaler", "'x'", "'scale':[]"), "\"scale\" must have 3 values"},
    };
    for (volatile int i = 0; i < COUNT_OF(cases); i++)
        assert_fails_with(STATUS_BAD_INPUT, cases[i][1], lower_text(arena, cases[i][0]));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(results_match_the_references),
                                       cmocka_unit_test(bad_nodes_are_named_with_the_cause)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
