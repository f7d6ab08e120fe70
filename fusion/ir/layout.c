#include "fusion/ir/layout.h"

Layout layout_with_inner(int rank, Axes inner) {
    Layout layout = {0};
    for (int axis = 0; axis < rank; axis++)
        if (!(inner & AXIS(axis)))
            layout.order[layout.rank++] = (uint8_t)axis;
    layout.vector_rank = rank - layout.rank;
    for (int axis = 0; axis < rank; axis++)
        if (inner & AXIS(axis))
            layout.order[layout.rank++] = (uint8_t)axis;
    return layout;
}

Layout layout_with_outer(int rank, int axis) {
    Layout layout = layout_with_inner(rank, axes_run(0, rank) & ~AXIS(axis));
    layout.vector_rank = axis > 0;
    return layout;
}

Axes layout_inner_axes(const Layout *layout) {
    Axes inner = 0;
    for (int i = layout->rank - layout->vector_rank; i < layout->rank; i++)
        inner |= AXIS(layout->order[i]);
    return inner;
}

bool layouts_agree(const Layout *a, const Layout *b, const Extents *shape) {
    Axes counted = long_axes(shape);
    for (int i = 0, j = 0; i < a->rank; i++) {
        if (!(counted & AXIS(a->order[i])))
            continue;
        while (!(counted & AXIS(b->order[j])))
            j++;
        if (a->order[i] != b->order[j++])
            return false;
    }
    return true;
}

bool layout_is_row_major(const Layout *layout, const Extents *shape) {
    Layout row_major = layout_with_inner(layout->rank, 0);
    return !layout->block && layouts_agree(layout, &row_major, shape);
}

void layout_strides(const Layout *layout, const Extents *shape, Extent *strides) {
    REQUIRE(!layout->block && layout->rank == shape->rank);
    Extent stride = fixed(1);
    for (int i = layout->rank - 1; i >= 0; i--) {
        strides[layout->order[i]] = stride;
        stride = extent_mul(stride, shape->dims[layout->order[i]]);
    }
}

/* Splits an axis into blocks and positions within a block. */
static Prim *cut_into_blocks(Graph *graph, Prim *prim, int axis, int64_t block) {
    Extent before[MAX_RANK] = {{0}}, after[MAX_RANK] = {{0}}, extent = prim->shape.dims[axis];
    after[axis] = extent_sub(extent_round_up(extent, block), extent);
    Extents shape = prim->shape;
    for (int i = shape.rank++; i > axis; i--)
        shape.dims[i] = shape.dims[i - 1];
    shape.dims[axis] = extent_ceil_div(extent, fixed(block));
    shape.dims[axis + 1] = fixed(block);
    Prim *padded = build_pad(graph, prim, before, after, build_integer(graph, prim->dtype, 0));
    return build_reshape(graph, padded, &shape);
}

Prim *build_in_layout(Graph *graph, Prim *prim, const Layout *layout) {
    int perm[MAX_RANK];
    for (int i = 0; i < layout->rank; i++)
        perm[i] = layout->order[i] + (layout->block && layout->order[i] > layout->blocked_axis);
    if (layout->block) {
        REQUIRE(layout->rank < MAX_RANK);
        perm[layout->rank] = layout->blocked_axis + 1;
        prim = cut_into_blocks(graph, prim, layout->blocked_axis, layout->block);
    }
    return build_permute(graph, prim, perm);
}
