#include "runtime/tune/parameters.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/integers.h"

enum { MOST_ALTERNATIVES = 64, IDLE_PENALTY = 100 };

static Parameter *parameter_for(Parameters *parameters, const Decision *decision) {
    Arena *arena = parameters->by_key.arena;
    Parameter *parameter = table_get_name(&parameters->by_key, decision->key);
    if (!parameter) {
        parameter = NEW(arena, Parameter);
        *parameter = (Parameter){arena_string(arena, decision->key), .batch_limit = INT_MAX};
        table_put_name(&parameters->by_key, parameter->key, parameter);
    }
    if (parameter->generation != parameters->generation) {
        parameter->generation = parameters->generation;
        parameter->offered = parameter->taken = 0;
        parameter->launches.count = 0;
        parameter->ms = 0;
        PUSH(arena, parameters->present, parameter);
    }
    return parameter;
}

/* The set of the one alternative with this name; or the empty set, if the parameter has no room for another.
 */
static uint64_t alternative_named(Arena *arena, Parameter *parameter, const char *name) {
    for (int i = 0; i < parameter->names.count; i++)
        if (strcmp(parameter->names.items[i], name) == 0)
            return ALTERNATIVE(i);
    int next = parameter->names.count;
    if (next >= MOST_ALTERNATIVES)
        return 0;
    PUSH(arena, parameter->names, arena_string(arena, name));
    return ALTERNATIVE(next);
}

static bool computes(const FusionGroup *group, const Prim *anchor) {
    bool found = group->anchor == anchor && !group->is_copy;
    EACH(FusionGroup *, sibling, group->siblings)
        found |= (*sibling)->anchor == anchor;
    EACH(Prim *, prim, group->inlined)
        found |= *prim == anchor;
    return found;
}

/* The launch that computes the decision's anchor, or else one that copies it; -1 if there is none. */
static int launch_of(const Plan *plan, const Decision *decision) {
    int copier = -1;
    EACH(Kernel *, kernel, plan->kernels) {
        EACH_INSTANCE(instance, *kernel) {
            if (computes(instance->nest.group, decision->anchor))
                return (*kernel)->id;
            copier = instance->nest.group->anchor == decision->anchor ? (*kernel)->id : copier;
        }
    }
    return copier;
}

void parameters_update(Parameters *parameters, const Comparison *comparison, int side) {
    const TimedPlan *timed_plan = comparison->sides[side];
    parameters->generation++;
    parameters->present.count = 0;
    parameters->launch_count = timed_plan->executable->launches.count;
    EACH(Decision, decision, timed_plan->planned->plan->decisions) {
        int launch = launch_of(timed_plan->planned->plan, decision);
        if (launch < 0)
            continue;
        Parameter *parameter = parameter_for(parameters, decision);
        for (int i = 0; i < decision->count; i++) {
            uint64_t alternative =
                alternative_named(parameters->by_key.arena, parameter, decision->alternatives[i]);
            parameter->offered |= alternative;
            parameter->taken |= i == decision->taken ? alternative : 0;
        }
        parameter->ms += comparison_launch_ms(comparison, side, launch);
        PUSH(parameters->by_key.arena, parameter->launches, launch);
    }
    EACH(Parameter *, each, parameters->present) {
        Parameter *parameter = *each;
        uint64_t signature = 0;
        EACH(int, launch, parameter->launches)
            signature += launch_signature(timed_plan, *launch);
        parameter->idle = signature == parameter->signature ? parameter->idle : 0;
        parameter->signature = signature;
        if (!(parameter->taken &
              (parameter->taken - 1))) /* If its decisions differ, none has been tried for all. */
            parameter->tried |= parameter->taken;
    }
}

static int count_in(const Parameter *parameter, uint64_t set) {
    int count = 0;
    for (int alternative = 0; alternative < parameter->names.count; alternative++)
        count += (set & parameter->offered & ALTERNATIVE(alternative)) != 0;
    return count;
}

int parameters_open(const Parameters *parameters) {
    int open = 0;
    EACH(Parameter *, parameter, parameters->present)
        open += count_in(*parameter, ~((*parameter)->tried | (*parameter)->idle));
    return open;
}

typedef struct Ranked {
    Parameter *parameter;
    double promise;
    int order;
} Ranked;

/* The planner ranks alternatives, so each promises less than the last; and where one has changed nothing, as
 * with the tile of a stage whose chain has the last word, the rest hardly will. */
static double promise_of(const Parameter *parameter) {
    return parameter->ms /
           (1 + count_in(parameter, parameter->tried) + IDLE_PENALTY * count_in(parameter, parameter->idle));
}

static int by_promise(const void *left, const void *right) {
    const Ranked *a = left, *b = right;
    return a->promise > b->promise ? -1 : a->promise < b->promise ? 1 : a->order - b->order;
}

TuningCandidates parameters_pick(Arena *arena, const Parameters *parameters, int most) {
    Ranked *ranked = NEW_N(arena, Ranked, parameters->present.count);
    for (int i = 0; i < parameters->present.count; i++)
        ranked[i] = (Ranked){parameters->present.items[i], promise_of(parameters->present.items[i]), i};
    qsort(ranked, (size_t)parameters->present.count, sizeof *ranked, by_promise);
    bool *busy = NEW_N(arena, bool, parameters->launch_count);
    TuningCandidates candidates = {0};
    for (int i = 0; i < parameters->present.count && candidates.count < most; i++) {
        Parameter *parameter = ranked[i].parameter;
        int next = 0;
        while (next < parameter->names.count &&
               (parameter->tried | parameter->idle | ~parameter->offered) & ALTERNATIVE(next))
            next++;
        bool fits = next < parameter->names.count && candidates.count < parameter->batch_limit;
        EACH(int, launch, parameter->launches)
            fits &= !busy[*launch];
        if (!fits)
            continue;
        EACH(int, launch, parameter->launches)
            busy[*launch] = true;
        most = (int)min64(most, parameter->batch_limit);
        PUSH(arena, candidates, (TuningCandidate){parameter, next});
    }
    return candidates;
}
