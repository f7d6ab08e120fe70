#include "runtime/exec/hinted.h"

#include "fusion/lower/control.h"
#include "graph_json/hints.h"

static NodeOptions options_for(const Job *job, const ModelNode *node) {
    static const FusionLevel levels[] = {
        [HINT_NONE] = LEVEL_NONE, [HINT_AUTO] = LEVEL_AUTO, [HINT_MAX] = LEVEL_MAX};
    NodeOptions options = {job->options.level};
    EACH(const Hint, hint, job->hints) {
        if (!hint_names_node(hint, job->model, node))
            continue;
        if (hint->kind == HINT_F32)
            options.keeps_float = true;
        else
            options.level = levels[hint->kind];
    }
    return options;
}

void apply_hints(Arena *arena, const Planned *lowered, PlanOptions *options) {
    const Job *job = lowered->job;
    const Model *model = job->model;
    if (!job->hints.count)
        return;
    NodeOptions *nodes = NEW_N(arena, NodeOptions, model->nodes.count);
    for (int i = 0; i < model->nodes.count; i++)
        nodes[i] = options_for(job, &model->nodes.items[i]);
    options->nodes = nodes;
    EACH(const Hint, hint, job->hints)
        for (int id = 0; id < model->values.count; id++)
            if (lowered->lowered.values[id] && is_tensor_value(lowered->lowered.values[id]) &&
                hint_names_value(hint, &model->values.items[id]))
                PUSH(arena, options->stored, lowered->lowered.values[id]);
}
