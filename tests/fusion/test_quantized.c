/* The quantised operators. quantized_cases.json holds single nodes with their exact results, which came from
 * onnx.reference for the standard's operators and from ONNX Runtime for its own. */
#include <string.h>

#include "base/text.h"
#include "fusion/eval/evaluate.h"
#include "fusion/lower/lower.h"
#include "graph_json/load.h"
#include "graph_json/read_tensor.h"
#include "tests/support/fixture.h"

static Bytes read_text(void *text, Arena *arena, const char *path) {
    (void)path;
    return quoted(arena, text);
}

/* The graph's outputs. Its inputs have their declared shapes. */
static const Prim **lower(Arena *arena, const char *text) {
    const Model *model = model_load(arena, "g.json", &(FileSource){read_text, (void *)text});
    Tensor *inputs = NEW_N(arena, Tensor, model->inputs.count);
    for (int i = 0; i < model->inputs.count; i++) {
        const Declared *declared = model->values.items[model->inputs.items[i]].declared;
        inputs[i] = (Tensor){declared->dtype, declared->shape};
    }
    Lowered lowered =
        lower_model(arena, &(LowerRequest){model, inputs, model->outputs.items, model->outputs.count});
    const Prim **outputs = NEW_N(arena, const Prim *, model->outputs.count);
    for (int i = 0; i < model->outputs.count; i++)
        outputs[i] = lowered.values[model->outputs.items[i]];
    return outputs;
}

static const char *graph_of(Arena *arena, Json example) {
    Text constants = {.arena = arena}, names = {.arena = arena};
    char name = 'a';
    JSON_EACH(input, json_get(example, "inputs")) {
        text_add(&names, names.length ? ",'" : "'");
        if (json_kind(input) != JSON_NULL) {
            text_format(&constants, "%s{'name':'%c',%s", constants.length ? "," : "", name,
                        json_text(arena, input) + 1);
            text_format(&names, "%c", name++);
        }
        text_add(&names, "'");
    }
    const char *outputs = json_count(json_get(example, "outputs")) == 3 ? "'x','y','z'" : "'x'";
    return arena_format(arena,
                        "{'inputs':[],'constants':[%s],'outputs':[%s],"
                        "'nodes':[{'op':'%s','inputs':[%s],'outputs':[%s],'attrs':%s}]}",
                        constants.chars, outputs, json_string(json_get(example, "op")), names.chars, outputs,
                        json_text(arena, json_get(example, "attrs")));
}

ARENA_TEST(results_are_exactly_the_references) {
    const char *path = CLF_SOURCE_DIR "/tests/fusion/quantized_cases.json";
    JSON_EACH(example, json_parse(arena, path, file_map(arena, path))) {
        const Prim **next = lower(arena, graph_of(arena, example));
        JSON_EACH(output, json_get(example, "outputs")) {
            const Tensor *expected = read_tensor(&(TensorReader){arena}, output);
            const Prim *result = *next++;
            Shape shape = extents_now(&result->shape);
            if (result->dtype != expected->dtype || !shape_equal(&shape, &expected->shape))
                json_fail(output, "the result is %s of %s", dtype_name(result->dtype),
                          shape_text(arena, &shape));
            void *got = arena_alloc(arena, tensor_bytes(expected), 1);
            evaluate_into(result, result->dtype, got);
            for (int64_t at = 0; at < shape_count(&shape); at++)
                if (element_real(result->dtype, got, at) != element_real(result->dtype, expected->data, at))
                    json_fail(output, "element %d is %.9g", (int)at, element_real(result->dtype, got, at));
        }
    }
}

#define RANDOM(name, dtype, shape) "{'name':'" name "','dtype':'" dtype "','shape':[" shape "],'random':{}}"
#define GRAPH(x_dtype, x_shape, constants, op, inputs, attrs)                                                \
    "{'inputs':[{'name':'x','dtype':'" x_dtype "','shape':[" x_shape "]}],'constants':[" constants "],"      \
    "'nodes':[{'op':'" op "','inputs':[" inputs "],'outputs':['y'],'attrs':{" attrs "}}],'outputs':['y']}"
#define BLOCK_PRODUCT(weights, attrs)                                                                        \
    GRAPH("f32", "3,64", weights "," RANDOM("s", "f32", "40,2"), "com.microsoft.MatMulNBits", "'x','w','s'", \
          "'N':40,'block_size':32," attrs)

ARENA_TEST(block_weights_stay_packed) {
    const Prim *y = *lower(arena, BLOCK_PRODUCT(RANDOM("w", "u8", "40,2,16"), "'K':64,'accuracy_level':4"));
    assert_true(y->kind == PRIM_CONTRACT && y->contraction.allows_int8);
    const Prim *levels = y->inputs[1];
    while (levels->input_count)
        levels = levels->inputs[0];
    assert_true(levels->kind == PRIM_CONSTANT && levels->dtype == U4);
    assert_int_equal(levels->count.constant, 40 * 64);
    y = *lower(arena, BLOCK_PRODUCT(RANDOM("w", "u8", "40,2,16"), "'K':64"));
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
        assert_fails_with(STATUS_BAD_INPUT, cases[i].message, lower(arena, cases[i].graph));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_are_exactly_the_references),
        cmocka_unit_test(block_weights_stay_packed),
        cmocka_unit_test(operands_that_do_not_fit_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
