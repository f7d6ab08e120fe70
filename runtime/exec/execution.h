/* An executable made ready on a device: its buffers allocated, its weights uploaded, its kernels built and
 * bound. Running it again allocates nothing, and sets no argument that has not changed. A new shape costs
 * the extent program and one write of the parameter tables, and allocates only if it is the largest so far.
 */
#ifndef RUNTIME_EXEC_EXECUTION_H
#define RUNTIME_EXEC_EXECUTION_H

#include "runtime/exec/command_log.h"
#include "runtime/exec/executable.h"
#include "runtime/exec/recording.h"
#include "runtime/exec/tensor.h"
#include "runtime/exec/workspace.h"

/* Where one of an executable's memories is. */
typedef struct MemorySlot {
    Allocation *own;     /* The workspace's, for a temporary, an input or an output. */
    Allocation *callers; /* For an input or output: it has a buffer while that is the caller's cl_mem. */
    Allocation *bound;   /* The one of the two that the kernels have. */
    uint64_t version;    /* That one's, when it was bound. */
    bool has_changed;    /* Since the kernels' arguments were set. */
    int64_t offset;      /* Of a table, among all tables. */
} MemorySlot;

typedef struct Execution {
    Arena *arena;
    clf_context *context;
    const Executable *executable;
    cl_kernel *kernels; /* For each launch. */

    int64_t *sizes;   /* For the latest request. */
    int64_t *extents; /* Of the free axes in that request. */
    bool is_sized;    /* That request is one that the executable serves. */

    MemorySlot *slots; /* For each of the executable's memories. */
    bool any_changed;  /* Some slot has. */

    Allocation *tables; /* Each MEMORY_TABLE is a sub-buffer of it. On a remote device it only stages them. */
    bool tables_are_current;

    Arena *recorded;      /* It owns the recording. */
    Recording *recording; /* Of all launches, with their present arguments and sizes; or NULL. */
    int equal_runs;  /* Those in a row that had these arguments and sizes, and might have been replayed. */
    bool may_record; /* Until the driver refuses. */

    int *output_memory; /* For each output. */
    int32_t *faults;
    cl_mem library_scratch;
    CommandLog *commands; /* Those whose statuses have not been checked yet. */
    bool has_run;
    bool
        may_hold_faults; /* Unless the latest run succeeded, the fault flags on the device must be cleared. */
} Execution;

typedef struct ExecutionRequest {
    const Executable *executable;
    const Tensor *inputs;   /* A request that it serves. */
    Workspace *workspace;   /* It must outlive the execution. NULL gives it one of its own. */
    const Table *constants; /* From a Memory's identity to a cl_mem that already holds it; or NULL. */
    Bytes binary;           /* As for a KernelRequest. */
    clf_progress_fn progress;
    void *progress_user;
} ExecutionRequest;

/* Fails if the device would lose part of one of these values. */
void require_32_bits(const Executable *executable, DType dtype, const void *data, int64_t bytes);

/* The arena owns all of it. */
Execution *execution_create(Arena *arena, clf_context *context, const ExecutionRequest *request);

/* Makes later runs serve these inputs, which differ from the first ones only along free axes. False if the
 * executable or the device cannot; it must then not run until this has succeeded. It allocates nothing. */
bool execution_resize(Execution *execution, const Tensor *inputs);

/* What the kernels have for one of the executable's memories. */
cl_mem execution_buffer(const Execution *execution, int memory);

/* Adds its constants to a table for another ExecutionRequest. */
void execution_share_constants(const Execution *execution, Table *constants);

/* The work-group size that some kernel turned out to allow, if that is less than it was made for; else 0. */
int64_t execution_group_limit(const Execution *execution);

/* ---- For a run */

/* In the latest request. */
int64_t execution_bytes(const Execution *execution, int memory);

/* Each gives a memory its buffer: this one, or its own. The kernels get it from execution_set_arguments(). */
void execution_bind(Execution *execution, int memory, Allocation *wanted);
void execution_bind_own(Execution *execution, int memory);

/* Sets the arguments whose slots have changed. */
void execution_set_arguments(Execution *execution);

void execution_write_tables(Execution *execution, cl_command_queue queue);
void execution_drop_recording(Execution *execution);

#endif
