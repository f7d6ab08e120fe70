#include "runtime/runner/create.h"

#include "base/shared.h"
#include "runtime/program/matrix_self_test.h"
#include "runtime/runner/model.h"
#include "runtime/runner/prepare.h"
#include "runtime/runner/state.h"

static void release_holdings(void *object) {
    clf_runner *runner = object;
    if (runner->in_flight)
        finish_flushed(runner->context->queue);
    runner_end_flight(runner);
    for (int i = 0; i <= MAX_PLANS; i++)
        arena_release(&runner->plans[i].arena);
    for (int i = 0; i < runner->job.model->inputs.count; i++) {
        arena_release(&runner->fed_back[i]);
        if (runner->inputs[i].buffer)
            cl.ReleaseMemObject(runner->inputs[i].buffer);
    }
    for (int i = 0; i < runner->job.outputs.count; i++)
        if (runner->outputs[i].buffer)
            cl.ReleaseMemObject(runner->outputs[i].buffer);
}

void runner_fill(void *object, const void *argument) {
    clf_runner *runner = object;
    const RunnerRequest *request = argument;
    Arena *arena = &runner->shared.arena;
    const Model *model = request->model->model;
    shared_hold(arena, &request->context->shared);
    shared_hold(arena, &request->model->shared);
    runner->context = request->context;
    runner->loaded = model;
    runner->bundle = request->model->bundle;
    runner->options = options_copy(arena, request->options);
    if (runner->bundle)
        bundle_lend_options(runner->bundle, &runner->options);
    else if (runner->options.binary)
        fail(STATUS_BAD_INPUT,
             "%s: a binary goes with the bundle that it was built from, and this is no bundle", model->path);
    if (runner->bundle && runner->bundle->is_host_program) {
        if (runner->options.binary)
            fail(STATUS_UNSUPPORTED, "%s: each segment of this bundle has a binary of its own",
                 runner->bundle->folder);
        runner->program_bundle = runner->bundle;
        runner->bundle = NULL;
    }
    DeviceFacts facts = tested_facts(request->context, &runner->options);
    runner->job = job_create(arena, model, &runner->options, &facts);
    runner->job.is_bundled_program = runner->program_bundle != NULL;
    runner->workspace = workspace_create(arena_child(arena), request->context, runner->job.caches.count > 0);
    runner->scratch = arena_child(arena);
    runner->report = arena_child(arena);
    runner_read_tuning(runner);
    runner->inputs = NEW_N(arena, clf_tensor, model->inputs.count);
    runner->request = NEW_N(arena, Tensor, model->inputs.count);
    runner->fed_back = NEW_N(arena, Arena, model->inputs.count);
    runner->outputs = NEW_N(arena, clf_tensor, runner->job.outputs.count);
    runner->results = NEW_N(arena, clf_tensor, runner->job.outputs.count);
    runner->input_ports.arena = runner->output_ports.arena = arena;
    for (int port = 0; port < model->inputs.count; port++) {
        const Value *value = &model->values.items[model->inputs.items[port]];
        runner->inputs[port] = runner_unbound_input(runner, port);
        table_put_name(&runner->input_ports, value->name, &model->inputs.items[port]);
    }
    for (int port = runner->job.outputs.count - 1; port >= 0; port--) {
        const int *output = &runner->job.outputs.items[port];
        table_put_name(&runner->output_ports, model->values.items[*output].name, output);
    }
    states_create(runner);
    arena_defer(arena, release_holdings, runner);
}

clf_runner *runner_create_alone(clf_context *context, clf_model *model, const clf_options *options) {
    return shared_create(sizeof(clf_runner), runner_fill, &(RunnerRequest){context, model, options});
}
