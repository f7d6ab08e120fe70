/* Tiles and estimates for the variants that take each row one vector at a time. */
#ifndef FUSION_SCHEDULE_ROW_TILES_H
#define FUSION_SCHEDULE_ROW_TILES_H

#include "fusion/schedule/variant.h"

/* The maps that a group computes. */
int count_maps(const FusionGroup *group);

/* Operations per vector that a group spends on what is fused into it. */
double fused_work(const FusionGroup *group);

/* Roughly what a group reads and writes, each element once. For Variant.streamed_bytes. */
double operand_bytes(const LoopNest *nest);

/* The 32-bit words in one of a group's sums. */
static inline int64_t accumulator_words(const FusionGroup *group) {
    return dtype_bits(group->anchor->dtype) > 32 ? 2 : 1;
}

enum { SHORTEST_RUN = 16 }; /* Fewer neighbouring floats than this waste the bandwidth of a GPU's memory. */

/* On a GPU, the operations that a load or a store is worth, if neighbouring workers cover `run` neighbouring
 * elements. Memory moves in whole sectors, so short runs waste some of each. */
static inline double access_work(int64_t run) {
    return 3 * (1 + 8 / (double)min64(run, 64));
}

/* The same, for a write to local memory, a barrier, and reading so many vectors that other workers wrote. */
static inline double exchange_work(double reads) {
    return 6 + 2 * reads;
}

/* For a group that spends `work` operations on each of a row's `vectors`. */
Tiling tile_rows_of_vectors(const LoopNest *nest, TileBudget budget, Extent vectors, double work,
                            bool may_split_rows);

int64_t tile_count(const LoopNest *nest, const Tiling *tiling);

/* For all tiles of a group that has a launch to itself. */
double computing_seconds(const LoopNest *nest, const Tiling *tiling);

/* Whether a group that takes so long without barriers may gain from them. They would keep it out of some
 * packs. */
bool may_gain_from_barriers(const LoopNest *nest, const Tiling *without);

/* A tile in which each `team` of a work-group's workers takes a whole row. */
Tiling tile_rows_by_teams(const LoopNest *nest, TileBudget budget, int team);

/* The seconds for one such tile, whose rows have `vectors` each. */
double row_tile_seconds(const Target *target, const Tiling *tiling, int64_t vectors, double work);

#endif
