#include "runtime/runner/prepare.h"

#include <string.h>

#include "runtime/exec/tuning_file.h"
#include "runtime/runner/bundled.h"
#include "runtime/runner/state.h"

static bool fits_inputs(clf_runner *runner, const Prepared *prepared) {
    return prepared->execution && prepared->input_count == runner->job.model->inputs.count &&
           memcmp(&prepared->share, &runner->share, sizeof(Share)) == 0 &&
           runner_differing_input(runner, prepared->execution->executable, prepared->planned->inputs) < 0 &&
           execution_resize(prepared->execution, runner->request);
}

static void drop(Prepared *prepared) {
    prepared->execution = NULL;
    arena_release(&prepared->arena);
}

/* Leaves one place free. */
static void drop_oldest_plan(clf_runner *runner) {
    Prepared *oldest = NULL;
    for (Prepared *plan = runner->plans; plan <= runner->plans + MAX_PLANS; plan++) {
        if (!plan->execution)
            return;
        if (plan != runner->current && (!oldest || plan->last_used < oldest->last_used))
            oldest = plan;
    }
    drop(oldest);
}

void runner_read_tuning(clf_runner *runner) {
    for (Prepared *plan = runner->plans; plan <= runner->plans + MAX_PLANS; plan++)
        drop(plan);
    runner->current = NULL;
    runner->has_results = false;
    TuningFile file = tuning_file_for(runner->scratch, &runner->options, runner->context);
    Choices choices = tuning_read(runner->scratch, &file);
    runner->job.options.tuning = choices.count ? tuning_table(&runner->shared.arena, choices) : NULL;
    if (runner->program_bundle)
        runner->job.options.tuning = &runner->program_bundle->tuning;
    arena_release(runner->scratch);
}

void runner_plan(clf_runner *runner, Arena *arena, Prepared *prepared) {
    if (runner->share.count) {
        Planned *planned =
            job_lower(arena, &runner->job, runner_input_tensors(runner->whole, runner->scratch));
        prepared->batch_axes = batch_cut(arena, planned, runner->batch_axes, runner->share);
        prepared->planned = job_plan_lowered(arena, planned);
    } else {
        prepared->planned = job_plan(arena, &runner->job, runner_input_tensors(runner, runner->scratch));
    }
    TuningFile file = tuning_file_for(runner->scratch, &runner->options, runner->context);
    tuning_warn_of_stale(runner->scratch, &file, prepared->planned->plan);
}

/* NULL if the plan must be made again without the matrix unit. A driver that has passed the self-test may
 * still refuse a larger kernel. */
static Execution *try_execution(clf_runner *runner, Prepared *prepared, const ExecutionRequest *request) {
    MatrixUnit unit = plan_matrix_unit(prepared->planned->plan);
    Status status;
    CATCH(status, prepared->execution = execution_create(&prepared->arena, runner->context, request));
    if (status != STATUS_DEVICE_FAILED || !unit) {
        fail_again(status);
        return prepared->execution;
    }
    options_warn(&runner->options, "planning again without the matrix unit %s: %s",
                 matrix_unit_info(unit)->name, last_error());
    runner->job.options.device.matrix_unit = MATRIX_NONE;
    return NULL;
}

static void fill_prepared(clf_runner *runner, Prepared *prepared, ExecutionRequest request) {
    Table constants = {.arena = runner->scratch};
    for (const Prepared *plan = runner->plans; plan <= runner->plans + MAX_PLANS; plan++)
        if (plan->execution)
            execution_share_constants(plan->execution, &constants);
    request.constants = &constants;
    request.inputs = runner->request;
    request.workspace = runner->workspace;
    prepared->share = runner->share;
    prepared->input_count = runner->job.model->inputs.count;
    prepared->batch_axes = NULL;
    prepared->is_bundled = runner->bundle && runner_load_bundle(runner, prepared, &request);
    if (prepared->is_bundled)
        return;
    for (;;) {
        runner_plan(runner, &prepared->arena, prepared);
        if (runner_load_segment(runner, prepared, request))
            return;
        request.executable = prepared->planned->executable;
        Execution *execution = try_execution(runner, prepared, &request);
        if (!execution) {
            drop(prepared);
            continue;
        }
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
    runner_update_request(runner);
    if (runner->bundle && !runner->share.count) { /* Its executable knows nothing of this runner's ranges. */
        FreeAxes axes = job_free_axes(&runner->job);
        free_axes_check(&axes, runner->request);
    }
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
    CATCH(status, fill_prepared(runner, place, *request));
    if (status != STATUS_OK)
        drop(place);
    fail_again(status);
    runner->current = place;
    drop_oldest_plan(runner);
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

void runner_warm_up(clf_runner *runner) {
    if (runner->context->device->quirks->compiles_late && !runner->current->execution->has_run)
        execution_warm_up(runner->current->execution);
}

static void prepare_and_warm_up(clf_runner *runner, clf_progress_fn progress, void *user) {
    runner_prepare(runner, progress, user);
    runner_warm_up(runner);
}

void runner_prepare_one_token(clf_runner *runner, clf_progress_fn progress, void *user) {
    FreeAxes axes = job_free_axes(&runner->job);
    int count = axes.model->inputs.count, token_input = axes.caches.token_input,
        token_axis = axes.caches.token_axis;
    if (!axes.caches.count || token_axis == NO_AXIS || runner->inputs[token_input].shape.rank <= token_axis ||
        runner->inputs[token_input].shape.dims[token_axis] != UNKNOWN_DIM)
        return;
    const Dimension *declared = axis_declaration(&axes, token_input, token_axis);
    if (declared && declared->low > 1)
        return;
    Arena arena = {0};
    clf_tensor *bound = runner->inputs, *step = arena_copy(&arena, bound, (size_t)count * sizeof *bound);
    for (int port = 0; port < count; port++)
        for (int axis = 0; axis < step[port].shape.rank; axis++) {
            AxisRole role = axis_role(&axes, port, axis);
            if (role == ROLE_PAST || (role == ROLE_TOKENS && step[port].shape.dims[axis] == UNKNOWN_DIM))
                step[port].shape.dims[axis] = role == ROLE_PAST ? UNKNOWN_DIM : 1;
        }
    runner->inputs = step;
    Status status;
    CATCH(status, prepare_and_warm_up(runner, progress, user));
    runner->inputs = bound;
    arena_release(&arena);
    fail_again(status);
}

static Run begin(clf_runner *runner, bool advances) {
    runner_require_idle(runner);
    states_select(runner, !advances);
    runner_require_inputs(runner);
    runner_prepare(runner, NULL, NULL);
    for (int port = 0; port < runner->job.outputs.count; port++) {
        const Execution *execution = runner->current->execution;
        Tensor made = executable_output(execution->executable, execution->sizes, port);
        runner_check_output(runner, port, &made);
    }
    return (Run){runner->context->queue, runner->inputs, runner->outputs, .may_replay = true,
                 .states = states_begin(runner, advances)};
}

Run runner_begin(clf_runner *runner) {
    return begin(runner, false);
}

Run runner_begin_step(clf_runner *runner) {
    return begin(runner, true);
}
