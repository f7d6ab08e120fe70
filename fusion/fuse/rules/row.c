/* Row: a reduction's result is broadcast back over its row, and further reductions over the same rows follow
 * in the same group. That makes one kernel of softmax, the normalisations and their unnamed relatives. */
#include "fusion/fuse/members.h"
#include "fusion/fuse/rule.h"

static bool match(const Fusion *fusion, Merge *merge) {
    const Prim *prim = merge->prim;
    if (prim->kind != PRIM_BROADCAST && prim->kind != PRIM_REDUCE)
        return false;
    merge->via = prim->inputs[0];
    merge->into_group = node_of(fusion, merge->via)->group;
    merge->is_within_node = merge->into_group && prim->source == merge->into_group->anchor->source;
    return true;
}

static const char *broadcast_legality(const Fusion *fusion, Merge *merge) {
    const FusionGroup *group = merge->into_group;
    if (!group || !group->reductions.count || member_of(fusion, merge->via)->per_element ||
        !extent_same(merge->prim->count,
                     extent_mul(merge->via->count, axes_span(&group->space, reduced_axes(group)))))
        return "it does not broadcast a reduction's result over its own row";
    merge->usage.size = group->size + 1;
    return NULL;
}

static const char *reduction_legality(const Fusion *fusion, Merge *merge) {
    const FusionGroup *group = merge->into_group;
    const MemberInfo *via = member_of(fusion, merge->via);
    if (!group || !via->per_element)
        return "a reduction needs whole rows, which the earlier kernel does not hold at once";
    Axes along = reduced_axes(group), axes = merge->prim->reduce.axes;
    if (coords_variables(via->coords, axes) & ~along || coords_variables(via->coords, ~axes) & along)
        return "it reduces over other rows than the reduction before it";
    DType first = group->anchor->dtype, own = merge->prim->dtype;
    if (own != first && !(dtype_is_float(own) && dtype_is_float(first) && own != F64 && first != F64))
        return "it reduces another dtype than the reduction before it";
    merge->usage = (Usage){group_arguments(fusion, group) + 1, .reductions = group->reductions.count + 1};
    return NULL;
}

static const char *legality(const Fusion *fusion, Merge *merge) {
    return (merge->prim->kind == PRIM_REDUCE ? reduction_legality : broadcast_legality)(fusion, merge);
}

static void commit(Fusion *fusion, Merge *merge) {
    FusionGroup *group = merge->into_group;
    if (merge->prim->kind == PRIM_REDUCE) {
        PUSH(fusion->context->arena, group->reductions, merge->prim);
        /* Lowering gives a softmax several reductions, so the rule shows even within one node. */
        group->notes.rules |= RULE_BIT(RULE_ROW);
    } else {
        group->size++;
    }
    add_member(fusion, group, merge->prim, merge->via);
}

const FusionRule row_rule = {PHASE_JOIN, match, legality, NULL, commit};
