/* The pass that connects groups, once it is known who reads what. */
#ifndef FUSION_FUSE_CONNECT_GROUPS_H
#define FUSION_FUSE_CONNECT_GROUPS_H

#include "fusion/fuse/fusion.h"

/* Adds a store for each member that another group reads, drops the groups that then store nothing, and lists
 * each group's producers. */
void connect_groups(Fusion *fusion);

#endif
