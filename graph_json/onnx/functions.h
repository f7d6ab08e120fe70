/* Inlines the calls of a model's own functions. */
#ifndef GRAPH_JSON_ONNX_FUNCTIONS_H
#define GRAPH_JSON_ONNX_FUNCTIONS_H

#include "base/array.h"
#include "onnx.pb-c.h"

enum { MAX_CALL_DEPTH = 64, MAX_INLINED_BYTES = 256 << 20 };

typedef struct InlinedNode {
    const Clf__Onnx__Node *proto;
    int position; /* The place in the graph of this node, or of the call that it came from. */
} InlinedNode;

typedef ARRAY(InlinedNode) InlinedNodes;

/* The graph's nodes, with each call replaced by its function's body. A body's nodes and tensors are named
 * "CALL/NAME". Fails, naming `path`, past MAX_CALL_DEPTH, MAX_NODES or MAX_INLINED_BYTES. */
InlinedNodes onnx_inline_functions(Arena *arena, const Clf__Onnx__Model *model, const char *path);

bool onnx_is_default_domain(const char *domain);

#endif
