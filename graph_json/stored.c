#include "graph_json/stored.h"

#include <inttypes.h>
#include <string.h>

#include "base/array.h"

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
#error "Weights are used in place, so the host must be little-endian."
#endif

/* Stored types that have no dtype of their own, and are read as a wider one. */
static const struct {
    size_t size;
    DType dtype;
    char kind;
} widened_types[] = {{4, I64, 'u'}, {8, I64, 'u'}};

StoredType stored_type_of(DType dtype) {
    const char *npy = dtype_table[dtype].npy;
    return (StoredType){npy ? npy[1] : 0, dtype_size(dtype), false, dtype};
}

bool stored_dtype(StoredType type, DType *dtype) {
    for (int candidate = 0; candidate < DTYPE_COUNT; candidate++) {
        StoredType own = stored_type_of((DType)candidate);
        if (own.kind == type.kind && own.size == type.size && (own.kind || own.dtype == type.dtype)) {
            *dtype = (DType)candidate;
            return true;
        }
    }
    for (int i = 0; i < COUNT_OF(widened_types); i++) {
        if (widened_types[i].kind == type.kind && widened_types[i].size == type.size) {
            *dtype = widened_types[i].dtype;
            return true;
        }
    }
    return false;
}

uint64_t stored_bits(const unsigned char *data, size_t size, bool big_endian) {
    uint64_t bits = 0;
    for (size_t i = 0; i < size; i++)
        bits = bits << 8 | data[big_endian ? i : size - 1 - i];
    return bits;
}

static bool usable_in_place(StoredType type, DType dtype, Bytes bytes) {
    for (size_t i = 0; dtype == BOOL && i < bytes.size; i++)
        if (bytes.data[i] > 1)
            return false;
    return !type.big_endian && type.size == dtype_size(dtype) && !(type.kind == 'u' && dtype == I64);
}

/* The bits of a stored element in its dtype. */
static uint64_t widen(StoredType type, uint64_t bits, const char *what) {
    if (type.kind == 'u' && bits > INT64_MAX)
        fail(STATUS_BAD_INPUT, "%s: the value %" PRIu64 " does not fit i64", what, bits);
    return type.kind == 'b' ? bits != 0 : bits;
}

Tensor stored_tensor(Arena *arena, StoredType type, const Shape *shape, Bytes bytes, const char *what) {
    Tensor tensor = {.shape = *shape, .data = bytes.size ? (const void *)bytes.data : ""};
    REQUIRE(stored_dtype(type, &tensor.dtype));
    if (shape_flaw(shape))
        fail(STATUS_BAD_INPUT, "%s: the shape %s has %s", what, shape_text(arena, shape), shape_flaw(shape));
    uint64_t needed = type.kind ? (uint64_t)shape_count(shape) * type.size : tensor_bytes(&tensor);
    if (needed != bytes.size)
        fail(STATUS_BAD_INPUT, "%s: the shape %s takes %" PRIu64 " bytes, but there are %" PRIu64 "%s", what,
             shape_text(arena, shape), needed, (uint64_t)bytes.size,
             needed > bytes.size ? "; is the file truncated?" : "");
    if (usable_in_place(type, tensor.dtype, bytes))
        return tensor;
    size_t count = bytes.size / type.size, size = dtype_size(tensor.dtype);
    unsigned char *data = arena_alloc(arena, count, size);
    for (size_t i = 0; i < count; i++) {
        uint64_t bits =
            widen(type, stored_bits(bytes.data + i * type.size, type.size, type.big_endian), what);
        memcpy(data + i * size, &bits, size);
    }
    tensor.data = data;
    return tensor;
}

const char *unsupported_dtype(Arena *arena, const char *name) {
    return arena_format(arena, "its dtype, %s, is not supported", name);
}

const char *unsupported_rank(Arena *arena) {
    return arena_format(arena, "it has more axes than the limit of %d", MAX_USER_RANK);
}
