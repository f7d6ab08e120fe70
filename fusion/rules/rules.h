/* The fusion rules and rewrites, by name. */
#ifndef FUSION_RULES_RULES_H
#define FUSION_RULES_RULES_H

#include "base/arena.h"

typedef enum Rule {
    RULE_EPILOGUE,
    RULE_PROLOGUE,
    RULE_ROW,
    RULE_CONCAT,
    RULE_SIBLING,
    RULE_PACK,
    RULE_ATTENTION,
    RULE_STAGE,
    RULE_FOLD,
    RULE_ALGEBRA,
    RULE_SPLIT,
    RULE_WINOGRAD,
    RULE_COUNT
} Rule;

typedef unsigned RuleSet;
#define RULE_BIT(rule) (1U << (rule))

typedef struct RuleInfo {
    const char *name;
    const char *kind; /* "vertical", "horizontal", "cross" or "rewrite" */
    const char *summary;
    const char *when_disabled; /* The reason it then gives. */
} RuleInfo;

const RuleInfo *rule_info(Rule rule);

/* From names between commas. Fails on one that is unknown. */
RuleSet rules_parse(Arena *arena, const char *names);

#endif
