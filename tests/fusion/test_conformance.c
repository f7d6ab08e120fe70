/* The lowering and the evaluator, against ONNX's own cases. */
#include <stdlib.h>

#include "tests/support/fixture.h"
#include "tests/support/onnx_cases.h"

enum { FEWEST_PASSES = 590 };

ARENA_TEST(cases_pass_or_are_refused) {
    (void)arena;
    if (!is_directory(onnx_cases_folder()))
        fail(STATUS_BAD_INPUT, "%s is missing: install libonnx-testdata, or set CLF_ONNX_TESTDATA",
             onnx_cases_folder());
    OnnxTally tally = onnx_cases_run(onnx_case_evaluate, NULL);
    assert_int_equal(tally.wrong, 0);
    assert_true(tally.passed >= (getenv("CLF_ONNX_ONLY") ? 1 : FEWEST_PASSES));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(cases_pass_or_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
