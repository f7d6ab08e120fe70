#include "fusion/fuse/rule.h"

static Usage budget_for(const PlanContext *context, Phase phase) {
    enum { MAX_SIBLINGS = 8, MAX_CHAIN_GROUPS = 8, MAX_PACK_CHAINS = 32 };
    /* PoCL compiles all that follows a branch with barriers twice, so each such chain doubles the time. */
    enum { MAX_BARRIER_CHAINS = 2 };
    int arguments = context->argument_limit;
    switch (phase) {
    /* Attention opens a group over as many as eight inlined operands, and that group must fit the device. */
    case PHASE_INLINE: return (Usage){(int)max64(arguments / 8, 3), MAX_INLINE_SIZE, 2 * MAX_PERMUTES};
    case PHASE_GROUPS: return (Usage){arguments, .parts = MAX_SIBLINGS};
    case PHASE_READERS:
    case PHASE_CHAINS: return (Usage){arguments, .parts = MAX_CHAIN_GROUPS};
    case PHASE_PACKS:
        return (Usage){arguments, 4 * MAX_GROUP_SIZE, .parts = MAX_PACK_CHAINS,
                       .barrier_chains = MAX_BARRIER_CHAINS, .private_floats = MAX_PRIVATE_FLOATS};
    default: return (Usage){arguments, MAX_GROUP_SIZE, MAX_PERMUTES, MAX_REDUCTIONS};
    }
}

const char *over_budget(const PlanContext *context, Phase phase, Usage usage) {
    Usage budget = budget_for(context, phase);
    if (usage.arguments > budget.arguments)
        return "the kernel would need more arguments than the device allows";
    if (usage.size > budget.size)
        return "the kernel's expression would be too large";
    if (usage.permutes > budget.permutes)
        return "the kernel's indices would go through too many transposes";
    if (usage.reductions > budget.reductions)
        return "the kernel would have too many reductions";
    if (usage.parts > budget.parts)
        return "the kernel has as many parts as it may";
    if (usage.barrier_chains > budget.barrier_chains)
        return "the kernel would have too many barriers to compile quickly";
    if (usage.private_floats > budget.private_floats)
        return "the kernel's private arrays would not fit a thread's stack";
    return NULL;
}
