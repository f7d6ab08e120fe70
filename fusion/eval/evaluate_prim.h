/* The value of one primitive, from those of its operands. */
#ifndef FUSION_EVAL_EVALUATE_PRIM_H
#define FUSION_EVAL_EVALUATE_PRIM_H

#include "fusion/eval/evaluate_view.h"

/* Turns a view of a prim's first operand into one of the prim, if that takes no copy. */
bool evaluate_as_view(const Prim *prim, View *view);

/* Any other prim with elements, but an input or a constant. The result and all scratch are in `arena`. */
View evaluate_prim(Arena *arena, const Prim *prim, const View *operands);

/* Zeroed and dense. Refuses what is too large for the host to compute. */
View evaluate_allocate(Arena *arena, DType dtype, const Shape *shape);

#endif
