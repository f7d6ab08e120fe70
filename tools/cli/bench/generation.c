#include "tools/cli/bench/generation.h"

#include "runtime/exec/tensor.h"
#include "tools/cli/bench/samples.h"
#include "tools/cli/library.h"
#include "tools/cli/reports.h"

enum { WARM_UP_TOKENS = 2, TIMED_TOKENS = 32 };

void keep_caches(Arena *arena, const Workload *workload, clf_options *options) {
    const Caches *caches = &workload->axes.caches;
    for (const Cache *cache = caches->items; cache < caches->items + caches->count; cache++)
        must(clf_options_set(
            options, "state",
            arena_format(arena, "%s=%s",
                         workload->model->values.items[workload->output_values.items[cache->output]].name,
                         input_value(workload->model, cache->input)->name)));
}

/* The token is the prompt's first again, since its value does not change the time. */
static void bind_token(Arena *arena, const Workload *workload, clf_runner *runner, int generated) {
    for (int port = 0; port < workload->model->inputs.count; port++) {
        Tensor input = workload->inputs[port];
        bool changes = false, grows = false;
        for (int axis = 0; axis < input.shape.rank; axis++) {
            AxisRole role = axis_role(&workload->axes, port, axis);
            if (!axis_is_free(input_value(workload->model, port)->declared, axis) ||
                (role != ROLE_TOKENS && role != ROLE_TOTAL))
                continue;
            input.shape.dims[axis] = role == ROLE_TOKENS ? 1 : input.shape.dims[axis] + generated;
            changes = true;
            grows |= role == ROLE_TOTAL;
        }
        input = grows ? full_mask(arena, input.dtype, &input.shape) : input;
        clf_tensor tensor = dense_tensor(input.dtype, &input.shape, (void *)input.data);
        if (changes)
            must(clf_runner_set_input(runner, input_value(workload->model, port)->name, &tensor));
    }
}

Generation time_generation(Arena *arena, const Workload *workload, clf_runner *runner) {
    const Caches *caches = &workload->axes.caches;
    Samples times = {0};
    bind_inputs(runner, workload);
    must(clf_runner_run(runner));
    for (int generated = 1; generated <= WARM_UP_TOKENS + TIMED_TOKENS; generated++) {
        bind_token(arena, workload, runner, generated);
        double began = clock_seconds();
        must(clf_runner_run(runner));
        if (generated > WARM_UP_TOKENS)
            PUSH(arena, times, 1e3 * (clock_seconds() - began));
    }
    Json plan = runner_report(arena, runner, "plan");
    bind_inputs(runner, workload);
    return (Generation){workload->inputs[caches->token_input].shape.dims[caches->token_axis],
                        statistics_of(arena, times).median, (int64_t)real_at(plan, "launches"),
                        (int64_t)real_at(plan, "bytes")};
}
