#include "runtime/report/hints.h"

#include "graph_json/hints.h"

static bool is_named(const Explainer *explainer, const Hint *hint, int node) {
    const Model *model = explainer->planned->job->model;
    return node != NO_SOURCE && hint_names_node(hint, model, &model->nodes.items[node]);
}

static bool is_at_max(const Explainer *explainer, int node) {
    return node != NO_SOURCE && explainer->planned->plan->options.nodes[node].level == LEVEL_MAX;
}

/* The first tensor that goes through memory to one of the hint's nodes from another node at this level. */
static const char *why_not_fused(Explainer *explainer, const Hint *hint, Edges edges) {
    EACH(Edge, edge, edges)
        if (is_named(explainer, hint, edge->to_node) && is_at_max(explainer, edge->to_node) &&
            is_at_max(explainer, edge->from_node))
            return arena_format(explainer->arena, "%s and %s are in different kernels: %s",
                                explain_node(explainer, edge->from_node),
                                explain_node(explainer, edge->to_node), edge->reason);
    return NULL;
}

static const char *why_not_float(Explainer *explainer, const Hint *hint) {
    const Model *model = explainer->planned->job->model;
    for (int id = 0; id < model->values.count; id++) {
        const Value *value = &model->values.items[id];
        const Prim *prim = explainer->planned->lowered.values[id];
        if (prim && value->kind == VALUE_COMPUTED && (prim->dtype == F16 || prim->dtype == BF16) &&
            is_named(explainer, hint, value->producer))
            return arena_format(explainer->arena, "the graph itself gives \"%s\" the dtype %s", value->name,
                                dtype_name(prim->dtype));
    }
    return NULL;
}

static bool is_in_memory(const Plan *plan, const Prim *lowered) {
    bool is_stored = lowered->kind == PRIM_INPUT;
    EACH(Kernel *, kernel, plan->kernels) {
        EACH_INSTANCE(instance, *kernel) {
            for (int i = 0; i <= instance->nest.group->siblings.count; i++)
                EACH(Store, store, nth_sibling(instance->nest.group, i)->stores) {
                    const Buffer *buffer = place_buffer(store->place, NULL);
                    is_stored |= buffer->kind != BUFFER_PANEL &&
                                 (origin_of(plan->rewritten, store->prim) == lowered ||
                                  (buffer->prim && origin_of(plan->rewritten, buffer->prim) == lowered));
                }
        }
    }
    return is_stored;
}

static const char *why_not_stored(Explainer *explainer, const Hint *hint) {
    const Model *model = explainer->planned->job->model;
    for (int id = 0; id < model->values.count; id++) {
        const Value *value = &model->values.items[id];
        const Prim *prim = explainer->planned->lowered.values[id];
        if (!hint_names_value(hint, value) || (prim && is_in_memory(explainer->planned->plan, prim)))
            continue;
        return arena_format(explainer->arena, "\"%s\" is %s", value->name,
                            !prim         ? "not needed for the outputs"
                            : prim->known ? "a constant, which the host computes"
                                          : "no longer computed as one tensor once the graph is rewritten");
    }
    return NULL;
}

void put_hints(JsonWriter *out, Explainer *explainer, Edges edges) {
    json_open_array(out, "hints", JSON_LINES);
    EACH(const Hint, hint, explainer->planned->job->hints) {
        json_open_object(out, NULL, JSON_ONE_LINE);
        json_put_string(out, "kind", hint_kind_name(hint->kind));
        json_put_string(out, "name", hint->name);
        json_put_string(out, "not_followed",
                        hint->kind == HINT_MAX     ? why_not_fused(explainer, hint, edges)
                        : hint->kind == HINT_F32   ? why_not_float(explainer, hint)
                        : hint->kind == HINT_STORE ? why_not_stored(explainer, hint)
                                                   : NULL);
        json_close_object(out);
    }
    json_close_array(out);
}
