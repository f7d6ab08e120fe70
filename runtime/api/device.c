/* The public API for devices. */
#include "base/platform.h"
#include "runtime/api/entry.h"
#include "runtime/device/devices.h"

/* One listing serves the whole process, because callers keep its text. */
static Arena listing;
static DeviceList listed;

static void list_once(void) {
    if (listed.count > 0)
        return;
    arena_release(&listing); /* What a failed attempt left. */
    listed = devices_list(&listing);
}

static DeviceList all_devices(void) {
    static Lock lock;
    WITH_LOCK(&lock, list_once());
    return listed;
}

static const Device *device_at(int32_t index) {
    DeviceList devices = all_devices();
    if (index < 0 || index >= devices.count)
        fail(STATUS_BAD_INPUT, "there is no device %d: they are numbered from 0 to %d", (int)index,
             devices.count - 1);
    return devices.items[index];
}

clf_status clf_device_count(int32_t *count) {
    REFUSE_NULL(count);
    *count = 0;
    Status status;
    CATCH(status, *count = all_devices().count);
    return (clf_status)status;
}

clf_status clf_device_query(int32_t device, const char *key, const char **value) {
    REFUSE_NULL(value);
    *value = NULL;
    REFUSE_NULL(key);
    Status status;
    CATCH(status, *value = device_query(device_at(device), key));
    return (clf_status)status;
}
