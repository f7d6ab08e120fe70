/* Choices that tuning can overrule. */
#include <math.h>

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

int decide(Planner *planner, Stage *stage, const char *what, int alternatives) {
    if (planner->estimating || alternatives < 2)
        return 0;
    const char *key = decision_key(planner, stage, what);
    const int *tuned = planner->options->tuning ? table_get_name(planner->options->tuning, key) : NULL;
    int taken = tuned && *tuned >= 0 && *tuned < alternatives ? *tuned : 0;
    PUSH(planner->arena, planner->plan->decisions, (Decision){key, alternatives, taken, stage});
    return taken;
}

bool decide_early(Planner *planner, Prim *prim, Family family, const char *what) {
    Stage *subject = NEW(planner->arena, Stage);
    *subject = (Stage){.family = family, .anchor = prim, .space = prim->shape, .host = subject};
    return decide(planner, subject, what, 2);
}

int decide_by_estimate(Planner *planner, Stage *stage, const char *what, const double *seconds, int count) {
    enum { MOST = 8, DOUBT = 2 }; /* Those estimated at over twice the best are not worth measuring. */
    int ranked[MOST] = {0}, doubtful = 0;
    REQUIRE(count <= MOST);
    for (int i = 0; i < count; i++) {
        int at = i;
        for (; at && seconds[ranked[at - 1]] > seconds[i]; at--)
            ranked[at] = ranked[at - 1];
        ranked[at] = i;
    }
    while (doubtful < count && isfinite(seconds[ranked[doubtful]]) &&
           seconds[ranked[doubtful]] <= DOUBT * seconds[ranked[0]])
        doubtful++;
    return ranked[decide(planner, stage, what, doubtful)];
}
