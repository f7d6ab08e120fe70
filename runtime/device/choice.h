/* Finds which devices the user means. */
#ifndef RUNTIME_DEVICE_CHOICE_H
#define RUNTIME_DEVICE_CHOICE_H

#include "runtime/device/devices.h"

/* The devices that `--device` names: one, unless there are commas or it is "all". NULL or "" means the best.
 * Fails, listing the devices, if a part matches none. */
DeviceList devices_choose(Arena *arena, DeviceList devices, const char *choice);

#endif
