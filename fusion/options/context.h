/* What the user asked for, and what every pass is given. */
#ifndef FUSION_OPTIONS_CONTEXT_H
#define FUSION_OPTIONS_CONTEXT_H

#include "base/integers.h"
#include "fusion/index/index.h"
#include "fusion/ir/graph.h"
#include "fusion/options/rules.h"
#include "fusion/target/target.h"

typedef enum FusionLevel { LEVEL_NONE, LEVEL_AUTO, LEVEL_MAX } FusionLevel;

/* An output that stays on the device as an input's next value. Both are stored with `axis` outermost. */
typedef struct StatePort {
    int input;  /* Its Value in the model. */
    int output; /* Its place among the outputs. */
    int axis;
    bool is_empty; /* The input has no elements. */
} StatePort;

/* What hints make of one of the model's nodes. */
typedef struct NodeOptions {
    FusionLevel level;
    bool keeps_float;
} NodeOptions;

/* Stands for a group's anchor from one attempt at a plan to the next. */
typedef struct AnchorName {
    int source;
    PrimKind kind;
} AnchorName;

typedef struct PlanOptions {
    DeviceFacts device;
    FusionLevel level; /* Passes ask level_at() and rule_enabled(), which also know the hints. */
    RuleSet disabled;
    bool exact;        /* Round as the graph says: no folding, no fused multiply-adds, built-in functions. */
    bool half_storage; /* Keep intermediates and weights as halves where that is safe. */
    bool library_gemm; /* CLBlast is at hand, so tuning may choose it. */
    bool always_library_gemm;
    const Table *tuning; /* From a Decision's key to the name of an alternative; or NULL. */
    bool
        shares_weights; /* The model has plans for one token and for many, which should pack weights alike. */
    ARRAY(StatePort) states;
    ARRAY(AnchorName)
    oversized;                /* Of the groups that stored more than a buffer holds, in earlier attempts. */
    const NodeOptions *nodes; /* For each of the model's nodes; or NULL if there are no hints. */
    PrimList stored;          /* The lowered prims that hints keep in memory. */
} PlanOptions;

/* Whether kernels may have variables of the type half. */
static inline bool has_half_type(const PlanOptions *options) {
    return options->half_storage && options->device.has_fp16;
}

/* A choice that measuring could improve on. */
typedef struct Decision {
    const char *key;                 /* Describes the layer, so that equal layers share their choices. */
    const char *const *alternatives; /* The names of those worth measuring, the cost model's choice first. */
    int count, taken;
    const char *stale;  /* What tuning asked for, if no legal candidate has that name; or NULL. */
    const Prim *anchor; /* A prim of the kernel that it bears on. */
} Decision;

typedef ARRAY(Decision) Decisions;

typedef struct PlanContext {
    Arena *arena; /* Holds the plan. */
    const PlanOptions *options;
    const Target *target;
    Algebra *algebra;     /* Passes only intern into it. */
    Decisions *decisions; /* Passes only append to it. */
    int argument_limit;   /* The buffers that rules may give one kernel. */
} PlanContext;

static inline NodeOptions options_at(const PlanContext *context, const Prim *prim) {
    const PlanOptions *options = context->options;
    return options->nodes && prim->source != NO_SOURCE ? options->nodes[prim->source]
                                                       : (NodeOptions){options->level};
}

static inline FusionLevel level_at(const PlanContext *context, const Prim *prim) {
    return options_at(context, prim).level;
}

static inline FusionLevel lower_level(FusionLevel one, FusionLevel other) {
    return one < other ? one : other;
}

/* Those that the options turn off, and those that the level leaves out. */
static inline RuleSet disabled_rules(const PlanContext *context, FusionLevel level) {
    RuleSet within_node = RULE_BIT(RULE_SPLIT) | RULE_BIT(RULE_WINOGRAD) | RULE_BIT(RULE_ALGEBRA) |
                          RULE_BIT(RULE_INTEGER),
            new_kernels = RULE_BIT(RULE_STAGE) | RULE_BIT(RULE_PACK) | RULE_BIT(RULE_SIBLING);
    return context->options->disabled | (level == LEVEL_NONE ? ~within_node : 0) |
           (level == LEVEL_AUTO && context->target->minimises_kernels ? new_kernels : 0);
}

static inline bool rule_enabled(const PlanContext *context, Rule rule, FusionLevel level) {
    return !(disabled_rules(context, level) & RULE_BIT(rule));
}

/* The most elements of a temporary, if it is not halved. */
static inline int64_t largest_activation(const PlanContext *context, const Prim *prim) {
    return min64(context->target->device.allocation_bytes / (int64_t)dtype_size(dtype_unpacked(prim->dtype)),
                 INT32_MAX);
}

/* Whether a prim must not be stored. That is asked only once an attempt at a plan has stored such a prim. */
static inline bool is_oversized(const PlanContext *context, const Prim *prim) {
    return context->options->oversized.count && extent_now(prim->count) > largest_activation(context, prim);
}

/* The most elements of one packed weight, which the host makes whole and the device holds in one buffer. */
static inline int64_t largest_weight(const PlanContext *context, DType dtype) {
    return min64(context->target->device.allocation_bytes / dtype_bits(dtype) * 8,
                 min64(most_held(dtype), INT32_MAX));
}

#endif
