#include "runtime/program/matrix_self_test.h"

#include "cl_templates/emit/specialise.h"
#include "fusion/target/kinds.h"
#include "runtime/program/self_test.h"

/* cl_templates/kernels/matrix_self_test.cl takes two blocks of rows, of steps and of columns. */
enum { STEPS = 2 * MATRIX_DEPTH };

/* Whole numbers from -30 to 30 with no short period. Halves hold them, and floats their sums, exactly. */
static float *test_values(Arena *arena, int count, int seed) {
    float *values = NEW_N(arena, float, count);
    for (int i = 0; i < count; i++)
        values[i] = (float)((i * i + seed * i) % 1009 % 61 - 30);
    return values;
}

static void check_wave(const MatrixUnitInfo *unit, int wave, const float *left, const float *right,
                       const float *results) {
    for (int at = 0; at < unit->rows * unit->columns; at++) {
        int row = wave % 2 * unit->rows + at / unit->columns,
            column = wave / 2 % 2 * unit->columns + at % unit->columns;
        float sum = 0;
        for (int step = 0; step < STEPS; step++)
            sum += left[row * STEPS + step] * right[step * 2 * unit->columns + column];
        if (results[wave * unit->rows * unit->columns + at] != sum)
            fail(STATUS_DEVICE_FAILED, "its answer differs from the plain product's");
    }
}

static void run_test(Arena *arena, clf_context *context, const Target *target) {
    const MatrixUnitInfo *unit = matrix_unit_info(target->device.matrix_unit);
    Specialised test = specialise_matrix_self_test(arena, target);
    KernelRequest request = {"", &(KernelSource){test.name, test.source}, 1};
    int left_count = 2 * unit->rows * STEPS, right_count = STEPS * 2 * unit->columns;
    int count = target->workers * matrix_sums(unit);
    float *left = test_values(arena, left_count, 7), *right = test_values(arena, right_count, 12);
    float *results = NEW_N(arena, float, count);
    TestBuffer buffers[] = {{left, left_count}, {right, right_count}, {results, count}};
    run_self_test(arena, context, &request, target->workers, buffers, COUNT_OF(buffers));
    for (int wave = 0; wave < target->workers / unit->wave; wave++)
        check_wave(unit, wave, left, right, results);
}

static void test_once(clf_context *context, const Options *options) {
    Target target = target_for(&context->facts);
    const MatrixUnitInfo *unit = matrix_unit_info(context->facts.matrix_unit);
    if (context->matrix_unit_is_tested || !target_has_matrix_unit(&target))
        return;
    Arena scratch = {0};
    Status status;
    CATCH(status, run_test(&scratch, context, &target));
    arena_release(&scratch);
    context->matrix_unit_is_tested = true;
    context->matrix_unit_works = status == STATUS_OK;
    if (status != STATUS_OK)
        options_warn(options->log ? options : &context->options,
                     "the matrix unit %s failed its self-test on %s, and is not used: %s", unit->name,
                     context->device->name, last_error());
}

DeviceFacts tested_facts(clf_context *context, const Options *options) {
    DeviceFacts facts = context->facts;
    bool is_wanted = facts.matrix_unit && options->precision == PRECISION_OPTION_F16 && !options->exact;
    if (is_wanted)
        WITH_LOCK(&context->self_test_lock, test_once(context, options));
    if (!is_wanted || !context->matrix_unit_works)
        facts.matrix_unit = MATRIX_NONE;
    return facts;
}
