/* Sibling: contractions of one left operand with constant weights become one, whose columns are all of
 * theirs. Each keeps its own epilogue. */
#include "fusion/fuse/half_operands.h"
#include "fusion/fuse/members.h"
#include "fusion/fuse/rule.h"
#include "fusion/ir/lanes.h"

static bool match(const Fusion *fusion, Merge *merge) {
    (void)fusion;
    return merge->group->kind == TEMPLATE_CONTRACT;
}

static const char *legality(const Fusion *fusion, Merge *merge) {
    const FusionGroup *host = merge->into_group, *group = merge->group;
    EACH(FusionGroup *, producer, group->producers)
        if ((*producer)->host->id >= host->id)
            return "its epilogue needs a result that comes after the other contraction";
    if (host->axes.rows != group->axes.rows ||
        host->anchor->contraction.depth != group->anchor->contraction.depth)
        return "they sum over different axes of their operand";
    if (traits_of(fusion, host)->uses_matrix_unit && !suits_matrix_unit(fusion, group))
        return "its weights must stay floats, and the other's matrix unit takes halves";
    int64_t weights = extent_number(group->anchor->inputs[1]->count);
    merge->usage = (Usage){group_arguments(fusion, group), .parts = host->siblings.count + 2};
    for (int i = 0; i <= host->siblings.count; i++) {
        merge->usage.arguments += group_arguments(fusion, nth_sibling(host, i));
        weights += extent_number(nth_sibling(host, i)->anchor->inputs[1]->count);
    }
    /* Padding may double them. */
    return 2 * weights > largest_weight(fusion->context, F32)
               ? "their joined weights would not fit one buffer"
               : NULL;
}

static int column_lanes(const Target *target, const FusionGroup *group) {
    return lanes_for(target, axes_span(&group->space, group->axes.columns));
}

static const char *profit(const Fusion *fusion, Merge *merge) {
    const PlanContext *context = fusion->context;
    const FusionGroup *group = merge->group;
    if (merge->level == LEVEL_MAX)
        return NULL;
    if (column_lanes(context->target, merge->into_group) != column_lanes(context->target, group))
        return "the narrower one would force its short vectors on the other";
    bool fuses = decide_to_fuse(context, group_subject(group, traits_of(fusion, group)), "sibling", true);
    return fuses ? NULL : "tuning found them faster apart";
}

static void commit(Fusion *fusion, Merge *merge) {
    FusionGroup *host = merge->into_group, *group = merge->group;
    group->host = host;
    PUSH(fusion->context->arena, host->siblings, group);
    EACH(FusionGroup *, producer, group->producers)
        PUSH(fusion->context->arena, host->producers, *producer);
    host->notes.rules |= group->notes.rules;
}

const FusionRule sibling_rule = {PHASE_GROUPS, match, legality, profit, commit};
