#include "runtime/verify/agreement.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "base/integers.h"

#include "fusion/lower/operator.h"
#include "fusion/target/kinds.h"

#define LARGEST_HALF 65504.0
#define SMALLEST_HALF 0x1p-24
#define SMALLEST_NORMAL_HALF 0x1p-14

double typical_size(const Tensor *tensor) {
    double squares = 0, counted = 0;
    for (int64_t at = 0, count = shape_count(&tensor->shape); at < count; at++) {
        double value = element_real(tensor->dtype, tensor->data, at);
        if (fabs(value) < AS_GOOD_AS_INFINITE) {
            squares += value * value;
            counted++;
        }
    }
    return counted > 0 ? sqrt(squares / counted) : 0;
}

static double integer_error(const Tensor *got, const Tensor *want, int want_count, int64_t at) {
    int64_t value = element_integer(got->dtype, got->data, at), low = INT64_MAX, high = INT64_MIN;
    for (int i = 0; i < want_count; i++) {
        low = min64(low, element_integer(want[i].dtype, want[i].data, at));
        high = max64(high, element_integer(want[i].dtype, want[i].data, at));
    }
    return low <= value && value <= high ? 0 : INFINITY;
}

static double distance(double value, const Tensor *want, int want_count, int64_t at) {
    double low = INFINITY, high = -INFINITY;
    for (int i = 0; i < want_count; i++) {
        double wanted = element_real(want[i].dtype, want[i].data, at);
        wanted = fabs(wanted) > FLT_MAX && fabs(value) == INFINITY ? wanted * INFINITY : wanted;
        if (value == wanted || (isnan(value) && isnan(wanted)))
            return 0;
        low = wanted < low ? wanted : low;
        high = wanted > high ? wanted : high;
    }
    return isnan(value) ? INFINITY : value < low ? low - value : value > high ? value - high : 0;
}

static bool overflows(double value, double wanted, double tolerance) {
    return isfinite(wanted) && value * wanted > 0 && fabs(value) >= LARGEST_HALF &&
           fabs(wanted) > LARGEST_HALF * (isinf(value) ? 1 - tolerance : 1 + tolerance);
}

double smallest_magnitude(DType dtype, bool flushes_halves) {
    if (dtype == F16)
        return flushes_halves ? SMALLEST_NORMAL_HALF : SMALLEST_HALF;
    return dtype_is_float(dtype) ? FLT_MIN : 0;
}

Agreement agreement_on_device(const Tensor *got, const Tensor *want, int want_count, double tolerance,
                              bool flushes_halves) {
    Agreement found = {.overflow_at = -1};
    double slack = tolerance * typical_size(want) + smallest_magnitude(got->dtype, flushes_halves);
    for (int64_t at = 0, count = shape_count(&got->shape); at < count; at++) {
        double value = element_real(got->dtype, got->data, at);
        double wanted = element_real(want->dtype, want->data, at), error = 0;
        if (!dtype_is_float(got->dtype))
            error = integer_error(got, want, want_count, at);
        else if (got->dtype != F16 || !overflows(value, wanted, tolerance))
            error = distance(value, want, want_count, at) /
                    (slack + (isfinite(wanted) ? tolerance * fabs(wanted) : 0));
        else if (found.overflow_at < 0)
            found.overflow_at = at;
        if (error > found.error) {
            found.error = error;
            found.at = at;
        }
    }
    return found;
}

Agreement agreement_with(const Tensor *got, const Tensor *want, int want_count, double tolerance) {
    return agreement_on_device(got, want, want_count, tolerance, false);
}

Agreement agreement_of_output(const Tensor *got, const Tensor *want, double tolerance, double margin) {
    Agreement found = {.overflow_at = -1};
    int64_t count = shape_count(&got->shape);
    double largest = 0;
    for (int64_t at = 0; at < count; at++) {
        double size = fabs(element_real(want->dtype, want->data, at));
        largest = size < AS_GOOD_AS_INFINITE ? fmax(largest, size) : largest;
    }
    for (int64_t at = 0; at < count; at++) {
        double value = element_real(got->dtype, got->data, at);
        double wanted = element_real(want->dtype, want->data, at), error = 0;
        if (!dtype_is_float(got->dtype))
            error = margin > 0 ? fabs(value - wanted) / margin : integer_error(got, want, 1, at);
        else if (got->dtype != F16 || !overflows(value, wanted, tolerance))
            error = distance(value, want, 1, at) /
                    (margin + tolerance * (largest + (isfinite(wanted) ? fabs(wanted) : 0)));
        if (error > found.error) {
            found.error = error;
            found.at = at;
        }
    }
    return found;
}

double kernel_tolerance(bool rounds_to_halves, bool rounds_to_bytes) {
    return rounds_to_bytes ? 0.1 : rounds_to_halves ? 1e-2 : 5e-4;
}

bool graph_rounds_to_bytes(const PlanOptions *options, const Graph *graph) {
    bool is_allowed = false;
    EACH(Prim *, prim, graph->prims)
        is_allowed |= (*prim)->kind == PRIM_CONTRACT && (*prim)->contraction.allows_int8;
    return is_allowed && !options->exact && !(options->disabled & RULE_BIT(RULE_INTEGER)) &&
           target_for(&options->device).rounds_to_bytes;
}

bool model_quantises(const Model *model) {
    EACH(const ModelNode, node, model->nodes) {
        const Attr *level = attr_find(node, "accuracy_level");
        if (strstr(node->op, "QuantizeLinear") || strstr(node->op, "DynamicQuantize") ||
            strstr(node->op, "QLinear") || strstr(node->op, ".QGemm") || strstr(node->op, ".QAttention") ||
            (level && level->kind == ATTR_NUMBERS && level->count == 1 && level->reals[0] == 4))
            return true;
    }
    return false;
}

bool runs_agree_as_quantised(const Tensor *got, const Tensor *want) {
    const double most = 0.25; /* Of the root mean square. */
    double squares = 0;
    int64_t count = shape_count(&want->shape);
    for (int64_t at = 0; at < count; at++) {
        double error = distance(element_real(got->dtype, got->data, at), want, 1, at);
        squares += error * error;
    }
    return sqrt(squares / (double)max64(count, 1)) <= most * typical_size(want);
}

bool graph_rounds_to_halves(const PlanOptions *options, const Graph *graph) {
    bool has_halves = options->half_storage;
    EACH(Prim *, prim, graph->prims)
        has_halves |= ((*prim)->dtype == F16 || (*prim)->dtype == BF16) && !(*prim)->known;
    return has_halves;
}
