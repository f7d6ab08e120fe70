/* Seeded random graphs. One that fails is printed, ready to be saved in tests/graphs/. */
#include <stdio.h>
#include <stdlib.h>

#include "fusion/target/kinds.h"
#include "graph_json/random.h"
#include "tests/support/differential.h"
#include "tests/support/fixture.h"

typedef const char *(*Generator)(Arena *arena, uint64_t seed);
typedef void (*KernelCheck)(Arena *arena, const Sample *sample, uint64_t seed);

/* Seeds take turns at the targets, at tuning's choices, and at doing without a rule. */
static Setting setting_for(uint64_t seed, int kind) {
    uint64_t bits = random_bits(seed, UINT32_MAX);
    const char *rule = bits % 4 ? NULL : rule_info((Rule)(bits / 4 % RULE_COUNT))->name;
    return (Setting){target_kind_name((TargetKind)kind), NULL, rule, bits >> 63 ? seed : 0};
}

static void check_seeds(Arena *arena, Generator generate, KernelCheck check, int64_t count) {
    int64_t first = number_from_environment("CLF_RANDOM_FIRST", 1);
    Arena *scratch = arena_child(arena);
    int failed = 0;
    for (uint64_t seed = (uint64_t)first; seed < (uint64_t)(first + count); seed++) {
        const char *json = generate(scratch, seed);
        Sample sample = sample_parse(scratch, arena_format(scratch, "seed %lld", (long long)seed), json);
        Status status;
        CATCH(status, check(scratch, &sample, seed));
        if (status != STATUS_OK) {
            Setting setting = setting_for(seed, 0);
            printf("FAILED seed %lld, tuning seed %lld, rule disabled: %s\n%s\n%s", (long long)seed,
                   (long long)setting.tuning_seed, setting.disabled ? setting.disabled : "none", last_error(),
                   json);
            fflush(stdout);
            failed++;
        }
        arena_release(scratch);
    }
    assert_int_equal(failed, 0);
}

static void plan_everywhere(Arena *arena, const Sample *sample, uint64_t seed) {
    for (int i = 0; i < TARGET_KIND_COUNT * COUNT_OF(level_names); i++) {
        Setting setting = setting_for(seed, i % TARGET_KIND_COUNT);
        setting.level = level_names[i / TARGET_KIND_COUNT];
        Status status;
        CATCH(status, sample_plan(arena, sample, &setting));
        if (status != STATUS_OK)
            fail(status, "%s %s: %s", setting.target, setting.level, last_error());
    }
}

static const char *const *level_for(uint64_t seed) {
    return &level_names[seed / TARGET_KIND_COUNT % 2 ? LEVEL_AUTO : LEVEL_MAX];
}

static void run_fused(Arena *arena, const Sample *sample, uint64_t seed) {
    Setting setting = setting_for(seed, (int)(seed % TARGET_KIND_COUNT));
    setting.target = getenv("CLF_TARGET") ? getenv("CLF_TARGET") : setting.target;
    sample_check(arena, sample, setting, level_for(seed), 1);
}

/* Only the gpu schedule has barriers, so it runs every seed, and the other targets take turns beside it. */
static void run_packed(Arena *arena, const Sample *sample, uint64_t seed) {
    run_fused(arena, sample, seed);
    if (!getenv("CLF_TARGET") && seed % TARGET_KIND_COUNT != TARGET_GPU)
        sample_check(arena, sample, setting_for(seed, TARGET_GPU), level_for(seed), 1);
}

static void run_at_every_extent(Arena *arena, const Sample *sample, uint64_t seed) {
    Setting setting = setting_for(seed, (int)(seed % TARGET_KIND_COUNT));
    setting.target = getenv("CLF_TARGET") ? getenv("CLF_TARGET") : setting.target;
    setting.level = *level_for(seed);
    sample_check_where_valid(arena, sample, &setting);
}

ARENA_TEST(are_planned_for_every_target_and_level) {
    int64_t count = number_from_environment("CLF_RANDOM_PLANS", 300);
    check_seeds(arena, random_graph, plan_everywhere, count);
    check_seeds(arena, random_branches, plan_everywhere, count / 4);
}

ARENA_TEST(match_the_reference) {
    check_seeds(arena, random_graph, run_fused, number_from_environment("CLF_RANDOM_COUNT", 8));
}

ARENA_TEST(independent_branches_match_the_reference) {
    check_seeds(
        arena, random_branches, run_packed,
        number_from_environment("CLF_RANDOM_BRANCHES", number_from_environment("CLF_RANDOM_COUNT", 12)));
}

ARENA_TEST(free_axes_are_planned_for_every_target_and_level) {
    check_seeds(arena, random_free_graph, plan_everywhere,
                number_from_environment("CLF_RANDOM_PLANS", 300) / 4);
}

ARENA_TEST(free_axes_match_the_reference_at_every_extent) {
    check_seeds(arena, random_free_graph, run_at_every_extent,
                number_from_environment("CLF_RANDOM_FREE", number_from_environment("CLF_RANDOM_COUNT", 8)));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(are_planned_for_every_target_and_level),
                                       cmocka_unit_test(match_the_reference),
                                       cmocka_unit_test(independent_branches_match_the_reference),
                                       cmocka_unit_test(free_axes_are_planned_for_every_target_and_level),
                                       cmocka_unit_test(free_axes_match_the_reference_at_every_extent)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
