#include "tools/cli/compare.h"

#include <math.h>
#include <string.h>

#include "runtime/bundle/bundle.h"
#include "runtime/runner/model.h"

double output_tolerance(const Arguments *arguments, const clf_model *model) {
    const char *precision = option_text(arguments, OPT_PRECISION);
    bool has_halves =
        precision ? strcmp(precision, "f16") == 0
                  : model && model->bundle && model->bundle->options.precision == PRECISION_OPTION_F16;
    return option_real(arguments, OPT_TOLERANCE, has_halves ? 0.1 : 5e-4);
}

static double typical_size(const Tensor *tensor, int64_t count) {
    double sum = 0, finite = 0;
    for (int64_t i = 0; i < count; i++) {
        double value = element_real(tensor->dtype, tensor->data, i);
        if (isfinite(value)) {
            sum += value * value;
            finite++;
        }
    }
    return finite > 0 ? sqrt(sum / finite) : 0;
}

/* Relative to the sizes of the element and of the tensor. */
static double element_error(const Tensor *got, const Tensor *want, int64_t at, double typical) {
    if (!dtype_is_float(got->dtype) && !dtype_is_float(want->dtype))
        return element_integer(got->dtype, got->data, at) == element_integer(want->dtype, want->data, at)
                   ? 0
                   : INFINITY;
    double a = element_real(got->dtype, got->data, at), b = element_real(want->dtype, want->data, at);
    if (a == b || (isnan(a) && isnan(b)))
        return 0;
    return isfinite(a) && isfinite(b) && dtype_is_float(got->dtype) ? fabs(a - b) / (fabs(b) + typical)
                                                                    : INFINITY;
}

static const char *place_text(Arena *arena, const Shape *shape, int64_t at) {
    Shape place = *shape;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        place.dims[axis] = at % shape->dims[axis];
        at /= shape->dims[axis];
    }
    return shape_text(arena, &place);
}

const char *tensor_difference(Arena *arena, const Tensor *got, const Tensor *want, double tolerance) {
    if (!shape_equal(&got->shape, &want->shape))
        return arena_format(arena, "its shape is %s, not %s", shape_text(arena, &got->shape),
                            shape_text(arena, &want->shape));
    int64_t count = shape_count(&want->shape), wrong = 0, worst_at = 0;
    double typical = typical_size(want, count), worst = 0;
    for (int64_t i = 0; i < count; i++) {
        double error = element_error(got, want, i, typical);
        wrong += error > tolerance;
        if (error > worst) {
            worst = error;
            worst_at = i;
        }
    }
    if (!wrong)
        return NULL;
    return arena_format(arena, "%lld of %lld elements differ; the worst, at %s, is %s and should be %s",
                        (long long)wrong, (long long)count, place_text(arena, &want->shape, worst_at),
                        element_text(arena, got, worst_at, 7), element_text(arena, want, worst_at, 7));
}
