#include "runtime/runner/state.h"

#include "base/integers.h"

typedef struct State {
    Allocation *current; /* It has the value. */
    Allocation *spare;   /* For a next value that is not made in place; and after that run, the one before. */
    int64_t zero_from;   /* All of `current` is zero from this byte on. */
    Shape shape, before; /* Of the value, and of that which the latest run started from. */
    bool is_set;         /* A run has made the value. Until then it is what is bound, or zeros. */
    bool was_in_place;   /* In the latest run. */
    bool is_lost;        /* A run that overwrites it has started, and has not succeeded. */
} State;

typedef struct States {
    State *items;
    StateMemory *memories; /* For the run at hand. */
    CommandLog *commands;
    Arena *fetched; /* The results that the caller has asked for since the latest run. */
    bool is_fresh;  /* Nothing has been bound since that run. */
    bool repeats;   /* The run at hand starts from where that one did. */
} States;

static const Cache *cache_at(const clf_runner *runner, int state) {
    return &runner->job.caches.items[state];
}

static const char *name_of(const clf_runner *runner, int state) {
    const Model *model = runner->job.model;
    return model->values.items[model->inputs.items[cache_at(runner, state)->input]].name;
}

static int64_t bytes_in(DType dtype, const Shape *shape) {
    return (int64_t)tensor_bytes(&(Tensor){dtype, *shape});
}

void states_create(clf_runner *runner) {
    const Caches *caches = &runner->job.caches;
    Arena *arena = &runner->shared.arena;
    if (!caches->are_state)
        return;
    if (runner->context->peers.count)
        fail(STATUS_UNSUPPORTED, "state stays on one device, and several were named");
    States *states = runner->states = NEW(arena, States);
    *states = (States){NEW_N(arena, State, caches->count), NEW_N(arena, StateMemory, caches->count),
                       command_log_create(arena), arena_child(arena)};
    for (int i = 0; i < caches->count; i++)
        states->items[i] =
            (State){allocation_create(arena, runner->context), allocation_create(arena, runner->context)};
}

void states_bind(clf_runner *runner, int port) {
    int state = state_of_input(&runner->job.caches, port);
    if (runner->states)
        runner->states->is_fresh = false;
    if (runner->states && state >= 0)
        runner->states->items[state].is_set = runner->states->items[state].is_lost = false;
}

void states_select(clf_runner *runner, bool for_report) {
    States *states = runner->states;
    if (!states)
        return;
    states->repeats = for_report && states->is_fresh;
    for (int i = 0; i < runner->job.caches.count; i++) {
        const State *state = &states->items[i];
        if (state->is_set)
            runner->inputs[cache_at(runner, i)->input].shape = states->repeats ? state->before : state->shape;
    }
}

/* ---- Copies. Each has finished when it returns. They are rare: a step that appends needs none. */

static cl_event *next_command(const clf_runner *runner, const char *action) {
    command_log_clear(runner->states->commands);
    return command_log_add(runner->states->commands, action, NULL);
}

static void finish_command(const clf_runner *runner, cl_int error, const char *action) {
    check_cl(error, action);
    check_cl(finish_flushed(runner->context->queue), action);
    command_log_wait(runner->states->commands);
}

/* The same elements, with their axes in the order of the device's memory. */
static clf_tensor in_device_order(const clf_runner *runner, int state, const clf_tensor *tensor) {
    clf_tensor turned = *tensor;
    int outer = cache_outer_axis(cache_at(runner, state));
    for (int axis = 0; axis <= outer && outer < tensor->shape.rank; axis++) {
        turned.shape.dims[axis] = tensor->shape.dims[axis ? axis - 1 : outer];
        turned.strides[axis] = tensor->strides[axis ? axis - 1 : outer];
    }
    return turned;
}

void state_read(clf_runner *runner, int state, cl_mem buffer, const clf_tensor *tensor) {
    size_t bytes = (size_t)bytes_in(tensor->dtype, &tensor->shape);
    if (!bytes)
        return;
    arena_release(runner->scratch);
    void *dense = arena_alloc(runner->scratch, bytes, 1);
    finish_command(runner,
                   cl.EnqueueReadBuffer(runner->context->queue, buffer, CL_TRUE, 0, bytes, dense, 0, NULL,
                                        next_command(runner, "read a state")),
                   "read a state");
    clf_tensor turned = in_device_order(runner, state, tensor);
    tensor_scatter(&turned, dense);
}

static void write_bound_value(clf_runner *runner, int state, const clf_tensor *tensor, int64_t bytes) {
    arena_release(runner->scratch);
    void *dense = arena_alloc(runner->scratch, (size_t)bytes, 1);
    clf_tensor turned = in_device_order(runner, state, tensor);
    if (tensor->data)
        tensor_gather(&turned, dense);
    require_32_bits(runner->current->execution->executable, tensor->dtype, dense, bytes);
    finish_command(runner,
                   cl.EnqueueWriteBuffer(runner->context->queue, runner->states->items[state].current->buffer,
                                         CL_TRUE, 0, (size_t)bytes, dense, 0, NULL,
                                         next_command(runner, "write a state")),
                   "write a state");
}

static void clear_from(const clf_runner *runner, State *state, int64_t start) {
    static const char zero = 0;
    if (state->zero_from > start)
        finish_command(runner,
                       cl.EnqueueFillBuffer(runner->context->queue, state->current->buffer, &zero, 1,
                                            (size_t)start, (size_t)(state->zero_from - start), 0, NULL,
                                            next_command(runner, "clear a state")),
                       "clear a state");
    state->zero_from = start;
}

/* A state that grows gets twice the room that it needs. */
static void reserve(const clf_runner *runner, int state, Allocation *allocation, int64_t bytes) {
    int64_t ample = min64(2 * bytes, runner->context->device->facts.allocation_bytes);
    if (bytes > allocation->bytes)
        allocation_reserve(allocation, CL_MEM_READ_WRITE,
                           cache_at(runner, state)->axis == NO_AXIS ? bytes : max64(bytes, ample));
}

static void swap_buffers(State *state) {
    Allocation *old = state->current;
    state->current = state->spare;
    state->spare = old;
    state->zero_from = state->current->bytes;
}

/* Gives `current` this room, and keeps its first bytes. */
static void grow(const clf_runner *runner, int index, int64_t bytes, int64_t kept) {
    State *state = &runner->states->items[index];
    if (bytes <= state->current->bytes)
        return;
    reserve(runner, index, state->spare, bytes);
    if (kept)
        finish_command(runner,
                       cl.EnqueueCopyBuffer(runner->context->queue, state->current->buffer,
                                            state->spare->buffer, 0, 0, (size_t)kept, 0, NULL,
                                            next_command(runner, "copy a state")),
                       "copy a state");
    swap_buffers(state);
    allocation_borrow(state->spare, NULL, 0);
}

/* ---- Runs */

static const Memory *output_memory(const clf_runner *runner, int state) {
    const Execution *execution = runner->current->execution;
    return &execution->executable->memories.items[execution->output_memory[cache_at(runner, state)->output]];
}

static StateMemory ready_state(clf_runner *runner, int index, bool advances) {
    State *state = &runner->states->items[index];
    int port = cache_at(runner, index)->input;
    const Memory *output = output_memory(runner, index);
    int64_t bytes = (int64_t)tensor_bytes(&runner->request[port]);
    int64_t next_bytes = runner->current->execution->sizes[output->bytes];
    if (state->is_lost)
        fail(STATUS_BAD_INPUT, "%s: the state \"%s\" was lost when a run failed; bind that input again",
             runner->job.model->path, name_of(runner, index));
    if (runner->states->repeats)
        return (StateMemory){state->was_in_place ? state->current : state->spare, bytes};
    bool is_in_place = advances && (output->update != UPDATE_APART || !bytes);
    grow(runner, index, is_in_place ? max64(bytes, next_bytes) : bytes, state->is_set ? bytes : 0);
    if (!state->is_set && bytes) {
        state->zero_from = max64(state->zero_from, bytes);
        clf_tensor bound = runner->inputs[port];
        bound.shape = runner->request[port].shape;
        write_bound_value(runner, index, &bound, bytes);
    }
    if (is_in_place && output->update == UPDATE_OVERWRITES)
        clear_from(runner, state, bytes);
    if (is_in_place)
        state->zero_from = max64(state->zero_from, next_bytes);
    else if (advances)
        reserve(runner, index, state->spare, next_bytes);
    return (StateMemory){state->current, bytes,
                         is_in_place ? state->current
                         : advances  ? state->spare
                                     : NULL};
}

const StateMemory *states_begin(clf_runner *runner, bool advances) {
    States *states = runner->states;
    if (!states)
        return NULL;
    states->is_fresh &= !advances;
    for (int i = 0; i < runner->job.caches.count; i++)
        states->memories[i] = ready_state(runner, i, advances);
    for (int i = 0; advances && i < runner->job.caches.count; i++)
        states->items[i].is_lost =
            states->items[i].is_set && output_memory(runner, i)->update == UPDATE_OVERWRITES;
    return states->memories;
}

/* The reads come first, so that a run in which one fails has not advanced the state. */
void states_commit(clf_runner *runner) {
    States *states = runner->states;
    const Execution *execution = runner->current->execution;
    for (int i = 0; states && i < runner->job.caches.count; i++) {
        const clf_tensor *given = &runner->outputs[cache_at(runner, i)->output];
        if (given->data)
            state_read(runner, i, states->memories[i].next->buffer, given);
    }
    for (int i = 0; states && i < runner->job.caches.count; i++) {
        const Cache *cache = cache_at(runner, i);
        State *state = &states->items[i];
        Tensor made = executable_output(execution->executable, execution->sizes, cache->output);
        state->before = runner->request[cache->input].shape;
        state->shape = made.shape;
        state->was_in_place = states->memories[i].next == state->current;
        state->is_set = states->is_fresh = true;
        state->is_lost = false;
        if (!state->was_in_place)
            swap_buffers(state);
        runner->inputs[cache->input] = dense_tensor(made.dtype, &made.shape, NULL);
        runner->results[cache->output] = runner->outputs[cache->output].data ? runner->outputs[cache->output]
                                                                             : runner->inputs[cache->input];
    }
    if (states)
        arena_release(states->fetched);
}

void states_give_up(clf_runner *runner) {
    for (int i = 0; runner->states && i < runner->job.caches.count; i++) {
        const State *state = &runner->states->items[i];
        clf_tensor *input = &runner->inputs[cache_at(runner, i)->input];
        if (!state->is_set)
            continue;
        *input = dense_tensor(
            input->dtype, &state->shape,
            arena_alloc(runner->states->fetched, (size_t)bytes_in(input->dtype, &state->shape), 1));
        state_read(runner, i, state->current->buffer, input);
    }
    runner->states = NULL;
}

void states_fetch(clf_runner *runner, int port) {
    int state = state_of_output(&runner->job.caches, port);
    clf_tensor result = runner->results[port];
    if (!runner->states || state < 0 || result.data)
        return;
    result.data = arena_alloc(runner->states->fetched, (size_t)bytes_in(result.dtype, &result.shape), 1);
    state_read(runner, state, runner->states->items[state].current->buffer, &result);
    runner->results[port] = result;
}
