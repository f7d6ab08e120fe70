/* Pack: chains that do not depend on each other share a launch, each taking a range of its tiles. */
#include "fusion/fuse/rule.h"
#include "fusion/target/cost.h"

enum {
    TEMPLATE_SIZE = 16, /* What a template adds to the size of a kernel. */
    SMALL_CHAIN = 6,    /* A chain that takes less time than this many launches gains from sharing one. */
};

static bool match(const Fusion *fusion, Merge *merge) {
    (void)fusion;
    return merge->into_pack->chains.count > 0;
}

/* A kernel declares the largest of its chains' panels, and calls one template at a time. */
static Usage usage_with(const Pack *pack, const Chain *added) {
    Usage usage = {pack->buffers.count, .parts = pack->chains.count + 1};
    EACH(Buffer *, buffer, added->estimate.buffers)
        usage.arguments += !pack_has_buffer(pack, *buffer);
    int64_t panels = 0, arrays = 0;
    for (int i = 0; i <= pack->chains.count; i++) {
        const Chain *chain = i < pack->chains.count ? pack->chains.items[i] : added;
        usage.barrier_chains += chain->estimate.has_barriers;
        panels = max64(panels, chain->estimate.panel_floats);
        arrays = max64(arrays, chain->estimate.array_floats);
        EACH(FusionGroup *, group, chain->groups)
            usage.size += (*group)->size + TEMPLATE_SIZE;
    }
    usage.private_floats = panels + arrays;
    return usage;
}

static const char *legality(const Fusion *fusion, Merge *merge) {
    const Pack *pack = merge->into_pack;
    if (!traits_of(fusion, merge->chain->groups.items[0])->shares_launch ||
        !traits_of(fusion, pack->chains.items[0]->groups.items[0])->shares_launch)
        return "a call to a library shares no launch";
    merge->usage = usage_with(pack, merge->chain);
    return NULL;
}

/* Long chains that fill the device gain nothing, and alone their kernels are more often alike. */
static bool gains_from_sharing(const Target *target, const Chain *chain) {
    return chain->estimate.tiles < concurrency(target) ||
           chain->estimate.seconds < SMALL_CHAIN * target->device.launch_seconds;
}

static const char *profit(const Fusion *fusion, Merge *merge) {
    const PlanContext *context = fusion->context;
    const FusionGroup *first = merge->chain->groups.items[0];
    if (merge->level == LEVEL_MAX)
        return NULL;
    if (!gains_from_sharing(context->target, merge->chain) ||
        !gains_from_sharing(context->target, merge->into_pack->chains.items[0]))
        return "one of them is long, and fills the device by itself";
    bool fuses = decide_to_fuse(context, group_subject(first, traits_of(fusion, first)), "pack", true);
    return fuses ? NULL : "tuning found it faster in a launch of its own";
}

static void commit(Fusion *fusion, Merge *merge) {
    pack_add(fusion->context->arena, merge->into_pack, merge->chain);
}

const FusionRule pack_rule = {PHASE_PACKS, match, legality, profit, commit};
