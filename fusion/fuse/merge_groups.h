/* The passes that put whole groups together. Each finds what might merge, and leaves the rest to the rules.
 */
#ifndef FUSION_FUSE_MERGE_GROUPS_H
#define FUSION_FUSE_MERGE_GROUPS_H

#include "fusion/fuse/fusion.h"

/* PHASE_GROUPS: sets FusionGroup.host and FusionGroup.siblings. */
void merge_siblings(Fusion *fusion);

/* PHASE_READERS: sets FusionGroup.recomputed. */
void recompute_groups(Fusion *fusion);

/* PHASE_CHAINS: puts each host in one of Fusion.chains. */
void form_chains(Fusion *fusion);

/* PHASE_PACKS: puts each chain in one of Fusion.packs. */
void form_packs(Fusion *fusion);

#endif
