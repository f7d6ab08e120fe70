/* Resize and Upsample, one axis at a time: each position of the result is a weighted sum of a few known ones.
 * Along an axis of fixed extents, positions and weights are tables that the host works out in double. */
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/integers.h"
#include "fusion/lower/compose.h"
#include "fusion/lower/resample.h"

/* Up to this many taps are summed as maps, which fuse best; more, by a reduction. */
enum { MAX_UNROLLED_TAPS = 4 };

/* Antialiasing makes a filter as wide as the ratio of the extents. Past this many taps along an axis, for all
 * positions together, the device computes their weights, so that no table grows with the operand. */
enum { MAX_TABULATED_TAPS = 1 << 20, MAX_TAP_BITS = 30 };

/* Scales are floats, so a position this near to a multiple of a half, relatively, is meant to be on it. */
#define SNAP (FLT_EPSILON / 2)

typedef struct Planned {
    int axis;
    Extent from, to;
    double scale;         /* Where both extents are fixed. */
    Extent gained, given; /* Where either is symbolic, the scale is gained / given. */
    double roi_start, roi_end;
} Planned;

/* An axis whose extents are fixed. */
typedef struct Resized {
    int axis;
    int64_t from, to;          /* Extents. */
    double scale;              /* As given, so `to` may be less than from * scale. */
    double roi_start, roi_end; /* The part to resample, as fractions. */
} Resized;

/* ---- The plan */

/* Upsample, and Resize before opset 11, have no attributes for the coordinates or their rounding. */
static bool is_legacy(const Node *node) {
    return node->opset < 11 || strcmp(node->row->name, "Upsample") == 0;
}

static bool transforms_by(const Node *node, const char *mode) {
    const char *fallback = is_legacy(node) ? "asymmetric" : "half_pixel";
    return strcmp(attr_text(node, "coordinate_transformation_mode", fallback), mode) == 0;
}

static int64_t scaled_extent(double extent) {
    if (!(extent <= (double)MAX_ELEMENTS))
        fail(STATUS_BAD_INPUT, "the result would be too large");
    return (int64_t)extent;
}

static bool is_symbolic(const Planned *plan) {
    return !extent_is_fixed(plan->from) || !extent_is_fixed(plan->to);
}

static void plan_by_scale(const Node *node, Planned *plan, double scale) {
    Fraction fraction;
    plan->scale = scale;
    if (!extent_is_fixed(plan->from) && extent_scale_by_float(plan->from, scale, &plan->to, &fraction)) {
        plan->gained = fraction.numerator;
        plan->given = fixed(fraction.denominator);
        /* This mode multiplies a float scale's error by the extent, which moves positions off their ties. */
        if (transforms_by(node, "half_pixel_symmetric") &&
            fraction.denominator != floor_power_of_two(fraction.denominator))
            extent_pin(plan->from);
    } else {
        plan->to = fixed(scaled_extent((float)(scale * (double)extent_pin(plan->from))));
    }
}

/* Whether the scale gives a whole extent with no rounding down. */
static bool scales_evenly(const Planned *plan) {
    if (is_symbolic(plan))
        return extent_test_le(extent_mul(plan->from, plan->gained), extent_mul(plan->to, plan->given));
    return (float)(plan->scale * (double)plan->from.constant) == (float)plan->to.constant;
}

static void plan_by_scales(const Node *node, Planned *plan, Reals scales) {
    for (int i = 0; i < scales.count; i++) {
        if (!(scales.items[i] > 0))
            fail(STATUS_BAD_INPUT, "\"scales\" must be positive");
        plan_by_scale(node, &plan[i], scales.items[i]);
        if (node->opset < 18 && transforms_by(node, "align_corners") && !scales_evenly(&plan[i]) &&
            extent_test_lt(fixed(1), plan[i].to))
            fail(STATUS_UNSUPPORTED,
                 "before opset 18, implementations disagree on align_corners where a scale gives "
                 "a fractional extent, as along axis %d; give \"sizes\" instead",
                 plan[i].axis);
    }
}

static void plan_by_size(Planned *plan, Extent size) {
    if (!extent_test_le(fixed(0), size) || extent_now(size) > MAX_ELEMENTS)
        fail(STATUS_BAD_INPUT, "\"sizes\" holds %" PRId64 ", which is no extent", extent_now(size));
    plan->to = plan->gained = size;
    plan->given = plan->from;
    Extent factor;
    if (!is_symbolic(plan)) {
        plan->scale = plan->from.constant ? (double)size.constant / (double)plan->from.constant : 1;
    } else if (extent_divides(plan->from, size, &factor)) {
        plan->gained = factor;
        plan->given = fixed(1);
    } else if (extent_divides(size, plan->from, &factor)) {
        plan->gained = fixed(1);
        plan->given = factor;
    }
}

static void plan_by_sizes(const Node *node, Planned *plan, ExtentList sizes) {
    bool shrinks = attr_is(node, "keep_aspect_ratio_policy", "not_larger");
    for (int i = 0; i < sizes.count; i++)
        plan_by_size(&plan[i], sizes.items[i]);
    if (!shrinks && !attr_is(node, "keep_aspect_ratio_policy", "not_smaller"))
        return;
    double common = shrinks ? INFINITY : 0;
    for (int i = 0; i < sizes.count; i++) {
        extent_pin(plan[i].from); /* The extents of the result depend on how a double rounds. */
        extent_pin(plan[i].to);
        common = shrinks ? fmin(common, plan[i].scale) : fmax(common, plan[i].scale);
    }
    for (int i = 0; i < sizes.count; i++) {
        plan[i].scale = common;
        plan[i].to = fixed(scaled_extent(common * (double)plan[i].from.constant + 0.5));
    }
}

/* Fills an entry for each axis that the node names, and counts them. */
static int plan_axes(const Node *node, Planned *plan) {
    const Extents *shape = &node->inputs[0]->shape;
    Integers axes = attr_integers(node, "axes");
    ExtentList sizes = operand_extents(node, 3, "sizes");
    Reals scales = operand_reals(node, node->opset < 11 && !node->inputs[2] ? 1 : 2, "scales"), roi = {0};
    int count = axes.count ? axes.count : shape->rank;
    checked_axes(axes, shape->rank);
    if (transforms_by(node, "tf_crop_and_resize"))
        roi = operand_reals(node, 1, "roi");
    if (roi.count)
        expect_count("roi", roi.count, 2 * count);
    for (int i = 0; i < count; i++) {
        int axis = axes.count ? checked_axis(axes.items[i], shape->rank) : i;
        plan[i] = (Planned){axis, shape->dims[axis], .scale = 1, .roi_start = roi.count ? roi.items[i] : 0,
                            .roi_end = roi.count ? roi.items[count + i] : 1};
    }
    if (!scales.count == !sizes.count)
        fail(STATUS_BAD_INPUT, "needs either \"scales\" or \"sizes\", and not both");
    expect_count(scales.count ? "scales" : "sizes", scales.count + sizes.count, count);
    if (scales.count)
        plan_by_scales(node, plan, scales);
    else
        plan_by_sizes(node, plan, sizes);
    return count;
}

/* For each position of the result, where it lies in the operand. */
static double *source_positions(const Node *node, const Resized *axis) {
    double last = (double)(axis->from - 1), steps = (double)(axis->to - 1),
           span = axis->roi_end - axis->roi_start;
    /* position = (index + lead) * numerator / denominator + offset, which is half_pixel as it stands. */
    double lead = 0.5, numerator = 1, denominator = axis->scale, offset = -0.5;
    if (transforms_by(node, "asymmetric")) {
        lead = offset = 0;
    } else if (transforms_by(node, "tf_half_pixel_for_nn")) {
        offset = 0;
    } else if (transforms_by(node, "half_pixel_symmetric")) {
        offset += ((double)axis->from - (double)axis->to / axis->scale) / 2;
    } else if (transforms_by(node, "pytorch_half_pixel") && axis->to == 1) {
        numerator = offset = 0;
    } else if (transforms_by(node, "align_corners") || transforms_by(node, "tf_crop_and_resize")) {
        bool centred = axis->to == 1 && transforms_by(node, "tf_crop_and_resize");
        lead = centred ? 0.5 : 0;
        numerator = span * last;
        denominator = fmax(steps, 1);
        offset = axis->roi_start * last;
    }
    double *positions = axis_table(node, axis->to, sizeof *positions);
    for (int64_t i = 0; i < axis->to; i++) {
        positions[i] = ((double)i + lead) * numerator / denominator + offset;
        if (!(fabs(positions[i]) <= (double)MAX_ELEMENTS))
            fail(STATUS_BAD_INPUT, "\"roi\" is out of range along axis %d", axis->axis);
        double half = round(2 * positions[i]) / 2;
        if (fabs(positions[i] - half) <= SNAP * (fabs(half) + 1))
            positions[i] = half;
    }
    return positions;
}

/* ---- Resampling one axis */

static double nearest(const char *mode, double position) {
    if (strcmp(mode, "round_prefer_floor") == 0)
        return ceil(position - 0.5);
    if (strcmp(mode, "round_prefer_ceil") == 0)
        return floor(position + 0.5);
    return strcmp(mode, "floor") == 0 ? floor(position) : ceil(position);
}

static const char *nearest_mode(const Node *node, bool shrinks) {
    return attr_text(node, "nearest_mode",
                     !is_legacy(node) ? "round_prefer_floor"
                     : shrinks        ? "ceil"
                                      : "floor");
}

static Prim *resample_nearest(Node *node, Prim *x, const Resized *axis, const double *positions) {
    const char *mode = nearest_mode(node, axis->scale < 1);
    int64_t *sources = axis_table(node, axis->to, sizeof *sources), factor = axis->to / axis->from;
    bool repeats = axis->to % axis->from == 0;
    for (int64_t i = 0; i < axis->to; i++) {
        sources[i] = clamp64((int64_t)nearest(mode, positions[i]), 0, axis->from - 1);
        repeats = repeats && sources[i] == i / factor;
    }
    return repeats ? compose_repeat(node, x, axis->axis, fixed(factor))
                   : compose_take_known(node, x, axis->axis, sources, axis->to);
}

typedef struct SizedFilter {
    Filter kind;
    double squeeze; /* Under 1 where antialiasing widens the filter. */
    int64_t taps;
} SizedFilter;

static Filter read_filter(const Node *node) {
    return (Filter){attr_is(node, "mode", "cubic"), attr_integer(node, "exclude_outside", 0),
                    attr_real(node, "cubic_coeff_a", -0.75)};
}

static SizedFilter sized_filter(const Node *node, const Resized *axis) {
    SizedFilter filter = {read_filter(node), attr_integer(node, "antialias", 0) ? fmin(axis->scale, 1) : 1,
                          0};
    filter.taps = 2 * scaled_extent(ceil((filter.kind.cubic ? 2 : 1) / filter.squeeze));
    return filter;
}

/* For all positions together. */
static int64_t count_taps(const SizedFilter *filter, const Resized *axis) {
    return extent_number(extent_product(fixed(filter->taps), fixed(axis->to)));
}

static double filter_weight(const SizedFilter *filter, double distance) {
    double t = fabs(distance) * filter->squeeze, a = filter->kind.coefficient;
    if (!filter->kind.cubic)
        return fmax(1 - t, 0);
    if (t <= 1)
        return ((a + 2) * t - (a + 3)) * t * t + 1;
    return t < 2 ? a * (((t - 5) * t + 8) * t - 4) : 0;
}

static int64_t first_tap(const SizedFilter *filter, double position) {
    return (int64_t)floor(position) - filter->taps / 2 + 1;
}

static bool is_counted(const SizedFilter *filter, const Resized *axis, int64_t at) {
    return !filter->kind.exclude_outside || (at >= 0 && at < axis->from);
}

static double total_weight(const SizedFilter *filter, const Resized *axis, double position) {
    int64_t first = first_tap(filter, position);
    double total = 0;
    for (int64_t at = first; at < first + filter->taps; at++)
        total += is_counted(filter, axis, at) ? filter_weight(filter, (double)at - position) : 0;
    return total;
}

/* Fills one position's column of the tables of [taps, to]. */
static void place_taps(const SizedFilter *filter, const Resized *axis, double position, int64_t *sources,
                       float *weights) {
    int64_t first = first_tap(filter, position);
    double total = total_weight(filter, axis, position);
    for (int64_t tap = 0; tap < filter->taps; tap++) {
        int64_t at = first + tap;
        double weight = is_counted(filter, axis, at) ? filter_weight(filter, (double)at - position) : 0;
        /* A tap with no weight reads the nearest element, so that it brings in no stray infinity. */
        sources[tap * axis->to] = clamp64(weight == 0 ? llround(position) : at, 0, axis->from - 1);
        weights[tap * axis->to] = weight == 0 ? 0 : (float)(weight / total);
    }
}

static Prim *weighted(Node *node, Prim *x, int axis, const int64_t *sources, const float *weights,
                      int64_t count) {
    Prim *factors = build_constant(node->graph, F32, &(Shape){1, {count}}, weights);
    return binary(node, OP_MUL, compose_take_known(node, x, axis, sources, count),
                  compose_along(node, factors, axis, x->shape.rank));
}

/* A table with an entry for each position of the result, ready to broadcast along `axis` of `rank`. */
static Prim *position_table(Node *node, DType dtype, const void *entries, const Resized *axis, int rank) {
    return compose_along(node, build_constant(node->graph, dtype, &(Shape){1, {axis->to}}, entries),
                         axis->axis, rank);
}

/* Sums over a new axis of taps, which follows the resized one. */
static Prim *resample_wide(Node *node, Prim *x, const Resized *axis, const SizedFilter *filter,
                           const double *positions) {
    if (count_taps(filter, axis) > 1 << MAX_TAP_BITS || axis->from > 1 << MAX_TAP_BITS)
        fail(STATUS_UNSUPPORTED, "filtering axis %d of %s takes more than the limit of 2^%d taps", axis->axis,
             operand_label(node, 0), MAX_TAP_BITS);
    int32_t *firsts = axis_table(node, axis->to, sizeof *firsts);
    float *fractions = axis_table(node, axis->to, sizeof *fractions),
          *factors = axis_table(node, axis->to, sizeof *factors);
    for (int64_t i = 0; i < axis->to; i++) {
        double total = total_weight(filter, axis, positions[i]);
        firsts[i] = (int32_t)clamp64(first_tap(filter, positions[i]), -filter->taps, axis->from);
        fractions[i] = (float)(positions[i] - floor(positions[i]));
        factors[i] = total == 0 ? 0 : (float)(1 / total);
    }
    int rank = x->shape.rank + 1;
    Prim *tap = compose_along(node, build_iota(node->graph, I32, fixed(filter->taps)), axis->axis + 1, rank);
    Prim *at = binary(node, OP_ADD, position_table(node, I32, firsts, axis, rank), tap);
    Prim *source = clamped(node, at, 0, (double)(axis->from - 1));
    Prim *offset = cast(node, with_number(node, OP_SUB, tap, (double)filter->taps / 2 - 1), F32);
    Prim *distance = binary(node, OP_SUB, offset, position_table(node, F32, fractions, axis, rank));
    Prim *t = times(node, unary(node, OP_ABS, distance), filter->squeeze);
    Prim *counts = with_number(node, OP_LESS, t, filter->kind.cubic ? 2 : 1);
    if (filter->kind.exclude_outside)
        counts = binary(node, OP_AND, counts, binary(node, OP_EQUAL, at, source));
    Prim *taken = compose_split_axis(node, compose_take(node, x, axis->axis, source, false), axis->axis,
                                     fixed(axis->to));
    Prim *terms =
        choose(node, counts, binary(node, OP_MUL, taken, compose_filter_weight(node, &filter->kind, t)),
               number(node, x, 0));
    Prim *sums = reshape(node, compose_sum(node, terms, 1U << (axis->axis + 1)),
                         shape_with(x->shape, axis->axis, fixed(axis->to)));
    return binary(node, OP_MUL, sums, position_table(node, F32, factors, axis, x->shape.rank));
}

static Prim *resample_filtered(Node *node, Prim *x, const Resized *axis, const double *positions) {
    SizedFilter filter = sized_filter(node, axis);
    int64_t count = count_taps(&filter, axis);
    if (filter.taps > MAX_UNROLLED_TAPS && count > MAX_TABULATED_TAPS)
        return resample_wide(node, x, axis, &filter, positions);
    int64_t *sources = axis_table(node, count, sizeof *sources);
    float *weights = axis_table(node, count, sizeof *weights);
    for (int64_t i = 0; i < axis->to; i++)
        place_taps(&filter, axis, positions[i], sources + i, weights + i);
    if (filter.taps > MAX_UNROLLED_TAPS) {
        Prim *terms = compose_split_axis(node, weighted(node, x, axis->axis, sources, weights, count),
                                         axis->axis, fixed(filter.taps));
        return reshape(node, compose_sum(node, terms, 1U << axis->axis),
                       shape_with(x->shape, axis->axis, fixed(axis->to)));
    }
    Prim *sum = weighted(node, x, axis->axis, sources, weights, axis->to);
    for (int64_t at = axis->to; at < count; at += axis->to)
        sum = binary(node, OP_ADD, sum, weighted(node, x, axis->axis, sources + at, weights + at, axis->to));
    return sum;
}

/* Puts the extrapolation value where a crop reaches outside the operand. */
static Prim *extrapolate(Node *node, Prim *y, const Resized *axis, const double *positions) {
    uint8_t *outside = axis_table(node, axis->to, 1);
    bool any = false;
    for (int64_t i = 0; i < axis->to; i++) {
        outside[i] = positions[i] < 0 || positions[i] > (double)(axis->from - 1);
        any |= outside[i];
    }
    if (!any)
        return y;
    Prim *mask = compose_along(node, build_constant(node->graph, BOOL, &(Shape){1, {axis->to}}, outside),
                               axis->axis, y->shape.rank);
    return choose(node, mask, number(node, y, attr_real(node, "extrapolation_value", 0)), y);
}

static Prim *resize_fixed_axis(Node *node, Prim *x, const Resized *axis, bool filtered) {
    if (axis->to == axis->from && axis->scale == 1 && axis->roi_start == 0 && axis->roi_end == 1)
        return x;
    if (axis->to == 0)
        return build_slice_axis(node->graph, x, axis->axis, fixed(0), fixed(0));
    if (axis->from == 0)
        fail(STATUS_BAD_INPUT, "axis %d of %s has no elements to resize", axis->axis, operand_label(node, 0));
    const double *positions = source_positions(node, axis);
    x = filtered ? resample_filtered(node, x, axis, positions) : resample_nearest(node, x, axis, positions);
    return transforms_by(node, "tf_crop_and_resize") ? extrapolate(node, x, axis, positions) : x;
}

/* As source_positions(), in fractions. */
static Resampling symbolic_positions(const Node *node, const Planned *plan) {
    Extent gained = plan->gained, given = plan->given;
    Extent steps = extent_affine(plan->to, 1, -1);
    if (transforms_by(node, "asymmetric"))
        return (Resampling){plan->axis, plan->to, given, fixed(0), gained};
    if (transforms_by(node, "align_corners"))
        return (Resampling){plan->axis, plan->to, extent_affine(plan->from, 1, -1), fixed(0),
                            extent_max(steps, fixed(1))};
    Extent first = extent_sub(given, gained);
    if (transforms_by(node, "tf_half_pixel_for_nn")) /* With a scale of 1 the axis is left as it is. */
        first = extent_mul(given, extent_min(extent_max(first, extent_sub(gained, given)), fixed(1)));
    if (transforms_by(node, "half_pixel_symmetric"))
        first = extent_add(first, extent_sub(extent_mul(plan->from, gained), extent_mul(plan->to, given)));
    if (transforms_by(node, "pytorch_half_pixel")) /* A result of one element reads the first. */
        first = extent_mul(first, extent_min(steps, fixed(1)));
    return (Resampling){plan->axis, plan->to, extent_affine(given, 2, 0), first, extent_affine(gained, 2, 0)};
}

static Prim *resize_axis(Node *node, Prim *x, const Planned *plan, bool filtered) {
    bool is_cropped = plan->roi_start != 0 || plan->roi_end != 1;
    if (!is_symbolic(plan)) {
        Resized axis = {plan->axis,  plan->from.constant, plan->to.constant,
                        plan->scale, plan->roi_start,     plan->roi_end};
        return resize_fixed_axis(node, x, &axis, filtered);
    }
    if (extent_same(plan->gained, plan->given) && !is_cropped)
        return x;
    if (extent_test_le(plan->to, fixed(0)))
        return build_slice_axis(node->graph, x, plan->axis, fixed(0), fixed(0));
    if (transforms_by(node, "tf_crop_and_resize") || extent_is(plan->from, 0)) {
        extent_pin(plan->from);
        extent_pin(plan->to);
    }
    if (extent_is(plan->from, 1))
        return compose_repeat(node, x, plan->axis, plan->to);
    Resampling axis = symbolic_positions(node, plan);
    if (!filtered)
        return resample_by_rounding(
            node, x, &axis, nearest_mode(node, is_legacy(node) && extent_test_lt(plan->gained, plan->given)));
    Filter filter = read_filter(node);
    Extent narrow = attr_integer(node, "antialias", 0) ? extent_min(plan->gained, plan->given) : plan->given;
    return resample_by_filter(node, x, &axis, &filter, plan->given, narrow);
}

static bool grows(const Planned *plan) {
    return extent_typical(plan->to) > extent_typical(plan->from);
}

/* A pass along the last axis cannot load whole vectors, so it should come when the tensor is smallest. Models
 * list their axes in rising order. */
static Prim *resize_axes(Node *node, const Planned *plan, int count) {
    bool filtered = strcmp(attr_text(node, "mode", "nearest"), "nearest") != 0;
    DType dtype = node->inputs[0]->dtype;
    Prim *x = filtered ? cast(node, node->inputs[0], F32) : node->inputs[0];
    for (int i = 0; i < count; i++)
        x = grows(&plan[i]) ? x : resize_axis(node, x, &plan[i], filtered);
    for (int i = count - 1; i >= 0; i--)
        x = grows(&plan[i]) ? resize_axis(node, x, &plan[i], filtered) : x;
    return cast(node, filtered && !dtype_is_float(dtype) ? unary(node, OP_ROUND, x) : x, dtype);
}

static Prim *lower_resize(Node *node) {
    Planned plan[MAX_RANK] = {{0}};
    int count = plan_axes(node, plan);
    return resize_axes(node, plan, count);
}

/* Its scales are an attribute at opset 7, and an operand from opset 9. */
static Prim *lower_upsample(Node *node) {
    const Extents *shape = &node->inputs[0]->shape;
    Reals scales = operand_reals(node, 1, "scales");
    expect_count("scales", scales.count, shape->rank);
    Planned plan[MAX_RANK] = {{0}};
    for (int axis = 0; axis < shape->rank; axis++)
        plan[axis] = (Planned){axis, shape->dims[axis], .roi_end = 1};
    plan_by_scales(node, plan, scales);
    return resize_axes(node, plan, shape->rank);
}

static const Operator rows[] = {
    {"Resize", lower_resize, 1, 4, ANY_DTYPE,
     "mode:nearest|linear|cubic axes:ints antialias:flag cubic_coeff_a:real exclude_outside:flag "
     "extrapolation_value:real keep_aspect_ratio_policy:stretch|not_larger|not_smaller "
     "nearest_mode:round_prefer_floor|round_prefer_ceil|floor|ceil "
     "coordinate_transformation_mode:half_pixel|half_pixel_symmetric|pytorch_half_pixel|align_corners|"
     "asymmetric|tf_half_pixel_for_nn|tf_crop_and_resize",
     .read = OPERAND(1) | OPERAND(2) | OPERAND(3)},
    {"Upsample", lower_upsample, 1, 2, ANY_DTYPE, "mode:nearest|linear|bilinear scales:reals",
     .read = OPERAND(1), .since_first = true},
};

const OperatorGroup resize_operators = {"Resampling", rows, COUNT_OF(rows)};
