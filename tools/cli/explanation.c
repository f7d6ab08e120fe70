#include "tools/cli/explanation.h"

#include <string.h>

#include "runtime/bundle/bundle.h"
#include "runtime/device/target.h"
#include "runtime/report/program.h"
#include "runtime/runner/model.h"
#include "tools/cli/reports.h"

Json make_plan(Arena *arena, clf_context *context, const Workload *workload, const clf_options *options,
               bool with_source) {
    if (context) {
        Arena *scratch = arena_child(arena);
        Json plan = runner_report(arena, open_runner(scratch, context, workload, options),
                                  with_source ? "source" : "plan");
        arena_release(scratch);
        return plan;
    }
    Options values = workload_options(arena, workload, options);
    if (workload->handle->bundle)
        bundle_lend_options(workload->handle->bundle, &values);
    DeviceFacts facts = target_facts(arena, values.target, NULL);
    return parse_report(arena, report_for_target(arena, workload->model, workload->handle->bundle, &values,
                                                 &facts, workload->inputs, with_source));
}

static void put_node(JsonWriter *out, const Model *model, const ModelNode *node) {
    Arena *arena = out->text->arena;
    json_open_object(out, NULL, JSON_ONE_LINE);
    json_put_string(out, "label",
                    node->name ? node->name : arena_format(arena, "%s#%d", node->op, node->position));
    json_put_string(out, "op", node->op);
    json_open_array(out, "from", JSON_ONE_LINE);
    EACH(const int, input, node->inputs)
        if (*input != NO_VALUE && model->values.items[*input].kind == VALUE_COMPUTED)
            json_put_integer(out, NULL, model->values.items[*input].producer);
    json_close_array(out);
    json_close_object(out);
}

const char *explanation(Arena *arena, clf_context *context, const Workload *workload, clf_options *options,
                        Json plan) {
    static const char *const totals[] = {"launches", "distinct_kernels", "flops",
                                         "bytes",    "weight_bytes",     "peak_bytes"};
    Json *unfused = arena_copy(arena, &plan, sizeof plan);
    if (strcmp(string_at(plan, "fusion"), "none") != 0) {
        must(clf_options_set(options, "fusion", "none"));
        Status status; /* Unfused, it may need tensors that the device cannot hold. */
        CATCH(status, *unfused = make_plan(arena, context, workload, options, false));
        unfused = status == STATUS_OK ? unfused : NULL;
        must(clf_options_set(options, "fusion", string_at(plan, "fusion")));
    }

    JsonWriter out = open_report(arena);
    json_put_string(&out, "device", context ? context_property(context, "name") : NULL);
    copy_members(&out, plan, "device");
    json_open_object(&out, "unfused", JSON_ONE_LINE);
    for (int i = 0; unfused && i < COUNT_OF(totals); i++)
        copy_value(&out, totals[i], json_get(*unfused, totals[i]));
    json_close_object(&out);
    json_open_array(&out, "nodes", JSON_LINES);
    EACH(const ModelNode, node, workload->model->nodes)
        put_node(&out, workload->model, node);
    json_close_array(&out);
    return close_report(&out);
}
