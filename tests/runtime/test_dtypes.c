/* Results that must be exact on the device: quantised operators and doubles. */
#include "base/text.h"
#include "graph_json/read_tensor.h"
#include "tests/runtime/running.h"

static void add_item(Text *list, const char *item) {
    text_format(list, "%s%s", list->length ? "," : "", item);
}

static const Tensor *first_of(Arena *arena, Json example, const char *key) {
    return read_tensor(&(TensorReader){arena}, json_first(json_get(example, key), JSON_ARRAY));
}

/* One graph has a node for each case, so that one program serves all. A case's first operand is an input. */
static const char *graph_of_cases(Arena *arena, const Json *cases, int count) {
    Text inputs = {.arena = arena}, constants = inputs, nodes = inputs, outputs = inputs;
    for (int i = 0; i < count; i++) {
        Text names = {.arena = arena};
        int place = 0;
        JSON_EACH(operand, json_get(cases[i], "inputs")) {
            const char *name =
                json_kind(operand) == JSON_NULL ? "''" : arena_format(arena, "'x%d_%d'", i, place);
            add_item(&names, name);
            if (place++ == 0)
                add_item(&inputs, arena_format(arena, "{'name':%s,'dtype':%s,'shape':%s}", name,
                                               json_text(arena, json_get(operand, "dtype")),
                                               json_text(arena, json_get(operand, "shape"))));
            else if (json_kind(operand) != JSON_NULL)
                add_item(&constants,
                         arena_format(arena, "{'name':%s,%s", name, json_text(arena, operand) + 1));
        }
        add_item(&outputs, arena_format(arena, "'y%d'", i));
        add_item(&nodes, arena_format(arena, "{'op':'%s','inputs':[%s],'outputs':['y%d'],'attrs':%s}",
                                      json_string(json_get(cases[i], "op")), names.chars, i,
                                      json_text(arena, json_get(cases[i], "attrs"))));
    }
    return arena_format(arena, "{'inputs':[%s],'constants':[%s],'nodes':[%s],'outputs':[%s]}", inputs.chars,
                        constants.chars, nodes.chars, outputs.chars);
}

static void expect_bytes(clf_runner *runner, const char *name, const Tensor *expected) {
    const clf_tensor *got = output_of(runner, name);
    assert_int_equal(clf_tensor_dtype(got), expected->dtype);
    assert_int_equal(clf_tensor_count(got), shape_count(&expected->shape));
    assert_memory_equal(clf_tensor_data(got), expected->data, tensor_bytes(expected));
}

ARENA_TEST(integer_results_are_exactly_the_references) {
    const char *path = CLF_SOURCE_DIR "/tests/fusion/quantized_cases.json";
    ARRAY(Json) cases = {0};
    JSON_EACH(example, json_parse(arena, path, file_map(arena, path)))
        if (!dtype_is_float(first_of(arena, example, "outputs")->dtype))
            PUSH(arena, cases, example);
    const char *graph = (const char *)quoted(arena, graph_of_cases(arena, cases.items, cases.count)).data;
    clf_runner *runner = runner_on(arena, context_with(arena, NULL), model_of(arena, graph), NULL);
    for (int i = 0; i < cases.count; i++) {
        const Tensor *x = first_of(arena, cases.items[i], "inputs");
        bind_input(runner, arena_format(arena, "x%d_0", i), (clf_dtype)x->dtype, x->shape, (void *)x->data);
    }
    must(clf_runner_run(runner));
    for (int i = 0; i < cases.count; i++)
        expect_bytes(runner, arena_format(arena, "y%d", i), first_of(arena, cases.items[i], "outputs"));
}

static void count_warning(void *count, const char *message) {
    assert_holds(message, "float64 is computed as float32, as the device has no doubles");
    ++*(int *)count;
}

ARENA_TEST(doubles_are_exact_or_narrowed_with_one_warning) {
    const char *graph = "{'inputs':[{'name':'x','dtype':'f64','shape':[1]}],'outputs':['y'],"
                        "'nodes':[{'op':'Add','inputs':['x','x'],'outputs':['y']}]}";
    clf_model *model = model_of(arena, (const char *)quoted(arena, graph).data);
    for (int is_mobile = 0; is_mobile < 2; is_mobile++) {
        int *warnings = NEW(arena, int);
        clf_options *options = options_with(arena, NULL);
        must(clf_options_set_log(options, count_warning, warnings));
        clf_context *context = context_with(arena, is_mobile ? SETTINGS("target", "mobile") : NULL);
        clf_runner *runner = runner_on(arena, context, model, options);
        double x = 1 + 0x1p-40;
        bind_input(runner, "x", CLF_F64, SHAPE(1), &x);
        for (int run = 0; run < 2; run++)
            must(clf_runner_run(runner));
        assert_in_range(*warnings, is_mobile, 1);
        expect_bytes(runner, "y", &(Tensor){F64, {1, {1}}, (double[]){*warnings ? 2 : 2 * x}});
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(integer_results_are_exactly_the_references),
                                       cmocka_unit_test(doubles_are_exact_or_narrowed_with_one_warning)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
