#include "tests/support/node_cases.h"

#include <math.h>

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

const Prim *without_padding(Arena *arena, const Lowered *lowered, int value, const Given *given,
                            int given_count) {
    Count count = lowered->counts[value];
    if (!count.length)
        return lowered->values[value];
    Tensor length;
    evaluate(arena, (const Prim *[]){count.length}, 1, given, given_count, &length);
    return build_slice_axis(lowered->graph, lowered->values[value], count.axis, fixed(0),
                            fixed(element_integer(length.dtype, length.data, 0)));
}

/* The graph's outputs, with no padding. */
static const Prim **lower_outputs(Arena *arena, const char *text) {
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
        outputs[i] = without_padding(arena, &lowered, model->outputs.items[i], NULL, 0);
    return outputs;
}

const Prim *lower_text(Arena *arena, const char *text) {
    return *lower_outputs(arena, text);
}

static const char *graph_of(Arena *arena, Json example) {
    Text constants = {.arena = arena}, names = {.arena = arena}, outputs = {.arena = arena};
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
    for (int i = 0; i < json_count(json_get(example, "outputs")); i++)
        text_format(&outputs, "%s'y%d'", i ? "," : "", i);
    return arena_format(arena,
                        "{'inputs':[],'constants':[%s],'outputs':[%s],"
                        "'nodes':[{'op':'%s','inputs':[%s],'outputs':[%s],'attrs':%s}]}",
                        constants.chars, outputs.chars, json_string(json_get(example, "op")), names.chars,
                        outputs.chars, json_text(arena, json_get(example, "attrs")));
}

void check_node_cases(Arena *arena, const char *path, double tolerance) {
    JSON_EACH(example, json_parse(arena, path, file_map(arena, path))) {
        const Prim **next = lower_outputs(arena, graph_of(arena, example));
        JSON_EACH(output, json_get(example, "outputs")) {
            const Tensor *expected = read_tensor(&(TensorReader){arena}, output);
            const Prim *result = *next++;
            Shape shape = extents_now(&result->shape);
            if (result->dtype != expected->dtype || !shape_equal(&shape, &expected->shape))
                json_fail(output, "the result is %s of %s", dtype_name(result->dtype),
                          shape_text(arena, &shape));
            void *values = arena_alloc(arena, tensor_bytes(expected), 1);
            evaluate_into(result, result->dtype, values);
            for (int64_t at = 0; at < shape_count(&shape); at++) {
                double got = element_real(result->dtype, values, at);
                double want = element_real(result->dtype, expected->data, at);
                if (got != want && !(fabs(got - want) <= tolerance))
                    json_fail(output, "element %d is %.9g", (int)at, got);
            }
        }
    }
}
