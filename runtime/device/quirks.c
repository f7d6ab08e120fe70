#include "runtime/device/quirks.h"

#include <stdlib.h>

/* The first match counts, and the last row matches all. */
static const Quirks table[] = {
    {"Portable Computing Language", .compiles_late = true, .links_each_kernel = true,
     .cached_build_seconds = 0.3, .recompiles_wide_grids = true, .replays_slowly = true},
    {"llvmpipe", .cuts_loops_short = true},
    {"Adreno", .is_mobile = true, .prefers_images = true, .items_per_unit = 1024, .registers = 96},
    {"Qualcomm", .is_mobile = true, .prefers_images = true, .items_per_unit = 1024, .registers = 96},
    {"Mali", .is_mobile = true},
    {"Immortalis", .is_mobile = true},
    {"PowerVR", .is_mobile = true},
    {"Xclipse", .is_mobile = true},
    {"Maleoon", .is_mobile = true},
    {"Vivante", .is_mobile = true},
    {"freedreno", .is_mobile = true},
    {"VideoCore", .is_mobile = true},
    {"V3D", .is_mobile = true},
    {"\nApple\nApple", .tick_nanoseconds = 125.0 / 3}, /* Apple's own GPUs, under Apple's driver. */
    {"Intel", .items_per_unit = 64},                   /* A unit is an execution unit. */
    {"Rusticl"}, /* AMD's own driver counts a pair of RDNA's units as one. */
    {"gfx10", .items_per_unit = 1024},
    {"gfx11", .items_per_unit = 1024},
    {"gfx12", .items_per_unit = 1024},
    {""},
};

const Quirks *quirks_for(const char *names) {
    const Quirks *row = table;
    while (!contains_text(names, row->mark))
        row++;
    return row;
}

bool is_remote_version(const char *version) {
    return contains_text(version, "pocl-remote");
}

bool expects_remote_devices(void) {
    const char *devices = getenv("POCL_DEVICES");
    return devices && contains_text(devices, "remote");
}

/* Unlike tolower(), the same in every locale. */
static int lower(char c) {
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

bool contains_text(const char *text, const char *part) {
    do {
        int same = 0;
        while (part[same] && lower(part[same]) == lower(text[same]))
            same++;
        if (!part[same])
            return true;
    } while (*text++);
    return false;
}
