/* From a model, options and input shapes to a plan. Needs no device. */
#ifndef RUNTIME_EXEC_PLANNING_H
#define RUNTIME_EXEC_PLANNING_H

#include "runtime/exec/executable.h"

/* The Values with these names, between commas; for NULL, the model's own outputs. */
ValueList chosen_outputs(Arena *arena, const Model *model, const char *names);

/* Refuses whatever is unsupported whatever the shapes. */
Job job_create(Arena *arena, const Model *model, const Options *options, const DeviceFacts *facts);

/* Some exporters leave a cache's head size free, though the operators allow only one. This finds it by
 * lowering, and declares it as the typical value. */
void find_head_sizes(Arena *arena, FreeAxes *axes, ValueList outputs);

/* For a bundle, whose one executable must serve one token as well as many. */
void job_serve_whole_ranges(Job *job);

/* Fails unless each needed input is as the model and the user declare it, and named dimensions agree unless
 * they are loose. */
void job_check_inputs(Arena *scratch, const Job *job, const Tensor *inputs);

/* Lowers, plans and prints, for every request that meets the same guards as this one. An extent that is
 * UNKNOWN_DIM takes its typical value. */
const Planned *job_plan(Arena *arena, const Job *job, const Tensor *inputs);

/* Runs the task; and again, as long as it fails because lowering has left another subgraph to the host. */
void job_attempt(const Job *job, Closure task);

/* Makes extent_now() answer for a request that the plan serves. */
void planned_bind(Arena *scratch, const Planned *planned, const Tensor *inputs);

/* The two halves of planning with every extent fixed, for a caller that changes the graph in between. */
Planned *job_lower(Arena *arena, const Job *job, const Tensor *inputs);
const Planned *job_plan_lowered(Arena *arena, Planned *planned);

#endif
