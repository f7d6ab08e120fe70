/* What the public handles have in common, and what stands behind a model and a tensor. */
#ifndef RUNTIME_HANDLES_H
#define RUNTIME_HANDLES_H

#include "graph_json/model.h"
#include "runtime/driver.h"
#include "runtime/include/clfuse.h"

/* The start of an object that lives in its own arena, which goes when the last reference does. */
typedef struct Shared {
    Arena arena;
    Lock lock; /* Guards `references`. */
    int references;
} Shared;

/* Makes a zeroed object of `size` bytes that starts with a Shared, with one reference, and has `fill`
 * complete it. If that fails, the object is released and the failure goes on. */
void *shared_create(size_t size, void (*fill)(void *object, const void *request), const void *request);

void shared_release(Shared *shared);

/* Keeps the object alive for as long as the arena: `shared_hold(arena, &model->shared)`. */
void shared_hold(Arena *arena, Shared *shared);

/* Returns from a public function, naming its NULL argument. */
#define REFUSE_NULL(argument)                                                                                \
    do {                                                                                                     \
        if (!(argument))                                                                                     \
            return (clf_status)refuse(STATUS_BAD_INPUT, "%s: %s is NULL", __func__, #argument);              \
    } while (0)

struct clf_model {
    Shared shared;
    const Model *model;
    const struct Bundle *bundle; /* NULL unless it was loaded from one. */
};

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
