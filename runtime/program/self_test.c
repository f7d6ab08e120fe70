#include "runtime/program/self_test.h"

void run_self_test(Arena *arena, clf_context *context, const KernelRequest *request, int workers,
                   const TestBuffer *buffers, int count) {
    cl_kernel kernel = programs_kernels(context->programs, arena, request)[0];
    cl_mem memory = NULL;
    size_t bytes = 0, items = (size_t)workers;
    for (int i = 0; i < count; i++) {
        cl_int error;
        bytes = (size_t)buffers[i].count * sizeof(cl_int);
        memory = cl.CreateBuffer(context->context, CL_MEM_COPY_HOST_PTR, bytes, buffers[i].words, &error);
        check_cl(error, "allocate memory");
        own_memory(arena, memory);
        check_cl(cl.SetKernelArg(kernel, (cl_uint)i, sizeof(cl_mem), (const void *)&memory),
                 "set an argument");
    }
    /* An adopted queue may be waiting for its owner. */
    cl_command_queue queue = context_profiling_queue(context);
    check_cl(cl.EnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &items, 0, NULL, NULL),
             "launch a kernel");
    check_cl(cl.EnqueueReadBuffer(queue, memory, CL_TRUE, 0, bytes, buffers[count - 1].words, 0, NULL, NULL),
             "read a result");
}
