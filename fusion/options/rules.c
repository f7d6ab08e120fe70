#include "fusion/options/rules.h"

#include <string.h>

#include "base/suggest.h"

#define ROW(NAME, name, kind, summary) {#name, kind, summary, "the " #name " rule is disabled"},

static const RuleInfo table[RULE_COUNT] = {FUSION_RULES(ROW) REWRITE_RULES(ROW)};

const RuleInfo *rule_info(Rule rule) {
    return &table[rule];
}

static Rule rule_named(Arena *arena, const char *name) {
    const char *names[RULE_COUNT];
    for (int rule = 0; rule < RULE_COUNT; rule++) {
        names[rule] = table[rule].name;
        if (strcmp(name, names[rule]) == 0)
            return (Rule)rule;
    }
    fail(STATUS_BAD_INPUT, "unknown rule \"%s\"%s", name, did_you_mean(arena, name, names, RULE_COUNT));
}

RuleSet rules_parse(Arena *arena, const char *names) {
    RuleSet rules = 0;
    while (names && *names) {
        size_t length = strcspn(names, ",");
        if (length)
            rules |= RULE_BIT(rule_named(arena, arena_substring(arena, names, length)));
        names += length + (names[length] == ',');
    }
    return rules;
}
