/* Operators that make tensors, tell their shapes, or rearrange them whole. */
#include <inttypes.h>
#include <math.h>

#include "base/integers.h"
#include "fusion/lower/compose.h"

/* ---- Making tensors */

static Prim *integer_vector(Node *node, const int64_t *items, int count) {
    return build_constant(node->graph, I64, &(Shape){1, {count}}, items);
}

static Prim *lower_constant(Node *node) {
    if (node->source->attrs.count != 1)
        fail(STATUS_BAD_INPUT, "must have exactly one attribute, such as \"value\"");
    const Attr *attr = node->source->attrs.items;
    if (attr->kind == ATTR_TENSOR)
        return build_weight(node->graph, attr->tensor);
    Shape shape = {attr->is_list, {attr->count}};
    if (attr_find(node->source, "value_int") || attr_find(node->source, "value_ints"))
        return build_constant(node->graph, I64, &shape, attr->integers);
    float *values = NEW_N(node->scratch, float, attr->count);
    for (int i = 0; i < attr->count; i++)
        values[i] = (float)attr->reals[i];
    return build_constant(node->graph, F32, &shape, values);
}

static Shape operand_shape(const Node *node, int index) {
    Integers extents = operand_integers(node, index, "shape");
    if (extents.count > MAX_USER_RANK)
        fail(STATUS_UNSUPPORTED, "the result has %d axes, and the limit is %d", extents.count, MAX_USER_RANK);
    Shape shape = {0};
    for (int i = 0; i < extents.count; i++)
        shape_append(&shape, extents.items[i]);
    return shape;
}

static Prim *lower_constant_of_shape(Node *node) {
    const Attr *attr = attr_find(node->source, "value");
    Prim *value = attr ? build_weight(node->graph, attr->tensor) : build_real(node->graph, F32, 0);
    if (value->count != 1)
        fail(STATUS_BAD_INPUT, "attribute \"value\" must have one element");
    Shape shape = operand_shape(node, 0);
    return build_broadcast(node->graph, reshape(node, value, (Shape){0}), &shape);
}

/* How many of start, start + step... come before `end`. */
static uint64_t steps_before(int64_t start, int64_t end, int64_t step) {
    if (step > 0)
        return start < end ? ((uint64_t)end - (uint64_t)start - 1) / (uint64_t)step + 1 : 0;
    return start > end ? ((uint64_t)start - (uint64_t)end - 1) / (0 - (uint64_t)step) + 1 : 0;
}

static double range_count(const Node *node, Prim *start, Prim *limit, Prim *delta) {
    Tensor from = known_value(node, start), to = known_value(node, limit), by = known_value(node, delta);
    double step = element_real(by.dtype, by.data, 0);
    if (step == 0)
        fail(STATUS_BAD_INPUT, "\"delta\" is 0");
    if (dtype_is_float(start->dtype)) {
        double span = element_real(F64, to.data, 0) - element_real(F64, from.data, 0);
        return ceil((start->dtype == F64 ? span : (float)span) / step);
    }
    return (double)steps_before(element_integer(from.dtype, from.data, 0),
                                element_integer(to.dtype, to.data, 0), element_integer(by.dtype, by.data, 0));
}

static Prim *lower_range(Node *node) {
    Prim *start = operand_scalar(node, 0, "start"), *limit = operand_scalar(node, 1, "limit");
    Prim *delta = operand_scalar(node, 2, "delta");
    if (limit->dtype != start->dtype || delta->dtype != start->dtype)
        fail(STATUS_BAD_INPUT, "\"start\", \"limit\" and \"delta\" must have one dtype");
    double count = range_count(node, start, limit, delta);
    if (!(count <= (double)MAX_ELEMENTS))
        fail(STATUS_BAD_INPUT, "the range is endless, or too long");
    DType working = start->dtype == F16 ? F32 : start->dtype;
    Prim *steps =
        cast(node, build_iota(node->graph, working == I32 ? I32 : I64, (int64_t)fmax(count, 0)), working);
    Prim *values = binary(node, OP_ADD, binary(node, OP_MUL, steps, cast(node, delta, working)),
                          cast(node, start, working));
    return cast(node, values, start->dtype);
}

/* ---- Telling shapes */

/* A bound of a slice: negative ones count from the end, and all are held within [low, high]. */
static int64_t slice_bound(int64_t bound, int64_t extent, int64_t low, int64_t high) {
    return clamp64(bound < 0 ? bound + extent : bound, low, high);
}

static Prim *lower_shape(Node *node) {
    const Shape *shape = &node->inputs[0]->shape;
    int64_t start = slice_bound(attr_integer(node, "start", 0), shape->rank, 0, shape->rank);
    int64_t end = slice_bound(attr_integer(node, "end", shape->rank), shape->rank, start, shape->rank);
    return integer_vector(node, shape->dims + start, (int)(end - start));
}

static Prim *lower_size(Node *node) {
    return build_integer(node->graph, I64, node->inputs[0]->count);
}

/* ---- Keeping the order of elements */

static Prim *lower_identity(Node *node) {
    return node->inputs[0];
}

static Prim *lower_reshape(Node *node) {
    Prim *x = node->inputs[0];
    Shape asked = operand_shape(node, 1), shape = asked;
    int inferred = -1;
    bool fits = true;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (asked.dims[axis] == 0 && !attr_integer(node, "allowzero", 0)) {
            fits &= axis < x->shape.rank;
            shape.dims[axis] = fits ? x->shape.dims[axis] : 1;
        } else if (asked.dims[axis] < 0) {
            fits &= asked.dims[axis] == -1 && inferred < 0;
            inferred = axis;
            shape.dims[axis] = 1;
        }
    }
    int64_t rest = shape_count(&shape);
    if (inferred >= 0 && rest)
        shape.dims[inferred] = x->count / rest;
    if (!fits || (inferred >= 0 && !rest) || shape_count(&shape) != x->count)
        fail(STATUS_BAD_INPUT, "cannot reshape %s to %s", operand_label(node, 0),
             shape_text(node->scratch, &asked));
    return reshape(node, x, shape);
}

static Prim *lower_flatten(Node *node) {
    const Shape *shape = &node->inputs[0]->shape;
    int axis = attr_integer(node, "axis", 1) == shape->rank ? shape->rank : attr_axis(node, 1);
    return reshape(node, node->inputs[0],
                   (Shape){2, {shape_span(shape, 0, axis), shape_span(shape, axis, shape->rank - axis)}});
}

static Prim *lower_squeeze(Node *node) {
    const Shape *shape = &node->inputs[0]->shape;
    uint32_t axes = checked_axes(operand_integers(node, 1, "axes"), shape->rank), single = 0;
    for (int axis = 0; axis < shape->rank; axis++)
        single |= shape->dims[axis] == 1 ? 1U << axis : 0;
    if (axes & ~single)
        fail(STATUS_BAD_INPUT, "\"axes\" names an axis of %s whose extent is not 1", operand_label(node, 0));
    return reshape(node, node->inputs[0], shape_without(shape, axes ? axes : single));
}

static Prim *lower_unsqueeze(Node *node) {
    Prim *x = node->inputs[0];
    Integers axes = operand_integers(node, 1, "axes");
    if (!axes.items)
        fail(STATUS_BAD_INPUT, "\"axes\" is missing");
    Shape shape = x->shape;
    for (int i = 0; i < axes.count; i++)
        shape_append(&shape, 1);
    uint32_t added = checked_axes(axes, shape.rank);
    for (int axis = 0, next = 0; axis < shape.rank; axis++)
        shape.dims[axis] = added >> axis & 1 ? 1 : x->shape.dims[next++];
    return reshape(node, x, shape);
}

/* ---- Moving and repeating them */

static Prim *lower_transpose(Node *node) {
    int rank = node->inputs[0]->shape.rank, perm[MAX_RANK] = {0};
    Integers given = attr_integers(node, "perm");
    if (given.items)
        expect_count("perm", given.count, rank);
    for (int axis = 0; axis < rank; axis++)
        perm[axis] = given.items ? checked_axis(given.items[axis], rank) : rank - 1 - axis;
    return build_permute(node->graph, node->inputs[0], perm);
}

static Prim *lower_expand(Node *node) {
    Shape asked = operand_shape(node, 1),
          shape = broadcast_shapes(node->scratch, &node->inputs[0]->shape, &asked);
    return build_broadcast(node->graph, node->inputs[0], &shape);
}

static Prim *lower_tile(Node *node) {
    Prim *x = node->inputs[0];
    Integers repeats = operand_integers(node, 1, "repeats");
    expect_count("repeats", repeats.count, x->shape.rank);
    Shape single = {0}, repeated = {0}, merged = {0};
    for (int axis = 0; axis < x->shape.rank; axis++) {
        if (repeats.items[axis] != 1) {
            shape_append(&single, 1);
            shape_append(&repeated, repeats.items[axis]);
        }
        shape_append(&single, x->shape.dims[axis]);
        shape_append(&repeated, x->shape.dims[axis]);
        shape_append(&merged, extent_product(repeats.items[axis], x->shape.dims[axis]));
    }
    return reshape(node, build_broadcast(node->graph, reshape(node, x, single), &repeated), merged);
}

/* The side of a block, for an operand of [N, C, H, W]. */
static int64_t read_block_size(const Node *node, bool from_depth) {
    expect_rank(node, 0, 4, 4);
    const int64_t *dims = node->inputs[0]->shape.dims;
    int64_t side = attr_integer(node, "blocksize", 1);
    if (side < 1 || (from_depth ? dims[1] % extent_product(side, side) : dims[2] % side || dims[3] % side))
        fail(STATUS_BAD_INPUT, "%s does not divide into blocks of %" PRId64, operand_label(node, 0), side);
    return side;
}

static Prim *lower_depth_to_space(Node *node) {
    int64_t side = read_block_size(node, true);
    const int64_t *dims = node->inputs[0]->shape.dims;
    int64_t channels = dims[1] / (side * side);
    bool channels_first = attr_is(node, "mode", "CRD");
    Shape split = channels_first ? (Shape){6, {dims[0], channels, side, side, dims[2], dims[3]}}
                                 : (Shape){6, {dims[0], side, side, channels, dims[2], dims[3]}};
    Prim *moved = build_permute(node->graph, reshape(node, node->inputs[0], split),
                                channels_first ? (int[]){0, 1, 4, 2, 5, 3} : (int[]){0, 3, 4, 1, 5, 2});
    return reshape(node, moved, (Shape){4, {dims[0], channels, dims[2] * side, dims[3] * side}});
}

static Prim *lower_space_to_depth(Node *node) {
    int64_t side = read_block_size(node, false);
    const int64_t *dims = node->inputs[0]->shape.dims;
    int64_t height = dims[2] / side, width = dims[3] / side;
    Prim *split = reshape(node, node->inputs[0], (Shape){6, {dims[0], dims[1], height, side, width, side}});
    Prim *moved =
        build_permute(node->graph, split,
                      attr_is(node, "mode", "CRD") ? (int[]){0, 1, 3, 5, 2, 4} : (int[]){0, 3, 5, 1, 2, 4});
    return reshape(node, moved, (Shape){4, {dims[0], dims[1] * side * side, height, width}});
}

/* ---- Joining and cutting */

static Prim *lower_concat(Node *node) {
    return build_concat(node->graph, node->inputs, node->input_count, attr_axis(node, 0));
}

static Prim *lower_split(Node *node) {
    Prim *x = node->inputs[0];
    int axis = attr_axis(node, 0), parts = node->output_count;
    int64_t extent = x->shape.dims[axis], start = 0;
    Integers sizes = operand_integers(node, 1, "split");
    if (sizes.count)
        expect_count("split", sizes.count, parts);
    if (attr_integer(node, "num_outputs", parts) != parts)
        fail(STATUS_BAD_INPUT, "attribute \"num_outputs\" must be %d, the number of outputs", parts);
    bool fits = sizes.count || node->opset >= 18 || extent % parts == 0;
    for (int i = 0; fits && i < parts; i++) {
        int64_t size = sizes.count ? sizes.items[i] : min64(ceil_div(extent, parts), extent - start);
        fits = size >= 0 && size <= extent - start;
        if (fits) {
            node->outputs[i] = build_slice_axis(node->graph, x, axis, start, size);
            start += size;
        }
    }
    if (!fits || start != extent)
        fail(STATUS_BAD_INPUT, "the %d parts do not add up to axis %d of %s", parts, axis,
             operand_label(node, 0));
    return node->outputs[0];
}

static Prim *lower_slice(Node *node) {
    Prim *x = node->inputs[0];
    Integers starts = operand_integers(node, 1, "starts"), ends = operand_integers(node, 2, "ends");
    Integers axes = operand_integers(node, 3, "axes"), steps = operand_integers(node, 4, "steps");
    if (!starts.items)
        fail(STATUS_BAD_INPUT, "\"starts\" is missing");
    expect_count("ends", ends.count, starts.count);
    expect_count("axes", axes.items ? axes.count : starts.count, starts.count);
    expect_count("steps", steps.items ? steps.count : starts.count, starts.count);
    checked_axes(axes, x->shape.rank);
    Shape shape = x->shape;
    int64_t start[MAX_RANK] = {0}, step[MAX_RANK];
    for (int axis = 0; axis < MAX_RANK; axis++)
        step[axis] = 1;
    for (int i = 0; i < starts.count; i++) {
        int axis = checked_axis(axes.items ? axes.items[i] : i, shape.rank);
        step[axis] = steps.items ? steps.items[i] : 1;
        if (step[axis] == 0)
            fail(STATUS_BAD_INPUT, "the step along axis %d is 0", axis);
        int64_t extent = shape.dims[axis], back = step[axis] < 0;
        start[axis] = slice_bound(starts.items[i], extent, 0, extent - back);
        int64_t end = slice_bound(ends.items[i], extent, -back, extent - back);
        shape.dims[axis] = (int64_t)steps_before(start[axis], end, step[axis]);
    }
    return build_slice(node->graph, x, &shape, start, step);
}

#define BLOCKS "blocksize!:int mode:DCR|CRD"

static const Operator rows[] = {
    {"Concat", lower_concat, 1, MANY, ANY_DTYPE, .attributes = "axis!:int"},
    {"Constant", lower_constant, 0, 0, ANY_DTYPE,
     .attributes = "value:tensor value_float:real value_floats:reals value_int:int value_ints:ints"},
    {"ConstantOfShape", lower_constant_of_shape, 1, 1, 1 << I64 | 1 << I32, "value:tensor",
     .read = OPERAND(0)},
    {"DepthToSpace", lower_depth_to_space, 1, 1, ANY_DTYPE, .attributes = BLOCKS},
    {"Expand", lower_expand, 2, 2, ANY_DTYPE, .read = OPERAND(1)},
    {"Flatten", lower_flatten, 1, 1, ANY_DTYPE, .attributes = "axis:int"},
    {"Identity", lower_identity, 1, 1, .dtypes = ANY_DTYPE},
    {"Range", lower_range, 3, 3, FLOATS | 1 << I64 | 1 << I32, "stash_type:1",
     .read = OPERAND(0) | OPERAND(1) | OPERAND(2)},
    {"Reshape", lower_reshape, 2, 2, ANY_DTYPE, "allowzero:flag", .read = OPERAND(1)},
    {"Shape", lower_shape, 1, 1, ANY_DTYPE, "start:int end:int", .unread = OPERAND(0)},
    {"Size", lower_size, 1, 1, ANY_DTYPE, .unread = OPERAND(0)},
    {"Slice", lower_slice, 1, 5, ANY_DTYPE, "starts:ints ends:ints axes:ints",
     .read = OPERAND(1) | OPERAND(2) | OPERAND(3) | OPERAND(4)},
    {"SpaceToDepth", lower_space_to_depth, 1, 1, ANY_DTYPE, .attributes = BLOCKS},
    {"Split", lower_split, 1, 2, ANY_DTYPE, "axis:int split:ints num_outputs:int", .results = MANY,
     .read = OPERAND(1)},
    {"Squeeze", lower_squeeze, 1, 2, ANY_DTYPE, "axes:ints", .read = OPERAND(1)},
    {"Tile", lower_tile, 2, 2, ANY_DTYPE, .read = OPERAND(1)},
    {"Transpose", lower_transpose, 1, 1, ANY_DTYPE, .attributes = "perm:ints"},
    {"Unsqueeze", lower_unsqueeze, 1, 2, ANY_DTYPE, "axes:ints", .read = OPERAND(1)},
};

const OperatorFamily shape_operators = {"Shapes", rows, COUNT_OF(rows)};
