#include "fusion/memory/arguments.h"

#include "fusion/options/images.h"

enum { MOST_READ_IMAGES = 8, MOST_WRITTEN_IMAGES = 1 }; /* All that an embedded profile promises. */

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

/* A kernel may read an image or write it, but not both. write_imagef may round halves toward zero, and so
 * hide an overflow, so they are written only where the kernel can round them itself. */
static bool suits_an_image(const PlanContext *context, const Kernel *kernel, const Argument *argument) {
    const Buffer *buffer = argument->buffer;
    if (!can_be_image(context, buffer->kind, buffer->dtype, buffer->count) ||
        (argument->written && buffer->dtype == F16 && !has_half_type(context->options)))
        return false;
    EACH_INSTANCE(instance, kernel)
    EACH(Access, access, instance->code->accesses)
        if (access->buffer == buffer && (!access->is_texel || access->writes != argument->written))
            return false;
    return true;
}

static void bind_images(const PlanContext *context, Kernel *kernel) {
    int room[] = {MOST_READ_IMAGES, MOST_WRITTEN_IMAGES};
    bool is_recorded[2] = {false};
    EACH(Argument, argument, kernel->arguments) {
        const Buffer *buffer = argument->buffer;
        if (!room[argument->written] || !suits_an_image(context, kernel, argument))
            continue;
        if (!is_recorded[buffer->kind == BUFFER_WEIGHT])
            record_image_decision(context, buffer->kind, first_instance(kernel)->nest.group->anchor);
        is_recorded[buffer->kind == BUFFER_WEIGHT] = true;
        argument->as_image =
            buffer->layout.memory == LAYOUT_IMAGE &&
            extent_test_le(extent_div(buffer->count, fixed(4)), fixed(context->target->device.image_texels));
        room[argument->written] -= argument->as_image;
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
        bind_images(context, *kernel);
        EACH(Argument, argument, (*kernel)->arguments)
            list_buffer(context, &buffers, argument->buffer);
    }
    EACH(Buffer *, output, outputs)
        list_buffer(context, &buffers, *output);
    return buffers;
}
