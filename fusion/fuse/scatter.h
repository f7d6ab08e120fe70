/* Materialising a scatter: one group stores its base, and a later one stores the updates over it. */
#ifndef FUSION_FUSE_SCATTER_H
#define FUSION_FUSE_SCATTER_H

#include "fusion/fuse/fusion.h"

void materialise_scatter(Fusion *fusion, Prim *scatter);

#endif
