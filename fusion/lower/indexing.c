/* Operators that pick elements by position. */
#include "fusion/lower/indexing.h"

#include <inttypes.h>

#include "base/integers.h"
#include "fusion/lower/compose.h"

Prim *operand_indices(const Node *node, int index) {
    Prim *indices = node->inputs[index];
    if (indices->dtype != I64 && indices->dtype != I32)
        fail(STATUS_BAD_INPUT, "indices must be i32 or i64, but %s is %s", operand_label(node, index),
             dtype_name(indices->dtype));
    return indices;
}

/* Indices that were checked while lowering. Each is `origin` plus its item, and lies within the axis. */
typedef struct Inspected {
    const int64_t *items; /* NULL if the indices are left to the run. */
    Extent origin;        /* It is not 0 only where they count from the end of a symbolic extent. */
} Inspected;

static void require_index(int64_t index, Extent extent) {
    if (!extent_test_lt(fixed(index < 0 ? -(index + 1) : index), extent))
        fail(STATUS_BAD_INPUT, "index %" PRId64 " is out of range for an axis of %" PRId64 " elements", index,
             extent_now(extent));
}

static Inspected inspect(Node *node, Prim *indices, Extent extent) {
    if (!is_inspectable(indices))
        return (Inspected){0};
    Tensor value = known_value(node, indices);
    int64_t count = indices->count.constant, least = INT64_MAX, greatest = INT64_MIN;
    int64_t *items = NEW_N(node->scratch, int64_t, count);
    for (int64_t i = 0; i < count; i++) {
        items[i] = element_integer(value.dtype, value.data, i);
        least = min64(least, items[i]);
        greatest = max64(greatest, items[i]);
    }
    if (count) {
        require_index(greatest, extent);
        require_index(least, extent);
    }
    bool from_end = !extent_is_fixed(extent) && least < 0;
    if (from_end && greatest >= 0)
        return (Inspected){0};
    for (int64_t i = 0; i < count; i++)
        items[i] += items[i] >= 0 ? 0 : from_end ? -least : extent.constant;
    return (Inspected){items, from_end ? extent_affine(extent, 1, least) : fixed(0)};
}

/* The first of indices that depend on shapes and count up by one: a lone extent, or a Range. Returns false
 * for others. */
static bool find_run_start(Node *node, const Prim *indices, Extent *start) {
    if (!indices->is_shape_only || !depends_on_symbols(node->shape_values, indices))
        return false;
    const Extent *lone =
        extent_is(indices->count, 1) ? shape_values_prove(node->shape_values, node->scratch, indices) : NULL;
    *start = lone ? *lone : fixed(0);
    if (lone)
        return extent_is_small(*lone) && extent_always_le(fixed(0), *lone);
    return (indices->kind == PRIM_RESHAPE ? indices->inputs[0] : indices)->kind == PRIM_IOTA;
}

static Prim *take_flat(Node *node, Prim *x, int axis, Prim *indices) {
    Extent extent = x->shape.dims[axis], start;
    if (find_run_start(node, indices, &start) && extent_test_le(extent_add(start, indices->count), extent))
        return build_slice_axis(node->graph, x, axis, start, indices->count);
    Inspected known = inspect(node, indices, extent);
    if (!known.items)
        return compose_take(node, x, axis, indices, true);
    x = build_slice_axis(node->graph, x, axis, known.origin, extent_sub(extent, known.origin));
    return compose_take_known(node, x, axis, known.items, indices->count.constant);
}

/* Each of `indices` picks a slice along the axis, which the axes of `indices` replace. */
static Prim *take(Node *node, Prim *x, int axis, Prim *indices) {
    Extents shape = {0};
    shape_extend(&shape, &x->shape, 0, axis);
    shape_extend(&shape, &indices->shape, 0, indices->shape.rank);
    shape_extend(&shape, &x->shape, axis + 1, x->shape.rank);
    return reshape(node, take_flat(node, x, axis, indices), shape);
}

static Prim *lower_gather(Node *node) {
    return take(node, node->inputs[0], attr_axis(node, 0), operand_indices(node, 1));
}

Prim *cut_to_indices(Node *node, int axis) {
    Prim *x = node->inputs[0], *indices = operand_indices(node, 1);
    expect_rank(node, 1, x->shape.rank, x->shape.rank);
    for (int i = 0; i < x->shape.rank; i++) {
        if (i == axis)
            continue;
        if (!extent_test_le(indices->shape.dims[i], x->shape.dims[i]))
            fail(STATUS_BAD_INPUT, "%s is larger than %s along axis %d", operand_label(node, 1),
                 operand_label(node, 0), i);
        x = build_slice_axis(node->graph, x, i, fixed(0), indices->shape.dims[i]);
    }
    return x;
}

static Prim *lower_gather_elements(Node *node) {
    int axis = attr_axis(node, 0);
    Prim *x = cut_to_indices(node, axis), *indices = node->inputs[1];
    Inspected known = inspect(node, indices, x->shape.dims[axis]);
    bool is_table = known.items && extent_is(known.origin, 0);
    return build_gather(node->graph, x,
                        is_table ? intern_constant(node->graph, I64, &indices->shape, known.items) : indices,
                        axis, !is_table);
}

Prim *merged_indices(Node *node, Prim *tuples, const Extents *shape, int first) {
    int last = tuples->shape.rank - 1, length = (int)extent_number(tuples->shape.dims[last]);
    if (length == 1)
        return tuples;
    tuples = cast(node, tuples, I64);
    Prim *merged = NULL, *valid = NULL;
    for (int i = 0; i < length; i++) {
        Extent extent = shape->dims[first + i];
        Prim *part = build_slice_axis(node->graph, tuples, last, fixed(i), fixed(1));
        part =
            choose(node, with_number(node, OP_LESS, part, 0), with_extent(node, OP_ADD, part, extent), part);
        Prim *inside = binary(node, OP_AND, binary(node, OP_LESS_EQUAL, number(node, part, 0), part),
                              with_extent(node, OP_LESS, part, extent));
        valid = valid ? binary(node, OP_AND, valid, inside) : inside;
        merged = merged ? binary(node, OP_ADD, times_extent(node, merged, extent), part) : part;
    }
    return choose(node, valid, merged, compose_extent(node, I64, extents_span(shape, first, length)));
}

static Prim *lower_gather_nd(Node *node) {
    expect_rank(node, 1, 1, MAX_USER_RANK);
    Prim *x = node->inputs[0], *tuples = operand_indices(node, 1);
    int last = tuples->shape.rank - 1;
    int64_t asked = attr_integer(node, "batch_dims", 0), length = extent_pin(tuples->shape.dims[last]);
    bool fits = asked >= 0 && asked <= last && length >= 1 && asked + length <= x->shape.rank;
    for (int axis = 0; fits && axis < asked; axis++)
        fits = extent_test_equal(x->shape.dims[axis], tuples->shape.dims[axis]);
    if (!fits)
        fail(STATUS_BAD_INPUT, "%s does not index %s with \"batch_dims\" %" PRId64, operand_label(node, 1),
             operand_label(node, 0), asked);
    int batch = (int)asked, rest = batch + (int)length;
    Extents result = shape_without(&tuples->shape, 1U << last);
    shape_extend(&result, &x->shape, rest, x->shape.rank);
    Extents flat = {3,
                    {extents_span(&x->shape, 0, batch), extents_span(&x->shape, batch, rest - batch),
                     extents_span(&x->shape, rest, x->shape.rank - rest)}};
    Extents picked = shape_with(flat, 1, extents_span(&tuples->shape, batch, last - batch));
    Prim *indices =
        reshape(node, merged_indices(node, tuples, &x->shape, batch), shape_with(picked, 2, fixed(1)));
    x = reshape(node, x, flat);
    if (extent_is(flat.dims[0], 1))
        return reshape(node, take(node, x, 1, indices), result);
    return reshape(
        node, build_gather(node->graph, x, build_broadcast(node->graph, indices, &picked), 1, true), result);
}

/* Where positions that may be outside [0, extent) take their elements from. */
static Prim *pad_sources(Node *node, Prim *positions, Extent extent) {
    Extent last = extent_affine(extent, 1, -1);
    if (attr_is(node, "mode", "edge"))
        return with_extent(node, OP_MIN, with_number(node, OP_MAX, positions, 0), last);
    if (attr_is(node, "mode", "wrap")) {
        Prim *above_zero = with_extent(node, OP_ADD, with_extent(node, OP_REM, positions, extent), extent);
        return with_extent(node, OP_REM, above_zero, extent);
    }
    /* With one element the period is 0, and OP_REM then gives 0. */
    Prim *phase = with_extent(node, OP_REM, unary(node, OP_ABS, positions), extent_affine(last, 2, 0));
    return binary(node, OP_SUB, compose_extent(node, phase->dtype, last),
                  unary(node, OP_ABS, with_extent(node, OP_SUB, phase, last)));
}

static Prim *pad_from_itself(Node *node, Prim *x, int axis, Extent before, Extent after) {
    Prim *zero = number(node, x, 0);
    Extent count = compose_pad_axis(node, x, axis, before, after, zero)->shape.dims[axis];
    x = compose_pad_axis(node, x, axis, guarded_min(before, fixed(0)), guarded_min(after, fixed(0)), zero);
    Extent extent = x->shape.dims[axis];
    if (extent_same(count, extent))
        return x;
    if (extent_is(extent, 0))
        fail(STATUS_BAD_INPUT, "axis %d has no elements to pad with", axis);
    Prim *positions = build_iota(node->graph, index_dtype(extent_affine(count, 2, 0)), count);
    positions = with_extent(node, OP_SUB, positions, guarded_max(before, fixed(0)));
    return compose_take_computed(node, x, axis, pad_sources(node, positions, extent));
}

static Prim *lower_pad(Node *node) {
    Prim *x = node->inputs[0];
    ExtentList pads = operand_extents(node, 1, "pads");
    Integers axes = operand_integers(node, 3, "axes");
    int count = axes.items ? axes.count : x->shape.rank;
    checked_axes(axes, x->shape.rank);
    expect_count("pads", pads.count, 2 * count);
    Extent before[MAX_RANK] = {{0}}, after[MAX_RANK] = {{0}};
    for (int i = 0; i < count; i++) {
        int axis = axes.items ? checked_axis(axes.items[i], x->shape.rank) : i;
        before[axis] = pads.items[i];
        after[axis] = pads.items[count + i];
    }
    if (!attr_find(node->source, "mode") || attr_is(node, "mode", "constant")) {
        Prim *fill =
            node->inputs[2] && prim_is_empty(node->inputs[2]) ? NULL : operand_scalar(node, 2, "value");
        return build_pad(node->graph, x, before, after, fill ? fill : number(node, x, 0));
    }
    for (int axis = 0; axis < x->shape.rank; axis++)
        x = pad_from_itself(node, x, axis, before[axis], after[axis]);
    return x;
}

static Prim *lower_center_crop_pad(Node *node) {
    Prim *x = node->inputs[0];
    ExtentList asked = operand_extents(node, 1, "shape");
    Integers axes = attr_integers(node, "axes");
    checked_axes(axes, x->shape.rank);
    expect_count("shape", asked.count, axes.items ? axes.count : x->shape.rank);
    for (int i = 0; i < asked.count; i++) {
        int axis = axes.items ? checked_axis(axes.items[i], x->shape.rank) : i;
        Extent added = extent_sub(asked.items[i], x->shape.dims[axis]);
        Extent before =
            extent_test_le(fixed(0), added) ? extent_div(added, fixed(2)) : extent_ceil_div(added, fixed(2));
        x = compose_pad_axis(node, x, axis, before, extent_sub(added, before), number(node, x, 0));
    }
    return x;
}

static Prim *lower_reverse_sequence(Node *node) {
    expect_rank(node, 0, 2, MAX_USER_RANK);
    Prim *x = node->inputs[0];
    int time = (int)attr_integer(node, "time_axis", 0);
    if (attr_integer(node, "batch_axis", 1) == time)
        fail(STATUS_BAD_INPUT, "\"batch_axis\" and \"time_axis\" must differ");
    expect_shape(node, 1, &(Extents){1, {x->shape.dims[1 - time]}});
    Prim *lengths = compose_along(node, operand_indices(node, 1), 1 - time, x->shape.rank);
    Prim *step = compose_range(node, lengths->dtype, x->shape.dims[time], time, x->shape.rank);
    Prim *source = choose(node, binary(node, OP_LESS, step, lengths),
                          binary(node, OP_SUB, plus(node, lengths, -1), step), step);
    return build_gather(node->graph, x, build_broadcast(node->graph, source, &x->shape), time, true);
}

static Prim *lower_one_hot(Node *node) {
    Prim *indices = cast(node, node->inputs[0], I64);
    node->inputs[1] = cast(node, node->inputs[1], I64);
    ExtentList depth = operand_extents(node, 1, "depth");
    expect_count("depth", depth.count, 1);
    expect_shape(node, 2, &(Extents){1, {fixed(2)}});
    int axis = checked_axis(attr_integer(node, "axis", -1), indices->shape.rank + 1);
    Extents shape = {0};
    shape_extend(&shape, &indices->shape, 0, axis);
    shape_append(&shape, fixed(1));
    shape_extend(&shape, &indices->shape, axis, indices->shape.rank);
    indices = choose(node, with_number(node, OP_LESS, indices, 0),
                     with_extent(node, OP_ADD, indices, depth.items[0]), indices);
    Prim *is_on = binary(node, OP_EQUAL, reshape(node, indices, shape),
                         compose_range(node, I64, depth.items[0], axis, shape.rank));
    return choose(node, is_on, slice_at(node, node->inputs[2], 0, 1), slice_at(node, node->inputs[2], 0, 0));
}

/* Column less row, over the last two axes of the first operand. */
static Prim *diagonals(Node *node) {
    const Extents *shape = &node->inputs[0]->shape;
    return binary(node, OP_SUB, compose_range(node, I64, shape->dims[shape->rank - 1], 1, 2),
                  compose_range(node, I64, shape->dims[shape->rank - 2], 0, 2));
}

static Prim *lower_eye_like(Node *node) {
    expect_rank(node, 0, 2, 2);
    Prim *is_one =
        binary(node, OP_EQUAL, diagonals(node), build_integer(node->graph, I64, attr_integer(node, "k", 0)));
    return cast(node, is_one, attr_dtype(node, "dtype", node->inputs[0]->dtype));
}

static Prim *lower_trilu(Node *node) {
    expect_rank(node, 0, 2, MAX_USER_RANK);
    Prim *x = node->inputs[0], *k = operand_scalar(node, 1, "k");
    Prim *diagonal = diagonals(node);
    k = k ? cast(node, k, I64) : number(node, diagonal, 0);
    Prim *kept = attr_integer(node, "upper", 1) ? binary(node, OP_LESS_EQUAL, k, diagonal)
                                                : binary(node, OP_LESS_EQUAL, diagonal, k);
    return choose(node, kept, x, number(node, x, 0));
}

static const Operator rows[] = {
    {"CenterCropPad", lower_center_crop_pad, 2, 2, ANY_DTYPE, "axes:ints", .read = OPERAND(1)},
    {"EyeLike", lower_eye_like, 1, 1, ANY_DTYPE, "dtype:dtype k:int", .unread = OPERAND(0)},
    {"Gather", lower_gather, 2, 2, ANY_DTYPE, .attributes = "axis:int"},
    {"GatherElements", lower_gather_elements, 2, 2, ANY_DTYPE, .attributes = "axis:int"},
    {"GatherND", lower_gather_nd, 2, 2, ANY_DTYPE, .attributes = "batch_dims:int"},
    {"OneHot", lower_one_hot, 3, 3, NUMBERS, "axis:int", .read = OPERAND(1)},
    {"Pad", lower_pad, 1, 4, ANY_DTYPE, "mode:constant|reflect|edge|wrap pads:ints value:real",
     .read = OPERAND(1) | OPERAND(3)},
    {"ReverseSequence", lower_reverse_sequence, 2, 2, ANY_DTYPE,
     .attributes = "batch_axis:flag time_axis:flag"},
    {"Trilu", lower_trilu, 1, 2, ANY_DTYPE, .attributes = "upper:flag"},
};

const OperatorGroup indexing_operators = {"Indexing", rows, COUNT_OF(rows)};
