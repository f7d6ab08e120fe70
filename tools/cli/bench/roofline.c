#include "tools/cli/bench/roofline.h"

#include <math.h>

#include "base/integers.h"
#include "runtime/exec/command_log.h"
#include "runtime/program/context.h"
#include "tools/cli/embedded.h"

enum { SUMS = 12, STEPS = 1024, MOST_BUFFER_BYTES = 128 << 20, MOST_GROUP_ITEMS = 256, TRIES = 12 };

#define LONG_ENOUGH_SECONDS 0.01

typedef struct Probe {
    clf_context *context;
    CommandLog *commands;
    cl_mem from, to;
    size_t group_items, most_items;
} Probe;

static cl_mem filled_buffer(Arena *arena, clf_context *context, CommandLog *commands, size_t bytes) {
    cl_int error = CL_SUCCESS;
    cl_mem buffer = cl.CreateBuffer(context->context, CL_MEM_READ_WRITE, bytes, NULL, &error);
    check_cl(error, "allocate a buffer for the roofline");
    own_memory(arena, buffer);
    const float value = 0.5F;
    check_cl(cl.EnqueueFillBuffer(context->queue, buffer, &value, sizeof value, 0, bytes, 0, NULL,
                                  command_log_add(commands, "fill a buffer", NULL)),
             "fill a buffer");
    return buffer;
}

static double best_seconds(const Probe *probe, cl_kernel kernel, size_t items, int tries) {
    double best = INFINITY;
    for (int i = 0; i < tries; i++) {
        double start = clock_seconds();
        check_cl(cl.EnqueueNDRangeKernel(probe->context->queue, kernel, 1, NULL, &items, &probe->group_items,
                                         0, NULL,
                                         command_log_add(probe->commands, "measure the roofline", NULL)),
                 "measure the roofline");
        check_cl(cl.Finish(probe->context->queue), "measure the roofline");
        best = fmin(best, clock_seconds() - start);
        command_log_wait(probe->commands);
    }
    return best;
}

/* Grows the launch until it is long enough to time, so that a simulator takes no longer than a GPU. */
static double items_per_second(const Probe *probe, cl_kernel kernel) {
    const cl_int steps = STEPS;
    check_cl(cl.SetKernelArg(kernel, 0, sizeof(cl_mem), (const void *)&probe->from), "set an argument");
    check_cl(cl.SetKernelArg(kernel, 1, sizeof(cl_mem), (const void *)&probe->to), "set an argument");
    check_cl(cl.SetKernelArg(kernel, 2, sizeof steps, &steps), "set an argument");
    size_t items = probe->group_items;
    while (items * 2 <= probe->most_items && best_seconds(probe, kernel, items, 2) < LONG_ENOUGH_SECONDS)
        items *= 2;
    return (double)items / best_seconds(probe, kernel, items, TRIES);
}

Roofline measure_roofline(Arena *scratch, clf_context *context) {
    const DeviceFacts *facts = &context->device->facts;
    if (!context->device->has_compiler)
        return (Roofline){NAN, NAN};
    int64_t width = clamp64(facts->vector_width, 4, 16), vector_bytes = width * (int64_t)sizeof(float);
    int64_t bytes = floor_power_of_two(min64(MOST_BUFFER_BYTES, facts->allocation_bytes));

    Arena *arena = arena_child(scratch);
    const KernelSource sources[] = {{"roofline_compute", asset_roofline_cl}, {"roofline_copy", ""}};
    KernelRequest request = {arena_format(arena, "typedef float%d Vector;\n", (int)width), sources,
                             COUNT_OF(sources)};
    cl_kernel *kernels = programs_kernels(context->programs, arena, &request);
    CommandLog *commands = command_log_create(arena);
    Probe probe = {context,
                   commands,
                   filled_buffer(arena, context, commands, (size_t)bytes),
                   filled_buffer(arena, context, commands, (size_t)bytes),
                   (size_t)floor_power_of_two(min64(facts->work_group_size / 4, MOST_GROUP_ITEMS)),
                   (size_t)(bytes / vector_bytes)};
    Roofline roofline = {items_per_second(&probe, kernels[0]) * 2 * SUMS * STEPS * (double)width,
                         items_per_second(&probe, kernels[1]) * 2 * (double)vector_bytes};
    arena_release(arena);
    return roofline;
}
