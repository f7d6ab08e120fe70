/* Counts the memory and the OpenCL objects that the library holds, and has any one request for either fail.
 * For one thread. */
#ifndef TESTS_RUNTIME_LEDGER_H
#define TESTS_RUNTIME_LEDGER_H

#include <malloc.h>
#include <stdlib.h>

#include "tests/support/pretend.h"

/* Since the ledger was opened. An object counts once for each reference. */
typedef struct Holdings {
    int64_t blocks, bytes, objects;
} Holdings;

static Holdings holdings;
static int allocations_left, calls_left; /* Until the one that fails; 0 if none will. */

static bool is_turn(int *left) {
    return *left > 0 && --*left == 0;
}

static void *ledger_source(size_t count, size_t size) {
    void *block = is_turn(&allocations_left) ? NULL : calloc(count, size);
    holdings.blocks += block != NULL;
    holdings.bytes += (int64_t)malloc_usable_size(block);
    return block;
}

static void ledger_sink(void *block) {
    holdings.blocks--;
    holdings.bytes -= (int64_t)malloc_usable_size(block);
    free(block);
}

/* The calls that a runner makes: X([result,] name, parameters, arguments, references gained). */
// clang-format off
#define WAITS cl_uint n, const cl_event *w, cl_event *e
#define QUERY size_t s, void *p, size_t *z
#define CALLS_WITH_STATUS(X) \
    X(BuildProgram, (cl_program a, cl_uint b, const cl_device_id *c, const char *d, ProgramCallback f, void *g), (a, b, c, d, f, g), 0) \
    X(SetKernelArg, (cl_kernel a, cl_uint b, size_t c, const void *d), (a, b, c, d), 0) \
    X(GetKernelWorkGroupInfo, (cl_kernel a, cl_device_id b, cl_uint c, QUERY), (a, b, c, s, p, z), 0) \
    X(GetEventProfilingInfo, (cl_event a, cl_uint b, QUERY), (a, b, s, p, z), 0) \
    X(GetEventInfo, (cl_event a, cl_uint b, QUERY), (a, b, s, p, z), 0) \
    X(GetMemObjectInfo, (cl_mem a, cl_uint b, QUERY), (a, b, s, p, z), 0) \
    X(GetProgramInfo, (cl_program a, cl_uint b, QUERY), (a, b, s, p, z), 0) \
    X(GetCommandQueueInfo, (cl_command_queue a, cl_uint b, QUERY), (a, b, s, p, z), 0) \
    X(RetainContext, (cl_context a), (a), 1) \
    X(RetainCommandQueue, (cl_command_queue a), (a), 1) \
    X(Flush, (cl_command_queue q), (q), 0) \
    X(RetainMemObject, (cl_mem a), (a), 1) \
    X(RetainEvent, (cl_event a), (a), 1) \
    X(EnqueueNDRangeKernel, (cl_command_queue q, cl_kernel a, cl_uint b, const size_t *c, const size_t *d, const size_t *f, WAITS), \
      (q, a, b, c, d, f, n, w, e), e != NULL) \
    X(EnqueueReadBuffer, (cl_command_queue q, cl_mem a, cl_bool b, size_t c, size_t d, void *f, WAITS), (q, a, b, c, d, f, n, w, e), e != NULL) \
    X(EnqueueWriteBuffer, (cl_command_queue q, cl_mem a, cl_bool b, size_t c, size_t d, const void *f, WAITS), \
      (q, a, b, c, d, f, n, w, e), e != NULL) \
    X(EnqueueFillBuffer, (cl_command_queue q, cl_mem a, const void *b, size_t c, size_t d, size_t f, WAITS), \
      (q, a, b, c, d, f, n, w, e), e != NULL) \
    X(EnqueueUnmapMemObject, (cl_command_queue q, cl_mem a, void *b, WAITS), (q, a, b, n, w, e), e != NULL) \
    X(EnqueueMarkerWithWaitList, (cl_command_queue q, WAITS), (q, n, w, e), e != NULL)

#define CALLS_WITH_RESULT(X) \
    X(cl_context, CreateContext, (const cl_context_properties *a, cl_uint b, const cl_device_id *c, ContextCallback d, void *f, cl_int *error), \
      (a, b, c, d, f, error), 1) \
    X(cl_command_queue, CreateCommandQueue, (cl_context a, cl_device_id b, cl_command_queue_properties c, cl_int *error), (a, b, c, error), 1) \
    X(cl_mem, CreateBuffer, (cl_context a, cl_mem_flags b, size_t c, void *d, cl_int *error), (a, b, c, d, error), 1) \
    X(cl_mem, CreateSubBuffer, (cl_mem a, cl_mem_flags b, cl_buffer_create_type c, const void *d, cl_int *error), (a, b, c, d, error), 1) \
    X(cl_mem, CreateImage, (cl_context a, cl_mem_flags b, const cl_image_format *c, const cl_image_desc *d, void *f, cl_int *error), \
      (a, b, c, d, f, error), 1) \
    X(cl_program, CreateProgramWithSource, (cl_context a, cl_uint b, const char **c, const size_t *d, cl_int *error), (a, b, c, d, error), 1) \
    X(cl_program, CreateProgramWithBinary, \
      (cl_context a, cl_uint b, const cl_device_id *c, const size_t *d, const unsigned char **f, cl_int *g, cl_int *error), \
      (a, b, c, d, f, g, error), 1) \
    X(cl_kernel, CreateKernel, (cl_program a, const char *b, cl_int *error), (a, b, error), 1) \
    X(void *, EnqueueMapBuffer, (cl_command_queue q, cl_mem a, cl_bool b, cl_map_flags c, size_t d, size_t f, WAITS, cl_int *error), \
      (q, a, b, c, d, f, n, w, e, error), e != NULL)

#define CALLS_THAT_WAIT(X) X(Finish, (cl_command_queue q), (q)) X(WaitForEvents, (cl_uint n, const cl_event *w), (n, w))

#define RELEASES(X) \
    X(ReleaseContext, cl_context) X(ReleaseCommandQueue, cl_command_queue) X(ReleaseMemObject, cl_mem) \
    X(ReleaseProgram, cl_program) X(ReleaseKernel, cl_kernel) X(ReleaseEvent, cl_event)

#define WITH_STATUS(name, parameters, arguments, gained) \
    static cl_int CL_API_CALL ledger_##name parameters { \
        cl_int error = is_turn(&calls_left) ? CL_INVALID_OPERATION : real_cl.name arguments; \
        holdings.objects += error == CL_SUCCESS ? (gained) : 0; \
        return error; \
    }
#define WITH_RESULT(Result, name, parameters, arguments, gained) \
    static Result CL_API_CALL ledger_##name parameters { \
        *error = CL_INVALID_OPERATION; \
        Result result = is_turn(&calls_left) ? NULL : real_cl.name arguments; \
        holdings.objects += result ? (gained) : 0; \
        return result; \
    }
/* As when the commands that it waited for have failed. */
#define THAT_WAITS(name, parameters, arguments) \
    static cl_int CL_API_CALL ledger_##name parameters { \
        cl_int error = real_cl.name arguments; \
        return is_turn(&calls_left) ? CL_INVALID_OPERATION : error; \
    }
#define RELEASE(name, Type) \
    static cl_int CL_API_CALL ledger_##name(Type object) { \
        holdings.objects--; \
        return real_cl.name(object); \
    }
#define SWAP(name, ...) cl.name = ledger_##name;
#define SWAP_SECOND(Result, ...) SWAP(__VA_ARGS__)

CALLS_WITH_STATUS(WITH_STATUS)
CALLS_WITH_RESULT(WITH_RESULT)
CALLS_THAT_WAIT(THAT_WAITS)
RELEASES(RELEASE)

static void swap_calls(void) {
    CALLS_WITH_STATUS(SWAP)
    CALLS_WITH_RESULT(SWAP_SECOND)
    CALLS_THAT_WAIT(SWAP)
    RELEASES(SWAP)
}
// clang-format on

static void ledger_close(void *unused) {
    (void)unused;
    arena_source = calloc;
    arena_sink = free;
}

/* Until the arena is released. */
static void ledger_open(Arena *arena) {
    pretend_begin(arena);
    swap_calls();
    arena_defer(arena, ledger_close, NULL);
    arena_source = ledger_source;
    arena_sink = ledger_sink;
    holdings = (Holdings){0};
    allocations_left = calls_left = 0;
}

#endif
