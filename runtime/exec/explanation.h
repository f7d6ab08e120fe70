/* A plan in the user's terms: which nodes a kernel stands for, what it moves, and why edges were left
 * unfused. */
#ifndef RUNTIME_EXEC_EXPLANATION_H
#define RUNTIME_EXEC_EXPLANATION_H

#include "runtime/exec/planning.h"

typedef struct Explainer {
    Arena *arena;
    const Planned *planned;
    bool *survives; /* For each lowered prim: the plan has a prim of the same value. */
    int *prim_marks, *node_marks;
    int mark;
} Explainer;

Explainer *explainer_create(Arena *arena, const Planned *planned);

typedef struct KernelFacts {
    ARRAY(int) nodes; /* Places in Model.nodes, in order. */
    RuleSet rules;
    double flops;
    /* As if each pass of a template over its data went to memory, and all other repeats to a cache. */
    int64_t bytes_read, bytes_written;
    int64_t local_bytes;
} KernelFacts;

KernelFacts explain_kernel(Explainer *explainer, const Kernel *kernel);

/* A node's name, or "Op#position"; NULL for NO_SOURCE. */
const char *explain_node(Explainer *explainer, int node);

/* The model's name for a prim of the plan, or NULL. */
const char *explain_tensor(const Explainer *explainer, const Prim *prim);

const char *explain_schedule(Explainer *explainer, const ChainSchedule *chain, const Instance *instance);

/* A tensor that one kernel stores and another loads. */
typedef struct Edge {
    int from, to, from_node, to_node;
    const char *tensor, *reason;
    int64_t bytes;
} Edge;

typedef ARRAY(Edge) Edges;
Edges explain_edges(Explainer *explainer);

#endif
