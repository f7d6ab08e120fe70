/* Which contractions may round their operands to halves, as a matrix unit requires. */
#ifndef FUSION_FUSE_HALF_OPERANDS_H
#define FUSION_FUSE_HALF_OPERANDS_H

#include "fusion/fuse/fusion.h"

/* Whether the target has a matrix unit, and half storage would hold both of the group's operands as halves.
 */
bool suits_matrix_unit(const Fusion *fusion, const FusionGroup *group);

#endif
