/* The arrays that a loop works in. They are on chip if they fit, and otherwise in the device's memory. See
 * OPEN_WORKSPACE in prelude.cl. */
#ifndef FUSION_SCHEDULE_WORKSPACE_H
#define FUSION_SCHEDULE_WORKSPACE_H

#include "fusion/schedule/hooks.h"

/* Gives the tiling room on chip for so many floats, if they fit for every request. */
Tiling with_workspace(const LoopNest *nest, TileBudget budget, Tiling tiling, Extent floats);

/* Defines the workspace that the tiling has. A tile needs `count` elements of the compute type for each of
 * `rows_at_once` rows, which divides its block. */
void define_workspace(CodeBuilder *builder, Extent count, int rows_at_once);

#endif
