/* Choices that tuning can overrule. */
#include <math.h>
#include <string.h>

#include "fusion/planner.h"

static Hash add_shape(Hash hash, const Shape *shape) {
    return hash_more(hash, shape->dims, (size_t)shape->rank * sizeof *shape->dims);
}

/* Equal for stages that do the same work, in any model. */
static const char *decision_key(Planner *planner, const Stage *stage, const char *what) {
    const PlanOptions *options = planner->options;
    const Prim *anchor = stage->anchor;
    int64_t facts[] = {stage->family,         stage->patch,        stage->siblings.count,
                       stage->reads.count,    stage->stores.count, anchor->dtype,
                       options->half_storage, options->flexible,   options->device.family};
    Hash hash = add_shape(hash_bytes(facts, sizeof facts), &stage->space);
    for (int i = 0; i < anchor->input_count && i < 2; i++) {
        const Prim *operand = anchor->inputs[i];
        hash = add_shape(hash, operand->kind == PRIM_WINDOW ? &operand->inputs[0]->shape : &operand->shape);
    }
    char digits[HASH_TEXT_SIZE];
    return arena_format(planner->arena, "%s %s %s %.12s", what, stage_family_name(stage->family),
                        shape_text(planner->arena, &stage->space), hash_text(hash, digits));
}

const char *tuned_choice(Planner *planner, const Stage *stage, const char *what) {
    const Table *tuning = planner->options->tuning;
    return tuning && !planner->estimating ? table_get_name(tuning, decision_key(planner, stage, what)) : NULL;
}

int decide(Planner *planner, Stage *stage, const char *what, const char *const *names, int count,
           int promising) {
    const char *tuned = tuned_choice(planner, stage, what);
    if (planner->estimating || !count || (promising < 2 && !tuned))
        return 0;
    int found = 0;
    while (tuned && found < count && strcmp(names[found], tuned) != 0)
        found++;
    int chosen = found < count ? found : 0;
    const char **alternatives = NEW_N(planner->arena, const char *, promising + 1);
    Decision decision = {decision_key(planner, stage, what), alternatives,
                         .stale = found < count ? NULL : tuned, .stage = stage};
    for (int i = 0; i < count; i++) {
        if (i == chosen)
            decision.taken = decision.count;
        if (i == chosen || i < promising)
            alternatives[decision.count++] = names[i];
    }
    PUSH(planner->arena, planner->plan->decisions, decision);
    return chosen;
}

bool decide_early(Planner *planner, Prim *prim, Family family, const char *what, const char *const *names) {
    Stage *subject = NEW(planner->arena, Stage);
    *subject = (Stage){.family = family, .anchor = prim, .space = prim->shape, .host = subject};
    return decide(planner, subject, what, names, 2, 2);
}

int decide_by_estimate(Planner *planner, Stage *stage, const char *what, const char *const *names,
                       const double *seconds, int count) {
    enum { MOST = 8, DOUBT = 2 }; /* Those estimated at over twice the best are not worth measuring. */
    int ranked[MOST] = {0}, legal = 0, promising = 0;
    const char *ranked_names[MOST] = {0};
    REQUIRE(count <= MOST);
    for (int i = 0; i < count; i++) {
        int at = i;
        for (; at && seconds[ranked[at - 1]] > seconds[i]; at--)
            ranked[at] = ranked[at - 1];
        ranked[at] = i;
    }
    for (; legal < count && isfinite(seconds[ranked[legal]]); legal++) {
        ranked_names[legal] = names[ranked[legal]];
        promising += seconds[ranked[legal]] <= DOUBT * seconds[ranked[0]];
    }
    return ranked[decide(planner, stage, what, ranked_names, legal, promising)];
}
