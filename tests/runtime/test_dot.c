/* Every dot-product instruction that this machine has is exact, and one that fails gives way to the next. */
#include <stdio.h>
#include <string.h>

#include "cl_templates/emit/specialise.h"
#include "runtime/program/dot_self_test.h"
#include "tests/support/fixture.h"

static Driver driver;
static int builds, warnings;
static int builds_to_refuse; /* Or, if it is negative, every answer is spoiled. */

static cl_int CL_API_CALL build_program(cl_program program, cl_uint count, const cl_device_id *devices,
                                        const char *flags, void(CL_CALLBACK *notify)(cl_program, void *),
                                        void *user) {
    if (builds++ < builds_to_refuse)
        return CL_BUILD_PROGRAM_FAILURE;
    return driver.BuildProgram(program, count, devices, flags, notify, user);
}

static cl_int CL_API_CALL read_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                                      size_t size, void *to, cl_uint count, const cl_event *waits,
                                      cl_event *event) {
    cl_int error = driver.EnqueueReadBuffer(queue, buffer, blocks, offset, size, to, count, waits, event);
    if (builds_to_refuse < 0)
        ((uint32_t *)to)[16 + 31] ^= 1; /* The last lane of dot_add_16. */
    return error;
}

static void count_warning(void *user, const char *message) {
    (void)user;
    warnings += strstr(message, "failed its self-test") != NULL;
}

static void release_context(void *context) {
    shared_release(context);
}

static clf_context *new_context(Arena *arena, int refusals) {
    clf_context *context = context_create(NULL);
    arena_defer(arena, release_context, context);
    context->options.log = count_warning;
    context->options.cache_dir = NULL;
    if (!driver.BuildProgram)
        driver = cl;
    cl.BuildProgram = build_program;
    cl.EnqueueReadBuffer = read_buffer;
    builds = warnings = 0;
    builds_to_refuse = refusals;
    return context;
}

static const char *chosen(clf_context *context, const char *prelude, bool for_export) {
    KernelRequest request = {prelude};
    choose_dot_instruction(context, &request, for_export);
    return request.dot ? request.dot : "plain";
}

ARENA_TEST(every_instruction_at_hand_is_exact_and_the_best_is_chosen) {
    static const char *const names[] = {"avx512_vnni", "avx_vnni",  "avx512bw",    "avx2",
                                        "arm_usdot",   "arm_sdot",  "nvidia_dp4a", "amd_sudot4",
                                        "amd_sdot4",   "qcom_dot8", "khr_dot",     "arm_dot"};
    clf_context *context = new_context(arena, 0);
    const char *best = "plain";
    assert_true(test_dot_instruction(arena, context, NULL));
    for (int i = COUNT_OF(names) - 1; i >= 0; i--) {
        if (test_dot_instruction(arena, context, names[i])) {
            best = names[i];
            printf("%s is exact\n", best);
        }
    }
    assert_string_equal(chosen(context, specialise_dot_self_test(arena).source, false), best);
    assert_null(strstr(chosen(context, USES_DOT, true), "vnni"));
    assert_int_equal(warnings, 0);
}

ARENA_TEST(only_a_program_with_dot_products_is_tested_for) {
    clf_context *context = new_context(arena, 0);
    assert_string_equal(chosen(context, "", false), "plain");
    KernelRequest loaded = {USES_DOT, .binary = {(const uint8_t *)"", 1}};
    choose_dot_instruction(context, &loaded, false);
    assert_int_equal(builds, 0);
}

ARENA_TEST(a_refused_instruction_gives_way_to_the_next) {
    clf_context *context = new_context(arena, 1);
    const char *second = chosen(context, USES_DOT, false);
    assert_string_not_equal(second, "avx512_vnni");
    assert_int_equal(warnings, builds > 0);
    int before = builds;
    assert_string_equal(chosen(context, USES_DOT, false), second);
    assert_int_equal(builds, before);
    if (strcmp(context->device->type, "cpu") == 0 && test_dot_instruction(arena, context, "avx2"))
        assert_string_not_equal(second, "plain");
}

ARENA_TEST(wrong_answers_leave_the_plain_code) {
    bool has_any = strcmp(chosen(new_context(arena, 0), USES_DOT, false), "plain") != 0;
    assert_string_equal(chosen(new_context(arena, -1), USES_DOT, false), "plain");
    assert_int_equal(warnings > 0, has_any);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_instruction_at_hand_is_exact_and_the_best_is_chosen),
        cmocka_unit_test(only_a_program_with_dot_products_is_tested_for),
        cmocka_unit_test(a_refused_instruction_gives_way_to_the_next),
        cmocka_unit_test(wrong_answers_leave_the_plain_code)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
