/* OpenCL devices: what there is, and what each can do. */
#ifndef RUNTIME_DEVICE_DEVICES_H
#define RUNTIME_DEVICE_DEVICES_H

#include "base/array.h"
#include "base/hash.h"
#include "fusion/target/device_facts.h"
#include "runtime/device/driver.h"
#include "runtime/device/quirks.h"

/* A key of `clfuse devices --json`. Unless it is text, the value is a JSON number or boolean. */
typedef struct DeviceProperty {
    const char *key, *value;
    bool is_text;
} DeviceProperty;

typedef struct Device {
    int index; /* Across all platforms; -1 for an adopted device that is not listed. */
    cl_platform_id platform_id;
    cl_device_id id;

    const char *name, *vendor, *version, *driver, *profile, *extensions, *platform, *platform_version;
    const char *type; /* "cpu", "gpu", "accelerator" or "custom" */
    Hash identity;    /* Of all the above text: the key for binaries and tuning. */

    DeviceFacts facts; /* Its own, whatever the target. */
    const Quirks *quirks;
    int opencl_version; /* 120 for 1.2 */
    int64_t memory_bytes, clock_mhz;
    int64_t alignment_bytes; /* Of a sub-buffer's origin. */
    bool has_compiler, shares_host_memory;
    /* It is behind PoCL-Remote, which fetches a buffer to map it, and drops the origin of a sub-buffer. */
    bool is_remote;
    bool rounds_division; /* It can round division and sqrt correctly. */

    ARRAY(DeviceProperty) properties;
} Device;

typedef ARRAY(const Device *) DeviceList;

/* Asks the driver afresh, and leaves out any device that it cannot describe. Never empty: fails instead. */
DeviceList devices_list(Arena *arena);

/* The same, adding a message to `failures` for each device that is left out. */
typedef ARRAY(const char *) DeviceFailures;
DeviceList devices_list_with_failures(Arena *arena, DeviceFailures *failures);

/* Any device that the driver knows, sub-devices included. */
const Device *device_with_id(Arena *arena, cl_device_id id);

/* Describes a sub-device of `whole`, under the same index. */
const Device *device_part(Arena *arena, const Device *whole, cl_device_id id);

bool device_has_extension(const Device *device, const char *extension);

/* The value under a key of `clfuse devices --json`. Fails if there is no such key. */
const char *device_query(const Device *device, const char *key);

/* The best GPU, else the best CPU, else any; and before all, one that can compile our kernels. */
const Device *best_device(DeviceList devices);

#endif
