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

typedef struct PlanOptions {
    DeviceFacts device;
    FusionLevel level;
    RuleSet disabled;
    bool exact;        /* Round as the graph says: no folding, no fused multiply-adds, built-in functions. */
    bool half_storage; /* Keep intermediates and weights as halves where that is safe. */
    bool library_gemm; /* CLBlast is at hand, so tuning may choose it. */
    bool always_library_gemm;
    const Table *tuning; /* From a Decision's key to the name of an alternative; or NULL. */
    bool
        shares_weights; /* The model has plans for one token and for many, which should pack weights alike. */
    ARRAY(StatePort) states;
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

static inline bool rule_enabled(const PlanContext *context, Rule rule) {
    return !(context->options->disabled & RULE_BIT(rule));
}

/* The most elements of one packed weight, which the host makes whole and the device holds in one buffer. */
static inline int64_t largest_weight(const PlanContext *context, DType dtype) {
    return min64(context->target->device.allocation_bytes / dtype_bits(dtype) * 8,
                 min64(most_held(dtype), INT32_MAX));
}

#endif
