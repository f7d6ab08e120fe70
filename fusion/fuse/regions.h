/* Finding how groups can be cut into tiles together, from what each loads and stores. What is found lives in
 * Fusion.scratch. */
#ifndef FUSION_FUSE_REGIONS_H
#define FUSION_FUSE_REGIONS_H

#include "fusion/fuse/fusion.h"

/* Whether every group keeps to its own unit of any buffer that passes between them. */
bool fits_units(const Fusion *fusion, GroupList groups, Extent units, ChainShape *shape);

/* The same, with the most units that the last group's leading axes give: its images or sequences. */
bool find_units(const Fusion *fusion, GroupList groups, ChainShape *shape);

/* Whether the groups work on pixels, and each reads a fixed window of the earlier ones' pixels. */
bool find_halos(const Fusion *fusion, GroupList groups, ChainShape *shape);

#endif
