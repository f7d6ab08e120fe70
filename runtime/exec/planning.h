/* From a model, options and input shapes to a plan. Needs no device. */
#ifndef RUNTIME_EXEC_PLANNING_H
#define RUNTIME_EXEC_PLANNING_H

#include "fusion/lower/lower.h"
#include "fusion/plan.h"
#include "runtime/device/options.h"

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
} Job;

/* Refuses whatever is unsupported whatever the shapes. */
Job job_create(Arena *arena, const Model *model, const Options *options, const DeviceFacts *facts);

typedef struct Planned {
    const Job *job;
    const Tensor *inputs; /* One for each of the model's; `data` is kept only where it shapes the graph. */
    Lowered lowered;
    const Plan *plan;
} Planned;

/* Fails unless each needed input is as the model declares it, and named dimensions agree unless
 * they are hints. */
void job_check_inputs(Arena *scratch, const Job *job, const Tensor *inputs);

const Planned *job_plan(Arena *arena, const Job *job, const Tensor *inputs);

/* Its two halves, for a caller that changes the graph in between. */
Planned *job_lower(Arena *arena, const Job *job, const Tensor *inputs);
const Planned *job_plan_lowered(Arena *arena, Planned *planned);

#endif
