#include "fusion/schedule/commit.h"

#include <math.h>

#include "fusion/schedule/hooks.h"

static ChainSchedule commit_chain(const Scheduler *scheduler, const Chain *chain) {
    Arena *arena = scheduler->fusion->context->arena;
    ChainSchedule schedule = schedule_chain(scheduler, arena, chain->groups, chain->rows);
    REQUIRE(isfinite(schedule.seconds));
    settle_block(scheduler->fusion->context->target, &schedule);
    EACH(Instance, instance, schedule.instances) {
        instance->code = generate_code(arena, scheduler->scratch, &instance->nest, &instance->tiling);
        arena_release(scheduler->scratch);
    }
    EACH(Panel, panel, schedule.memory.panels) {
        panel->buffer->kind = BUFFER_PANEL;
        panel->buffer->dtype = F32;
        panel->buffer->panel_offset =
            panel->width ? schedule.memory.whole_floats + panel->offset * schedule.largest_block
                         : panel->offset;
        panel->buffer->panel_width = panel->width;
    }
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
