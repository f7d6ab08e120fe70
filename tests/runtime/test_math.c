/* The fast functions of cl_templates/kernels/math.cl keep to the error that it states. */
#include <math.h>
#include <string.h>

#include "tests/support/differential.h"
#include "tests/support/fixture.h"

#define RELATIVE_ERROR 5e-7
#define FLUSHED_BELOW 1.2e-38

enum { SPREAD = 1 << 20, DENSE = 1 << 20, COUNT = SPREAD + DENSE };

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

/* Every exponent of either sign, NaN among them; and then the range in which the functions change. */
static float *arguments(Arena *arena) {
    static const float special[] = {0.0F,      -0.0F,  INFINITY,  -INFINITY, NAN,  88.72283F,
                                    88.72284F, -87.3F, -87.3301F, -87.3365F, 9.0F, 3.92F};
    float *x = NEW_N(arena, float, COUNT);
    for (uint32_t i = 0; i < SPREAD; i++) {
        uint32_t bits = i << 12 | (i * 2654435761U) >> 20;
        memcpy(&x[i], &bits, sizeof bits);
    }
    for (int i = 0; i < DENSE; i++)
        x[SPREAD + i] = (float)((i % 2 ? 90 : 10) * (2.0 * i / DENSE - 1));
    memcpy(x, special, sizeof special);
    return x;
}

static bool is_close(double got, double exact) {
    if (isnan(exact) || isinf((float)exact))
        return isnan(exact) ? isnan(got) : got == (float)exact;
    if (fabs(exact) < FLUSHED_BELOW)
        return fabs(got) < FLUSHED_BELOW && !signbit(got) == !signbit(exact);
    return fabs(got - exact) < RELATIVE_ERROR * fabs(exact);
}

static void check_function(Arena *arena, const char *op, double (*exact)(double)) {
    Sample sample = sample_parse(
        arena, op,
        arena_format(
            arena,
            "{\"metadata\": {}, \"inputs\": [{\"name\": \"x\", \"shape\": [null]}], \"outputs\": [\"y\"],"
            " \"nodes\": [{\"op\": \"%s\", \"inputs\": [\"x\"], \"outputs\": [\"y\"]}]}",
            op));
    const float *x = arguments(arena);
    sample.inputs = &(Tensor){F32, {1, {COUNT}}, x};
    const float *y =
        sample_run(arena, &sample, sample_runner(arena, &sample, &(Setting){.level = "auto"}))->data;
    for (int i = 0; i < COUNT; i++)
        if (!is_close(y[i], exact(x[i])))
            fail(STATUS_DEVICE_FAILED, "%s(%.9g) is %.9g, not %.9g", op, x[i], y[i], exact(x[i]));
}

ARENA_TEST(fast_exp) {
    check_function(arena, "Exp", exp);
}

ARENA_TEST(fast_sigmoid) {
    check_function(arena, "Sigmoid", sigmoid);
}

ARENA_TEST(fast_tanh) {
    check_function(arena, "Tanh", tanh);
}

ARENA_TEST(fast_erf) {
    check_function(arena, "Erf", erf);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(fast_exp), cmocka_unit_test(fast_sigmoid),
                                       cmocka_unit_test(fast_tanh), cmocka_unit_test(fast_erf)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
