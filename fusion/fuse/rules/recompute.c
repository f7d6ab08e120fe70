/* Recompute: the normalisation of one vector is too small for a launch of its own. Where only matrix-vector
 * products read it, each of their owners computes all of it into a panel. */
#include <math.h>

#include "fusion/fuse/rule.h"

static bool is_matrix_vector(const Fusion *fusion, const FusionGroup *group) {
    return traits_of(fusion, group)->kind == TEMPLATE_MATVEC;
}

static bool match(const Fusion *fusion, Merge *merge) {
    const FusionGroup *group = merge->group;
    bool feeds_product = false;
    EACH(FusionGroup *, reader, merge->readers)
        feeds_product |= is_matrix_vector(fusion, *reader);
    return feeds_product && group->kind == TEMPLATE_ROW &&
           extent_is(axes_span(&group->space, group->axes.rows), 1);
}

static ChainEstimate estimate_alone(const Fusion *fusion, FusionGroup *group) {
    const Estimator *estimator = fusion->estimator;
    return estimator->chain(estimator, fusion->scratch, (GroupList){&group, 1, 1},
                            &(ChainShape){estimator->footprint(estimator, group, fixed(0))->rows});
}

/* It leaves the seconds with the merge and without it in Merge.findings. */
static const char *legality(const Fusion *fusion, Merge *merge) {
    EACH(Store, store, merge->group->stores) {
        const Buffer *buffer = store->place->buffer;
        if (!buffer || buffer->kind != BUFFER_TEMPORARY || store->scatter || !dtype_is_float(buffer->dtype) ||
            buffer->dtype == F64 || buffer->prim != store->prim ||
            storage_of(fusion, store->prim)->place != store->place || !extent_is_fixed(buffer->count) ||
            is_kept_in_memory(fusion, buffer))
            return "one of its results must be in memory";
    }
    double *seconds = merge->findings = NEW_N(fusion->scratch, double, 2);
    seconds[1] = estimate_alone(fusion, merge->group).seconds;
    merge->usage.parts = merge->readers.count;
    EACH(FusionGroup *, reader, merge->readers) {
        if (!is_matrix_vector(fusion, *reader) || (*reader)->recomputed)
            return "not all its readers are matrix-vector products with room for it";
        FusionGroup draft = **reader;
        draft.recomputed = merge->group;
        ChainEstimate together = estimate_alone(fusion, &draft);
        seconds[0] += together.seconds;
        seconds[1] += estimate_alone(fusion, *reader).seconds;
        merge->usage.arguments = (int)max64(merge->usage.arguments, together.buffers.count);
    }
    return isinf(seconds[0]) ? "the vector does not fit the device's on-chip memory" : NULL;
}

static const char *profit(const Fusion *fusion, Merge *merge) {
    DecisionSubject subject = group_subject(merge->group, traits_of(fusion, merge->group));
    if (merge->level == LEVEL_MAX ||
        decide_by_estimate(fusion->context, subject, "recompute", fused_or_separate, merge->findings, 2) == 0)
        return NULL;
    return "so many owners would take longer to compute it than a launch does";
}

static void commit(Fusion *fusion, Merge *merge) {
    FusionGroup *group = merge->group;
    group->is_recomputed = true;
    EACH(FusionGroup *, each, merge->readers) {
        FusionGroup *reader = *each;
        GroupList producers = {0};
        EACH(FusionGroup *, producer, reader->producers)
            if (*producer != group)
                PUSH(fusion->context->arena, producers, *producer);
        EACH(FusionGroup *, producer, group->producers)
            PUSH(fusion->context->arena, producers, *producer);
        reader->producers = producers;
        reader->recomputed = group;
    }
}

const FusionRule recompute_rule = {PHASE_READERS, match, legality, profit, commit};
