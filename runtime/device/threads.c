#include "runtime/device/threads.h"

#include <string.h>

static void release_device(void *id) {
    cl.ReleaseDevice(id);
}

/* NULL if the driver refuses. */
static cl_device_id create_part(const Device *device, int units) {
    const cl_device_partition_property counts[] = {CL_DEVICE_PARTITION_BY_COUNTS, units,
                                                   CL_DEVICE_PARTITION_BY_COUNTS_LIST_END, 0};
    cl_device_id id = NULL;
    if (!cl.CreateSubDevices || !cl.ReleaseDevice)
        return NULL;
    return cl.CreateSubDevices(device->id, counts, 1, &id, NULL) == CL_SUCCESS ? id : NULL;
}

const Device *device_with_threads(Arena *arena, const Device *device, const Options *options) {
    if (!options->threads)
        return device;
    if (strcmp(device->type, "cpu") != 0) {
        options_warn(options, "threads is ignored on %s, which is no CPU", device->name);
        return device;
    }
    int units = (int)device->facts.compute_units;
    if (options->threads > units)
        options_warn(options, "threads is %d, but %s has only %d", options->threads, device->name, units);
    if (options->threads >= units)
        return device;
    cl_device_id id = create_part(device, options->threads);
    if (!id) {
        options_warn(options, "threads is ignored on %s, whose driver cannot divide it; it uses all %d",
                     device->name, units);
        return device;
    }
    arena_defer(arena, release_device, id);
    return device_part(arena, device, id);
}
