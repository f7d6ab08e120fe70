#include "fusion/fuse/offer.h"

#define ROW(NAME, name, kind, summary) [RULE_##NAME] = &name##_rule,

static const FusionRule *const rules[] = {FUSION_RULES(ROW)};

static const char *reason_to_decline(const Fusion *fusion, Rule number, Merge *merge) {
    const FusionRule *rule = rules[number];
    if (!rule_enabled(fusion->context, number) && !merge->is_within_node)
        return rule_info(number)->when_disabled;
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
