/* What planning starts from, and what it gives. */
#ifndef RUNTIME_EXEC_JOB_H
#define RUNTIME_EXEC_JOB_H

#include "fusion/lower/lower.h"
#include "fusion/plan.h"
#include "runtime/device/options.h"
#include "runtime/exec/free_axes.h"

/* What stays the same from one shape to the next. */
typedef struct Job {
    const Model *model;
    ValueList outputs;
    bool *needed; /* For each Value. */
    PlanOptions options;
    const Options *log; /* Only its log callback is set. */
    bool *warned; /* For each Value: the log has been told that its declared shape is wrong. One more entry
                     says that it has been told of narrowed doubles. */
    Dimensions dimensions;
    bool pins_undeclared; /* As in FreeAxes. */
    bool
        is_bundled_program; /* `dimensions` then only check inputs, as its binaries were made without them. */
    Caches caches;
    Table *hosted; /* As in a LowerRequest. */
    Hints hints;   /* The model's, and then those of the options. */
} Job;

static inline FreeAxes job_free_axes(const Job *job) {
    return (FreeAxes){job->model, job->needed, job->dimensions, job->pins_undeclared, job->caches};
}

typedef struct Planned {
    const Job *job;
    /* The request that it was planned for: one for each of the model's inputs. `data` is kept only where it
     * shapes the graph. */
    const Tensor *inputs;
    Lowered lowered;
    const Plan *plan;
    const struct Executable *executable;
    Symbols *symbols; /* NULL if every extent is fixed. */
} Planned;

#endif
