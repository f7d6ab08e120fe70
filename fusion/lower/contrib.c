/* Operators outside the standard that are one of its own under another name, or a short formula: the
 * experimental ones of early ONNX, which converters from Caffe and Core ML wrote, and ONNX Runtime's. */
#include "fusion/lower/part.h"

/* ---- Early ONNX */

static Prim *lower_affine(Node *node) {
    return plus(node, times(node, node->inputs[0], attr_real(node, "alpha", 1)), attr_real(node, "beta", 0));
}

static Prim *lower_scale(Node *node) {
    return times(node, node->inputs[0], attr_real(node, "scale", 1));
}

/* alpha * f(beta * x) */
static Prim *lower_stretched(Node *node) {
    Part f = {node->row->variant ? "Tanh" : "Softplus",
              {times(node, node->inputs[0], attr_real(node, "beta", 1))}};
    return times(node, lower_part(node, f), attr_real(node, "alpha", 1));
}

static Prim *lower_image_scaler(Node *node) {
    expect_rank(node, 0, 4, 4);
    Prim *y = lower_scale(node);
    if (!attr_find(node->source, "bias"))
        return y;
    Prim *bias = attr_vector(node, "bias", y->dtype);
    expect_count("bias", (int)bias->count.constant, (int)extent_pin(y->shape.dims[1]));
    return binary(node, OP_ADD, y, compose_along(node, bias, 1, 4));
}

/* The border is left, top, right and bottom. "scale" gives a height and a width in place of the last two. */
static Prim *lower_crop(Node *node) {
    expect_rank(node, 0, 4, 4);
    Integers border = attr_integers(node, "border"), size = attr_integers(node, "scale");
    expect_count("border", border.count, 4);
    expect_count("scale", size.count, size.count ? 2 : 0);
    Prim *x = node->inputs[0];
    for (int i = 0; i < 2; i++) {
        int64_t before = border.items[1 - i], other = size.count ? size.items[i] : border.items[3 - i];
        Extent extent = x->shape.dims[2 + i];
        if (before < 0 || other < 0 || before > INT32_MAX || other > INT32_MAX ||
            !extent_test_le(fixed(before + other), extent))
            fail(STATUS_BAD_INPUT, "the crop does not lie within %s", operand_label(node, 0));
        x = build_slice_axis(node->graph, x, 2 + i, fixed(before),
                             size.count ? fixed(other) : extent_affine(extent, 1, -before - other));
    }
    return x;
}

static Prim *lower_dynamic_slice(Node *node) {
    Prim **in = node->inputs;
    return lower_part(node, (Part){"Slice", {in[0], in[1], in[2], in[3]}});
}

/* ---- ONNX Runtime */

static Prim *lower_copy(Node *node) {
    return node->inputs[0];
}

static Prim *lower_expand_dims(Node *node) {
    return lower_part(node, (Part){"Unsqueeze", {node->inputs[0], node->inputs[1]}});
}

static Prim *lower_channels_last_pool(Node *node) {
    expect_rank(node, 0, 3, MAX_USER_RANK);
    int last = node->inputs[0]->shape.rank - 1;
    Part pool = {"MaxPool", {compose_move_axis(node, node->inputs[0], last, 1)}, .inherits = true};
    return compose_move_axis(node, lower_part(node, pool), 1, last);
}

static Prim *lower_distances(Node *node) {
    expect_rank(node, 0, 2, 2);
    expect_rank(node, 1, 2, 2);
    Prim *a = node->inputs[0], *b = node->inputs[1];
    expect_shape(node, 1, &(Extents){2, {b->shape.dims[0], a->shape.dims[1]}});
    Prim *gaps = binary(node, OP_SUB, compose_split_axis(node, a, 1, fixed(1)), b);
    Prim *squares = reshape(node, compose_sum(node, binary(node, OP_MUL, gaps, gaps), AXIS(2)),
                            shape_without(&gaps->shape, AXIS(2)));
    return attr_is(node, "metric", "euclidean") ? unary(node, OP_SQRT, squares) : squares;
}

/* The last axis holds a real and an imaginary part. The variant conjugates the second operand. */
static Prim *lower_complex_product(Node *node) {
    Prim *parts[2][2];
    for (int i = 0; i < 2; i++) {
        expect_rank(node, i, 1, MAX_USER_RANK);
        const Extents *shape = &node->inputs[i]->shape;
        expect_shape(node, i, (Extents[]){shape_with(*shape, shape->rank - 1, fixed(2))});
        for (int part = 0; part < 2; part++)
            parts[i][part] = slice_at(node, node->inputs[i], shape->rank - 1, part);
    }
    Prim **a = parts[0], *real = parts[1][0],
         *imaginary = times(node, parts[1][1], node->row->variant ? -1 : 1);
    Prim *y[] = {
        binary(node, OP_SUB, binary(node, OP_MUL, a[0], real), binary(node, OP_MUL, a[1], imaginary)),
        binary(node, OP_ADD, binary(node, OP_MUL, a[1], real), binary(node, OP_MUL, a[0], imaginary))};
    return build_concat(node->graph, y, 2, y[0]->shape.rank - 1);
}

/* Windows along one axis, with their elements along a new last one. */
static Prim *lower_unfold(Node *node) {
    Prim *x = node->inputs[0];
    int axis = checked_axis(attr_integer(node, "dim", -1), x->shape.rank);
    int64_t size = attr_integer(node, "size", 0), step = attr_integer(node, "step", 1);
    if (size < 1 || step < 1 || size > INT32_MAX || step > INT32_MAX ||
        !extent_test_le(fixed(size), x->shape.dims[axis]))
        fail(STATUS_BAD_INPUT, "\"size\" and \"step\" must be positive, and a window must fit in %s",
             operand_label(node, 0));
    x = build_window(node->graph, x, &(Window){axis, 1, {size}, {step}, {1}});
    return compose_move_axis(node, x, axis + 1, x->shape.rank - 1);
}

#define ALPHA_BETA "alpha:real beta:real"

static const Operator rows[] = {
    {"Affine", lower_affine, 1, 1, FLOATS, .attributes = ALPHA_BETA},
    {"Crop", lower_crop, 1, 1, ANY_DTYPE, .attributes = "border!:ints scale:ints"},
    {"DynamicSlice", lower_dynamic_slice, 3, 4, ANY_DTYPE, .read = OPERAND(1) | OPERAND(2) | OPERAND(3)},
    {"ImageScaler", lower_image_scaler, 1, 1, FLOATS, .attributes = "scale:real bias:reals"},
    {"MemcpyFromHost", lower_copy, 1, 1, .dtypes = ANY_DTYPE},
    {"MemcpyToHost", lower_copy, 1, 1, .dtypes = ANY_DTYPE},
    {"ParametricSoftplus", lower_stretched, 1, 1, FLOATS, .attributes = ALPHA_BETA},
    {"Scale", lower_scale, 1, 1, FLOATS, .attributes = "scale:real"},
    {"ScaledTanh", lower_stretched, 1, 1, FLOATS, ALPHA_BETA, .variant = 1},
    {"com.microsoft.CDist", lower_distances, 2, 2, FLOATS, "metric:sqeuclidean|euclidean", .in_f32 = true},
    {"com.microsoft.CausalConvWithState", lower_as_standard, 2, 4, FLOATS,
     "activation:none|silu|swish dilation:int ndim:1 channels_last:0 state_window:0", .results = 2},
    {"com.microsoft.ComplexMul", lower_complex_product, 2, 2, .dtypes = FLOATS},
    {"com.microsoft.ComplexMulConj", lower_complex_product, 2, 2, FLOATS, .variant = 1},
    {"com.microsoft.ExpandDims", lower_expand_dims, 2, 2, ANY_DTYPE, .read = OPERAND(1)},
    {"com.microsoft.GatherND", lower_as_standard, 2, 2, .dtypes = ANY_DTYPE},
    {"com.microsoft.GridSample", lower_as_standard, 2, 2, FLOATS,
     .attributes = "align_corners:flag mode:bilinear|nearest|bicubic padding_mode:zeros|border|reflection"},
    {"com.microsoft.NhwcMaxPool", lower_channels_last_pool, 1, 1, EIGHT_BITS,
     .attributes = "kernel_shape!:ints ceil_mode:flag strides:ints dilations:ints pads:ints "
                   "auto_pad:NOTSET|SAME_UPPER|SAME_LOWER|VALID"},
    {"com.microsoft.Pad", lower_as_standard, 2, 3, ANY_DTYPE, "mode:constant|reflect|edge",
     .read = OPERAND(1)},
    {"com.microsoft.Range", lower_as_standard, 3, 3, 1 << F32 | 1 << I16 | 1 << I32 | 1 << I64,
     .read = OPERAND(0) | OPERAND(1) | OPERAND(2)},
    {"com.microsoft.Trilu", lower_as_standard, 1, 2, ANY_DTYPE, .attributes = "upper:flag"},
    {"com.microsoft.UnfoldTensor", lower_unfold, 1, 1, ANY_DTYPE, .attributes = "size!:int dim:int step:int"},
};

const OperatorGroup contrib_operators = {"Other operators outside the standard", rows, COUNT_OF(rows)};
