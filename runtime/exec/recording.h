/* Launches that the driver records once and then enqueues with one call, through cl_khr_command_buffer or
 * Adreno's cl_qcom_recordable_queues. */
#ifndef RUNTIME_EXEC_RECORDING_H
#define RUNTIME_EXEC_RECORDING_H

#include "runtime/exec/command_log.h"
#include "runtime/program/context.h"

/* The arguments of one clEnqueueNDRangeKernel. */
typedef struct KernelRange {
    cl_kernel kernel;
    cl_uint axes;
    size_t global[2], local[2];
} KernelRange;

typedef struct Recording Recording;

/* Records the launches with the arguments that their kernels have now. Gives NULL if the device cannot
 * record, or if its driver refuses. The arena owns what was made, in either case. */
Recording *recording_create(Arena *arena, const clf_context *context, const KernelRange *launches, int count);

/* Enqueues the launches on the context's queue, and flushes it as often as the device needs. False if the
 * driver refuses, in which case the first launches may have been enqueued. */
bool recording_replay(const Recording *recording, CommandLog *commands);

#endif
