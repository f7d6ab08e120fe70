/* Choosing among a variant's candidates, by their estimates. */
#ifndef FUSION_SCHEDULE_TILING_H
#define FUSION_SCHEDULE_TILING_H

#include "fusion/schedule/variant.h"

typedef struct RankedTiling {
    const Tiling *tiling;
    double tile_seconds; /* For one tile. */
    double seconds;      /* For all tiles; or under a chain's block, for the parts of one block. */
} RankedTiling;

/* The candidates that fit the budget, the fastest first. It is large, so callers keep one and use it again.
 */
typedef struct Ranking {
    Candidates candidates;
    RankedTiling ranked[MAX_CANDIDATES];
} Ranking;

/* Fills in the ranking, and returns how many there are. */
int rank_tilings(const LoopNest *nest, TileBudget budget, Ranking *ranking);

/* Of the ranking for a group alone: the first, or the one that tuning prefers. Records the decision. */
const RankedTiling *decide_tiling(const LoopNest *nest, const Ranking *ranking);

#endif
