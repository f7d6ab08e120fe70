#include "runtime/device/driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

Driver cl;

/* ---- Where each system keeps OpenCL */

const char *const android_library_names[] = {"libOpenCL.so",
                                             "libOpenCL-pixel.so",
                                             "libOpenCL-car.so",
                                             "libGLES_mali.so",
                                             "libmali.so",
                                             "libPVROCL.so",
                                             NULL};

#if defined(__ANDROID__)
#ifdef __LP64__
#define LIB "lib64/"
#else
#define LIB "lib/"
#endif
static const char *const system_folders[] = {"",
                                             "/vendor/" LIB,
                                             "/vendor/" LIB "egl/",
                                             "/system/vendor/" LIB,
                                             "/system/vendor/" LIB "egl/",
                                             "/system/" LIB,
                                             NULL};
#define system_names android_library_names
static const char advice[] =
    "From Android 12 the manifest must name the library in <uses-native-library>; some "
    "phones have no OpenCL.";
#elif defined(_WIN32)
static const char *const system_folders[] = {"", NULL};
static const char *const system_names[] = {"OpenCL.dll", NULL};
static const char advice[] =
    "Install the graphics driver from your GPU's maker, or Intel's CPU Runtime for OpenCL.";
#elif defined(__APPLE__)
static const char *const system_folders[] = {"/System/Library/Frameworks/OpenCL.framework/", "", NULL};
static const char *const system_names[] = {"OpenCL", "libOpenCL.dylib", NULL};
static const char advice[] =
    "Install PoCL (brew install pocl), and name its loader in CLFUSE_OPENCL_LIBRARY.";
#else
static const char *const system_folders[] = {"", NULL};
static const char *const system_names[] = {"libOpenCL.so.1", "libOpenCL.so", "libmali.so", NULL};
static const char advice[] =
    "Install your GPU's OpenCL driver, or PoCL to run on the CPU; on Debian or Ubuntu: apt install "
    "pocl-opencl-icd. In a container with an NVIDIA GPU, write libnvidia-opencl.so.1 into "
    "/etc/OpenCL/vendors/nvidia.icd.";
#endif

void fail_no_driver(const char *finding) {
    fail(STATUS_NO_DRIVER, "%s. %s", finding, advice);
}

/* ---- Opening it */

typedef AnyFunction (*PointerLoader)(const char *name);

static AnyFunction find_function(void *library, const char *name) {
    /* Google's Pixel and car libraries give their functions through a call, not as symbols. */
    PointerLoader load = (PointerLoader)library_function(library, "loadOpenCLPointer");
    return load ? load(name) : library_function(library, name);
}

static bool load_functions(Driver *driver, void *library) {
    AnyFunction enable = library_function(library, "enableOpenCL");
    if (enable)
        enable();
    driver->library = library;
    int missing = 0;
#define LOAD(result, name, parameters)                                                                       \
    driver->name = (result(CL_API_CALL *) parameters)find_function(library, "cl" #name);                     \
    missing += !driver->name;
    DRIVER_FUNCTIONS(LOAD)
    bool complete = missing == 0;
    DRIVER_OPTIONAL_FUNCTIONS(LOAD)
#undef LOAD
    return complete;
}

static bool try_library(Driver *driver, const char *path) {
    void *library = library_open(path);
    Driver found;
    cl_uint platforms = 0;
    if (!library || !load_functions(&found, library) ||
        found.GetPlatformIDs(0, NULL, &platforms) != CL_SUCCESS || platforms == 0)
        return false;
    *driver = found;
    return true;
}

bool driver_search(Driver *driver, const char *const *folders, const char *const *names) {
    for (const char *const *folder = folders; *folder; folder++) {
        for (const char *const *name = names; *name; name++) {
            char path[1024];
            if (snprintf(path, sizeof path, "%s%s", *folder, *name) < (int)sizeof path &&
                try_library(driver, path))
                return true;
        }
    }
    return false;
}

static void open_once(void) {
    if (cl.GetPlatformIDs)
        return;
    const char *chosen = getenv("CLFUSE_OPENCL_LIBRARY");
    if (chosen && *chosen) {
        if (!try_library(&cl, chosen))
            fail(STATUS_NO_DRIVER,
                 "CLFUSE_OPENCL_LIBRARY: \"%s\" is not an OpenCL 1.2 library with a platform", chosen);
    } else if (!driver_search(&cl, system_folders, system_names)) {
        fail_no_driver("no OpenCL driver was found");
    }
}

void driver_open(void) {
    static Lock lock;
    WITH_LOCK(&lock, open_once());
}

/* A phone's library may have the function only as a symbol. */
AnyFunction driver_extension_function(cl_platform_id platform, const char *name) {
    void *address = cl.GetExtensionFunctionAddressForPlatform
                        ? cl.GetExtensionFunctionAddressForPlatform(platform, name)
                        : NULL;
    AnyFunction function;
    memcpy((void *)&function, (const void *)&address, sizeof function);
    return function ? function : find_function(cl.library, name);
}

/* ---- Errors */

static const char *error_name(cl_int error) {
#define NAMED(code) [-CL_##code] = #code
    // clang-format off
    static const char *const names[] = {
        NAMED(DEVICE_NOT_FOUND), NAMED(DEVICE_NOT_AVAILABLE), NAMED(COMPILER_NOT_AVAILABLE),
        NAMED(MEM_OBJECT_ALLOCATION_FAILURE), NAMED(OUT_OF_RESOURCES), NAMED(OUT_OF_HOST_MEMORY),
        NAMED(PROFILING_INFO_NOT_AVAILABLE), NAMED(MEM_COPY_OVERLAP), NAMED(IMAGE_FORMAT_MISMATCH),
        NAMED(IMAGE_FORMAT_NOT_SUPPORTED), NAMED(BUILD_PROGRAM_FAILURE), NAMED(MAP_FAILURE),
        NAMED(MISALIGNED_SUB_BUFFER_OFFSET), NAMED(EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST),
        NAMED(INVALID_VALUE), NAMED(INVALID_DEVICE_TYPE), NAMED(INVALID_PLATFORM), NAMED(INVALID_DEVICE),
        NAMED(INVALID_CONTEXT), NAMED(INVALID_QUEUE_PROPERTIES), NAMED(INVALID_COMMAND_QUEUE),
        NAMED(INVALID_HOST_PTR), NAMED(INVALID_MEM_OBJECT), NAMED(INVALID_IMAGE_FORMAT_DESCRIPTOR),
        NAMED(INVALID_IMAGE_SIZE), NAMED(INVALID_BINARY), NAMED(INVALID_BUILD_OPTIONS), NAMED(INVALID_PROGRAM),
        NAMED(INVALID_PROGRAM_EXECUTABLE), NAMED(INVALID_KERNEL_NAME), NAMED(INVALID_KERNEL_DEFINITION),
        NAMED(INVALID_KERNEL), NAMED(INVALID_ARG_INDEX), NAMED(INVALID_ARG_VALUE), NAMED(INVALID_ARG_SIZE),
        NAMED(INVALID_KERNEL_ARGS), NAMED(INVALID_WORK_DIMENSION), NAMED(INVALID_WORK_GROUP_SIZE),
        NAMED(INVALID_WORK_ITEM_SIZE), NAMED(INVALID_GLOBAL_OFFSET), NAMED(INVALID_EVENT_WAIT_LIST),
        NAMED(INVALID_EVENT), NAMED(INVALID_OPERATION), NAMED(INVALID_BUFFER_SIZE),
        NAMED(INVALID_GLOBAL_WORK_SIZE), NAMED(INVALID_PROPERTY), NAMED(INVALID_IMAGE_DESCRIPTOR),
    };
    // clang-format on
#undef NAMED
    return error < 0 && error > -COUNT_OF(names) ? names[-error] : NULL;
}

void check_cl(cl_int error, const char *action) {
    if (error == CL_SUCCESS)
        return;
    bool no_memory = error == CL_OUT_OF_HOST_MEMORY || error == CL_MEM_OBJECT_ALLOCATION_FAILURE;
    Status status = no_memory ? STATUS_OUT_OF_MEMORY : STATUS_DEVICE_FAILED;
    const char *name = error_name(error);
    if (error == CL_DEVICE_NOT_AVAILABLE)
        fail(status, "OpenCL could not %s: CL_%s; the device is busy, or its server is gone", action, name);
    if (name)
        fail(status, "OpenCL could not %s: CL_%s", action, name);
    fail(status, "OpenCL could not %s: error %d", action, (int)error);
}

/* ---- Ownership */

#define DEFINE_OWN(function, Type, Release)                                                                  \
    static void function##_cleanup(void *object) {                                                           \
        cl.Release(object);                                                                                  \
    }                                                                                                        \
    Type function(Arena *arena, Type object) {                                                               \
        arena_defer(arena, function##_cleanup, object);                                                      \
        return object;                                                                                       \
    }

DEFINE_OWN(own_memory, cl_mem, ReleaseMemObject)
DEFINE_OWN(own_event, cl_event, ReleaseEvent)
DEFINE_OWN(own_kernel, cl_kernel, ReleaseKernel)
DEFINE_OWN(own_program, cl_program, ReleaseProgram)
DEFINE_OWN(own_queue, cl_command_queue, ReleaseCommandQueue)
DEFINE_OWN(own_context, cl_context, ReleaseContext)

cl_int finish_flushed(cl_command_queue queue) {
    cl_int marked = cl.EnqueueMarkerWithWaitList(queue, 0, NULL, NULL), finished = cl.Finish(queue);
    return marked ? marked : finished;
}
