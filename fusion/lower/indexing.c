/* Operators that pick elements by position. */
#include <inttypes.h>

#include "base/integers.h"
#include "fusion/lower/compose.h"

/* Up to this many known indices are checked while lowering; more are left to the run, like any others. */
enum { MAX_INSPECTED = 1 << 20 };

static Prim *read_indices(const Node *node) {
    Prim *indices = node->inputs[1];
    if (indices->dtype != I64 && indices->dtype != I32)
        fail(STATUS_BAD_INPUT, "indices must be i32 or i64, but %s is %s", operand_label(node, 1),
             dtype_name(indices->dtype));
    return indices;
}

/* The indices within [0, extent), if they are known; else NULL. */
static const int64_t *inspect(Node *node, Prim *indices, int64_t extent) {
    if (!indices->known || indices->count > MAX_INSPECTED)
        return NULL;
    Tensor value = known_value(node, indices);
    int64_t *items = NEW_N(node->scratch, int64_t, indices->count);
    for (int64_t i = 0; i < indices->count; i++) {
        int64_t index = element_integer(value.dtype, value.data, i);
        if (index < -extent || index >= extent)
            fail(STATUS_BAD_INPUT, "index %" PRId64 " is out of range for an axis of %" PRId64 " elements",
                 index, extent);
        items[i] = index < 0 ? index + extent : index;
    }
    return items;
}

/* Each of `indices` picks a slice along the axis, which the axes of `indices` replace. */
static Prim *take(Node *node, Prim *x, int axis, Prim *indices) {
    Shape shape = {0};
    shape_extend(&shape, &x->shape, 0, axis);
    shape_extend(&shape, &indices->shape, 0, indices->shape.rank);
    shape_extend(&shape, &x->shape, axis + 1, x->shape.rank);
    const int64_t *known = inspect(node, indices, x->shape.dims[axis]);
    return reshape(node,
                   known ? compose_take_known(node, x, axis, known, indices->count)
                         : compose_take(node, x, axis, indices, true),
                   shape);
}

static Prim *lower_gather(Node *node) {
    return take(node, node->inputs[0], attr_axis(node, 0), read_indices(node));
}

static Prim *lower_gather_elements(Node *node) {
    Prim *x = node->inputs[0], *indices = read_indices(node);
    int axis = attr_axis(node, 0);
    expect_rank(node, 1, x->shape.rank, x->shape.rank);
    for (int i = 0; i < x->shape.rank; i++) {
        if (i == axis)
            continue;
        if (indices->shape.dims[i] > x->shape.dims[i])
            fail(STATUS_BAD_INPUT, "%s is larger than %s along axis %d", operand_label(node, 1),
                 operand_label(node, 0), i);
        x = build_slice_axis(node->graph, x, i, 0, indices->shape.dims[i]);
    }
    const int64_t *known = inspect(node, indices, x->shape.dims[axis]);
    return build_gather(node->graph, x,
                        known ? build_constant(node->graph, I64, &indices->shape, known) : indices, axis,
                        !known);
}

/* Turns the tuples along the last axis of `tuples` into indices of the axes of `shape` from `first` on,
 * merged. A tuple with any part out of range gives an index out of range, for the gather to report. */
static Prim *merged_indices(Node *node, Prim *tuples, const Shape *shape, int first) {
    int last = tuples->shape.rank - 1, length = (int)tuples->shape.dims[last];
    if (length == 1)
        return tuples;
    tuples = cast(node, tuples, I64);
    Prim *merged = NULL, *valid = NULL;
    for (int i = 0; i < length; i++) {
        double extent = (double)shape->dims[first + i];
        Prim *part = build_slice_axis(node->graph, tuples, last, i, 1);
        part =
            choose(node, with_number(node, OP_LESS, part, 0), with_number(node, OP_ADD, part, extent), part);
        Prim *inside = binary(node, OP_AND, binary(node, OP_LESS_EQUAL, number(node, part, 0), part),
                              with_number(node, OP_LESS, part, extent));
        valid = valid ? binary(node, OP_AND, valid, inside) : inside;
        merged = merged ? binary(node, OP_ADD, times(node, merged, extent), part) : part;
    }
    return choose(node, valid, merged, number(node, tuples, (double)shape_span(shape, first, length)));
}

static Prim *lower_gather_nd(Node *node) {
    expect_rank(node, 1, 1, MAX_USER_RANK);
    Prim *x = node->inputs[0], *tuples = read_indices(node);
    int last = tuples->shape.rank - 1;
    int64_t asked = attr_integer(node, "batch_dims", 0), length = tuples->shape.dims[last];
    bool fits = asked >= 0 && asked <= last && length >= 1 && asked + length <= x->shape.rank;
    for (int axis = 0; fits && axis < asked; axis++)
        fits = x->shape.dims[axis] == tuples->shape.dims[axis];
    if (!fits)
        fail(STATUS_BAD_INPUT, "%s does not index %s with \"batch_dims\" %" PRId64, operand_label(node, 1),
             operand_label(node, 0), asked);
    int batch = (int)asked, rest = batch + (int)length;
    Shape result = shape_without(&tuples->shape, 1U << last);
    shape_extend(&result, &x->shape, rest, x->shape.rank);
    Shape flat = {3,
                  {shape_span(&x->shape, 0, batch), shape_span(&x->shape, batch, rest - batch),
                   shape_span(&x->shape, rest, x->shape.rank - rest)}};
    Shape picked = shape_with(flat, 1, shape_span(&tuples->shape, batch, last - batch));
    Prim *indices = reshape(node, merged_indices(node, tuples, &x->shape, batch), shape_with(picked, 2, 1));
    x = reshape(node, x, flat);
    if (flat.dims[0] == 1)
        return reshape(node, take(node, x, 1, indices), result);
    return reshape(
        node, build_gather(node->graph, x, build_broadcast(node->graph, indices, &picked), 1, true), result);
}

/* Where a position outside [0, extent) takes its element from. */
static int64_t pad_source(char mode, int64_t position, int64_t extent) {
    if (mode == 'e' || extent == 1)
        return clamp64(position, 0, extent - 1);
    int64_t period = mode == 'w' ? extent : 2 * (extent - 1);
    int64_t phase = position - floor_div(position, period) * period;
    return phase < extent ? phase : period - phase;
}

static Prim *pad_from_itself(Node *node, Prim *x, int axis, int64_t before, int64_t after) {
    Prim *zero = number(node, x, 0);
    int64_t count = compose_pad_axis(node, x, axis, before, after, zero)->shape.dims[axis];
    x = compose_pad_axis(node, x, axis, min64(before, 0), min64(after, 0), zero);
    int64_t extent = x->shape.dims[axis];
    if (count == extent)
        return x;
    if (extent == 0)
        fail(STATUS_BAD_INPUT, "axis %d has no elements to pad with", axis);
    char mode = attr_text(node, "mode", "")[0];
    int64_t *sources = axis_table(node, count, sizeof *sources);
    for (int64_t i = 0; i < count; i++)
        sources[i] = pad_source(mode, i - max64(before, 0), extent);
    return compose_take_known(node, x, axis, sources, count);
}

static Prim *lower_pad(Node *node) {
    Prim *x = node->inputs[0];
    Integers pads = operand_integers(node, 1, "pads"), axes = operand_integers(node, 3, "axes");
    int count = axes.items ? axes.count : x->shape.rank;
    checked_axes(axes, x->shape.rank);
    expect_count("pads", pads.count, 2 * count);
    int64_t before[MAX_RANK] = {0}, after[MAX_RANK] = {0};
    for (int i = 0; i < count; i++) {
        int axis = axes.items ? checked_axis(axes.items[i], x->shape.rank) : i;
        before[axis] = pads.items[i];
        after[axis] = pads.items[count + i];
    }
    if (!attr_find(node->source, "mode") || attr_is(node, "mode", "constant")) {
        Prim *fill = node->inputs[2] && node->inputs[2]->count == 0 ? NULL : operand_scalar(node, 2, "value");
        return build_pad(node->graph, x, before, after, fill ? fill : number(node, x, 0));
    }
    for (int axis = 0; axis < x->shape.rank; axis++)
        x = pad_from_itself(node, x, axis, before[axis], after[axis]);
    return x;
}

static Prim *lower_trilu(Node *node) {
    expect_rank(node, 0, 2, MAX_USER_RANK);
    Prim *x = node->inputs[0], *k = operand_scalar(node, 1, "k");
    Shape matrix = shape_without(&x->shape, axis_range(0, x->shape.rank - 2));
    Prim *row = cast(node, compose_positions(node, &matrix, 0), I64);
    Prim *diagonal = binary(node, OP_SUB, cast(node, compose_positions(node, &matrix, 1), I64), row);
    k = k ? cast(node, k, I64) : number(node, diagonal, 0);
    Prim *kept = attr_integer(node, "upper", 1) ? binary(node, OP_LESS_EQUAL, k, diagonal)
                                                : binary(node, OP_LESS_EQUAL, diagonal, k);
    return choose(node, kept, x, number(node, x, 0));
}

static const Operator rows[] = {
    {"Gather", lower_gather, 2, 2, ANY_DTYPE, .attributes = "axis:int"},
    {"GatherElements", lower_gather_elements, 2, 2, ANY_DTYPE, .attributes = "axis:int"},
    {"GatherND", lower_gather_nd, 2, 2, ANY_DTYPE, .attributes = "batch_dims:int"},
    {"Pad", lower_pad, 1, 4, ANY_DTYPE, "mode:constant|reflect|edge|wrap pads:ints value:real",
     .read = OPERAND(1) | OPERAND(3)},
    {"Trilu", lower_trilu, 1, 2, ANY_DTYPE, .attributes = "upper:flag"},
};

const OperatorFamily indexing_operators = {"Indexing", rows, COUNT_OF(rows)};
