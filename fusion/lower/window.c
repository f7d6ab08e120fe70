/* Convolution and pooling: windows that slide over the axes after [N, C]. */
#include "fusion/lower/window.h"

#include <inttypes.h>

#include "base/integers.h"
#include "fusion/lower/compose.h"

void read_settings(const Node *node, const char *name, int count, int64_t least, int64_t *values) {
    Integers given = attr_integers(node, name);
    if (given.count)
        expect_count(name, given.count, count);
    for (int i = 0; i < count; i++) {
        values[i] = given.count ? given.items[i] : least;
        if (values[i] < least || values[i] > MAX_SETTING)
            fail(STATUS_BAD_INPUT,
                 "attribute \"%s\" must hold values from %" PRId64 " to %d, but has %" PRId64, name, least,
                 MAX_SETTING, values[i]);
    }
}

static int64_t window_span(const Window *window, int i) {
    return (window->size[i] - 1) * window->dilation[i] + 1;
}

static bool pads_to_same(const Node *node) {
    return attr_is(node, "auto_pad", "SAME_UPPER") || attr_is(node, "auto_pad", "SAME_LOWER");
}

static Extent share_before(const Node *node, Extent total) {
    return attr_is(node, "auto_pad", "SAME_UPPER") ? extent_div(total, fixed(2))
                                                   : extent_ceil_div(total, fixed(2));
}

/* All but the sizes, for a window of `count` axes. */
static Sliding read_spacing(const Node *node, int count) {
    Sliding sliding = {.window = {.axis = SPATIAL, .count = count}};
    int64_t pads[2 * MAX_WINDOW_AXES] = {0};
    read_settings(node, "strides", count, 1, sliding.window.stride);
    read_settings(node, "dilations", count, 1, sliding.window.dilation);
    read_settings(node, "pads", 2 * count, 0, pads);
    for (int i = 0; i < count; i++) {
        if ((pads[i] || pads[count + i]) && (pads_to_same(node) || attr_is(node, "auto_pad", "VALID")))
            fail(STATUS_BAD_INPUT, "attributes \"pads\" and \"auto_pad\" cannot be used together");
        sliding.before[SPATIAL + i] = fixed(pads[i]);
        sliding.after[SPATIAL + i] = fixed(pads[count + i]);
    }
    return sliding;
}

Sliding read_sliding(const Node *node, const Shape *kernel) {
    expect_rank(node, 0, SPATIAL + 1, SPATIAL + MAX_WINDOW_AXES);
    int count = node->inputs[0]->shape.rank - SPATIAL;
    Sliding sliding = read_spacing(node, count);
    int sizes_given = attr_integers(node, "kernel_shape").count;
    if (kernel)
        expect_rank(node, 1, SPATIAL + count, SPATIAL + count);
    else
        expect_count("kernel_shape", sizes_given, count);
    read_settings(node, "kernel_shape", count, 1, sliding.window.size);
    for (int i = 0; i < count; i++) {
        if (kernel && (kernel->dims[SPATIAL + i] == 0 ||
                       (sizes_given && sliding.window.size[i] != kernel->dims[SPATIAL + i])))
            fail(STATUS_BAD_INPUT, "weight %s is empty, or does not fit \"kernel_shape\"",
                 operand_label(node, 1));
        sliding.window.size[i] = kernel ? kernel->dims[SPATIAL + i] : sliding.window.size[i];
    }
    return sliding;
}

/* The padding that ceil_mode adds at the end of an axis. No window starts in the padding there. */
static int64_t ceil_mode_overhang(Extent extent, int64_t before, int64_t after, int64_t span,
                                  int64_t stride) {
    if (!extent_is_fixed(
            extent)) /* The most that any extent needs. What is too short for a window is not read. */
        return clamp64(span - 1 - after, -1, stride - 1);
    int64_t padded = before + extent.constant + after, last_start = round_up(padded - span, stride);
    if (last_start >= before + extent.constant)
        last_start -= stride;
    return last_start + span - padded;
}

/* As read_sliding(), with the padding that auto_pad and ceil_mode add. */
static Sliding forward_sliding(const Node *node, const Shape *kernel) {
    Sliding sliding = read_sliding(node, kernel);
    for (int i = 0; i < sliding.window.count; i++) {
        Extent *before = &sliding.before[SPATIAL + i], *after = &sliding.after[SPATIAL + i];
        Extent extent = node->inputs[0]->shape.dims[SPATIAL + i];
        int64_t stride = sliding.window.stride[i], span = window_span(&sliding.window, i);
        if (pads_to_same(node)) {
            Extent end = extent_affine(extent_round_up(extent, stride), 1, span - stride);
            Extent total = span == 1 ? fixed(0) : extent_max(fixed(0), extent_sub(end, extent));
            *before = share_before(node, total);
            /* The most that any extent needs gives as many windows, and a simpler expression for their
             * number. */
            *after = extent_sub(extent_is_fixed(total) ? total : fixed(span - 1), *before);
        } else if (attr_integer(node, "ceil_mode", 0)) {
            sliding.overhang[i] = ceil_mode_overhang(extent, before->constant, after->constant, span, stride);
            *after = extent_affine(*after, 1, sliding.overhang[i]);
        }
    }
    return sliding;
}

Prim *slide(Node *node, Prim *x, const Sliding *sliding, Prim *fill) {
    return build_window(node->graph, build_pad(node->graph, x, sliding->before, sliding->after, fill),
                        &sliding->window);
}

/* ---- Convolution */

int64_t read_groups(const Node *node) {
    int64_t groups = attr_integer(node, "group", 1);
    if (groups < 1 || groups > MAX_SETTING || extent_number(node->inputs[1]->shape.dims[0]) % groups)
        fail(STATUS_BAD_INPUT, "weight %s does not divide into %" PRId64 " groups", operand_label(node, 1),
             groups);
    return groups;
}

void expect_channels(const Node *node, int64_t channels) {
    if (!extent_test_equal(node->inputs[0]->shape.dims[1], fixed(channels)))
        fail(STATUS_BAD_INPUT, "weight %s expects %" PRId64 " input channels, but %s has %" PRId64,
             operand_label(node, 1), channels, operand_label(node, 0),
             extent_now(node->inputs[0]->shape.dims[1]));
}

/* The first operand by `weights` of [G, size..., Cg, columns], which gives [G, N, out..., columns]. */
static Prim *convolve(Node *node, const Sliding *sliding, Prim *weights) {
    int count = sliding->window.count;
    Prim *x = compose_split_axis(node, node->inputs[0], 1, weights->shape.dims[0]);
    int perm[MAX_RANK] = {1, 0};
    for (int i = 0; i < count; i++)
        perm[SPATIAL + i] = SPATIAL + 1 + i;
    perm[SPATIAL + count] = SPATIAL;
    Prim *patches = slide(node, build_permute(node->graph, x, perm), sliding, number(node, x, 0));
    return build_contract(node->graph, patches, weights, (Contraction){1, 1 + count, count + 1, 1});
}

Prim *finish_convolution(Node *node, Prim *y, int bias) {
    int last = y->shape.rank - 1, perm[MAX_RANK] = {1, 0, last};
    Extents shape = {2, {y->shape.dims[1], extent_mul(y->shape.dims[0], y->shape.dims[last])}};
    for (int axis = SPATIAL; axis < last; axis++)
        perm[axis + 1] = axis;
    shape_extend(&shape, &y->shape, SPATIAL, last);
    y = reshape(node, build_permute(node->graph, y, perm), shape);
    if (!node->inputs[bias])
        return y;
    expect_shape(node, bias, &(Extents){1, {shape.dims[1]}});
    return binary(node, OP_ADD, y, compose_along(node, node->inputs[bias], 1, shape.rank));
}

static Prim *lower_conv(Node *node) {
    Prim *w = node->inputs[1];
    Shape kernel = extents_pin(&w->shape);
    Sliding sliding = forward_sliding(node, &kernel);
    int64_t groups = read_groups(node);
    expect_channels(node, kernel.dims[1] * groups);
    int count = sliding.window.count, perm[MAX_RANK] = {0};
    for (int i = 0; i < count; i++)
        perm[1 + i] = 3 + i;
    perm[count + 1] = 2;
    perm[count + 2] = 1;
    w = build_permute(node->graph, compose_split_axis(node, w, 0, fixed(groups)), perm);
    return finish_convolution(node, convolve(node, &sliding, w), 2);
}

/* ConvTranspose adds x[i] * w[k] at position i * stride + k * dilation. With a position written as
 * q * stride + phase, each phase is a plain convolution over q, by every stride-th tap in reverse. So the
 * phases become columns of one convolution, and are interleaved afterwards. */

/* The positions that are kept along each axis. */
typedef struct Crop {
    int64_t start[MAX_WINDOW_AXES];
    Extent extent[MAX_WINDOW_AXES];
} Crop;

static Crop read_crop(const Node *node, const Sliding *sliding) {
    const Window *window = &sliding->window;
    Integers asked = attr_integers(node, "output_shape");
    if (asked.count == SPATIAL + window->count)
        asked = (Integers){window->count, asked.items + SPATIAL};
    if (asked.count)
        expect_count("output_shape", asked.count, window->count);
    int64_t extra[MAX_WINDOW_AXES] = {0};
    read_settings(node, "output_padding", window->count, 0, extra);
    Crop crop = {{0}, {{0}}};
    for (int i = 0; i < window->count; i++) {
        Extent spread = extent_product(node->inputs[0]->shape.dims[SPATIAL + i], fixed(window->stride[i]));
        Extent full = extent_affine(spread, 1, window_span(window, i) - window->stride[i] + extra[i]);
        bool automatic = asked.count || pads_to_same(node);
        crop.start[i] = sliding->before[SPATIAL + i].constant;
        crop.extent[i] = extent_affine(full, 1, -crop.start[i] - sliding->after[SPATIAL + i].constant);
        if (automatic)
            crop.extent[i] = asked.count ? fixed(asked.items[i]) : spread;
        if (!extent_test_le(fixed(1), crop.extent[i]) || extent_now(crop.extent[i]) > MAX_ELEMENTS)
            fail(STATUS_BAD_INPUT, "axis %d of the result would have extent %" PRId64, SPATIAL + i,
                 extent_now(crop.extent[i]));
        if (automatic) /* The start picks the phases, so "output_shape" pins the operand's extent. */
            crop.start[i] =
                share_before(node, fixed(max64(0, extent_pin(extent_sub(full, crop.extent[i]))))).constant;
    }
    return crop;
}

/* Splits an axis of taps into [reversed taps, phases]. */
static Prim *split_phases(Node *node, Prim *w, int axis, int64_t stride, int64_t dilation) {
    int64_t size = extent_number(w->shape.dims[axis]), span = (size - 1) * dilation + 1,
            taps = ceil_div(span, stride);
    Prim *zero = number(node, w, 0);
    w = compose_dilate(node, w, axis, dilation, zero);
    w = compose_pad_axis(node, w, axis, fixed(0), fixed(taps * stride - size * dilation), zero);
    return compose_flip(node, compose_split_axis(node, w, axis, fixed(taps)), 1U << axis);
}

/* Gives the weights as [G, taps..., Cg, phases... * Og], and the convolution that computes `crop`. */
static Prim *phase_weights(Node *node, const Window *window, const Crop *crop, Sliding *plain) {
    int count = window->count, perm[MAX_RANK] = {0};
    Prim *w = compose_split_axis(node, node->inputs[1], 0, fixed(read_groups(node)));
    *plain = (Sliding){.window = *window};
    for (int i = 0; i < count; i++) {
        int axis = 3 + 2 * i;
        int64_t stride = window->stride[i];
        Extent extent = node->inputs[0]->shape.dims[SPATIAL + i],
               end = extent_affine(crop->extent[i], 1, crop->start[i]);
        w = split_phases(node, w, axis, stride, stride == 1 ? 1 : window->dilation[i]);
        plain->window.size[i] = extent_number(w->shape.dims[axis]);
        plain->window.stride[i] = 1;
        plain->window.dilation[i] = stride == 1 ? window->dilation[i] : 1;
        plain->before[SPATIAL + i] = fixed(window_span(&plain->window, i) - 1 - crop->start[i] / stride);
        plain->after[SPATIAL + i] = extent_sub(extent_ceil_div(end, fixed(stride)), extent);
        perm[1 + i] = axis;
        perm[count + 2 + i] = axis + 1;
    }
    perm[count + 1] = 1;
    perm[2 * count + 2] = 2;
    w = build_permute(node->graph, w, perm);
    Extents shape = {0};
    shape_extend(&shape, &w->shape, 0, count + 2);
    shape_append(&shape, extents_span(&w->shape, count + 2, count + 1));
    return reshape(node, w, shape);
}

/* From [G, N, q..., phases... * Og] to [G, N, positions..., Og]. */
static Prim *interleave_phases(Node *node, Prim *y, const Window *window) {
    int count = window->count, perm[MAX_RANK] = {0, 1};
    Extents split = {0}, merged = {0};
    shape_extend(&split, &y->shape, 0, SPATIAL + count);
    shape_extend(&merged, &y->shape, 0, SPATIAL);
    for (int i = 0; i < count; i++) {
        shape_append(&split, fixed(window->stride[i]));
        shape_append(&merged, extent_affine(y->shape.dims[SPATIAL + i], window->stride[i], 0));
        perm[SPATIAL + 2 * i] = SPATIAL + i;
        perm[SPATIAL + 2 * i + 1] = SPATIAL + count + i;
    }
    perm[split.rank] = split.rank;
    shape_append(&split, node->inputs[1]->shape.dims[1]);
    shape_append(&merged, node->inputs[1]->shape.dims[1]);
    return reshape(node, build_permute(node->graph, reshape(node, y, split), perm), merged);
}

static Prim *lower_conv_transpose(Node *node) {
    Shape kernel = extents_pin(&node->inputs[1]->shape);
    Sliding sliding = read_sliding(node, &kernel), plain;
    expect_channels(node, kernel.dims[0]);
    Crop crop = read_crop(node, &sliding);
    Prim *w = phase_weights(node, &sliding.window, &crop, &plain);
    Prim *y = interleave_phases(node, convolve(node, &plain, w), &sliding.window);
    for (int i = 0; i < sliding.window.count; i++)
        y = build_slice_axis(node->graph, y, SPATIAL + i, fixed(crop.start[i] % sliding.window.stride[i]),
                             crop.extent[i]);
    return finish_convolution(node, y, 2);
}

/* A depthwise convolution over the state and the input, which gives the state for the next piece of a stream.
 */
static Prim *lower_causal_conv(Node *node) {
    expect_rank(node, 0, 3, 3);
    expect_rank(node, 1, 3, 3);
    Prim *x = node->inputs[0], *w = node->inputs[1], *past = node->inputs[3];
    Extent length = x->shape.dims[2], channels = x->shape.dims[1];
    Window window = {SPATIAL, 1, {extent_pin(w->shape.dims[2])}, {1}};
    read_settings(node, "dilation", 1, 1, window.dilation);
    expect_shape(node, 1,
                 &(Extents){3, {channels, fixed(1), fixed(clamp64(window.size[0], 1, MAX_SETTING))}});
    Extent kept = fixed(window_span(&window, 0) - 1);
    if (past)
        expect_shape(node, 3, (Extents[]){shape_with(x->shape, 2, kept)});
    Prim *joined = past ? build_concat(node->graph, (Prim *[]){past, x}, 2, 2)
                        : compose_pad_axis(node, x, 2, kept, fixed(0), number(node, x, 0));
    node->outputs[1] = build_slice_axis(node->graph, joined, 2, length, kept);
    if (prim_is_empty(x))
        return x;
    Prim *terms =
        binary(node, OP_MUL, cast(node, build_window(node->graph, joined, &window), F32), cast(node, w, F32));
    Prim *y = reshape(node, compose_sum(node, terms, AXIS(3)), x->shape);
    if (node->inputs[2]) {
        expect_shape(node, 2, &(Extents){1, {channels}});
        y = binary(node, OP_ADD, y, compose_along(node, cast(node, node->inputs[2], F32), 1, 3));
    }
    bool is_gated = attr_is(node, "activation", "silu") || attr_is(node, "activation", "swish");
    return cast(node, is_gated ? binary(node, OP_MUL, y, unary(node, OP_SIGMOID, y)) : y, x->dtype);
}

/* ---- Pooling */

static uint32_t tap_axes(const Window *window) {
    return axis_range(window->axis + window->count, window->axis + 2 * window->count);
}

static Prim *without_taps(Node *node, Prim *pooled, const Window *window) {
    return reshape(node, pooled, shape_without(&pooled->shape, tap_axes(window)));
}

static Prim *pool(Node *node, ScalarOp op, Prim *x, const Sliding *sliding) {
    Prim *windows = slide(node, x, sliding, build_identity(node->graph, op, x->dtype));
    return without_taps(node, build_reduce(node->graph, op, windows, tap_axes(&sliding->window)),
                        &sliding->window);
}

/* Turns row-major indices into `shape` into those that count its spatial axes from the first. */
static Prim *column_major(Node *node, Prim *index, const Extents *shape) {
    Prim *result = number(node, index, 0);
    Extent plane = extents_span(shape, SPATIAL, shape->rank - SPATIAL);
    for (int axis = shape->rank - 1; axis >= SPATIAL; axis--) {
        Prim *position = with_extent(node, OP_REM, index, shape->dims[axis]);
        result = binary(node, OP_ADD, times_extent(node, result, shape->dims[axis]), position);
        index = with_extent(node, OP_DIV, index, shape->dims[axis]);
    }
    return binary(node, OP_ADD, result, times_extent(node, index, plane));
}

static Prim *max_pool_indices(Node *node, const Sliding *sliding) {
    Prim *x = node->inputs[0],
         *flat = reshape(node, compose_positions(node, &(Extents){1, {x->count}}, 0), x->shape);
    Extent last = extent_affine(x->count, 1, -1);
    Prim *values = slide(node, x, sliding, build_identity(node->graph, OP_MAX, x->dtype));
    Prim *positions = slide(node, flat, sliding, compose_extent(node, flat->dtype, last));
    Prim *found = compose_locate(node, OP_MAX, values, tap_axes(&sliding->window), positions, last, false);
    found = without_taps(node, found, &sliding->window);
    return cast(node, attr_integer(node, "storage_order", 0) ? column_major(node, found, &x->shape) : found,
                I64);
}

static Prim *lower_max_pool(Node *node) {
    Sliding sliding = forward_sliding(node, NULL);
    if (node->output_count > 1)
        node->outputs[1] = max_pool_indices(node, &sliding);
    return pool(node, OP_MAX, node->inputs[0], &sliding);
}

/* How many taps of the windows at `starts` lie before the position `end`. */
static Prim *taps_before(Node *node, const Window *window, int i, Prim *starts, Extent end) {
    Prim *room = binary(node, OP_SUB, compose_extent(node, starts->dtype, end), starts);
    room = clamped(node, room, 0, (double)window_span(window, i));
    if (window->dilation[i] == 1)
        return room;
    return with_number(node, OP_DIV, with_number(node, OP_ADD, room, (double)(window->dilation[i] - 1)),
                       (double)window->dilation[i]);
}

/* A vector of F32 as a constant, which is a scalar if all its elements are alike. */
static Prim *tabulated(Node *node, const Prim *vector) {
    const double *values = known_value(node, vector).data;
    int64_t count = vector->count.constant;
    float *table = axis_table(node, count, sizeof *table);
    bool alike = true;
    for (int64_t at = 0; at < count; at++) {
        table[at] = (float)values[at];
        alike &= table[at] == table[0];
    }
    return build_constant(node->graph, F32, &(Shape){!alike, {count}}, table);
}

/* How many taps of each window along one axis count towards its average; a scalar if all are alike. */
static Prim *counted_taps(Node *node, const Sliding *sliding, int i, const Extents *result) {
    const Window *window = &sliding->window;
    int axis = SPATIAL + i;
    Extent low = sliding->before[axis], high = extent_add(low, node->inputs[0]->shape.dims[axis]);
    if (attr_integer(node, "count_include_pad", 0)) {
        low = fixed(0);
        high = extent_add(high, extent_affine(sliding->after[axis], 1, -sliding->overhang[i]));
    }
    Extent count = result->dims[axis];
    Extent end = extent_affine(count, window->stride[i], window_span(window, i) - window->stride[i]);
    if (extent_is(low, 0) && extent_always_le(end, high))
        return build_real(node->graph, F32, (double)window->size[i]);
    DType dtype = index_dtype(extent_affine(extent_add(end, high), 1, window->dilation[i]));
    Prim *starts = times(node, build_iota(node->graph, dtype, count), (double)window->stride[i]);
    Prim *taps = binary(node, OP_SUB, taps_before(node, window, i, starts, high),
                        taps_before(node, window, i, starts, low));
    taps = cast(node, taps, F32);
    taps = is_inspectable(taps) ? tabulated(node, taps) : taps;
    return taps->shape.rank ? compose_along(node, taps, axis, result->rank) : taps;
}

static Prim *lower_average_pool(Node *node) {
    Sliding sliding = forward_sliding(node, NULL);
    Prim *sums = pool(node, OP_ADD, node->inputs[0], &sliding),
         *count = counted_taps(node, &sliding, 0, &sums->shape);
    for (int i = 1; i < sliding.window.count; i++)
        count = binary(node, OP_MUL, count, counted_taps(node, &sliding, i, &sums->shape));
    return binary(node, OP_DIV, sums, count);
}

static Prim *lower_global_pool(Node *node) {
    expect_rank(node, 0, SPATIAL, MAX_USER_RANK);
    Prim *x = node->inputs[0];
    uint32_t axes = axis_range(SPATIAL, x->shape.rank);
    return node->row->variant == OP_MAX ? build_reduce(node->graph, OP_MAX, x, axes)
                                        : compose_mean(node, x, axes);
}

/* With no "kernel_shape" it is global. */
static Prim *lower_lp_pool(Node *node) {
    expect_rank(node, 0, SPATIAL, MAX_USER_RANK);
    int64_t p = attr_integer(node, "p", 2);
    if (p < 1)
        fail(STATUS_BAD_INPUT, "attribute \"p\" must be at least 1");
    Prim *powers = with_number(node, OP_POW, unary(node, OP_ABS, node->inputs[0]), (double)p);
    Prim *sums = attr_find(node->source, "kernel_shape")
                     ? pool(node, OP_ADD, powers, (Sliding[]){forward_sliding(node, NULL)})
                     : compose_sum(node, powers, axis_range(SPATIAL, powers->shape.rank));
    return with_number(node, OP_POW, sums, 1 / (double)p);
}

static Prim *lower_max_unpool(Node *node) {
    Sliding sliding = read_sliding(node, NULL);
    Prim *x = node->inputs[0];
    expect_shape(node, 1, &x->shape);
    Extents shape = x->shape;
    for (int i = 0, axis = SPATIAL; axis < shape.rank; i++, axis++) {
        int64_t margin = sliding.window.size[i] - sliding.window.stride[i] - sliding.before[axis].constant -
                         sliding.after[axis].constant;
        shape.dims[axis] = extent_affine(shape.dims[axis], sliding.window.stride[i], margin);
    }
    ExtentList asked = operand_extents(node, 2, "output_shape");
    if (asked.items)
        expect_count("output_shape", asked.count, shape.rank);
    for (int axis = 0; asked.items && axis < asked.count; axis++)
        if (!extent_test_equal(asked.items[axis], shape.dims[axis]))
            fail(STATUS_UNSUPPORTED,
                 "ONNX's test data and its reference disagree on an \"output_shape\" other than %s; use "
                 "ScatterElements",
                 extents_now_text(node->scratch, &shape));
    /* Windows that overlap may repeat an index, but then with the same value. */
    Prim *zeros = build_broadcast(node->graph, number(node, x, 0), &(Extents){1, {extents_count(&shape)}});
    return reshape(node,
                   build_scatter(node->graph, zeros, compose_along(node, x, 0, 1),
                                 compose_along(node, node->inputs[1], 0, 1), 0, true),
                   shape);
}

/* Turns an axis of `x` that merges [taps, windows] into two: the image's positions, and the few windows that
 * reach each. `reaches` keeps only those that have a tap there. */
static Prim *windows_at_positions(Node *node, Prim *x, const Sliding *sliding, int i, Extent extent,
                                  Prim **reaches) {
    const Window *window = &sliding->window;
    int axis = SPATIAL + 2 * i, rank = SPATIAL + 2 * window->count;
    Extent stride = fixed(window->stride[i]), dilation = fixed(window->dilation[i]);
    Extent windows = extent_exact_div(x->shape.dims[axis], fixed(window->size[i]));
    Extent near = fixed(ceil_div(window_span(window, i), window->stride[i]));
    DType dtype = index_dtype(
        extent_add(extent_affine(extent, 1, 2 * window_span(window, i) + MAX_SETTING), x->shape.dims[axis]));
    Prim *position = with_extent(node, OP_ADD, compose_range(node, dtype, extent, axis, rank),
                                 sliding->before[SPATIAL + i]);
    Prim *which = binary(node, OP_SUB, with_extent(node, OP_DIV, position, stride),
                         compose_range(node, dtype, near, axis + 1, rank));
    Prim *offset = binary(node, OP_SUB, position, times_extent(node, which, stride));
    Prim *tap = with_extent(node, OP_DIV, offset, dilation);
    Prim *is_tap = binary(node, OP_AND, binary(node, OP_EQUAL, times_extent(node, tap, dilation), offset),
                          with_extent(node, OP_LESS, tap, fixed(window->size[i])));
    is_tap = binary(node, OP_AND, is_tap, is_between(node, which, 0, extent_affine(windows, 1, -1)));
    *reaches = binary(node, OP_AND, *reaches, is_tap);
    Prim *index = masked(node, is_tap, binary(node, OP_ADD, times_extent(node, tap, windows), which));
    return compose_split_axis(node, compose_take(node, x, axis, index, false), axis, extent);
}

/* Each position sums the taps that fall on it, so nothing is scattered. */
static Prim *lower_col2im(Node *node) {
    expect_rank(node, 0, 3, 3);
    Prim *x = node->inputs[0], *reaches = build_integer(node->graph, BOOL, 1);
    ExtentList image = operand_extents(node, 1, "image_shape");
    Integers block = operand_integers(node, 2, "block_shape");
    int count = image.count, perm[MAX_RANK] = {0, 1};
    if (count < 1 || count > MAX_WINDOW_AXES)
        fail(STATUS_UNSUPPORTED, "\"image_shape\" must have from 1 to %d values", MAX_WINDOW_AXES);
    expect_count("block_shape", block.count, count);
    Sliding sliding = read_spacing(node, count);
    Extents result = {2, {fixed(1), fixed(1)}};
    for (int i = 0; i < count; i++) {
        shape_append(&result, image.items[i]);
        sliding.window.size[i] = block.items[i];
    }
    Prim *zero = number(node, x, 0);
    Extents windows = slide(node, build_broadcast(node->graph, zero, &result), &sliding, zero)->shape;
    Extent taps = extents_span(&windows, SPATIAL + count, count);
    result.dims[0] = windows.dims[0] = x->shape.dims[0];
    result.dims[1] = windows.dims[1] = extent_div(x->shape.dims[1], taps);
    expect_shape(
        node, 0,
        &(Extents){
            3, {result.dims[0], extent_mul(result.dims[1], taps), extents_span(&windows, SPATIAL, count)}});
    Extents split = windows, merged = result;
    uint32_t summed = 0;
    for (int i = 0, axis = SPATIAL; i < count; i++, axis++) {
        split.dims[axis] = windows.dims[axis + count];
        split.dims[axis + count] = windows.dims[axis];
        merged.dims[axis] = extent_product(windows.dims[axis], windows.dims[axis + count]);
        perm[axis + i] = axis;
        perm[axis + i + 1] = axis + count;
        summed |= AXIS(axis + i + 1);
    }
    x = reshape(node, build_permute(node->graph, reshape(node, x, split), perm), merged);
    for (int i = 0; i < count; i++)
        x = windows_at_positions(node, x, &sliding, i, image.items[i], &reaches);
    return reshape(node, compose_sum(node, masked(node, reaches, x), summed), result);
}

static Prim *lower_lrn(Node *node) {
    expect_rank(node, 0, SPATIAL, MAX_USER_RANK);
    Prim *x = node->inputs[0];
    int64_t size = 1;
    read_settings(node, "size", 1, 1, &size);
    if (prim_is_empty(x))
        return x;
    Sliding channels = {.window = {1, 1, {size}, {1}, {1}},
                        .before = {fixed(0), fixed((size - 1) / 2)},
                        .after = {fixed(0), fixed(size / 2)}};
    Prim *squares = pool(node, OP_ADD, binary(node, OP_MUL, x, x), &channels);
    Prim *base =
        with_number(node, OP_ADD, times(node, squares, attr_real(node, "alpha", 1e-4) / (double)size),
                    attr_real(node, "bias", 1));
    return binary(node, OP_MUL, x, with_number(node, OP_POW, base, -attr_real(node, "beta", 0.75)));
}

#define SLIDING "strides:ints dilations:ints pads:ints auto_pad:NOTSET|SAME_UPPER|SAME_LOWER|VALID"
#define CONVOLUTION "kernel_shape:ints group:int " SLIDING
#define POOLING "kernel_shape!:ints ceil_mode:flag " SLIDING

static const Operator rows[] = {
    {"AveragePool", lower_average_pool, 1, 1, FLOATS, POOLING " count_include_pad:flag", .in_f32 = true},
    {"CausalConvWithState", lower_causal_conv, 2, 4, FLOATS, "activation:none|silu|swish dilation:int",
     .results = 2},
    {"Col2Im", lower_col2im, 3, 3, NUMBERS, "strides:ints dilations:ints pads:ints",
     .read = OPERAND(1) | OPERAND(2)},
    {"Conv", lower_conv, 2, 3, FLOATS, .attributes = CONVOLUTION},
    {"ConvTranspose", lower_conv_transpose, 2, 3, FLOATS,
     .attributes = CONVOLUTION " output_padding:ints output_shape:ints"},
    {"GlobalAveragePool", lower_global_pool, 1, 1, FLOATS, .variant = OP_ADD, .in_f32 = true},
    {"GlobalLpPool", lower_lp_pool, 1, 1, FLOATS, "p:int", .in_f32 = true},
    {"GlobalMaxPool", lower_global_pool, 1, 1, FLOATS, .variant = OP_MAX},
    {"LRN", lower_lrn, 1, 1, FLOATS, "size!:int alpha:real beta:real bias:real", .in_f32 = true},
    {"LpPool", lower_lp_pool, 1, 1, FLOATS, POOLING " p:int", .in_f32 = true},
    {"MaxPool", lower_max_pool, 1, 1, NUMBERS, POOLING " storage_order:flag", .results = 2},
    {"MaxUnpool", lower_max_unpool, 2, 3, FLOATS, "kernel_shape!:ints strides:ints pads:ints",
     .read = OPERAND(2)},
};

const OperatorGroup window_operators = {"Convolution and pooling", rows, COUNT_OF(rows)};
