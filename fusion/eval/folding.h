/* Questions about known prims that the rewrites and the analyses both ask. */
#ifndef FUSION_EVAL_FOLDING_H
#define FUSION_EVAL_FOLDING_H

#include "fusion/ir/graph.h"

/* Whether the host should compute a prim, given the same for its inputs. */
bool is_folded(const Prim *prim, bool inputs_folded);

/* Whether a prim is one known number, repeated; and then which. */
bool uniform_value(const Prim *prim, double *value);

#endif
