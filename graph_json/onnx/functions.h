/* Inlines the calls of a model's own functions. */
#ifndef GRAPH_JSON_ONNX_FUNCTIONS_H
#define GRAPH_JSON_ONNX_FUNCTIONS_H

#include "base/array.h"
#include "onnx.pb-c.h"

enum { MAX_CALL_DEPTH = 64, MAX_INLINED_BYTES = 256 << 20 };

typedef struct InlinedNode {
    const Clf__Onnx__Node *proto;
    int position;      /* The place in the graph of this node, or of the call that it came from. */
    struct Call *call; /* That call, if the node has subgraphs. */
} InlinedNode;

typedef ARRAY(InlinedNode) InlinedNodes;

typedef struct Inliner Inliner;

Inliner *onnx_inliner_create(Arena *arena, const Clf__Onnx__Model *model, const char *path);

/* The graph's nodes, with each call replaced by its function's body. A body's nodes and tensors are named
 * "CALL/NAME". Fails, naming `path`, past MAX_CALL_DEPTH, MAX_NODES or MAX_INLINED_BYTES. For a subgraph,
 * `call` is its node's, and the graph's inputs, initializers and outputs are then renamed in place. */
InlinedNodes onnx_inline_functions(Inliner *inliner, const Clf__Onnx__Graph *graph, struct Call *call);

bool onnx_is_default_domain(const char *domain);

#endif
