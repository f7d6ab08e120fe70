/* OpenCL 1.2 through a table of functions found at run time: a phone has no library to link against, and a
 * host without a driver should get a message rather than fail to start. */
#ifndef RUNTIME_DEVICE_DRIVER_H
#define RUNTIME_DEVICE_DRIVER_H

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "base/arena.h"
#include "base/platform.h"

typedef void(CL_CALLBACK *ContextCallback)(const char *, const void *, size_t, void *);
typedef void(CL_CALLBACK *ProgramCallback)(cl_program, void *);

/* The parameters that end every query, and every enqueued command. */
#define ANSWER size_t, void *, size_t *
#define EVENTS cl_uint, const cl_event *, cl_event *

/* X(result, name without "cl", parameters) */
// clang-format off
#define DRIVER_FUNCTIONS(X) \
    X(cl_int, GetPlatformIDs, (cl_uint, cl_platform_id *, cl_uint *)) \
    X(cl_int, GetPlatformInfo, (cl_platform_id, cl_platform_info, ANSWER)) \
    X(cl_int, GetDeviceIDs, (cl_platform_id, cl_device_type, cl_uint, cl_device_id *, cl_uint *)) \
    X(cl_int, GetDeviceInfo, (cl_device_id, cl_device_info, ANSWER)) \
    X(cl_context, CreateContext, \
      (const cl_context_properties *, cl_uint, const cl_device_id *, ContextCallback, void *, cl_int *)) \
    X(cl_int, RetainContext, (cl_context)) \
    X(cl_int, ReleaseContext, (cl_context)) \
    X(cl_command_queue, CreateCommandQueue, (cl_context, cl_device_id, cl_command_queue_properties, cl_int *)) \
    X(cl_int, GetCommandQueueInfo, (cl_command_queue, cl_command_queue_info, ANSWER)) \
    X(cl_int, RetainCommandQueue, (cl_command_queue)) \
    X(cl_int, ReleaseCommandQueue, (cl_command_queue)) \
    X(cl_int, Flush, (cl_command_queue)) \
    X(cl_int, Finish, (cl_command_queue)) \
    X(cl_mem, CreateBuffer, (cl_context, cl_mem_flags, size_t, void *, cl_int *)) \
    X(cl_mem, CreateSubBuffer, (cl_mem, cl_mem_flags, cl_buffer_create_type, const void *, cl_int *)) \
    X(cl_mem, CreateImage, \
      (cl_context, cl_mem_flags, const cl_image_format *, const cl_image_desc *, void *, cl_int *)) \
    X(cl_int, GetMemObjectInfo, (cl_mem, cl_mem_info, ANSWER)) \
    X(cl_int, RetainMemObject, (cl_mem)) \
    X(cl_int, ReleaseMemObject, (cl_mem)) \
    X(cl_program, CreateProgramWithSource, (cl_context, cl_uint, const char **, const size_t *, cl_int *)) \
    X(cl_program, CreateProgramWithBinary, \
      (cl_context, cl_uint, const cl_device_id *, const size_t *, const unsigned char **, cl_int *, cl_int *)) \
    X(cl_int, BuildProgram, (cl_program, cl_uint, const cl_device_id *, const char *, ProgramCallback, void *)) \
    X(cl_int, GetProgramInfo, (cl_program, cl_program_info, ANSWER)) \
    X(cl_int, GetProgramBuildInfo, (cl_program, cl_device_id, cl_program_build_info, ANSWER)) \
    X(cl_int, ReleaseProgram, (cl_program)) \
    X(cl_kernel, CreateKernel, (cl_program, const char *, cl_int *)) \
    X(cl_int, SetKernelArg, (cl_kernel, cl_uint, size_t, const void *)) \
    X(cl_int, GetKernelWorkGroupInfo, (cl_kernel, cl_device_id, cl_kernel_work_group_info, ANSWER)) \
    X(cl_int, ReleaseKernel, (cl_kernel)) \
    X(cl_event, CreateUserEvent, (cl_context, cl_int *)) \
    X(cl_int, SetUserEventStatus, (cl_event, cl_int)) \
    X(cl_int, WaitForEvents, (cl_uint, const cl_event *)) \
    X(cl_int, GetEventInfo, (cl_event, cl_event_info, ANSWER)) \
    X(cl_int, GetEventProfilingInfo, (cl_event, cl_profiling_info, ANSWER)) \
    X(cl_int, RetainEvent, (cl_event)) \
    X(cl_int, ReleaseEvent, (cl_event)) \
    X(cl_int, EnqueueNDRangeKernel, \
      (cl_command_queue, cl_kernel, cl_uint, const size_t *, const size_t *, const size_t *, EVENTS)) \
    X(cl_int, EnqueueReadBuffer, (cl_command_queue, cl_mem, cl_bool, size_t, size_t, void *, EVENTS)) \
    X(cl_int, EnqueueWriteBuffer, (cl_command_queue, cl_mem, cl_bool, size_t, size_t, const void *, EVENTS)) \
    X(cl_int, EnqueueCopyBuffer, (cl_command_queue, cl_mem, cl_mem, size_t, size_t, size_t, EVENTS)) \
    X(cl_int, EnqueueCopyBufferRect, \
      (cl_command_queue, cl_mem, cl_mem, const size_t *, const size_t *, const size_t *, size_t, size_t, size_t, \
       size_t, EVENTS)) \
    X(cl_int, EnqueueFillBuffer, (cl_command_queue, cl_mem, const void *, size_t, size_t, size_t, EVENTS)) \
    X(void *, EnqueueMapBuffer, \
      (cl_command_queue, cl_mem, cl_bool, cl_map_flags, size_t, size_t, EVENTS, cl_int *)) \
    X(cl_int, EnqueueUnmapMemObject, (cl_command_queue, cl_mem, void *, EVENTS)) \
    X(cl_int, EnqueueMarkerWithWaitList, (cl_command_queue, EVENTS)) \
    X(cl_int, EnqueueBarrierWithWaitList, (cl_command_queue, EVENTS))

/* NULL in a library that lacks them. The last is from OpenCL 2.0, for queue hints. */
#define DRIVER_OPTIONAL_FUNCTIONS(X) \
    X(void *, GetExtensionFunctionAddressForPlatform, (cl_platform_id, const char *)) \
    X(cl_int, CreateSubDevices, \
      (cl_device_id, const cl_device_partition_property *, cl_uint, cl_device_id *, cl_uint *)) \
    X(cl_int, ReleaseDevice, (cl_device_id)) \
    X(cl_int, GetContextInfo, (cl_context, cl_context_info, ANSWER)) \
    X(cl_int, GetKernelInfo, (cl_kernel, cl_kernel_info, ANSWER)) \
    X(cl_command_queue, CreateCommandQueueWithProperties, (cl_context, cl_device_id, const cl_ulong *, cl_int *))

typedef struct Driver {
#define DECLARE(result, name, parameters) result (CL_API_CALL *name) parameters;
    DRIVER_FUNCTIONS(DECLARE)
    DRIVER_OPTIONAL_FUNCTIONS(DECLARE)
#undef DECLARE
    void *library;
} Driver;
// clang-format on

/* Filled by driver_open(): `cl.Finish(queue)`. Only the watchdog and tests swap entries. */
extern Driver cl;

/* Fills `cl`, unless that is done. The environment variable CLFUSE_OPENCL_LIBRARY names a library to take in
 * place of the system's. Fails with STATUS_NO_DRIVER. */
void driver_open(void);

/* The search behind driver_open(): takes the first library that has OpenCL 1.2 and a platform, trying each
 * name in each folder. Both lists end with NULL; a folder ends with "/", and "" is the system's own search
 * path. */
bool driver_search(Driver *driver, const char *const *folders, const char *const *names);
extern const char *const android_library_names[];

/* A function of an extension, or NULL. */
AnyFunction driver_extension_function(cl_platform_id platform, const char *name);

/* Fails with STATUS_NO_DRIVER, adding what to install. */
_Noreturn void fail_no_driver(const char *finding);

/* Fails unless `error` is CL_SUCCESS: `check_cl(error, "launch a kernel")` may give "OpenCL could not launch
 * a kernel: CL_OUT_OF_RESOURCES". The status is STATUS_OUT_OF_MEMORY or STATUS_DEVICE_FAILED. */
void check_cl(cl_int error, const char *action);

/* clFinish for a queue that may have been flushed: Rusticl 22.3 waits only if some command is unflushed. */
cl_int finish_flushed(cl_command_queue queue);

/* Each hands one reference to the arena, and returns its argument. */
cl_mem own_memory(Arena *arena, cl_mem object);
cl_event own_event(Arena *arena, cl_event object);
cl_kernel own_kernel(Arena *arena, cl_kernel object);
cl_program own_program(Arena *arena, cl_program object);
cl_command_queue own_queue(Arena *arena, cl_command_queue object);
cl_context own_context(Arena *arena, cl_context object);

#endif
