#include "tests/support/fixture.h"

#include <math.h>

#include "runtime/verify/agreement.h"

#define VECTOR(dtype, Type, a, b) ((Tensor){dtype, {1, {2}}, (Type[]){a, b}})
#define GOT(a, b) VECTOR(F32, float, a, b)
#define WANT(a, b) VECTOR(F64, double, a, b)
#define HALVES(a, b) VECTOR(F16, uint16_t, half_from_double(a), half_from_double(b))

static bool agrees(Tensor got, Tensor want) {
    return agreement_with(&got, &want, 1, 1e-3).error <= 1;
}

static void errors_count_against_the_element_and_the_tensor(void **state) {
    (void)state;
    assert_true(agrees(GOT(100.15F, 0.05F), WANT(100, 0)));
    assert_false(agrees(GOT(100.2F, 0), WANT(100, 0)));
    assert_false(agrees(GOT(100, 0.1F), WANT(100, 0)));
    assert_false(agrees(GOT(0, 1e-20F), WANT(0, 0)));
    assert_false(agrees(GOT(-0x1p127F, 1.1F), WANT(-0x1p127, 1))); /* A mask hides nothing. */
    assert_false(agrees(VECTOR(I64, int64_t, 0, INT64_MAX), VECTOR(I64, int64_t, 0, INT64_MAX - 1)));
}

static void what_is_not_finite_must_match(void **state) {
    (void)state;
    assert_true(agrees(GOT(NAN, -INFINITY), WANT(NAN, -INFINITY)));
    assert_true(agrees(GOT(0, INFINITY), WANT(1e-60, 1e60)));
    assert_false(agrees(GOT(1, NAN), WANT(1, 1)));
    assert_false(agrees(GOT(1, 1), WANT(1, NAN)));
    assert_false(agrees(GOT(1, 1), WANT(1, INFINITY)));
    assert_false(agrees(GOT(1, -INFINITY), WANT(1, INFINITY)));
    assert_false(agrees(HALVES(1, INFINITY), WANT(1, 1000)));
}

static void an_overflow_is_no_error(void **state) {
    (void)state;
    Agreement found = agreement_with(&HALVES(1, -INFINITY), &WANT(1, -70000), 1, 1e-3);
    assert_int_equal(found.overflow_at, 1);
    assert_true(found.error == 0);
    assert_int_equal(agreement_with(&HALVES(1, 65504), &WANT(1, 65504), 1, 1e-3).overflow_at, -1);
}

static void anything_between_references_is_right(void **state) {
    (void)state;
    Tensor want[] = {WANT(3, 3), WANT(4, 3)};
    assert_true(agreement_with(&GOT(4, 3), want, 2, 1e-3).error == 0);
    assert_true(agreement_with(&GOT(4, 4), want, 2, 1e-3).error > 1);
}

static void a_subnormal_half_may_be_flushed_only_where_the_device_does_so(void **state) {
    (void)state;
    assert_true(agreement_on_device(&HALVES(0, 1e-4), &WANT(5e-5, 1e-4), 1, 1e-2, true).error <= 1);
    assert_true(agreement_on_device(&HALVES(0, 1e-4), &WANT(5e-5, 1e-4), 1, 1e-2, false).error > 1);
    assert_true(agreement_on_device(&HALVES(0, 0), &WANT(5e-5, 1e-4), 1, 1e-2, true).error > 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(errors_count_against_the_element_and_the_tensor),
        cmocka_unit_test(what_is_not_finite_must_match),
        cmocka_unit_test(an_overflow_is_no_error),
        cmocka_unit_test(anything_between_references_is_right),
        cmocka_unit_test(a_subnormal_half_may_be_flushed_only_where_the_device_does_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
