#include "fusion/rewrite/split_activations.h"

#include "fusion/ir/coords.h"

enum { MOST_PIECES = 64 };

static Prim *piece_of(Graph *graph, const Prim *prim, int axis, Extent start, Extent length);

/* An operand's share of a piece. */
static Prim *share_of(Graph *graph, Prim *operand, int axis, Extent start, Extent length) {
    Extent at = fixed(0);
    for (int i = 0; operand->kind == PRIM_CONCAT && operand->axis == axis && i < operand->input_count; i++) {
        if (extent_same(at, start) && extent_same(operand->inputs[i]->shape.dims[axis], length))
            return operand->inputs[i];
        at = extent_add(at, operand->inputs[i]->shape.dims[axis]);
    }
    if (operand->kind == PRIM_MAP && operand->value < 0) /* The terms of a sum are then never stored. */
        return piece_of(graph, operand, axis, start, length);
    if (operand->kind != PRIM_BROADCAST || !extent_is(operand->inputs[0]->shape.dims[axis], 1))
        return build_slice_axis(graph, operand, axis, start, length);
    Extents shape = operand->shape;
    shape.dims[axis] = length;
    return build_broadcast(graph, operand->inputs[0], &shape);
}

static Prim *piece_of(Graph *graph, const Prim *prim, int axis, Extent start, Extent length) {
    Prim *operands[3] = {NULL}, draft = *prim;
    for (int i = 0; i < prim->input_count; i++) {
        bool is_whole = prim->kind == PRIM_CONTRACT && i == 1 && axis >= prim->contraction.batch;
        operands[i] = is_whole ? prim->inputs[i] : share_of(graph, prim->inputs[i], axis, start, length);
    }
    draft.shape.dims[axis] = length;
    draft.count = extents_count(&draft.shape);
    return build_like(graph, &draft, operands);
}

/* Along the longest axis that it may be cut along. This pins its extents. */
static Prim *cut_evenly(Rewriter *rewriter, Prim *prim) {
    Shape shape = extents_pin(&prim->shape);
    Axes axes = prim->kind == PRIM_CONTRACT ? axes_run(0, prim->contraction.batch + prim->contraction.rows)
                : prim->kind == PRIM_REDUCE ? ~prim->reduce.axes
                                            : ~0U;
    int axis = -1;
    for (int i = 0; i < shape.rank; i++)
        axis = axes & AXIS(i) && (axis < 0 || shape.dims[i] > shape.dims[axis]) ? i : axis;
    if (axis < 0 || !extent_is_fixed(prim->count))
        return NULL;
    int64_t extent = shape.dims[axis],
            longest = largest_activation(rewriter->context, prim) / (shape_count(&shape) / extent);
    if (!longest || ceil_div(extent, longest) > MOST_PIECES)
        return NULL;
    int64_t length = ceil_div(extent, ceil_div(extent, longest));
    Prim *pieces[MOST_PIECES];
    int count = 0;
    for (int64_t start = 0; start < extent; start += length)
        pieces[count++] =
            piece_of(rewriter->graph, prim, axis, fixed(start), fixed(min64(length, extent - start)));
    return build_concat(rewriter->graph, pieces, count, axis);
}

/* Where a map or a view has the axis along which its operand is cut; or -1. */
static int axis_after(const Prim *prim, const Prim *cut) {
    for (int axis = 0; axis < prim->shape.rank; axis++) {
        bool is_same = prim->kind == PRIM_MAP       ? axis == cut->axis
                       : prim->kind == PRIM_PERMUTE ? prim->perm[axis] == cut->axis
                                                    : extent_same(extents_span(&prim->shape, 0, axis),
                                                                  extents_span(&cut->shape, 0, cut->axis));
        if (is_same && extent_same(prim->shape.dims[axis], cut->shape.dims[cut->axis]))
            return axis;
    }
    return -1;
}

/* So that it can be the epilogue of each piece. */
static Prim *cut_alike(Graph *graph, const Prim *prim, const Prim *cut) {
    int axis = axis_after(prim, cut);
    if (axis < 0)
        return NULL;
    Prim **pieces = NEW_N(graph->arena, Prim *, cut->input_count);
    Extent start = fixed(0);
    for (int i = 0; i < cut->input_count; i++) {
        Extents shape = prim->shape;
        shape.dims[axis] = cut->inputs[i]->shape.dims[cut->axis];
        pieces[i] = prim->kind == PRIM_MAP       ? piece_of(graph, prim, axis, start, shape.dims[axis])
                    : prim->kind == PRIM_PERMUTE ? build_permute(graph, cut->inputs[i], prim->perm)
                                                 : build_reshape(graph, cut->inputs[i], &shape);
        start = extent_add(start, shape.dims[axis]);
    }
    return build_concat(graph, pieces, cut->input_count, axis);
}

Prim *rewrite_large_activation(Rewriter *rewriter, Prim *prim) {
    if (!is_oversized(rewriter->context, prim))
        return NULL;
    for (int i = 0; (prim->kind == PRIM_MAP || is_one_to_one(prim)) && i < prim->input_count; i++)
        if (prim->inputs[i]->kind == PRIM_CONCAT)
            return cut_alike(rewriter->graph, prim, prim->inputs[i]);
    bool is_listed = false;
    EACH(const AnchorName, anchor, rewriter->context->options->oversized)
        is_listed |= anchor->source == prim->source && anchor->kind == prim->kind;
    return is_listed && (prim->kind == PRIM_MAP || prim->kind == PRIM_REDUCE || prim->kind == PRIM_CONTRACT)
               ? cut_evenly(rewriter, prim)
               : NULL;
}
