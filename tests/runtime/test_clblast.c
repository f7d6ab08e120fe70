/* Products through CLBlast, against the reference. */
#include <stdlib.h>
#include <string.h>

#include "fusion/target/kinds.h"
#include "runtime/exec/clblast.h"
#include "tests/support/differential.h"
#include "tests/support/fixture.h"

/* Both operands are boxes inside larger inputs, so CLBlast is given offsets and strides. */
static const char graph[] =
    "{\"metadata\": {\"options\": {\"gemm\": \"clblast\"}},"
    " \"inputs\": [{\"name\": \"a\", \"shape\": [40, 31]}, {\"name\": \"b\", \"shape\": [29, 50]}],"
    " \"constants\": [{\"name\": \"starts\", \"dtype\": \"i64\", \"shape\": [2], \"data\": [3, 5]},"
    "  {\"name\": \"a_ends\", \"dtype\": \"i64\", \"shape\": [2], \"data\": [38, 28]},"
    "  {\"name\": \"b_ends\", \"dtype\": \"i64\", \"shape\": [2], \"data\": [26, 46]},"
    "  {\"name\": \"bias\", \"shape\": [41], \"random\": {\"seed\": 1, \"low\": -1, \"high\": 1}},"
    "  {\"name\": \"w\", \"shape\": [35, 9], \"random\": {\"seed\": 2, \"low\": -1, \"high\": 1}}],"
    " \"nodes\": [{\"op\": \"Slice\", \"inputs\": [\"a\", \"starts\", \"a_ends\"], \"outputs\": [\"left\"]},"
    "  {\"op\": \"Slice\", \"inputs\": [\"b\", \"starts\", \"b_ends\"], \"outputs\": [\"right\"]},"
    "  {\"op\": \"MatMul\", \"inputs\": [\"left\", \"right\"], \"outputs\": [\"product\"]},"
    "  {\"op\": \"Add\", \"inputs\": [\"product\", \"bias\"], \"outputs\": [\"sum\"]},"
    "  {\"op\": \"Relu\", \"inputs\": [\"sum\"], \"outputs\": [\"y\"]},"
    "  {\"op\": \"Transpose\", \"inputs\": [\"y\"], \"outputs\": [\"turned\"]},"
    "  {\"op\": \"MatMul\", \"inputs\": [\"turned\", \"w\"], \"outputs\": [\"z\"]}],"
    " \"outputs\": [\"y\", \"z\"]}";

static void check_products(Arena *arena, bool is_indirect) {
    Sample sample = sample_parse(arena, "boxes", graph);
    clf_runner *runner = sample_runner(arena, &sample, &(Setting){.level = "auto"});
    sample_compare(&sample, "clblast", sample_run(arena, &sample, runner), sample_reference(arena, &sample));

    const Execution *execution = runner->current->execution;
    const Launch *launches = execution->executable->launches.items;
    assert_non_null(launches[0].gemm);
    assert_int_equal(launches[0].gemm->left_offset, 3 * 31 + 5);
    assert_int_equal(launches[0].gemm->right_offset, 3 * 50 + 5);
    assert_null(launches[1].gemm); /* The epilogue. */
    assert_non_null(launches[execution->executable->launches.count - 1].gemm);
    assert_int_equal(execution->library_scratch != NULL, is_indirect);
}

ARENA_TEST(direct_path_takes_offsets) {
    if (!clblast_is_available())
        skip();
    check_products(arena, false);
}

ARENA_TEST(indirect_path_takes_offsets) {
    typedef int Override(cl_device_id, const char *, int, size_t, const char **, const size_t *);
    void *library = library_open("libclblast.so.1");
    if (!library)
        skip();
    Override *override = (Override *)library_function(library, "CLBlastOverrideParameters");
    assert_int_equal(override(watched_context()->device->id, "GemmRoutine", 32, 1,
                              (const char *[]){"XGEMM_MIN_INDIRECT_SIZE"}, (size_t[]){1}),
                     0);
    check_products(arena, true);
}

ARENA_TEST(absence_matters_only_when_asked_for) {
    Sample sample = sample_parse(arena, "boxes", graph);
    DeviceFacts facts = usual_facts(TARGET_GPU);
    setenv("CLFUSE_CLBLAST_LIBRARY", "no-such-library", 1);
    assert_fails_with(STATUS_UNSUPPORTED, "CLBlast was asked for",
                      job_create(arena, sample.model, &(Options){.gemm = GEMM_OPTION_CLBLAST}, &facts));
    Job job = job_create(arena, sample.model, &(Options){0}, &facts);
    job.options.tuning = &(Table){.arena = arena};
    const Plan *plan = job_plan(arena, &job, sample.inputs)->plan;
    unsetenv("CLFUSE_CLBLAST_LIBRARY");
    EACH(Decision, decision, plan->decisions)
        assert_null(strstr(decision->key, "clblast"));
    assert_null(plan->kernels.items[0]->pack->chains.items[0]->groups.items[0]->gemm);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(absence_matters_only_when_asked_for),
        cmocka_unit_test(direct_path_takes_offsets),
        cmocka_unit_test(indirect_path_takes_offsets),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
