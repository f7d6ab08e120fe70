/* The rows of `bench --json`, from this run or from files: compared, and shown. */
#ifndef TOOLS_CLI_BENCH_RESULTS_H
#define TOOLS_CLI_BENCH_RESULTS_H

#include "tools/cli/bench/samples.h"
#include "tools/cli/reports.h"

typedef struct Result {
    Json row;
    const char *source; /* Where it came from, for messages. */
    const char *model, *fusion, *gemm, *device, *host;
    int64_t batch;
    const char *error; /* If it is not NULL, the row has no times. */
    Statistics times;
    const struct Result *baseline;
} Result;

typedef ARRAY(Result) Results;

/* Each adds a report's rows. */
void results_add(Arena *arena, Results *results, const char *source, Json report);
void results_add_file(Arena *arena, Results *results, const char *path);

/* Fails if one model's rows from different sources timed unlike work. */
void results_require_alike(Arena *arena, const Results *results);

/* Gives each row its twin among `old`, if it has one. Fails on unlike work, or if no row has. */
void results_pair(Arena *arena, const Results *results, const Results *old);

bool has_regressed(const Result *result);

/* A report of them all, with what results_pair() found. */
const char *results_json(Arena *arena, const Results *results);

void print_results(Arena *arena, const Results *results);
void print_csv(Arena *arena, const Results *results);

/* Each row's kernels on a timeline, in the Trace Event Format that Perfetto reads. */
const char *results_trace(Arena *arena, const Results *results);

#endif
