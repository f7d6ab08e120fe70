/* A layout is the last step from a stored value's coordinates to its address. */
#ifndef FUSION_IR_LAYOUT_H
#define FUSION_IR_LAYOUT_H

#include "fusion/ir/coords.h"

typedef enum LayoutMemory {
    LAYOUT_BUFFER,
    LAYOUT_IMAGE, /* An image over a buffer, four elements to a texel. A kernel that cannot use it gets the
                     buffer. */
} LayoutMemory;

typedef struct Layout {
    int rank;
    uint8_t order[MAX_RANK]; /* The axes, outermost first. */

    /* The writer's vectors run along this many of the last axes of `order`; 0 if it has no preference. */
    int vector_rank;

    /* If `block` is not 0, `blocked_axis` is cut into blocks of that size, and padded with zeros to whole
     * blocks. Its place in `order` then counts the blocks, and the position within a block is innermost. */
    int blocked_axis;
    int64_t block;

    LayoutMemory memory;
} Layout;

/* The `inner` axes come last. Both they and the others keep their order, so 0 gives row-major. */
Layout layout_with_inner(int rank, Axes inner);

/* The other axes keep their order. No stride then depends on this axis's extent. */
Layout layout_with_outer(int rank, int axis);

/* The axes that the writer's vectors run along. */
Axes layout_inner_axes(const Layout *layout);

/* Whether the elements of this shape lie in one order in both. Neither may have blocks. */
bool layouts_agree(const Layout *a, const Layout *b, const Extents *shape);

/* Whether the elements of this shape lie in row-major order. */
bool layout_is_row_major(const Layout *layout, const Extents *shape);

/* For each axis, the elements from one position to the next. The layout must have no blocks. */
void layout_strides(const Layout *layout, const Extents *shape, Extent *strides);

/* Views of `prim` whose row-major order is this layout: an initialiser for a packed weight. */
Prim *build_in_layout(Graph *graph, Prim *prim, const Layout *layout);

#endif
