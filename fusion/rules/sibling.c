/* Sibling: contractions of one left operand with constant weights become one, whose columns are all of
 * theirs. Each keeps its own epilogue. */
#include "fusion/rules/forming.h"
#include "fusion/schedule/schedule.h"

enum { MAX_SIBLINGS = 7 };

static bool is_candidate(const Planner *planner, const Stage *stage) {
    return stage->family == STAGE_CONTRACT && is_whole_weight(planner, stage->anchor->inputs[1]) &&
           axes_span(&stage->space, stage->batch_axes) == 1;
}

static bool can_host(const Planner *planner, const Stage *host, const Stage *stage) {
    int arguments = stage_arguments(host) + stage_arguments(stage);
    int64_t weights = host->anchor->inputs[1]->count + stage->anchor->inputs[1]->count;
    EACH(Stage *, sibling, host->siblings) {
        arguments += stage_arguments(*sibling);
        weights += (*sibling)->anchor->inputs[1]->count;
    }
    EACH(Stage *, earlier, stage->after)
        if ((*earlier)->host->id >= host->id)
            return false;
    /* All share one width of vector, which a narrow sibling would force on the rest. */
    bool same_width = lanes_for(planner, stage_columns(host)) == lanes_for(planner, stage_columns(stage));
    return host->siblings.count < MAX_SIBLINGS && arguments <= planner->argument_limit &&
           2 * weights <= largest_weight(planner, F32) && host->row_axes == stage->row_axes &&
           host->anchor->contraction.depth == stage->anchor->contraction.depth &&
           (same_width || planner->options->level == LEVEL_MAX);
}

void join_siblings(Planner *planner) {
    if (!rule_enabled(planner, RULE_SIBLING))
        return;
    Stage **hosts = NEW_N(planner->arena, Stage *, planner->plan->origin_count);
    EACH(Stage *, each, planner->stages) {
        Stage *stage = *each;
        if (!is_candidate(planner, stage))
            continue;
        Stage **host = &hosts[stage->anchor->inputs[0]->id];
        if (!*host || !can_host(planner, *host, stage) ||
            (planner->options->level == LEVEL_AUTO &&
             decide(planner, stage, "sibling", FUSED_OR_SEPARATE, 2, 2))) {
            *host = stage;
            continue;
        }
        stage->host = *host;
        PUSH(planner->arena, (*host)->siblings, stage);
        EACH(Stage *, earlier, stage->after)
            PUSH(planner->arena, (*host)->after, *earlier);
        (*host)->rules |= stage->rules | RULE_BIT(RULE_SIBLING);
    }
}
