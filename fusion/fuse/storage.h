/* Making buffers, and choosing their dtypes and layouts. */
#ifndef FUSION_FUSE_STORAGE_H
#define FUSION_FUSE_STORAGE_H

#include "fusion/fuse/fusion.h"

/* Row-major. */
Buffer *new_buffer(const Fusion *fusion, BufferKind kind, const Prim *prim, DType dtype);

/* In the precision that the analysis chose, with these axes innermost. */
Buffer *new_temporary(const Fusion *fusion, const Prim *prim, Axes inner);

Place *new_place(const Fusion *fusion, Buffer *buffer);

/* The axes that a prim's buffer should keep innermost, to suit the group that writes it. */
Axes preferred_inner_axes(const Fusion *fusion, const Prim *prim);

/* Where other groups load a fused or materialised prim from. */
Place *storage_place(const Fusion *fusion, Prim *prim);

/* Has a fused prim's group store it there, unless it does already. */
void ensure_stored(const Fusion *fusion, Prim *prim);

/* Records that a prim is in this place, and that no group computes it. */
void materialise_at(const Fusion *fusion, Prim *prim, Place *place);

/* The one buffer with a known prim's elements, row-major. Under half storage it may be `halved`, if halves
 * can hold it. */
Buffer *weight_buffer(const Fusion *fusion, const Prim *prim, bool halved);

/* Whether weight_buffer() keeps a prim of F32 as BF16. A decoder's speed is that of reading its weights, and
 * most were trained as bfloat16, so that nothing is lost. */
bool is_kept_as_bfloat16(const Fusion *fusion, const Prim *prim);

/* The element of BufferPool.fault_buffer that reports this gather; with NULL, an i64 that the device cannot
 * hold. */
int fault_slot(const Fusion *fusion, const Prim *gather);

#endif
