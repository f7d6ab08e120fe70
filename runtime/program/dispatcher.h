/* One entry point for many kernels. Some drivers have a large fixed cost for each entry point that they turn
 * into machine code. For them, a program's kernels become functions, and one kernel, the dispatcher, calls
 * the function that its last argument picks. */
#ifndef RUNTIME_PROGRAM_DISPATCHER_H
#define RUNTIME_PROGRAM_DISPATCHER_H

#include "base/text.h"
#include "runtime/device/driver.h"
#include "runtime/program/kernel_source.h"

/* Every launch passes as many buffers as the widest function takes, so wider kernels keep their own entry. */
enum { MAX_DISPATCHED_BUFFERS = 32 };

typedef struct Dispatcher {
    int count;   /* Of its functions. */
    int buffers; /* The most that one of them takes. */
    int64_t local_floats;
    Text cases;
} Dispatcher;

#define DISPATCHER_NAME "dispatch"

bool can_dispatch(const KernelSource *kernel);

/* Appends the kernel to `source` as a function, and gives the number that picks it. */
int dispatcher_add(Dispatcher *dispatcher, Text *source, const KernelSource *kernel);

/* Appends the entry point to `source`, if any function was added. */
void dispatcher_finish(const Dispatcher *dispatcher, Text *source);

/* Makes a new cl_kernel of the dispatcher call one function. That function's buffers are then set as those of
 * a kernel of its own would be. */
void dispatcher_select(const Dispatcher *dispatcher, cl_kernel kernel, int number);

#endif
