/* Resize and Upsample, one axis at a time: each position of the result is a weighted sum of a few known ones.
 */
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/integers.h"
#include "fusion/lower/compose.h"

/* Up to this many taps are summed as maps, which fuse best; more, by a reduction. */
enum { MAX_UNROLLED_TAPS = 4 };

/* Antialiasing makes a filter as wide as the ratio of the extents. Past this many taps along an axis, for all
 * positions together, the device computes their weights, so that no table grows with the operand. */
enum { MAX_TABULATED_TAPS = 1 << 20, MAX_TAP_BITS = 30 };

/* Scales are floats, so a position this near to a multiple of a half, relatively, is meant to be on it. */
#define SNAP (FLT_EPSILON / 2)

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

static void plan_by_scales(const Node *node, Resized *plan, Reals scales) {
    for (int i = 0; i < scales.count; i++) {
        if (!(scales.items[i] > 0))
            fail(STATUS_BAD_INPUT, "\"scales\" must be positive");
        plan[i].scale = scales.items[i];
        float exact = (float)(plan[i].scale * (double)plan[i].from);
        plan[i].to = scaled_extent(exact);
        if (node->opset < 18 && transforms_by(node, "align_corners") && plan[i].to > 1 &&
            exact != (float)plan[i].to)
            fail(STATUS_UNSUPPORTED,
                 "before opset 18, implementations disagree on align_corners where a scale gives "
                 "a fractional extent, as along axis %d; give \"sizes\" instead",
                 plan[i].axis);
    }
}

static void plan_by_sizes(const Node *node, Resized *plan, Integers sizes) {
    bool shrinks = attr_is(node, "keep_aspect_ratio_policy", "not_larger");
    double common = shrinks ? INFINITY : 0;
    for (int i = 0; i < sizes.count; i++) {
        if (sizes.items[i] < 0 || sizes.items[i] > MAX_ELEMENTS)
            fail(STATUS_BAD_INPUT, "\"sizes\" holds %" PRId64 ", which is no extent", sizes.items[i]);
        plan[i].to = sizes.items[i];
        plan[i].scale = plan[i].from ? (double)plan[i].to / (double)plan[i].from : 1;
        common = shrinks ? fmin(common, plan[i].scale) : fmax(common, plan[i].scale);
    }
    if (!shrinks && !attr_is(node, "keep_aspect_ratio_policy", "not_smaller"))
        return;
    for (int i = 0; i < sizes.count; i++) {
        plan[i].scale = common;
        plan[i].to = scaled_extent(common * (double)plan[i].from + 0.5);
    }
}

/* Fills an entry for each axis that the node names, and counts them. */
static int plan_axes(const Node *node, Resized *plan) {
    const Shape *shape = &node->inputs[0]->shape;
    Integers axes = attr_integers(node, "axes"), sizes = operand_integers(node, 3, "sizes");
    Reals scales = operand_reals(node, node->opset < 11 && !node->inputs[2] ? 1 : 2, "scales"), roi = {0};
    int count = axes.count ? axes.count : shape->rank;
    checked_axes(axes, shape->rank);
    if (transforms_by(node, "tf_crop_and_resize"))
        roi = operand_reals(node, 1, "roi");
    if (roi.count)
        expect_count("roi", roi.count, 2 * count);
    for (int i = 0; i < count; i++) {
        int axis = axes.count ? checked_axis(axes.items[i], shape->rank) : i;
        plan[i] = (Resized){axis,
                            shape->dims[axis],
                            0,
                            1,
                            roi.count ? roi.items[i] : 0,
                            roi.count ? roi.items[count + i] : 1};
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

static Prim *resample_nearest(Node *node, Prim *x, const Resized *axis, const double *positions) {
    const char *fallback = !is_legacy(node) ? "round_prefer_floor" : axis->scale < 1 ? "ceil" : "floor";
    const char *mode = attr_text(node, "nearest_mode", fallback);
    int64_t *sources = axis_table(node, axis->to, sizeof *sources), factor = axis->to / axis->from;
    bool repeats = axis->to % axis->from == 0;
    for (int64_t i = 0; i < axis->to; i++) {
        sources[i] = clamp64((int64_t)nearest(mode, positions[i]), 0, axis->from - 1);
        repeats = repeats && sources[i] == i / factor;
    }
    return repeats ? compose_repeat(node, x, axis->axis, factor)
                   : compose_take_known(node, x, axis->axis, sources, axis->to);
}

typedef struct Filter {
    bool cubic, exclude_outside;
    double coefficient; /* Of the cubic. */
    double squeeze;     /* Under 1 where antialiasing widens the filter. */
    int64_t taps;
} Filter;

static Filter read_filter(const Node *node, const Resized *axis) {
    Filter filter = {attr_is(node, "mode", "cubic"), attr_integer(node, "exclude_outside", 0),
                     attr_real(node, "cubic_coeff_a", -0.75),
                     attr_integer(node, "antialias", 0) ? fmin(axis->scale, 1) : 1, 0};
    filter.taps = 2 * scaled_extent(ceil((filter.cubic ? 2 : 1) / filter.squeeze));
    return filter;
}

static double filter_weight(const Filter *filter, double distance) {
    double t = fabs(distance) * filter->squeeze, a = filter->coefficient;
    if (!filter->cubic)
        return fmax(1 - t, 0);
    if (t <= 1)
        return ((a + 2) * t - (a + 3)) * t * t + 1;
    return t < 2 ? a * (((t - 5) * t + 8) * t - 4) : 0;
}

static int64_t first_tap(const Filter *filter, double position) {
    return (int64_t)floor(position) - filter->taps / 2 + 1;
}

static bool is_counted(const Filter *filter, const Resized *axis, int64_t at) {
    return !filter->exclude_outside || (at >= 0 && at < axis->from);
}

static double total_weight(const Filter *filter, const Resized *axis, double position) {
    int64_t first = first_tap(filter, position);
    double total = 0;
    for (int64_t at = first; at < first + filter->taps; at++)
        total += is_counted(filter, axis, at) ? filter_weight(filter, (double)at - position) : 0;
    return total;
}

/* Fills one position's column of the tables of [taps, to]. */
static void place_taps(const Filter *filter, const Resized *axis, double position, int64_t *sources,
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

/* As filter_weight(), for `t` that is already squeezed and within the filter. */
static Prim *compose_weight(Node *node, const Filter *filter, Prim *t) {
    if (!filter->cubic)
        return binary(node, OP_SUB, number(node, t, 1), t);
    double a = filter->coefficient;
    Prim *inner = binary(node, OP_MUL, with_number(node, OP_SUB, times(node, t, a + 2), a + 3), t);
    inner = with_number(node, OP_ADD, binary(node, OP_MUL, inner, t), 1);
    Prim *outer = binary(node, OP_MUL, with_number(node, OP_SUB, t, 5), t);
    outer = binary(node, OP_MUL, with_number(node, OP_ADD, outer, 8), t);
    outer = times(node, with_number(node, OP_SUB, outer, 4), a);
    return choose(node, with_number(node, OP_LESS_EQUAL, t, 1), inner, outer);
}

/* A table with an entry for each position of the result, ready to broadcast along `axis` of `rank`. */
static Prim *position_table(Node *node, DType dtype, const void *entries, const Resized *axis, int rank) {
    return compose_along(node, build_constant(node->graph, dtype, &(Shape){1, {axis->to}}, entries),
                         axis->axis, rank);
}

/* Sums over a new axis of taps, which follows the resized one. */
static Prim *resample_wide(Node *node, Prim *x, const Resized *axis, const Filter *filter,
                           const double *positions) {
    if (extent_product(filter->taps, axis->to) > 1 << MAX_TAP_BITS || axis->from > 1 << MAX_TAP_BITS)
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
    Prim *tap = compose_along(node, build_iota(node->graph, I32, filter->taps), axis->axis + 1, rank);
    Prim *at = binary(node, OP_ADD, position_table(node, I32, firsts, axis, rank), tap);
    Prim *source = clamped(node, at, 0, (double)(axis->from - 1));
    Prim *offset = cast(node, with_number(node, OP_SUB, tap, (double)filter->taps / 2 - 1), F32);
    Prim *distance = binary(node, OP_SUB, offset, position_table(node, F32, fractions, axis, rank));
    Prim *t = times(node, unary(node, OP_ABS, distance), filter->squeeze);
    Prim *counts = with_number(node, OP_LESS, t, filter->cubic ? 2 : 1);
    if (filter->exclude_outside)
        counts = binary(node, OP_AND, counts, binary(node, OP_EQUAL, at, source));
    Prim *taken =
        compose_split_axis(node, compose_take(node, x, axis->axis, source, false), axis->axis, axis->to);
    Prim *terms = choose(node, counts, binary(node, OP_MUL, taken, compose_weight(node, filter, t)),
                         number(node, x, 0));
    Prim *sums = reshape(node, compose_sum(node, terms, 1U << (axis->axis + 1)),
                         shape_with(x->shape, axis->axis, axis->to));
    return binary(node, OP_MUL, sums, position_table(node, F32, factors, axis, x->shape.rank));
}

static Prim *resample_filtered(Node *node, Prim *x, const Resized *axis, const double *positions) {
    Filter filter = read_filter(node, axis);
    int64_t count = extent_product(filter.taps, axis->to);
    if (filter.taps > MAX_UNROLLED_TAPS && count > MAX_TABULATED_TAPS)
        return resample_wide(node, x, axis, &filter, positions);
    int64_t *sources = axis_table(node, count, sizeof *sources);
    float *weights = axis_table(node, count, sizeof *weights);
    for (int64_t i = 0; i < axis->to; i++)
        place_taps(&filter, axis, positions[i], sources + i, weights + i);
    if (filter.taps > MAX_UNROLLED_TAPS) {
        Prim *terms = compose_split_axis(node, weighted(node, x, axis->axis, sources, weights, count),
                                         axis->axis, filter.taps);
        return reshape(node, compose_sum(node, terms, 1U << axis->axis),
                       shape_with(x->shape, axis->axis, axis->to));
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

static Prim *resize_axis(Node *node, Prim *x, const Resized *axis, bool filtered) {
    if (axis->to == axis->from && axis->scale == 1 && axis->roi_start == 0 && axis->roi_end == 1)
        return x;
    if (axis->to == 0)
        return build_slice_axis(node->graph, x, axis->axis, 0, 0);
    if (axis->from == 0)
        fail(STATUS_BAD_INPUT, "axis %d of %s has no elements to resize", axis->axis, operand_label(node, 0));
    const double *positions = source_positions(node, axis);
    x = filtered ? resample_filtered(node, x, axis, positions) : resample_nearest(node, x, axis, positions);
    return transforms_by(node, "tf_crop_and_resize") ? extrapolate(node, x, axis, positions) : x;
}

static Prim *resize_axes(Node *node, const Resized *plan, int count) {
    bool filtered = strcmp(attr_text(node, "mode", "nearest"), "nearest") != 0;
    DType dtype = node->inputs[0]->dtype;
    Prim *x = filtered ? cast(node, node->inputs[0], F32) : node->inputs[0];
    for (int i = 0; i < count; i++)
        x = resize_axis(node, x, &plan[i], filtered);
    return cast(node, filtered && !dtype_is_float(dtype) ? unary(node, OP_ROUND, x) : x, dtype);
}

static Prim *lower_resize(Node *node) {
    Resized plan[MAX_RANK] = {{0}};
    int count = plan_axes(node, plan);
    return resize_axes(node, plan, count);
}

/* Its scales are an attribute at opset 7, and an operand from opset 9. */
static Prim *lower_upsample(Node *node) {
    const Shape *shape = &node->inputs[0]->shape;
    Reals scales = operand_reals(node, 1, "scales");
    expect_count("scales", scales.count, shape->rank);
    Resized plan[MAX_RANK] = {{0}};
    for (int axis = 0; axis < shape->rank; axis++)
        plan[axis] = (Resized){axis, shape->dims[axis], .roi_end = 1};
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

const OperatorFamily resize_operators = {"Resampling", rows, COUNT_OF(rows)};
