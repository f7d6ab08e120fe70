/* The quantised operators. quantized_cases.json holds single nodes with their exact results, which came from
 * onnx.reference for the standard's operators and from ONNX Runtime for its own. */
#include "tests/support/fixture.h"
#include "tests/support/node_cases.h"

ARENA_TEST(results_are_exactly_the_references) {
    check_node_cases(arena, CLF_SOURCE_DIR "/tests/fusion/quantized_cases.json", 0);
}

#define RANDOM(name, dtype, shape) "{'name':'" name "','dtype':'" dtype "','shape':[" shape "],'random':{}}"
#define GRAPH(x_dtype, x_shape, constants, op, inputs, attrs)                                                \
    "{'inputs':[{'name':'x','dtype':'" x_dtype "','shape':[" x_shape "]}],'constants':[" constants "],"      \
    "'nodes':[{'op':'" op "','inputs':[" inputs "],'outputs':['y'],'attrs':{" attrs "}}],'outputs':['y']}"
#define BLOCK_PRODUCT(weights, attrs)                                                                        \
    GRAPH("f32", "3,64", weights "," RANDOM("s", "f32", "40,2"), "com.microsoft.MatMulNBits", "'x','w','s'", \
          "'N':40,'block_size':32," attrs)

ARENA_TEST(block_weights_stay_packed) {
    const Prim *y =
        lower_text(arena, BLOCK_PRODUCT(RANDOM("w", "u8", "40,2,16"), "'K':64,'accuracy_level':4"));
    assert_true(y->kind == PRIM_CONTRACT && y->contraction.allows_int8);
    const Prim *levels = y->inputs[1];
    while (levels->input_count)
        levels = levels->inputs[0];
    assert_true(levels->kind == PRIM_CONSTANT && levels->dtype == U4);
    assert_int_equal(levels->count.constant, 40 * 64);
    y = lower_text(arena, BLOCK_PRODUCT(RANDOM("w", "u8", "40,2,16"), "'K':64"));
    assert_false(y->contraction.allows_int8);
}

ARENA_TEST(operands_that_do_not_fit_are_named) {
    static const struct {
        const char *graph, *message;
    } cases[] = {
        {BLOCK_PRODUCT(RANDOM("w", "u8", "40,2,32"), "'K':64"), "\"w\" of shape [40, 2, 32] must have shape"},
        {BLOCK_PRODUCT(RANDOM("w", "u8", "40,2,16"), "'K':60"), "must have shape [3, 60]"},
        {BLOCK_PRODUCT(RANDOM("w", "u8", "40,2,16"), "'K':0"), "attribute \"K\" must be from 1"},
        {GRAPH("u8", "2,3", RANDOM("w", "i8", "3,2") "," RANDOM("z", "i8", ""), "MatMulInteger",
               "'x','w','z'", ""),
         "the zero point \"z\" of shape [] must be u8"},
        {GRAPH("u8", "1,3", RANDOM("w", "i8", "3,2") "," RANDOM("z", "u8", "4"), "MatMulInteger",
               "'x','w','z'", ""),
         "cannot broadcast"},
        {GRAPH("u8", "2,3", RANDOM("s", "f32", ""), "com.microsoft.QLinearAdd", "'x','s'", ""),
         "input 3 is not optional"},
        {GRAPH("u8", "1,2,3", RANDOM("s", "f32", "") "," RANDOM("z", "u8", "") "," RANDOM("w", "u8", "1,3,1"),
               "QLinearConv", "'x','s','z','w','s','z','s','z'", ""),
         "weight \"w\" of shape [1, 3, 1] expects 3 input channels"},
    };
    for (volatile int i = 0; i < COUNT_OF(cases); i++)
        assert_fails_with(STATUS_BAD_INPUT, cases[i].message, lower_text(arena, cases[i].graph));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_are_exactly_the_references),
        cmocka_unit_test(block_weights_stay_packed),
        cmocka_unit_test(operands_that_do_not_fit_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
