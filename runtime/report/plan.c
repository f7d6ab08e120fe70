#include "runtime/report/plan.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/integers.h"
#include "base/json_writer.h"
#include "fusion/target/kinds.h"
#include "runtime/bundle/source.h"
#include "runtime/device/report_version.h"
#include "runtime/exec/explanation.h"
#include "runtime/report/hints.h"
#include "runtime/report/shapes.h"
#include "runtime/runner/bundled.h"
#include "runtime/runner/prepare.h"
#include "runtime/runner/runner.h"

#define NEW_PLAN_NOTE                                                                                        \
    "These are not the bundle's own kernels. Its graph was planned anew, for other shapes, options or "      \
    "limits."
#define STORED_PLAN_NOTE                                                                                     \
    "These are the bundle's own kernels, which another version of clfuse planned. Their nodes, rules, "      \
    "schedules and arithmetic are no longer known, and their bytes are the sizes of the buffers that they "  \
    "are given. Export the bundle again for a full account."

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
        const ChainSchedule *chain = &kernel->chains.items[i];
        EACH(Instance, instance, chain->instances) {
            json_open_object(out, NULL, JSON_ONE_LINE);
            json_put_string(out, "template", template_kind_name(instance->nest.variant->traits.kind));
            json_put_integer(out, "chain", i);
            json_put_string(out, "schedule", explain_schedule(explainer, chain, instance));
            json_put_string(out, "not_sibling", instance->nest.group->notes.why_no_sibling);
            json_put_string(out, "not_packed", kernel->pack->chains.items[i]->why_unpacked);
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
    json_put_integer(out, "global_size", extent_now(kernel->global_size));
    json_put_integer(out, "local_size", kernel->local_size);
    json_put_integer(out, "local_bytes", facts.local_bytes);
    json_put_real(out, "flops", facts.flops);
    json_put_integer(out, "bytes_read", facts.bytes_read);
    json_put_integer(out, "bytes_written", facts.bytes_written);
    if (with_source)
        json_put_string(out, "source", source->source);
    json_close_object(out);
}

static void put_edges(JsonWriter *out, Explainer *explainer, Edges edges) {
    json_open_array(out, "edges", JSON_LINES);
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

/* `flops` is NAN if it is not known. */
static void put_totals(JsonWriter *out, const SizedPlan *sized, double flops, int64_t bytes) {
    const Executable *executable = sized->executable;
    Table distinct = {.arena = out->text->arena};
    EACH(Launch, launch, executable->launches)
        table_put_name(&distinct, launch->kernel.name, launch);
    json_put_integer(out, "launches", executable->launches.count);
    json_put_integer(out, "distinct_kernels", (int64_t)distinct.count);
    json_put_real(out, "flops", flops);
    json_put_integer(out, "bytes", bytes);
    json_put_integer(out, "weight_bytes", executable_bytes(executable, sized->sizes, MEMORY_CONSTANT));
    json_put_integer(out, "peak_bytes",
                     executable_bytes(executable, sized->sizes, MEMORY_SCRATCH) +
                         executable_bytes(executable, sized->sizes, MEMORY_INPUT) +
                         executable_bytes(executable, sized->sizes, MEMORY_OUTPUT));
}

/* Opens the report. The plan itself is NULL if it is no longer known. */
static void put_heading(JsonWriter *out, const SizedPlan *sized, bool tuned, const char *note) {
    const Planned *planned = sized->planned;
    static const char *const levels[] = {[LEVEL_NONE] = "none", [LEVEL_AUTO] = "auto", [LEVEL_MAX] = "max"};
    const PlanOptions *options = planned->plan ? &planned->plan->options : &planned->job->options;
    json_open_object(out, NULL, JSON_LINES);
    json_put_integer(out, "clfuse", REPORT_VERSION);
    json_put_string(out, "model", planned->job->model->name);
    json_put_string(out, "target", target_kind_name(options->device.kind));
    json_put_string(out, "fusion", levels[options->level]);
    json_put_string(out, "precision", options->half_storage ? "f16" : "f32");
    json_put_bool(out, "exact", options->exact);
    json_put_bool(out, "tuned", tuned);
    json_put_bool(out, "plan_known", planned->plan != NULL);
    json_put_string(out, "note", note);
    put_shapes(out, sized);
}

static const char *close_plan(JsonWriter *out, const Executable *executable, bool with_source) {
    if (with_source)
        json_put_string(out, "prelude", executable->prelude);
    json_close_object(out);
    return text_string(out->text);
}

static const char *plan_json(Arena *arena, const Planned *planned, const Executable *executable,
                             const Tensor *inputs, const char *note, bool with_source) {
    SizedPlan sized = {planned, executable, inputs, executable_sizes(arena, executable, inputs)};
    planned_bind(arena, planned, inputs);
    const Plan *plan = planned->plan;
    Explainer *explainer = explainer_create(arena, planned);
    JsonWriter *out = &(JsonWriter){.text = &(Text){.arena = arena}};
    bool tuned = false;
    EACH(Decision, decision, plan->decisions)
        tuned |=
            plan->options.tuning && !decision->stale && table_get_name(plan->options.tuning, decision->key);
    put_heading(out, &sized, tuned, note);
    double flops = 0;
    int64_t bytes = 0;
    EACH(Kernel *, kernel, plan->kernels) {
        KernelFacts facts = explain_kernel(explainer, *kernel);
        flops += facts.flops;
        bytes += facts.bytes_read + facts.bytes_written;
    }
    put_totals(out, &sized, flops, bytes);
    json_open_array(out, "kernels", JSON_LINES);
    EACH(Kernel *, kernel, plan->kernels)
        put_kernel(out, explainer, *kernel, &executable->launches.items[(*kernel)->id].kernel, with_source);
    json_close_array(out);
    Edges edges = explain_edges(explainer);
    put_edges(out, explainer, edges);
    put_hints(out, explainer, edges);
    return close_plan(out, executable, with_source);
}

/* ---- A bundle whose plan is no longer known */

/* The sizes of the buffers that a launch may write, or else of those that it only reads. */
static int64_t argument_bytes(const SizedPlan *sized, const Launch *launch, bool written) {
    int64_t bytes = 0;
    for (int i = 0; i < launch->arguments.count; i++) {
        const Memory *memory = &sized->executable->memories.items[launch->arguments.items[i].memory];
        bool is_fixed =
            memory->kind == MEMORY_INPUT || memory->kind == MEMORY_CONSTANT || memory->kind == MEMORY_TABLE;
        if (memory->kind != MEMORY_FAULTS && written == (!is_fixed && kernel_may_write(&launch->kernel, i)))
            bytes += sized->sizes[memory->bytes];
    }
    return bytes;
}

static void put_empty(JsonWriter *out, const char *key) {
    json_put_integers(out, key, NULL, 0);
}

static void put_stored_kernel(JsonWriter *out, const Bundle *bundle, const SizedPlan *sized, int index,
                              bool with_source) {
    const Launch *launch = &bundle->executable.launches.items[index];
    json_open_object(out, NULL, JSON_LINES);
    json_put_integer(out, "index", index);
    json_put_string(out, "name", launch->kernel.name);
    put_empty(out, "nodes");
    put_empty(out, "labels");
    put_empty(out, "rules");
    put_empty(out, "stages");
    json_put_integer(out, "global_size", sized->sizes[launch->global_size]);
    json_put_integer(out, "local_size", launch->local_size);
    json_put_raw(out, "local_bytes", bundle->needs.local_bytes ? "null" : "0"); /* Only the most is stored. */
    json_put_raw(out, "flops", "null");
    json_put_integer(out, "bytes_read", argument_bytes(sized, launch, false));
    json_put_integer(out, "bytes_written", argument_bytes(sized, launch, true));
    if (with_source)
        json_put_string(out, "source", launch->kernel.source);
    json_close_object(out);
}

static const char *stored_json(Arena *arena, const Bundle *bundle, const Tensor *inputs, bool with_source) {
    const Executable *executable = &bundle->executable;
    Job job = job_create(arena, bundle->model, &bundle->options, &bundle->facts);
    JsonWriter *out = &(JsonWriter){.text = &(Text){.arena = arena}};
    SizedPlan sized = {&(Planned){&job, bundle->inputs}, executable, inputs,
                       executable_sizes(arena, executable, inputs)};
    put_heading(out, &sized, bundle->tuning.count > 0, STORED_PLAN_NOTE);
    int64_t bytes = 0;
    EACH(Launch, launch, executable->launches)
        bytes += argument_bytes(&sized, launch, false) + argument_bytes(&sized, launch, true);
    put_totals(out, &sized, NAN, bytes);
    json_open_array(out, "kernels", JSON_LINES);
    for (int i = 0; i < executable->launches.count; i++)
        put_stored_kernel(out, bundle, &sized, i, with_source);
    json_close_array(out);
    put_empty(out, "edges");
    put_empty(out, "hints");
    return close_plan(out, executable, with_source);
}

static const char *bundle_json(Arena *arena, const Bundle *bundle, const Tensor *inputs, bool with_source) {
    Executable *executable = NEW(arena, Executable);
    const Planned *recalled = bundle_recall_plan(arena, bundle, executable);
    return recalled ? plan_json(arena, recalled, executable, inputs, NULL, with_source)
                    : stored_json(arena, bundle, inputs, with_source);
}

/* ---- Which plan to describe */

static bool was_made_for(Arena *arena, const Bundle *bundle, const Job *job, const Options *options,
                         const Tensor *inputs) {
    const DeviceFacts *facts = &job->options.device;
    /* A target kind's name stands for any of its devices, while a target file gives the limits of one. */
    bool names_kind = options->target && strcmp(options->target, target_kind_name(facts->kind)) == 0;
    bool suits = !bundle_contrary_option(bundle, options) && facts->kind == bundle->facts.kind &&
                 (names_kind || !unmet_need(arena, &bundle->needs, facts)) &&
                 executable_differing_input(&bundle->executable, job, bundle->inputs, inputs) < 0 &&
                 !bundle_shape_misfit(arena, bundle, inputs, names_kind ? &bundle->facts : facts);
    for (int port = 0; suits && port < job->model->inputs.count; port++) {
        const Tensor *own = &bundle->inputs[port], *given = &inputs[port];
        suits = !own->data || (given->data && memcmp(own->data, given->data, tensor_bytes(own)) == 0);
    }
    return suits;
}

const char *report_planned(Arena *arena, const Planned *planned, const char *note, bool with_source) {
    return plan_json(arena, planned, planned->executable, planned->inputs, note, with_source);
}

const char *report_for_job(Arena *arena, const Job *job, const Bundle *bundle, const Options *options,
                           const Tensor *inputs, bool with_source) {
    if (bundle && job->model == bundle->model && was_made_for(arena, bundle, job, options, inputs))
        return bundle_json(arena, bundle, inputs, with_source);
    return report_planned(arena, job_plan(arena, job, inputs), bundle ? NEW_PLAN_NOTE : NULL, with_source);
}

/* A plan that is not prepared yet is only planned: explaining compiles nothing. */
const char *report_plan(Arena *arena, clf_runner *runner, bool with_source) {
    Prepared *prepared = runner_find_plan(runner);
    if (prepared ? prepared->is_bundled : runner_suits_bundle(runner))
        return bundle_json(arena, runner->bundle, runner->request, with_source);
    const char *note = runner->bundle ? NEW_PLAN_NOTE : NULL;
    if (prepared)
        return plan_json(arena, prepared->planned, prepared->execution->executable, runner->request, note,
                         with_source);
    Prepared draft = {0};
    runner_plan(runner, arena, &draft);
    return report_planned(arena, draft.planned, note, with_source);
}
