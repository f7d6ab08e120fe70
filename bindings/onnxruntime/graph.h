/* ONNX Runtime's graphs, as arrays. */
#ifndef BINDINGS_ONNXRUNTIME_GRAPH_H
#define BINDINGS_ONNXRUNTIME_GRAPH_H

#include "support.h"

/* An optional operand or result that is skipped is NULL. */
typedef struct Infos {
    const OrtValueInfo **items;
    size_t count;
} Infos;

Infos node_inputs(Pool *pool, const OrtNode *owner);
Infos node_outputs(Pool *pool, const OrtNode *owner);
Infos graph_inputs(Pool *pool, const OrtGraph *owner);
Infos graph_outputs(Pool *pool, const OrtGraph *owner);
Infos graph_initializers(Pool *pool, const OrtGraph *owner);

/* "" for NULL. */
const char *info_name(const OrtValueInfo *info);

typedef struct GraphValue {
    const OrtValueInfo *info;
    const char *name;
    const struct GraphNode *producer; /* Or NULL. */
    size_t uses;                      /* By nodes, and as an output of the graph. */
} GraphValue;

typedef struct GraphValues {
    GraphValue **items;
    size_t count;
} GraphValues;

typedef struct GraphNode {
    const OrtNode *source;
    GraphValues reads; /* Its operands, and what its subgraphs take from outside. */
    GraphValues writes;
} GraphNode;

typedef struct Graph {
    const OrtGraph *source;
    GraphNode *nodes; /* Each after those that it reads from. */
    size_t node_count;
    GraphValue *values; /* By name. */
    size_t value_count;
} Graph;

/* Some of a graph's nodes, in its order. */
typedef struct Part {
    const Graph *graph;
    const GraphNode **nodes;
    size_t count;
} Part;

const Graph *graph_index(Pool *pool, const OrtGraph *source);

/* A graph of only the node that holds this subgraph; or NULL for a model's main graph. */
const Graph *graph_index_parent(Pool *pool, const OrtGraph *subgraph);

Part graph_whole(Pool *pool, const Graph *graph);

/* What a part reads and does not make, by first use; and what it makes that is used outside it. */
void part_boundary(Pool *pool, Part part, GraphValues *inputs, GraphValues *outputs);

#endif
