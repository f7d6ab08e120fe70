/* Runs a group of nodes that ONNX Runtime has made into one. */
#ifndef BINDINGS_ONNXRUNTIME_FUSED_NODE_H
#define BINDINGS_ONNXRUNTIME_FUSED_NODE_H

#include "settings.h"

/* `graph` holds the group, and `node` stands for it. The result belongs to `owner`, and needs neither. */
OrtNodeComputeInfo *fused_node_create(Pool *owner, Pool *scratch, const Settings *settings,
                                      const OrtGraph *graph, const OrtNode *node);

#endif
