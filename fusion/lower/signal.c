/* Fourier transforms and their windows. A transform is a matrix product; a long one is several, by
 * Cooley-Tukey. */
#include <inttypes.h>
#include <math.h>

#include "fusion/eval/evaluate.h"
#include "fusion/lower/compose.h"

#define HALF_PI 1.5707963267948966

enum {
    LONGEST_DIRECT =
        512, /* Up to this length, one product is about as fast as two small ones and their twiddles. */
    LARGEST_TABLE = 1 << 24, /* Elements. The device computes a larger one as it goes. */
    MAX_LENGTH = 1 << 24,
    FORWARD = 1,
    INVERSE = -1,
};

/* cos(pi/2 * quarters / n), for integers of at least 0. It is reduced in integers, so its zeros are exact. */
static Prim *cosine(Node *node, Prim *quarters, Extent n) {
    Prim *phase = with_extent(node, OP_SUB, with_extent(node, OP_REM, quarters, extent_affine(n, 4, 0)),
                              extent_affine(n, 2, 0));
    Prim *from_zero = cast(node, with_extent(node, OP_SUB, unary(node, OP_ABS, phase), n), F32);
    return unary(node, OP_SIN, times(node, with_extent(node, OP_DIV, from_zero, n), HALF_PI));
}

/* exp(-2 pi i * direction * j * k / n) as real numbers. `shape` is [j, parts of an operand, k, parts of its
 * product]. */
static Prim *rotations(Node *node, const Extents *shape, Extent n, int direction) {
    DType dtype = index_dtype(
        extent_affine(extent_add(extent_mul(shape->dims[0], shape->dims[2]), extent_affine(n, 2, 0)), 4, 0));
    Prim *along[4];
    for (int axis = 0; axis < 4; axis++)
        along[axis] = compose_range(node, dtype, shape->dims[axis], axis, 4);
    Prim *turn = plus(node, times(node, binary(node, OP_SUB, along[3], along[1]), direction), 4);
    Prim *quarters = binary(node, OP_MUL, times(node, along[0], 4), along[2]);
    Prim *table = cosine(node, binary(node, OP_ADD, quarters, times_extent(node, turn, n)), n);
    if (!prim_is_evaluable(table) || table->count.constant > LARGEST_TABLE)
        return table;
    float *values = NEW_N(node->scratch, float, table->count.constant);
    evaluate_into(table, F32, values);
    return intern_constant(node->graph, F32, shape, values);
}

/* The greatest divisor up to the square root, for a transform that is worth splitting; else 1. */
static int64_t first_factor(Extent n) {
    if (!extent_is_fixed(n) || n.constant <= LONGEST_DIRECT)
        return 1;
    int64_t factor = (int64_t)sqrt((double)n.constant);
    while (n.constant % factor)
        factor--;
    return factor;
}

/* From [rows..., at most n samples, parts] to [rows..., bins, parts]. Missing samples are zeros. */
static Prim *transform(Node *node, Prim *x, Extent n, Extent bins, int parts, int direction) {
    int axis = x->shape.rank - 2;
    Extent samples = x->shape.dims[axis], given = x->shape.dims[axis + 1], a = fixed(first_factor(n));
    if (extent_is(a, 1))
        return build_contract(
            node->graph, x,
            rotations(node, &(Extents){4, {samples, given, bins, fixed(parts)}}, n, direction),
            (Contraction){0, axis, 2, 2});
    /* Sample j1 * b + j2 goes to bin k2 * a + k1: a transform over j1, twiddles, and a transform over j2. */
    Extent b = extent_div(n, a), rows = extents_span(&x->shape, 0, axis), two = fixed(2);
    Prim *y = compose_pad_axis(node, x, axis, fixed(0), extent_sub(n, samples), number(node, x, 0));
    y = transform(node, compose_move_axis(node, reshape(node, y, (Extents){4, {rows, a, b, given}}), 1, 2), a,
                  a, 2, direction);
    Prim *twiddles = rotations(node, &(Extents){4, {b, two, a, two}}, n, direction), *terms[2];
    for (int i = 0; i < 2; i++)
        terms[i] = binary(node, OP_MUL, slice_at(node, y, 3, i),
                          reshape(node, slice_at(node, twiddles, 1, i), (Extents){3, {b, a, two}}));
    y = compose_move_axis(node, binary(node, OP_ADD, terms[0], terms[1]), 1, 2);
    y = compose_move_axis(node, transform(node, y, b, extent_ceil_div(bins, a), parts, direction), 1, 2);
    y = reshape(
        node, y,
        shape_with(shape_with(x->shape, axis, extent_mul(a, y->shape.dims[1])), axis + 1, fixed(parts)));
    return build_slice_axis(node->graph, y, axis, fixed(0), bins);
}

static Extent checked_length(Extent length, const char *name) {
    if (!extent_test_le(fixed(1), length) || !extent_test_le(length, fixed(MAX_LENGTH)))
        fail(STATUS_BAD_INPUT, "\"%s\" must be from 1 to %d, but is %" PRId64, name, MAX_LENGTH,
             extent_now(length));
    return length;
}

static Extent operand_length(const Node *node, int index, const char *name, Extent fallback) {
    if (!node->inputs[index])
        return checked_length(fallback, name);
    ExtentList list = operand_extents(node, index, name);
    expect_count(name, list.count, 1);
    return checked_length(list.items[0], name);
}

static void expect_parts(const Node *node, const Prim *x) {
    int64_t parts = extent_pin(x->shape.dims[x->shape.rank - 1]);
    if (parts != 1 && parts != 2)
        fail(STATUS_BAD_INPUT,
             "the last axis of %s must have extent 1 for real numbers, or 2 for complex ones",
             operand_label(node, 0));
}

static Extent one_side(Extent n) {
    return extent_affine(extent_div(n, fixed(2)), 1, 1);
}

static Prim *lower_dft(Node *node) {
    expect_rank(node, 0, 2, MAX_USER_RANK);
    Prim *x = node->inputs[0];
    expect_parts(node, x);
    int rank = x->shape.rank, last = rank - 2;
    int axis = node->inputs[2] ? checked_axis(operand_integer(node, 2, "axis"), rank)
                               : attr_axis(node, node->opset < 20 ? 1 : -2);
    if (axis > last)
        fail(STATUS_BAD_INPUT, "the last axis holds the parts of a number, and cannot be transformed");
    bool is_inverse = attr_integer(node, "inverse", 0), is_onesided = attr_integer(node, "onesided", 0);
    bool gives_reals = is_inverse && is_onesided;
    Extent samples = x->shape.dims[axis],
           n = operand_length(node, 1, "dft_length", gives_reals ? extent_affine(samples, 2, -2) : samples);
    samples = guarded_min(samples, gives_reals ? one_side(n) : n);
    x = build_slice_axis(node->graph, compose_move_axis(node, x, axis, last), last, fixed(0), samples);
    if (gives_reals) { /* Each bin also stands for its mirror image, unless it is its own. */
        Prim *mirrors =
            with_extent(node, OP_REM, times(node, compose_range(node, I32, samples, last, rank), 2), n);
        x = binary(node, OP_MUL, x, cast(node, plus(node, with_number(node, OP_MIN, mirrors, 1), 1), F32));
    }
    x = transform(node, x, n, is_onesided && !is_inverse ? one_side(n) : n, gives_reals ? 1 : 2,
                  is_inverse ? INVERSE : FORWARD);
    return compose_move_axis(node, is_inverse ? with_extent(node, OP_DIV, x, n) : x, last, axis);
}

static Prim *lower_stft(Node *node) {
    expect_rank(node, 0, 2, 3); /* PyTorch leaves out the last axis of a real signal. */
    Prim *x = node->inputs[0], *window = node->inputs[2];
    if (x->shape.rank == 2)
        x = reshape(node, x, (Extents){3, {x->shape.dims[0], x->shape.dims[1], fixed(1)}});
    expect_parts(node, x);
    int64_t step = extent_pin(operand_length(node, 1, "frame_step", fixed(1)));
    Extent n =
        fixed(extent_pin(operand_length(node, 3, "frame_length", window ? window->count : x->shape.dims[1])));
    x = build_window(node->graph, x, &(Window){1, 1, {n.constant}, {step}, {1}});
    if (window) {
        expect_shape(node, 2, &(Extents){1, {n}});
        x = binary(node, OP_MUL, x, compose_along(node, window, 2, 4));
    }
    return transform(node, x, n, attr_integer(node, "onesided", 1) ? one_side(n) : n, 2, FORWARD);
}

typedef enum WindowKind { HANN, HAMMING, BLACKMAN } WindowKind;

static Prim *lower_cosine_window(Node *node) {
    static const double terms[][3] = {{0.5, 0.5, 0}, {25.0 / 46, 21.0 / 46, 0}, {0.42, 0.5, 0.08}};
    const double *own = terms[node->row->variant];
    bool is_rounded = node->row->variant == HAMMING && node->opset >= 29;
    Extent size = operand_length(node, 0, "size", fixed(1));
    Extent period = extent_max(extent_affine(size, 1, attr_integer(node, "periodic", 1) - 1), fixed(1));
    Prim *quarters = times(node, build_iota(node->graph, I32, size), 4);
    Prim *y =
        times(node, cosine(node, quarters, period), -attr_real(node, "beta", is_rounded ? 0.46 : own[1]));
    y = plus(node, y, attr_real(node, "alpha", is_rounded ? 0.54 : own[0]));
    if (own[2] != 0)
        y = binary(node, OP_ADD, y, times(node, cosine(node, times(node, quarters, 2), period), own[2]));
    return cast(node, y, attr_dtype(node, "output_datatype", F32));
}

static double operand_real(const Node *node, int index, const char *name) {
    Reals list = operand_reals(node, index, name);
    expect_count(name, list.count, 1);
    return list.items[0];
}

/* Triangles whose corners are whole bins, evenly spaced in mels. */
static Prim *lower_mel_weights(Node *node) {
    int64_t count = extent_pin(operand_length(node, 0, "num_mel_bins", fixed(1)));
    Extent n = fixed(extent_pin(operand_length(node, 1, "dft_length", fixed(1))));
    double rate = operand_real(node, 2, "sample_rate"),
           low = log1p(operand_real(node, 3, "lower_edge_hertz") / 700);
    double step = (log1p(operand_real(node, 4, "upper_edge_hertz") / 700) - low) / (double)(count + 2);
    float *table = axis_table(node, count + 2, sizeof *table);
    for (int64_t i = 0; i < count + 2; i++) {
        /* The margin keeps an edge that lies on a bin from rounding to the one before. */
        double corner = floor((double)(n.constant + 1) * 700 * expm1(low + (double)i * step) / rate + 1e-9);
        if (!(corner >= 0 && corner <= (double)one_side(n).constant && step >= 0))
            fail(STATUS_BAD_INPUT, "the edges must rise from 0 to at most half of \"sample_rate\"");
        table[i] = (float)corner;
    }
    Prim *corners = build_constant(node->graph, F32, &(Shape){1, {count + 2}}, table), *sides[2];
    Prim *centre = build_slice_axis(node->graph, corners, 0, fixed(1), fixed(count));
    Prim *bin = compose_range(node, F32, one_side(n), 0, 2);
    for (int64_t i = 0; i < 2; i++) {
        Prim *foot = build_slice_axis(node->graph, corners, 0, fixed(2 * i), fixed(count));
        Prim *width = with_number(node, OP_MAX, unary(node, OP_ABS, binary(node, OP_SUB, centre, foot)), 1);
        sides[i] = binary(node, OP_DIV, i ? binary(node, OP_SUB, foot, bin) : binary(node, OP_SUB, bin, foot),
                          width);
    }
    Prim *y = with_number(node, OP_MAX, binary(node, OP_MIN, sides[0], sides[1]), 0);
    y = choose(node, binary(node, OP_EQUAL, bin, centre), number(node, y, 1), y);
    return cast(node, y, attr_dtype(node, "output_datatype", F32));
}

#define SIZES (1 << I64 | 1 << I32)
#define COSINES "periodic:flag output_datatype:dtype"

static const Operator rows[] = {
    {"BlackmanWindow", lower_cosine_window, 1, 1, SIZES, COSINES, BLACKMAN, .read = OPERAND(0)},
    {"DFT", lower_dft, 1, 3, FLOATS, "axis:int inverse:flag onesided:flag", .read = OPERAND(1) | OPERAND(2),
     .in_f32 = true},
    {"HammingWindow", lower_cosine_window, 1, 1, SIZES, COSINES " alpha:real beta:real", HAMMING,
     .read = OPERAND(0)},
    {"HannWindow", lower_cosine_window, 1, 1, SIZES, COSINES, HANN, .read = OPERAND(0)},
    {"MelWeightMatrix", lower_mel_weights, 5, 5, SIZES, "output_datatype:dtype", .read = OPERAND(5) - 1},
    {"STFT", lower_stft, 2, 4, FLOATS, "onesided:flag", .read = OPERAND(1) | OPERAND(3), .in_f32 = true},
};

const OperatorGroup signal_operators = {"Signals", rows, COUNT_OF(rows)};
