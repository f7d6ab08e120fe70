#include "fusion/rewrite/legalise.h"

#include <string.h>

#include "fusion/ir/coords.h"
#include "fusion/ir/lanes.h"
#include "fusion/target/cost.h"

enum {
    LONG_ROW = 1 << 15,    /* One owner should not reduce this many elements alone while others idle. */
    LONG_COLUMN = 1 << 10, /* The same, where each lane has a reduction of its own. */
    SCAN_BLOCK = 1 << 8,   /* The length of the blocks that a long scan is cut into. */
};

static Prim *insert_unit_axes(Graph *graph, Prim *x, int at, int count) {
    Extents shape = x->shape;
    memmove(shape.dims + at + count, shape.dims + at, (size_t)(shape.rank - at) * sizeof(Extent));
    for (int i = 0; i < count; i++)
        shape.dims[at + i] = fixed(1);
    shape.rank += count;
    return build_reshape(graph, x, &shape);
}

/* A depthwise convolution or a product with a vector has too few columns for a register tile. It becomes a
 * reduction, which is free to lay its lanes along any axis. It also serves integers. */
Prim *rewrite_thin_contraction(Rewriter *rewriter, Prim *prim) {
    if (prim->kind != PRIM_CONTRACT || is_byte_contraction(prim))
        return NULL;
    Graph *graph = rewriter->graph;
    Contraction axes = prim->contraction;
    int kept = axes.batch + axes.rows;
    Extent columns = extents_span(&prim->shape, kept, axes.columns);
    bool is_grouped =
        prim->inputs[0]->kind == PRIM_WINDOW && !extent_is(extents_span(&prim->shape, 0, axes.batch), 1);
    /* Three columns fill no vector. A work-item does better with its lanes along a long run of channels. */
    const Target *target = rewriter->context->target;
    const Extents *left = &prim->inputs[0]->shape;
    bool is_deep = !target_cooperates(target) && axes.depth &&
                   dividing_lanes(target, left->dims[left->rank - 1]) == target->lanes;
    if (dtype_is_float(prim->dtype) && !(prim->dtype == F64 && target->device.has_fp64) &&
        !(extent_is_fixed(columns) && columns.constant <= (is_grouped || is_deep ? 3 : 1)))
        return NULL;
    require_rank(prim->shape.rank + axes.depth);
    Prim *a = insert_unit_axes(graph, prim->inputs[0], kept + axes.depth, axes.columns);
    Prim *b = insert_unit_axes(graph, prim->inputs[1], axes.batch, axes.rows);
    Prim *sums = build_reduce(graph, OP_ADD, build_binary(graph, OP_MUL, a, b), axes_run(kept, axes.depth));
    return build_reshape(graph, sums, &prim->shape);
}

/* How many pieces would keep the device busy. */
static int64_t pieces_wanted(const Target *target, const Prim *reduce, int64_t extent) {
    const Extents *space = &reduce->inputs[0]->shape;
    bool along_rows = space->rank && reduce->reduce.axes & AXIS(last_long_axis(space));
    int64_t results = typical_count(reduce->count);
    /* A work-group's workers share the taps of a few vectors of results, and it has a small share of the
     * bandwidth. */
    bool shares = target_cooperates(target);
    /* An image that a kernel computed has its channels last in memory, so its pixels are summed down columns.
     */
    Axes axes = reduce->reduce.axes;
    along_rows &= !(shares && axes & (axes - 1) && results >= 4 * (int64_t)target->lanes &&
                    reduce->inputs[0]->kind != PRIM_INPUT);
    int64_t owners = along_rows ? results : ceil_div(results, (int64_t)target->lanes * (shares ? 4 : 1));
    int64_t length = typical_count(reduce->inputs[0]->count) / results,
            least = along_rows ? LONG_ROW / (shares ? 4 : 1) : LONG_COLUMN;
    if (owners * (shares ? 2 : 1) >= concurrency(target) || length < 2 * least)
        return 1;
    return floor_power_of_two(min64(min64(target->tiles_wanted / owners, 8 * length / least), extent / 2));
}

Prim *rewrite_long_reduction(Rewriter *rewriter, Prim *prim) {
    Graph *graph = rewriter->graph;
    if (prim->kind != PRIM_REDUCE || prim->shape.rank == MAX_RANK ||
        level_at(rewriter->context, prim) == LEVEL_MAX)
        return NULL;
    Prim *x = prim->inputs[0];
    Axes axes = prim->reduce.axes;
    int axis = -1;
    for (int i = 0; i < x->shape.rank; i++)
        if (axes & AXIS(i) &&
            (axis < 0 || typical_count(x->shape.dims[i]) > typical_count(x->shape.dims[axis])))
            axis = i;
    REQUIRE(axis >= 0);
    Extent extent = x->shape.dims[axis];
    int64_t pieces = pieces_wanted(rewriter->context->target, prim, typical_count(extent));
    if (pieces < 2)
        return NULL;
    Extent length = extent_ceil_div(extent, fixed(pieces)), before[MAX_RANK] = {{0}}, after[MAX_RANK] = {{0}};
    length = typical_count(length) > 64 ? extent_round_up(length, 16) : length; /* Whole vectors. */
    pieces = extent_is_fixed(extent) ? extent_ceil_div(extent, length).constant : pieces;
    after[axis] = extent_sub(extent_affine(length, pieces, 0), extent);
    x = build_pad(graph, x, before, after, build_identity(graph, prim->reduce.op, x->dtype));
    Extents shape = x->shape;
    memmove(shape.dims + axis + 1, shape.dims + axis, (size_t)(shape.rank++ - axis) * sizeof(Extent));
    shape.dims[axis] = fixed(pieces);
    shape.dims[axis + 1] = length;
    Axes within = (axes & axes_run(0, axis)) | (axes & ~axes_run(0, axis)) << 1;
    Prim *partial = build_reduce(graph, prim->reduce.op, build_reshape(graph, x, &shape), within);
    info_of(rewriter, partial)->rules |= RULE_BIT(RULE_SPLIT);
    return build_reshape(graph, build_reduce(graph, prim->reduce.op, partial, AXIS(axis)), &prim->shape);
}

/* Scans axis 1 of [outer, extent, inner]: scans each block, and brings in the totals of those before it. */
static Prim *blocked_scan(Graph *graph, ScalarOp op, Prim *x, int64_t longest) {
    Extent outer = x->shape.dims[0], extent = x->shape.dims[1], inner = x->shape.dims[2];
    if (extent_test_le(extent, fixed(longest)))
        return build_scan(graph, op, x, 1);
    Extent blocks = extent_ceil_div(extent, fixed(SCAN_BLOCK)), padded = extent_affine(blocks, SCAN_BLOCK, 0);
    const Extent none[3] = {{0}};
    Prim *identity = build_identity(graph, op, x->dtype);
    x = build_pad(graph, x, none, (Extent[3]){{0}, extent_sub(padded, extent)}, identity);
    Prim *within = build_scan(
        graph, op, build_reshape(graph, x, &(Extents){4, {outer, blocks, {SCAN_BLOCK}, inner}}), 2);
    Prim *totals = build_reshape(graph, build_slice_axis(graph, within, 2, fixed(SCAN_BLOCK - 1), fixed(1)),
                                 &(Extents){3, {outer, blocks, inner}});
    Prim *earlier = build_pad(graph, totals, (Extent[3]){{0}, {1}}, (Extent[3]){{0}, {-1}}, identity);
    Prim *offsets = build_reshape(graph, blocked_scan(graph, op, earlier, longest),
                                  &(Extents){4, {outer, blocks, {1}, inner}});
    Prim *sums = build_binary(graph, op, within, offsets);
    return build_slice_axis(graph, build_reshape(graph, sums, &(Extents){3, {outer, padded, inner}}), 1,
                            fixed(0), extent);
}

/* One work-item scans a whole row, and on a GPU a long row would outlast the display's watchdog. */
Prim *rewrite_long_scan(Rewriter *rewriter, Prim *prim) {
    int64_t longest = rewriter->context->target->longest_scan;
    if (prim->kind != PRIM_SCAN || !longest || extent_test_le(prim->shape.dims[prim->axis], fixed(longest)))
        return NULL;
    Graph *graph = rewriter->graph;
    Extent outer = extents_span(&prim->shape, 0, prim->axis), extent = prim->shape.dims[prim->axis];
    Prim *x =
        build_reshape(graph, prim->inputs[0],
                      &(Extents){3, {outer, extent, axes_span(&prim->shape, ~axes_run(0, prim->axis + 1))}});
    return build_reshape(graph, blocked_scan(graph, prim->scan.op, x, longest), &prim->shape);
}
