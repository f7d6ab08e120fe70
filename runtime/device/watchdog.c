#include "runtime/device/watchdog.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/device/quirks.h"

#define POLL_SECONDS 0.1
enum { CONNECT_SECONDS = 60 };
enum { POLLS_OF_GRACE = 20 }; /* A call that is only slow to return has this long, once the device is lost. */

static Driver direct;
static cl_device_id remotes[1024];
static atomic_int remote_count;
static atomic_bool is_lost; /* It stays set. */

/* ---- The device that a call concerns; or NULL, which leaves a bad argument to the driver */

static cl_device_id of_queue(cl_command_queue queue) {
    cl_device_id device = NULL;
    direct.GetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), (void *)&device, NULL);
    return device;
}

/* Ours have one device. Of an adopted context with more, the first is watched. */
static cl_device_id of_context(cl_context context) {
    cl_device_id devices[64] = {NULL};
    if (context)
        direct.GetContextInfo(context, CL_CONTEXT_DEVICES, sizeof devices, (void *)devices, NULL);
    return devices[0];
}

#define DEFINE_OF(function, Type, Ask, key)                                                                  \
    static cl_device_id function(Type object) {                                                              \
        cl_context context = NULL;                                                                           \
        direct.Ask(object, key, sizeof(cl_context), (void *)&context, NULL);                                 \
        return of_context(context);                                                                          \
    }

DEFINE_OF(of_memory, cl_mem, GetMemObjectInfo, CL_MEM_CONTEXT)
DEFINE_OF(of_program, cl_program, GetProgramInfo, CL_PROGRAM_CONTEXT)
DEFINE_OF(of_kernel, cl_kernel, GetKernelInfo, CL_KERNEL_CONTEXT)
DEFINE_OF(of_event, cl_event, GetEventInfo, CL_EVENT_CONTEXT)

/* ---- Watching one call */

static bool is_watched(cl_device_id device) {
    for (int i = 0; i < remote_count; i++)
        if (remotes[i] == device)
            return true;
    return false;
}

/* PoCL answers no question about a lost device, not even whether it is available. */
static bool any_is_lost(void) {
    for (int i = 0; i < remote_count && !is_lost; i++) {
        cl_bool is_available = CL_TRUE;
        cl_int error =
            direct.GetDeviceInfo(remotes[i], CL_DEVICE_AVAILABLE, sizeof is_available, &is_available, NULL);
        if (error == CL_DEVICE_NOT_AVAILABLE || !is_available)
            is_lost = true;
    }
    return is_lost;
}

/* PoCL 6.0's sending thread stores a time on the caller's stack, and on a busy host may do so after the call
 * has returned. So a thread is joined, which lets its stack be used again, only many calls later. */
static void retire(Thread *thread) {
    static Lock lock;
    static Thread *retired[64];
    static int next;
    lock_acquire(&lock);
    Thread *oldest = retired[next];
    retired[next] = thread;
    next = (next + 1) % COUNT_OF(retired);
    lock_release(&lock);
    if (!oldest || !thread_wait(oldest, 0))
        return;
    thread_join(oldest);
    free(oldest);
}

/* Runs `make` on a call's arguments and result, which are `size` bytes. Gives an error if it did not return.
 */
static cl_int watch(cl_device_id device, void (*make)(void *call), void *call, size_t size) {
    if (!is_watched(device)) {
        make(call);
        return CL_SUCCESS;
    }
    if (any_is_lost())
        return CL_DEVICE_NOT_AVAILABLE;

    Thread *thread = malloc(sizeof *thread + size); /* No arena owns it, as it may never end. */
    if (!thread)
        return CL_OUT_OF_HOST_MEMORY;
    *thread = (Thread){{make, memcpy(thread + 1, call, size)}};
    if (!thread_start(thread)) {
        free(thread);
        return CL_OUT_OF_HOST_MEMORY;
    }
    bool has_ended = false;
    for (int polls = 0; !has_ended && polls < POLLS_OF_GRACE;) {
        has_ended = thread_wait(thread, POLL_SECONDS);
        polls += !has_ended && (polls || any_is_lost());
    }
    if (has_ended)
        memcpy(call, thread + 1, size);
    retire(thread);
    return has_ended ? CL_SUCCESS : CL_DEVICE_NOT_AVAILABLE;
}

/* ---- Starting */

/* PoCL connects when it is first asked for devices. It must not be left to try again on the caller's thread.
 */
static void start_driver(void *is_refused) {
    thread_block_sigpipe(); /* For the threads that PoCL starts, which write to its sockets. */
    Status status;
    CATCH(status, driver_open());
    cl_platform_id platforms[64];
    cl_uint count = 0, devices = 0;
    if (status != STATUS_OK || cl.GetPlatformIDs(COUNT_OF(platforms), platforms, &count) != CL_SUCCESS)
        return;
    for (cl_uint i = 0; i < count && i < COUNT_OF(platforms); i++) {
        char version[1024] = "";
        cl.GetPlatformInfo(platforms[i], CL_PLATFORM_VERSION, sizeof version, version, NULL);
        if (cl.GetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, 0, NULL, &devices) != CL_SUCCESS &&
            contains_text(version, "remote"))
            *(bool *)is_refused = true;
    }
}

/* The thread is never joined, for the reason given at retire(). */
void watchdog_start_driver(void) {
    static bool has_started, is_refused;
    static Thread thread = {{start_driver, &is_refused}};
    has_started = has_started || thread_start(&thread);
    if (!has_started)
        fail(STATUS_OUT_OF_MEMORY, "cannot start a thread to connect to the remote devices");
    if (!thread_wait(&thread, CONNECT_SECONDS))
        fail(STATUS_DEVICE_FAILED, "a server of PoCL-Remote has not answered in %d seconds", CONNECT_SECONDS);
    if (is_refused)
        fail(STATUS_DEVICE_FAILED,
             "PoCL-Remote cannot reach a server; check that pocld runs at the address in each "
             "POCL_REMOTEn_PARAMETERS");
}

/* ---- The calls */

#define SIZES const size_t *
#define WAITS cl_uint, const cl_event *, cl_event *

/* X(result, name, how it fails, its device, the number of parameters, their types). The parameters are named
 * from the end: the last is p1. */
// clang-format off
#define WATCHED_FUNCTIONS(X) \
    X(cl_context, CreateContext, BY_POINTER, p4[0], 6, \
      const cl_context_properties *, cl_uint, const cl_device_id *, ContextCallback, void *, cl_int *) \
    X(cl_int, ReleaseContext, BY_RESULT, of_context(p1), 1, cl_context) \
    X(cl_command_queue, CreateCommandQueueWithProperties, BY_POINTER, p3, 4, \
      cl_context, cl_device_id, const cl_ulong *, cl_int *) \
    X(cl_command_queue, CreateCommandQueue, BY_POINTER, p3, 4, \
      cl_context, cl_device_id, cl_command_queue_properties, cl_int *) \
    X(cl_int, ReleaseCommandQueue, BY_RESULT, of_queue(p1), 1, cl_command_queue) \
    X(cl_int, Finish, BY_RESULT, of_queue(p1), 1, cl_command_queue) \
    X(cl_mem, CreateBuffer, BY_POINTER, of_context(p5), 5, cl_context, cl_mem_flags, size_t, void *, cl_int *) \
    X(cl_mem, CreateImage, BY_POINTER, of_context(p6), 6, \
      cl_context, cl_mem_flags, const cl_image_format *, const cl_image_desc *, void *, cl_int *) \
    X(cl_int, ReleaseMemObject, BY_RESULT, of_memory(p1), 1, cl_mem) \
    X(cl_int, BuildProgram, BY_RESULT, of_program(p6), 6, \
      cl_program, cl_uint, const cl_device_id *, const char *, ProgramCallback, void *) \
    X(cl_int, ReleaseProgram, BY_RESULT, of_program(p1), 1, cl_program) \
    X(cl_kernel, CreateKernel, BY_POINTER, of_program(p3), 3, cl_program, const char *, cl_int *) \
    X(cl_int, ReleaseKernel, BY_RESULT, of_kernel(p1), 1, cl_kernel) \
    X(cl_int, WaitForEvents, BY_RESULT, p2 ? of_event(p1[0]) : NULL, 2, cl_uint, const cl_event *) \
    X(cl_int, EnqueueNDRangeKernel, BY_RESULT, of_queue(p9), 9, \
      cl_command_queue, cl_kernel, cl_uint, SIZES, SIZES, SIZES, WAITS) \
    X(cl_int, EnqueueReadBuffer, BY_RESULT, of_queue(p9), 9, \
      cl_command_queue, cl_mem, cl_bool, size_t, size_t, void *, WAITS) \
    X(cl_int, EnqueueWriteBuffer, BY_RESULT, of_queue(p9), 9, \
      cl_command_queue, cl_mem, cl_bool, size_t, size_t, const void *, WAITS) \
    X(cl_int, EnqueueCopyBuffer, BY_RESULT, of_queue(p9), 9, \
      cl_command_queue, cl_mem, cl_mem, size_t, size_t, size_t, WAITS) \
    X(cl_int, EnqueueCopyBufferRect, BY_RESULT, of_queue(p13), 13, \
      cl_command_queue, cl_mem, cl_mem, SIZES, SIZES, SIZES, size_t, size_t, size_t, size_t, WAITS) \
    X(cl_int, EnqueueFillBuffer, BY_RESULT, of_queue(p9), 9, \
      cl_command_queue, cl_mem, const void *, size_t, size_t, size_t, WAITS)

/* Applies F to each type and its parameter's name, with S() between them. */
#define FOR_1(F, S, T) F(T, p1)
#define FOR_2(F, S, T, ...) F(T, p2) S() FOR_1(F, S, __VA_ARGS__)
#define FOR_3(F, S, T, ...) F(T, p3) S() FOR_2(F, S, __VA_ARGS__)
#define FOR_4(F, S, T, ...) F(T, p4) S() FOR_3(F, S, __VA_ARGS__)
#define FOR_5(F, S, T, ...) F(T, p5) S() FOR_4(F, S, __VA_ARGS__)
#define FOR_6(F, S, T, ...) F(T, p6) S() FOR_5(F, S, __VA_ARGS__)
#define FOR_7(F, S, T, ...) F(T, p7) S() FOR_6(F, S, __VA_ARGS__)
#define FOR_8(F, S, T, ...) F(T, p8) S() FOR_7(F, S, __VA_ARGS__)
#define FOR_9(F, S, T, ...) F(T, p9) S() FOR_8(F, S, __VA_ARGS__)
#define FOR_10(F, S, T, ...) F(T, p10) S() FOR_9(F, S, __VA_ARGS__)
#define FOR_11(F, S, T, ...) F(T, p11) S() FOR_10(F, S, __VA_ARGS__)
#define FOR_12(F, S, T, ...) F(T, p12) S() FOR_11(F, S, __VA_ARGS__)
#define FOR_13(F, S, T, ...) F(T, p13) S() FOR_12(F, S, __VA_ARGS__)
#define COMMA() ,
#define SEMICOLON() ;
#define DECLARED(Type, name) Type name
#define NAMED(Type, name) name
#define STORED(Type, name) call->name
// clang-format on

/* A function that returns an object reports its error through its last parameter. */
#define BY_RESULT(error) (error)
#define BY_POINTER(error) (*p1 = (error), NULL)

#define DEFINE_WATCHED(Result, name, FAILS, device, count, ...)                                              \
    typedef struct name##Call {                                                                              \
        FOR_##count(DECLARED, SEMICOLON, __VA_ARGS__);                                                       \
        Result result;                                                                                       \
    } name##Call;                                                                                            \
    static void make_##name(void *user) {                                                                    \
        name##Call *call = user;                                                                             \
        call->result = direct.name(FOR_##count(STORED, COMMA, __VA_ARGS__));                                 \
    }                                                                                                        \
    static Result CL_API_CALL watched_##name(FOR_##count(DECLARED, COMMA, __VA_ARGS__)) {                    \
        name##Call call = {FOR_##count(NAMED, COMMA, __VA_ARGS__)};                                          \
        cl_int error = watch(device, make_##name, &call, sizeof call);                                       \
        return error ? FAILS(error) : call.result;                                                           \
    }
WATCHED_FUNCTIONS(DEFINE_WATCHED)

/* ---- Reads
 *
 * A server that still lives may complete a read after we have given up on it, when the caller's memory may be
 * gone. So the driver reads into memory of ours, which is copied out after a wait that succeeds. */

typedef struct PendingRead {
    struct PendingRead *next;
    cl_event event;
    void *target;
    size_t size;
    char bytes[];
} PendingRead;

static Lock reads_lock;
static PendingRead *pending_reads; /* The oldest first. */

/* `waited` is how the wait ended. Once a device is lost, nothing more is copied or freed. */
static cl_int deliver_reads(cl_int waited) {
    lock_acquire(&reads_lock);
    if (waited == CL_DEVICE_NOT_AVAILABLE)
        is_lost = true;
    bool gives_up = is_lost;
    for (PendingRead **link = &pending_reads; *link && !gives_up;) {
        PendingRead *read = *link;
        cl_int status = CL_QUEUED;
        direct.GetEventInfo(read->event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
        if (status > CL_COMPLETE) {
            link = &read->next;
            continue;
        }
        if (status == CL_COMPLETE)
            memcpy(read->target, read->bytes, read->size);
        *link = read->next;
        direct.ReleaseEvent(read->event);
        free(read);
    }
    lock_release(&reads_lock);
    return gives_up ? CL_DEVICE_NOT_AVAILABLE : waited;
}

static cl_int CL_API_CALL finish(cl_command_queue queue) {
    return is_watched(of_queue(queue)) ? deliver_reads(watched_Finish(queue)) : direct.Finish(queue);
}

static cl_int CL_API_CALL wait_for_events(cl_uint count, const cl_event *events) {
    return count && is_watched(of_event(events[0])) ? deliver_reads(watched_WaitForEvents(count, events))
                                                    : direct.WaitForEvents(count, events);
}

static cl_int CL_API_CALL read_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                                      size_t size, void *target, cl_uint count, const cl_event *waits,
                                      cl_event *event) {
    if (!is_watched(of_queue(queue)))
        return direct.EnqueueReadBuffer(queue, buffer, blocks, offset, size, target, count, waits, event);
    PendingRead *read = malloc(sizeof *read + size);
    if (!read)
        return CL_OUT_OF_HOST_MEMORY;
    *read = (PendingRead){.target = target, .size = size};
    cl_int error = watched_EnqueueReadBuffer(queue, buffer, CL_FALSE, offset, size, read->bytes, count, waits,
                                             &read->event);
    if (error && error != CL_DEVICE_NOT_AVAILABLE) {
        free(read);
        return error;
    }
    if (event && !error) {
        *event = read->event;
        direct.RetainEvent(*event);
    }
    lock_acquire(&reads_lock);
    if (error)
        is_lost = true;
    PendingRead **link = &pending_reads;
    while (*link)
        link = &(*link)->next;
    *link = read;
    lock_release(&reads_lock);
    return error || !blocks ? error : finish(queue);
}

void watchdog_add(cl_device_id device) {
    if (!cl.GetContextInfo || !cl.GetKernelInfo)
        return;
    if (cl.Finish != finish) {
        direct = cl;
        remote_count = 0;
#define INSTALL(Result, name, ...) cl.name = cl.name ? watched_##name : NULL;
        WATCHED_FUNCTIONS(INSTALL)
#undef INSTALL
        cl.Finish = finish;
        cl.WaitForEvents = wait_for_events;
        cl.EnqueueReadBuffer = read_buffer;
    }
    if (is_watched(device))
        return;
    if (remote_count == COUNT_OF(remotes))
        fail(STATUS_UNSUPPORTED, "there are more remote devices than the limit of %d", COUNT_OF(remotes));
    remotes[remote_count] = device;
    remote_count++;
}
