/* Materialising a concatenation: its parts are stored into slices of one buffer. */
#ifndef FUSION_FUSE_CONCATENATION_H
#define FUSION_FUSE_CONCATENATION_H

#include "fusion/fuse/fusion.h"

/* How many of its parts need no copy: a group of their own stores them, or they are concatenations that can
 * move into the slice. */
int count_direct_parts(const Fusion *fusion, const Prim *concat);

/* Copies the other parts; and all of them, if the concat rule is disabled. */
void materialise_concat(Fusion *fusion, Prim *concat);

#endif
