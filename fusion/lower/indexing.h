/* What gathers and scatters share. */
#ifndef FUSION_LOWER_INDEXING_H
#define FUSION_LOWER_INDEXING_H

#include "fusion/lower/operator.h"

/* An operand that must be of I32 or I64. */
Prim *operand_indices(const Node *node, int index);

/* The first operand, cut to the shape of the second along all axes but one. */
Prim *cut_to_indices(Node *node, int axis);

/* Turns the tuples along the last axis of `tuples` into indices of the axes of `shape` from `first` on,
 * merged. A tuple with any part out of range gives an index out of range, for the run to report. */
Prim *merged_indices(Node *node, Prim *tuples, const Extents *shape, int first);

#endif
