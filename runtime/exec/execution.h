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

/* The events of a run's commands, where someone wants its times. */
typedef ARRAY(cl_event) Events;
typedef struct Timeline {
    Arena *arena;
    Events uploads, launches, downloads;
    Events before_library;   /* For each launch: a marker before it if CLBlast made it, in several kernels. */
    double tick_nanoseconds; /* The unit of the events' timestamps. execution_run() sets it. */
} Timeline;

/* In nanoseconds, on the device's clock. */
typedef struct Span {
    uint64_t start, end;
} Span;

Span event_span(const Timeline *timeline, cl_event event);
Span launch_span(const Timeline *timeline, int launch);

/* Where a state is during a run. */
typedef struct StateMemory {
    Allocation *old; /* It has the input's value, */
    int64_t bytes;   /* in so many bytes. */
    /* For the output; the same as `old` in place. If it is NULL, the run leaves the state alone, and works in
     * the execution's own memory. */
    Allocation *next;
} StateMemory;

typedef struct Run {
    cl_command_queue queue;
    const clf_tensor *inputs; /* For each of the model's. */
    const clf_tensor
        *outputs;       /* For each of the executable's. One without memory goes to execution_output(). */
    Timeline *timeline; /* Or NULL. */
    const cl_event *wait_for; /* The run starts after these. */
    int wait_count;
    bool may_replay;           /* It counts only without a timeline. The queue must then be the context's. */
    const StateMemory *states; /* For each of the job's. */
    bool downloads_states;     /* Their outputs reach execution_output() too, in the device's order. */
} Run;

/* A run's steps, in order. The first three only enqueue; execution_collect() is for when the queue is done,
 * and fails if a command was aborted or a kernel reported a fault. */
void execution_upload(Execution *execution, const Run *run);
void execution_launch(Execution *execution, const Run *run, int first, int count);
void execution_download(Execution *execution, const Run *run);
void execution_collect(Execution *execution, const Run *run);

/* The first three steps; and all four, waiting in between. After a failure nothing is left in flight. */
void execution_enqueue(Execution *execution, const Run *run);
void execution_run(Execution *execution, const Run *run);

/* Runs once on zeros, without any of the caller's memory, so that a driver that makes machine code at a
 * kernel's first launch has made it. */
void execution_warm_up(Execution *execution);

/* Reads a buffer between steps. Fails if that, or any command enqueued before it, was aborted. */
void execution_read(Execution *execution, const Run *run, cl_mem buffer, void *data, size_t bytes);

/* For a buffer of the caller's that may be freed, and its address be used again. */
void execution_forget(Execution *execution, cl_mem buffer);

/* Where an output that was given no memory arrives. */
clf_tensor execution_output(Execution *execution, int port);

#endif
