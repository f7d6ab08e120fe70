#include "runtime/exec/recording.h"

#include <string.h>

#include "base/integers.h"

/* One of the driver's recordings. A phone's run has several, with a flush after each. */
typedef struct Part {
    const Recording *recording;
    void *handle;
} Part;

typedef struct Extension {
    bool (*open)(Arena *arena, Recording *recording);

    /* It sets the part's handle as soon as there is one, even if it then fails. */
    cl_int (*record)(Part *part, const KernelRange *launches, int count);
    cl_int (*enqueue)(const Part *part, cl_event *event);
} Extension;

struct Recording {
    const clf_context *context;
    const Extension *extension;
    int64_t part_launches; /* The most that one part holds. */
    ARRAY(Part *) parts;

    cl_int(CL_API_CALL *finish)(void *);
    cl_int(CL_API_CALL *release)(void *);
    AnyFunction create, add, enqueue;  /* Their types depend on the extension. */
    cl_command_queue recordable_queue; /* Adreno's. */
};

typedef cl_int(CL_API_CALL *HandleFunction)(void *);

static AnyFunction find(const Recording *recording, const char *name) {
    return driver_extension_function(recording->context->device->platform_id, name);
}

static bool find_functions(Recording *recording, const char *create, const char *finish, const char *enqueue,
                           const char *release) {
    recording->create = find(recording, create);
    recording->finish = (HandleFunction)find(recording, finish);
    recording->enqueue = find(recording, enqueue);
    recording->release = (HandleFunction)find(recording, release);
    return recording->create && recording->finish && recording->enqueue && recording->release;
}

/* ---- cl_khr_command_buffer */

typedef void *(CL_API_CALL *CreateCommandBuffer)(cl_uint, const cl_command_queue *, const cl_ulong *,
                                                 cl_int *);
typedef cl_int(CL_API_CALL *CommandNDRangeKernel)(void *, cl_command_queue, const cl_ulong *, cl_kernel,
                                                  cl_uint, const size_t *, const size_t *, const size_t *,
                                                  cl_uint, const cl_uint *, cl_uint *, void **);
typedef cl_int(CL_API_CALL *EnqueueCommandBuffer)(cl_uint, cl_command_queue *, void *, EVENTS);

/* As OpenCL 3.0 packs it, or 0 if the device does not say. */
static cl_uint extension_version(Arena *arena, const Device *device, const char *name) {
    enum { DEVICE_EXTENSIONS_WITH_VERSION = 0x1060 };
    typedef struct NameVersion {
        cl_uint version;
        char name[64];
    } NameVersion;
    size_t size = 0;
    if (cl.GetDeviceInfo(device->id, DEVICE_EXTENSIONS_WITH_VERSION, 0, NULL, &size) != CL_SUCCESS)
        return 0;
    NameVersion *list = arena_alloc(arena, size, 1);
    if (cl.GetDeviceInfo(device->id, DEVICE_EXTENSIONS_WITH_VERSION, size, list, NULL) != CL_SUCCESS)
        return 0;
    for (size_t i = 0; i < size / sizeof *list; i++)
        if (strncmp(list[i].name, name, sizeof list[i].name) == 0)
            return list[i].version;
    return 0;
}

/* The extension is provisional, and some of its functions have changed. These five have the same parameters
 * in revisions 0.9.0 to 0.9.8. */
static bool open_command_buffers(Arena *arena, Recording *recording) {
    enum { FIRST_KNOWN = 9 << 12, LAST_KNOWN = FIRST_KNOWN + 8 };
    const Device *device = recording->context->device;
    if (!device_has_extension(device, "cl_khr_command_buffer"))
        return false;
    cl_uint version = extension_version(arena, device, "cl_khr_command_buffer");
    if (version < FIRST_KNOWN || version > LAST_KNOWN)
        return false;
    recording->add = find(recording, "clCommandNDRangeKernelKHR");
    return recording->add &&
           find_functions(recording, "clCreateCommandBufferKHR", "clFinalizeCommandBufferKHR",
                          "clEnqueueCommandBufferKHR", "clReleaseCommandBufferKHR");
}

/* Each launch waits for the one before it, since early revisions promise no other order. */
static cl_int record_command_buffer(Part *part, const KernelRange *launches, int count) {
    const Recording *recording = part->recording;
    cl_int error = CL_SUCCESS;
    part->handle = ((CreateCommandBuffer)recording->create)(1, &recording->context->queue, NULL, &error);
    cl_uint latest = 0;
    for (int i = 0; i < count && !error; i++) {
        cl_uint before = latest;
        error = ((CommandNDRangeKernel)recording->add)(
            part->handle, NULL, NULL, launches[i].kernel, launches[i].axes, NULL, launches[i].global,
            launches[i].local, i > 0, i > 0 ? &before : NULL, &latest, NULL);
    }
    return error ? error : recording->finish(part->handle);
}

static cl_int enqueue_command_buffer(const Part *part, cl_event *event) {
    return ((EnqueueCommandBuffer)part->recording->enqueue)(0, NULL, part->handle, 0, NULL, event);
}

/* ---- cl_qcom_recordable_queues */

typedef void *(CL_API_CALL *NewRecording)(cl_command_queue, cl_int *);

/* Its four lists would change arguments, offsets, global sizes and local sizes. */
typedef cl_int(CL_API_CALL *EnqueueRecording)(cl_command_queue, void *, size_t, const void *, size_t,
                                              const void *, size_t, const void *, size_t, const void *,
                                              EVENTS);

static bool open_recordable_queue(Arena *arena, Recording *recording) {
    enum { DEVICE_RECORDABLE_QUEUE_MAX_SIZE = 0x41DE, QUEUE_RECORDABLE = 1 << 30 };
    const clf_context *context = recording->context;
    cl_uint most = 0;
    if (!device_has_extension(context->device, "cl_qcom_recordable_queues") ||
        cl.GetDeviceInfo(context->device->id, DEVICE_RECORDABLE_QUEUE_MAX_SIZE, sizeof most, &most, NULL) ||
        most == 0 ||
        !find_functions(recording, "clNewRecordingQCOM", "clEndRecordingQCOM", "clEnqueueRecordingQCOM",
                        "clReleaseRecordingQCOM"))
        return false;
    cl_int error;
    cl_command_queue queue =
        cl.CreateCommandQueue(context->context, context->device->id, QUEUE_RECORDABLE, &error);
    if (error)
        return false;
    recording->recordable_queue = own_queue(arena, queue);
    recording->part_launches = min64(recording->part_launches, most);
    return true;
}

static cl_int record_on_queue(Part *part, const KernelRange *launches, int count) {
    const Recording *recording = part->recording;
    cl_int error = CL_SUCCESS;
    part->handle = ((NewRecording)recording->create)(recording->recordable_queue, &error);
    if (error)
        return error;
    for (int i = 0; i < count && !error; i++)
        error = cl.EnqueueNDRangeKernel(recording->recordable_queue, launches[i].kernel, launches[i].axes,
                                        NULL, launches[i].global, launches[i].local, 0, NULL, NULL);
    cl_int ended = recording->finish(part->handle);
    return error ? error : ended;
}

static cl_int enqueue_recording(const Part *part, cl_event *event) {
    const Recording *recording = part->recording;
    return ((EnqueueRecording)recording->enqueue)(recording->context->queue, part->handle, 0, NULL, 0, NULL,
                                                  0, NULL, 0, NULL, 0, NULL, event);
}

/* ---- Either */

/* The first that the device offers is used. */
static const Extension extensions[] = {
    {open_recordable_queue, record_on_queue, enqueue_recording},
    {open_command_buffers, record_command_buffer, enqueue_command_buffer},
};

static void release_part(void *resource) {
    const Part *part = resource;
    if (part->handle)
        part->recording->release(part->handle);
}

Recording *recording_create(Arena *arena, const clf_context *context, const KernelRange *launches,
                            int count) {
    Recording *recording = NEW(arena, Recording);
    recording->context = context;
    recording->part_launches = context->facts.flush_interval ? context->facts.flush_interval : count;
    for (int i = 0; i < COUNT_OF(extensions) && !recording->extension; i++)
        if (extensions[i].open(arena, recording))
            recording->extension = &extensions[i];
    if (!recording->extension)
        return NULL;
    for (int first = 0, length; first < count; first += length) {
        length = (int)min64(recording->part_launches, count - first);
        Part *part = NEW(arena, Part);
        part->recording = recording;
        arena_defer(arena, release_part, part);
        PUSH(arena, recording->parts, part);
        if (recording->extension->record(part, launches + first, length) != CL_SUCCESS)
            return NULL;
    }
    return recording;
}

/* A replay that gives no event counts as refused, since nothing would show that it was aborted. */
bool recording_replay(const Recording *recording, CommandLog *commands) {
    const clf_context *context = recording->context;
    EACH(Part *, part, recording->parts) {
        cl_event *event = command_log_add(commands, "run the recorded kernels", NULL);
        if (recording->extension->enqueue(*part, event) != CL_SUCCESS || !*event)
            return false;
        if (context->facts.flush_interval)
            check_cl(cl.Flush(context->queue), "flush the queue");
    }
    return true;
}
