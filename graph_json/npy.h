/* NumPy's .npy files. */
#ifndef GRAPH_JSON_NPY_H
#define GRAPH_JSON_NPY_H

#include "base/platform.h"
#include "graph_json/tensor.h"

bool is_npy(Bytes bytes);
Tensor npy_read(Arena *arena, const char *path, Bytes bytes);

/* What comes before the elements in a file of this tensor. */
Bytes npy_header(Arena *arena, const Tensor *tensor);

#endif
