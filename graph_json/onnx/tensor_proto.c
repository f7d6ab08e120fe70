#include "graph_json/onnx/tensor_proto.h"

#include <stdlib.h>
#include <string.h>

#include "graph_json/files.h"
#include "graph_json/onnx/wire.h"
#include "graph_json/stored.h"

enum { EXTERNAL = 1 }; /* TensorProto.DataLocation */

const char *proto_unsupported(Arena *arena, const Clf__Onnx__Tensor *proto) {
    DType dtype;
    if (proto->has_segment) /* A SequenceProto has its items under this field's number. */
        return "it is a sequence or an optional, or is stored in segments";
    if (!dtype_from_onnx(proto->data_type, &dtype))
        return unsupported_dtype(arena, onnx_dtype_name(proto->data_type));
    return proto->n_dims > MAX_USER_RANK ? unsupported_rank(arena) : NULL;
}

static const char *external_entry(const Clf__Onnx__Tensor *proto, const char *key) {
    for (size_t i = 0; i < proto->n_external_data; i++)
        if (strcmp(proto->external_data[i]->key, key) == 0)
            return proto->external_data[i]->value;
    return NULL;
}

static uint64_t external_number(const Clf__Onnx__Tensor *proto, const char *key, uint64_t fallback,
                                const char *what) {
    const char *text = external_entry(proto, key);
    if (!text)
        return fallback;
    if (!*text || text[strspn(text, "0123456789")])
        fail(STATUS_BAD_INPUT, "%s: the %s of its external data, \"%s\", is not a number", what, key, text);
    return strtoull(text, NULL, 10);
}

static Bytes external_file(ProtoReader *reader, const char *location) {
    Bytes *file = table_get_name(&reader->files, location);
    if (!file) {
        file = NEW(reader->scratch, Bytes);
        *file = source_read_beside(reader->source, reader->arena, reader->path, location);
        refuse_lfs_pointer(path_beside(reader->scratch, reader->path, location), *file);
        table_put_name(&reader->files, location, file);
    }
    return *file;
}

static Bytes external_bytes(ProtoReader *reader, const Clf__Onnx__Tensor *proto, uint64_t needed,
                            const char *what) {
    const char *location = external_entry(proto, "location");
    if (!location)
        fail(STATUS_BAD_INPUT, "%s: its external data has no location", what);
    Bytes file = external_file(reader, location);
    uint64_t offset = external_number(proto, "offset", 0, what),
             length = external_number(proto, "length", needed, what);
    if (offset > file.size || length > file.size - offset)
        fail(STATUS_BAD_INPUT, "%s: its data runs past the end of \"%s\"; is that file truncated?", what,
             location);
    return length ? (Bytes){file.data + offset, (size_t)length} : (Bytes){0};
}

/* Nearly always there is one part, which needs no copy. */
static Bytes joined(Arena *arena, const ProtobufCBinaryData *parts, size_t count) {
    if (count == 1)
        return wire_bytes(parts[0]);
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += wire_bytes(parts[i]).size;
    unsigned char *data = arena_alloc(arena, size, 1), *end = data;
    for (size_t i = 0; i < count; i++) {
        Bytes part = wire_bytes(parts[i]);
        memcpy(end, part.data, part.size);
        end += part.size;
    }
    return (Bytes){data, size};
}

/* The typed fields hold narrow integers, and the bits of 16-bit floats, in wider ones. */
static Bytes narrowed(Arena *arena, const void *values, size_t count, size_t from, size_t to) {
    unsigned char *data = arena_alloc(arena, count, to);
    for (size_t i = 0; i < count; i++)
        memcpy(data + i * to, (const char *)values + i * from, to);
    return (Bytes){data, count * to};
}

static Bytes inner_bytes(Arena *arena, const Clf__Onnx__Tensor *proto, DType dtype) {
    Bytes raw = proto->n_raw_data ? wire_bytes(proto->raw_data[proto->n_raw_data - 1]) : (Bytes){0};
    if (raw.size)
        return raw;
    if (dtype == F32)
        return joined(arena, proto->float_data, proto->n_float_data);
    if (dtype == F64)
        return joined(arena, proto->double_data, proto->n_double_data);
    if (dtype == U32 || dtype == U64)
        return narrowed(arena, proto->uint64_data, proto->n_uint64_data, 8, dtype_size(dtype));
    if (dtype == I64)
        return narrowed(arena, proto->int64_data, proto->n_int64_data, 8, dtype_size(dtype));
    return narrowed(arena, proto->int32_data, proto->n_int32_data, 4, dtype_size(dtype));
}

const Tensor *proto_tensor(ProtoReader *reader, const Clf__Onnx__Tensor *proto, const char *what) {
    const char *reason = proto_unsupported(reader->scratch, proto);
    if (reason)
        fail(STATUS_UNSUPPORTED, "%s: %s", what, reason);
    DType dtype = F32;
    dtype_from_onnx(proto->data_type, &dtype);
    Shape shape = {.rank = (int)proto->n_dims};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = proto->dims[axis];
    uint64_t needed = shape_flaw(&shape) ? 0 : (uint64_t)dtype_bytes(dtype, shape_count(&shape));
    Bytes bytes = proto->data_location == EXTERNAL ? external_bytes(reader, proto, needed, what)
                                                   : inner_bytes(reader->arena, proto, dtype);
    Tensor tensor = stored_tensor(reader->arena, dtype, false, &shape, bytes, what);
    return arena_copy(reader->arena, &tensor, sizeof tensor);
}
