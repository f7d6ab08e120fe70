/* What stored choices mean to the planner, how version 1 is read, and what several writers do to one file. */
#include <sys/wait.h>
#include <unistd.h>

#include "fusion/target/kinds.h"
#include "runtime/exec/tuning_file.h"
#include "runtime/runner/model.h"
#include "tests/runtime/running.h"
#include "tests/support/scratch.h"

static const char graph[] = GRAPH({
    "inputs" : [ {"name" : "x", "shape" : [ 240, 64 ]}, {"name" : "w", "shape" : [ 64, 480 ]} ],
    "outputs" : ["y"],
    "nodes" : [ {"op" : "MatMul", "inputs" : [ "x", "w" ], "outputs" : ["y"]} ]
});

static const Plan *plan_with(Arena *arena, DeviceFacts facts, const char *key, const char *name) {
    Job *job = NEW(arena, Job);
    *job = job_create(arena, model_of(arena, graph)->model, &(Options){.gemm = GEMM_OPTION_TEMPLATE}, &facts);
    job->options.tuning = tuning_table(arena, (Choices){&(Choice){key, name}, 1});
    return job_plan(arena, job, (Tensor[]){{F32, SHAPE(240, 64)}, {F32, SHAPE(64, 480)}})->plan;
}

static const Decision *tile_decision(const Plan *plan) {
    EACH(Decision, decision, plan->decisions)
        if (strncmp(decision->key, "tile ", strlen("tile ")) == 0)
            return decision;
    fail(STATUS_BAD_INPUT, "the plan has no decision about tiles");
}

static void assert_same_tiling(const Plan *a, const Plan *b) {
    const Tiling *x = &first_instance(a->kernels.items[0])->tiling,
                 *y = &first_instance(b->kernels.items[0])->tiling;
    assert_int_equal(x->block, y->block);
    assert_true(extent_same(x->parts, y->parts));
    assert_int_equal(x->tile_rows, y->tile_rows);
    assert_int_equal(x->tile_vectors, y->tile_vectors);
    assert_int_equal(x->chunk_depth, y->chunk_depth);
}

static bool offers(const Decision *decision, const char *name) {
    bool found = false;
    for (int i = 0; i < decision->count; i++)
        found |= strcmp(decision->alternatives[i], name) == 0;
    return found;
}

/* Other speeds stand for an edit to the cost model: the candidates are the same, and their order is not. */
ARENA_TEST(a_choice_keeps_its_meaning_when_the_estimates_change) {
    DeviceFacts facts = usual_facts(TARGET_GPU), other = facts;
    facts.flops_per_second /= 1e6;
    other.launch_seconds *= 1e6;
    other.compute_units = 4096;
    const Decision *before = tile_decision(plan_with(arena, facts, "", NULL));
    const Decision *after = tile_decision(plan_with(arena, other, "", NULL));
    int unlisted = 0;
    for (int i = 0; i < before->count; i++) {
        const char *name = before->alternatives[i];
        const Plan *plan = plan_with(arena, other, before->key, name);
        const Decision *decision = tile_decision(plan);
        assert_string_equal(decision->alternatives[decision->taken], name);
        assert_int_equal(stale_choices(arena, plan).count, 0);
        assert_same_tiling(plan, plan_with(arena, facts, before->key, name));
        unlisted += !offers(after, name);
    }
    assert_true(unlisted > 0); /* Some were found among candidates that are no longer worth measuring. */
}

ARENA_TEST(a_name_that_no_candidate_has_is_stale) {
    DeviceFacts facts = usual_facts(TARGET_GPU);
    const Plan *untuned = plan_with(arena, facts, "", NULL);
    const char *const names[] = {"block=7 parts=1000", "version 1 rank 1", "separate", "1", ""};
    for (int i = 0; i < COUNT_OF(names); i++) {
        const Plan *plan = plan_with(arena, facts, tile_decision(untuned)->key, names[i]);
        assert_same_tiling(plan, untuned);
        Choices stale = stale_choices(arena, plan);
        assert_int_equal(stale.count, 1);
        EACH(Choice, choice, stale)
            assert_string_equal(choice->name, names[i]);
    }
}

/* ---- The file */

static const char *file_text(Arena *arena, int format, const char *identity, const char *members) {
    return arena_format(
        arena,
        "{\"clfuse\": %d, \"tuning\": [{\"device\": \"d\", \"driver\": \"1\", \"identity\": \"%s\","
        "\"target\": \"cpu\", \"compute_units\": 4, %s}]}",
        format, identity, members);
}

/* It needs no driver. The device's identity is all zeros. */
static TuningFile file_holding(Arena *arena, const char *text) {
    static Device device = {.name = "d", .driver = "1"};
    clf_context *context = NEW(arena, clf_context);
    context->device = &device;
    context->facts = usual_facts(TARGET_CPU);
    TuningFile file = {path_join(arena, scratch_folder(arena), "tuning.json"), false, context,
                       &context->options};
    if (text)
        file_save(arena, file.path, text, strlen(text));
    return file;
}

#define OWN_IDENTITY "00000000000000000000000000000000"

static void note_warning(void *text, const char *message) {
    text_format(text, "%s\n", message);
}

ARENA_TEST(version_1_is_translated_or_kept_as_stale) {
    static const char *const cases[][3] = {
        {"attention a", "1", "separate"},
        {"sibling a", "1", "separate"},
        {"pack a", "1", "separate"},
        {"gemm a", "1", "clblast"},
        {"pack b", "2", "version 1 rank 2"},
        {"tile a", "3", "version 1 rank 3"},
        {"stage a", "1", "version 1 rank 1"},
        {"prologue a", "1", "version 1 rank 1"},
        {"algorithm a", "1", "version 1 rank 1"},
    };
    Text members = {.arena = arena}, log = {.arena = arena};
    text_add(&members, "\"planner\": 1, \"choices\": {\"tile b\": 0");
    for (int i = 0; i < COUNT_OF(cases); i++)
        text_format(&members, ", \"%s\": %s", cases[i][0], cases[i][1]);
    text_add(&members, "}");
    TuningFile file = file_holding(arena, file_text(arena, 1, OWN_IDENTITY, text_string(&members)));
    file.listener = &(Options){.log = note_warning, .log_user = &log};
    for (int rewrites = 0; rewrites < 2; rewrites++) {
        const Table *table = tuning_table(arena, tuning_read(arena, &file));
        assert_int_equal(table->count, COUNT_OF(cases) + rewrites);
        for (int i = 0; i < COUNT_OF(cases); i++)
            assert_string_equal(table_get_name(table, cases[i][0]), cases[i][2]);
        tuning_merge(arena, &file, (Choices){&(Choice){"pack c", "fused"}, 1});
    }
    assert_holds(text_string(&log), "stale choices for d (5 of 9)");

    file = file_holding(arena,
                        file_text(arena, 1, OWN_IDENTITY, "\"planner\": 2, \"choices\": {\"pack a\": 1}"));
    assert_string_equal(table_get_name(tuning_table(arena, tuning_read(arena, &file)), "pack a"),
                        "version 1 rank 1");
}

ARENA_TEST(a_rank_in_version_2_is_refused) {
    TuningFile file = file_holding(arena, file_text(arena, 2, "other", "\"choices\": {\"pack a\": 1}"));
    assert_fails_with(STATUS_BAD_INPUT, "\"pack a\" must be a string", tuning_read(arena, &file));
}

enum { WRITERS = 4, MERGES = 40 };

static void merge_many(Arena *arena, const TuningFile *file, int writer) {
    tuning_create(arena, file->path);
    for (int i = 0; i < MERGES; i++)
        tuning_merge(arena, file,
                     (Choices){&(Choice){arena_format(arena, "pack %d %d", writer, i), "separate"}, 1});
}

static _Noreturn void be_writer(Arena *arena, const TuningFile *file, int writer, const int *gate) {
    char byte;
    close(gate[1]);
    if (read(gate[0], &byte, 1) != 0) /* All start when the parent closes the pipe. */
        _exit(1);
    Status status;
    CATCH(status, merge_many(arena, file, writer));
    _exit(status != STATUS_OK);
}

ARENA_TEST(processes_that_write_at_once_lose_nothing) {
    TuningFile file = file_holding(arena, NULL);
    int gate[2];
    pid_t children[WRITERS];
    assert_int_equal(pipe(gate), 0);
    for (int writer = 0; writer < WRITERS; writer++) {
        children[writer] = fork();
        if (children[writer] == 0)
            be_writer(arena, &file, writer, gate);
    }
    close(gate[0]);
    close(gate[1]);
    for (int writer = 0; writer < WRITERS; writer++) {
        int status = -1;
        assert_int_equal(waitpid(children[writer], &status, 0), children[writer]);
        assert_int_equal(status, 0);
    }
    assert_int_equal(tuning_read(arena, &file).count, WRITERS * MERGES);
    assert_int_equal(list_files(arena, path_folder(arena, file.path)).count, 1);
}

ARENA_TEST(a_process_that_dies_with_the_lock_blocks_no_other) {
    TuningFile file = file_holding(arena, NULL);
    pid_t child = fork();
    if (child == 0) {
        file_lock(arena, file.path);
        _exit(0);
    }
    assert_int_equal(waitpid(child, NULL, 0), child);
    tuning_merge(arena, &file, (Choices){&(Choice){"pack a", "separate"}, 1});
    assert_int_equal(tuning_read(arena, &file).count, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_choice_keeps_its_meaning_when_the_estimates_change),
        cmocka_unit_test(a_name_that_no_candidate_has_is_stale),
        cmocka_unit_test(version_1_is_translated_or_kept_as_stale),
        cmocka_unit_test(a_rank_in_version_2_is_refused),
        cmocka_unit_test(processes_that_write_at_once_lose_nothing),
        cmocka_unit_test(a_process_that_dies_with_the_lock_blocks_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
