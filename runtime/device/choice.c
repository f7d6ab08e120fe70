#include "runtime/device/choice.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static bool same_text(const char *a, const char *b) {
    return strlen(a) == strlen(b) && contains_text(a, b);
}

static bool is_index(const char *part) {
    return *part && !part[strspn(part, "0123456789")];
}

static bool matches(const Device *device, const char *part) {
    if (is_index(part))
        return strtoll(part, NULL, 10) == device->index;
    if (same_text(part, "cpu") || same_text(part, "gpu") || same_text(part, "accelerator") ||
        same_text(part, "custom"))
        return same_text(part, device->type);
    if (strncmp(part, "name:", 5) == 0)
        part += 5;
    return *part && (contains_text(device->name, part) || contains_text(device->version, part) ||
                     contains_text(device->platform, part) || contains_text(device->platform_version, part));
}

static bool is_among(DeviceList devices, const Device *wanted) {
    EACH(const Device *, device, devices)
        if (*device == wanted)
            return true;
    return false;
}

static _Noreturn void fail_to_match(Arena *arena, DeviceList devices, const char *part) {
    Text text = {.arena = arena};
    bool meant_name = false;
    EACH(const Device *, device, devices) {
        text_format(&text, "\n  %d: %s (%s, %s)", (*device)->index, (*device)->name, (*device)->type,
                    (*device)->platform);
        meant_name |= is_index(part) && strlen(part) > 1 && contains_text((*device)->name, part);
    }
    const char *hint =
        meant_name ? arena_format(arena, " (a number is an index; did you mean \"name:%s\"?)", part) : "";
    fail(STATUS_BAD_INPUT, "no device matches \"%s\"%s; there are:%s", part, hint, text_string(&text));
}

/* Prefers one not yet chosen, so that "gpu,gpu" means the two best. */
static const Device *choose_one(Arena *arena, DeviceList devices, DeviceList chosen, const char *part) {
    DeviceList matching = {0}, fresh = {0};
    EACH(const Device *, device, devices) {
        if (!matches(*device, part))
            continue;
        PUSH(arena, matching, *device);
        if (!is_among(chosen, *device))
            PUSH(arena, fresh, *device);
    }
    if (matching.count == 0)
        fail_to_match(arena, devices, part);
    return best_device(fresh.count ? fresh : matching);
}

DeviceList devices_choose(Arena *arena, DeviceList devices, const char *choice) {
    DeviceList chosen = {0};
    if (!choice || !*choice) {
        PUSH(arena, chosen, best_device(devices));
        return chosen;
    }
    if (same_text(choice, "all"))
        return devices;
    do {
        choice += strspn(choice, " ");
        size_t length = strcspn(choice, ",");
        const Device *device = choose_one(arena, devices, chosen, arena_substring(arena, choice, length));
        PUSH(arena, chosen, device);
        choice += length;
    } while (*choice++);
    return chosen;
}
