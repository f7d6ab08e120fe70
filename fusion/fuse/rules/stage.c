/* Stage: an owner runs several groups in turn over one tile, where each reads only that tile of what the
 * earlier ones stored. What no other chain reads then never leaves the chip. A tile is a block of rows, whole
 * images or sequences, or a box of pixels whose halos are computed again: see ChainShape. */
#include <math.h>

#include "fusion/fuse/regions.h"
#include "fusion/fuse/rule.h"

/* The chain that the merge would make. */
typedef struct Longer {
    GroupList groups;
    ChainShape shape;
    ChainEstimate estimate;
    const Chain *rest; /* If set, the earlier chain gives up only its last group, and this is what is left. */
    bool is_found;
} Longer;

static bool match(const Fusion *fusion, Merge *merge) {
    Longer *longer = merge->findings = NEW(fusion->scratch, Longer);
    EACH(FusionGroup *, group, merge->into_chain->groups)
        PUSH(fusion->scratch, longer->groups, *group);
    PUSH(fusion->scratch, longer->groups, merge->group);
    return true;
}

/* ---- Legality */

/* A recomputed group runs first, and reads all rows. */
static bool suits_recomputation(const Merge *merge) {
    const FusionGroup *own = merge->group->recomputed, *chains = recomputed_by(merge->into_chain->groups);
    if (!own)
        return true;
    EACH(FusionGroup *, producer, own->producers)
        if ((*producer)->host->chain == merge->into_chain)
            return false;
    return !chains || chains == own;
}

static double seconds_of(const Longer *longer) {
    return longer->estimate.seconds + (longer->rest ? longer->rest->estimate.seconds : 0);
}

/* Keeps the faster of two shapes; or if neither fits, the one that comes nearer. */
static void consider(const Fusion *fusion, Longer *best, Longer other) {
    other.estimate = fusion->estimator->chain(fusion->estimator, fusion->scratch, other.groups, &other.shape);
    other.is_found = true;
    bool is_nearer =
        isinf(best->estimate.seconds) && !other.rest && !other.estimate.stores_halo &&
        (best->estimate.stores_halo || other.estimate.missing_bytes < best->estimate.missing_bytes);
    if (best->is_found ? seconds_of(&other) < seconds_of(best) || is_nearer
                       : !other.rest || isfinite(seconds_of(&other)))
        *best = other;
}

/* Whether the groups can all have the chain's rows; or the new group's, if the chain is one group. */
static bool keeps_rows(const Fusion *fusion, const Merge *merge, Longer *longer) {
    const Chain *chain = merge->into_chain;
    return !chain->shape.regions &&
           ((fits_units(fusion, longer->groups, chain->shape.units, &longer->shape) &&
             !longer->shape.regions) ||
            (chain->groups.count == 1 &&
             fits_units(fusion, longer->groups, merge->chain->shape.units, &longer->shape) &&
             !longer->shape.regions));
}

static void find_shape(const Fusion *fusion, const Merge *merge, Longer *best) {
    Longer longer = {best->groups};
    if (keeps_rows(fusion, merge, &longer)) {
        consider(fusion, best, longer);
        return;
    }
    if (find_units(fusion, longer.groups, &longer.shape))
        consider(fusion, best, longer);
    if (find_halos(fusion, longer.groups, &longer.shape))
        consider(fusion, best, longer);
    /* A bottleneck's first layer has joined the block before it, whose result the shortcut needs in memory.
     */
    bool must_merge = merge->level == LEVEL_MAX && best->is_found && isfinite(best->estimate.seconds);
    longer =
        (Longer){{longer.groups.items + longer.groups.count - 2, 2, 2}, .rest = merge->into_chain->shorter};
    if (longer.rest && !must_merge && find_halos(fusion, longer.groups, &longer.shape) &&
        !is_exact(&longer.shape.regions[0], &longer.shape.regions[1]))
        consider(fusion, best, longer);
}

static const char *legality(const Fusion *fusion, Merge *merge) {
    Longer *longer = merge->findings;
    EACH(FusionGroup *, group, longer->groups)
        if (!traits_of(fusion, *group)->works_by_rows)
            return "one of them has an algorithm that does not work row by row";
    for (int i = 0; i <= merge->group->siblings.count; i++)
        EACH(FusionGroup *, writer, nth_sibling(merge->group, i)->overwritten)
            if ((*writer)->host->chain == merge->into_chain)
                return "it may overwrite any row of what comes before";
    if (suits_recomputation(merge))
        find_shape(fusion, merge, longer);
    if (!longer->is_found)
        return "each of its rows needs other rows of what comes before";
    merge->usage = (Usage){longer->estimate.buffers.count, .parts = longer->groups.count};
    if (longer->estimate.stores_halo)
        return "a result whose halo would be computed again is also needed in memory";
    if (isfinite(longer->estimate.seconds))
        return NULL;
    return arena_format(
        fusion->context->arena, "a tile needs %lld bytes more than the device's %lld of on-chip memory",
        (long long)longer->estimate.missing_bytes, (long long)fusion->context->target->on_chip_bytes);
}

/* ---- The rest */

static const char *profit(const Fusion *fusion, Merge *merge) {
    const Longer *longer = merge->findings;
    double seconds[] = {seconds_of(longer),
                        merge->into_chain->estimate.seconds + merge->chain->estimate.seconds};
    DecisionSubject subject = group_subject(merge->group, traits_of(fusion, merge->group));
    if ((merge->level == LEVEL_MAX && !longer->rest) ||
        decide_by_estimate(fusion->context, subject, "stage", fused_or_separate, seconds, 2) == 0)
        return NULL;
    return longer->shape.has_halos
               ? "one kernel would be slower, as it would compute its halos again"
               : "one kernel would be slower, as it would lose parallelism or read its weights more often";
}

#define KEEP(arena, items, count) arena_copy(arena, items, (size_t)(count) * sizeof *(items))

static void commit(Fusion *fusion, Merge *merge) {
    Arena *arena = fusion->context->arena;
    const Longer *longer = merge->findings;
    Chain *chain = merge->into_chain;
    const Chain *shorter = longer->rest ? NULL : arena_copy(arena, chain, sizeof *chain);
    if (longer->rest) {
        *chain = *longer->rest;
        chain = merge->chain;
        chain->id = fusion->chains.count;
        PUSH(arena, fusion->chains, chain);
    }
    int count = longer->groups.count;
    *chain = (Chain){chain->id,
                     {KEEP(arena, longer->groups.items, count), count, count},
                     longer->shape,
                     longer->estimate,
                     shorter};
    chain->shape.regions = longer->shape.regions ? KEEP(arena, longer->shape.regions, count) : NULL;
    chain->shape.passed.items = KEEP(arena, longer->shape.passed.items, longer->shape.passed.count);
    chain->estimate.buffers.items =
        KEEP(arena, longer->estimate.buffers.items, longer->estimate.buffers.count);
    EACH(FusionGroup *, group, chain->groups)
        (*group)->chain = chain;
}

const FusionRule stage_rule = {PHASE_CHAINS, match, legality, profit, commit};
