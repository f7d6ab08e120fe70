/* Statistics over groups of an image's channels, as in a group normalisation. */
#ifndef FUSION_REWRITE_CHANNEL_GROUPS_H
#define FUSION_REWRITE_CHANNEL_GROUPS_H

#include "fusion/rewrite/rewriter.h"

/* A kernel stores an image with its channels last, so that a group's elements lie far apart. Each channel is
 * therefore reduced over the pixels first, with the lanes along the channels, and then each group. */
Prim *rewrite_channel_groups(Rewriter *rewriter, Prim *prim);

#endif
