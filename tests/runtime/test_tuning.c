/* The driver's clock is swapped for one that the tests rule, so that nothing here depends on real times. */
#include "tests/support/fixture.h"

#include <string.h>

#include "base/json_reader.h"
#include "base/text.h"
#include "runtime/exec/tensor.h"
#include "runtime/tune/comparison.h"
#include "tests/support/pretend.h"
#include "tests/support/scratch.h"

#define LONG_ENOUGH 600.0
#define OLD_FILE CLF_SOURCE_DIR "/tests/fuzz/seeds/tuning/version1.json"

static const char graph[] =
    "{\"inputs\": [{\"name\": \"x\", \"shape\": [24, 8]}], \"outputs\": [\"y\"], \"constants\": ["
    "{\"name\": \"v\", \"shape\": [8, 32], \"random\": {\"seed\": 1, \"high\": 0.2}},"
    "{\"name\": \"w\", \"shape\": [32, 48], \"random\": {\"seed\": 2}}], \"nodes\": ["
    "{\"op\": \"MatMul\", \"inputs\": [\"x\", \"v\"], \"outputs\": [\"a\"]},"
    "{\"op\": \"Sinh\", \"inputs\": [\"a\"], \"outputs\": [\"b\"]},"
    "{\"op\": \"MatMul\", \"inputs\": [\"b\", \"w\"], \"outputs\": [\"y\"]}]}";

typedef struct Bench {
    Arena *arena;
    const char *path;
    clf_options *options;
    clf_context *context;
    clf_model *model;
    clf_runner *runner;
    const char *untuned[2]; /* The kernels' names. */
    uint64_t other_ns[2];   /* What any other kernel takes in their places; they take 1000. */
    uint64_t clock;
    int launches;
    Table spans;
    Text warnings;
} Bench;

static Bench bench;

static cl_int CL_API_CALL launch(cl_command_queue queue, cl_kernel kernel, cl_uint dims, const size_t *offset,
                                 const size_t *global, const size_t *local, cl_uint waits,
                                 const cl_event *wait, cl_event *event) {
    cl_int error =
        real_cl.EnqueueNDRangeKernel(queue, kernel, dims, offset, global, local, waits, wait, event);
    int place = bench.launches++ % 2;
    const char *name = table_get(&bench.spans, (const void *)&kernel, sizeof(cl_kernel));
    Span span = {bench.clock,
                 bench.clock + (strcmp(name, bench.untuned[place]) ? bench.other_ns[place] : 1000)};
    bench.clock = span.end;
    if (event)
        table_put(&bench.spans, (const void *)event, sizeof(cl_event),
                  arena_copy(bench.arena, &span, sizeof span));
    return error;
}

static cl_kernel CL_API_CALL name_kernel(cl_program program, const char *name, cl_int *error) {
    cl_kernel kernel = real_cl.CreateKernel(program, name, error);
    table_put(&bench.spans, (const void *)&kernel, sizeof(cl_kernel), arena_string(bench.arena, name));
    return kernel;
}

static cl_int CL_API_CALL tell_time(cl_event event, cl_profiling_info key, size_t size, void *answer,
                                    size_t *answered) {
    const Span *span = table_get(&bench.spans, (const void *)&event, sizeof(cl_event));
    memcpy(answer, key == CL_PROFILING_COMMAND_START ? &span->start : &span->end, size);
    if (answered)
        *answered = size;
    return CL_SUCCESS;
}

static cl_program CL_API_CALL miscompile(cl_context context, cl_uint count, const char **sources,
                                         const size_t *lengths, cl_int *error) {
    char *source = arena_string(bench.arena, sources[0]);
    for (char *at = strstr(source, "sinh("); at; at = strstr(at, "sinh("))
        at[0] = 't', at[1] = 'a';
    return real_cl.CreateProgramWithSource(context, count, (const char *[]){source}, lengths, error);
}

static int32_t read_graph(void *user, const char *name, const void **data, size_t *size) {
    (void)user, (void)name;
    *data = graph;
    *size = strlen(graph);
    return 0;
}

static void hear(void *user, const char *message) {
    text_format(user, "%s\n", message);
}

static Bytes bytes_of(const char *text) {
    return (Bytes){(const unsigned char *)text, strlen(text)};
}

static Json report(const char *json) {
    return json_parse(bench.arena, "report", bytes_of(json));
}

static const char *kernel_name(int index) {
    const char *json;
    assert_int_equal(clf_runner_report(bench.runner, "plan", &json), CLF_OK);
    Json kernels = json_get(report(json), "kernels"), first = json_first(kernels, JSON_ARRAY);
    assert_int_equal(json_count(kernels), 2);
    return json_string(json_get(index ? json_next(first) : first, "name"));
}

static clf_status new_runner(void) {
    static float x[24 * 8];
    for (int i = 0; i < COUNT_OF(x); i++)
        x[i] = (float)(i % 7) / 3;
    clf_runner_release(bench.runner);
    clf_status status = clf_runner_create(bench.context, bench.model, bench.options, &bench.runner);
    clf_tensor input = dense_tensor(F32, &(Shape){2, {24, 8}}, x);
    return status ? status : clf_runner_set_input(bench.runner, "x", &input);
}

static void close_bench(void *unused) {
    (void)unused;
    clf_runner_release(bench.runner);
    clf_model_release(bench.model);
    clf_context_release(bench.context);
    clf_options_release(bench.options);
}

static void open_bench(Arena *arena, uint64_t first_ns, uint64_t second_ns) {
    const char *folder = scratch_folder(arena);
    bench = (Bench){arena, path_join(arena, folder, "tuning.json"), .other_ns = {first_ns, second_ns},
                    .spans = {.arena = arena}, .warnings = {.arena = arena}};
    /* Kernels are told apart by name, so the driver must not be one whose kernels share a dispatcher. */
    pretend_text(arena, CL_PLATFORM_NAME, "Plain");
    cl.CreateKernel = name_kernel;
    cl.EnqueueNDRangeKernel = launch;
    cl.GetEventProfilingInfo = tell_time;
    arena_defer(arena, close_bench, NULL);
    assert_int_equal(clf_options_create(&bench.options), CLF_OK);
    clf_options_set(bench.options, "target", "cpu");
    clf_options_set(bench.options, "disable_rule", "stage");
    clf_options_set(bench.options, "gemm", "template");
    clf_options_set_log(bench.options, hear, &bench.warnings);
    assert_int_equal(clf_context_create(bench.options, &bench.context), CLF_OK);
    clf_options_set(bench.options, "cache_dir", folder);
    assert_int_equal(clf_model_load_with("m.json", read_graph, NULL, &bench.model), CLF_OK);
    assert_int_equal(new_runner(), CLF_OK);
    for (int i = 0; i < 2; i++)
        bench.untuned[i] = kernel_name(i);
}

static Json tune(void) {
    const char *json;
    fail_again((Status)clf_runner_tune(bench.runner, LONG_ENOUGH, NULL, NULL, &json));
    return report(json);
}

static int64_t count_at(Json json, const char *key) {
    return json_integer(json_get(json, key), 0, INT64_MAX);
}

static TuningEntries entries_in(const char *path) {
    return tuning_parse(bench.arena, path, file_map(bench.arena, path));
}

static void write_file(const char *text) {
    file_save(bench.arena, bench.path, text, strlen(text));
}

static void assert_tuned(bool first, bool second) {
    assert_int_equal(strcmp(kernel_name(0), bench.untuned[0]) != 0, first);
    assert_int_equal(strcmp(kernel_name(1), bench.untuned[1]) != 0, second);
}

ARENA_TEST(each_kernel_is_judged_alone_and_later_runners_follow) {
    open_bench(arena, 5000, 500);
    Bytes old = file_map(arena, OLD_FILE);
    file_save(arena, bench.path, old.data, old.size);
    Json summary = tune();
    assert_int_equal(json_count(json_get(summary, "gains")), 1);
    assert_int_equal(count_at(summary, "untried"), 0);
    assert_true(count_at(summary, "trials") < count_at(summary, "tried"));
    assert_tuned(false, true);
    assert_int_equal(clf_runner_run(bench.runner), CLF_OK);
    assert_int_equal(new_runner(), CLF_OK);
    assert_tuned(false, true);

    TuningEntries entries = entries_in(bench.path);
    assert_int_equal(entries.count, 2);
    assert_int_equal(entries.items[0].choices.count, 2);
    assert_int_equal(entries.items[1].choices.count, 1);
    assert_string_equal(text_string(&bench.warnings), "");

    clf_options_set(bench.options, "tuning_file", "none");
    assert_int_equal(new_runner(), CLF_OK);
    assert_tuned(false, false);
    assert_refused(CLF_BAD_INPUT, "nowhere to keep", clf_runner_tune(bench.runner, 1, NULL, NULL, NULL));
}

ARENA_TEST(a_slight_gain_is_not_kept) {
    open_bench(arena, 990, 1000);
    assert_int_equal(json_count(json_get(tune(), "gains")), 0);
    assert_tuned(false, false);
}

ARENA_TEST(a_fast_kernel_with_wrong_answers_is_passed_over) {
    open_bench(arena, 100, 500);
    assert_int_equal(clf_runner_prepare(bench.runner, NULL, NULL), CLF_OK);
    cl.CreateProgramWithSource = miscompile;
    assert_true(count_at(tune(), "rejected") > 0);
    assert_holds(text_string(&bench.warnings), "it changes output \"y\"");
    assert_tuned(false, true);
}

static bool has_gain(void) {
    return entries_in(bench.path).items[0].choices.count > 0;
}

static int32_t cancel_after_a_gain(void *user, const char *activity, int32_t done, int32_t total) {
    (void)user, (void)activity;
    return done > total || has_gain();
}

ARENA_TEST(cancelling_loses_nothing) {
    open_bench(arena, 500, 500);
    assert_refused(CLF_CANCELLED, bench.path,
                   clf_runner_tune(bench.runner, LONG_ENOUGH, cancel_after_a_gain, NULL, NULL));
    assert_tuned(true, true);
    assert_int_equal(new_runner(), CLF_OK);
    assert_tuned(true, true);

    TuningEntries entries = entries_in(bench.path);
    EACH(Choice, choice, entries.items[0].choices)
        choice->name = "block=1000000 parts=3";
    write_file(tuning_text(arena, entries));
    assert_int_equal(new_runner(), CLF_OK);
    assert_tuned(false, false);
    assert_holds(text_string(&bench.warnings), "\"block=1000000 parts=3\" for \"tile contract");
    assert_holds(text_string(&bench.warnings), "is stale");

    bench.other_ns[0] = bench.other_ns[1] = 2000;
    tune();
    assert_false(has_gain());
}

static int32_t slow_down_after_a_gain(void *user, const char *activity, int32_t done, int32_t total) {
    (void)user, (void)activity, (void)done, (void)total;
    if (has_gain())
        bench.other_ns[0] = bench.other_ns[1] = 2000;
    return 0;
}

ARENA_TEST(gains_are_undone_if_the_whole_is_slower) {
    open_bench(arena, 500, 500);
    const char *json;
    assert_int_equal(clf_runner_tune(bench.runner, LONG_ENOUGH, slow_down_after_a_gain, NULL, &json), CLF_OK);
    assert_true(json_bool(json_get(report(json), "undone")));
    assert_tuned(false, false);
}

ARENA_TEST(a_bad_file_is_refused_unless_it_is_the_cache) {
    open_bench(arena, 1000, 1000);
    assert_refused(CLF_BAD_INPUT, "above 0", clf_runner_tune(bench.runner, 0, NULL, NULL, NULL));
    write_file("{\"clfuse\": 3}");
    assert_int_equal(new_runner(), CLF_OK);
    assert_holds(text_string(&bench.warnings), "version 3");
    assert_refused(CLF_UNSUPPORTED, "version 3", clf_runner_tune(bench.runner, 1, NULL, NULL, NULL));

    write_file(graph);
    clf_options_set(bench.options, "tuning_file", bench.path);
    assert_refused(CLF_BAD_INPUT, bench.path, new_runner());
    file_remove(bench.path);
    assert_int_equal(new_runner(), CLF_OK);
    assert_holds(text_string(&bench.warnings), "no such tuning file");
}

ARENA_TEST(a_file_of_version_1_opens) {
    TuningEntries entries = tuning_parse(arena, OLD_FILE, file_map(arena, OLD_FILE));
    assert_int_equal(entries.count, 1);
    assert_string_equal(entries.items[0].target, "gpu");
    assert_int_equal(entries.items[0].compute_units, 20);
    const Table *table = tuning_table(arena, entries.items[0].choices);
    assert_string_equal(table_get_name(table, "tile contract [1, 56, 56, 64] 0123456789ab"),
                        "version 1 rank 3");
}

/* Tuning allocates too often to fail at every turn, so the turns grow apart. A trial that fails is passed
 * over. */
ARENA_TEST(memory_may_run_out_while_tuning) {
    open_bench(arena, 990, 1000);
    bool came = true;
    for (int turn = 1; came; turn += 1 + turn / 2) {
        allocations_fail_at(turn);
        clf_status status = clf_runner_tune(bench.runner, LONG_ENOUGH, NULL, NULL, NULL);
        came = allocations_recover();
        assert_true(status == CLF_OK || (came && status == CLF_OUT_OF_MEMORY));
        assert_int_equal(clf_runner_run(bench.runner), CLF_OK);
    }
    assert_tuned(false, false);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kernel_is_judged_alone_and_later_runners_follow),
        cmocka_unit_test(a_slight_gain_is_not_kept),
        cmocka_unit_test(a_fast_kernel_with_wrong_answers_is_passed_over),
        cmocka_unit_test(cancelling_loses_nothing),
        cmocka_unit_test(gains_are_undone_if_the_whole_is_slower),
        cmocka_unit_test(a_bad_file_is_refused_unless_it_is_the_cache),
        cmocka_unit_test(a_file_of_version_1_opens),
        cmocka_unit_test(memory_may_run_out_while_tuning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
