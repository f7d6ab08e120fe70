/* The values of the prims of fusion/ir/loops.h. */
#ifndef FUSION_EVAL_EVALUATE_LOOP_H
#define FUSION_EVAL_EVALUATE_LOOP_H

#include "fusion/eval/evaluate_view.h"

/* The most steps that it takes, roughly. */
double loop_steps(const Prim *prim);

/* The operands and the result are dense. */
void evaluate_loop(Arena *scratch, const Prim *prim, Cell *const *operands, Cell *result);

#endif
