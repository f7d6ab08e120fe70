#include "fusion/schedule/commit.h"

#include <math.h>

#include "fusion/schedule/hooks.h"

/* A box of pixels lies line after line, from the first that its tile reaches. */
static void address_box(Arena *arena, const ChainSchedule *chain, const Panel *panel) {
    const Instance *writer = &chain->instances.items[panel->first];
    Buffer *buffer = panel->buffer;
    const PixelAxes *axes = chain->shape->passed.items;
    while (axes->buffer != buffer)
        axes++;
    Extent *strides = NEW_N(arena, Extent, buffer->prim->shape.rank);
    layout_strides(&buffer->layout, &buffer->prim->shape, strides);
    if (axes->image >= 0)
        strides[axes->image] = fixed(0);
    for (int side = 0; side < 2; side++) {
        int64_t stride = panel->row_floats * (side ? 1 : writer->box[1]);
        if (axes->sides[side] >= 0)
            strides[axes->sides[side]] = fixed(stride);
        if (spans_side(writer, side))
            continue;
        buffer->panel_steps[side] = stride * writer->region->reach[side].scale;
        buffer->panel_offset -= stride * writer->region->reach[side].low;
    }
    buffer->strides = strides;
}

static void address_panel(Arena *arena, const ChainSchedule *chain, const Panel *panel) {
    const Instance *writer = &chain->instances.items[panel->first];
    panel->buffer->kind = BUFFER_PANEL;
    panel->buffer->panel_offset = panel->offset;
    if (chain->shape->has_halos)
        address_box(arena, chain, panel);
    else if (!writer->is_whole)
        panel->buffer->panel_steps[0] = panel->row_floats * rows_in_unit(chain, writer);
}

static Extent line_of(const Instance *instance) {
    enum { SHORTEST_LINE = 8, MOST_VECTORS = 4 };
    const LoopNest *nest = &instance->nest;
    int axis = line_axis(nest);
    if (axis < 0 || !nest->target->calls_by_line)
        return fixed(0);
    Extent line = nest->group->space.dims[axis];
    bool is_short = instance->tiling.part_size <= MOST_VECTORS && typical_count(line) >= SHORTEST_LINE &&
                    !extent_same(line, nest->rows);
    LineUse use = nest->variant->lines;
    bool is_wanted = use == LINES_ALWAYS || (use >= LINES_IF_SHORT && is_short) ||
                     (use >= LINES_IF_NARROW && nest->is_narrow_box);
    return is_wanted ? line : fixed(0);
}

static ChainSchedule commit_chain(const Scheduler *scheduler, const Chain *chain) {
    Arena *arena = scheduler->fusion->context->arena;
    ChainSchedule schedule = schedule_chain(scheduler, arena, chain->groups, &chain->shape);
    REQUIRE(isfinite(schedule.seconds));
    settle_block(scheduler->fusion->context->target, &schedule);
    EACH(Panel, panel, schedule.memory.panels)
        address_panel(arena, &schedule, panel);
    EACH(Instance, instance, schedule.instances) {
        instance->nest.line = line_of(instance);
        instance->code = generate_code(arena, scheduler->scratch, &instance->nest, &instance->tiling);
        arena_release(scheduler->scratch);
    }
    EACH(Panel, panel, schedule.memory.panels)
        panel->buffer->dtype = F32;
    return schedule;
}

static Kernel *commit_pack(const Scheduler *scheduler, const Pack *pack) {
    const PlanContext *context = scheduler->fusion->context;
    const Target *target = context->target;
    int count = pack->chains.count;
    Kernel *kernel = NEW(context->arena, Kernel);
    *kernel = (Kernel){pack->id, pack, {NEW_N(context->arena, ChainSchedule, count), count, count}};
    for (int i = 0; i < count; i++)
        kernel->chains.items[i] = commit_chain(scheduler, pack->chains.items[i]);
    kernel->local_size = target->workers;
    kernel->global_size = target->ownership == OWNED_IN_TURN
                              ? fixed(1)
                              : extent_affine(kernel_tiles(kernel), target->workers, 0);
    return kernel;
}

KernelList commit_schedules(const Scheduler *scheduler) {
    KernelList kernels = {0};
    EACH(Pack *, pack, scheduler->fusion->packs)
        PUSH(scheduler->fusion->context->arena, kernels, commit_pack(scheduler, *pack));
    return kernels;
}
