/* Operators that store elements at indices. */
#include "base/integers.h"
#include "fusion/lower/compose.h"
#include "fusion/lower/indexing.h"

/* ONNX forbids a repeated index without a reduction, but other runtimes let the last win, and some exported
 * models rely on that. It takes a walk along the axis, which is slow on a GPU past this many updates. */
enum { MOST_ORDERED = 1 << 16 };

/* ---- Indices that form a slice, as exporters write x[a:b] = y */

/* The elements of a prim are `start` plus the sum of `steps` times their coordinates. */
typedef struct Progression {
    Extent start;
    int64_t steps[MAX_RANK]; /* 0 along an axis of extent 1. */
} Progression;

enum { MAX_FOLLOWED = 24, MAX_STEP = 1 << 20 };

static bool fit_progression(Node *node, Prim *prim, Progression *found) {
    const int64_t *items = known_value(node, cast(node, prim, I64)).data;
    int64_t count = prim->count.constant, strides[MAX_RANK] = {0};
    if (items[0] != (int32_t)items[0])
        return false;
    found->start = fixed(items[0]);
    for (int axis = 0; axis < prim->shape.rank; axis++) {
        strides[axis] = extents_span(&prim->shape, axis + 1, prim->shape.rank - axis - 1).constant;
        if (!extent_is(prim->shape.dims[axis], 1))
            found->steps[axis] = clamp64(items[strides[axis]], items[0], items[0] + MAX_STEP) - items[0];
    }
    for (int64_t at = 0; at < count; at++) {
        int64_t expected = items[0];
        for (int axis = 0; axis < prim->shape.rank; axis++)
            expected += at / strides[axis] % prim->shape.dims[axis].constant * found->steps[axis];
        if (items[at] != expected)
            return false;
    }
    return true;
}

/* It follows a reshape that keeps each axis with a step whole. */
static bool reshape_steps(const Prim *view, const Progression *inner, Progression *found) {
    const Extents *from = &view->inputs[0]->shape, *to = &view->shape;
    for (int axis = 0, same = 0; axis < from->rank; axis++) {
        if (!inner->steps[axis])
            continue;
        while (same < to->rank && !(extent_same(to->dims[same], from->dims[axis]) &&
                                    extent_same(extents_span(to, 0, same), extents_span(from, 0, axis))))
            same++;
        if (same == to->rank)
            return false;
        found->steps[same] = inner->steps[axis];
    }
    return true;
}

/* `budget` bounds the prims that it visits. */
static bool find_progression(Node *node, Prim *prim, Progression *found, int *budget) {
    *found = (Progression){prim->kind == PRIM_EXTENT ? prim->extent : fixed(0),
                           {prim->kind == PRIM_IOTA && !extent_is(prim->count, 1)}};
    if (prim->kind == PRIM_EXTENT || prim->kind == PRIM_IOTA)
        return true;
    if (!prim->is_shape_only || (prim->dtype != I64 && prim->dtype != I32) || --*budget < 0)
        return false;
    if (is_inspectable(prim) && prim->kind != PRIM_BROADCAST && prim->kind != PRIM_RESHAPE)
        return fit_progression(node, prim, found);
    Progression a, b;
    if (!prim->input_count || !find_progression(node, prim->inputs[0], &a, budget))
        return false;
    found->start = a.start;
    if (prim->kind == PRIM_RESHAPE)
        return reshape_steps(prim, &a, found);
    *found = a;
    bool is_map = prim->kind == PRIM_MAP, is_sum = is_map && prim->op == OP_ADD;
    if (prim->kind == PRIM_BROADCAST || (is_map && prim->op == OP_CAST && prim->dtype == I64))
        return true;
    if (!(is_sum || (is_map && prim->op == OP_MUL) ? find_progression(node, prim->inputs[1], &b, budget)
                                                   : prim->kind == PRIM_SLICE))
        return false;
    bool is_followed = extent_is_small(a.start) && (!is_map || extent_is_small(b.start));
    if (is_map && is_followed)
        found->start = is_sum ? extent_add(a.start, b.start) : extent_mul(a.start, b.start);
    for (int axis = 0; is_followed && axis < prim->shape.rank; axis++) {
        Extent factor = is_sum ? fixed(1) : is_map ? b.start : fixed(prim->slice.step[axis]);
        if (!extent_is_fixed(factor) || factor.constant < 1 || factor.constant > MAX_STEP)
            return false;
        if (!is_map)
            found->start = extent_add(found->start, extent_affine(prim->slice.start[axis], a.steps[axis], 0));
        int64_t step = a.steps[axis] * factor.constant + (is_sum ? b.steps[axis] : 0);
        found->steps[axis] = extent_is(prim->shape.dims[axis], 1) ? 0 : step;
        is_followed = step <= MAX_STEP && (is_sum || !is_map || !b.steps[axis]);
    }
    return is_followed;
}

/* Along each axis of the base. */
typedef struct Region {
    Extents shape;
    Extent start[MAX_RANK];
    int64_t step[MAX_RANK];
} Region;

/* Fits an axis of the region to these indices. Returns the one axis that they step along, their rank if they
 * are all the same, or -1 if they form no slice within the base. */
static int fit_axis(Node *node, Prim *indices, int axis, Region *region) {
    Progression found;
    int along = indices->shape.rank;
    if (!find_progression(node, indices, &found, &(int){MAX_FOLLOWED}))
        return -1;
    for (int i = 0; i < indices->shape.rank; i++)
        along = !found.steps[i] ? along : along == indices->shape.rank ? i : -1;
    if (along < 0)
        return -1;
    Extent extent = node->inputs[0]->shape.dims[axis];
    Extent count = region->shape.dims[axis] =
        along < indices->shape.rank ? indices->shape.dims[along] : fixed(1);
    int64_t step = region->step[axis] = along < indices->shape.rank ? found.steps[along] : 1;
    Extent start = region->start[axis] =
        extent_test_lt(found.start, fixed(0)) ? extent_add(found.start, extent) : found.start;
    bool is_inside = extent_test_le(fixed(0), start) &&
                     extent_test_lt(extent_add(start, extent_affine(count, step, -step)), extent);
    return is_inside ? along : -1;
}

/* A tensor of the region's shape, in its place within `fill`. */
static Prim *placed(Node *node, Prim *x, const Region *region, Prim *fill) {
    const Extents *whole = &node->inputs[0]->shape;
    Extent after[MAX_RANK] = {{0}};
    x = build_broadcast(node->graph, x, &region->shape);
    for (int axis = 0; axis < whole->rank; axis++) {
        if (region->step[axis] > 1)
            x = compose_dilate(node, x, axis, region->step[axis], fill);
        after[axis] = extent_sub(whole->dims[axis], extent_add(region->start[axis], x->shape.dims[axis]));
    }
    return build_pad(node->graph, x, region->start, after, fill);
}

static Prim *tuple_part(Node *node, Prim *tuples, int i) {
    int last = tuples->shape.rank - 1;
    if (tuples->kind == PRIM_CONCAT && tuples->axis == last &&
        extent_is(tuples->shape.dims[last], tuples->input_count) &&
        extent_is(tuples->inputs[i]->shape.dims[last], 1))
        return tuples->inputs[i];
    return build_slice_axis(node->graph, tuples, last, fixed(i), fixed(1));
}

/* Whether the tuples name each element of a region once, in order. */
static bool tuples_form_region(Node *node, Prim *tuples, int length, Region *region) {
    Axes left = long_axes(&tuples->shape) & axis_range(0, tuples->shape.rank - 1);
    for (int i = 0; i < length; i++) {
        int along = fit_axis(node, tuple_part(node, tuples, i), i, region);
        if (along < 0 || (along < tuples->shape.rank && (left & axis_range(0, along + 1)) != AXIS(along)))
            return false;
        left &= ~AXIS(along);
    }
    return !left;
}

/* ---- The operators */

static ScalarOp read_combination(const Node *node) {
    bool is_bool = node->inputs[0]->dtype == BOOL;
    if (is_bool && attr_is(node, "reduction", "mean"))
        fail(STATUS_BAD_INPUT, "a mean of bools has no meaning");
    if (attr_is(node, "reduction", "add") || attr_is(node, "reduction", "mean"))
        return is_bool ? OP_MAX : OP_ADD;
    if (attr_is(node, "reduction", "mul"))
        return is_bool ? OP_MIN : OP_MUL;
    return attr_is(node, "reduction", "max") ? OP_MAX : attr_is(node, "reduction", "min") ? OP_MIN : OP_CAST;
}

/* The base outside the region, and `inside` within it. It is a map, so it fuses. */
static Prim *overlaid(Node *node, const Region *region, Prim *inside) {
    Prim *mask =
        placed(node, build_integer(node->graph, BOOL, 1), region, build_integer(node->graph, BOOL, 0));
    return choose(node, mask, inside, node->inputs[0]);
}

static Prim *scatter_to_region(Node *node, const Region *region) {
    Prim *base = node->inputs[0], *updates = reshape(node, node->inputs[2], region->shape);
    updates = placed(node, updates, region, number(node, updates, 0));
    ScalarOp combine = read_combination(node);
    return overlaid(node, region, combine == OP_CAST ? updates : binary(node, combine, base, updates));
}

static Prim *scatter(Node *node, Prim *base, Prim *updates, Prim *indices, int axis) {
    ScalarOp combine = read_combination(node);
    Extent count = updates->shape.dims[axis];
    indices = build_broadcast(node->graph, indices, &updates->shape);
    if (combine == OP_CAST && (extent_is(count, 1) || !extent_test_le(count, fixed(MOST_ORDERED))))
        return build_scatter(node->graph, base, updates, indices, axis, true);
    if (!attr_is(node, "reduction", "mean"))
        return build_ordered_scatter(node->graph, combine, base, updates, indices, axis);
    DType wide = dtype_is_float(base->dtype) ? F32 : I64;
    Prim *one = build_integer(node->graph, wide, 1);
    Prim *sums = build_ordered_scatter(node->graph, OP_ADD, cast(node, base, wide), cast(node, updates, wide),
                                       indices, axis);
    Prim *counts = build_ordered_scatter(node->graph, OP_ADD, build_broadcast(node->graph, one, &base->shape),
                                         build_broadcast(node->graph, one, &updates->shape), indices, axis);
    Prim *mean = binary(node, OP_DIV, sums, counts);
    if (wide == I64) /* It rounds down. */
        mean = binary(node, OP_SUB, mean,
                      cast(node, with_number(node, OP_LESS, binary(node, OP_REM, sums, counts), 0), I64));
    return cast(node, mean, base->dtype);
}

static Prim *lower_scatter_elements(Node *node) {
    int axis = attr_axis(node, 0);
    Prim *cut = cut_to_indices(node, axis), *indices = node->inputs[1];
    expect_shape(node, 2, &indices->shape);
    if (prim_is_empty(indices))
        return node->inputs[0];
    Region region = {indices->shape};
    int along = attr_is(node, "reduction", "mean") ? -1 : fit_axis(node, indices, axis, &region);
    if (along == axis || (along == indices->shape.rank && extent_is(indices->shape.dims[axis], 1)))
        return scatter_to_region(node, &region);
    Prim *result = scatter(node, cut, node->inputs[2], indices, axis);
    region = (Region){cut->shape};
    return cut == node->inputs[0]
               ? result
               : overlaid(node, &region, placed(node, result, &region, number(node, result, 0)));
}

static Prim *lower_scatter_nd(Node *node) {
    expect_rank(node, 1, 1, MAX_USER_RANK);
    Prim *base = node->inputs[0], *tuples = operand_indices(node, 1);
    int last = tuples->shape.rank - 1, rank = base->shape.rank;
    int length = (int)min64(extent_pin(tuples->shape.dims[last]), rank + 1);
    if (length > rank)
        fail(STATUS_BAD_INPUT, "%s does not index %s", operand_label(node, 1), operand_label(node, 0));
    Extents shape = shape_without(&tuples->shape, AXIS(last));
    shape_extend(&shape, &base->shape, length, rank);
    expect_shape(node, 2, &shape);
    if (prim_is_empty(node->inputs[2]))
        return base;
    Region region = {base->shape};
    if (!attr_is(node, "reduction", "mean") && tuples_form_region(node, tuples, length, &region))
        return scatter_to_region(node, &region);
    Extents flat = {
        2, {extents_span(&base->shape, 0, length), extents_span(&base->shape, length, rank - length)}};
    Prim *updates =
        reshape(node, node->inputs[2], shape_with(flat, 0, extents_span(&tuples->shape, 0, last)));
    Prim *indices = length ? merged_indices(node, tuples, &base->shape, 0) : number(node, tuples, 0);
    return reshape(node,
                   scatter(node, reshape(node, base, flat), updates, compose_along(node, indices, 0, 2), 0),
                   base->shape);
}

#define REDUCTION "reduction:none|add|mul|max|min|mean"

static const Operator rows[] = {
    {"Scatter", lower_scatter_elements, 3, 3, ANY_DTYPE, .attributes = "axis:int"},
    {"ScatterElements", lower_scatter_elements, 3, 3, ANY_DTYPE, .attributes = "axis:int " REDUCTION},
    {"ScatterND", lower_scatter_nd, 3, 3, ANY_DTYPE, .attributes = REDUCTION},
};

const OperatorGroup scatter_operators = {"Scatters", rows, COUNT_OF(rows)};
