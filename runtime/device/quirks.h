/* What vendors' devices need and do not say. No other code asks who made a device. */
#ifndef RUNTIME_DEVICE_QUIRKS_H
#define RUNTIME_DEVICE_QUIRKS_H

#include <stdbool.h>

typedef struct Quirks {
    const char *mark; /* Text in the device's, vendor's and platform's names, one to a line, in any case. */
    bool is_mobile;   /* If a GPU, it takes the mobile schedule. */
    bool prefers_images; /* It reads images through a faster cache than buffers. */

    /* For a GPU, as in DeviceFacts; 0 for what is usual. Each vendor means something else by a compute unit.
     */
    int items_per_unit, registers;

    /* It ends a work-item's loops, in silence, after 65,535 iterations in all. The gpu schedule's are the
     * shortest. */
    bool cuts_loops_short;

    /* It makes machine code at a kernel's first launch, and all over again when asked for a binary. */
    bool compiles_late;
    double cached_build_seconds; /* A build that its own cache serves takes less than this. */

    /* It sets up its compiler and runs a linker for each entry point, at about 50 ms a time. */
    bool links_each_kernel;

    /* It compiles a kernel again for a launch with 65,535 work-items or more along one dimension. */
    bool recompiles_wide_grids;

    bool replays_slowly; /* Recorded launches cost it more than plain ones. */

    double
        tick_nanoseconds; /* Its events' timestamps count ticks of this length; 0 if they are nanoseconds. */
} Quirks;

/* Never NULL: an unknown device has no quirks. */
const Quirks *quirks_for(const char *names);

/* Whether a device with this CL_DEVICE_VERSION is on a server, behind PoCL-Remote. */
bool is_remote_version(const char *version);

/* Whether the environment has PoCL connect to servers when it starts. */
bool expects_remote_devices(void);

/* Whether `part` is in `text`, ignoring the case of ASCII letters. */
bool contains_text(const char *text, const char *part);

#endif
