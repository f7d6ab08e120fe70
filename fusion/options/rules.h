/* The table of rules: all that `--disable-rule` can turn off, and that `explain` names. */
#ifndef FUSION_OPTIONS_RULES_H
#define FUSION_OPTIONS_RULES_H

#include "base/arena.h"

/* clang-format off */

/* The row (NAME, name, ...) is the FusionRule `name_rule`, in fusion/fuse/rules/name.c. Rules of one phase are
 * tried in this order. */
#define FUSION_RULES(X) \
    X(EPILOGUE,  epilogue,  "vertical",   "maps and one-to-one views after a kernel's result") \
    X(PROLOGUE,  prologue,  "vertical",   "maps, views and gathers into a kernel's loads") \
    X(ROW,       row,       "vertical",   "reductions and maps over the same rows") \
    X(CONCAT,    concat,    "cross",      "producers store straight into their slice of a concatenation") \
    X(SIBLING,   sibling,   "horizontal", "contractions of one input become one, with joined weights") \
    X(PACK,      pack,      "horizontal", "independent kernels share a launch") \
    X(ATTENTION, attention, "cross",      "scores, softmax and weighted sum, with a running maximum") \
    X(STAGE,     stage,     "cross",      "a panel of rows passes from one operation to the next on chip") \
    X(RECOMPUTE, recompute, "cross",      "each owner of a matrix-vector product normalises the vector itself")

/* These merge nothing. They name rewrites of the graph (fusion/rewrite/) and variants of templates. */
#define REWRITE_RULES(X) \
    X(FOLD,      fold,      "rewrite",    "constant scales go into weights, and constant shifts into one bias") \
    X(ALGEBRA,   algebra,   "rewrite",    "small powers and divisions by constants become products") \
    X(SPLIT,     split,     "rewrite",    "a few very long sums are computed in pieces across the device") \
    X(WINOGRAD,  winograd,  "rewrite",    "3x3 convolutions take fewer multiplications") \
    X(INTEGER,   integer,   "rewrite",    "quantised operands are multiplied as 8-bit integers")

#define RULE_NUMBER(NAME, name, kind, summary) RULE_##NAME,
typedef enum Rule { FUSION_RULES(RULE_NUMBER) REWRITE_RULES(RULE_NUMBER) RULE_COUNT } Rule;

/* clang-format on */

typedef unsigned RuleSet;
#define RULE_BIT(rule) (1U << (rule))

typedef struct RuleInfo {
    const char *name;
    const char *kind; /* "vertical", "horizontal", "cross" or "rewrite" */
    const char *summary;
    const char *when_disabled; /* The reason that it then gives. */
} RuleInfo;

const RuleInfo *rule_info(Rule rule);

/* From names between commas. Fails on one that is unknown. */
RuleSet rules_parse(Arena *arena, const char *names);

#endif
