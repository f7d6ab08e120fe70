/* The plan, and the reasons for it, as JSON: what clf_runner_report() gives for "plan" and "source". */
#ifndef RUNTIME_REPORT_PLAN_H
#define RUNTIME_REPORT_PLAN_H

#include "runtime/bundle/bundle.h"

/* Plans with no device. `inputs` has a tensor for each of the model's; data is read only if it decides a
 * shape. `bundle` is the one that the model is from, or NULL; its own kernels are described if it was made
 * for these options, target kind of target and inputs. */
const char *report_for_job(Arena *arena, const Job *job, const Bundle *bundle, const Options *options,
                           const Tensor *inputs, bool with_source);

/* For the request that it was planned for. `note` may be NULL. */
const char *report_planned(Arena *arena, const Planned *planned, const char *note, bool with_source);

const char *report_plan(Arena *arena, clf_runner *runner, bool with_source);

#endif
