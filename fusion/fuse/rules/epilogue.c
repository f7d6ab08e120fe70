/* Epilogue: maps and one-to-one views after a group's result are computed while it is still in registers. */
#include "fusion/fuse/members.h"
#include "fusion/fuse/rule.h"

/* A map; or a gather at the places that a selection gives, which like a map needs them one at a time. */
static bool is_computed_in_place(const Fusion *fusion, const Prim *prim) {
    if (prim->kind != PRIM_GATHER)
        return prim->kind == PRIM_MAP;
    const FusionGroup *group = node_of(fusion, prim->inputs[1])->group;
    return group && prim_selects(group->anchor) && node_of(fusion, prim->inputs[0])->latest != group;
}

/* A view follows its operand. A map follows an operand in the latest group that it needs. */
static bool match(const Fusion *fusion, Merge *merge) {
    const Prim *prim = merge->prim;
    bool is_map = is_computed_in_place(fusion, prim);
    if (!is_map && !is_one_to_one(prim))
        return false;
    FusionGroup *group = is_map ? node_of(fusion, prim)->latest : node_of(fusion, prim->inputs[0])->group;
    for (int i = 0; group && i < prim->input_count; i++)
        if (node_of(fusion, prim->inputs[i])->group == group)
            merge->via = prim->inputs[i];
    merge->into_group = group;
    merge->is_within_node = prim->kind == PRIM_RESHAPE || (group && prim->source == group->anchor->source);
    return true;
}

static const char *legality(const Fusion *fusion, Merge *merge) {
    const FusionGroup *group = merge->into_group;
    bool is_map = !is_one_to_one(merge->prim);
    if (!merge->via)
        return is_map
                   ? "it reads the earlier result only through a view or a map that is computed in its loads"
                   : "its operand is not computed position by position";
    const MemberInfo *via = member_of(fusion, merge->via);
    if (!is_map) {
        merge->usage = (Usage){.size = group->size + 1, .permutes = via->permutes + 1};
        return NULL;
    }
    Scope *probe = merge->findings = NEW(fusion->scratch, Scope);
    *probe = scope_probe(fusion, fusion->scratch, group);
    value_at(probe, merge->prim, via->coords);
    merge->usage =
        (Usage){group_arguments(fusion, group) + new_reads(group, probe) + 1, group->size + probe->size};
    return probe->illegal;
}

/* x * x before a sum is cheaper to compute again there than to store beside x. */
static const char *profit(const Fusion *fusion, Merge *merge) {
    const Prim *prim = merge->prim;
    const UseInfo *uses = uses_of(fusion, prim);
    const MemberInfo *via = member_of(fusion, merge->via);
    if (prim->kind != PRIM_MAP || uses->count != 1 || uses->is_output || uses->user->kind != PRIM_REDUCE ||
        via->per_element || !rule_enabled(fusion->context, RULE_PROLOGUE, merge->level))
        return NULL;
    int other_uses = member_of(fusion, via->base)->outside_uses;
    for (int i = 0; i < prim->input_count; i++)
        other_uses -= prim->inputs[i] == merge->via;
    return other_uses > 0 ? "it is cheaper to compute inside the reduction that follows" : NULL;
}

static void commit(Fusion *fusion, Merge *merge) {
    FusionGroup *group = merge->into_group;
    Prim *prim = merge->prim;
    if (!is_one_to_one(prim))
        add_probed(fusion, group, merge->findings);
    else
        group->size++;
    add_member(fusion, group, prim, merge->via);
}

const FusionRule epilogue_rule = {PHASE_JOIN, match, legality, profit, commit};
