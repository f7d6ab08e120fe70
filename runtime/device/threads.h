/* The option "threads": part of a CPU, as an OpenCL sub-device. */
#ifndef RUNTIME_DEVICE_THREADS_H
#define RUNTIME_DEVICE_THREADS_H

#include "runtime/device/devices.h"
#include "runtime/device/options.h"

/* A device with options->threads of this one's compute units, which lives as long as the arena. It is the
 * device itself if the option is not set; and with a warning, if it cannot be obeyed. */
const Device *device_with_threads(Arena *arena, const Device *device, const Options *options);

#endif
