/* Attention and ONNX Runtime's fused operators. transformer_cases.json holds single nodes. An input is a
 * tensor, or the shape of random floats with its place as their seed. An output has its shape, and the sum of
 * y[i] * cos(i). Those came from ONNX Runtime, or from NumPy for operators that it has no CPU kernel for. */
#include <math.h>

#include "base/json_reader.h"
#include "base/text.h"
#include "fusion/eval/evaluate.h"
#include "fusion/lower/lower.h"
#include "graph_json/load.h"
#include "tests/support/fixture.h"

static Bytes quoted_file(void *graph, Arena *arena, const char *path) {
    (void)path;
    return quoted(arena, graph);
}

static void add_input(Text *constants, Json input, int place) {
    const char *given = json_text(constants->arena, input);
    text_format(constants, "%s{'name':'x%d',", constants->length ? "," : "", place);
    if (json_kind(input) == JSON_ARRAY)
        text_format(constants, "'shape':%s,'random':{'seed':%d,'low':-1,'high':1}}", given, place);
    else
        text_add(constants, given + 1);
}

/* The results for the outputs that are not null. */
static Prim **lower_case(Arena *arena, Json example) {
    Text constants = {.arena = arena}, lists[3] = {{.arena = arena}, {.arena = arena}, {.arena = arena}};
    for (int side = 0; side < 2; side++) {
        int place = 0;
        JSON_EACH(each, json_get(example, side ? "outputs" : "inputs")) {
            bool is_given = json_kind(each) != JSON_NULL;
            const char *name = is_given ? arena_format(arena, "%c%d", "xy"[side], place) : "";
            text_format(&lists[side], "%s'%s'", place ? "," : "", name);
            if (is_given && side)
                text_format(&lists[2], "%s'%s'", lists[2].length ? "," : "", name);
            else if (is_given)
                add_input(&constants, each, place);
            place++;
        }
    }
    char *graph =
        arena_format(arena,
                     "{'inputs':[],'constants':[%s],'nodes':[{'op':'%s','inputs':[%s],'outputs':[%s],"
                     "'attrs':%s}],'outputs':[%s]}",
                     constants.chars, json_string(json_get(example, "op")), lists[0].chars, lists[1].chars,
                     json_text(arena, json_get(example, "attrs")), lists[2].chars);
    const Model *model = model_load(arena, "g.json", &(FileSource){quoted_file, graph});
    Prim **values =
        lower_model(arena, &(LowerRequest){model, NULL, model->outputs.items, model->outputs.count}).values;
    Prim **results = NEW_N(arena, Prim *, model->outputs.count);
    for (int i = 0; i < model->outputs.count; i++)
        results[i] = values[model->outputs.items[i]];
    return results;
}

static void check_output(Arena *arena, const Prim *result, Json expected) {
    Shape shape = extents_now(&result->shape);
    assert_int_equal(shape.rank, json_count(json_get(expected, "shape")));
    const int64_t *extent = shape.dims;
    JSON_EACH(each, json_get(expected, "shape"))
        assert_int_equal(*extent++, json_integer(each, 0, INT32_MAX));
    Tensor value;
    evaluate(arena, &result, 1, NULL, 0, &value);
    double sum = 0;
    for (int64_t i = 0; i < shape_count(&shape); i++)
        sum += element_real(value.dtype, value.data, i) * cos((double)i);
    if (!(fabs(sum - json_real(json_get(expected, "sum"))) < 2e-5))
        json_fail(expected, "the sum is %.9g", sum);
}

static Json cases(Arena *arena, const char *kind) {
    const char *path = CLF_SOURCE_DIR "/tests/fusion/transformer_cases.json";
    return json_get(json_parse(arena, path, file_map(arena, path)), kind);
}

ARENA_TEST(results_are_the_references) {
    JSON_EACH(example, cases(arena, "right")) {
        Prim **next = lower_case(arena, example);
        JSON_EACH(output, json_get(example, "outputs"))
            if (json_kind(output) != JSON_NULL)
                check_output(arena, *next++, output);
    }
}

static void check_refusal(Arena *arena, Json example) {
    assert_fails_with(json_find(example, "unsupported").item ? STATUS_UNSUPPORTED : STATUS_BAD_INPUT,
                      json_string(json_get(example, "message")), lower_case(arena, example));
}

ARENA_TEST(what_cannot_be_computed_is_named) {
    JSON_EACH(example, cases(arena, "refused"))
        check_refusal(arena, example);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(results_are_the_references),
                                       cmocka_unit_test(what_cannot_be_computed_is_named)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
