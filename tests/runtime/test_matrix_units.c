/* Finding matrix units, their self-test, and what happens when it fails. tests/graphs/matrix_*.json check the
 * template's answers. */
#include "runtime/bundle/write.h"
#include "runtime/device/target.h"
#include "runtime/runner/model.h"
#include "tests/runtime/running.h"
#include "tests/support/differential.h"
#include "tests/support/pretend.h"
#include "tests/support/scratch.h"

#define NVIDIA "cl_khr_fp64 cl_nv_device_attribute_query"
#define INTEL "cl_intel_required_subgroup_size cl_intel_subgroup_matrix_multiply_accumulate"

enum { ROWS = 120, DEPTH = 80, COLUMNS = 100 };

/* Of halves, so that a matrix unit may compute it. */
static const char product[] = GRAPH({
    "inputs" : [
        {"name" : "x", "dtype" : "f16", "shape" : [ 120, 80 ]},
        {"name" : "w", "dtype" : "f16", "shape" : [ 80, 100 ]}
    ],
    "nodes" : [ {"op" : "MatMul", "inputs" : [ "x", "w" ], "outputs" : ["y"]} ],
    "outputs" : ["y"]
});

static const char *target_file(Arena *arena, const char *members) {
    const char *path = path_join(arena, scratch_folder(arena), "target.json");
    const char *text =
        arena_format(arena, "{\"clfuse\": 1, \"devices\": [{\"family\": \"gpu\", %s}]}", members);
    file_save(arena, path, text, strlen(text));
    return path;
}

/* One compute unit, so that the tiles are large. */
static const char *target_with(Arena *arena, MatrixUnit unit, bool is_emulated) {
    return target_file(arena,
                       arena_format(arena,
                                    "\"matrix_unit\": \"%s\", \"emulates_matrix_unit\": %s, "
                                    "\"compute_units\": 1, \"items_per_unit\": 256, \"local_bytes\": 49152",
                                    matrix_unit_info(unit)->name, is_emulated ? "true" : "false"));
}

/* One that the device under test cannot compile. */
static MatrixUnit foreign_unit(Arena *arena) {
    return context_with(arena, NULL)->facts.matrix_unit == MATRIX_NVIDIA_MMA ? MATRIX_AMD_MFMA
                                                                             : MATRIX_NVIDIA_MMA;
}

static void note_warning(void *text, const char *message) {
    text_format(text, "%s\n", message);
}

static clf_options *logging_options(Arena *arena, const char *precision, Text *log) {
    clf_options *options = options_with(arena, SETTINGS("precision", precision));
    must(clf_options_set_log(options, note_warning, log));
    return options;
}

/* Small whole numbers, whose products' sums halves hold exactly. */
static void *halves(Arena *arena, int count) {
    uint16_t *values = NEW_N(arena, uint16_t, count);
    for (int i = 0; i < count; i++)
        element_set_real(F16, values, i, i * i % 1009 % 9 - 4);
    return values;
}

/* Checks the answer, and returns the matrix unit of the plan that gave it. */
static MatrixUnit run_product(Arena *arena, clf_runner *runner) {
    void *x = halves(arena, ROWS * DEPTH), *w = halves(arena, DEPTH * COLUMNS);
    bind_input(runner, "x", CLF_F16, SHAPE(ROWS, DEPTH), x);
    bind_input(runner, "w", CLF_F16, SHAPE(DEPTH, COLUMNS), w);
    must(clf_runner_run(runner));
    const void *y = clf_tensor_data(output_of(runner, "y"));
    for (int at = 0; at < ROWS * COLUMNS; at++) {
        double sum = 0;
        for (int step = 0; step < DEPTH; step++)
            sum += element_real(F16, x, at / COLUMNS * DEPTH + step) *
                   element_real(F16, w, step * COLUMNS + at % COLUMNS);
        assert_true(element_real(F16, y, at) == sum);
    }
    return plan_matrix_unit(runner->current->planned->plan);
}

static clf_runner *f16_runner(Arena *arena, const char *target, const char *model, Text *log) {
    return runner_on(arena, context_with(arena, SETTINGS("target", target)), model_of(arena, model),
                     logging_options(arena, "f16", log));
}

/* ---- Finding them */

ARENA_TEST(a_target_file_needs_only_a_name_and_extensions) {
    static const struct {
        const char *name, *extensions;
        MatrixUnit unit;
    } devices[] = {{"NVIDIA H100 80GB HBM3", NVIDIA, MATRIX_NVIDIA_MMA},
                   {"NVIDIA GeForce RTX 4090", NVIDIA, MATRIX_NVIDIA_MMA},
                   {"NVIDIA GeForce RTX 4090", "", MATRIX_NONE},
                   {"Quadro RTX 4000", NVIDIA, MATRIX_NONE},
                   {"Tesla T4", NVIDIA, MATRIX_NONE},
                   {"Intel(R) Arc(TM) A770 Graphics", INTEL, MATRIX_INTEL_DPAS8},
                   {"Intel(R) Arc(TM) B580 Graphics", INTEL, MATRIX_INTEL_DPAS16},
                   {"Intel(R) Iris(R) Xe Graphics", "", MATRIX_NONE},
                   {"gfx1100", "", MATRIX_AMD_WMMA_GFX11},
                   {"gfx1201", "", MATRIX_AMD_WMMA_GFX12},
                   {"gfx90a:sramecc+:xnack-", "", MATRIX_AMD_MFMA},
                   {"gfx906", "", MATRIX_NONE},
                   {"AMD Radeon RX 7900 XTX (radeonsi, gfx1100)", "", MATRIX_NONE}};
    for (int i = 0; i < COUNT_OF(devices); i++) {
        const char *members = arena_format(arena, "\"name\": \"%s\", \"extensions\": \"%s\"", devices[i].name,
                                           devices[i].extensions);
        assert_int_equal(target_facts(arena, target_file(arena, members), NULL).matrix_unit, devices[i].unit);
    }
    assert_fails_with(STATUS_BAD_INPUT, "did you mean \"amd_mfma\"",
                      target_facts(arena, target_file(arena, "\"matrix_unit\": \"amd_mfm\""), NULL));
}

static MatrixUnit first_devices_unit(Arena *arena) {
    return devices_list(arena).items[0]->facts.matrix_unit;
}

ARENA_TEST(a_drivers_numbers_outrank_the_name) {
    enum { COMPUTE_CAPABILITY_MAJOR = 0x4000, SUB_GROUP_SIZES = 0x4108 };
    pretend_text(arena, CL_DEVICE_NAME, "A future GPU");
    pretend_text(arena, CL_DEVICE_EXTENSIONS, NVIDIA);
    PRETEND(arena, COMPUTE_CAPABILITY_MAJOR, cl_uint, 7);
    assert_int_equal(first_devices_unit(arena), MATRIX_NONE);
    PRETEND(arena, COMPUTE_CAPABILITY_MAJOR, cl_uint, 8);
    assert_int_equal(first_devices_unit(arena), MATRIX_NVIDIA_MMA);
    pretend_text(arena, CL_DEVICE_EXTENSIONS, INTEL);
    pretend_answer(arena, SUB_GROUP_SIZES, (size_t[]){32, 8, 16}, 3 * sizeof(size_t));
    assert_int_equal(first_devices_unit(arena), MATRIX_INTEL_DPAS8);
    pretend_answer(arena, SUB_GROUP_SIZES, (size_t[]){16, 32}, 2 * sizeof(size_t));
    assert_int_equal(first_devices_unit(arena), MATRIX_INTEL_DPAS16);
}

/* ---- Planning */

/* Two products of one input, whose weights are up to `first` and `second`. */
static const Plan *plan_products(Arena *arena, const char *precision, const char *dtype, const char *first,
                                 const char *second) {
    const char *text = arena_format(
        arena,
        "{'metadata': {'options': {'precision': '%s'}, 'device': {'matrix_unit': 'nvidia_mma'}}, 'outputs': "
        "['y', 'z'],"
        " 'inputs': [{'name': 'x', 'dtype': '%s', 'shape': [2048, 128]}], 'constants': ["
        "{'name': 'a', 'shape': [128, 256], 'random': {'seed': 1, 'low': -%s, 'high': %s}},"
        "{'name': 'b', 'shape': [128, 256], 'random': {'seed': 2, 'low': -%s, 'high': %s}}], 'nodes': ["
        "{'op': 'Cast', 'inputs': ['x'], 'outputs': ['wide'], 'attrs': {'to': 1}},"
        "{'op': 'MatMul', 'inputs': ['wide', 'a'], 'outputs': ['y']},"
        "{'op': 'MatMul', 'inputs': ['wide', 'b'], 'outputs': ['z']}]}",
        precision, dtype, first, first, second, second);
    Sample sample = sample_parse(arena, "products", (const char *)quoted(arena, text).data);
    return sample_plan(arena, &sample, &(Setting){"gpu", "max"})->plan;
}

ARENA_TEST(operands_that_stay_floats_stay_off_the_matrix_unit) {
    assert_false(plan_uses(arena, plan_products(arena, "f16", "f16", "0.3", "0.3"), "contract_group.cl"));
    assert_false(plan_matrix_unit(plan_products(arena, "f32", "f16", "0.3", "0.3")));
    assert_false(plan_matrix_unit(plan_products(arena, "f16", "f32", "0.3", "0.3")));
    assert_false(plan_matrix_unit(plan_products(arena, "f16", "f16", "1e-6", "1e-6")));
    assert_false(plan_matrix_unit(plan_products(arena, "f16", "f16", "1e6", "1e6")));
    const Plan *mixed = plan_products(arena, "f16", "f16", "0.3", "1e-6");
    assert_true(plan_uses(arena, mixed, "contract_matrix.cl"));
    assert_false(plan_uses(arena, mixed, "sibling"));
}

/* ---- The self-test */

ARENA_TEST(each_emulation_passes_and_computes_large_tiles) {
    for (MatrixUnit unit = MATRIX_NONE + 1; unit < MATRIX_UNIT_COUNT; unit++) {
        Text log = {.arena = arena};
        assert_int_equal(run_product(arena, f16_runner(arena, target_with(arena, unit, true), product, &log)),
                         unit);
        assert_string_equal(text_string(&log), "");
    }
}

ARENA_TEST(a_failed_build_is_one_warning_and_only_for_f16) {
    Text log = {.arena = arena};
    clf_context *context =
        context_with(arena, SETTINGS("target", target_with(arena, foreign_unit(arena), false)));
    clf_model *model = model_of(arena, product);
    runner_on(arena, context, model, logging_options(arena, "f32", &log));
    assert_false(log.length || context->matrix_unit_is_tested);
    assert_false(run_product(arena, runner_on(arena, context, model, logging_options(arena, "f16", &log))));
    assert_holds(text_string(&log), "failed its self-test");
    size_t length = log.length;
    assert_false(run_product(arena, runner_on(arena, context, model, logging_options(arena, "f16", &log))));
    assert_int_equal(log.length, length);
}

ARENA_TEST(every_other_vendors_instruction_is_refused_without_harm) {
    MatrixUnit own = context_with(arena, NULL)->facts.matrix_unit;
    for (MatrixUnit unit = MATRIX_NONE + 1; unit < MATRIX_UNIT_COUNT; unit++) {
        Text log = {.arena = arena};
        clf_runner *runner = f16_runner(arena, target_with(arena, unit, false), product, &log);
        assert_int_equal(runner->job.options.device.matrix_unit, unit == own ? own : MATRIX_NONE);
        assert_int_equal(log.length == 0, unit == own);
    }
}

static const char *old_text, *new_text; /* Of one length. */

static cl_program CL_API_CALL alter_source(cl_context context, cl_uint count, const char **texts,
                                           const size_t *lengths, cl_int *error) {
    Arena scratch = {0};
    REQUIRE(count == 1 && !lengths);
    char *text = arena_copy(&scratch, texts[0], strlen(texts[0]) + 1), *at = strstr(text, old_text);
    for (size_t i = 0; at && new_text[i]; i++)
        at[i] = new_text[i];
    cl_program program = real_cl.CreateProgramWithSource(context, 1, &(const char *){text}, NULL, error);
    arena_release(&scratch);
    return program;
}

/* Runs the product under emulation, on a driver that changes the source. It must not use the matrix unit. */
static const char *warnings_if_altered(Arena *arena, const char *from, const char *to) {
    Text log = {.arena = arena};
    pretend_begin(arena);
    cl.CreateProgramWithSource = alter_source;
    old_text = from;
    new_text = to;
    assert_false(
        run_product(arena, f16_runner(arena, target_with(arena, MATRIX_NVIDIA_MMA, true), product, &log)));
    return text_string(&log);
}

ARENA_TEST(another_lane_layout_fails_the_self_test) {
    assert_holds(warnings_if_altered(arena, "step / 8 * 4 + row / 8 * 2", "step / 8 * 2 + row / 8 * 4"),
                 "its answer differs");
}

ARENA_TEST(a_kernel_refused_after_the_self_test_is_planned_again) {
    assert_holds(warnings_if_altered(arena, "MATRIX_KERNEL /*", "NO_SUCH_MACRO /*"),
                 "planning again without the matrix unit");
}

ARENA_TEST(a_bundle_for_a_matrix_unit_is_planned_anew_where_that_fails) {
    const char *target = target_with(arena, foreign_unit(arena), false);
    Options options =
        options_copy(arena, options_with(arena, SETTINGS("target", target, "precision", "f16")));
    Tensor inputs[] = {{F16, SHAPE(ROWS, DEPTH)}, {F16, SHAPE(DEPTH, COLUMNS)}};
    Export export = {model_of(arena, product)->model, &options, inputs, NULL, scratch_folder(arena)};
    bundle_write(arena, &export);
    Text log = {.arena = arena};
    assert_false(run_product(arena, f16_runner(arena, target, export.folder, &log)));
    assert_holds(text_string(&log), "failed its self-test");
    assert_holds(text_string(&log), "it needs a working matrix unit");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_target_file_needs_only_a_name_and_extensions),
        cmocka_unit_test(a_drivers_numbers_outrank_the_name),
        cmocka_unit_test(operands_that_stay_floats_stay_off_the_matrix_unit),
        cmocka_unit_test(each_emulation_passes_and_computes_large_tiles),
        cmocka_unit_test(a_failed_build_is_one_warning_and_only_for_f16),
        cmocka_unit_test(every_other_vendors_instruction_is_refused_without_harm),
        cmocka_unit_test(another_lane_layout_fails_the_self_test),
        cmocka_unit_test(a_kernel_refused_after_the_self_test_is_planned_again),
        cmocka_unit_test(a_bundle_for_a_matrix_unit_is_planned_anew_where_that_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
