/* The one host evaluator of primitives, in double and exact int64. It folds constants, makes the weights that
 * kernels read, and is the reference that kernels are checked against; so it shares no code with them. */
#ifndef FUSION_EVAL_EVALUATE_H
#define FUSION_EVAL_EVALUATE_H

#include "fusion/ir/graph.h"

/* A value supplied from outside: an input's, or any other prim's in place of computing it. */
typedef struct Given {
    const Prim *prim;
    Tensor tensor;
} Given;

/* Evaluates `count` prims into dense, aligned tensors in `arena`. Floats come as F64, all else in its own
 * dtype.
 *
 * Symbolic extents have their values for the request at hand: see symbols_bind().
 *
 * Floats stay in double throughout, but are rounded to their dtype by a cast, and before an operation that
 * `jumps`. Time and memory depend only on the prims between the roots and what is given or constant, and
 * intermediate values are freed once used. An index out of range fails with STATUS_BAD_INPUT. */
void evaluate(Arena *arena, const Prim *const *roots, int count, const Given *given, int given_count,
              Tensor *results);

/* Evaluates an evaluable prim straight into `destination` as `dtype`, dense. Views of a constant are never
 * copied on the way, and the pages of a mapped weight are evicted afterwards. To F16, finite values saturate.
 */
void evaluate_into(const Prim *prim, DType dtype, void *destination);

/* No finite element of a known prim is larger in size. It looks through views, and so may
 * overestimate. */
double magnitude_bound(const Prim *prim);

/* The largest finite magnitudes of a known prim of floats along `axes`, a bit for each. `largest` is dense
 * over the other axes, and starts as zeros. */
void largest_magnitudes(const Prim *prim, uint32_t axes, double *largest);

/* Whether a prim only rearranges constants of F32 whose every element is also a bfloat16. */
bool holds_bfloat16(const Prim *prim);

#define LARGEST_HALF 65504.0

#endif
