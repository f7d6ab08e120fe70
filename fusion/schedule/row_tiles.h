/* Tiles and estimates for the variants that take each row one vector at a time. */
#ifndef FUSION_SCHEDULE_ROW_TILES_H
#define FUSION_SCHEDULE_ROW_TILES_H

#include "fusion/schedule/variant.h"

/* The maps that a group computes. */
int count_maps(const FusionGroup *group);

/* Operations per vector that a group spends on what is fused into it. */
double fused_work(const FusionGroup *group);

/* For a group that spends `work` operations on each of a row's `vectors`. */
Tiling tile_rows_of_vectors(const LoopNest *nest, TileBudget budget, Extent vectors, double work,
                            bool may_split_rows);

/* The seconds for one such tile, whose rows have `vectors` each. */
double row_tile_seconds(const Target *target, const Tiling *tiling, int64_t vectors, double work);

#endif
