/* What a fusion rule is. To add one, write a file in fusion/fuse/rules/ and a row in FUSION_RULES.
 *
 * Work only ever joins the latest group, chain or pack that it depends on, or a later one. So no merge can
 * make a cycle, and planning takes linear time. */
#ifndef FUSION_FUSE_RULE_H
#define FUSION_FUSE_RULE_H

#include "fusion/fuse/estimator.h"
#include "fusion/fuse/value_at.h"

/* When a rule is tried, and on what. */
typedef enum Phase {
    PHASE_PATTERN, /* On each prim, before any group is formed: claims the prims of a pattern. */
    PHASE_JOIN,    /* On each prim: adds it to a group that makes one of its operands. */
    PHASE_INLINE,  /* On a prim that joined none: leaves it to be computed in its readers' loads. */
    PHASE_GROUPS,  /* On two contractions of one operand, each with constant weights: makes one of them. */
    PHASE_READERS, /* On a group and all that read from it: leaves it to be computed by each of them. */
    PHASE_CHAINS,  /* On a chain of one group, and the latest chain that it reads from: appends it. */
    PHASE_PACKS,   /* On a chain, and a pack that it does not depend on: adds it. */
} Phase;

/* What the result of a merge would take. A field that the merge does not add to stays 0. */
typedef struct Usage {
    int arguments;          /* Buffers. */
    int size;               /* Of expressions, in nodes. */
    int permutes;           /* On one path of an index. */
    int reductions;         /* In a group. */
    int parts;              /* Groups in a group or chain, or chains in a pack. */
    int barrier_chains;     /* Chains in a pack that have barriers. */
    int64_t private_floats; /* In arrays. */
} Usage;

/* One merge that is being tried. The phase says which of the first fields are set when it is offered. */
typedef struct Merge {
    Prim *prim;
    FusionGroup *group;
    Chain *chain;

    /* What it would join. In PHASE_JOIN the rule finds `into_group` itself. */
    FusionGroup *into_group;
    Chain *into_chain;
    Pack *into_pack;
    GroupList readers;

    FusionLevel level; /* The lowest among all that it would join. It is set after `match`. */

    /* The rule's own steps fill in the rest. */
    Prim *via;           /* The operand whose coordinates `prim` would follow. */
    bool is_within_node; /* It joins prims of one node, or costs nothing: allowed even if the rule is
                            disabled. */
    Usage usage;
    void *findings; /* Anything else, in Fusion.scratch. */
} Merge;

/* The steps run in this order, with the check of Merge.usage before `profit`. Each of the middle two returns
 * NULL to go on, or the reason to decline, for `explain`; and may itself be NULL. Only `commit` changes
 * a group. `explain` then names the rule for the kernel. */
typedef struct FusionRule {
    Phase phase;
    bool (*match)(const Fusion *fusion, Merge *merge); /* Whether the rule applies. */
    const char *(*legality)(const Fusion *fusion, Merge *merge);
    const char *(*profit)(const Fusion *fusion, Merge *merge);
    void (*commit)(Fusion *fusion, Merge *merge);
} FusionRule;

#define DECLARE_RULE(NAME, name, kind, summary) extern const FusionRule name##_rule;
FUSION_RULES(DECLARE_RULE)

/* The one budget check: NULL, or which of the phase's limits the usage passes. */
const char *over_budget(const PlanContext *context, Phase phase, Usage usage);

static inline const VariantTraits *traits_of(const Fusion *fusion, const FusionGroup *group) {
    return fusion->estimator->traits(fusion->estimator, group);
}

#endif
