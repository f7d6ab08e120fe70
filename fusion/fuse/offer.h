/* Trying a merge with the rules of fusion/fuse/rules/. */
#ifndef FUSION_FUSE_OFFER_H
#define FUSION_FUSE_OFFER_H

#include "fusion/fuse/rule.h"

/* Commits the merge by the first rule of the phase that takes it, and returns true. Otherwise *why is the
 * reason of the first rule that declined; it is left alone if none matched. */
bool offer_merge(Fusion *fusion, Phase phase, Merge merge, const char **why);

#endif
