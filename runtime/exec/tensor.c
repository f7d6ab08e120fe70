#include "runtime/exec/tensor.h"

#include <string.h>

clf_tensor dense_tensor(DType dtype, const Shape *shape, void *data) {
    REQUIRE(shape->rank <= MAX_USER_RANK);
    clf_tensor tensor = {.dtype = dtype, .shape = *shape, .is_dense = true, .data = data};
    int64_t stride = (int64_t)dtype_size(dtype);
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        tensor.strides[axis] = stride;
        stride *= shape->dims[axis];
    }
    return tensor;
}

/* Calls for as few copies as the strides allow: the dense axes at the end move as one run. */
static void copy_runs(const clf_tensor *tensor, char *dense, bool to_dense) {
    const int64_t *dims = tensor->shape.dims, *strides = tensor->strides;
    int64_t size = dtype_bytes(tensor->dtype, shape_count(&tensor->shape));
    bool is_packed = dtype_is_packed(tensor->dtype); /* It is dense then. */
    int64_t run = is_packed ? size : (int64_t)dtype_size(tensor->dtype);
    int outer = is_packed ? 0 : tensor->shape.rank;
    while (outer > 0 && (strides[outer - 1] == run || dims[outer - 1] == 1))
        run *= dims[--outer];
    int64_t at[MAX_USER_RANK] = {0}, offset = 0;
    for (int64_t done = 0; done < size; done += run) {
        char *strided = (char *)tensor->data + offset;
        memcpy(to_dense ? dense + done : strided, to_dense ? strided : dense + done, (size_t)run);
        for (int axis = outer - 1; axis >= 0; axis--) {
            offset += strides[axis];
            if (++at[axis] < dims[axis])
                break;
            offset -= strides[axis] * dims[axis];
            at[axis] = 0;
        }
    }
}

void tensor_gather(const clf_tensor *tensor, void *dense) {
    copy_runs(tensor, dense, true);
}

void tensor_scatter(const clf_tensor *tensor, const void *dense) {
    copy_runs(tensor, (char *)dense, false);
}
