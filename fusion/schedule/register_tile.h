/* The register tile of a work-item that multiplies matrices by itself. */
#ifndef FUSION_SCHEDULE_REGISTER_TILE_H
#define FUSION_SCHEDULE_REGISTER_TILE_H

#include "fusion/schedule/variant.h"

/* In vectors. */
int widest_tile(const Target *target);

/* It depends on the columns alone, so that weights packed for one shape serve all. */
int choose_tile_vectors(const Target *target, int64_t vectors);

int choose_tile_rows(const LoopNest *nest, int64_t rows, int tile_vectors);

/* The operations for one step along the depth. */
double tile_step_operations(const Target *target, int tile_rows, int tile_vectors);

/* The time for work and for fetching its operands, which mostly overlap. */
double overlapped_seconds(double compute, double fetch);

#endif
