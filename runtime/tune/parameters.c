#include "runtime/tune/parameters.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/integers.h"

enum { MOST_ALTERNATIVES = 64, IDLE_PENALTY = 100 };

static Knob *knob_for(Knobs *knobs, const Decision *decision) {
    Arena *arena = knobs->by_key.arena;
    Knob *knob = table_get_name(&knobs->by_key, decision->key);
    if (!knob) {
        knob = NEW(arena, Knob);
        *knob = (Knob){arena_string(arena, decision->key), .company = INT_MAX};
        table_put_name(&knobs->by_key, knob->key, knob);
    }
    if (knob->survey != knobs->surveys) {
        knob->survey = knobs->surveys;
        knob->offered = knob->taken = 0;
        knob->launches.count = 0;
        knob->ms = 0;
        PUSH(arena, knobs->present, knob);
    }
    return knob;
}

/* The set of the one alternative with this name; or the empty set, if the knob has no room for another. */
static uint64_t alternative_named(Arena *arena, Knob *knob, const char *name) {
    for (int i = 0; i < knob->names.count; i++)
        if (strcmp(knob->names.items[i], name) == 0)
            return ALTERNATIVE(i);
    int next = knob->names.count;
    if (next >= MOST_ALTERNATIVES)
        return 0;
    PUSH(arena, knob->names, arena_string(arena, name));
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

void knobs_survey(Knobs *knobs, const Contest *contest, int side) {
    const Contender *contender = contest->sides[side];
    knobs->surveys++;
    knobs->present.count = 0;
    knobs->launch_count = contender->script->launches.count;
    EACH(Decision, decision, contender->planned->plan->decisions) {
        int launch = launch_of(contender->planned->plan, decision);
        if (launch < 0)
            continue;
        Knob *knob = knob_for(knobs, decision);
        for (int i = 0; i < decision->count; i++) {
            uint64_t alternative = alternative_named(knobs->by_key.arena, knob, decision->alternatives[i]);
            knob->offered |= alternative;
            knob->taken |= i == decision->taken ? alternative : 0;
        }
        knob->ms += contest_launch_ms(contest, side, launch);
        PUSH(knobs->by_key.arena, knob->launches, launch);
    }
    EACH(Knob *, each, knobs->present) {
        Knob *knob = *each;
        uint64_t signature = 0;
        EACH(int, launch, knob->launches)
            signature += launch_signature(contender->script, *launch);
        knob->idle = signature == knob->signature ? knob->idle : 0;
        knob->signature = signature;
        if (!(knob->taken & (knob->taken - 1))) /* If its decisions differ, none has been tried for all. */
            knob->tried |= knob->taken;
    }
}

static int count_in(const Knob *knob, uint64_t set) {
    int count = 0;
    for (int alternative = 0; alternative < knob->names.count; alternative++)
        count += (set & knob->offered & ALTERNATIVE(alternative)) != 0;
    return count;
}

int knobs_open(const Knobs *knobs) {
    int open = 0;
    EACH(Knob *, knob, knobs->present)
        open += count_in(*knob, ~((*knob)->tried | (*knob)->idle));
    return open;
}

typedef struct Ranked {
    Knob *knob;
    double promise;
    int order;
} Ranked;

/* The planner ranks alternatives, so each promises less than the last; and where one has changed nothing, as
 * with the tile of a stage whose chain has the last word, the rest hardly will. */
static double promise_of(const Knob *knob) {
    return knob->ms / (1 + count_in(knob, knob->tried) + IDLE_PENALTY * count_in(knob, knob->idle));
}

static int by_promise(const void *left, const void *right) {
    const Ranked *a = left, *b = right;
    return a->promise > b->promise ? -1 : a->promise < b->promise ? 1 : a->order - b->order;
}

Turns knobs_pick(Arena *arena, const Knobs *knobs, int most) {
    Ranked *ranked = NEW_N(arena, Ranked, knobs->present.count);
    for (int i = 0; i < knobs->present.count; i++)
        ranked[i] = (Ranked){knobs->present.items[i], promise_of(knobs->present.items[i]), i};
    qsort(ranked, (size_t)knobs->present.count, sizeof *ranked, by_promise);
    bool *busy = NEW_N(arena, bool, knobs->launch_count);
    Turns turns = {0};
    for (int i = 0; i < knobs->present.count && turns.count < most; i++) {
        Knob *knob = ranked[i].knob;
        int next = 0;
        while (next < knob->names.count && (knob->tried | knob->idle | ~knob->offered) & ALTERNATIVE(next))
            next++;
        bool fits = next < knob->names.count && turns.count < knob->company;
        EACH(int, launch, knob->launches)
            fits &= !busy[*launch];
        if (!fits)
            continue;
        EACH(int, launch, knob->launches)
            busy[*launch] = true;
        most = (int)min64(most, knob->company);
        PUSH(arena, turns, (Turn){knob, next});
    }
    return turns;
}
