#include "runtime/bundle/write.h"
#include "runtime/runner/model.h"
#include "tests/runtime/running.h"
#include "tests/support/pretend.h"
#include "tests/support/scratch.h"

/* Written by the first version, and never to be made again: later ones must still run it. */
#define FIRST_VERSION CLF_SOURCE_DIR "/tests/runtime/bundle_v1"

static int source_builds;

static cl_program CL_API_CALL count_source(cl_context context, cl_uint count, const char **texts,
                                           const size_t *lengths, cl_int *error) {
    source_builds++;
    return real_cl.CreateProgramWithSource(context, count, texts, lengths, error);
}

static cl_program CL_API_CALL refuse_source(cl_context context, cl_uint count, const char **texts,
                                            const size_t *lengths, cl_int *error) {
    (void)context, (void)count, (void)texts, (void)lengths;
    source_builds++;
    *error = CL_COMPILER_NOT_AVAILABLE;
    return NULL;
}

static void watch_compiler(Arena *arena) {
    pretend_begin(arena);
    cl.CreateProgramWithSource = count_source;
    source_builds = 0;
}

static void remove_compiler(Arena *arena) {
    watch_compiler(arena);
    PRETEND(arena, CL_DEVICE_COMPILER_AVAILABLE, cl_bool, CL_FALSE);
    cl.CreateProgramWithSource = refuse_source;
}

/* The dense graph for two rows. With a "target" and no "device" it uses none, as the command does. */
static const char *export_dense(Arena *arena, const char *const *settings) {
    Options options = options_copy(arena, options_with(arena, settings));
    options_set(arena, &options, "dim", "batch=2");
    Export export = {model_of(arena, DENSE_PATH)->model, &options, &(Tensor){F32, SHAPE(2, 3)},
                     options.target && !options.device ? NULL : context_with(arena, settings),
                     scratch_folder(arena)};
    bundle_write(arena, &export);
    return export.folder;
}

static void note_warning(void *text, const char *message) {
    text_format(text, "%s\n", message);
}

static clf_runner *logging_runner(Arena *arena, const char *folder, const char *const *settings, Text *log) {
    clf_options *options = options_with(arena, settings);
    must(clf_options_set_log(options, note_warning, log));
    return runner_on(arena, context_with(arena, settings), model_of(arena, folder), options);
}

ARENA_TEST(a_bundle_runs_with_no_compiler) {
    const char *folder = export_dense(arena, NULL);
    remove_compiler(arena);
    clf_runner *runner = runner_of(arena, folder, NULL);
    must(clf_runner_prepare(runner, NULL, NULL)); /* It knows its shapes. */
    run_dense(arena, runner, 2);
    assert_int_equal(json_integer(json_get(report_of(arena, runner, "plan"), "launches"), 0, 9), 1);
    assert_true(json_bool(json_get(report_of(arena, runner, "verify"), "ok")));
    assert_fails_with(STATUS_STALE, "it was made for input \"x\" of f32[2, 3]; and",
                      run_dense(arena, runner, 5));
    run_dense(arena, runner, 2);
    assert_fails_with(STATUS_UNSUPPORTED, "clfuse export",
                      run_dense(arena, runner_of(arena, DENSE_PATH, NULL), 2));
    assert_int_equal(source_builds, 0);
}

/* Stands in for a vendor's tools: builds the bundle's one source file, knowing nothing else of it. */
static const char *build_outside(Arena *arena, const char *folder) {
    Bytes source = file_map(arena, path_join(arena, folder, "kernels.cl"));
    KernelRequest request = {arena_substring(arena, (const char *)source.data, source.size)};
    Bytes binary = programs_binary(context_with(arena, NULL)->programs, arena, &request);
    const char *path = path_join(arena, folder, "kernels.aocx");
    file_save(arena, path, binary.data, binary.size);
    return path;
}

ARENA_TEST(an_fpga_bundle_takes_its_own_binary_and_no_other) {
    const char *folder = export_dense(arena, SETTINGS("target", "fpga"));
    const char *own = build_outside(arena, folder);
    const char *other =
        build_outside(arena, export_dense(arena, SETTINGS("target", "fpga", "exact", "true")));
    assert_false(file_exists(path_join(arena, folder, "kernels.bin")));
    assert_fails_with(STATUS_STALE, "built from other kernels",
                      run_dense(arena, runner_of(arena, folder, SETTINGS("binary", other)), 2));
    assert_fails_with(STATUS_STALE, "cannot run with",
                      run_dense(arena, runner_of(arena, folder, SETTINGS("binary", own)), 3));
    assert_fails_with(STATUS_BAD_INPUT, "this is no bundle",
                      runner_of(arena, DENSE_PATH, SETTINGS("binary", own)));
    remove_compiler(arena);
    run_dense(arena, runner_of(arena, folder, SETTINGS("binary", own)), 2);
    assert_fails_with(STATUS_STALE, "it holds no binary",
                      run_dense(arena, runner_of(arena, folder, NULL), 2));
    assert_int_equal(source_builds, 0);
}

ARENA_TEST(a_board_without_int64_takes_a_bundle_that_uses_none) {
    const char *folder = export_dense(arena, SETTINGS("target", "fpga"));
    const char *binary = build_outside(arena, folder);
    remove_compiler(arena);
    pretend_text(arena, CL_DEVICE_PROFILE, "EMBEDDED_PROFILE");
    pretend_text(arena, CL_DEVICE_EXTENSIONS, "");
    clf_runner *runner = runner_of(arena, folder, SETTINGS("binary", binary));
    assert_false(runner->context->facts.has_int64);
    run_dense(arena, runner, 2);
}

ARENA_TEST(after_a_driver_update_it_compiles_its_source) {
    const char *folder = export_dense(arena, NULL);
    Text log = {.arena = arena};
    watch_compiler(arena);
    run_dense(arena, logging_runner(arena, folder, NULL, &log), 2);
    assert_int_equal(source_builds, 0);
    assert_int_equal(log.length, 0);
    pretend_text(arena, CL_DRIVER_VERSION, "99.0");
    run_dense(arena, logging_runner(arena, folder, NULL, &log), 2);
    assert_int_equal(source_builds, 1);
    assert_holds(text_string(&log), "another device or driver; compiling its source");
    remove_compiler(arena);
    assert_fails_with(STATUS_STALE, "has no compiler", run_dense(arena, runner_of(arena, folder, NULL), 2));
}

ARENA_TEST(it_plans_anew_for_other_shapes_options_or_limits) {
    const char *folder = export_dense(arena, SETTINGS("target", "gpu"));
    Text log = {.arena = arena};
    clf_runner *runner = logging_runner(arena, folder, NULL, &log);
    run_dense(arena, runner, 2);
    assert_int_equal(log.length, 0);
    assert_string_equal(json_string(json_get(report_of(arena, runner, "plan"), "target")), "gpu");
    run_dense(arena, runner, 5);
    assert_holds(text_string(&log), "f32[2, 3]; planning anew");
    run_dense(arena, logging_runner(arena, folder, SETTINGS("fusion", "none"), &log), 2);
    assert_holds(text_string(&log), "\"fusion\"; planning anew");
    PRETEND(arena, CL_DEVICE_MAX_WORK_GROUP_SIZE, size_t, 2);
    run_dense(arena, logging_runner(arena, folder, NULL, &log), 2);
    assert_holds(text_string(&log), "it needs work_group_size of");
}

ARENA_TEST(it_keeps_the_options_and_outputs_that_it_was_made_with) {
    const char *folder = export_dense(arena, SETTINGS("fusion", "none", "outputs", "sum"));
    remove_compiler(arena);
    clf_runner *runner = runner_of(arena, folder, NULL);
    bind_input(runner, "x", CLF_F32, SHAPE(2, 3), FLOATS(1, 0, 0, 0, 0, 1));
    must(clf_runner_run(runner));
    expect_output(runner, NULL, SHAPE(2, 2), FLOATS(1.5F, -4, 3.5F, -2));
    assert_int_equal(runner->job.model->nodes.count, 2);
    assert_string_equal(json_string(json_get(report_of(arena, runner, "plan"), "fusion")), "none");
    assert_refused(CLF_STALE, "option \"fusion\"",
                   clf_runner_prepare(runner_of(arena, folder, SETTINGS("fusion", "auto")), NULL, NULL));
}

/* ---- Reading */

/* reshape(gather(relu(x * weights + bias), rows), shape) */
static void run_first_version(Arena *arena, clf_model *model) {
    Text log = {.arena = arena};
    clf_options *options = options_with(arena, NULL);
    must(clf_options_set_log(options, note_warning, &log));
    clf_runner *runner = runner_on(arena, context_with(arena, NULL), model, options);
    int32_t rows[] = {1, 0};
    int64_t shape[] = {1, 4};
    bind_input(runner, "x", CLF_F32, SHAPE(2, 3), FLOATS(1, 2, 3, -4, 5, 6));
    bind_input(runner, "rows", CLF_I32, SHAPE(2), rows);
    bind_input(runner, "shape", CLF_I64, SHAPE(2), shape);
    must(clf_runner_run(runner));
    expect_output(runner, "y", SHAPE(1, 4), FLOATS(24.5F, 7, 14.5F, 0));
    rows[0] = 2;
    assert_refused(CLF_BAD_INPUT, "bundle_v1: node \"pick\" (Gather): an index is outside",
                   clf_runner_run(runner));
    rows[0] = 0;
    assert_true(json_bool(json_get(report_of(arena, runner, "verify"), "ok")));
    Json plan = report_of(arena, runner, "source"), first = json_first(json_get(plan, "kernels"), JSON_ARRAY);
    assert_false(json_bool(json_get(plan, "plan_known")));
    assert_string_equal(json_string(json_get(first, "name")), "contract_50b715714b07127c_d75525c2");
    assert_int_equal(json_integer(json_get(json_next(first), "bytes_read"), 0, 99), 16 + 8);
    assert_int_equal(json_integer(json_get(json_next(first), "bytes_written"), 0, 99), 16);
    assert_int_equal(log.length, 0);
    shape[0] = 4;
    shape[1] = 1;
    must(clf_runner_run(runner));
    expect_output(runner, "y", SHAPE(4, 1), FLOATS(14.5F, 0, 14.5F, 0));
    assert_holds(text_string(&log), "one value of input \"shape\"");
}

/* As an app's assets: files under a name that is on no disk. */
static int32_t read_asset(void *arena, const char *name, const void **data, size_t *size) {
    const char *path = path_join(arena, FIRST_VERSION, path_name(name));
    if (strcmp(path_folder(arena, name), "assets/bundle_v1") != 0 || !file_exists(path))
        return 1;
    Bytes bytes = file_map(arena, path);
    *data = bytes.data;
    *size = bytes.size;
    return 0;
}

ARENA_TEST(the_first_version_still_runs) {
    run_first_version(arena, model_of(arena, FIRST_VERSION));
    clf_model *model = NULL;
    must(clf_model_load_with("assets/bundle_v1", read_asset, arena, &model));
    arena_defer(arena, release_model, model);
    run_first_version(arena, model);
}

/* A copy of that bundle, with the first `old` in one file replaced; or with NULL, that file cut short. */
static const char *damaged(Arena *arena, const char *name, const char *old, const char *new) {
    const char *folder = scratch_folder(arena);
    FileList files = list_files(arena, FIRST_VERSION);
    EACH(FileEntry, file, files) {
        Bytes bytes = file_map(arena, path_join(arena, FIRST_VERSION, file->name));
        if (strcmp(file->name, name) == 0 && old) {
            const char *text = arena_substring(arena, (const char *)bytes.data, bytes.size),
                       *at = strstr(text, old);
            assert_non_null(at);
            text = arena_format(arena, "%.*s%s%s", (int)(at - text), text, new, at + strlen(old));
            bytes = (Bytes){(const unsigned char *)text, strlen(text)};
        } else if (strcmp(file->name, name) == 0) {
            bytes.size--;
        }
        file_save(arena, path_join(arena, folder, file->name), bytes.data, bytes.size);
    }
    return folder;
}

ARENA_TEST(damage_is_refused_with_its_place) {
    static const char *const cases[][4] = {
        {"kernels.cl", "float", "short", "kernels.cl: it is damaged"},
        {"model.json", "Relu", "Tanh", "model.json: it is damaged"},
        {"weights.bin", NULL, NULL, "weights.bin: it is cut short"},
        {"bundle.json", "\"offset\": 64", "\"offset\": 60", "weights.bin: it is damaged"},
        {"bundle.json", "\"launches\"", "\"lunches\"", "did you mean \"launches\""},
        {"bundle.json", "\"auto\"", "\"most\"", "fusion must be"},
        {"bundle.json", "\"name\": \"x\"", "\"name\": \"z\"", "the graph has \"x\" in this place"},
        {"bundle.json", "[2, 3]", "[2, 4]", "must have shape"},
        {"bundle.json", "[2, 3]", "[\"n\", 3]", "needs a fixed shape"},
        {"bundle.json", "[2, 3]", "[1, 3]", "its bytes are not those of its tensor"},
        {"bundle.json", "[1, 4]", "[1, 5]", "its bytes are not those of its tensor"},
        {"bundle.json", "\"input\": \"x\"", "\"input\": \"y\"", "there is no such input"},
        {"bundle.json", "\"kind\": \"output\"", "\"kind\": \"scratch\"", "must have one memory"},
        {"bundle.json", "\"faults\": [", "\"faults\": [\"more\",", "four bytes for each"},
        {"bundle.json", "\"kernel\": \"", "\"kernel\": \"x", "no such kernel"},
        {"bundle.json", "\"arguments\": [", "\"arguments\": [99,", "bundle.json:"},
        {"bundle.json", "\"arguments\": [", "\"arguments\": [0,0,0,0,", "it needs argument_bytes"},
        {"bundle.json", "\"local_size\": 1", "\"local_size\": 997", "a multiple of local_size"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_fails_with(STATUS_BAD_INPUT, cases[i][3],
                          model_of(arena, damaged(arena, cases[i][0], cases[i][1], cases[i][2])));
    assert_fails_with(STATUS_UNSUPPORTED, "a bundle of version 3",
                      model_of(arena, damaged(arena, "bundle.json", "bundle\": 1", "bundle\": 3")));
    assert_fails_with(STATUS_BAD_INPUT, "no bundle", model_of(arena, scratch_folder(arena)));
}

/* The fuzzer reads its manifests beside that bundle's other files. */
ARENA_TEST(the_fuzzers_seed_with_free_axes_is_valid) {
    const char *folder = damaged(arena, BUNDLE_MANIFEST, NULL, NULL);
    Bytes seed = file_map(arena, CLF_SOURCE_DIR "/tests/fuzz/seeds/bundle/free_axes.json");
    file_save(arena, path_join(arena, folder, BUNDLE_MANIFEST), seed.data, seed.size);
    assert_int_equal(model_of(arena, folder)->bundle->executable.program.axes.count, 1);
}

ARENA_TEST(another_bundles_binary_is_refused) {
    const char *folder = export_dense(arena, NULL), *other = export_dense(arena, SETTINGS("fusion", "none"));
    Bytes binary = file_map(arena, path_join(arena, other, "kernels.bin"));
    file_save(arena, path_join(arena, folder, "kernels.bin"), binary.data, binary.size);
    assert_fails_with(STATUS_BAD_INPUT, "kernels.bin: it is damaged, or does not belong",
                      model_of(arena, folder));
}

ARENA_TEST(the_graphs_own_weights_are_checked_too) {
    const char *folder = scratch_folder(arena), *path = path_join(arena, folder, BUNDLE_GRAPH_WEIGHTS);
    const Model *model = model_of(arena, CLF_SOURCE_DIR "/examples/layer_norm.json")->model;
    Tensor inputs[] = {{F32, SHAPE(2, 768)}, {F32, SHAPE(2, 768)}};
    bundle_write(arena, &(Export){model, &(Options){.target = "cpu"}, inputs, NULL, folder});
    model_of(arena, folder);
    Bytes weights = file_map(arena, path);
    unsigned char *changed = arena_copy(arena, weights.data, weights.size);
    changed[weights.size - 1] ^= 1;
    file_save(arena, path, changed, weights.size);
    assert_fails_with(STATUS_BAD_INPUT, "model.safetensors: it is damaged", model_of(arena, folder));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bundle_runs_with_no_compiler),
        cmocka_unit_test(an_fpga_bundle_takes_its_own_binary_and_no_other),
        cmocka_unit_test(a_board_without_int64_takes_a_bundle_that_uses_none),
        cmocka_unit_test(after_a_driver_update_it_compiles_its_source),
        cmocka_unit_test(it_plans_anew_for_other_shapes_options_or_limits),
        cmocka_unit_test(it_keeps_the_options_and_outputs_that_it_was_made_with),
        cmocka_unit_test(the_first_version_still_runs),
        cmocka_unit_test(damage_is_refused_with_its_place),
        cmocka_unit_test(the_fuzzers_seed_with_free_axes_is_valid),
        cmocka_unit_test(another_bundles_binary_is_refused),
        cmocka_unit_test(the_graphs_own_weights_are_checked_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
