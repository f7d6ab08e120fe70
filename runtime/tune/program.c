#include "runtime/tune/program.h"

#include <math.h>

#include "runtime/report/program.h"
#include "runtime/runner/prepare.h"

typedef struct Tuning {
    Parts parts;
    double seconds;
    clf_progress_fn progress;
    void *user;
    double *weights, total; /* For each segment. */
    int segments;
    double spent; /* The seconds that were given to those before the present one. */
    const char *summary;
} Tuning;

static int32_t show_progress(void *user, const char *activity, int32_t done, int32_t total) {
    const Tuning *tuning = user;
    (void)total;
    return tuning->progress &&
           tuning->progress(tuning->user, activity, done + (int32_t)fmin(1e3 * tuning->spent, 1e9),
                            (int32_t)fmin(1e3 * tuning->seconds, INT32_MAX));
}

static void weigh(void *user, const Visit *visit) {
    Tuning *tuning = user;
    double began = clock_seconds();
    Run run = runner_begin(visit->runner);
    if (!visit->runner->current->execution->has_run) { /* A driver may compile at the first launch. */
        execution_run(visit->runner->current->execution, &run);
        began = clock_seconds();
    }
    execution_run(visit->runner->current->execution, &run);
    double seconds = clock_seconds() - began + 1e-9;
    tuning->weights[visit->segment->index] += seconds;
    tuning->total += seconds;
}

static void tune_segment(void *user, const Visit *visit) {
    const double least_share = 0.02;
    Tuning *tuning = user;
    double share = tuning->weights[visit->segment->index] / tuning->total;
    if (visit->calls || share < fmin(least_share, 0.5 / tuning->segments))
        return;
    Arena *scratch = arena_child(tuning->parts.arena);
    parts_put(&tuning->parts, visit,
              tune_runner(visit->runner, scratch, share * tuning->seconds, show_progress, tuning));
    tuning->spent += share * tuning->seconds;
    arena_release(scratch);
}

static void tune_once(clf_runner *runner, void *user) {
    Tuning *tuning = user;
    Arena *arena = tuning->parts.arena;
    if (!runner->flow) {
        tuning->summary = tune_runner(runner, arena, tuning->seconds, tuning->progress, tuning->user);
        return;
    }
    require_tunable(runner, arena, tuning->seconds);
    tuning->segments = flow_program(runner->flow)->segments.count;
    tuning->weights = NEW_N(arena, double, tuning->segments);
    tuning->total = 0;
    tuning->parts.items.count = 0;
    flow_pass(runner->flow, (Pass){PASS_REHEARSAL, weigh, NULL, tuning});
    flow_pass(runner->flow, (Pass){PASS_REHEARSAL, tune_segment, NULL, tuning});
    runner_read_tuning(runner);
    arena_release(runner->report);
    tuning->summary = arena_string(runner->report, parts_join(&tuning->parts));
}

const char *tune_any(clf_runner *runner, Arena *arena, double seconds, clf_progress_fn progress, void *user) {
    Tuning tuning = {{arena}, seconds, progress, user};
    flow_attempt(runner, tune_once, &tuning);
    return tuning.summary;
}
