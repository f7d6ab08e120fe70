/* A transformer layer over a hundred lengths: the answers are right, and few of the lengths need a compile.
 */
#include <stdlib.h>

#include "fusion/target/kinds.h"
#include "tests/support/differential.h"
#include "tests/support/fixture.h"

#define LAYER CLF_SOURCE_DIR "/tests/graphs/stage_transformer_layer.json"

enum { LENGTHS = 100, MOST_PROGRAMS = 20 };

/* Each of 1 to LENGTHS once, in no order. */
static int64_t nth_length(int n) {
    return (n + 1) * 37 % (LENGTHS + 1);
}

/* A plan that has any new kernel costs a program. */
static int count_programs(Arena *arena, Sample sample, const Setting *setting) {
    Arena *scratch = arena_child(arena);
    Variation variation = {{.arena = arena}};
    Table compiled = {.arena = arena};
    Job job = sample_job(arena, &sample, setting, NULL);
    int programs = 0;
    for (int n = 0; n < LENGTHS; n++) {
        const Planned *planned = job_plan(scratch, &job, sample_inputs(scratch, &sample, nth_length(n)));
        const Executable *executable = executable_from_plan(scratch, planned, &variation);
        size_t before = (size_t)compiled.count;
        EACH(Launch, launch, executable->launches)
            table_put_name(&compiled, launch->kernel.name, &compiled);
        programs += (size_t)compiled.count > before;
        arena_release(scratch);
    }
    print_message("%s: %d programs, %d kernels\n", setting->target, programs, (int)compiled.count);
    return programs;
}

ARENA_TEST(lengths_share_their_kernels) {
    Sample sample = sample_load(arena, LAYER);
    int over = 0;
    for (int kind = 0; kind < TARGET_KIND_COUNT; kind++)
        over += count_programs(arena, sample, &(Setting){target_kind_name((TargetKind)kind), "auto"}) >
                MOST_PROGRAMS;
    assert_int_equal(over, 0);
}

ARENA_TEST(one_runner_is_right_at_every_length) {
    Sample sample = sample_load(arena, LAYER);
    clf_runner *runner = sample_runner(arena, &sample, &(Setting){getenv("CLF_TARGET"), "auto"});
    Arena *scratch = arena_child(arena);
    for (int n = 0; n <= LENGTHS;
         n++) { /* At the end the first comes again, long after its plan was dropped. */
        int64_t length = nth_length(n % LENGTHS);
        sample.inputs = sample_inputs(scratch, &sample, length);
        sample_compare(&sample, arena_format(scratch, "length %lld", (long long)length),
                       sample_run(scratch, &sample, runner), sample_reference(scratch, &sample));
        arena_release(scratch);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(lengths_share_their_kernels),
                                       cmocka_unit_test(one_runner_is_right_at_every_length)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
