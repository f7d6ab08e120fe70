/* The clf_runner_* functions. */
#include <string.h>

#include "base/shared.h"
#include "base/suggest.h"
#include "runtime/api/entry.h"
#include "runtime/exec/tensor.h"
#include "runtime/multi/split.h"
#include "runtime/report/plan.h"
#include "runtime/report/profile.h"
#include "runtime/report/program.h"
#include "runtime/report/verify.h"
#include "runtime/runner/create.h"
#include "runtime/runner/prepare.h"
#include "runtime/runner/state.h"
#include "runtime/tune/program.h"

/* ---- Lifetime */

static void fill_for_all_devices(void *object, const void *argument) {
    clf_runner *runner = object;
    const RunnerRequest *request = argument;
    runner_fill(runner, request);
    flow_update(runner);
    if (request->context->peers.count)
        runner->split = split_create(runner, request->model);
}

clf_status clf_runner_create(clf_context *context, clf_model *model, const clf_options *options,
                             clf_runner **runner) {
    REFUSE_NULL(runner);
    *runner = NULL;
    REFUSE_NULL(context);
    REFUSE_NULL(model);
    RETURN_CAUGHT(*runner = shared_create(sizeof **runner, fill_for_all_devices,
                                          &(RunnerRequest){context, model, options}));
}

void clf_runner_release(clf_runner *runner) {
    if (runner)
        shared_release(&runner->shared);
}

/* ---- Binding */

static int find_port(clf_runner *runner, clf_side side, const char *name) {
    const Model *model = runner->job.model;
    const int *values = side == CLF_INPUT ? model->inputs.items : runner->job.outputs.items;
    const int *found = table_get_name(side == CLF_INPUT ? &runner->input_ports : &runner->output_ports, name);
    if (found)
        return (int)(found - values);
    arena_release(runner->scratch);
    int count = side == CLF_INPUT ? model->inputs.count : runner->job.outputs.count;
    const char **names = NEW_N(runner->scratch, const char *, count);
    for (int i = 0; i < count; i++)
        names[i] = model->values.items[values[i]].name;
    fail(STATUS_BAD_INPUT, "%s: there is no %s \"%s\"%s", model->path, side == CLF_INPUT ? "input" : "output",
         name, did_you_mean(runner->scratch, name, names, count));
}

static void retain_buffer(const clf_runner *runner, const char *name, const clf_tensor *tensor) {
    size_t size = 0, needed = (size_t)dtype_bytes(tensor->dtype, shape_count(&tensor->shape));
    cl_context context = NULL;
    if (runner->split)
        fail(STATUS_UNSUPPORTED, "\"%s\" must be in host memory, as the runner has several devices", name);
    check_cl(cl.GetMemObjectInfo(tensor->buffer, CL_MEM_SIZE, sizeof size, &size, NULL),
             "ask for a buffer's size");
    check_cl(cl.GetMemObjectInfo(tensor->buffer, CL_MEM_CONTEXT, sizeof(cl_context), (void *)&context, NULL),
             "ask for a buffer's context");
    if (context != runner->context->context)
        fail(STATUS_BAD_INPUT, "the cl_mem for \"%s\" belongs to another cl_context", name);
    if (size < needed)
        fail(STATUS_BAD_INPUT, "the cl_mem for \"%s\" has %llu bytes, and its shape needs %llu", name,
             (unsigned long long)size, (unsigned long long)needed);
    check_cl(cl.RetainMemObject(tensor->buffer), "keep a buffer");
}

/* The runner's own outputs last only until its next run, which is when an input is read. */
static clf_tensor lasting(clf_runner *runner, clf_side side, int port, const clf_tensor *tensor) {
    clf_tensor kept = *tensor;
    bool is_own = false;
    for (int i = 0; i < runner->job.outputs.count; i++)
        is_own |= tensor == &runner->results[i] && tensor->data != runner->outputs[i].data;
    if (!is_own)
        return kept;
    if (side == CLF_OUTPUT)
        fail(STATUS_BAD_INPUT,
             "an output cannot be bound to one of the runner's own; NULL gives it its own again");
    Arena fresh = {0};
    kept.data =
        arena_copy(&fresh, tensor->data, (size_t)dtype_bytes(tensor->dtype, shape_count(&tensor->shape)));
    arena_release(&runner->fed_back[port]);
    runner->fed_back[port] = fresh;
    return kept;
}

static void bind(clf_runner *runner, clf_side side, const char *name, const clf_tensor *tensor) {
    runner_require_idle(runner);
    int constant = side == CLF_INPUT ? model_find_overridable(runner->job.model, name) : NO_VALUE;
    if (constant != NO_VALUE)
        runner_override(runner, constant);
    int port = find_port(runner, side, name);
    clf_tensor *bound = side == CLF_INPUT ? &runner->inputs[port] : &runner->outputs[port];
    const Caches *caches = &runner->job.caches;
    bool is_state = (side == CLF_INPUT ? state_of_input(caches, port) : state_of_output(caches, port)) >= 0;
    if (is_state && tensor->buffer)
        fail(STATUS_UNSUPPORTED,
             "\"%s\" must be in host memory, as state has a layout of its own on the device", name);
    clf_tensor kept = lasting(runner, side, port, tensor);
    if (tensor->buffer)
        retain_buffer(runner, name, tensor);
    if (side == CLF_INPUT) {
        states_bind(runner, port);
        flow_bind(runner->flow, port);
    }
    if (bound->buffer && bound->buffer != tensor->buffer) {
        runner_forget(runner, bound->buffer);
        flow_forget(runner->flow, bound->buffer);
    }
    if (bound->buffer)
        cl.ReleaseMemObject(bound->buffer);
    *bound = kept;
    bound->is_wrapped = false;
}

clf_status clf_runner_set_input(clf_runner *runner, const char *name, const clf_tensor *tensor) {
    REFUSE_NULL(runner);
    REFUSE_NULL(name);
    REFUSE_NULL(tensor);
    RETURN_CAUGHT(bind(runner, CLF_INPUT, name, tensor));
}

static void reset_input(clf_runner *runner, const char *name) {
    if (model_find_overridable(runner->job.model, name) != NO_VALUE)
        return;
    clf_tensor unbound = runner_unbound_input(runner, find_port(runner, CLF_INPUT, name));
    bind(runner, CLF_INPUT, name, &unbound);
}

clf_status clf_runner_reset_input(clf_runner *runner, const char *name) {
    REFUSE_NULL(runner);
    REFUSE_NULL(name);
    RETURN_CAUGHT(reset_input(runner, name));
}

clf_status clf_runner_set_output(clf_runner *runner, const char *name, const clf_tensor *tensor) {
    REFUSE_NULL(runner);
    REFUSE_NULL(name);
    RETURN_CAUGHT(bind(runner, CLF_OUTPUT, name, tensor ? tensor : &(clf_tensor){0}));
}

/* ---- Running */

static void prepare(clf_runner *runner, void *asked) {
    clf_progress_fn progress = ((const Pass *)asked)->progress;
    void *user = ((const Pass *)asked)->user;
    if (runner->flow) {
        flow_prepare(runner->flow, progress, user);
        flow_prepare_other_counts(runner->flow, progress, user);
    } else if (runner->split) {
        split_prepare(runner->split, progress, user);
        split_warm_up(runner->split);
    } else {
        states_select(runner, true);
        runner_prepare_one_token(runner, progress, user);
        runner_prepare(runner, progress, user);
        runner_warm_up(runner);
    }
}

clf_status clf_runner_prepare(clf_runner *runner, clf_progress_fn progress, void *user) {
    REFUSE_NULL(runner);
    RETURN_CAUGHT(flow_attempt(runner, prepare, &(Pass){.progress = progress, user}));
}

static void publish_results(clf_runner *runner) {
    for (int port = 0; port < runner->job.outputs.count; port++) {
        const clf_tensor *given = &runner->outputs[port];
        if (state_of_output(&runner->job.caches, port) < 0)
            runner->results[port] =
                given->data || given->buffer ? *given : execution_output(runner->current->execution, port);
    }
    states_commit(runner);
    runner->has_results = true;
}

static void run(clf_runner *runner, void *unused) {
    (void)unused;
    if (runner->flow) {
        flow_run(runner->flow);
        return;
    }
    if (runner->split) {
        split_start(runner->split);
        split_wait(runner->split);
        return;
    }
    Run described = runner_begin_step(runner);
    execution_run(runner->current->execution, &described);
    publish_results(runner);
}

clf_status clf_runner_run(clf_runner *runner) {
    REFUSE_NULL(runner);
    RETURN_CAUGHT(flow_attempt(runner, run, NULL));
}

void clf_runner_cancel(clf_runner *runner) {
    if (runner)
        runner_set_cancelled(runner, true);
}

typedef struct Start {
    int32_t wait_count;
    void *const *wait_for;
    void **done;
} Start;

/* A host program cannot go on without the host, so it runs to its end here. It would wait for ever for an
 * event that the caller means to complete afterwards. */
static void enqueue(clf_runner *runner, const Start *asked) {
    for (int i = 0; runner->flow && i < asked->wait_count; i++) {
        cl_command_type type = 0;
        cl_int status = CL_COMPLETE;
        cl_event event = asked->wait_for[i];
        check_cl(cl.GetEventInfo(event, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL), "wait for events");
        check_cl(cl.GetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL),
                 "wait for events");
        if (type == CL_COMMAND_USER && status > CL_COMPLETE)
            fail(STATUS_UNSUPPORTED,
                 "clf_runner_start: the host steps in while this model runs, so it cannot start "
                 "before a user event is complete");
        check_cl(cl.WaitForEvents(1, &event), "wait for events");
    }
    if (runner->flow) {
        flow_run(runner->flow);
        return;
    }
    Run described = runner_begin_step(runner);
    described.wait_for = (const cl_event *)asked->wait_for;
    described.wait_count = asked->wait_count;
    execution_enqueue(runner->current->execution, &described);
}

static void start(clf_runner *runner, void *user) {
    const Start *asked = user;
    int32_t wait_count = asked->wait_count;
    void **done = asked->done;
    if (wait_count < 0 || (wait_count && !asked->wait_for))
        fail(STATUS_BAD_INPUT, "clf_runner_start: there are not %d events to wait for", (int)wait_count);
    if (runner->split && (wait_count || done))
        fail(STATUS_UNSUPPORTED,
             "clf_runner_start: an event belongs to one device, and the runner has several");
    if (runner->split) {
        split_start(runner->split);
        return;
    }
    enqueue(runner, asked);
    cl_command_queue queue = runner->context->queue;
    cl_event marker = NULL;
    cl_int error = cl.EnqueueMarkerWithWaitList(queue, 0, NULL, &marker);
    runner->in_flight = error ? NULL : marker;
    error = error ? error : cl.Flush(queue);
    error = error || !done ? error : cl.RetainEvent(marker);
    if (error) {
        finish_flushed(queue);
        runner_end_flight(runner);
    }
    check_cl(error, "start a run");
    runner->is_running = true;
    if (done)
        *done = marker;
}

clf_status clf_runner_start(clf_runner *runner, int32_t wait_count, void *const *cl_wait, void **cl_done) {
    if (cl_done)
        *cl_done = NULL;
    REFUSE_NULL(runner);
    RETURN_CAUGHT(flow_attempt(runner, start, &(Start){wait_count, cl_wait, cl_done}));
}

static void wait_for_run(clf_runner *runner) {
    if (!runner->is_running)
        fail(STATUS_BAD_INPUT, "clf_runner_wait: no run is in flight");
    if (runner->split) {
        split_wait(runner->split);
        return;
    }
    cl_int error = cl.WaitForEvents(1, &runner->in_flight);
    if (error)
        finish_flushed(runner->context->queue);
    runner_end_flight(runner);
    if (error && !runner->flow) /* An aborted command says more than the wait does. */
        command_log_wait(runner->current->execution->commands);
    check_cl(error, "finish a run");
    if (runner->flow)
        return;
    execution_collect(runner->current->execution,
                      &(Run){runner->context->queue, runner->inputs, runner->outputs});
    publish_results(runner);
}

clf_status clf_runner_wait(clf_runner *runner) {
    REFUSE_NULL(runner);
    RETURN_CAUGHT(wait_for_run(runner));
}

static const clf_tensor *result(clf_runner *runner, const char *name) {
    int port = name ? find_port(runner, CLF_OUTPUT, name) : 0;
    if (!runner->has_results || port >= runner->job.outputs.count)
        fail(STATUS_BAD_INPUT,
             "there is no output to give: no run has finished since the runner was last prepared");
    states_fetch(runner, port);
    flow_fetch(runner->flow, port);
    return &runner->results[port];
}

clf_status clf_runner_output(clf_runner *runner, const char *name, const clf_tensor **tensor) {
    REFUSE_NULL(tensor);
    *tensor = NULL;
    REFUSE_NULL(runner);
    RETURN_CAUGHT(*tensor = result(runner, name));
}

/* ---- Reports */

static const char *report(clf_runner *runner, const char *kind) {
    static const char *const kinds[] = {"plan", "source", "profile", "verify", "shares"};
    states_select(runner, true);
    Arena *arena = runner->report;
    arena_release(arena);
    if (strcmp(kind, "shares") == 0)
        return report_shares(arena, runner);
    if (runner->split && strcmp(kind, "verify") == 0)
        fail(STATUS_UNSUPPORTED, "verify checks one device at a time, and several were named");
    runner = runner->split ? split_deal(runner->split) : runner;
    if (strcmp(kind, "plan") == 0 || strcmp(kind, "source") == 0)
        return (runner->flow ? report_program_plan : report_plan)(arena, runner, strcmp(kind, "source") == 0);
    if (strcmp(kind, "profile") == 0)
        return (runner->flow ? report_program_profile : report_profile)(arena, runner);
    if (strcmp(kind, "verify") == 0)
        return (runner->flow ? report_program_verify : report_verify)(arena, runner);
    fail(STATUS_BAD_INPUT, "there is no report of the kind \"%s\"%s", kind,
         did_you_mean(arena, kind, kinds, COUNT_OF(kinds)));
}

typedef struct Reporting {
    const char *kind, **json;
} Reporting;

static void give_report(clf_runner *runner, void *user) {
    const Reporting *asked = user;
    *asked->json = report(runner, asked->kind);
}

clf_status clf_runner_report(clf_runner *runner, const char *kind, const char **json) {
    REFUSE_NULL(json);
    *json = NULL;
    REFUSE_NULL(runner);
    REFUSE_NULL(kind);
    RETURN_CAUGHT(flow_attempt(runner, give_report, &(Reporting){kind, json}));
}

/* ---- Tuning */

clf_status clf_runner_tune(clf_runner *runner, double seconds, clf_progress_fn progress, void *user,
                           const char **json) {
    const char *unwanted;
    const char **result = json ? json : &unwanted;
    *result = NULL;
    REFUSE_NULL(runner);
    Arena arena = {0};
    Status status;
    CATCH(status, *result = tune_any(runner, &arena, seconds, progress, user));
    arena_release(&arena);
    return (clf_status)status;
}
