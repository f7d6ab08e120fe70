/* Elements as binary files store them. */
#ifndef GRAPH_JSON_STORED_H
#define GRAPH_JSON_STORED_H

#include "base/platform.h"
#include "graph_json/tensor.h"

typedef struct StoredType {
    char kind; /* NumPy's letters b, i, u and f; or 0 for a dtype that NumPy lacks. */
    size_t size;
    bool big_endian;
    DType dtype; /* If `kind` is 0. */
} StoredType;

/* How files store a dtype, in little-endian order. */
StoredType stored_type_of(DType dtype);

/* The narrowest dtype that holds every value of a stored type (but for uint64). False if there is none. */
bool stored_dtype(StoredType type, DType *dtype);

/* A tensor that points into `bytes` where it can, and is converted where it must be. Fails, naming `what`,
 * unless the bytes fit the shape exactly. */
Tensor stored_tensor(Arena *arena, StoredType type, const Shape *shape, Bytes bytes, const char *what);

/* An unsigned integer of up to eight bytes. */
uint64_t stored_bits(const unsigned char *data, size_t size, bool big_endian);

/* Reasons for Value.unsupported. */
const char *unsupported_dtype(Arena *arena, const char *name);
const char *unsupported_rank(Arena *arena);

#endif
