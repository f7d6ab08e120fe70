/* Passes for a vendor's OpenCL library. Each of its functions reports PLATFORMS platforms, which is all that
 * the search asks. With HIDDEN it gives them as Google's Pixel library does. */
#include <string.h>

#include "runtime/device/driver.h"

#define EXPORT __attribute__((visibility("default")))

static cl_int count_platforms(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
    (void)room;
    (void)platforms;
    *count = PLATFORMS;
    return CL_SUCCESS;
}

#ifdef HIDDEN
static bool enabled;

EXPORT void enableOpenCL(void) {
    enabled = true;
}

EXPORT __typeof__(count_platforms) *loadOpenCLPointer(const char *name) {
    return enabled && strncmp(name, "cl", 2) == 0 ? count_platforms : NULL;
}
#else
#define DEFINE(result, name, parameters)                                                                     \
    EXPORT __typeof__(count_platforms) stand_in_##name __asm__("cl" #name)                                   \
        __attribute__((alias("count_platforms")));
#ifdef INCOMPLETE
DEFINE(cl_int, GetPlatformIDs, ())
#else
DRIVER_FUNCTIONS(DEFINE)
#endif
#endif
