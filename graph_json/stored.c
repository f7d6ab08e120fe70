#include "graph_json/stored.h"

#include <inttypes.h>
#include <string.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
#error "Weights are used in place, so the host must be little-endian."
#endif

uint64_t stored_bits(const unsigned char *data, size_t size, bool big_endian) {
    uint64_t bits = 0;
    for (size_t i = 0; i < size; i++)
        bits = bits << 8 | data[big_endian ? i : size - 1 - i];
    return bits;
}

static bool usable_in_place(DType dtype, bool big_endian, Bytes bytes) {
    for (size_t i = 0; dtype == BOOL && i < bytes.size; i++)
        if (bytes.data[i] > 1)
            return false;
    return !big_endian;
}

Tensor stored_tensor(Arena *arena, DType dtype, bool big_endian, const Shape *shape, Bytes bytes,
                     const char *what) {
    Tensor tensor = {dtype, *shape, bytes.size ? (const void *)bytes.data : ""};
    if (shape_flaw(shape))
        fail(STATUS_BAD_INPUT, "%s: the shape %s has %s", what, shape_text(arena, shape), shape_flaw(shape));
    uint64_t needed = (uint64_t)dtype_bytes(dtype, shape_count(shape));
    if (needed != bytes.size)
        fail(STATUS_BAD_INPUT, "%s: the shape %s takes %" PRIu64 " bytes, but there are %" PRIu64 "%s", what,
             shape_text(arena, shape), needed, (uint64_t)bytes.size,
             needed > bytes.size ? "; is the file truncated?" : "");
    if (usable_in_place(dtype, big_endian, bytes))
        return tensor;
    size_t size = dtype_size(dtype);
    void *data = arena_alloc(arena, bytes.size, 1);
    for (size_t at = 0; at < bytes.size; at += size) {
        uint64_t bits = stored_bits(bytes.data + at, size, big_endian);
        memcpy((char *)data + at, &(uint64_t){dtype == BOOL ? bits != 0 : bits}, size);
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
