#include "runtime/program/context.h"

#include "base/shared.h"
#include "runtime/device/choice.h"
#include "runtime/device/target.h"
#include "runtime/device/threads.h"

/* From cl_khr_priority_hints, cl_qcom_priority_hint and cl_qcom_perf_hint. */
enum {
    QUEUE_PRIORITY = 0x1096,
    QUEUE_PRIORITY_LOW = 1 << 2,
    QCOM_PERFORMANCE = 0x40C2,
    QCOM_PERFORMANCE_HIGH = 0x40C3,
    QCOM_PRIORITY = 0x40C9,
    QCOM_PRIORITY_LOW = 0x40CC,
};

/* A phone's GPU also draws the screen, so we ask to run fast but to give way. A driver may refuse. */
static bool offers_hint(const clf_context *context, const char *extension) {
    return context->facts.kind == TARGET_MOBILE && device_has_extension(context->device, extension);
}

static cl_context create_cl_context(const clf_context *context) {
    cl_context_properties properties[7] = {CL_CONTEXT_PLATFORM,
                                           (cl_context_properties)context->device->platform_id};
    int count = 2;
    if (offers_hint(context, "cl_qcom_perf_hint")) {
        properties[count++] = QCOM_PERFORMANCE;
        properties[count++] = QCOM_PERFORMANCE_HIGH;
    }
    if (offers_hint(context, "cl_qcom_priority_hint")) {
        properties[count++] = QCOM_PRIORITY;
        properties[count++] = QCOM_PRIORITY_LOW;
    }
    cl_int error;
    cl_context made = cl.CreateContext(properties, 1, &context->device->id, NULL, NULL, &error);
    if (error != CL_SUCCESS && count > 2) {
        properties[2] = 0;
        made = cl.CreateContext(properties, 1, &context->device->id, NULL, NULL, &error);
    }
    check_cl(error, "create a context");
    return made;
}

static cl_command_queue create_queue(const clf_context *context, cl_command_queue_properties flags) {
    const Device *device = context->device;
    cl_command_queue queue = NULL;
    cl_int error = CL_INVALID_VALUE;
    if (offers_hint(context, "cl_khr_priority_hints") && device->opencl_version >= 200 &&
        cl.CreateCommandQueueWithProperties) {
        const cl_ulong properties[] = {CL_QUEUE_PROPERTIES, flags, QUEUE_PRIORITY, QUEUE_PRIORITY_LOW, 0};
        queue = cl.CreateCommandQueueWithProperties(context->context, device->id, properties, &error);
    }
    if (error != CL_SUCCESS)
        queue = cl.CreateCommandQueue(context->context, device->id, flags, &error);
    check_cl(error, "create a queue");
    return queue;
}

static void create_profiling_queue(clf_context *context) {
    if (!context->profiling_queue)
        context->profiling_queue =
            own_queue(&context->shared.arena, create_queue(context, CL_QUEUE_PROFILING_ENABLE));
}

cl_command_queue context_profiling_queue(clf_context *context) {
    WITH_LOCK(&context->profiling_lock, create_profiling_queue(context));
    return context->profiling_queue;
}

static void set_device(clf_context *context, const Device *device) {
    Arena *scratch = arena_child(&context->shared.arena);
    context->device = device;
    context->facts = target_facts(scratch, context->options.target, &device->facts);
    arena_release(scratch);
    if (device->quirks->cuts_loops_short)
        options_warn(&context->options,
                     "%s ends long loops early, which can make results wrong; check a model with verify",
                     device->name);
}

static void open_device(clf_context *context, const Device *device) {
    Arena *arena = &context->shared.arena;
    set_device(context, device_with_threads(arena, device, &context->options));
    context->context = own_context(arena, create_cl_context(context));
    context->queue = own_queue(arena, create_queue(context, 0));
    context->programs = programs_create(arena, context->context, context->device, &context->options);
}

typedef struct ContextRequest {
    const clf_options *options;
    cl_command_queue queue; /* To adopt. */
    cl_device_id device;    /* For a peer. */
} ContextRequest;

static void fill_peer(void *object, const void *user) {
    clf_context *peer = object;
    const ContextRequest *request = user;
    peer->options = options_copy(&peer->shared.arena, request->options);
    open_device(peer, device_with_id(&peer->shared.arena, request->device));
}

static void release_peer(void *peer) {
    shared_release(peer);
}

static void fill_chosen(void *object, const void *user) {
    clf_context *context = object;
    const ContextRequest *request = user;
    Arena *arena = &context->shared.arena;
    context->options = options_copy(arena, request->options);
    DeviceFailures failures = {0};
    DeviceList all = devices_list_with_failures(arena, &failures);
    EACH(const char *, failure, failures)
        options_warn(&context->options, "%s", *failure);
    DeviceList chosen = devices_choose(arena, all, context->options.device);
    open_device(context, chosen.items[0]);
    for (int i = 1; i < chosen.count; i++) {
        ContextRequest next = {request->options, .device = chosen.items[i]->id};
        clf_context *peer = shared_create(sizeof *peer, fill_peer, &next);
        arena_defer(arena, release_peer, peer);
        PUSH(arena, context->peers, peer);
    }
}

static void ask_queue(cl_command_queue queue, cl_command_queue_info key, size_t size, void *answer) {
    check_cl(cl.GetCommandQueueInfo(queue, key, size, answer, NULL), "describe the queue");
}

static void fill_adopted(void *object, const void *user) {
    clf_context *context = object;
    const ContextRequest *request = user;
    Arena *arena = &context->shared.arena;
    driver_open();
    cl_command_queue_properties flags;
    cl_device_id device;
    ask_queue(request->queue, CL_QUEUE_PROPERTIES, sizeof flags, &flags);
    ask_queue(request->queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), (void *)&device);
    ask_queue(request->queue, CL_QUEUE_CONTEXT, sizeof(cl_context), (void *)&context->context);
    if (flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
        fail(STATUS_BAD_INPUT,
             "the queue to adopt runs commands out of order; clfuse needs an in-order queue");
    context->options = options_copy(arena, request->options);
    set_device(context, device_with_id(arena, device));
    check_cl(cl.RetainContext(context->context), "retain the context");
    own_context(arena, context->context);
    check_cl(cl.RetainCommandQueue(request->queue), "retain the queue");
    context->queue = own_queue(arena, request->queue);
    context->programs = programs_create(arena, context->context, context->device, &context->options);
}

clf_context *context_create(const clf_options *options) {
    return shared_create(sizeof(clf_context), fill_chosen, &(ContextRequest){options});
}

clf_context *context_adopt(cl_command_queue queue, const clf_options *options) {
    return shared_create(sizeof(clf_context), fill_adopted, &(ContextRequest){options, queue});
}
