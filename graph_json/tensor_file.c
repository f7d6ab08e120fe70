#include "graph_json/tensor_file.h"

#include <inttypes.h>

#include "graph_json/files.h"
#include "graph_json/npy.h"
#include "graph_json/onnx/tensor_file.h"

Tensor tensor_parse(Arena *arena, const char *path, Bytes bytes) {
    if (is_npy(bytes))
        return npy_read(arena, path, bytes);
    refuse_foreign_file(path, bytes);
#if CLF_WITH_ONNX
    return onnx_read_tensor(arena, path, bytes, NULL);
#else
    fail(STATUS_UNSUPPORTED, "%s: this is no .npy file, and this build cannot read ONNX tensors", path);
#endif
}

Tensor tensor_load(Arena *arena, const char *path) {
    return tensor_parse(arena, path, file_map(arena, path));
}

static bool convert_element(const Tensor *from, DType dtype, void *data, int64_t at) {
    if (dtype_is_float(from->dtype) || (from->dtype == U64 && element_integer(U64, from->data, at) < 0)) {
        double real = element_real(from->dtype, from->data, at);
        element_set_real(dtype, data, at, real);
        return dtype_holds_real(dtype, real);
    }
    int64_t integer = element_integer(from->dtype, from->data, at);
    element_set_integer(dtype, data, at, integer);
    return dtype_holds_integer(dtype, integer);
}

Tensor tensor_convert(Arena *arena, const Tensor *tensor, DType dtype, const char *what) {
    if (tensor->dtype == dtype)
        return *tensor;
    Tensor result = {dtype, tensor->shape, NULL};
    void *data = arena_alloc(arena, tensor_bytes(&result), 1);
    int64_t count = shape_count(&tensor->shape);
    for (int64_t at = 0; at < count; at++)
        if (!convert_element(tensor, dtype, data, at))
            fail(STATUS_BAD_INPUT,
                 "%s: %s is wanted, but element %" PRId64 " of this %s tensor is %s, which does not fit",
                 what, dtype_name(dtype), at, dtype_name(tensor->dtype), element_text(arena, tensor, at, 9));
    result.data = data;
    return result;
}

void tensor_save_npy(Arena *scratch, const Tensor *tensor, const char *path) {
    Tensor saved = tensor_convert(scratch, tensor, dtype_unpacked(tensor->dtype), path);
    Bytes header = npy_header(scratch, &saved);
    FileWriter *file = file_create(scratch, path);
    file_write(file, header.data, header.size);
    file_write(file, saved.data, tensor_bytes(&saved));
    file_commit(file);
}
