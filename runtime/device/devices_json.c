#include "runtime/device/devices_json.h"

#include "base/json_writer.h"
#include "runtime/device/report_version.h"

const char *devices_json(Arena *arena, DeviceList devices) {
    Text text = {.arena = arena};
    JsonWriter out = {.text = &text};
    json_open_object(&out, NULL, JSON_LINES);
    json_put_integer(&out, "clfuse", REPORT_VERSION);
    json_open_array(&out, "devices", JSON_LINES);
    EACH(const Device *, device, devices) {
        json_open_object(&out, NULL, JSON_LINES);
        EACH(const DeviceProperty, property, (*device)->properties)
            (property->is_text ? json_put_string : json_put_raw)(&out, property->key, property->value);
        json_close_object(&out);
    }
    json_close_array(&out);
    json_close_object(&out);
    return text_string(&text);
}
