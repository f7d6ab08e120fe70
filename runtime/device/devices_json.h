/* The report of `clfuse devices --json`. */
#ifndef RUNTIME_DEVICE_DEVICES_JSON_H
#define RUNTIME_DEVICE_DEVICES_JSON_H

#include "runtime/device/devices.h"

/* What `clfuse devices --json` prints: {"clfuse": 1, "devices": [{"index": 0, "name": ...}]} and a newline.
 */
const char *devices_json(Arena *arena, DeviceList devices);

#endif
