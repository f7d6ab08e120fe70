/* A quotient that a step is taken on is the nearest float, whatever the device's own division gives. */
#include <math.h>
#include <string.h>

#include "tests/support/differential.h"
#include "tests/support/fixture.h"

enum { WHOLE = 1 << 14, COUNT = 1 << 17 };

static Driver driver;
static int flagged_builds, plain_builds, sloppy_builds;
static bool is_sloppy;

/* Replaces the division under the correction by one that is off by -2 to 2 floats, which is up to 2.5 ulp. */
static cl_program CL_API_CALL create_program(cl_context context, cl_uint count, const char **sources,
                                             const size_t *lengths, cl_int *error) {
    static const char head[] = "quotient_float##N(float##N a, float##N b) {";
    const char *at = strstr(sources[0], head);
    if (!is_sloppy || !at)
        return driver.CreateProgramWithSource(context, count, sources, lengths, error);
    at += strlen(head);
    sloppy_builds++;
    Arena arena = {0};
    const char *source =
        arena_format(&arena, "#undef DIVISION_IS_ROUNDED\n%.*s%s%s", (int)(at - sources[0]), sources[0],
                     "const float##N q = a / b; const int##N off = ((as_int##N(a) >> 9 ^ as_int##N(b) >> 5) "
                     "& 0xFFFFF) % 5 - 2;"
                     "return fabs(q) > 1e-37f && fabs(q) < 1e38f ? as_float##N(as_int##N(q) + off) : q;",
                     at);
    cl_program program = driver.CreateProgramWithSource(context, 1, &source, NULL, error);
    arena_release(&arena);
    return program;
}

static cl_int CL_API_CALL build_program(cl_program program, cl_uint count, const cl_device_id *devices,
                                        const char *flags, void(CL_CALLBACK *notify)(cl_program, void *),
                                        void *user) {
    ++*(strstr(flags, "correctly-rounded") ? &flagged_builds : &plain_builds);
    return driver.BuildProgram(program, count, devices, flags, notify, user);
}

static int watch_builds(void **state) {
    (void)state;
    watched_context();
    driver = cl;
    cl.CreateProgramWithSource = create_program;
    cl.BuildProgram = build_program;
    return 0;
}

/* Whole quotients, then any two floats of moderate size or both tiny, and the special values in all pairs. */
static void fill_operands(float *a, float *b) {
    static const float special[] = {0.0F, -0.0F, INFINITY, -INFINITY, NAN, 1.0F, -41.0F, 3e38F};
    uint32_t seed = 1;
    for (int i = 0; i < COUNT; i++) {
        for (int side = 0; side < 2; side++) {
            seed = seed * 1664525U + 1013904223U;
            int exponent = (int)(seed % 16) - (i % 3 ? 30 : 140);
            (side ? b : a)[i] = ldexpf((float)(seed >> 8 | 1U << 23), exponent) * (seed & 64 ? -1.0F : 1.0F);
        }
        if (i < WHOLE) {
            b[i] = (float)(i % 128 + 1);
            a[i] = b[i] * (float)(i >> 7);
        }
    }
    for (int i = 0; i < COUNT_OF(special) * (COUNT_OF(special) - 1); i++) {
        a[WHOLE + i] = special[i % COUNT_OF(special)];
        b[WHOLE + i] = special[i / COUNT_OF(special)];
    }
}

/* Gives q = a / b, and `step` of that. */
static const Tensor *divide(Arena *arena, const char *step, const float *a, const float *b) {
    Sample sample =
        sample_parse(arena, step,
                     arena_format(arena,
                                  "{\"metadata\": {}, \"outputs\": [\"q\", \"y\"], \"inputs\": [{\"name\": "
                                  "\"a\", \"shape\": [null]},"
                                  " {\"name\": \"b\", \"shape\": [null]}], \"nodes\": ["
                                  "{\"op\": \"Div\", \"inputs\": [\"a\", \"b\"], \"outputs\": [\"q\"]},"
                                  "{\"op\": \"Neg\", \"inputs\": [\"q\"], \"outputs\": [\"n\"]},"
                                  "{\"op\": \"%s\", \"inputs\": [\"n\"], \"outputs\": [\"y\"]}]}",
                                  step));
    sample.inputs = (Tensor[]){{F32, {1, {COUNT}}, a}, {F32, {1, {COUNT}}, b}};
    return sample_run(arena, &sample, sample_runner(arena, &sample, &(Setting){.level = "auto"}));
}

static void check_step(Arena *arena, const char *step, float (*exact)(float)) {
    float *a = NEW_N(arena, float, COUNT), *b = NEW_N(arena, float, COUNT);
    fill_operands(a, b);
    const Tensor *results = divide(arena, step, a, b);
    const float *q = results[0].data, *y = results[1].data;
    for (int i = 0; i < COUNT; i++) {
        float want = a[i] / b[i];
        if (isnan(want) ? !isnan(q[i])
                        : q[i] != want || !signbit(q[i]) != !signbit(want) || y[i] != exact(-want))
            fail(STATUS_DEVICE_FAILED, "%a / %a is %a, not %a", a[i], b[i], q[i], want);
    }
}

ARENA_TEST(a_sloppy_division_is_corrected) {
    is_sloppy = true;
    check_step(arena, "Floor", floorf);
    check_step(arena, "Round", nearbyintf);
    is_sloppy = false;
    assert_int_equal(sloppy_builds, 2);
}

ARENA_TEST(only_a_division_before_a_step_gets_the_compiler_flag) {
    flagged_builds = plain_builds = 0;
    check_step(arena, "Abs", fabsf);
    assert_true(flagged_builds == 0 && plain_builds == 1);
    check_step(arena, "Ceil", ceilf);
    assert_int_equal(flagged_builds, watched_context()->device->rounds_division);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sloppy_division_is_corrected),
        cmocka_unit_test(only_a_division_before_a_step_gets_the_compiler_flag)};
    return cmocka_run_group_tests(tests, watch_builds, NULL);
}
