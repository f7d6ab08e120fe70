/* State: outputs that stay on the device as the next values of inputs.
 *
 * A state's growing axis is outermost in memory, so its old value is the start of its new one. Where the
 * graph only appends to it, or scatters into it, the input and the output are one buffer. */
#ifndef FUSION_FUSE_STATE_H
#define FUSION_FUSE_STATE_H

#include "fusion/fuse/fusion.h"

/* Gives the states' output buffers their layouts, and finds which are updated in place. */
void plan_states(const Fusion *fusion);

/* The place of any input: a buffer of its own, or the start of its state's output. */
Place *input_place(const Fusion *fusion, Prim *input);

/* Whether a concatenation's first part, or a scatter's base, is in the result's buffer when a run starts. */
bool starts_in_place(const Fusion *fusion, const Prim *prim);

#endif
