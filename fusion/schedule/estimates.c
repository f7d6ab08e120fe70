#include "fusion/schedule/estimates.h"

#include "fusion/schedule/chain.h"

static const Scheduler *scheduler_of(const Estimator *self) {
    return (const Scheduler *)self;
}

static bool attention_fits(const Estimator *self, Prim *second, const Attention *attention) {
    FusionGroup draft = {
        .kind = TEMPLATE_ATTENTION, .anchor = second, .space = second->shape, .attention = attention};
    return has_variant(scheduler_of(self)->fusion, &draft);
}

static const VariantTraits *traits(const Estimator *self, const FusionGroup *group) {
    return &scheduler_of(self)->solo[group->id].variant->traits;
}

static const Footprint *footprint(const Estimator *self, const FusionGroup *group, Extent rows) {
    const RowSplit *split = split_into_rows(scheduler_of(self), group, rows);
    return split ? &split->footprint : NULL;
}

static ChainEstimate estimate_chain(const Estimator *self, Arena *arena, GroupList groups,
                                    const ChainShape *shape) {
    const Scheduler *scheduler = scheduler_of(self);
    ChainSchedule chain = schedule_chain(scheduler, scheduler->fusion->scratch, groups, shape);
    /* Barriers separate a work-group's templates, and a template has its own if it uses local memory. */
    bool has_barriers = target_cooperates(scheduler->fusion->context->target) &&
                        (chain.instances.count > 1 || chain.scratch_floats);
    ChainEstimate estimate = {chain.seconds,
                              typical_tiles(&chain),
                              has_barriers,
                              chain.panel_floats,
                              .missing_bytes = chain.missing_bytes,
                              .stores_halo = chain.stores_halo};
    EACH(Buffer *, buffer, chain.memory.buffers)
        PUSH(arena, estimate.buffers, *buffer);
    EACH(Instance, instance, chain.instances)
        estimate.array_floats = max64(estimate.array_floats, instance->tiling.private_floats);
    return estimate;
}

Scheduler *scheduler_create(const Fusion *fusion) {
    Arena *arena = fusion->context->arena;
    Scheduler *scheduler = NEW(arena, Scheduler);
    *scheduler = (Scheduler){{attention_fits, traits, footprint, estimate_chain},
                             fusion,
                             .ranking = NEW(arena, Ranking),
                             .scratch = arena_child(arena)};
    return scheduler;
}
