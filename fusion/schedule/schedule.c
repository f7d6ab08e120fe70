#include "fusion/schedule/schedule.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { KIBIBYTE = 1024, TUNED_TILINGS = 8 };

static const FamilyInfo *const families[STAGE_FAMILIES] = {
    [STAGE_MAP] = &map_family,
    [STAGE_ROW] = &row_family,
    [STAGE_WINDOW] = &window_family,
    [STAGE_SCAN] = &scan_family,
    [STAGE_CONTRACT] = &contract_family,
    [STAGE_WINOGRAD] = &winograd_family,
    [STAGE_ATTENTION] = &attention_family,
    [STAGE_TRANSPOSE] = &transpose_family,
    [STAGE_LIBRARY] = &library_family,
};

const char *stage_family_name(Family family) {
    return families[family]->name;
}

/* One work-item to a core, looping over cache-sized tiles. A CPU driver's local memory is its L2 cache. */
static Schedule cpu_schedule(const DeviceFacts *device) {
    int lanes = (int)floor_power_of_two(clamp64(device->vector_width, 4, 16));
    return (Schedule){OWNED_BY_ITEM,
                      .group_size = 1,
                      .workers = 1,
                      .lanes = lanes,
                      .accumulators = lanes == 16 ? 24 : 12,
                      .unroll_count = lanes == 16 ? 1 : 4,
                      .overlaps = true,
                      .stages_operands = true,
                      .on_chip_bytes = clamp64(device->local_bytes, 256 * KIBIBYTE, 1024 * KIBIBYTE) * 3 / 4,
                      .tiles_wanted = 4 * device->compute_units,
                      .owners_at_once = 1};
}

static Schedule gpu_schedule(const DeviceFacts *device) {
    int workers = (int)floor_power_of_two(min64(device->work_group_size, 256));
    return (Schedule){OWNED_BY_GROUP,
                      .group_size = workers,
                      .workers = workers,
                      .lanes = 4,
                      .accumulators = 16,
                      .on_chip_bytes = min64(device->local_bytes, 48 * KIBIBYTE) - 64,
                      .tiles_wanted = 4 * device->compute_units,
                      .owners_at_once = 1};
}

/* Many light work-items and no local memory, which gains nothing on Mali. */
static Schedule mobile_schedule(const DeviceFacts *device) {
    return (Schedule){OWNED_BY_ITEM,
                      .group_size = (int)floor_power_of_two(min64(device->work_group_size, 64)),
                      .workers = 1,
                      .lanes = 4,
                      .accumulators = 8,
                      .on_chip_bytes = 4 * KIBIBYTE,
                      .tiles_wanted = 1024 * device->compute_units,
                      .owners_at_once = 256};
}

static Schedule fpga_schedule(void) {
    return (Schedule){OWNED_IN_TURN,
                      .group_size = 1,
                      .workers = 1,
                      .lanes = 8,
                      .accumulators = 8,
                      .stages_operands = true,
                      .on_chip_bytes = 128 * KIBIBYTE,
                      .tiles_wanted = 1,
                      .owners_at_once = 1};
}

Schedule schedule_for(const DeviceFacts *device) {
    bool can_cooperate = device->work_group_size >= 32 && device->local_bytes >= 8 * KIBIBYTE;
    switch (device->family) {
    case FAMILY_CPU: return cpu_schedule(device);
    case FAMILY_FPGA: return fpga_schedule();
    case FAMILY_GPU: return can_cooperate ? gpu_schedule(device) : mobile_schedule(device);
    default: return mobile_schedule(device);
    }
}

Tiling tile_stage(Planner *planner, Stage *stage, Frame frame) {
    return families[stage->family]->tile(planner, stage, frame);
}

/* How many elements an address can reach, as far as its terms tell. */
static int64_t positions_of(const Index *address) {
    double count = 1;
    for (int i = 0; i < address->count; i++)
        count *= (double)(address->terms[i].atom->high + 1);
    return count < (double)MAX_ELEMENTS ? (int64_t)count : MAX_ELEMENTS;
}

/* Maps and rows load at every position, once per vector where the lanes share an element. */
static int64_t elements_loaded(const Stage *stage, const Hook *hook, const Expr *load) {
    if (hook->repeats)
        return 0;
    if (stage->family != STAGE_MAP && stage->family != STAGE_ROW)
        return min64(load->buffer->count, positions_of(load->index));
    bool once_per_row = stage->family == STAGE_ROW && strcmp(hook->name, "store_sums") == 0;
    int64_t positions = once_per_row ? stage_rows(stage) : shape_count(&stage->space);
    return has_lanes(load->variables) ? positions : positions / hook->lanes;
}

static void list_uses(Planner *planner, Stage *stage, const Hook *hook) {
    EACH(const Expr *, each, hook->loads) {
        const Expr *load = *each;
        bool is_texel = hook->lanes == 4 && lanes_are_aligned(load->index, load->guard, 4);
        int64_t elements = elements_loaded(stage, hook, load);
        PUSH(planner->arena, stage->uses, (Use){load->buffer, load->index, false, is_texel, elements});
    }
    EACH(HookCase, each, hook->cases)
        EACH(Effect, effect, each->effects)
            PUSH(planner->arena, stage->uses,
                 (Use){effect->buffer, effect->index, true, false, effect->count});
}

void instantiate_stage(Planner *planner, Stage *stage, Tiling tiling) {
    stage->tiling = tiling;
    stage->defines.count = stage->hooks.count = stage->uses.count = 0;
    families[stage->family]->instantiate(planner, stage);
    EACH(Hook *, hook, stage->hooks)
        list_uses(planner, stage, *hook);
}

void choose_algorithms(Planner *planner) {
    EACH(Stage *, stage, planner->stages) {
        if ((*stage)->family == STAGE_MAP)
            choose_map(planner, *stage);
        else if ((*stage)->family == STAGE_CONTRACT)
            choose_winograd(planner, *stage);
    }
}

int64_t stage_rows(const Stage *stage) {
    if (stage->family != STAGE_WINOGRAD)
        return axes_span(&stage->space, stage->row_axes);
    const int64_t *dims = stage->space.dims; /* Its rows are patches of the output. */
    return dims[1] * ceil_div(dims[2], stage->patch) * ceil_div(dims[3], stage->patch);
}

static int by_estimate(const void *left, const void *right) {
    const Tiling *a = left, *b = right;
    if (a->seconds != b->seconds)
        return a->seconds < b->seconds ? -1 : 1;
    return a->order - b->order;
}

/* The parameters that tell a tiling from the other candidates, as a tuning file holds them. Those that are 0
 * are left out, so that a new parameter does not make every stored name stale. */
static const char *tiling_name(Arena *arena, const Tiling *tiling) {
    const struct {
        const char *name;
        int64_t value;
    } parameters[] = {{"block", tiling->block},
                      {"parts", tiling->parts},
                      {"part_size", tiling->part_size},
                      {"tile_rows", tiling->tile_rows},
                      {"tile_vectors", tiling->tile_vectors},
                      {"lanes", tiling->lanes},
                      {"team", tiling->team},
                      {"slices", tiling->slices},
                      {"chunk_taps", tiling->chunk_taps},
                      {"chunk_depth", tiling->chunk_depth},
                      {"algorithm", tiling->algorithm}};
    char name[COUNT_OF(parameters) * 36] = ""; /* A space, 14 characters of name and "=", and 20 of number. */
    size_t length = 0;
    for (int i = 0; i < COUNT_OF(parameters); i++)
        if (parameters[i].value)
            length += (size_t)snprintf(name + length, sizeof name - length, "%s%s=%lld", length ? " " : "",
                                       parameters[i].name, (long long)parameters[i].value);
    return arena_string(arena, name);
}

/* Candidates beyond the best few are named only if there is a stored name to look for. */
static int decide_tiling(Planner *planner, Stage *stage, const Tiling *candidates, int count) {
    int promising = (int)min64(count, TUNED_TILINGS);
    int named = tuned_choice(planner, stage, "tile") ? count : promising;
    const char **names = NEW_N(planner->arena, const char *, named);
    for (int i = 0; i < named; i++)
        names[i] = tiling_name(planner->arena, &candidates[i]);
    return decide(planner, stage, "tile", names, named, promising);
}

Tiling pick_tiling(Planner *planner, Stage *stage, Frame frame, Tiling *candidates, int count) {
    if (!count)
        return (Tiling){0};
    for (int i = 0; i < count; i++) {
        Tiling *tiling = &candidates[i];
        int64_t tiles = ceil_div(stage_rows(stage), tiling->block) * tiling->parts;
        tiling->order = i;
        tiling->seconds = frame.block ? (double)tiling->parts * tiling->tile_seconds
                                      : tiles_seconds(planner, tiles, tiling->tile_seconds);
    }
    qsort(candidates, (size_t)count, sizeof *candidates, by_estimate);
    return candidates[frame.block || planner->estimating ? 0
                                                         : decide_tiling(planner, stage, candidates, count)];
}

Tiling tile_rows_of_vectors(Planner *planner, const Stage *stage, Frame frame, int64_t vectors, double work,
                            bool may_split_rows) {
    const Schedule *schedule = planner->schedule;
    int64_t rows = stage_rows(stage);
    /* A core takes a share of the work, but none too small to be worth waking it; other owners take a vector
     * for each worker. */
    int64_t grain = schedule->workers;
    if (schedule->stages_operands) {
        double least = planner->options->device.launch_seconds / 4 / operation_seconds(planner, work);
        grain = max64(ceil_div(rows * vectors, schedule->tiles_wanted), (int64_t)least + 1);
    }
    Tiling tiling = {.team = (int)min64(schedule->workers, floor_power_of_two(2 * vectors - 1))};
    bool splits = may_split_rows && !frame.block;
    tiling.part_size = splits ? min64(grain, vectors) : vectors;
    tiling.parts = ceil_div(vectors, tiling.part_size);
    tiling.block = frame.block ? frame.block : clamp64(grain / max64(vectors, tiling.team), 1, rows);
    double steps = (double)ceil_div(tiling.block, schedule->workers / tiling.team) *
                   (double)ceil_div(tiling.part_size, tiling.team);
    tiling.tile_seconds = operation_seconds(planner, steps * schedule->workers * work);
    return tiling;
}
