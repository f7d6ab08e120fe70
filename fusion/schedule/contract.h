/* What tiling a contraction and instantiating it share. */
#ifndef FUSION_SCHEDULE_CONTRACT_H
#define FUSION_SCHEDULE_CONTRACT_H

#include "fusion/schedule/schedule.h"

/* A contraction as its templates see it. What is summed over is `taps` runs of `depth` neighbouring elements.
 */
typedef struct Product {
    int64_t batches, rows, taps, depth;
    int64_t vectors; /* Of columns, those of its siblings too. */
    int lanes, depth_lanes;
    bool left_is_plain;  /* A bare load of floats, so that a pointer to each run will do. */
    bool left_is_dense;  /* Its lanes load as a vector. */
    bool right_is_plain; /* Packed floats. */
} Product;

const Product *product_of(Planner *planner, Stage *stage);

Tiling tile_contraction(Planner *planner, Stage *stage, Frame frame);

/* How a private body gets its left operand: Tiling.algorithm. */
enum { LEFT_DIRECT, LEFT_COPIED };

enum { FPGA_BLOCK = 32 };

/* The sizes of the arrays in contract_private.cl. */
typedef struct PrivateArrays {
    int64_t left_rows;    /* Rows of the left operand that are copied; 0 if it is read in place. */
    int64_t chunk_steps;  /* Room for one chunk of the depth, in the copy of either operand. */
    int64_t sum_floats;   /* Partial sums that are kept between chunks. */
    int64_t total_floats; /* Of all the arrays together. */
} PrivateArrays;

PrivateArrays private_arrays(const Planner *planner, const Product *product, const Tiling *tiling);

#endif
