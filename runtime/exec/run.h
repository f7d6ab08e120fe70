/* One run of an execution: uploading its inputs, launching its kernels and downloading its outputs. */
#ifndef RUNTIME_EXEC_RUN_H
#define RUNTIME_EXEC_RUN_H

#include "runtime/exec/execution.h"
#include "runtime/exec/timeline.h"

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
