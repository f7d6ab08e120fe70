/* A transformer layer over a hundred lengths: the answers are right, and one plan serves them all.
 */
#include <stdlib.h>
#include <string.h>

#include "fusion/target/kinds.h"
#include "tests/support/differential.h"
#include "tests/support/fixture.h"

#define LAYER CLF_SOURCE_DIR "/tests/graphs/stage_transformer_layer.json"

enum { LENGTHS = 100 };

/* Each of 1 to LENGTHS once, in no order. */
static int64_t nth_length(int n) {
    return (n + 1) * 37 % (LENGTHS + 1);
}

static Hash kernels_for(Arena *arena, const Sample *sample, const Job *job, int64_t length) {
    const Executable *executable = job_plan(arena, job, sample_inputs(arena, sample, length))->executable;
    Hash hash = hash_string(executable->prelude);
    EACH(Launch, launch, executable->launches)
        hash = hash_more(hash, launch->kernel.source, strlen(launch->kernel.source));
    return hash;
}

ARENA_TEST(kernels_do_not_depend_on_the_first_request) {
    static const int lengths[] = {1, 2, 7, 64, 128, 333};
    Sample sample = sample_load(arena, LAYER);
    for (int kind = 0; kind < TARGET_KIND_COUNT; kind++) {
        Job job = sample_job(arena, &sample, &(Setting){target_kind_name((TargetKind)kind), "auto"}, NULL);
        Hash first = kernels_for(arena, &sample, &job, lengths[0]);
        for (int i = 1; i < COUNT_OF(lengths); i++)
            assert_true(hash_equal(kernels_for(arena, &sample, &job, lengths[i]), first));
    }
}

ARENA_TEST(one_runner_is_right_at_every_length) {
    Sample sample = sample_load(arena, LAYER);
    clf_runner *runner = sample_runner(arena, &sample, &(Setting){getenv("CLF_TARGET"), "auto"});
    Arena *scratch = arena_child(arena);
    for (int n = 0; n < LENGTHS; n++) {
        int64_t length = nth_length(n);
        sample.inputs = sample_inputs(scratch, &sample, length);
        sample_compare(&sample, arena_format(scratch, "length %lld", (long long)length),
                       sample_run(scratch, &sample, runner), sample_reference(scratch, &sample));
        assert_ptr_equal(runner->current, &runner->plans[0]);
        arena_release(scratch);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(kernels_do_not_depend_on_the_first_request),
                                       cmocka_unit_test(one_runner_is_right_at_every_length)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
