/* Which buffers are stored as images. Tuning decides it for a whole plan: once for the weights, and once for
 * the intermediates. */
#ifndef FUSION_OPTIONS_IMAGES_H
#define FUSION_OPTIONS_IMAGES_H

#include "fusion/ir/buffer.h"
#include "fusion/options/decisions.h"

/* Whether such a buffer could be an image, at the typical extents. */
bool can_be_image(const PlanContext *context, BufferKind kind, DType dtype, Extent count);

LayoutMemory memory_for(const PlanContext *context, BufferKind kind, DType dtype, Extent count);

/* Records that the choice for this kind of buffer bears on the kernel that computes `anchor`. */
void record_image_decision(const PlanContext *context, BufferKind kind, const Prim *anchor);

#endif
