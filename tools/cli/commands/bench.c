#include <stdio.h>
#include <stdlib.h>

#include "tools/cli/command.h"
#include "tools/cli/library.h"
#include "tools/cli/reports.h"
#include "tools/cli/terminal.h"

static int compare_reals(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static Exit bench(Arena *arena, const Arguments *arguments) {
    int runs = option_count(arguments, OPT_RUNS, 20);
    clf_options *options = open_options(arena, arguments);
    Workload workload = workload_load(arena, arguments, (WorkloadRules){0});
    clf_runner *runner = open_runner(arena, open_context(arena, options), &workload, options);
    prepare_runner(runner, workload.model->name);
    double *samples = NEW_N(arena, double, runs);
    for (int i = -3; i < runs; i++) {
        double start = clock_seconds();
        must(clf_runner_run(runner));
        samples[i < 0 ? 0 : i] = 1e3 * (clock_seconds() - start);
    }
    progress_clear();
    qsort(samples, (size_t)runs, sizeof *samples, compare_reals);
    Json plan = runner_report(arena, runner, "plan");
    JsonWriter out = open_report(arena);
    json_open_array(&out, "results", JSON_LINES);
    json_open_object(&out, NULL, JSON_ONE_LINE);
    json_put_string(&out, "model", workload.model->name);
    json_put_string(&out, "fusion", string_at(plan, "fusion"));
    json_put_real(&out, "median_ms", samples[runs / 2]);
    json_put_integer(&out, "launches", integer_at(plan, "launches"));
    json_close_object(&out);
    json_close_array(&out);
    fputs(close_report(&out), stdout);
    return EXIT_DONE;
}

const Command bench_command = {
    .name = "bench",
    .usage = "MODEL [OPTION...]",
    .summary = "time a model",
    .details = "Times a model, from host inputs to host outputs.",
    .operands = ONE_MODEL,
    .options = MODEL_OPTIONS | TAKES(RUNS),
    .execute = bench,
};
