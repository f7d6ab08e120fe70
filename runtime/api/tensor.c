/* The public API for tensors. */

#include "runtime/exec/tensor.h"
#include "base/integers.h"
#include "runtime/api/entry.h"

static clf_tensor checked_tensor(clf_dtype dtype, int32_t rank, const int64_t *dims) {
    if (dtype < CLF_F32 || (int)dtype >= DTYPE_COUNT)
        fail(STATUS_BAD_INPUT, "a tensor's dtype cannot be %d", (int)dtype);
    if (rank < 0 || rank > MAX_USER_RANK)
        fail(STATUS_BAD_INPUT, "a tensor's rank must be from 0 to %d, not %d", MAX_USER_RANK, (int)rank);
    if (rank > 0 && !dims)
        fail(STATUS_BAD_INPUT, "a tensor of rank %d needs a shape, not NULL", (int)rank);
    Shape shape = {.rank = rank};
    for (int axis = 0; axis < rank; axis++)
        shape.dims[axis] = dims[axis];
    if ((uint64_t)shape_count(&shape) * dtype_size((DType)dtype) > SIZE_MAX / 2)
        fail(STATUS_BAD_INPUT, "a tensor is larger than this machine's address space");
    return dense_tensor((DType)dtype, &shape, NULL);
}

static void set_strides(clf_tensor *tensor, const int64_t *strides) {
    if (dtype_is_packed(tensor->dtype))
        fail(STATUS_BAD_INPUT, "a tensor of %s cannot have strides, as its elements share bytes",
             dtype_name(tensor->dtype));
    int64_t room = PTRDIFF_MAX / 2;
    for (int axis = 0; axis < tensor->shape.rank; axis++) {
        int64_t extent = tensor->shape.dims[axis];
        if (extent <= 1) /* No step is ever taken along it. */
            continue;
        if (strides[axis] > room / extent || strides[axis] < -room / extent)
            fail(STATUS_BAD_INPUT, "a tensor's stride along axis %d reaches past any address", axis);
        room -= extent * max64(strides[axis], -strides[axis]);
        tensor->is_dense &= strides[axis] == tensor->strides[axis];
        tensor->strides[axis] = strides[axis];
    }
}

static clf_tensor *new_handle(clf_tensor tensor) {
    clf_tensor *handle = arena_source(1, sizeof *handle);
    if (!handle)
        fail(STATUS_OUT_OF_MEMORY, "out of memory");
    *handle = tensor;
    handle->is_wrapped = true;
    return handle;
}

static clf_tensor *wrap_host(clf_tensor tensor, const int64_t *strides, void *data) {
    if (strides)
        set_strides(&tensor, strides);
    tensor.data = data;
    return new_handle(tensor);
}

static clf_tensor *wrap_buffer(clf_tensor tensor, cl_mem buffer) {
    driver_open();
    size_t size = 0, needed = (size_t)dtype_bytes(tensor.dtype, shape_count(&tensor.shape));
    check_cl(cl.GetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof size, &size, NULL), "describe a buffer");
    if (size < needed)
        fail(STATUS_BAD_INPUT, "a tensor of %zu bytes does not fit in a cl_mem of %zu", needed, size);
    tensor.buffer = buffer;
    return new_handle(tensor);
}

clf_status clf_tensor_wrap(clf_dtype dtype, int32_t rank, const int64_t *shape, const int64_t *strides,
                           void *data, clf_tensor **tensor) {
    REFUSE_NULL(tensor);
    *tensor = NULL;
    Status status;
    CATCH(status, *tensor = wrap_host(checked_tensor(dtype, rank, shape), strides, data));
    return (clf_status)status;
}

clf_status clf_tensor_wrap_cl(clf_dtype dtype, int32_t rank, const int64_t *shape, void *cl_buffer,
                              clf_tensor **tensor) {
    REFUSE_NULL(tensor);
    *tensor = NULL;
    REFUSE_NULL(cl_buffer);
    Status status;
    CATCH(status, *tensor = wrap_buffer(checked_tensor(dtype, rank, shape), cl_buffer));
    return (clf_status)status;
}

clf_dtype clf_tensor_dtype(const clf_tensor *tensor) {
    return tensor ? (clf_dtype)tensor->dtype : CLF_UNKNOWN;
}

int32_t clf_tensor_rank(const clf_tensor *tensor) {
    return tensor ? tensor->shape.rank : -1;
}

const int64_t *clf_tensor_shape(const clf_tensor *tensor) {
    return tensor ? tensor->shape.dims : NULL;
}

int64_t clf_tensor_count(const clf_tensor *tensor) {
    return tensor ? shape_count(&tensor->shape) : -1; /* It cannot fail: the shape has been checked. */
}

void *clf_tensor_data(const clf_tensor *tensor) {
    return tensor ? tensor->data : NULL;
}

void clf_tensor_release(clf_tensor *tensor) {
    if (tensor && tensor->is_wrapped)
        arena_sink(tensor);
}
