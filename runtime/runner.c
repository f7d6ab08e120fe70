/* Choosing, making and dropping a runner's plans. */
#include "runtime/runner.h"

#include <string.h>

#include "runtime/tuning_file.h"

/* Of buffers that idle plans may hold between them, weights aside. */
#define IDLE_PLAN_BYTES ((int64_t)256 << 20)

static const Value *input_value(const clf_runner *runner, int port) {
    const Model *model = runner->job.model;
    return &model->values.items[model->inputs.items[port]];
}

static bool is_needed(const clf_runner *runner, int port) {
    return runner->job.needed[runner->job.model->inputs.items[port]];
}

void runner_require_idle(const clf_runner *runner) {
    if (runner->is_running)
        fail(STATUS_BAD_INPUT, "a run is in flight: call clf_runner_wait() first");
}

/* Gives the runner a model of its own, and room for all the inputs that it can come to have. Nothing changes
 * until all is allocated. */
static void copy_model(clf_runner *runner) {
    Arena *arena = &runner->shared.arena;
    Model *model = model_copy(arena, runner->job.model);
    clf_tensor *inputs = NEW_N(arena, clf_tensor, model->inputs.capacity);
    Arena *fed_back = NEW_N(arena, Arena, model->inputs.capacity);
    Table ports = {.arena = arena};
    for (int port = 0; port < model->inputs.count; port++) {
        inputs[port] = runner->inputs[port];
        fed_back[port] = runner->fed_back[port];
        table_put_name(&ports, input_value(runner, port)->name, &model->inputs.items[port]);
    }
    runner->job.model = runner->own_model = model;
    runner->inputs = inputs;
    runner->fed_back = fed_back;
    runner->input_ports = ports;
}

void runner_override(clf_runner *runner, int value) {
    if (!runner->own_model)
        copy_model(runner);
    Model *model = runner->own_model;
    int port = model->inputs.count;
    const Tensor *constant = model->values.items[value].constant;
    table_put_name(&runner->input_ports, model->values.items[value].name, &model->inputs.items[port]);
    runner->inputs[port] = dense_tensor(constant->dtype, &constant->shape, (void *)constant->data);
    model_override(model, value);
}

static const void *dense_data(Arena *arena, const clf_tensor *tensor) {
    if (!tensor->data || tensor->is_dense)
        return tensor->data;
    void *dense = arena_alloc(arena, (size_t)shape_count(&tensor->shape), dtype_size(tensor->dtype));
    tensor_gather(tensor, dense);
    return dense;
}

const Tensor *runner_input_tensors(clf_runner *runner, Arena *arena) {
    const Model *model = runner->job.model;
    Tensor *tensors = NEW_N(arena, Tensor, model->inputs.count);
    for (int port = 0; port < model->inputs.count; port++) {
        const clf_tensor *input = &runner->inputs[port];
        for (int axis = 0; axis < input->shape.rank && is_needed(runner, port); axis++)
            if (input->shape.dims[axis] == UNKNOWN_DIM)
                fail(STATUS_BAD_INPUT, "%s: input \"%s\" is not bound, and its shape is not fixed",
                     model->path, input_value(runner, port)->name);
        tensors[port] = (Tensor){input->dtype, input->shape, dense_data(arena, input)};
    }
    return tensors;
}

static bool is_bound_as(Arena *scratch, const clf_tensor *bound, const Tensor *planned) {
    if (planned->dtype != bound->dtype || !shape_equal(&planned->shape, &bound->shape))
        return false;
    return !planned->data || tensor_bytes(planned) == 0 ||
           (bound->data && memcmp(planned->data, dense_data(scratch, bound), tensor_bytes(planned)) == 0);
}

int runner_differing_input(clf_runner *runner, const Tensor *planned) {
    for (int port = 0; port < runner->job.model->inputs.count; port++)
        if (is_needed(runner, port) && !is_bound_as(runner->scratch, &runner->inputs[port], &planned[port]))
            return port;
    return -1;
}

static bool fits_inputs(clf_runner *runner, const Prepared *prepared) {
    return prepared->execution && prepared->input_count == runner->job.model->inputs.count &&
           memcmp(&prepared->share, &runner->share, sizeof(Share)) == 0 &&
           runner_differing_input(runner, prepared->planned->inputs) < 0;
}

static void drop(Prepared *prepared) {
    prepared->execution = NULL;
    arena_release(&prepared->arena);
}

static void drop_old_plans(clf_runner *runner) {
    for (;;) {
        Prepared *oldest = NULL;
        int64_t bytes = 0;
        int count = 0;
        for (Prepared *plan = runner->plans; plan <= runner->plans + MAX_PLANS; plan++) {
            if (!plan->execution || plan == runner->current)
                continue;
            const Script *script = plan->execution->script;
            bytes += script_bytes(script, MEMORY_SCRATCH) + 2 * script_bytes(script, MEMORY_OUTPUT) +
                     script_bytes(script, MEMORY_INPUT);
            count++;
            oldest = !oldest || plan->last_used < oldest->last_used ? plan : oldest;
        }
        if (count < MAX_PLANS && bytes <= IDLE_PLAN_BYTES)
            return;
        drop(oldest);
    }
}

void runner_read_tuning(clf_runner *runner) {
    for (Prepared *plan = runner->plans; plan <= runner->plans + MAX_PLANS; plan++)
        drop(plan);
    runner->current = NULL;
    runner->has_results = false;
    runner->variation = (Variation){{.arena = &runner->shared.arena}};
    TuningFile file = tuning_file_for(runner->scratch, &runner->options, runner->context);
    Choices choices = tuning_read(runner->scratch, &file);
    runner->job.options.tuning = choices.count ? tuning_table(&runner->shared.arena, choices) : NULL;
    arena_release(runner->scratch);
}

void runner_plan(clf_runner *runner, Arena *arena, Prepared *prepared) {
    clf_runner *bound = runner->share.count ? runner->whole : runner;
    Planned *planned = job_lower(arena, &runner->job, runner_input_tensors(bound, runner->scratch));
    if (runner->share.count)
        prepared->batch_axes = batch_cut(arena, planned, runner->batch_axes, runner->share);
    prepared->planned = job_plan_lowered(arena, planned);
    TuningFile file = tuning_file_for(runner->scratch, &runner->options, runner->context);
    tuning_warn_of_stale(runner->scratch, &file, prepared->planned->plan);
}

static void make_plan(clf_runner *runner, Prepared *prepared, ExecutionRequest request) {
    Table constants = {.arena = runner->scratch};
    for (const Prepared *plan = runner->plans; plan <= runner->plans + MAX_PLANS; plan++)
        if (plan->execution)
            execution_share_constants(plan->execution, &constants);
    request.constants = &constants;
    prepared->share = runner->share;
    prepared->input_count = runner->job.model->inputs.count;
    prepared->batch_axes = NULL;
    prepared->is_bundled = runner->bundle && runner_load_bundle(runner, prepared, &request);
    if (prepared->is_bundled)
        return;
    for (;;) {
        runner_plan(runner, &prepared->arena, prepared);
        request.script = script_from_plan(&prepared->arena, prepared->planned, &runner->variation);
        Execution *execution = execution_create(&prepared->arena, runner->context, &request);
        /* Only the built kernel knows how many work-items its registers leave room for. */
        int64_t limit = execution_group_limit(execution);
        if (!limit) {
            prepared->execution = execution;
            return;
        }
        runner->job.options.device.work_group_size = limit;
        drop(prepared);
    }
}

Prepared *runner_find_plan(clf_runner *runner) {
    if (runner->current && fits_inputs(runner, runner->current))
        return runner->current;
    for (Prepared *plan = runner->plans; plan <= runner->plans + MAX_PLANS; plan++)
        if (fits_inputs(runner, plan))
            return plan;
    return NULL;
}

static Prepared *add_plan(clf_runner *runner, const ExecutionRequest *request) {
    Prepared *place = runner->plans;
    while (place->execution)
        place++;
    Status status;
    CATCH(status, make_plan(runner, place, *request));
    if (status != STATUS_OK)
        drop(place);
    fail_again(status);
    runner->current = place;
    drop_old_plans(runner);
    return place;
}

void runner_prepare(clf_runner *runner, clf_progress_fn progress, void *user) {
    runner_require_idle(runner);
    runner->has_results = false;
    arena_release(runner->scratch);
    Prepared *found = runner_find_plan(runner);
    runner->current =
        found ? found : add_plan(runner, &(ExecutionRequest){.progress = progress, .progress_user = user});
    runner->current->last_used = ++runner->clock;
}

/* ---- Checks before a run */

void runner_check_output(clf_runner *runner, int port, const Tensor *made) {
    const clf_tensor *given = &runner->outputs[port];
    const Model *model = runner->job.model;
    const char *name = model->values.items[runner->job.outputs.items[port]].name;
    if ((given->data || given->buffer) &&
        (given->dtype != made->dtype || !shape_equal(&given->shape, &made->shape)))
        fail(STATUS_BAD_INPUT, "%s: output \"%s\" is %s%s, but its tensor is %s%s", model->path, name,
             dtype_name(made->dtype), shape_text(runner->scratch, &made->shape), dtype_name(given->dtype),
             shape_text(runner->scratch, &given->shape));
    int uses = 0;
    for (int i = 0; given->buffer && i < model->inputs.count; i++)
        uses += runner->inputs[i].buffer == given->buffer;
    for (int i = 0; given->buffer && i < runner->job.outputs.count; i++)
        uses += runner->outputs[i].buffer == given->buffer;
    if (uses > 1)
        fail(STATUS_BAD_INPUT, "%s: the cl_mem of output \"%s\" is also bound to another tensor", model->path,
             name);
}

Run runner_begin(clf_runner *runner) {
    runner_require_idle(runner);
    const Model *model = runner->job.model;
    for (int port = 0; port < model->inputs.count; port++) {
        const clf_tensor *input = &runner->inputs[port];
        bool is_empty = false;
        for (int axis = 0; axis < input->shape.rank; axis++)
            is_empty |= input->shape.dims[axis] == 0;
        if (is_needed(runner, port) && !input->data && !input->buffer && !is_empty)
            fail(STATUS_BAD_INPUT, "%s: input \"%s\" is missing", model->path,
                 input_value(runner, port)->name);
    }
    runner_prepare(runner, NULL, NULL);
    for (int port = 0; port < runner->job.outputs.count; port++)
        runner_check_output(runner, port, &runner->current->execution->script->outputs.items[port]);
    return (Run){runner->context->queue, runner->inputs, runner->outputs};
}
