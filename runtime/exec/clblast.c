#include "runtime/exec/clblast.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/platform.h"

enum { ROW_MAJOR = 101, NOT_TRANSPOSED = 111 };

typedef struct Clblast {
    int (*gemm)(int, int, int, size_t, size_t, size_t, float, cl_mem, size_t, size_t, cl_mem, size_t, size_t,
                float, cl_mem, size_t, size_t, cl_command_queue *, cl_event *, cl_mem);
    int (*scratch_size)(int, int, int, size_t, size_t, size_t, size_t, size_t, size_t, size_t, size_t, size_t,
                        cl_command_queue *, size_t *);
    int (*clear_cache)(void);
} Clblast;

/* Also held around every call: before version 1.6.1, CLBlast's own cache has a race. */
static Lock lock;
static Clblast clblast;
static int holders;

static bool open_library(const char *name) {
    void *library = library_open(name);
    if (!library)
        return false;
    union {
        AnyFunction any[3];
        Clblast table;
    } found = {{library_function(library, "CLBlastSgemmWithTempBuffer"),
                library_function(library, "CLBlastSGemmTempBufferSize"),
                library_function(library, "CLBlastClearCache")}};
    if (found.any[0] && found.any[1] && found.any[2])
        clblast = found.table;
    return clblast.gemm;
}

bool clblast_is_available(void) {
    static const char *const names[] = {"libclblast.so.1", "libclblast.so", "libclblast.dylib",
                                        "clblast.dll"};
    const char *chosen = getenv("CLFUSE_CLBLAST_LIBRARY");
    lock_acquire(&lock);
    bool found = chosen ? open_library(chosen) : clblast.gemm != NULL;
    for (int i = 0; i < COUNT_OF(names) && !found && !chosen; i++)
        found = open_library(names[i]);
    lock_release(&lock);
    return found;
}

static void let_go(void *unused) {
    (void)unused;
    lock_acquire(&lock);
    if (--holders == 0)
        clblast.clear_cache();
    lock_release(&lock);
}

void clblast_hold(Arena *arena) {
    lock_acquire(&lock);
    holders++;
    lock_release(&lock);
    arena_defer(arena, let_go, NULL);
}

static void check_clblast(int status) {
    if (status < 0 && status > -100) /* These are OpenCL's own. */
        check_cl(status, "run a product through CLBlast");
    if (status)
        fail(STATUS_DEVICE_FAILED, "CLBlast failed with status %d", status);
}

int64_t clblast_scratch_bytes(cl_command_queue queue, const GemmShape *shape) {
    size_t bytes = 0;
    lock_acquire(&lock);
    int status = clblast.scratch_size(
        ROW_MAJOR, NOT_TRANSPOSED, NOT_TRANSPOSED, (size_t)shape->rows, (size_t)shape->columns,
        (size_t)shape->depth, (size_t)shape->left_offset, (size_t)shape->left_stride,
        (size_t)shape->right_offset, (size_t)shape->right_stride, 0, (size_t)shape->columns, &queue, &bytes);
    lock_release(&lock);
    check_clblast(status);
    return (int64_t)bytes;
}

void clblast_gemm(cl_command_queue queue, const GemmShape *shape, const cl_mem *operands, cl_mem scratch,
                  cl_event *event) {
    lock_acquire(&lock);
    int status = clblast.gemm(ROW_MAJOR, NOT_TRANSPOSED, NOT_TRANSPOSED, (size_t)shape->rows,
                              (size_t)shape->columns, (size_t)shape->depth, 1.0F, operands[0],
                              (size_t)shape->left_offset, (size_t)shape->left_stride, operands[1],
                              (size_t)shape->right_offset, (size_t)shape->right_stride, 0.0F, operands[2], 0,
                              (size_t)shape->columns, &queue, event, scratch);
    lock_release(&lock);
    check_clblast(status);
}
