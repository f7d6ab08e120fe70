#include "fusion/plan.h"

#include "fusion/fuse/connect_groups.h"
#include "fusion/fuse/form_groups.h"
#include "fusion/fuse/merge_groups.h"
#include "fusion/fuse/split_keys.h"
#include "fusion/memory/arguments.h"
#include "fusion/schedule/estimates.h"
#include "fusion/target/kinds.h"

static PlanOptions settle_options(PlanOptions options, const Target *target) {
    if (options.exact)
        options.disabled |= RULE_BIT(RULE_FOLD) | RULE_BIT(RULE_ALGEBRA) | RULE_BIT(RULE_WINOGRAD);
    options.library_gemm &= !target->minimises_kernels;
    return options;
}

static int argument_limit(const DeviceFacts *device) {
    enum { FEWEST = 24, MOST = 125 };
    int64_t limit = min64(device->argument_bytes / device->pointer_bytes - RESERVED_ARGUMENTS, MOST);
    if (limit < FEWEST)
        fail(STATUS_UNSUPPORTED, "the device allows %lld bytes of kernel arguments, and OpenCL promises 256",
             (long long)device->argument_bytes);
    return (int)limit;
}

/* Lists the groups that store more than a buffer holds. Returns whether any of them is new to the list. */
static bool find_oversized(const PlanContext *context, GroupList groups, PlanOptions *options) {
    int known = options->oversized.count;
    EACH(FusionGroup *, group, groups) {
        AnchorName name = {(*group)->anchor->source, (*group)->anchor->kind};
        bool is_new = false;
        EACH(Store, store, (*group)->stores) {
            const Buffer *buffer = place_buffer(store->place, NULL);
            is_new |= buffer->kind == BUFFER_TEMPORARY &&
                      (extent_now(buffer->count) > INT32_MAX ||
                       extent_now(buffer_bytes(buffer)) > context->target->device.allocation_bytes);
        }
        for (int i = 0; is_new && i < options->oversized.count; i++)
            is_new = options->oversized.items[i].source != name.source ||
                     options->oversized.items[i].kind != name.kind;
        if (is_new)
            PUSH(context->arena, options->oversized, name);
    }
    return options->oversized.count > known;
}

/* The passes. Each changes only what its comment names, and the header of each says more. Returns false if
 * they must start again, to split an activation. */
static bool run_passes(const PlanContext *context, const Graph *lowered, Prim *const *outputs,
                       int output_count, Plan *plan) {
    /* The graph: each makes something new, and leaves its input as it is. */
    const Rewritten *rewritten = rewrite_graph(context, lowered, outputs, output_count);
    const Analysis *analysis = analyse_graph(context, rewritten);

    Fusion *fusion = fusion_create(context, analysis);
    Scheduler *scheduler = scheduler_create(fusion);
    fusion->estimator = &scheduler->estimator;

    /* From prims to groups. */
    find_patterns(fusion);  /* Marks the prims of each attention. */
    form_groups(fusion);    /* Gives each prim its state, and makes the groups. */
    connect_groups(fusion); /* Adds the groups' stores and producers. */
    split_keys(fusion);     /* Makes two groups of an attention with few queries. */

    /* From groups to launches. The rules ask the scheduler for estimates, and the scheduler changes no group.
     */
    choose_variants(scheduler); /* Picks each group's template. */
    merge_siblings(fusion);     /* Joins contractions of one operand. */
    tile_groups(scheduler);     /* Picks the tiling that each group would have alone. */
    recompute_groups(fusion);   /* Leaves small groups to the matrix-vector products that read them. */
    form_chains(fusion);        /* Makes the chains. */
    form_packs(fusion);         /* Makes the packs. */

    /* From launches to kernels and memory. */
    plan->kernels = commit_schedules(scheduler);
    if (find_oversized(context, fusion->groups, &plan->options))
        return false;
    plan->buffers = assign_arguments(context, plan->kernels, fusion->buffers->outputs);
    plan->temporaries = share_memory(context->arena, plan->kernels, plan->buffers);

    plan->rewritten = rewritten;
    plan->outputs = fusion->buffers->outputs;
    plan->faults = fusion->buffers->faults;
    return true;
}

const Plan *plan_graph(Arena *arena, const Graph *lowered, Prim *const *outputs, int output_count,
                       const PlanOptions *options) {
    Plan *plan = NEW(arena, Plan);
    plan->target = target_for(&options->device);
    plan->options = settle_options(*options, &plan->target);
    PlanContext *context = NEW(arena, PlanContext);
    *context = (PlanContext){arena,
                             &plan->options,
                             &plan->target,
                             algebra_create(arena),
                             &plan->decisions,
                             argument_limit(&options->device)};
    while (!run_passes(context, lowered, outputs, output_count, plan))
        plan->decisions.count = 0;
    return plan;
}
