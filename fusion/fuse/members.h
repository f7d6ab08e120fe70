/* Opening groups, and adding prims to them. */
#ifndef FUSION_FUSE_MEMBERS_H
#define FUSION_FUSE_MEMBERS_H

#include "fusion/fuse/value_at.h"

/* Each opens a group with `prim` as its anchor and first member. `why` is why it joined no earlier group. */
FusionGroup *open_map(Fusion *fusion, Prim *prim, const char *why);
FusionGroup *open_reduction(Fusion *fusion, Prim *prim, const char *why);
FusionGroup *open_scan(Fusion *fusion, Prim *prim);
FusionGroup *open_loop(Fusion *fusion, Prim *prim);
FusionGroup *open_contraction(Fusion *fusion, Prim *prim);

/* A group that only stores `prim` at a place. The prim's own state stays as it is. */
FusionGroup *open_copy(Fusion *fusion, Prim *prim, const Place *place, const char *why);

/* A group with no members yet. */
FusionGroup *new_group(Fusion *fusion, TemplateKind kind, Prim *anchor, const Extents *space,
                       const char *why);

/* Makes `prim` a member of the group, at the coordinates that follow from those of its operand `via`. */
void add_member(Fusion *fusion, FusionGroup *group, Prim *prim, Prim *via);

/* Adds to the group what a probe loaded and computed. */
void add_probed(Fusion *fusion, FusionGroup *group, const Scope *probe);

/* An upper bound on the buffers that a group needs, counting members that others may yet need stored. */
int group_arguments(const Fusion *fusion, const FusionGroup *group);

/* The buffers that a probe would add to them. */
int new_reads(const FusionGroup *group, const Scope *probe);

bool has_spare_argument(const Fusion *fusion, const FusionGroup *group);

#endif
