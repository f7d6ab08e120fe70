/* Tensors in files of their own. */
#ifndef GRAPH_JSON_TENSOR_FILE_H
#define GRAPH_JSON_TENSOR_FILE_H

#include "base/platform.h"
#include "graph_json/tensor.h"

/* Reads NumPy's .npy or an ONNX TensorProto (.pb), told apart by content. The data may point into the file,
 * which stays mapped with the arena. */
Tensor tensor_load(Arena *arena, const char *path);

/* The same, for a file's bytes, which must outlive the tensor. */
Tensor tensor_parse(Arena *arena, const char *path, Bytes bytes);

/* The tensor in another dtype, or itself. Fails, naming `what`, if more would be lost than a float's
 * rounding. */
Tensor tensor_convert(Arena *arena, const Tensor *tensor, DType dtype, const char *what);

/* A dtype that NumPy lacks is saved as dtype_unpacked(). */
void tensor_save_npy(Arena *scratch, const Tensor *tensor, const char *path);

#endif
