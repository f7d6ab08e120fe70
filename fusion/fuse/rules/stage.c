/* Stage: an owner keeps a panel of rows and runs several groups over it, where each reads only those rows of
 * what the earlier ones stored. What no other chain reads then never leaves the chip. */
#include <math.h>

#include "fusion/fuse/rule.h"

/* The chain that the merge would make. */
typedef struct Longer {
    GroupList groups;
    Extent rows;
    ChainEstimate estimate;
} Longer;

static bool match(const Fusion *fusion, Merge *merge) {
    Longer *longer = merge->findings = NEW(fusion->scratch, Longer);
    EACH(FusionGroup *, group, merge->into_chain->groups)
        PUSH(fusion->scratch, longer->groups, *group);
    PUSH(fusion->scratch, longer->groups, merge->group);
    return true;
}

static const Footprint *footprint_of(const Fusion *fusion, const FusionGroup *group, Extent rows) {
    return fusion->estimator->footprint(fusion->estimator, group, rows);
}

/* The chain's rows if the new group can have them; else the group's, if the chain is one group that can. */
static Extent common_rows(const Fusion *fusion, const Merge *merge) {
    const Chain *chain = merge->into_chain;
    if (footprint_of(fusion, merge->group, chain->rows))
        return chain->rows;
    Extent own = merge->chain->rows;
    return chain->groups.count == 1 && footprint_of(fusion, chain->groups.items[0], own) ? own : fixed(0);
}

static bool is_accessed(const Fusion *fusion, const Longer *longer, const Buffer *buffer, bool writes) {
    EACH(FusionGroup *, group, longer->groups) {
        const Footprint *footprint = footprint_of(fusion, *group, longer->rows);
        EACH(Access, access, footprint->accesses)
            if (access->buffer == buffer && access->writes == writes)
                return true;
    }
    return false;
}

/* Every group must keep to its own rows of any buffer that passes between them. */
static bool keeps_to_rows(const Fusion *fusion, const Longer *longer) {
    Algebra *algebra = fusion->context->algebra;
    const Index *row = slot_index(algebra, SLOT_ROW, longer->rows);
    EACH(FusionGroup *, group, longer->groups) {
        const Footprint *footprint = footprint_of(fusion, *group, longer->rows);
        EACH(Access, access, footprint->accesses) {
            const Buffer *buffer = access->buffer;
            if (buffer->kind == BUFFER_WEIGHT || !is_accessed(fusion, longer, buffer, !access->writes))
                continue;
            Extent width;
            if (!extent_divides(longer->rows, buffer->count, &width) ||
                index_div(algebra, access->index, width) != row)
                return false;
        }
    }
    return true;
}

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

static const char *legality(const Fusion *fusion, Merge *merge) {
    Longer *longer = merge->findings;
    EACH(FusionGroup *, group, longer->groups)
        if (!traits_of(fusion, *group)->works_by_rows)
            return "one of them has an algorithm that does not work row by row";
    for (int i = 0; i <= merge->group->siblings.count; i++)
        EACH(FusionGroup *, writer, nth_sibling(merge->group, i)->overwritten)
            if ((*writer)->host->chain == merge->into_chain)
                return "it may overwrite any row of what comes before";
    longer->rows = common_rows(fusion, merge);
    if (extent_is(longer->rows, 0))
        return "they do not work on the same rows";
    if (!suits_recomputation(merge) || !keeps_to_rows(fusion, longer))
        return "each of its rows needs other rows of what comes before";
    longer->estimate =
        fusion->estimator->chain(fusion->estimator, fusion->scratch, longer->groups, longer->rows);
    merge->usage = (Usage){longer->estimate.buffers.count, .parts = longer->groups.count};
    return isinf(longer->estimate.seconds) ? "a panel of rows does not fit the device's on-chip memory"
                                           : NULL;
}

static const char *profit(const Fusion *fusion, Merge *merge) {
    const Longer *longer = merge->findings;
    double seconds[] = {longer->estimate.seconds,
                        merge->into_chain->estimate.seconds + merge->chain->estimate.seconds};
    DecisionSubject subject = group_subject(merge->group, traits_of(fusion, merge->group));
    if (fusion->context->options->level == LEVEL_MAX ||
        decide_by_estimate(fusion->context, subject, "stage", fused_or_separate, seconds, 2) == 0)
        return NULL;
    return "one kernel would be slower, as it would lose parallelism or read its weights more often";
}

static void commit(Fusion *fusion, Merge *merge) {
    Arena *arena = fusion->context->arena;
    const Longer *longer = merge->findings;
    Chain *chain = merge->group->chain = merge->into_chain;
    PUSH(arena, chain->groups, merge->group);
    chain->rows = longer->rows;
    chain->estimate = longer->estimate;
    chain->estimate.buffers = (BufferList){0};
    EACH(Buffer *, buffer, longer->estimate.buffers)
        PUSH(arena, chain->estimate.buffers, *buffer);
}

const FusionRule stage_rule = {PHASE_CHAINS, match, legality, profit, commit};
