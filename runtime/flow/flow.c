/* The ends of a host program: making it, its inputs, its outputs and its state. */
#include "runtime/flow/flow.h"

#include <stdio.h>
#include <string.h>

#include "fusion/cut/cut.h"
#include "graph_json/declared.h"
#include "runtime/flow/machine.h"
#include "runtime/runner/state.h"

/* ---- Making */

static Flow *flow_create(Arena *arena, const Job *job, const Options *options, clf_runner *runner) {
    Flow *flow = NEW(arena, Flow);
    *flow =
        (Flow){arena_child(arena), arena_child(arena), arena_child(arena), job, {.values = *options}, runner};
    Options *own = &flow->options.values;
    own->outputs = own->dim = own->state = own->hint = own->binary = NULL;
    flow->commands = command_log_create(flow->lasting);
    flow->spare = cell_create(flow);
    flow->states = NEW_N(arena, FlowState, job->caches.count);
    for (int i = 0; job->caches.are_state && i < job->caches.count; i++)
        flow->states[i] = (FlowState){cell_create(flow), cell_create(flow)};
    return flow;
}

static HostProgram *cut_job(Arena *arena, const Job *job) {
    return cut_model(arena, job->model, job->outputs.items, job->outputs.count, job->hosted);
}

static void load_program(Flow *flow) {
    for (int i = 0; flow->members && i < flow->program->variables.count; i++)
        if (flow->cells[i])
            allocation_borrow(flow->cells[i]->memory, NULL, 0);
    Arena *arena = flow->arena;
    flow->members = NULL;
    flow->has_run = flow->has_met_all = false;
    arena_release(arena);
    flow->names = (Table){.arena = arena};
    flow->pending.items = NULL;
    flow->pending.capacity = 0;
    flow->program = cut_job(arena, flow->job);
    REQUIRE(flow->program);
    flow->cells = NEW_N(arena, Cell *, flow->program->variables.count);
    Member *members = NEW_N(arena, Member, flow->program->segments.count);
    EACH(Segment *, each, flow->program->segments) {
        Segment *segment = *each;
        int count = segment->inputs.count;
        members[segment->index] =
            (Member){segment, .inputs = NEW_N(arena, Tensor, count),
                     .first_shapes = NEW_N(arena, Shape, count), .patterns = NEW_N(arena, Cell *, count),
                     .notes = arena_alloc(arena, (size_t)segment->outputs.count, sizeof *members->notes)};
    }
    flow->members = members;
}

static bool needs_flow(Arena *scratch, const Job *job) {
    bool needs = cut_job(scratch, job);
    arena_release(scratch);
    return needs;
}

void flow_update(clf_runner *runner) {
    const Job *job = &runner->job;
    size_t version = 1 + job->hosted->count + (size_t)job->model->inputs.count;
    if (runner->flow_version == version)
        return;
    /* The bundle of one plan stays one plan, until other shapes make lowering give up a subgraph. */
    if (!runner->flow && (!runner->bundle || job->hosted->count) && needs_flow(runner->scratch, job)) {
        if (runner->context->peers.count)
            fail(STATUS_UNSUPPORTED,
                 "%s: the host steps in while it runs, so its batch cannot be divided; name one device",
                 job->model->path);
        Flow *flow = flow_create(&runner->shared.arena, job, &runner->options, runner);
        states_give_up(runner);
        runner->flow = flow;
    }
    if (runner->flow)
        load_program(runner->flow);
    runner->flow_version = version;
}

typedef struct Attempt {
    clf_runner *runner;
    void (*action)(clf_runner *runner, void *user);
    void *user;
} Attempt;

static void attempt_once(void *user) {
    const Attempt *attempt = user;
    flow_update(attempt->runner);
    attempt->action(attempt->runner, attempt->user);
}

void flow_attempt(clf_runner *runner, void (*action)(clf_runner *runner, void *user), void *user) {
    runner_require_idle(runner);
    runner_set_cancelled(runner, false);
    job_attempt(&runner->job, (Closure){attempt_once, &(Attempt){runner, action, user}});
}

const HostProgram *flow_program(const Flow *flow) {
    return flow->program;
}

/* ---- Inputs */

void flow_bind(Flow *flow, int port) {
    int state = flow ? state_of_input(&flow->job->caches, port) : -1;
    if (flow)
        flow->has_run = flow->is_fresh = false;
    if (state >= 0)
        flow->states[state].is_set = false;
}

void flow_forget(Flow *flow, cl_mem buffer) {
    if (flow)
        members_forget(flow, buffer);
}

static void check_inputs(Flow *flow, const Tensor *request) {
    Hash hash = hash_string("shapes");
    for (int port = 0; port < flow->job->model->inputs.count; port++)
        hash = hash_more(hash_more(hash, &request[port].dtype, sizeof(DType)), request[port].shape.dims,
                         (size_t)request[port].shape.rank * sizeof(int64_t));
    if (!hash_equal(hash, flow->checked))
        job_check_inputs(flow->scratch, flow->job, request);
    flow->checked = hash;
}

static void note_input_axes(Flow *flow, Cell *cell, int port) {
    FreeAxes axes = job_free_axes(flow->job);
    if (flow->job->is_bundled_program)
        axes.dimensions = (Dimensions){0};
    const Value *input = &axes.model->values.items[axes.model->inputs.items[port]];
    for (int axis = 0; axis < cell->tensor.shape.rank; axis++) {
        const Dimension *declared = axis_declaration(&axes, port, axis);
        const char *name = input->declared->dim_names[axis];
        AxisNote *note = &cell->axes[axis];
        note->typical = 0;
        if (!axis_is_free(input->declared, axis) || axis_role(&axes, port, axis) == ROLE_HEAD ||
            (declared && declared->low == declared->high))
            continue;
        note_free_axis(flow, note, axis_typical(&axes, port, axis, cell->tensor.shape.rank),
                       flow->program->main.inputs.items[port], axis);
        if (name && strlen(name) < sizeof note->name && strcmp(name, "?") != 0)
            snprintf(note->name, sizeof note->name, "%s", name);
    }
}

/* A report is about the latest run until an input is bound, as for the state of a single plan. */
static Cell *state_for_pass(const Flow *flow, int index) {
    const FlowState *state = &flow->states[index];
    return flow->is_fresh && flow->pass.kind != PASS_RUN ? state->before : state->now;
}

static void take_state(Flow *flow, Cell *input, int index) {
    Cell *value = state_for_pass(flow, index);
    if (!flow->states[index].is_set) {
        if (!input->tensor.data)
            memset(cell_reserve_host(flow, input), 0, tensor_bytes(&input->tensor));
        cell_copy(flow, value, input);
    }
    input->buffer = flow->pass.kind == PASS_DRY ? NULL : value->buffer;
}

static void take_inputs(Flow *flow, const clf_tensor *bound, const Tensor *request) {
    const Job *job = flow->job;
    check_inputs(flow, request);
    for (int port = 0; port < job->model->inputs.count; port++) {
        if (!job->needed[job->model->inputs.items[port]])
            continue;
        Cell *cell = cell_of(flow, flow->program->main.inputs.items[port]);
        cell_borrow(flow, cell, &bound[port]);
        cell->tensor.shape = request[port].shape;
        note_input_axes(flow, cell, port);
        if (flow->runner && state_of_input(&job->caches, port) >= 0)
            take_state(flow, cell, state_of_input(&job->caches, port));
    }
}

/* ---- Outputs */

static Cell *output_cell(Flow *flow, int port) {
    return cell_of(flow, flow->program->main.outputs.items[port]);
}

static void check_output(Flow *flow, int port) {
    const Model *model = flow->job->model;
    const Value *value = &model->values.items[flow->job->outputs.items[port]];
    const Declared *declared = value->declared;
    const Tensor *made = &output_cell(flow, port)->tensor;
    int state = state_of_output(&flow->job->caches, port);
    const Tensor *old = state < 0 ? made : &flow->states[state].now->tensor;
    runner_check_output(flow->runner, port, made);
    if (old->dtype != made->dtype || old->shape.rank != made->shape.rank)
        fail(STATUS_BAD_INPUT,
             "%s: the option state pairs output \"%s\" with an input of another dtype or rank", model->path,
             value->name);
    if (declared && ((declared->has_dtype && declared->dtype != made->dtype && tensor_bytes(made)) ||
                     (!declared->is_loose && !declared_fits(declared, &made->shape))))
        fail(STATUS_BAD_INPUT, "%s: output \"%s\" is %s%s, which is not as it is declared", model->path,
             value->name, dtype_name(made->dtype), shape_text(flow->scratch, &made->shape));
}

static void give_outputs(Flow *flow) {
    clf_runner *runner = flow->runner;
    const Caches *caches = &flow->job->caches;
    for (int port = 0; port < flow->job->outputs.count; port++) {
        Cell *cell = output_cell(flow, port);
        const clf_tensor *given = &runner->outputs[port];
        check_output(flow, port);
        if (given->buffer)
            copy_rows(flow, given->buffer, cell_buffer(flow, cell),
                      (Rows){1, (int64_t)tensor_bytes(&cell->tensor)});
        else if (given->data || state_of_output(caches, port) < 0)
            cell_fetch(flow, cell);
    }
    flow_wait(flow);
    for (int port = 0; port < flow->job->outputs.count; port++) {
        const Tensor *made = &output_cell(flow, port)->tensor;
        const clf_tensor *given = &runner->outputs[port];
        if (given->data)
            tensor_scatter(given, made->data);
        runner->results[port] = given->data || given->buffer
                                    ? *given
                                    : dense_tensor(made->dtype, &made->shape, (void *)made->data);
    }
    for (int i = 0; caches->are_state && i < caches->count; i++) {
        FlowState *state = &flow->states[i];
        cell_swap(state->before, state->now);
        cell_swap(state->now, output_cell(flow, caches->items[i].output));
        runner->inputs[caches->items[i].input] =
            dense_tensor(state->now->tensor.dtype, &state->now->tensor.shape, NULL);
        state->is_set = true;
    }
    runner->has_results = flow->is_fresh = true;
}

static void read_state(Flow *flow, int port, Cell *cell) {
    flow->runner->results[port].data = (void *)cell_read(flow, cell);
}

/* Forgets what a failure has left in flight. */
static void abandon(Flow *flow) {
    finish_flushed(flow->runner->context->queue);
    EACH(Member *, member, flow->pending)
        (*member)->is_pending = false;
    command_log_clear(flow->commands);
    flow->pending.count = 0;
    flow->is_busy = false;
    flow->waits++;
}

void flow_fetch(Flow *flow, int port) {
    int state = flow ? state_of_output(&flow->job->caches, port) : -1;
    if (state < 0 || flow->runner->results[port].data)
        return;
    Status status;
    CATCH(status, read_state(flow, port, flow->states[state].now));
    if (status != STATUS_OK) {
        abandon(flow);
        flow->states[state].now->tensor.data = NULL;
    }
    fail_again(status);
}

Tensor flow_port(Flow *flow, bool is_output, int port, const char **names) {
    int state = is_output && flow->runner && flow->pass.kind == PASS_RUN
                    ? state_of_output(&flow->job->caches, port)
                    : -1;
    const Cell *cell = state >= 0  ? flow->states[state].now
                       : is_output ? output_cell(flow, port)
                                   : cell_of(flow, flow->program->main.inputs.items[port]);
    for (int axis = 0; axis < cell->tensor.shape.rank; axis++)
        names[axis] = cell->axes[axis].typical ? cell->axes[axis].name : NULL;
    return cell->tensor;
}

/* ---- Passes */

static void start_pass(Flow *flow, Pass pass) {
    flow->pass = pass;
    flow->has_assumed = flow->has_run = false;
    for (int i = 0; i < flow->program->segments.count; i++)
        flow->members[i].calls = 0;
}

/* An error that an assumed value may have caused is not the caller's. */
static bool is_assumed_error(const Flow *flow, Status status) {
    return status == STATUS_BAD_INPUT && flow->has_assumed;
}

static void go_through(Flow *flow) {
    clf_runner *runner = flow->runner;
    const Caches *caches = &flow->job->caches;
    for (int i = 0; caches->are_state && i < caches->count; i++)
        if (flow->states[i].is_set)
            runner->inputs[caches->items[i].input].shape = state_for_pass(flow, i)->tensor.shape;
    if (flow->pass.kind != PASS_DRY)
        runner_require_inputs(runner);
    runner_update_request(runner);
    take_inputs(flow, runner->inputs, runner->request);
    run_block(flow, &flow->program->main);
    if (flow->pass.kind == PASS_RUN)
        give_outputs(flow);
    flow_wait(flow);
    flow->has_run = !flow->has_assumed && flow->pass.kind != PASS_DRY;
}

void flow_pass(Flow *flow, Pass pass) {
    flow->runner->has_results = false;
    start_pass(flow, pass);
    Status status;
    CATCH(status, go_through(flow));
    if (status != STATUS_OK)
        abandon(flow);
    fail_again(is_assumed_error(flow, status) ? STATUS_OK : status);
}

void flow_prepare(Flow *flow, clf_progress_fn progress, void *user) {
    bool is_bound = runner_missing_input(flow->runner) < 0;
    flow_pass(flow, (Pass){is_bound ? PASS_REHEARSAL : PASS_DRY, NULL, progress, user});
}

/* The largest counts may be more than the device can hold, an operator may refuse an empty tensor, and a
 * bundle may lack a binary. None of that matters until a run meets it. */
static void try_counts(Flow *flow, Pass pass) {
    Status status;
    CATCH(status, flow_pass(flow, pass));
    fail_again(status == STATUS_BAD_INPUT || status == STATUS_UNSUPPORTED || status == STATUS_STALE
                   ? STATUS_OK
                   : status);
}

void flow_prepare_other_counts(Flow *flow, clf_progress_fn progress, void *user) {
    if (!flow->has_met_count || flow->has_met_all)
        return;
    if (flow->has_met_empty)
        try_counts(flow, (Pass){PASS_DRY, NULL, progress, user});
    try_counts(flow, (Pass){PASS_DRY, NULL, progress, user, .assumes_empty = true});
    flow->has_met_all = true;
}

void flow_run(Flow *flow) {
    if (flow->has_served)
        flow_prepare_other_counts(flow, NULL, NULL);
    flow_pass(flow, (Pass){PASS_RUN});
    flow->has_served = true;
}

bool flow_revisit(Flow *flow, Pass pass) {
    for (int i = 0; flow->has_run && i < flow->program->segments.count; i++) {
        const Member *member = &flow->members[i];
        if (member->calls)
            pass.visit(pass.user, &(Visit){member->segment, .runner = member->runner, member->calls - 1});
    }
    return flow->has_run;
}

static void plan_through(Flow *flow, const Tensor *inputs) {
    int count = flow->job->model->inputs.count;
    Tensor *request = arena_copy(flow->arena, inputs, (size_t)count * sizeof *inputs);
    FreeAxes axes = job_free_axes(flow->job);
    free_axes_complete(&axes, request);
    clf_tensor *bound = NEW_N(flow->arena, clf_tensor, count);
    for (int port = 0; port < count; port++)
        bound[port] = (clf_tensor){request[port].dtype, .is_dense = true, .data = (void *)request[port].data};
    take_inputs(flow, bound, request);
    run_block(flow, &flow->program->main);
}

Flow *flow_plan(Arena *arena, const Job *job, const Options *options, const Tensor *inputs, Pass pass,
                const char **stop) {
    if (!needs_flow(arena_child(arena), job))
        return NULL;
    Flow *flow = flow_create(arena, job, options, NULL);
    load_program(flow);
    start_pass(flow, pass);
    Status status;
    CATCH(status, plan_through(flow, inputs));
    *stop = is_assumed_error(flow, status) ? arena_string(arena, last_error()) : NULL;
    fail_again(*stop ? STATUS_OK : status);
    return flow;
}
