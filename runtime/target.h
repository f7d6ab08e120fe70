/* `--target`: planning for a family of devices, or for one described in a file. */
#ifndef RUNTIME_TARGET_H
#define RUNTIME_TARGET_H

#include "base/arena.h"
#include "fusion/device_facts.h"

/* The facts to plan with. `target` is a family's name, a file saved from `clfuse devices --json` (of which
 * the device marked "default" counts, or else the first), or NULL for the device's own. No limit is above
 * that of `device`, which is NULL when planning with none; one of the two must be given. */
DeviceFacts target_facts(Arena *scratch, const char *target, const DeviceFacts *device);

#endif
