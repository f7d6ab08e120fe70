/* Reads ONNX's .pb files. Defined only in builds with CLF_WITH_ONNX. The tensor points into `bytes` where it
 * can. */
#ifndef GRAPH_JSON_ONNX_TENSOR_FILE_H
#define GRAPH_JSON_ONNX_TENSOR_FILE_H

#include "graph_json/model.h"

/* A file of one TensorProto, with the dtypes of tensor_load(). */
Tensor onnx_read_tensor(Arena *arena, const char *path, Bytes bytes, const FileSource *source);

#endif
