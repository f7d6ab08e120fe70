#include "runtime/program/dispatcher.h"

#include "base/integers.h"

bool can_dispatch(const KernelSource *kernel) {
    return kernel->callable.buffers > 0 && kernel->callable.buffers <= MAX_DISPATCHED_BUFFERS;
}

/* The function is not inlined, so that the private arrays of different kernels do not add up on the stack. */
int dispatcher_add(Dispatcher *dispatcher, Text *source, const KernelSource *kernel) {
    text_format(source, "\n#define DISPATCHED static __attribute__((noinline))\n%s#undef DISPATCHED\n",
                kernel->source);
    text_format(&dispatcher->cases, "    case %d: %s(", dispatcher->count, kernel->name);
    for (int i = 0; i < kernel->callable.buffers; i++)
        text_format(&dispatcher->cases, "b%d, ", i);
    text_add(&dispatcher->cases, "index, shared); break;\n");
    dispatcher->buffers = (int)max64(dispatcher->buffers, kernel->callable.buffers);
    dispatcher->local_floats = max64(dispatcher->local_floats, kernel->callable.local_floats);
    return dispatcher->count++;
}

/* `shared` is volatile because PoCL 3.1 crashes if a local array's address is propagated into a function. */
void dispatcher_finish(const Dispatcher *dispatcher, Text *source) {
    if (!dispatcher->count)
        return;
    text_add(source, "\n__kernel __attribute__((reqd_work_group_size(1, 1, 1))) void " DISPATCHER_NAME "(");
    for (int i = 0; i < dispatcher->buffers; i++)
        text_format(source, "__global void *b%d, ", i);
    text_format(source,
                "int number) {\n"
                "    __local float arrays[%lld] __attribute__((aligned(64)));\n"
                "    __local float *volatile shared = arrays;\n"
                "    const int index = get_global_id(0) + get_global_id(1);\n"
                "    switch (number) {\n%s    }\n}\n",
                (long long)max64(dispatcher->local_floats, 1), dispatcher->cases.chars);
}

void dispatcher_select(const Dispatcher *dispatcher, cl_kernel kernel, int number) {
    for (int i = 0; i < dispatcher->buffers; i++)
        check_cl(cl.SetKernelArg(kernel, (cl_uint)i, sizeof(cl_mem), NULL), "set a kernel's argument");
    cl_int selected = number;
    check_cl(cl.SetKernelArg(kernel, (cl_uint)dispatcher->buffers, sizeof selected, &selected),
             "set a kernel's argument");
}
