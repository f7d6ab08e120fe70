#include "fusion/rules/rules.h"

#include <string.h>

#include "base/suggest.h"

#define RULE(name, kind, summary)                                                                            \
    { name, kind, summary, "the " name " rule is disabled" }

static const RuleInfo table[RULE_COUNT] = {
    [RULE_EPILOGUE] = RULE("epilogue", "vertical", "maps and one-to-one views after a kernel's result"),
    [RULE_PROLOGUE] = RULE("prologue", "vertical", "maps, views and gathers into a kernel's loads"),
    [RULE_ROW] = RULE("row", "vertical", "reductions and maps over the same rows"),
    [RULE_CONCAT] = RULE("concat", "cross", "producers store straight into their slice of a concatenation"),
    [RULE_SIBLING] =
        RULE("sibling", "horizontal", "contractions of one input become one, with joined weights"),
    [RULE_PACK] = RULE("pack", "horizontal", "independent kernels share a launch"),
    [RULE_ATTENTION] = RULE("attention", "cross", "scores, softmax and weighted sum, with a running maximum"),
    [RULE_STAGE] = RULE("stage", "cross", "a panel of rows passes from one operation to the next on chip"),
    [RULE_FOLD] =
        RULE("fold", "rewrite", "constant scales go into weights, and constant shifts into one bias"),
    [RULE_ALGEBRA] = RULE("algebra", "rewrite", "small powers and divisions by constants become products"),
    [RULE_SPLIT] = RULE("split", "rewrite", "a few very long rows are reduced in pieces across the device"),
    [RULE_WINOGRAD] = RULE("winograd", "rewrite", "3x3 convolutions take fewer multiplications"),
};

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
