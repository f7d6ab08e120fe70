/* An executable made ready on a device: its buffers allocated, its weights uploaded, its kernels built and
 * bound. Running it again allocates nothing, and sets no argument that has not changed. */
#ifndef RUNTIME_EXEC_EXECUTION_H
#define RUNTIME_EXEC_EXECUTION_H

#include "runtime/exec/command_log.h"
#include "runtime/exec/executable.h"
#include "runtime/exec/tensor.h"
#include "runtime/program/context.h"

typedef struct Execution {
    Arena *arena;
    clf_context *context;
    const Executable *executable;
    cl_kernel *kernels; /* For each launch. */

    /* For each of the executable's memories. */
    cl_mem *own;   /* An input's or output's is made when first needed. */
    cl_mem *bound; /* What the kernels now have: `own`, or the caller's. */
    void **
        staging; /* Dense host memory for a tensor with strides, or for an output that is the runner's own. */

    bool *changed; /* Since the kernels' arguments were set. */
    bool any_changed;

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
    const Table *constants; /* From a Memory's identity to a cl_mem that already holds it; or NULL. */
    Bytes binary;           /* As for a KernelRequest. */
    clf_progress_fn progress;
    void *progress_user;
} ExecutionRequest;

/* The arena owns all of it. */
Execution *execution_create(Arena *arena, clf_context *context, const ExecutionRequest *request);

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

typedef struct Run {
    cl_command_queue queue;
    const clf_tensor *inputs; /* For each of the model's. */
    const clf_tensor
        *outputs;       /* For each of the executable's. One without memory goes to execution_output(). */
    Timeline *timeline; /* Or NULL. */
    const cl_event *wait_for; /* The run starts after these. */
    int wait_count;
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

/* Reads a buffer between steps. Fails if that, or any command enqueued before it, was aborted. */
void execution_read(Execution *execution, const Run *run, cl_mem buffer, void *data, size_t bytes);

/* For a buffer of the caller's that may be freed, and its address be used again. */
void execution_forget(Execution *execution, cl_mem buffer);

/* Where an output that was given no memory arrives. */
clf_tensor execution_output(Execution *execution, int port);

#endif
