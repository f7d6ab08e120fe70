#include "fusion/memory/arguments.h"

enum { MOST_IMAGES = 8 }; /* All that an embedded profile promises. */

static Argument *argument_for(Arena *arena, Kernel *kernel, Buffer *buffer) {
    EACH(Argument, argument, kernel->arguments)
        if (argument->buffer == buffer)
            return argument;
    PUSH(arena, kernel->arguments, (Argument){buffer});
    return &kernel->arguments.items[kernel->arguments.count - 1];
}

static void list_arguments(const PlanContext *context, Kernel *kernel) {
    EACH_INSTANCE(instance, kernel)
    EACH(Access, access, instance->code->accesses)
        if (access->buffer->kind != BUFFER_PANEL)
            argument_for(context->arena, kernel, access->buffer)->written |= access->writes;
    if (kernel->arguments.count > context->argument_limit + RESERVED_ARGUMENTS - 1)
        fail(STATUS_UNSUPPORTED, "a kernel would need %d arguments, more than the device allows",
             kernel->arguments.count);
}

static bool suits_an_image(const DeviceFacts *device, const Kernel *kernel, const Argument *argument) {
    const Buffer *buffer = argument->buffer;
    if (argument->written || (buffer->kind != BUFFER_WEIGHT && buffer->kind != BUFFER_TEMPORARY) ||
        !dtype_is_float(buffer->dtype) || extent_content(buffer->count) % 4)
        return false;
    EACH_INSTANCE(instance, kernel)
    EACH(Access, access, instance->code->accesses)
        if (access->buffer == buffer && !access->is_texel)
            return false;
    return extent_test_le(extent_div(buffer->count, fixed(4)), fixed(device->image_texels));
}

static void choose_images(const DeviceFacts *device, Kernel *kernel) {
    int images = 0;
    EACH(Argument, argument, kernel->arguments) {
        if (!device->prefers_images || images == MOST_IMAGES || !suits_an_image(device, kernel, argument))
            continue;
        argument->as_image = true;
        argument->buffer->layout.memory = LAYOUT_IMAGE;
        images++;
    }
}

static void require_indexable(const PlanContext *context, const Buffer *buffer) {
    int64_t limit = context->target->device.allocation_bytes;
    if (extent_test_le(buffer->count, fixed(INT32_MAX)) && extent_test_le(buffer_bytes(buffer), fixed(limit)))
        return;
    const char *shape = buffer->prim ? extents_now_text(context->arena, &buffer->prim->shape) : "";
    if (extent_now(buffer->count) > INT32_MAX)
        fail(STATUS_UNSUPPORTED,
             "a tensor of shape %s has more than 2^31 elements, the most that kernels index", shape);
    fail(STATUS_OUT_OF_MEMORY,
         "a tensor of shape %s takes %lld bytes, but the device allocates at most %lld at once; try a "
         "smaller batch",
         shape, (long long)extent_now(buffer_bytes(buffer)), (long long)limit);
}

static void list_buffer(const PlanContext *context, BufferList *buffers, Buffer *buffer) {
    if (buffer->id >= 0)
        return;
    require_indexable(context, buffer);
    buffer->id = buffers->count;
    PUSH(context->arena, *buffers, buffer);
}

BufferList assign_arguments(const PlanContext *context, KernelList kernels, BufferList outputs) {
    BufferList buffers = {0};
    EACH(Kernel *, kernel, kernels) {
        list_arguments(context, *kernel);
        choose_images(&context->target->device, *kernel);
        EACH(Argument, argument, (*kernel)->arguments)
            list_buffer(context, &buffers, argument->buffer);
    }
    EACH(Buffer *, output, outputs)
        list_buffer(context, &buffers, *output);
    return buffers;
}
