/* Reads ONNX models. Defined only in builds with CLF_WITH_ONNX. Tensors point into `bytes` where they can. */
#ifndef GRAPH_JSON_ONNX_IMPORT_H
#define GRAPH_JSON_ONNX_IMPORT_H

#include "graph_json/builder.h"

void onnx_read_model(ModelBuilder *builder, Bytes bytes);

#endif
