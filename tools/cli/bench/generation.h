/* Timing a language model token by token. */
#ifndef TOOLS_CLI_BENCH_GENERATION_H
#define TOOLS_CLI_BENCH_GENERATION_H

#include "tools/cli/workload.h"

typedef struct Generation {
    int64_t prompt_tokens;   /* In each sequence of the workload's own run; 0 if nothing was generated. */
    double token_ms;         /* The median. */
    int64_t launches, bytes; /* Of the last token. */
} Generation;

/* Adds each of the model's caches to the option "state". */
void keep_caches(Arena *arena, const Workload *workload, clf_options *options);

/* Runs the workload, and then single tokens on the cache that it leaves. The workload is bound again after.
 */
Generation time_generation(Arena *arena, const Workload *workload, clf_runner *runner);

#endif
