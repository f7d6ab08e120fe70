/* From a model, options and input shapes to a plan. Needs no device. */
#ifndef RUNTIME_EXEC_PLANNING_H
#define RUNTIME_EXEC_PLANNING_H

#include "fusion/lower/lower.h"
#include "fusion/plan.h"
#include "runtime/device/options.h"
#include "runtime/exec/free_axes.h"

typedef ARRAY(int) ValueList;

/* The Values with these names, between commas; for NULL, the model's own outputs. */
ValueList chosen_outputs(Arena *arena, const Model *model, const char *names);

/* What stays the same from one shape to the next. */
typedef struct Job {
    const Model *model;
    ValueList outputs;
    bool *needed; /* For each Value. */
    PlanOptions options;
    const Options *log; /* Only its log callback is set. */
    bool *warned;       /* For each Value: the log has been told that its declared shape is wrong. */
    Dimensions dimensions;
    bool pins_undeclared; /* As in FreeAxes. */
} Job;

/* Refuses whatever is unsupported whatever the shapes. */
Job job_create(Arena *arena, const Model *model, const Options *options, const DeviceFacts *facts);

static inline FreeAxes job_free_axes(const Job *job) {
    return (FreeAxes){job->model, job->needed, job->dimensions, job->pins_undeclared};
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

/* Fails unless each needed input is as the model and the user declare it, and named dimensions agree unless
 * they are hints. */
void job_check_inputs(Arena *scratch, const Job *job, const Tensor *inputs);

/* Lowers, plans and prints, for every request that meets the same guards as this one. An extent that is
 * UNKNOWN_DIM takes its typical value. */
const Planned *job_plan(Arena *arena, const Job *job, const Tensor *inputs);

/* Makes extent_now() answer for a request that the plan serves. */
void planned_bind(Arena *scratch, const Planned *planned, const Tensor *inputs);

/* The two halves of planning with every extent fixed, for a caller that changes the graph in between. */
Planned *job_lower(Arena *arena, const Job *job, const Tensor *inputs);
const Planned *job_plan_lowered(Arena *arena, Planned *planned);

#endif
