/* What the builders of fusion/ir/graph.h share. */
#ifndef FUSION_IR_GRAPH_INTERN_H
#define FUSION_IR_GRAPH_INTERN_H

#include "fusion/ir/graph.h"

/* Starts a prim on the stack. Set its attributes, then intern it. */
void prim_draft(Prim *draft, PrimKind kind, DType dtype, const Shape *shape);

/* The graph's one prim like `draft` over these inputs. Whatever has no elements is a constant. */
Prim *prim_intern(Graph *graph, const Prim *draft, Prim *const *inputs, int input_count);

Hash prim_hash(const Prim *draft, Prim *const *inputs, int input_count);
Prim *graph_find(const Graph *graph, Hash hash);

void require_rank(int rank);

#endif
