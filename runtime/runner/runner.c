#include "runtime/runner/runner.h"

#include <string.h>

#include "runtime/exec/tensor.h"

static const Value *port_value(const clf_runner *runner, int port) {
    const Model *model = runner->job.model;
    return &model->values.items[model->inputs.items[port]];
}

static bool is_needed(const clf_runner *runner, int port) {
    return runner->job.needed[runner->job.model->inputs.items[port]];
}

clf_tensor runner_unbound_input(const clf_runner *runner, int port) {
    const Value *value = &runner->loaded->values.items[runner->job.model->inputs.items[port]];
    if (value->constant)
        return dense_tensor(value->constant->dtype, &value->constant->shape, (void *)value->constant->data);
    const Cache *state =
        state_of_input(&runner->job.caches, port) < 0 ? NULL : cache_of_input(&runner->job.caches, port);
    Shape shape = runner->bundle && !state ? runner->bundle->inputs[port].shape : value->declared->shape;
    if (state && state->axis != NO_AXIS)
        shape.dims[state->axis] = 0;
    return (clf_tensor){value->declared->dtype, shape, .is_dense = true};
}

void runner_require_idle(const clf_runner *runner) {
    if (runner->is_running)
        fail(STATUS_BAD_INPUT, "a run is in flight: call clf_runner_wait() first");
}

void runner_forget(clf_runner *runner, cl_mem buffer) {
    for (int i = 0; i <= MAX_PLANS; i++)
        if (runner->plans[i].execution)
            execution_forget(runner->plans[i].execution, buffer);
}

void runner_set_cancelled(clf_runner *runner, bool is_cancelled) {
    lock_acquire(&runner->shared.lock);
    runner->is_cancelled = is_cancelled;
    lock_release(&runner->shared.lock);
}

bool runner_is_cancelled(clf_runner *runner) {
    lock_acquire(&runner->shared.lock);
    bool is_cancelled = runner->is_cancelled;
    lock_release(&runner->shared.lock);
    return is_cancelled;
}

void runner_end_flight(clf_runner *runner) {
    if (runner->in_flight)
        cl.ReleaseEvent(runner->in_flight);
    runner->in_flight = NULL;
    runner->is_running = false;
}

/* Gives the runner a model of its own, and room for all the inputs that it can come to have. Nothing changes
 * until all is allocated. */
static void copy_model(clf_runner *runner) {
    Arena *arena = &runner->shared.arena;
    Model *model = model_copy(arena, runner->job.model);
    clf_tensor *inputs = NEW_N(arena, clf_tensor, model->inputs.capacity);
    Arena *fed_back = NEW_N(arena, Arena, model->inputs.capacity);
    Tensor *request = NEW_N(arena, Tensor, model->inputs.capacity);
    Table ports = {.arena = arena};
    for (int port = 0; port < model->inputs.count; port++) {
        inputs[port] = runner->inputs[port];
        fed_back[port] = runner->fed_back[port];
        table_put_name(&ports, port_value(runner, port)->name, &model->inputs.items[port]);
    }
    runner->job.model = runner->own_model = model;
    runner->inputs = inputs;
    runner->request = request;
    runner->fed_back = fed_back;
    runner->input_ports = ports;
}

void runner_override(clf_runner *runner, int value) {
    if (!runner->own_model)
        copy_model(runner);
    Model *model = runner->own_model;
    int port = model->inputs.count;
    table_put_name(&runner->input_ports, model->values.items[value].name, &model->inputs.items[port]);
    model_override(model, value);
    runner->inputs[port] = runner_unbound_input(runner, port);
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
        tensors[port] = (Tensor){input->dtype, input->shape, dense_data(arena, input)};
    }
    return tensors;
}

void runner_update_request(clf_runner *runner) {
    for (int port = 0; port < runner->job.model->inputs.count; port++)
        runner->request[port] = (Tensor){runner->inputs[port].dtype, runner->inputs[port].shape};
    FreeAxes axes = job_free_axes(&runner->job);
    free_axes_complete(&axes, runner->request);
}

static bool has_value(Arena *scratch, const clf_tensor *bound, const Tensor *planned) {
    return !planned->data || tensor_bytes(planned) == 0 ||
           (bound->data && memcmp(planned->data, dense_data(scratch, bound), tensor_bytes(planned)) == 0);
}

int runner_differing_input(clf_runner *runner, const Executable *executable, const Tensor *planned) {
    int differing = executable_differing_input(executable, &runner->job, planned, runner->request);
    for (int port = 0; differing < 0 && port < runner->job.model->inputs.count; port++)
        if (is_needed(runner, port) && !has_value(runner->scratch, &runner->inputs[port], &planned[port]))
            return port;
    return differing;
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

int runner_missing_input(const clf_runner *runner) {
    const Model *model = runner->job.model;
    for (int port = 0; port < model->inputs.count; port++) {
        const clf_tensor *input = &runner->inputs[port];
        bool is_empty = false;
        for (int axis = 0; axis < input->shape.rank; axis++)
            is_empty |= input->shape.dims[axis] == 0;
        bool is_state = state_of_input(&runner->job.caches, port) >= 0;
        if (is_needed(runner, port) && !input->data && !input->buffer && !is_empty && !is_state)
            return port;
    }
    return -1;
}

void runner_require_inputs(const clf_runner *runner) {
    int port = runner->is_segment ? -1 : runner_missing_input(runner);
    if (port >= 0)
        fail(STATUS_BAD_INPUT, "%s: input \"%s\" is missing", runner->job.model->path,
             port_value(runner, port)->name);
}
