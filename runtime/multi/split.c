#include "runtime/multi/split.h"

#include <string.h>

#include "base/json_writer.h"
#include "base/shared.h"
#include "runtime/device/report_version.h"
#include "runtime/exec/tensor.h"
#include "runtime/multi/balance.h"
#include "runtime/runner/create.h"
#include "runtime/runner/prepare.h"

typedef struct Member {
    clf_runner *runner;
    Run run; /* Its queue is NULL unless it is in flight. */
} Member;

double (*split_clock)(void) = clock_seconds;

struct Split {
    clf_runner *whole;
    const char *dimension;
    int *input_axes;

    int count;
    Member *members;
    Share *shares;
    Balance balance;
    bool is_timed;
    double *seconds;

    /* For each output that the caller gives no memory. */
    Arena **storage;
    clf_tensor *own;
};

/* ---- Setting up */

static const Declared *needed_input(const Job *job, int port) {
    int value = job->model->inputs.items[port];
    return job->needed[value] ? job->model->values.items[value].declared : NULL;
}

/* The first whose name says so; or else the first that leads an input. */
static const char *batch_dimension(const Job *job) {
    const char *leading = NULL;
    for (int port = 0; port < job->model->inputs.count; port++) {
        const Declared *declared = needed_input(job, port);
        for (int axis = 0; declared && axis < declared->shape.rank; axis++) {
            if (declared->dim_names[axis] && contains_text(declared->dim_names[axis], "batch"))
                return declared->dim_names[axis];
            leading = leading ? leading : declared->dim_names[0];
        }
    }
    if (!leading)
        fail(STATUS_UNSUPPORTED,
             "%s: several devices share a named batch dimension, and no input has one; name one device",
             job->model->path);
    return leading;
}

static int batch_axis(const Split *split, int port) {
    const Model *model = split->whole->job.model;
    const Declared *declared = needed_input(&split->whole->job, port);
    int found = NO_AXIS;
    for (int axis = 0; declared && axis < declared->shape.rank; axis++) {
        if (!declared->dim_names[axis] || strcmp(declared->dim_names[axis], split->dimension) != 0)
            continue;
        if (found != NO_AXIS)
            fail(STATUS_UNSUPPORTED,
                 "%s: input \"%s\" has dimension \"%s\" twice, so the batch cannot be split across devices",
                 model->path, model->values.items[model->inputs.items[port]].name, split->dimension);
        found = axis;
    }
    return found;
}

/* Waits for every member, and gives the first error. */
static cl_int finish_all(Split *split) {
    cl_int first = CL_SUCCESS;
    for (Member *member = split->members; member < split->members + split->count; member++) {
        cl_int error = member->run.queue ? finish_flushed(member->run.queue) : CL_SUCCESS;
        first = first ? first : error;
        member->run.queue = NULL;
    }
    split->whole->is_running = false;
    return first;
}

static void release_members(void *object) {
    Split *split = object;
    finish_all(split);
    for (int i = 0; i < split->count; i++)
        if (split->members[i].runner)
            shared_release(&split->members[i].runner->shared);
}

Split *split_create(clf_runner *runner, clf_model *model) {
    Arena *arena = &runner->shared.arena;
    const Job *job = &runner->job;
    if (runner->options.binary)
        fail(STATUS_BAD_INPUT, "a binary is for one device, and several were named");
    int count = 1 + runner->context->peers.count;
    Split *split = NEW(arena, Split);
    *split = (Split){runner,
                     batch_dimension(job),
                     NEW_N(arena, int, job->model->values.count), /* Constants may become inputs. */
                     count,
                     NEW_N(arena, Member, count),
                     NEW_N(arena, Share, count),
                     balance_create(arena, count),
                     false,
                     NEW_N(arena, double, count),
                     NEW_N(arena, Arena *, job->outputs.count),
                     NEW_N(arena, clf_tensor, job->outputs.count)};
    for (int port = 0; port < job->model->inputs.count; port++)
        split->input_axes[port] = batch_axis(split, port);
    for (int port = 0; port < job->outputs.count; port++)
        split->storage[port] = arena_child(arena);
    arena_defer(arena, release_members, split);
    for (int i = 0; i < count; i++) {
        clf_context *context = i ? runner->context->peers.items[i - 1] : runner->context;
        clf_runner *member = runner_create_alone(context, model, &(clf_options){.values = runner->options});
        member->whole = runner;
        member->batch_axes = split->input_axes;
        split->members[i].runner = member;
    }
    return split;
}

/* ---- Dealing out rows */

static bool is_whole(Share share) {
    return share.count == share.total;
}

/* A batch of no rows is the first device's. */
static bool takes_part(const Split *split, int member) {
    return split->shares[member].count || (member == 0 && split->shares[0].total == 0);
}

static clf_tensor rows_of(const clf_tensor *whole, int axis, Share share) {
    clf_tensor part = *whole;
    if (axis == NO_AXIS || is_whole(share))
        return part;
    if (dtype_is_packed(whole->dtype))
        fail(STATUS_UNSUPPORTED, "a batch of %s cannot be divided among devices; use one",
             dtype_name(whole->dtype));
    int64_t per_row = whole->shape.dims[axis] / share.total;
    part.shape.dims[axis] = share.count * per_row;
    for (int outer = 0; outer < axis; outer++)
        part.is_dense &= whole->shape.dims[outer] == 1;
    if (part.data)
        part.data = (char *)part.data + share.first * per_row * whole->strides[axis];
    return part;
}

static int64_t batch_size(const Split *split) {
    clf_runner *runner = split->whole;
    int64_t total = UNKNOWN_DIM;
    for (int port = 0; port < runner->job.model->inputs.count; port++)
        for (int axis = 0; needed_input(&runner->job, port) && axis < runner->inputs[port].shape.rank; axis++)
            if (runner->inputs[port].shape.dims[axis] == UNKNOWN_DIM)
                fail(STATUS_BAD_INPUT,
                     "%s: input \"%s\" is not bound, and several devices need its shape to plan",
                     runner->job.model->path,
                     runner->job.model->values.items[runner->job.model->inputs.items[port]].name);
    for (int port = 0; port < runner->job.model->inputs.count; port++) {
        const Shape *shape = &runner->inputs[port].shape;
        int axis = split->input_axes[port];
        if (axis == NO_AXIS)
            continue;
        int64_t extent = axis < shape->rank ? shape->dims[axis] : UNKNOWN_DIM;
        if (extent == UNKNOWN_DIM || (total != UNKNOWN_DIM && extent != total)) {
            job_check_inputs(runner->scratch, &runner->job, runner_input_tensors(runner, runner->scratch));
            fail(STATUS_UNSUPPORTED,
                 "%s: dimension \"%s\" differs between inputs, so the batch cannot be split across devices",
                 runner->job.model->path, split->dimension);
        }
        total = extent;
    }
    return total;
}

/* Gives each member the inputs that the caller has added by overriding constants. */
static void share_overrides(Split *split) {
    const Model *model = split->whole->job.model;
    for (Member *member = split->members; member < split->members + split->count; member++) {
        for (int port = member->runner->job.model->inputs.count; port < model->inputs.count; port++) {
            split->input_axes[port] = batch_axis(split, port);
            runner_override(member->runner, model->inputs.items[port]);
        }
    }
}

clf_runner *split_deal(Split *split) {
    clf_runner *whole = split->whole, *first = NULL;
    runner_require_idle(whole);
    arena_release(whole->scratch);
    share_overrides(split);
    balance_share(&split->balance, batch_size(split), split->shares);
    for (int i = split->count - 1; i >= 0; i--) {
        clf_runner *member = split->members[i].runner;
        if (!takes_part(split, i))
            continue;
        member->share = is_whole(split->shares[i]) ? (Share){0} : split->shares[i];
        for (int port = 0; port < whole->job.model->inputs.count; port++)
            member->inputs[port] = rows_of(&whole->inputs[port], split->input_axes[port], split->shares[i]);
        for (int port = 0; port < whole->job.outputs.count; port++)
            member->outputs[port] = (clf_tensor){0};
        first = member;
    }
    return first;
}

void split_prepare(Split *split, clf_progress_fn progress, void *user) {
    split_deal(split);
    split->whole->has_results = false;
    for (int i = 0; i < split->count; i++)
        if (takes_part(split, i))
            runner_prepare(split->members[i].runner, progress, user);
}

void split_warm_up(Split *split) {
    for (int i = 0; i < split->count; i++)
        if (takes_part(split, i))
            runner_warm_up(split->members[i].runner);
}

/* ---- Running */

static clf_tensor whole_output(Split *split, int port, const Tensor *made) {
    const clf_tensor *given = &split->whole->outputs[port];
    runner_check_output(split->whole, port, made);
    if (given->data)
        return *given;
    clf_tensor *own = &split->own[port];
    if (!own->data || !shape_equal(&own->shape, &made->shape)) {
        own->data = NULL;
        arena_release(split->storage[port]);
        *own =
            dense_tensor(made->dtype, &made->shape, arena_alloc(split->storage[port], tensor_bytes(made), 1));
    }
    return *own;
}

/* An output that has no rows is the same on every device, and is taken from the first. */
static void deal_output(Split *split, int port) {
    clf_tensor *result = &split->whole->results[port];
    bool is_first = true;
    for (int i = 0; i < split->count; i++) {
        clf_runner *member = split->members[i].runner;
        if (!takes_part(split, i))
            continue;
        int axis = member->current->batch_axes ? member->current->batch_axes[port] : NO_AXIS;
        if (is_first) {
            const Execution *execution = member->current->execution;
            Tensor made = executable_output(execution->executable, execution->sizes, port);
            if (axis != NO_AXIS)
                made.shape.dims[axis] = made.shape.dims[axis] / member->share.count * member->share.total;
            *result = whole_output(split, port, &made);
        }
        if (is_first || axis != NO_AXIS)
            member->outputs[port] = rows_of(result, axis, split->shares[i]);
        is_first = false;
    }
}

/* A plan's first run may be slowed by a driver that compiles late. */
static bool is_worth_timing(const Split *split) {
    bool is_worth = !balance_is_settled(&split->balance);
    for (int i = 0; is_worth && i < split->count; i++)
        is_worth = split->shares[i].count && split->members[i].runner->current->execution->has_run;
    return is_worth;
}

/* In a timed run the devices take turns, so that one clock, the host's, serves for all. */
static void start_members(Split *split) {
    split->is_timed = is_worth_timing(split);
    for (int i = 0; i < split->count; i++) {
        Member *member = &split->members[i];
        if (!takes_part(split, i))
            continue;
        member->run = runner_begin(member->runner);
        double start = split_clock();
        execution_enqueue(member->runner->current->execution, &member->run);
        check_cl((split->is_timed ? finish_flushed : cl.Flush)(member->run.queue), "start a run");
        split->seconds[i] = split_clock() - start;
    }
}

void split_start(Split *split) {
    split_prepare(split, NULL, NULL);
    for (int port = 0; port < split->whole->job.outputs.count; port++)
        deal_output(split, port);
    Status status;
    CATCH(status, start_members(split));
    if (status != STATUS_OK)
        finish_all(split);
    fail_again(status);
    split->whole->is_running = true;
}

static void collect_all(Split *split) {
    for (int i = 0; i < split->count; i++) {
        clf_runner *member = split->members[i].runner;
        if (takes_part(split, i))
            execution_collect(member->current->execution,
                              &(Run){member->context->queue, member->inputs, member->outputs});
    }
}

void split_wait(Split *split) {
    check_cl(finish_all(split), "finish a run");
    collect_all(split);
    if (split->is_timed)
        balance_observe(&split->balance, split->shares, split->seconds);
    split->whole->has_results = true;
}

/* ---- The report */

const char *report_shares(Arena *arena, clf_runner *runner) {
    Split *split = runner->split;
    if (!split)
        fail(STATUS_BAD_INPUT, "there are no shares to report: the runner has one device");
    split_deal(split);
    Text text = {.arena = arena};
    JsonWriter *out = &(JsonWriter){.text = &text};
    json_open_object(out, NULL, JSON_LINES);
    json_put_integer(out, "clfuse", REPORT_VERSION);
    json_put_string(out, "dimension", split->dimension);
    json_put_bool(out, "settled", balance_is_settled(&split->balance));
    json_open_array(out, "devices", JSON_LINES);
    for (int i = 0; i < split->count; i++) {
        json_open_object(out, NULL, JSON_ONE_LINE);
        json_put_string(out, "name", split->members[i].runner->context->device->name);
        json_put_integer(out, "first", split->shares[i].first);
        json_put_integer(out, "rows", split->shares[i].count);
        json_close_object(out);
    }
    json_close_array(out);
    json_close_object(out);
    return text_string(&text);
}
