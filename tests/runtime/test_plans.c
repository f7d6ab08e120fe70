/* Plans each of tests/graphs/ for every target and level, with no device. */
#include <stdlib.h>
#include <string.h>

#include "fusion/target/kinds.h"
#include "tests/support/differential.h"
#include "tests/support/fixture.h"

static RuleSet rules_tested;

/* A key names a level, as in "max"; or a target's level, as in "gpu max". */
static const char *own_key(Arena *arena, const Setting *setting) {
    return arena_format(arena, "%s %s", setting->target, setting->level);
}

static Json expected(const Sample *sample, const char *what, const char *key) {
    Json table = json_find(sample->metadata, what);
    return table.item ? json_find(table, key) : table;
}

static void check_launches(Arena *arena, const Sample *sample, const Setting *setting, const Plan *plan) {
    Json most = expected(sample, "launches", own_key(arena, setting));
    most = most.item ? most : expected(sample, "launches", setting->level);
    if (!most.item && strcmp(setting->level, "auto") == 0)
        json_fail(sample->metadata, "the default level needs a bound: add \"auto\": %d to \"launches\"",
                  plan->kernels.count);
    if (most.item && plan->kernels.count > json_integer(most, 0, INT32_MAX))
        json_fail(most, "it takes %d launches", plan->kernels.count);
}

static void check_feature(Arena *arena, const Sample *sample, Setting setting, const Plan *plan,
                          Json feature) {
    const char *name = json_string(feature);
    if (!plan_uses(arena, plan, name))
        json_fail(feature, "it does not use %s", name);
    if (strpbrk(name, ".="))
        return;
    setting.disabled = name;
    if (plan_uses(arena, sample_plan(arena, sample, &setting)->plan, name))
        json_fail(feature, "it uses %s, though that is disabled", name);
    rules_tested |= rules_parse(arena, name);
}

static void check_setting(Arena *arena, const Sample *sample, Setting setting) {
    const Plan *plan = sample_plan(arena, sample, &setting)->plan;
    check_launches(arena, sample, &setting, plan);
    const char *keys[] = {setting.level, own_key(arena, &setting)};
    for (int i = 0; i < COUNT_OF(keys); i++)
        JSON_EACH(feature, expected(sample, "uses", keys[i]))
            check_feature(arena, sample, setting, plan, feature);
    for (int rule = 0; rule < RULE_COUNT && strcmp(setting.level, "max") == 0; rule++) {
        setting.disabled = rule_info((Rule)rule)->name;
        if (plan_uses(arena, plan, setting.disabled))
            sample_plan(arena, sample, &setting);
    }
}

static void plan_everywhere(Arena *arena, const Sample *sample) {
    Arena *scratch = arena_child(arena);
    const char *keys[(TARGET_KIND_COUNT + 1) * COUNT_OF(level_names) + 1] = {NULL}, **key = keys;
    for (int level = 0; level < COUNT_OF(level_names); level++) {
        *key++ = level_names[level];
        for (int kind = 0; kind < TARGET_KIND_COUNT; kind++) {
            Setting setting = {target_kind_name((TargetKind)kind), level_names[level]};
            Status status;
            *key++ = own_key(arena, &setting);
            CATCH(status, check_setting(scratch, sample, setting));
            if (status != STATUS_OK)
                fail(status, "%s: %s", key[-1], last_error());
            arena_release(scratch);
        }
    }
    JSON_MEMBERS(table, sample->metadata)
        if (strcmp(json_key(table), "launches") == 0 || strcmp(json_key(table), "uses") == 0)
            json_check_keys(table, keys);
}

ARENA_TEST(the_stack_graphs_keep_their_bounds) {
    const char *folder = CLF_SOURCE_DIR "/tests/graphs/stack";
    FileList files = list_files(arena, folder);
    assert_true(files.count > 0);
    EACH(FileEntry, file, files) {
        Sample sample = sample_load(arena, path_join(arena, folder, file->name));
        plan_everywhere(arena, &sample);
    }
}

/* Two nodes that take one launch at `auto`. */
static Status plan_with_metadata(Arena *arena, const char *metadata) {
    const char *graph = arena_format(arena,
                                     "{\"metadata\": %s, \"inputs\": [{\"name\": \"x\", \"shape\": [4]}], "
                                     "\"outputs\": [\"z\"], \"nodes\": ["
                                     "{\"op\": \"Exp\", \"inputs\": [\"x\"], \"outputs\": [\"y\"]},"
                                     "{\"op\": \"Neg\", \"inputs\": [\"y\"], \"outputs\": [\"z\"]}]}",
                                     metadata);
    Sample sample = sample_parse(arena, "bounds.json", graph);
    Status status;
    CATCH(status, plan_everywhere(arena, &sample));
    return status;
}

ARENA_TEST(every_target_needs_a_bound_at_the_default_level) {
    assert_int_equal(plan_with_metadata(arena, "{\"launches\": {\"auto\": 1}}"), STATUS_OK);
    assert_int_equal(plan_with_metadata(arena, "{}"), STATUS_BAD_INPUT);
    assert_non_null(strstr(last_error(), "add \"auto\": 1"));
    assert_int_equal(plan_with_metadata(arena, "{\"launches\": {\"cpu auto\": 1}}"), STATUS_BAD_INPUT);
    assert_non_null(strstr(last_error(), "gpu auto"));
    assert_int_equal(plan_with_metadata(arena, "{\"launches\": {\"auto\": 0}}"), STATUS_BAD_INPUT);
}

static Sample load_graph(Arena *arena, const char *name) {
    return sample_load(arena, path_join(arena, CLF_SOURCE_DIR "/tests/graphs", name));
}

static int count_images(const Plan *plan, BufferKind kind, bool written) {
    int count = 0;
    EACH(Kernel *, kernel, plan->kernels)
        EACH(Argument, argument, (*kernel)->arguments)
            count += argument->as_image && argument->buffer->kind == kind && argument->written == written;
    return count;
}

/* The plan that takes the second alternative of each decision whose key starts with `what`. */
static const Plan *plan_otherwise(Arena *arena, const Sample *sample, const Setting *setting,
                                  const char *what) {
    Table *tuning = NEW(arena, Table);
    tuning->arena = arena;
    const Plan *usual = sample_plan(arena, sample, setting)->plan;
    EACH(Decision, decision, usual->decisions)
        if (strncmp(decision->key, what, strlen(what)) == 0)
            table_put_name(tuning, decision->key, decision->alternatives[1]);
    Job job = sample_job(arena, sample, setting, NULL);
    job.options.tuning = tuning;
    return job_plan(arena, arena_copy(arena, &job, sizeof job), sample->inputs)->plan;
}

ARENA_TEST(tuning_chooses_images_for_weights_and_activations_apart) {
    Sample sample = load_graph(arena, "option_f16_products_images.json");
    Setting setting = {.target = "mobile", .level = "auto"};
    const Plan *plan = sample_plan(arena, &sample, &setting)->plan;
    assert_true(count_images(plan, BUFFER_WEIGHT, false) > 0);
    assert_int_equal(count_images(plan, BUFFER_TEMPORARY, true), 1);
    assert_int_equal(count_images(plan, BUFFER_TEMPORARY, false), 1);

    plan = plan_otherwise(arena, &sample, &setting, "weights");
    assert_int_equal(count_images(plan, BUFFER_WEIGHT, false), 0);
    assert_int_equal(count_images(plan, BUFFER_TEMPORARY, true), 1);

    plan = plan_otherwise(arena, &sample, &setting, "activations");
    assert_true(count_images(plan, BUFFER_WEIGHT, false) > 0);
    assert_int_equal(count_images(plan, BUFFER_TEMPORARY, true), 0);
    assert_int_equal(count_images(plan, BUFFER_TEMPORARY, false), 0);
}

ARENA_TEST(tuning_turns_half_products_on_and_off) {
    Setting setting = {.target = "mobile", .level = "auto"};
    Sample images = load_graph(arena, "option_f16_products_images.json");
    Sample buffers = load_graph(arena, "option_f16_products.json");
    assert_false(plan_uses(arena, sample_plan(arena, &images, &setting)->plan, "HALF_PRODUCTS=1"));
    assert_true(plan_uses(arena, plan_otherwise(arena, &images, &setting, "tile"), "HALF_PRODUCTS=1"));
    assert_false(plan_uses(arena, plan_otherwise(arena, &buffers, &setting, "tile"), "HALF_PRODUCTS=1"));
}

static void every_rule_was_tested_on_and_off(void **state) {
    (void)state;
    assert_int_equal(rules_tested, RULE_BIT(RULE_COUNT) - 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_stack_graphs_keep_their_bounds),
        cmocka_unit_test(every_target_needs_a_bound_at_the_default_level),
        cmocka_unit_test(tuning_chooses_images_for_weights_and_activations_apart),
        cmocka_unit_test(tuning_turns_half_products_on_and_off),
        cmocka_unit_test(every_rule_was_tested_on_and_off),
    };
    int failed = each_graph("plans", plan_everywhere);
    return failed || (!getenv("CLF_GRAPH") && cmocka_run_group_tests(tests, NULL, NULL));
}
