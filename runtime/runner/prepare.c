#include "runtime/runner/prepare.h"

#include <string.h>

#include "runtime/exec/tuning_file.h"
#include "runtime/runner/bundled.h"

/* Of buffers that idle plans may hold between them, weights aside. */
#define IDLE_PLAN_BYTES ((int64_t)256 << 20)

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
            const Executable *executable = plan->execution->executable;
            bytes += executable_bytes(executable, MEMORY_SCRATCH) +
                     2 * executable_bytes(executable, MEMORY_OUTPUT) +
                     executable_bytes(executable, MEMORY_INPUT);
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

static void fill_prepared(clf_runner *runner, Prepared *prepared, ExecutionRequest request) {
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
        request.executable = executable_from_plan(&prepared->arena, prepared->planned, &runner->variation);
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
    CATCH(status, fill_prepared(runner, place, *request));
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

Run runner_begin(clf_runner *runner) {
    runner_require_idle(runner);
    runner_require_inputs(runner);
    runner_prepare(runner, NULL, NULL);
    for (int port = 0; port < runner->job.outputs.count; port++)
        runner_check_output(runner, port, &runner->current->execution->executable->outputs.items[port]);
    return (Run){runner->context->queue, runner->inputs, runner->outputs};
}
