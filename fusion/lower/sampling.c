/* Operators that read an image at computed coordinates. */
#include <math.h>

#include "fusion/lower/compose.h"
#include "fusion/lower/indexing.h"
#include "fusion/lower/window.h"

/* ---- Interpolation */

/* The number of taps along an axis. */
typedef enum Filter { NEAREST = 1, LINEAR = 2, CUBIC = 4 } Filter;

typedef enum Outside { ZEROS, BORDER, REFLECT_ABOUT_EDGES, REFLECT_ABOUT_CENTRES } Outside;

typedef struct Sampler {
    Filter filter;
    Outside outside;
    Prim *image; /* [images, channels, pixels], of F32. */
    int count;   /* Of the axes that `pixels` merges. */
    Extent extents[MAX_USER_RANK];
    Prim *coordinates[MAX_USER_RANK]; /* In pixels. Each is [images, 1, samples]. */
} Sampler;

/* The image is the first operand. */
static Sampler sampler_of(Node *node, Filter filter, Outside outside) {
    const Extents *shape = &node->inputs[0]->shape;
    Sampler sampler = {filter, outside, .count = shape->rank - SPATIAL};
    if (sampler.count * (filter / 2) > 6 ||
        !extent_test_le(extents_span(shape, SPATIAL, sampler.count), fixed(INT32_MAX)))
        fail(STATUS_UNSUPPORTED, "%s has too many axes or pixels to sample", operand_label(node, 0));
    for (int i = 0; i < sampler.count; i++)
        sampler.extents[i] = shape->dims[SPATIAL + i];
    Extents flat = {3, {shape->dims[0], shape->dims[1], extents_span(shape, SPATIAL, sampler.count)}};
    sampler.image = reshape(node, cast(node, node->inputs[0], F32), flat);
    return sampler;
}

/* Keys' cubic, with a = -0.75. The second tap is the one at or before the coordinate. */
static Prim *tap_weight(Node *node, Filter filter, int tap, Prim *fraction) {
    Prim *near = tap < (int)filter / 2 ? binary(node, OP_SUB, number(node, fraction, 1), fraction) : fraction;
    if (filter == LINEAR)
        return near;
    Prim *far = binary(node, OP_SUB, number(node, near, 1), near), *square = binary(node, OP_MUL, far, far);
    if (tap == 1 || tap == 2)
        return plus(node, binary(node, OP_MUL, square, plus(node, times(node, far, 1.25), -2.25)), 1);
    return times(node, binary(node, OP_MUL, binary(node, OP_MUL, near, near), far), -0.75);
}

/* The pixel that a whole position stands for. It is in range even if the position is not a number. */
static Prim *tap_index(Node *node, Outside outside, Prim *position, Extent extent) {
    Extent last = extent_affine(extent, 1, -1);
    if (outside >= REFLECT_ABOUT_EDGES) {
        double margin = outside == REFLECT_ABOUT_EDGES ? 0.5 : 0;
        Prim *span = compose_extent(node, F32, outside == REFLECT_ABOUT_EDGES ? extent : last);
        Prim *phase =
            binary(node, OP_REM, unary(node, OP_ABS, plus(node, position, margin)), times(node, span, 2));
        position = binary(node, OP_SUB, span, unary(node, OP_ABS, binary(node, OP_SUB, phase, span)));
    }
    return with_extent(node, OP_MIN, with_number(node, OP_MAX, cast(node, position, I32), 0), last);
}

/* Interpolates along the axes from `axis` on. `row` is the merged index of those before, or NULL. */
static Prim *sample(Node *node, const Sampler *sampler, int axis, Prim *row) {
    if (axis == sampler->count) {
        REQUIRE(row);
        Extents shape = shape_with(sampler->image->shape, 2, row->shape.dims[2]);
        return build_gather(node->graph, sampler->image, build_broadcast(node->graph, row, &shape), 2, false);
    }
    Extent extent = sampler->extents[axis];
    Prim *coordinate = sampler->coordinates[axis], *result = NULL;
    if (sampler->outside == BORDER) /* An infinity has no fraction. */
        coordinate = with_extent(node, OP_MIN, with_number(node, OP_MAX, coordinate, -1), extent);
    Prim *whole = unary(node, sampler->filter == NEAREST ? OP_ROUND : OP_FLOOR, coordinate);
    for (int tap = 0; tap < (int)sampler->filter; tap++) {
        Prim *position = plus(node, whole, tap - (sampler->filter == CUBIC));
        Prim *index = tap_index(node, sampler->outside, position, extent);
        Prim *term = sample(node, sampler, axis + 1,
                            row ? binary(node, OP_ADD, times_extent(node, row, extent), index) : index);
        if (sampler->filter != NEAREST)
            term = binary(node, OP_MUL, term,
                          tap_weight(node, sampler->filter, tap, binary(node, OP_SUB, coordinate, whole)));
        if (sampler->outside == ZEROS)
            term = masked(node, is_between(node, position, 0, extent_affine(extent, 1, -1)), term);
        result = result ? binary(node, OP_ADD, result, term) : term;
    }
    return result;
}

/* ---- Grids */

static Prim *lower_grid_sample(Node *node) {
    expect_rank(node, 0, SPATIAL + 1, MAX_USER_RANK);
    Prim *x = node->inputs[0], *grid = node->inputs[1];
    int rank = x->shape.rank, count = rank - SPATIAL;
    expect_rank(node, 1, rank, rank);
    expect_shape(
        node, 1,
        (Extents[]){shape_with(shape_with(grid->shape, 0, x->shape.dims[0]), rank - 1, fixed(count))});
    bool is_aligned = attr_integer(node, "align_corners", 0);
    Filter filter = attr_is(node, "mode", "nearest") ? NEAREST : LINEAR;
    Outside outside = attr_is(node, "padding_mode", "border") ? BORDER : ZEROS;
    if (attr_is(node, "mode", "cubic") || attr_is(node, "mode", "bicubic"))
        filter = CUBIC;
    if (attr_is(node, "padding_mode", "reflection"))
        outside = is_aligned ? REFLECT_ABOUT_CENTRES : REFLECT_ABOUT_EDGES;
    Sampler sampler = sampler_of(node, filter, outside);
    Extents flat = {3, {x->shape.dims[0], fixed(1), extents_span(&grid->shape, 1, count)}};
    for (int i = 0; i < count; i++) {
        Prim *unit = plus(node, reshape(node, slice_at(node, grid, rank - 1, count - 1 - i), flat), 1);
        Prim *twice = times_extent(node, unit, extent_affine(sampler.extents[i], 1, -is_aligned));
        sampler.coordinates[i] = times(node, plus(node, twice, is_aligned ? 0 : -1), 0.5);
    }
    Extents shape = {2, {x->shape.dims[0], x->shape.dims[1]}};
    shape_extend(&shape, &grid->shape, 1, rank - 1);
    return reshape(node, sample(node, &sampler, 0, NULL), shape);
}

static Prim *lower_affine_grid(Node *node) {
    ExtentList size = operand_extents(node, 1, "size");
    if (size.count != 5)
        expect_count("size", size.count, 4);
    int count = size.count - SPATIAL;
    expect_shape(node, 0, &(Extents){3, {size.items[0], fixed(count), fixed(count + 1)}});
    bool is_aligned = attr_integer(node, "align_corners", 0);
    Extents column = {1, {size.items[0]}};
    for (int i = 0; i <= count; i++)
        shape_append(&column, fixed(i < count ? 1 : count));
    Prim *grid = reshape(node, slice_at(node, node->inputs[0], 2, count), column);
    for (int i = 0; i < count; i++) {
        Extent extent = size.items[SPATIAL + i], steps = extent_affine(extent, 1, -is_aligned);
        Prim *twice =
            plus(node, times(node, compose_range(node, F32, extent, 1 + i, column.rank), 2), !is_aligned);
        Prim *unit =
            with_extent(node, OP_DIV, with_extent(node, OP_SUB, twice, steps), extent_max(steps, fixed(1)));
        Prim *factors = reshape(node, slice_at(node, node->inputs[0], 2, count - 1 - i), column);
        grid = binary(node, OP_ADD, grid, binary(node, OP_MUL, unit, factors));
    }
    return grid;
}

/* The samples are the patches of an ordinary convolution. */
static Prim *lower_deform_conv(Node *node) {
    Prim *x = node->inputs[0], *w = node->inputs[1];
    Shape kernel = extents_pin(&w->shape);
    Sliding sliding = read_sliding(node, &kernel);
    int64_t groups = read_groups(node), offset_groups = 1;
    read_settings(node, "offset_group", 1, 1, &offset_groups);
    expect_channels(node, kernel.dims[1] * groups);
    if (kernel.dims[1] * groups % offset_groups)
        fail(STATUS_BAD_INPUT, "the channels of %s do not divide by \"offset_group\"",
             operand_label(node, 0));
    Extents windows = slide(node, x, &sliding, number(node, x, 0))->shape;
    int count = sliding.window.count;
    Extent batch = x->shape.dims[0], images = extent_affine(batch, offset_groups, 0);
    Extent pixels = extents_span(&windows, SPATIAL, count), taps = extents_span(&w->shape, SPATIAL, count);
    Extents spread = {1, {images}}, given = {2, {batch}},
            flat = {3, {images, fixed(1), extent_product(taps, pixels)}};
    shape_extend(&spread, &w->shape, SPATIAL, SPATIAL + count);
    shape_extend(&spread, &windows, SPATIAL, SPATIAL + count);
    shape_extend(&given, &windows, SPATIAL, SPATIAL + count);
    expect_shape(node, 2, (Extents[]){shape_with(given, 1, extent_affine(taps, offset_groups * count, 0))});
    Prim *offsets =
        reshape(node, node->inputs[2], (Extents){3, {extent_product(images, taps), fixed(count), pixels}});

    Sampler sampler = sampler_of(node, LINEAR, ZEROS);
    Extent channels = fixed(kernel.dims[1] * groups / offset_groups);
    sampler.image =
        reshape(node, sampler.image, (Extents){3, {images, channels, sampler.image->shape.dims[2]}});
    for (int i = 0; i < count; i++) {
        Prim *tap = times(node, cast(node, compose_positions(node, &spread, 1 + i), F32),
                          (double)sliding.window.dilation[i]);
        Prim *start = times(node, cast(node, compose_positions(node, &spread, 1 + count + i), F32),
                            (double)sliding.window.stride[i]);
        Prim *regular =
            binary(node, OP_ADD, with_extent(node, OP_SUB, start, sliding.before[SPATIAL + i]), tap);
        Prim *moved = binary(node, OP_ADD, regular, reshape(node, slice_at(node, offsets, 1, i), spread));
        sampler.coordinates[i] = reshape(node, moved, flat);
    }
    Prim *patches = sample(node, &sampler, 0, NULL);
    if (node->inputs[4]) {
        expect_shape(node, 4, (Extents[]){shape_with(given, 1, extent_affine(taps, offset_groups, 0))});
        patches = binary(node, OP_MUL, patches, reshape(node, node->inputs[4], flat));
    }
    patches = reshape(node, patches, (Extents){5, {batch, fixed(groups), w->shape.dims[1], taps, pixels}});
    w = reshape(node, w,
                (Extents){4, {fixed(groups), fixed(kernel.dims[0] / groups), w->shape.dims[1], taps}});
    Prim *y = build_contract(node->graph, build_permute(node->graph, patches, (int[]){1, 0, 4, 3, 2}),
                             build_permute(node->graph, w, (int[]){0, 3, 2, 1}), (Contraction){1, 2, 2, 1});
    Extents result = {2, {fixed(groups), batch}};
    shape_extend(&result, &windows, SPATIAL, SPATIAL + count);
    shape_append(&result, w->shape.dims[1]);
    return finish_convolution(node, reshape(node, y, result), 3);
}

/* ---- Regions of interest. Their values are [regions, bins, samples], or broadcast to that. */

static Extent count_regions(const Node *node, int columns) {
    expect_rank(node, 0, SPATIAL + 2, SPATIAL + 2);
    expect_rank(node, 1, 2, 2);
    Extent count = node->inputs[1]->shape.dims[0];
    expect_shape(node, 1, &(Extents){2, {count, fixed(columns)}});
    return count;
}

static Prim *region_column(Node *node, int column) {
    return compose_along(node, cast(node, slice_at(node, node->inputs[1], 1, column), F32), 0, 3);
}

static Prim *region_edge(Node *node, int column) {
    return times(node, region_column(node, column), attr_real(node, "spatial_scale", 1));
}

/* The samples of each bin along one axis of the image. */
typedef struct Bins {
    Extent extent; /* Of the image. */
    Prim *starts, *size, *samples;
} Bins;

static Bins read_bins(Node *node, int axis, int64_t ratio) {
    int64_t count = 1;
    read_settings(node, axis ? "output_width" : "output_height", 1, 1, &count);
    const char *mode = "coordinate_transformation_mode";
    bool is_shifted = attr_find(node->source, mode) ? attr_is(node, mode, "half_pixel") : node->opset >= 16;
    Prim *start = plus(node, region_edge(node, 1 - axis), -0.5 * is_shifted);
    Prim *length = binary(node, OP_SUB, plus(node, region_edge(node, 3 - axis), -0.5 * is_shifted), start);
    Prim *size =
        with_extent(node, OP_DIV, is_shifted ? length : with_number(node, OP_MAX, length, 1), fixed(count));
    Prim *starts =
        binary(node, OP_ADD, start, binary(node, OP_MUL, compose_range(node, F32, fixed(count), 1, 3), size));
    return (Bins){node->inputs[0]->shape.dims[SPATIAL + axis], starts, size,
                  ratio ? number(node, size, (double)ratio) : unary(node, OP_CEIL, size)};
}

/* Where the samples of these numbers lie. One within a pixel of the image moves onto it, and the rest do not
 * count. */
static Prim *sample_coordinates(Node *node, const Bins *bins, Prim *numbers, Prim **counts) {
    Prim *offset =
        binary(node, OP_DIV, binary(node, OP_MUL, plus(node, numbers, 0.5), bins->size), bins->samples);
    Prim *at = binary(node, OP_ADD, bins->starts, offset);
    *counts = is_between(node, at, -1, bins->extent);
    return with_extent(node, OP_MIN, with_number(node, OP_MAX, at, 0), extent_affine(bins->extent, 1, -1));
}

/* The weight of a pixel in a linear interpolation. */
static Prim *tent(Node *node, Prim *at, Prim *pixel) {
    Prim *distance = unary(node, OP_ABS, binary(node, OP_SUB, at, pixel));
    return with_number(node, OP_MAX, binary(node, OP_SUB, number(node, at, 1), distance), 0);
}

/* Each pixel's share of each bin's mean, as [regions, bins, pixels]. Samples are over half a pixel apart, so
 * few reach one pixel. */
static Prim *pixel_shares(Node *node, const Bins *bins) {
    enum { MOST_NEAR = 6 };
    Prim *pixel = compose_range(node, F32, bins->extent, 2, 3), *total = number(node, pixel, 0), *counts;
    Prim *ahead = binary(node, OP_SUB, plus(node, pixel, -1), bins->starts);
    Prim *first =
        plus(node, binary(node, OP_DIV, binary(node, OP_MUL, ahead, bins->samples), bins->size), -0.5);
    first = with_number(node, OP_MAX, unary(node, OP_FLOOR, first), 0);
    first = masked(node, binary(node, OP_LESS, number(node, first, 1), bins->samples), first);
    for (int i = 0; i < MOST_NEAR; i++) {
        Prim *at = sample_coordinates(node, bins, plus(node, first, i), &counts);
        counts = binary(node, OP_AND, counts, binary(node, OP_LESS, plus(node, first, i), bins->samples));
        total = binary(node, OP_ADD, total, masked(node, counts, tent(node, at, pixel)));
    }
    return binary(node, OP_DIV, total, with_number(node, OP_MAX, bins->samples, 1));
}

/* The number of samples depends on each region's size. A mean of them is separable, so it is two matrix
 * products. */
static Prim *align_adaptively(Node *node, const Bins *bins, Prim *image_of) {
    Prim *x = cast(node, node->inputs[0], F32), *rows = pixel_shares(node, &bins[0]);
    Prim *is_own = binary(node, OP_EQUAL, compose_along(node, image_of, 0, 4),
                          compose_range(node, I32, x->shape.dims[0], 2, 4));
    rows = masked(node, is_own, compose_split_axis(node, rows, 2, fixed(1)));
    Prim *y = build_contract(node->graph, rows, build_permute(node->graph, x, (int[]){0, 2, 3, 1}),
                             (Contraction){0, 2, 2, 2});
    y = build_contract(node->graph, pixel_shares(node, &bins[1]), compose_move_axis(node, y, 2, 1),
                       (Contraction){1, 1, 1, 2});
    return build_permute(node->graph, y, (int[]){0, 3, 2, 1});
}

/* One reduction over [regions, bins down, bins across, taps down, taps across, channels], with two taps a
 * sample. */
static Prim *align_regularly(Node *node, const Bins *bins, Prim *image_of, int64_t ratio) {
    Prim *x = cast(node, node->inputs[0], F32), *taps = compose_range(node, I32, fixed(2 * ratio), 2, 3);
    Prim *numbers = cast(node, with_number(node, OP_DIV, taps, 2), F32),
         *is_after = cast(node, with_number(node, OP_REM, taps, 2), F32);
    Prim *index = compose_along(node, image_of, 0, 6), *weights[2];
    for (int i = 0; i < 2; i++) {
        Prim *counts, *at = sample_coordinates(node, &bins[i], numbers, &counts);
        Prim *position = binary(node, OP_ADD, unary(node, OP_FLOOR, at), is_after);
        Extents shape = {6, {image_of->count, fixed(1), fixed(1), fixed(1), fixed(1), fixed(1)}};
        shape = shape_with(shape_with(shape, 1 + i, at->shape.dims[1]), 3 + i, taps->count);
        weights[i] = reshape(node, masked(node, counts, tent(node, at, position)), shape);
        index = binary(node, OP_ADD, times_extent(node, index, bins[i].extent),
                       reshape(node, tap_index(node, BORDER, position, bins[i].extent), shape));
    }
    Extent channels = x->shape.dims[1], pixels = axes_span(&x->shape, ~AXIS(1));
    if (index_dtype(pixels) != I32)
        fail(STATUS_UNSUPPORTED, "%s has too many pixels to sample", operand_label(node, 0));
    x = reshape(node, compose_move_axis(node, x, 1, 3), (Extents){2, {pixels, channels}});
    Prim *y = reshape(node, compose_take(node, x, 0, index, false), shape_with(index->shape, 5, channels));
    y = binary(node, OP_MUL, y, binary(node, OP_MUL, weights[0], weights[1]));
    y = attr_is(node, "mode", "max")
            ? build_reduce(node->graph, OP_MAX, y, axis_range(3, 5))
            : with_extent(node, OP_DIV, compose_sum(node, y, axis_range(3, 5)), fixed(ratio * ratio));
    return compose_move_axis(node, reshape(node, y, shape_without(&y->shape, axis_range(3, 5))), 3, 1);
}

static Prim *lower_roi_align(Node *node) {
    Prim *x = node->inputs[0];
    expect_shape(node, 2, &(Extents){1, {count_regions(node, 4)}});
    int64_t ratio = 0;
    if (attr_integer(node, "sampling_ratio", 0) > 0) /* PyTorch writes -1 for 0. */
        read_settings(node, "sampling_ratio", 1, 0, &ratio);
    if (!ratio && attr_is(node, "mode", "max"))
        fail(STATUS_UNSUPPORTED, "\"mode\" max needs a \"sampling_ratio\" above 0");
    Bins bins[] = {read_bins(node, 0, ratio), read_bins(node, 1, ratio)};
    Prim *image_of =
        compose_take(node, build_iota(node->graph, I32, x->shape.dims[0]), 0, operand_indices(node, 2), true);
    return cast(node,
                ratio ? align_regularly(node, bins, image_of, ratio) : align_adaptively(node, bins, image_of),
                x->dtype);
}

/* Rounds halves away from zero. */
static Prim *whole_edge(Node *node, int column) {
    Prim *edge = region_edge(node, column);
    return binary(node, OP_MUL, unary(node, OP_SIGN, edge),
                  unary(node, OP_FLOOR, plus(node, unary(node, OP_ABS, edge), 0.5)));
}

/* Which pixels along an axis of the image each bin covers, as [regions, bins, pixels]. */
static Prim *covered_pixels(Node *node, int axis, int64_t count) {
    Prim *start = whole_edge(node, 2 - axis), *bin = compose_range(node, F32, fixed(count), 1, 3);
    Prim *length =
        with_number(node, OP_MAX, plus(node, binary(node, OP_SUB, whole_edge(node, 4 - axis), start), 1), 1);
    Prim *size = with_extent(node, OP_DIV, length, fixed(count));
    Prim *pixel = binary(node, OP_SUB,
                         compose_range(node, F32, node->inputs[0]->shape.dims[SPATIAL + axis], 2, 3), start);
    return binary(node, OP_AND,
                  binary(node, OP_LESS_EQUAL, unary(node, OP_FLOOR, binary(node, OP_MUL, bin, size)), pixel),
                  binary(node, OP_LESS, pixel, binary(node, OP_MUL, plus(node, bin, 1), size)));
}

static Prim *lower_max_roi_pool(Node *node) {
    Extent regions = count_regions(node, 5);
    int64_t bins[2] = {0};
    expect_count("pooled_shape", attr_integers(node, "pooled_shape").count, 2);
    read_settings(node, "pooled_shape", 2, 1, bins);
    Prim *y = compose_take(node, node->inputs[0], 0, cast(node, region_column(node, 0), I32), true);
    Prim *is_filled = build_integer(node->graph, BOOL, 1);
    for (int axis = SPATIAL; axis < SPATIAL + 2; axis++) {
        Extents result = {4, {regions, fixed(1), fixed(1), fixed(1)}};
        result.dims[axis] = fixed(bins[axis - SPATIAL]);
        Extents spread = shape_with(result, axis + 1, y->shape.dims[axis]);
        spread.dims[4] = axis == SPATIAL ? fixed(1) : spread.dims[4];
        spread.rank = 5;
        Prim *covered = reshape(node, covered_pixels(node, axis - SPATIAL, bins[axis - SPATIAL]), spread);
        Prim *values =
            choose(node, covered, compose_split_axis(node, y, axis, fixed(1)), number(node, y, -INFINITY));
        y = reshape(node, build_reduce(node->graph, OP_MAX, values, AXIS(axis + 1)),
                    shape_with(y->shape, axis, result.dims[axis]));
        is_filled = binary(node, OP_AND, is_filled,
                           reshape(node, build_reduce(node->graph, OP_MAX, covered, AXIS(axis + 1)), result));
    }
    return masked(node, is_filled, y);
}

static const Operator rows[] = {
    {"AffineGrid", lower_affine_grid, 2, 2, FLOATS, "align_corners:flag", .read = OPERAND(1), .in_f32 = true},
    {"DeformConv", lower_deform_conv, 3, 5, FLOATS,
     "kernel_shape:ints group:int offset_group:int strides:ints dilations:ints pads:ints", .in_f32 = true},
    {"GridSample", lower_grid_sample, 2, 2, NUMBERS,
     "align_corners:flag mode:linear|nearest|cubic|bilinear|bicubic padding_mode:zeros|border|reflection",
     .in_f32 = true},
    {"MaxRoiPool", lower_max_roi_pool, 2, 2, FLOATS, .attributes = "pooled_shape!:ints spatial_scale:real"},
    {"RoiAlign", lower_roi_align, 3, 3, FLOATS,
     .attributes = "mode:avg|max output_height:int output_width:int sampling_ratio:int spatial_scale:real "
                   "coordinate_transformation_mode:half_pixel|output_half_pixel"},
};

const OperatorGroup sampling_operators = {"Sampling at coordinates", rows, COUNT_OF(rows)};
