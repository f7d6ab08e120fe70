/* Reads how the JSON graph format spells tensors. Results live in the reader's arena. */
#ifndef GRAPH_JSON_READ_TENSOR_H
#define GRAPH_JSON_READ_TENSOR_H

#include "base/json_reader.h"
#include "graph_json/model.h"

/* For all of a graph's random constants together: a small file must not be able to ask for any amount. */
#define MAX_RANDOM_BYTES ((int64_t)1 << 32)

typedef struct TensorReader {
    Arena *arena;
    int64_t random_bytes;
} TensorReader;

/* The "dtype" and "shape" of an input or an output. */
Declared *read_declared(Arena *arena, Json object);

/* A constant, or an attribute's tensor. */
const Tensor *read_tensor(TensorReader *reader, Json object);

#endif
