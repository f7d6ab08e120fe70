/* The operators whose results have a length that is data. Each gives a padded result and its count. */
#include "fusion/ir/loops.h"
#include "fusion/lower/compose.h"

/* ---- Compaction */

static Prim *counting(Node *node, Extent count) {
    if (!extent_test_le(count, fixed(INT32_MAX)))
        fail(STATUS_UNSUPPORTED, "cannot select among more than 2^31 elements");
    return build_iota(node->graph, I32, count);
}

static Prim *flattened(Node *node, Prim *x) {
    return compose_along(node, x, 0, 1);
}

/* A choice among the positions along an axis. */
typedef struct Selection {
    Prim
        *targets; /* Where each goes: those chosen to the front in their order, and the others to the back. */
    Prim *count;
} Selection;

/* `totals` counts the positions chosen, up to and including each. */
static Selection select_by_totals(Node *node, Prim *chosen, Prim *totals) {
    if (prim_is_empty(chosen))
        return (Selection){totals, build_integer(node->graph, I32, 0)};
    Extent last = extent_affine(chosen->count, 1, -1);
    Prim *from_back =
        with_extent(node, OP_ADD, binary(node, OP_SUB, totals, counting(node, chosen->count)), last);
    return (Selection){choose(node, chosen, with_number(node, OP_SUB, totals, 1), from_back),
                       reshape(node, build_slice_axis(node->graph, totals, 0, last, fixed(1)), (Extents){0})};
}

static Selection select_where(Node *node, Prim *chosen) {
    return select_by_totals(node, chosen, build_scan(node->graph, OP_ADD, cast(node, chosen, I32), 0));
}

/* The slices of `x` that were chosen, and then the others. */
static Prim *compacted(Node *node, Prim *x, int axis, Selection selection) {
    Prim *targets = compose_along(node, selection.targets, axis, x->shape.rank);
    return build_reordering(node->graph, x, build_broadcast(node->graph, targets, &x->shape), axis);
}

static Prim *lower_non_zero(Node *node) {
    Prim *x = node->inputs[0];
    Selection selection = select_where(node, flattened(node, cast(node, x, BOOL)));
    node->counts[0] = (Count){selection.count, 1};
    Extents row = {2, {{1}, x->count}};
    Prim *coordinates[MAX_RANK] = {build_broadcast(node->graph, build_integer(node->graph, I64, 0), &row)};
    for (int axis = 0; axis < x->shape.rank; axis++) {
        Prim *along = cast(node, compose_positions(node, &x->shape, axis), I64);
        coordinates[axis] = reshape(node, build_broadcast(node->graph, along, &x->shape), row);
    }
    return compacted(node, build_concat(node->graph, coordinates, x->shape.rank ? x->shape.rank : 1, 0), 1,
                     selection);
}

/* The condition may be shorter or longer than the axis. */
static Prim *lower_compress(Node *node) {
    bool has_axis = attr_find(node->source, "axis");
    int axis = has_axis ? attr_axis(node, 0) : 0;
    Prim *x = has_axis ? node->inputs[0] : flattened(node, node->inputs[0]), *condition = node->inputs[1];
    expect_rank(node, 1, 1, 1);
    if (condition->dtype != BOOL)
        fail(STATUS_BAD_INPUT, "%s must be bool, but is %s", operand_label(node, 1),
             dtype_name(condition->dtype));
    Extent length = extent_min(x->shape.dims[axis], condition->count);
    Selection selection = select_where(node, build_slice_axis(node->graph, condition, 0, fixed(0), length));
    node->counts[0] = (Count){selection.count, axis};
    return compacted(node, build_slice_axis(node->graph, x, axis, fixed(0), length), axis, selection);
}

/* ---- Unique */

/* Each is [rows, length]. */
typedef struct Runs {
    Prim *order;  /* Of the keys, sorted. */
    Prim *starts; /* In that order: whether a key differs from the one before. */
    Prim *totals; /* In that order: the starts so far. */
    Prim *ranks;  /* In the keys' own order: how many distinct keys are less. */
} Runs;

static Runs find_runs(Node *node, Prim *keys) {
    Runs runs = {build_sort(node->graph, keys, NULL, keys->shape.dims[1], false)};
    Prim *sorted = build_gather(node->graph, keys, runs.order, 1, false);
    Prim *before = compose_pad_axis(node, sorted, 1, fixed(1), fixed(-1), number(node, sorted, 0));
    runs.starts = binary(node, OP_OR, with_number(node, OP_EQUAL, counting(node, keys->shape.dims[1]), 0),
                         unary(node, OP_NOT, binary(node, OP_EQUAL, before, sorted)));
    runs.totals = build_scan(node->graph, OP_ADD, cast(node, runs.starts, I32), 1);
    runs.ranks = build_reordering(node->graph, with_number(node, OP_SUB, runs.totals, 1), runs.order, 1);
    return runs;
}

/* Sorts the columns of a matrix as words. Each round ranks the rows' elements, and joins the ranks of each
 * two rows into one key. NaN is one more value, above all the others. */
static Runs find_runs_of_columns(Node *node, Prim *keys) {
    Extent length = keys->shape.dims[1];
    int64_t rows = extent_pin(keys->shape.dims[0]);
    if (!rows)
        return find_runs(node, build_broadcast(node->graph, build_integer(node->graph, I32, 0),
                                               &(Extents){2, {{1}, length}}));
    Runs runs = find_runs(node, dtype_is_float(keys->dtype)
                                    ? choose(node, unary(node, OP_IS_NAN, keys), number(node, keys, 0), keys)
                                    : keys);
    if (dtype_is_float(keys->dtype))
        runs = find_runs(
            node, choose(node, unary(node, OP_IS_NAN, keys), compose_extent(node, I32, length), runs.ranks));
    for (; rows > 1; rows = (rows + 1) / 2) {
        Prim *ranks = cast(node, runs.ranks, I64);
        ranks = compose_pad_axis(node, ranks, 0, fixed(0), fixed(rows % 2), number(node, ranks, 0));
        Prim *first = compose_stride(node, ranks, 0, fixed(0), 2, fixed((rows + 1) / 2));
        Prim *second = compose_stride(node, ranks, 0, fixed(1), 2, fixed((rows + 1) / 2));
        runs = find_runs(node, binary(node, OP_ADD, times_extent(node, first, length), second));
    }
    return runs;
}

static Prim *lower_unique(Node *node) {
    bool has_axis = attr_find(node->source, "axis");
    int axis = has_axis ? attr_axis(node, 0) : 0;
    Prim *x = has_axis ? node->inputs[0] : flattened(node, node->inputs[0]);
    Extent length = x->shape.dims[axis];
    Prim *places = counting(node, length), *end = compose_extent(node, I32, length);
    Runs runs =
        find_runs_of_columns(node, reshape(node, compose_move_axis(node, x, axis, x->shape.rank - 1),
                                           (Extents){2, {axes_span(&x->shape, ~AXIS(axis)), length}}));
    Selection distinct = select_by_totals(node, flattened(node, runs.starts), flattened(node, runs.totals));
    Prim *firsts = compacted(node, flattened(node, runs.order), 0, distinct),
         *inverse = flattened(node, runs.ranks);
    Prim *is_real = binary(node, OP_LESS, places, distinct.count);
    Prim *starts = choose(node, is_real, compacted(node, places, 0, distinct), end);
    Prim *sizes = binary(node, OP_SUB, compose_pad_axis(node, starts, 0, fixed(-1), fixed(1), end), starts);
    if (!attr_integer(node, "sorted", 1)) {
        Prim *keys = compose_along(node, choose(node, is_real, firsts, end), 1, 2);
        Prim *order = flattened(node, build_sort(node->graph, keys, NULL, length, false));
        firsts = compose_take(node, firsts, 0, order, false);
        sizes = compose_take(node, sizes, 0, order, false);
        inverse = compose_take(node, build_reordering(node->graph, places, order, 0), 0, inverse, false);
    }
    node->outputs[1] = cast(node, firsts, I64);
    node->outputs[2] = cast(node, inverse, I64);
    node->outputs[3] = cast(node, sizes, I64);
    node->counts[0] = (Count){distinct.count, axis};
    node->counts[1] = node->counts[3] = (Count){distinct.count, 0};
    return compose_take(node, x, axis, firsts, false);
}

/* ---- NonMaxSuppression */

enum { BOXES, SCORES, LIMIT, IOU_THRESHOLD, SCORE_THRESHOLD }; /* The operands. */

/* NULL if it is not given. An empty tensor counts as that. */
static Prim *optional_scalar(Node *node, int index, DType dtype) {
    Prim *given = node->inputs[index];
    if (!given || prim_is_empty(given))
        return NULL;
    if (!extent_test_equal(given->count, fixed(1)))
        fail(STATUS_BAD_INPUT, "%s must have one element", operand_label(node, index));
    return cast(node, reshape(node, given, (Extents){0}), dtype);
}

/* Sets the two lower sides and the two upper sides of the boxes, each as [batches * classes, boxes]. */
static void find_sides(Node *node, Prim **sides) {
    const Extents *shape = &node->inputs[SCORES]->shape;
    Prim *given[4];
    for (int i = 0; i < 4; i++) {
        Prim *column =
            build_slice_axis(node->graph, cast(node, node->inputs[BOXES], F32), 2, fixed(i), fixed(1));
        given[i] = reshape(node, column, shape_with(*shape, 1, fixed(1)));
    }
    bool is_centred = attr_integer(node, "center_point_box", 0);
    for (int i = 0; i < 4; i++) {
        Prim *a = given[i % 2], *b = given[i % 2 + 2];
        Prim *side = is_centred ? binary(node, i < 2 ? OP_SUB : OP_ADD, a, times(node, b, 0.5))
                                : binary(node, i < 2 ? OP_MIN : OP_MAX, a, b);
        sides[i] = reshape(node, build_broadcast(node->graph, side, shape),
                           (Extents){2, {extents_span(shape, 0, 2), shape->dims[2]}});
    }
}

/* The places of the boxes that each batch and class keeps, best first, and then -1. */
static Prim *suppressed(Node *node) {
    const Extents *shape = &node->inputs[SCORES]->shape;
    Extent boxes = shape->dims[2], most = boxes;
    Prim *limit = optional_scalar(node, LIMIT, I64), *threshold = optional_scalar(node, IOU_THRESHOLD, F32);
    limit = cast(node, limit ? clamped(node, limit, 0, INT32_MAX) : build_integer(node->graph, I32, 0), I32);
    if (limit->known) {
        Tensor value = known_value(node, limit);
        int64_t bound = element_integer(value.dtype, value.data, 0);
        most = bound < INT32_MAX ? extent_min(boxes, fixed(bound)) : boxes;
        limit = build_integer(node->graph, I32, bound);
    }
    Prim *scores = reshape(node, cast(node, node->inputs[SCORES], F32),
                           (Extents){2, {extents_span(shape, 0, 2), boxes}});
    Prim *operands[SUPPRESS_OPERANDS] = {
        [SUPPRESS_ORDER] =
            build_sort(node->graph, scores, optional_scalar(node, SCORE_THRESHOLD, F32), boxes, true),
        [SUPPRESS_THRESHOLD] = threshold ? threshold : build_real(node->graph, F32, 0),
        [SUPPRESS_LIMIT] = limit};
    find_sides(node, operands + SUPPRESS_SIDES);
    return build_suppress(node->graph, operands, most);
}

static Prim *lower_non_max_suppression(Node *node) {
    expect_rank(node, SCORES, 3, 3);
    const Extent *dims = node->inputs[SCORES]->shape.dims;
    expect_shape(node, BOXES, &(Extents){3, {dims[0], dims[2], {4}}});
    Prim *places = suppressed(node);
    Extents shape = {4, {dims[0], dims[1], places->shape.dims[1], {1}}};
    Prim *columns[] = {compose_positions(node, &shape, 0), compose_positions(node, &shape, 1),
                       reshape(node, places, shape)};
    for (int i = 0; i < COUNT_OF(columns); i++)
        columns[i] = build_broadcast(node->graph, cast(node, columns[i], I64), &shape);
    Prim *triples =
        reshape(node, build_concat(node->graph, columns, 3, 3), (Extents){2, {places->count, {3}}});
    /* What a row keeps is at its front, so only the rows' counts need a scan. */
    Prim *kept = binary(node, OP_LESS_EQUAL, number(node, places, 0), places);
    Prim *counts = compose_sum(node, cast(node, kept, I32), AXIS(1));
    if (extent_is(counts->count, 1)) {
        node->counts[0] = (Count){reshape(node, counts, (Extents){0}), 0};
        return triples;
    }
    Prim *within = binary(node, OP_MIN, with_number(node, OP_ADD, counting(node, shape.dims[2]), 1), counts);
    Prim *before = binary(node, OP_SUB, build_scan(node->graph, OP_ADD, counts, 0), counts);
    Selection selection =
        select_by_totals(node, flattened(node, kept), flattened(node, binary(node, OP_ADD, before, within)));
    node->counts[0] = (Count){selection.count, 0};
    return compacted(node, triples, 0, selection);
}

static const Operator rows[] = {
    {"Compress", lower_compress, 2, 2, ANY_DTYPE, "axis:int", .is_counted = true},
    {"NonMaxSuppression", lower_non_max_suppression, 2, 5, FLOATS, "center_point_box:flag",
     .is_counted = true},
    {"NonZero", lower_non_zero, 1, 1, ANY_DTYPE, .is_counted = true},
    {"Unique", lower_unique, 1, 1, NUMBERS | BOOLS, "axis:int sorted:flag", .results = 4, .is_counted = true},
};

const OperatorGroup selection_operators = {"Selection", rows, COUNT_OF(rows)};
