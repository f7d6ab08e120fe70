/* Operators that make tensors, tell their shapes, or rearrange them whole. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/integers.h"
#include "fusion/lower/compose.h"

/* ---- Making tensors */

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

static Extents operand_shape(const Node *node, int index) {
    ExtentList extents = operand_extents(node, index, "shape");
    if (extents.count > MAX_USER_RANK)
        fail(STATUS_UNSUPPORTED, "the result has %d axes, and the limit is %d", extents.count, MAX_USER_RANK);
    Extents shape = {0};
    for (int i = 0; i < extents.count; i++)
        shape_append(&shape, extents.items[i]);
    return shape;
}

static Prim *lower_constant_of_shape(Node *node) {
    const Attr *attr = attr_find(node->source, "value");
    Prim *value = attr ? build_weight(node->graph, attr->tensor) : build_real(node->graph, F32, 0);
    if (!extent_is(value->count, 1))
        fail(STATUS_BAD_INPUT, "attribute \"value\" must have one element");
    Extents shape = operand_shape(node, 0);
    return build_broadcast(node->graph, reshape(node, value, (Extents){0}), &shape);
}

/* How many of start, start + step... come before `end`. */
static uint64_t steps_before(int64_t start, int64_t end, int64_t step) {
    if (step > 0)
        return start < end ? ((uint64_t)end - (uint64_t)start - 1) / (uint64_t)step + 1 : 0;
    return start > end ? ((uint64_t)start - (uint64_t)end - 1) / (0 - (uint64_t)step) + 1 : 0;
}

/* The same for extents, which are no further apart than a shape allows. */
static Extent count_steps(Extent start, Extent end, int64_t step) {
    Extent span = step > 0 ? extent_sub(end, start) : extent_sub(start, end);
    Extent stride = fixed(llabs(clamp64(step, -LARGEST_EXTENT, LARGEST_EXTENT)));
    if (extent_test_le(span, fixed(0)))
        return fixed(0);
    return extent_always_le(span, stride) ? fixed(1) : extent_ceil_div(span, stride);
}

/* Returns false unless the bounds depend on symbols and can be followed exactly. */
static bool symbolic_range_count(const Node *node, Prim *start, Prim *limit, Prim *delta, Extent *count) {
    ShapeValues *values = node->shape_values;
    Fraction from, to, by;
    if ((!depends_on_symbols(values, start) && !depends_on_symbols(values, limit)) ||
        !shape_values_read_fraction(values, start, &from) ||
        !shape_values_read_fraction(values, limit, &to) || !shape_values_read_fraction(values, delta, &by) ||
        !extent_pin(by.numerator))
        return false;
    int64_t common =
        max64(max64(from.denominator, to.denominator), by.denominator); /* All are powers of two. */
    *count = count_steps(extent_affine(from.numerator, common / from.denominator, 0),
                         extent_affine(to.numerator, common / to.denominator, 0),
                         by.numerator.constant * (common / by.denominator));
    return true;
}

static bool is_number(const Prim *scalar, double number) {
    return scalar->kind == PRIM_CONSTANT && element_real(scalar->dtype, scalar->data, 0) == number;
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
    Extent count;
    if (!symbolic_range_count(node, start, limit, delta, &count)) {
        double length = range_count(node, start, limit, delta);
        if (!(length <= (double)MAX_ELEMENTS))
            fail(STATUS_BAD_INPUT, "the range is endless, or too long");
        count = fixed((int64_t)fmax(length, 0));
    }
    DType working = start->dtype == F16 || start->dtype == BF16 ? F32 : start->dtype;
    Prim *steps = cast(node, build_iota(node->graph, working == I32 ? I32 : I64, count), working);
    if (!extent_is_fixed(count) && is_number(start, 0) && is_number(delta, 1))
        return cast(node, steps, start->dtype); /* Gather takes a bare iota as a slice. */
    Prim *values = binary(node, OP_ADD, binary(node, OP_MUL, steps, cast(node, delta, working)),
                          cast(node, start, working));
    return cast(node, values, start->dtype);
}

/* ---- Telling shapes */

/* A bound of a slice: negative ones count from the end, and all are held within [low, high]. */
static Extent slice_bound(Extent bound, Extent extent, Extent low, Extent high) {
    if (extent_is_fixed(bound))
        bound = fixed(clamp64(bound.constant, -MAX_ELEMENTS - 1, MAX_ELEMENTS));
    if (extent_test_lt(bound, fixed(0)))
        bound = extent_add(bound, extent);
    return guarded_min(guarded_max(bound, low), high);
}

static Prim *lower_shape(Node *node) {
    const Extents *shape = &node->inputs[0]->shape;
    Extent rank = fixed(shape->rank);
    Extent start = slice_bound(fixed(attr_integer(node, "start", 0)), rank, fixed(0), rank);
    Extent end = slice_bound(fixed(attr_integer(node, "end", shape->rank)), rank, start, rank);
    return compose_extents(node, I64, &(Extents){1, {extent_sub(end, start)}}, shape->dims + start.constant);
}

static Prim *lower_size(Node *node) {
    return build_extent(node->graph, node->inputs[0]->count);
}

/* ---- Keeping the order of elements */

static Prim *lower_identity(Node *node) {
    return node->inputs[0];
}

/* Where an axis of h is asked to become h / k and k, guards that k divides h. The counts then have one form,
 * which a guard on their products could not give them. */
static void guard_split_axes(const Extents *from, const Extents *to) {
    for (const Extent *whole = from->dims; whole < from->dims + from->rank; whole++) {
        for (int axis = 0; axis + 1 < to->rank && !extent_is_fixed(*whole); axis++) {
            Extent outer = to->dims[axis], inner = to->dims[axis + 1];
            Extent parts = extent_is_fixed(inner) ? inner : outer,
                   size = extent_is_fixed(inner) ? outer : inner;
            if (extent_is_fixed(parts) && parts.constant > 1 && extent_same(size, extent_div(*whole, parts)))
                extent_test_equal(*whole, extent_mul(size, parts));
        }
    }
}

static Prim *lower_reshape(Node *node) {
    Prim *x = node->inputs[0];
    Extents asked = operand_shape(node, 1), shape = asked;
    int inferred = -1;
    bool fits = true;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (extent_test_le(fixed(1), asked.dims[axis]))
            continue;
        int64_t code = extent_pin(asked.dims[axis]);
        if (code == 0 && !attr_integer(node, "allowzero", 0)) {
            fits &= axis < x->shape.rank;
            shape.dims[axis] = fits ? x->shape.dims[axis] : fixed(1);
        } else if (code < 0) {
            fits &= code == -1 && inferred < 0;
            inferred = axis;
            shape.dims[axis] = fixed(1);
        }
    }
    Extent rest = extents_count(&shape);
    if (!extent_divides(rest, x->count, NULL))
        guard_split_axes(&x->shape, &shape);
    fits &= inferred < 0 || !extent_is(rest, 0);
    if (fits && inferred >= 0)
        shape.dims[inferred] = extent_exact_div(x->count, rest);
    if (!fits || !extent_test_equal(extents_count(&shape), x->count))
        fail(STATUS_BAD_INPUT, "cannot reshape %s to %s", operand_label(node, 0),
             extents_now_text(node->scratch, &asked));
    return reshape(node, x, shape);
}

static Prim *lower_flatten(Node *node) {
    const Extents *shape = &node->inputs[0]->shape;
    int axis = attr_integer(node, "axis", 1) == shape->rank ? shape->rank : attr_axis(node, 1);
    return reshape(
        node, node->inputs[0],
        (Extents){2, {extents_span(shape, 0, axis), extents_span(shape, axis, shape->rank - axis)}});
}

static Prim *lower_squeeze(Node *node) {
    const Extents *shape = &node->inputs[0]->shape;
    uint32_t axes = checked_axes(operand_integers(node, 1, "axes"), shape->rank), single = 0;
    for (int axis = 0; axis < shape->rank; axis++)
        if ((!axes || axes >> axis & 1) && extent_test_equal(shape->dims[axis], fixed(1)))
            single |= 1U << axis;
    if (axes & ~single)
        fail(STATUS_BAD_INPUT, "\"axes\" names an axis of %s whose extent is not 1", operand_label(node, 0));
    return reshape(node, node->inputs[0], shape_without(shape, axes ? axes : single));
}

static Prim *lower_unsqueeze(Node *node) {
    Prim *x = node->inputs[0];
    Integers axes = operand_integers(node, 1, "axes");
    if (!axes.items)
        fail(STATUS_BAD_INPUT, "\"axes\" is missing");
    Extents shape = x->shape;
    for (int i = 0; i < axes.count; i++)
        shape_append(&shape, fixed(1));
    uint32_t added = checked_axes(axes, shape.rank);
    for (int axis = 0, next = 0; axis < shape.rank; axis++)
        shape.dims[axis] = added >> axis & 1 ? fixed(1) : x->shape.dims[next++];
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
    Extents asked = operand_shape(node, 1),
            shape = broadcast_shapes(node->scratch, &node->inputs[0]->shape, &asked);
    return build_broadcast(node->graph, node->inputs[0], &shape);
}

static Prim *lower_tile(Node *node) {
    Prim *x = node->inputs[0];
    ExtentList repeats = operand_extents(node, 1, "repeats");
    expect_count("repeats", repeats.count, x->shape.rank);
    Extents single = {0}, repeated = {0}, merged = {0};
    for (int axis = 0; axis < x->shape.rank; axis++) {
        if (!extent_is(repeats.items[axis], 1)) {
            shape_append(&single, fixed(1));
            shape_append(&repeated, repeats.items[axis]);
        }
        shape_append(&single, x->shape.dims[axis]);
        shape_append(&repeated, x->shape.dims[axis]);
        shape_append(&merged, extent_product(repeats.items[axis], x->shape.dims[axis]));
    }
    return reshape(node, build_broadcast(node->graph, reshape(node, x, single), &repeated), merged);
}

static bool is_multiple(Extent extent, Extent of) {
    return extent_test_equal(extent_mod(extent, of), fixed(0));
}

/* The side of a block, for an operand of [N, C, H, W]. */
static Extent read_block_size(const Node *node, bool from_depth) {
    expect_rank(node, 0, 4, 4);
    const Extent *dims = node->inputs[0]->shape.dims;
    Extent side = fixed(attr_integer(node, "blocksize", 1));
    if (side.constant < 1 || side.constant > MAX_ELEMENTS ||
        !(from_depth ? is_multiple(dims[1], extent_product(side, side))
                     : is_multiple(dims[2], side) && is_multiple(dims[3], side)))
        fail(STATUS_BAD_INPUT, "%s does not divide into blocks of %" PRId64, operand_label(node, 0),
             side.constant);
    return side;
}

static Prim *lower_depth_to_space(Node *node) {
    Extent side = read_block_size(node, true);
    const Extent *dims = node->inputs[0]->shape.dims;
    Extent channels = extent_div(dims[1], extent_mul(side, side));
    bool channels_first = attr_is(node, "mode", "CRD");
    Extents split = channels_first ? (Extents){6, {dims[0], channels, side, side, dims[2], dims[3]}}
                                   : (Extents){6, {dims[0], side, side, channels, dims[2], dims[3]}};
    Prim *moved = build_permute(node->graph, reshape(node, node->inputs[0], split),
                                channels_first ? (int[]){0, 1, 4, 2, 5, 3} : (int[]){0, 3, 4, 1, 5, 2});
    return reshape(node, moved,
                   (Extents){4, {dims[0], channels, extent_mul(dims[2], side), extent_mul(dims[3], side)}});
}

static Prim *lower_space_to_depth(Node *node) {
    Extent side = read_block_size(node, false);
    const Extent *dims = node->inputs[0]->shape.dims;
    Extent height = extent_div(dims[2], side), width = extent_div(dims[3], side);
    Prim *split = reshape(node, node->inputs[0], (Extents){6, {dims[0], dims[1], height, side, width, side}});
    Prim *moved =
        build_permute(node->graph, split,
                      attr_is(node, "mode", "CRD") ? (int[]){0, 1, 3, 5, 2, 4} : (int[]){0, 3, 5, 1, 2, 4});
    return reshape(node, moved,
                   (Extents){4, {dims[0], extent_mul(dims[1], extent_mul(side, side)), height, width}});
}

/* ---- Joining and cutting */

static Prim *lower_concat(Node *node) {
    return build_concat(node->graph, node->inputs, node->input_count, attr_axis(node, 0));
}

static Prim *lower_split(Node *node) {
    Prim *x = node->inputs[0];
    int axis = attr_axis(node, 0), parts = node->output_count;
    Extent extent = x->shape.dims[axis], start = fixed(0);
    ExtentList sizes = operand_extents(node, 1, "split");
    if (sizes.count)
        expect_count("split", sizes.count, parts);
    if (attr_integer(node, "num_outputs", parts) != parts)
        fail(STATUS_BAD_INPUT, "attribute \"num_outputs\" must be %d, the number of outputs", parts);
    bool fits = sizes.count || node->opset >= 18 || is_multiple(extent, fixed(parts));
    for (int i = 0; fits && i < parts; i++) {
        Extent left = extent_sub(extent, start);
        Extent size = sizes.count      ? sizes.items[i]
                      : i == parts - 1 ? left
                                       : guarded_min(extent_ceil_div(extent, fixed(parts)), left);
        fits = extent_test_le(fixed(0), size) && extent_test_le(size, left);
        if (fits) {
            node->outputs[i] = build_slice_axis(node->graph, x, axis, start, size);
            start = extent_add(start, size);
        }
    }
    if (!fits || !extent_test_equal(start, extent))
        fail(STATUS_BAD_INPUT, "the %d parts do not add up to axis %d of %s", parts, axis,
             operand_label(node, 0));
    return node->outputs[0];
}

static Prim *lower_slice(Node *node) {
    Prim *x = node->inputs[0];
    ExtentList starts = operand_extents(node, 1, "starts"), ends = operand_extents(node, 2, "ends");
    Integers axes = operand_integers(node, 3, "axes"), steps = operand_integers(node, 4, "steps");
    if (!starts.items)
        fail(STATUS_BAD_INPUT, "\"starts\" is missing");
    expect_count("ends", ends.count, starts.count);
    expect_count("axes", axes.items ? axes.count : starts.count, starts.count);
    expect_count("steps", steps.items ? steps.count : starts.count, starts.count);
    checked_axes(axes, x->shape.rank);
    Extents shape = x->shape;
    Extent start[MAX_RANK] = {{0}};
    int64_t step[MAX_RANK];
    for (int axis = 0; axis < MAX_RANK; axis++)
        step[axis] = 1;
    for (int i = 0; i < starts.count; i++) {
        int axis = checked_axis(axes.items ? axes.items[i] : i, shape.rank);
        step[axis] = steps.items ? steps.items[i] : 1;
        if (step[axis] == 0)
            fail(STATUS_BAD_INPUT, "the step along axis %d is 0", axis);
        int64_t back = step[axis] < 0;
        Extent extent = shape.dims[axis], high = extent_affine(extent, 1, -back);
        start[axis] = slice_bound(starts.items[i], extent, fixed(0), high);
        /* A count may fall on either side of a limit such as "the best 300", and must not cause a new plan.
         */
        bool is_limit = node->model->follows_count && extent_is_fixed(ends.items[i]) &&
                        ends.items[i].constant > 0 && ends.items[i].constant < 1 << 24;
        Extent end = is_limit ? extent_min(ends.items[i], high)
                              : slice_bound(ends.items[i], extent, fixed(-back), high);
        shape.dims[axis] = count_steps(start[axis], end, step[axis]);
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
    {"Identity", lower_identity, 1, 1, ANY_DTYPE, .takes_sequences = true},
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

const OperatorGroup shape_operators = {"Shapes", rows, COUNT_OF(rows)};
