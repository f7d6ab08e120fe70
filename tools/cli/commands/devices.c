#include <stdio.h>

#include "fusion/target/kinds.h"
#include "runtime/device/choice.h"
#include "runtime/device/devices.h"
#include "runtime/device/devices_json.h"
#include "tools/cli/command.h"
#include "tools/cli/terminal.h"

static void add_row(Grid *grid, const char *key, const char *value) {
    grid_add(grid, FAINT, key);
    grid_add(grid, PLAIN, value);
}

static const char *size_text(Arena *arena, int64_t bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB"};
    int step = 0;
    while (step + 1 < COUNT_OF(units) && bytes >> (10 * step) > 1024)
        step++;
    return arena_format(arena, "%.4g %s", (double)bytes / (1 << (10 * step)), units[step]);
}

static void print_device(Arena *arena, const Device *device, bool is_default) {
    const DeviceFacts *facts = &device->facts;
    printf("%d  %s%s\n", device->index, styled(arena, BOLD, device->name),
           styled(arena, GREEN, is_default ? "  (default)" : ""));
    Grid grid = {.arena = arena, .align = "ll"};
    add_row(&grid, "type",
            arena_format(arena, "%s, with the %s schedule", device->type, target_kind_name(facts->kind)));
    add_row(&grid, "platform", device->platform);
    add_row(&grid, "version", device->version);
    add_row(&grid, "driver", device->driver);
    add_row(&grid, "compute",
            arena_format(arena, "%lld units at %lld MHz, vectors of %lld floats, %lld work-items a group",
                         (long long)facts->compute_units, (long long)device->clock_mhz,
                         (long long)facts->vector_width, (long long)facts->work_group_size));
    add_row(&grid, "memory",
            arena_format(arena, "%s, %s a buffer, %s local, %s of arguments",
                         size_text(arena, device->memory_bytes), size_text(arena, facts->allocation_bytes),
                         size_text(arena, facts->local_bytes), size_text(arena, facts->argument_bytes)));
    add_row(&grid, "features",
            arena_format(arena, "%sfp16 arithmetic, %s64-bit integers, %simages, %s compiler",
                         facts->has_fp16 ? "" : "no ", facts->has_int64 ? "" : "no ",
                         facts->image_texels ? "" : "no ", device->has_compiler ? "a" : "no"));
    grid_print(&grid);
}

static Exit list_devices(Arena *arena, const Arguments *arguments) {
    DeviceFailures failures = {0};
    DeviceList all = devices_list_with_failures(arena, &failures);
    EACH(const char *, failure, failures)
        print_message(*failure);
    const char *choice = option_text(arguments, OPT_DEVICE);
    DeviceList shown = choice ? devices_choose(arena, all, choice) : all;
    if (option_text(arguments, OPT_JSON)) {
        fputs(devices_json(arena, shown), stdout);
        return EXIT_DONE;
    }
    const Device *best = devices_choose(arena, all, NULL).items[0];
    for (int i = 0; i < shown.count; i++) {
        if (i)
            putchar('\n');
        print_device(arena, shown.items[i], shown.items[i] == best);
    }
    return EXIT_DONE;
}

const Command devices_command = {
    .name = "devices",
    .usage = "[OPTION...]",
    .summary = "list OpenCL devices and their limits",
    .details = "Lists OpenCL devices and their limits. What --json prints can be saved and given\n"
               "to --target, to plan for that device on another machine.",
    .options = TAKES(DEVICE) | TAKES(JSON),
    .execute = list_devices,
};
