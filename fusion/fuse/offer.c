#include "fusion/fuse/offer.h"

#define ROW(NAME, name, kind, summary) [RULE_##NAME] = &name##_rule,

static const FusionRule *const rules[] = {FUSION_RULES(ROW)};

static FusionLevel level_of_groups(const Fusion *fusion, GroupList groups) {
    FusionLevel level = LEVEL_MAX;
    EACH(FusionGroup *, group, groups)
        level = lower_level(level, level_at(fusion->context, (*group)->anchor));
    return level;
}

/* A prim that joins no group is merged with its users. A chain counts as its last group. */
static FusionLevel level_of(const Fusion *fusion, Phase phase, const Merge *merge) {
    const PlanContext *context = fusion->context;
    if (!context->options->nodes)
        return context->options->level;
    const Chain *chains[] = {merge->chain, merge->into_chain,
                             merge->into_pack ? merge->into_pack->chains.items[0] : NULL};
    FusionGroup *groups[] = {merge->group, merge->into_group};
    FusionLevel level = level_of_groups(fusion, merge->readers);
    for (int i = 0; i < COUNT_OF(chains); i++)
        if (chains[i])
            level = lower_level(
                level, level_at(context, chains[i]->groups.items[chains[i]->groups.count - 1]->anchor));
    for (int i = 0; i < COUNT_OF(groups); i++)
        level = lower_level(level, level_of_groups(fusion, (GroupList){&groups[i], groups[i] != NULL}));
    if (merge->prim)
        level = lower_level(level, level_at(context, merge->prim));
    return phase == PHASE_INLINE ? lower_level(level, uses_of(fusion, merge->prim)->users_level) : level;
}

/* Whether the merge would keep a prim's readers from loading it, although a hint asks for that. */
static bool skips_stored(const Fusion *fusion, Phase phase, const Merge *merge) {
    bool skips = phase == PHASE_INLINE && uses_of(fusion, merge->prim)->is_stored;
    for (int i = 0; phase == PHASE_JOIN && merge->into_group && i < merge->prim->input_count; i++) {
        const Prim *operand = merge->prim->inputs[i];
        skips |= uses_of(fusion, operand)->is_stored && node_of(fusion, operand)->group == merge->into_group;
    }
    return skips;
}

static const char *reason_to_decline(const Fusion *fusion, Rule number, Merge *merge) {
    const FusionRule *rule = rules[number];
    merge->level = level_of(fusion, rule->phase, merge);
    if (!rule_enabled(fusion->context, number, merge->level) && !merge->is_within_node)
        return merge->level == LEVEL_NONE ? "fusion is off" : rule_info(number)->when_disabled;
    if (skips_stored(fusion, rule->phase, merge))
        return "a hint keeps it in memory";
    const char *why = rule->legality ? rule->legality(fusion, merge) : NULL;
    if (!why)
        why = over_budget(fusion->context, rule->phase, merge->usage);
    return why || !rule->profit ? why : rule->profit(fusion, merge);
}

/* For `explain`. A prim passes its rule on to the groups that compute it, and a pack's shows in its size. */
static void note_rule(Fusion *fusion, Rule rule, const Merge *merge) {
    if (merge->is_within_node)
        return;
    if (merge->prim)
        node_of(fusion, merge->prim)->rules |= RULE_BIT(rule);
    else if (merge->group)
        merge->group->host->notes.rules |= RULE_BIT(rule);
}

bool offer_merge(Fusion *fusion, Phase phase, Merge merge, const char **why) {
    bool is_taken = false, has_declined = false;
    for (int number = 0; number < COUNT_OF(rules) && !is_taken; number++) {
        Merge attempt = merge;
        if (rules[number]->phase != phase || !rules[number]->match(fusion, &attempt))
            continue;
        const char *reason = reason_to_decline(fusion, (Rule)number, &attempt);
        is_taken = !reason;
        *why = is_taken || !has_declined ? reason : *why;
        has_declined = true;
        if (is_taken) {
            rules[number]->commit(fusion, &attempt);
            note_rule(fusion, (Rule)number, &attempt);
        }
    }
    arena_release(fusion->scratch);
    return is_taken;
}
