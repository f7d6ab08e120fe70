/* The builders of views and concatenations. A view that moves nothing is dropped, and neighbouring views
 * merge.
 */
#ifndef FUSION_IR_VIEWS_H
#define FUSION_IR_VIEWS_H

#include "fusion/ir/prim.h"

Prim *build_reshape(Graph *graph, Prim *x, const Extents *shape);
Prim *build_permute(Graph *graph, Prim *x, const int *perm);

/* Along each axis: shape->dims[i] elements from start[i], every step[i] (which may be negative). The caller
 * vouches that they lie within `x` for every request. */
Prim *build_slice(Graph *graph, Prim *x, const Extents *shape, const Extent *start, const int64_t *step);
Prim *build_slice_axis(Graph *graph, Prim *x, int axis, Extent start, Extent count);

/* To exactly `shape`, adding leading axes as needed. */
Prim *build_broadcast(Graph *graph, Prim *x, const Extents *shape);

/* Adds before[i] and after[i] elements along each axis, or removes them where negative. `fill` has one
 * element. */
Prim *build_pad(Graph *graph, Prim *x, const Extent *before, const Extent *after, Prim *fill);

Prim *build_window(Graph *graph, Prim *x, const Window *window);
Prim *build_concat(Graph *graph, Prim *const *parts, int count, int axis);

/* The shape that two broadcast to; fails if they do not. Two symbolic extents are taken to be equal, unless
 * in the request at hand they differ. */
Extents broadcast_shapes(Arena *arena, const Extents *a, const Extents *b);

#endif
