/* Pack: chains that do not depend on each other share a launch, each taking a range of its tiles. */
#include "fusion/schedule/schedule.h"

enum {
    MAX_CHAINS = 32,
    MAX_KERNEL_SIZE = 4 * MAX_STAGE_SIZE,
    SEARCH_WIDTH = 16, /* Kernels that a chain tries, so that planning stays linear. */
    SMALL_CHAIN = 6,   /* Launches that a chain may be worth and still gain from sharing one. */
    /* PoCL compiles all that follows a branch with barriers twice, so each such chain doubles the time. */
    MAX_CHAINS_WITH_BARRIERS = 2,
};

static Argument *find_argument(const Kernel *kernel, const Buffer *buffer) {
    EACH(Argument, argument, kernel->arguments)
        if (argument->buffer == buffer)
            return argument;
    return NULL;
}

static int chain_size(const Chain *chain) {
    int size = 0;
    EACH(Stage *, stage, chain->stages)
        size += (*stage)->size + 16;
    return size;
}

/* Barriers separate a work-group's stages, and a stage has its own if it uses local memory. */
static bool has_barriers(const Planner *planner, const Chain *chain) {
    return planner->schedule->ownership == OWNED_BY_GROUP &&
           (chain->stages.count > 1 || chain->scratch_floats);
}

/* Long chains that fill the device gain nothing, and alone their kernels are more often alike. */
static bool gains_from_sharing(const Planner *planner, const Chain *chain) {
    if (chain->stages.items[0]->family == STAGE_LIBRARY)
        return false;
    return planner->options->level == LEVEL_MAX || chain_tiles(chain) < concurrency(planner) ||
           chain->seconds < SMALL_CHAIN * planner->options->device.launch_seconds;
}

/* A kernel declares the largest of its chains' panels, and calls one stage at a time. */
static int64_t private_floats(const Kernel *kernel, const Chain *added) {
    int64_t panels = 0, arrays = 0;
    for (int i = 0; i <= kernel->chains.count; i++) {
        const Chain *chain = i < kernel->chains.count ? kernel->chains.items[i] : added;
        panels = max64(panels, chain->panel_floats);
        EACH(Stage *, stage, chain->stages)
            arrays = max64(arrays, (*stage)->tiling.private_floats);
    }
    return panels + arrays;
}

static bool has_room(const Planner *planner, const Kernel *kernel, const Chain *chain) {
    int arguments = kernel->arguments.count, size = chain_size(chain);
    int with_barriers = has_barriers(planner, chain);
    if (kernel->chains.count == MAX_CHAINS ||
        kernel->chains.items[0]->stages.items[0]->family == STAGE_LIBRARY)
        return false;
    EACH(Buffer *, buffer, chain->buffers)
        arguments += !find_argument(kernel, *buffer);
    EACH(Chain *, other, kernel->chains) {
        size += chain_size(*other);
        with_barriers += has_barriers(planner, *other);
    }
    return arguments <= planner->argument_limit && size <= MAX_KERNEL_SIZE &&
           with_barriers <= MAX_CHAINS_WITH_BARRIERS && private_floats(kernel, chain) <= MAX_PRIVATE_FLOATS;
}

static Kernel *find_kernel(const Planner *planner, const Chain *chain) {
    if (!rule_enabled(planner, RULE_PACK) || !gains_from_sharing(planner, chain))
        return NULL;
    int first = 0, count = planner->plan->kernels.count;
    EACH(Stage *, stage, chain->stages)
        EACH(Stage *, earlier, (*stage)->after)
            if ((*earlier)->host->chain != chain)
                first = (int)max64(first, (*earlier)->host->chain->kernel->id + 1);
    for (int id = (int)max64(first, count - SEARCH_WIDTH); id < count; id++) {
        Kernel *kernel = planner->plan->kernels.items[id];
        if (gains_from_sharing(planner, kernel->chains.items[0]) && has_room(planner, kernel, chain))
            return kernel;
    }
    return NULL;
}

static void add_chain(Planner *planner, Kernel *kernel, Chain *chain) {
    chain->kernel = kernel;
    PUSH(planner->arena, kernel->chains, chain);
    EACH(Buffer *, buffer, chain->buffers)
        if (!find_argument(kernel, *buffer))
            PUSH(planner->arena, kernel->arguments, (Argument){*buffer});
    EACH(Stage *, stage, chain->stages)
        EACH(Use, use, (*stage)->uses)
            if (use->writes && use->buffer->kind != BUFFER_PANEL)
                find_argument(kernel, use->buffer)->written = true;
}

void pack_chains(Planner *planner) {
    Plan *plan = planner->plan;
    EACH(Chain *, chain, planner->chains) {
        Kernel *kernel = find_kernel(planner, *chain);
        if (!kernel || (planner->options->level == LEVEL_AUTO &&
                        decide(planner, (*chain)->stages.items[0], "pack", FUSED_OR_SEPARATE, 2, 2))) {
            kernel = NEW(planner->arena, Kernel);
            kernel->id = plan->kernels.count;
            PUSH(planner->arena, plan->kernels, kernel);
        }
        add_chain(planner, kernel, *chain);
    }
}
