/* Elements as binary files store them. */
#ifndef GRAPH_JSON_STORED_H
#define GRAPH_JSON_STORED_H

#include "base/platform.h"
#include "graph_json/tensor.h"

/* A tensor that points into `bytes` where it can, and is converted where it must be. Fails, naming `what`,
 * unless the bytes fit the shape exactly. */
Tensor stored_tensor(Arena *arena, DType dtype, bool big_endian, const Shape *shape, Bytes bytes,
                     const char *what);

/* An unsigned integer of up to eight bytes. */
uint64_t stored_bits(const unsigned char *data, size_t size, bool big_endian);

/* Reasons for Value.unsupported. */
const char *unsupported_dtype(Arena *arena, const char *name);
const char *unsupported_rank(Arena *arena);

#endif
