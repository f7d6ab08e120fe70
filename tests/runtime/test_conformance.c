/* ONNX's own cases. All are planned for every target; one in CLF_ONNX_STRIDE runs on the device, and the
 * evaluator answers for the others. */
#include <stdlib.h>
#include <string.h>

#include "fusion/target/kinds.h"
#include "tests/support/differential.h"
#include "tests/support/fixture.h"
#include "tests/support/onnx_cases.h"

enum { LEAST_PASSED = 590, USUAL_STRIDE = 16 };

static void compute(void *user, Arena *arena, const Model *model, const Tensor *inputs, Tensor *outputs) {
    int *accepted = user;
    Sample sample = {model, json_parse(arena, "metadata", (Bytes){(const unsigned char *)"{}", 2}), inputs};
    for (int kind = 0; kind < TARGET_KIND_COUNT; kind++)
        sample_plan(arena, &sample, &(Setting){target_kind_name((TargetKind)kind), "auto"});
    if ((*accepted)++ % number_from_environment("CLF_ONNX_STRIDE", USUAL_STRIDE)) {
        onnx_case_evaluate(NULL, arena, model, inputs, outputs);
        return;
    }
    const Tensor *results =
        sample_run(arena, &sample, sample_runner(arena, &sample, &(Setting){getenv("CLF_TARGET"), "auto"}));
    memcpy(outputs, results, (size_t)model->outputs.count * sizeof *outputs);
}

static void cases_pass_or_are_refused(void **state) {
    (void)state;
#ifndef CLF_WITH_ONNX
    skip();
#endif
    if (!is_directory(onnx_cases_folder()))
        skip();
    int accepted = 0;
    OnnxTally tally = onnx_cases_run(compute, &accepted);
    assert_int_equal(tally.wrong, 0);
    assert_true(tally.passed >= (getenv("CLF_ONNX_ONLY") ? 1 : LEAST_PASSED));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(cases_pass_or_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
