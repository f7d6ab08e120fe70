/* The plan, and the reasons for it, as JSON. */
#include <stdlib.h>

#include "base/integers.h"
#include "base/json_writer.h"
#include "runtime/explanation.h"
#include "runtime/report.h"
#include "runtime/runner.h"

static void put_tensor(JsonWriter *out, const char *name, const Tensor *tensor) {
    json_open_object(out, NULL, JSON_ONE_LINE);
    json_put_string(out, "name", name);
    json_put_string(out, "dtype", dtype_name(tensor->dtype));
    json_put_integers(out, "shape", tensor->shape.dims, tensor->shape.rank);
    json_close_object(out);
}

static void put_ports(JsonWriter *out, const Planned *planned, const Script *script) {
    const Job *job = planned->job;
    const Model *model = job->model;
    json_open_array(out, "inputs", JSON_LINES);
    for (int i = 0; i < model->inputs.count; i++)
        if (job->needed[model->inputs.items[i]])
            put_tensor(out, model->values.items[model->inputs.items[i]].name, &planned->inputs[i]);
    json_close_array(out);
    json_open_array(out, "outputs", JSON_LINES);
    for (int i = 0; i < job->outputs.count; i++)
        put_tensor(out, model->values.items[job->outputs.items[i]].name, &script->outputs.items[i]);
    json_close_array(out);
}

static void put_rules(JsonWriter *out, RuleSet rules) {
    json_open_array(out, "rules", JSON_ONE_LINE);
    for (int rule = 0; rule < RULE_COUNT; rule++) {
        if (!(rules & RULE_BIT(rule)))
            continue;
        json_open_object(out, NULL, JSON_ONE_LINE);
        json_put_string(out, "name", rule_info((Rule)rule)->name);
        json_put_string(out, "kind", rule_info((Rule)rule)->kind);
        json_close_object(out);
    }
    json_close_array(out);
}

static void put_stages(JsonWriter *out, Explainer *explainer, const Kernel *kernel) {
    json_open_array(out, "stages", JSON_LINES);
    for (int i = 0; i < kernel->chains.count; i++) {
        EACH(Stage *, stage, kernel->chains.items[i]->stages) {
            json_open_object(out, NULL, JSON_ONE_LINE);
            json_put_string(out, "template", stage_family_name((*stage)->family));
            json_put_integer(out, "chain", i);
            json_put_string(out, "schedule", explain_schedule(explainer, *stage));
            json_close_object(out);
        }
    }
    json_close_array(out);
}

static void put_kernel(JsonWriter *out, Explainer *explainer, const Kernel *kernel,
                       const KernelSource *source, bool with_source) {
    KernelFacts facts = explain_kernel(explainer, kernel);
    json_open_object(out, NULL, JSON_LINES);
    json_put_integer(out, "index", kernel->id);
    json_put_string(out, "name", source->name);
    json_open_array(out, "nodes", JSON_ONE_LINE);
    EACH(int, node, facts.nodes)
        json_put_integer(out, NULL, *node);
    json_close_array(out);
    json_open_array(out, "labels", JSON_ONE_LINE);
    EACH(int, node, facts.nodes)
        json_put_string(out, NULL, explain_node(explainer, *node));
    json_close_array(out);
    put_rules(out, facts.rules);
    put_stages(out, explainer, kernel);
    json_put_integer(out, "global_size", kernel->global_size);
    json_put_integer(out, "local_size", kernel->local_size);
    json_put_integer(out, "local_bytes", facts.local_bytes);
    json_put_real(out, "flops", facts.flops);
    json_put_integer(out, "bytes_read", facts.bytes_read);
    json_put_integer(out, "bytes_written", facts.bytes_written);
    if (with_source)
        json_put_string(out, "source", source->source);
    json_close_object(out);
}

static void put_edges(JsonWriter *out, Explainer *explainer) {
    json_open_array(out, "edges", JSON_LINES);
    Edges edges = explain_edges(explainer);
    EACH(Edge, edge, edges) {
        json_open_object(out, NULL, JSON_ONE_LINE);
        json_put_integer(out, "from", edge->from);
        json_put_integer(out, "to", edge->to);
        json_put_string(out, "tensor", edge->tensor);
        json_put_string(out, "from_node", explain_node(explainer, edge->from_node));
        json_put_string(out, "to_node", explain_node(explainer, edge->to_node));
        json_put_integer(out, "bytes", edge->bytes);
        json_put_string(out, "reason", edge->reason);
        json_close_object(out);
    }
    json_close_array(out);
}

static void put_totals(JsonWriter *out, Explainer *explainer, const Script *script) {
    Table distinct = {.arena = explainer->arena};
    double flops = 0;
    int64_t bytes = 0;
    EACH(Kernel *, kernel, explainer->planned->plan->kernels) {
        KernelFacts facts = explain_kernel(explainer, *kernel);
        flops += facts.flops;
        bytes += facts.bytes_read + facts.bytes_written;
        table_put_name(&distinct, script->launches.items[(*kernel)->id].kernel.name, kernel);
    }
    json_put_integer(out, "launches", script->launches.count);
    json_put_integer(out, "distinct_kernels", (int64_t)distinct.count);
    json_put_real(out, "flops", flops);
    json_put_integer(out, "bytes", bytes);
    json_put_integer(out, "weight_bytes", script_bytes(script, MEMORY_CONSTANT));
    json_put_integer(out, "peak_bytes",
                     script_bytes(script, MEMORY_SCRATCH) + script_bytes(script, MEMORY_INPUT) +
                         script_bytes(script, MEMORY_OUTPUT));
}

static const char *plan_json(Arena *arena, const Planned *planned, const Script *script, bool with_source) {
    static const char *const levels[] = {[LEVEL_NONE] = "none", [LEVEL_AUTO] = "auto", [LEVEL_MAX] = "max"};
    const Plan *plan = planned->plan;
    Explainer *explainer = explainer_create(arena, planned);
    Text text = {.arena = arena};
    JsonWriter *out = &(JsonWriter){.text = &text};
    bool tuned = false;
    EACH(Decision, decision, plan->decisions)
        tuned |=
            plan->options.tuning && !decision->stale && table_get_name(plan->options.tuning, decision->key);
    json_open_object(out, NULL, JSON_LINES);
    json_put_integer(out, "clfuse", REPORT_VERSION);
    json_put_string(out, "model", planned->job->model->name);
    json_put_string(out, "target", family_name(plan->options.device.family));
    json_put_string(out, "fusion", levels[plan->options.level]);
    json_put_string(out, "precision", plan->options.half_storage ? "f16" : "f32");
    json_put_bool(out, "exact", plan->options.exact);
    json_put_bool(out, "tuned", tuned);
    put_ports(out, planned, script);
    put_totals(out, explainer, script);
    json_open_array(out, "kernels", JSON_LINES);
    EACH(Kernel *, kernel, plan->kernels)
        put_kernel(out, explainer, *kernel, &script->launches.items[(*kernel)->id].kernel, with_source);
    json_close_array(out);
    put_edges(out, explainer);
    if (with_source)
        json_put_string(out, "prelude", script->prelude);
    json_close_object(out);
    return text_string(&text);
}

const char *report_for_target(Arena *arena, const Model *model, const Options *options,
                              const DeviceFacts *facts, const Tensor *inputs, bool with_source) {
    Job job = job_create(arena, model, options, facts);
    const Planned *planned = job_plan(arena, &job, inputs);
    return plan_json(arena, planned, script_from_plan(arena, planned, NULL), with_source);
}

/* A plan that is not prepared yet is only planned: explaining compiles nothing. */
const char *report_plan(Arena *arena, clf_runner *runner, bool with_source) {
    Prepared *prepared = runner_find_plan(runner);
    if (prepared) {
        runner_recall_plan(runner, prepared);
        return plan_json(arena, prepared->planned, prepared->execution->script, with_source);
    }
    if (runner_suits_bundle(runner)) {
        Script *script = NEW(arena, Script);
        const Planned *recalled = bundle_recall_plan(arena, runner->bundle, script);
        return plan_json(arena, recalled, script, with_source);
    }
    Prepared draft = {0};
    runner_plan(runner, arena, &draft);
    return plan_json(arena, draft.planned, script_from_plan(arena, draft.planned, NULL), with_source);
}
