/* What stands behind a clf_tensor: the caller's memory, on the host or on the device. */
#ifndef RUNTIME_EXEC_TENSOR_H
#define RUNTIME_EXEC_TENSOR_H

#include "graph_json/model.h"
#include "runtime/device/driver.h"
#include "runtime/include/clfuse.h"

/* A plain value that owns nothing, not even a reference to `buffer`: copy it freely. */
struct clf_tensor {
    DType dtype;
    Shape shape;
    int64_t strides[MAX_USER_RANK]; /* In bytes, of any sign; always filled in. */
    bool is_dense;                  /* Row-major, with no gaps. */
    void *data;                     /* Host memory, */
    cl_mem buffer;                  /* or the device's; or neither, for a shape alone. */
    bool is_wrapped;                /* Made by clf_tensor_wrap*(). clf_tensor_release() ignores any other. */
};

/* A dense tensor on the host, such as a runner's output. */
clf_tensor dense_tensor(DType dtype, const Shape *shape, void *data);

/* Copy between a host tensor, with any strides, and dense memory. */
void tensor_gather(const clf_tensor *tensor, void *dense);
void tensor_scatter(const clf_tensor *tensor, const void *dense);

#endif
