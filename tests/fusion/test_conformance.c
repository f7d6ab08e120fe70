/* The lowering and the evaluator, against ONNX's own cases. */
#include <stdlib.h>

#include "fusion/evaluate.h"
#include "fusion/lower/lower.h"
#include "graph_json/tensor_file.h"
#include "tests/fixture.h"
#include "tests/onnx_cases.h"

enum { FEWEST_PASSES = 590 };

static Tensor in_float(Arena *arena, Tensor value) {
    return value.dtype == F64 ? tensor_convert(arena, &value, F32, "a result") : value;
}

/* A node at a time, with each result rounded to float as on a device: some cases quantise a value that lies
 * on a tie. */
static void lower_and_evaluate(void *user, Arena *arena, const Model *model, const Tensor *inputs,
                               Tensor *outputs) {
    (void)user;
    Prim **prims =
        lower_model(arena, &(LowerRequest){model, inputs, model->outputs.items, model->outputs.count}).values;
    ARRAY(Given) given = {0};
    for (int i = 0; i < model->inputs.count; i++)
        if (prims[model->inputs.items[i]])
            PUSH(arena, given, (Given){prims[model->inputs.items[i]], inputs[i]});
    EACH(const ModelNode, node, model->nodes)
        EACH(const int, id, node->outputs) {
            const Prim *prim = *id == NO_VALUE ? NULL : prims[*id];
            if (!prim)
                continue;
            Tensor value;
            evaluate(arena, &prim, 1, given.items, given.count, &value);
            PUSH(arena, given, (Given){prim, in_float(arena, value)});
        }
    for (int i = 0; i < model->outputs.count; i++)
        evaluate(arena, (const Prim *[]){prims[model->outputs.items[i]]}, 1, given.items, given.count,
                 &outputs[i]);
}

ARENA_TEST(cases_pass_or_are_refused) {
    (void)arena;
    if (!is_directory(onnx_cases_folder()))
        fail(STATUS_BAD_INPUT, "%s is missing: install libonnx-testdata, or set CLF_ONNX_TESTDATA",
             onnx_cases_folder());
    OnnxTally tally = onnx_cases_run(lower_and_evaluate, NULL);
    assert_int_equal(tally.wrong, 0);
    assert_true(tally.passed >= (getenv("CLF_ONNX_ONLY") ? 1 : FEWEST_PASSES));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(cases_pass_or_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
