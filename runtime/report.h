/* The plan as JSON: what clf_runner_report() gives for "plan" and "source". docs/c-api.md has the format. */
#ifndef RUNTIME_REPORT_H
#define RUNTIME_REPORT_H

#include "fusion/target/device_facts.h"
#include "graph_json/model.h"
#include "runtime/options.h"

struct Bundle;

/* Of every report, the command's too. Saved ones of this version or an earlier one must be read. */
enum { REPORT_VERSION = 1 };

/* Plans with no device. `inputs` has a tensor for each of the model's; data is read only if it decides a
 * shape. `bundle` is the one that the model is from, or NULL; its own kernels are described if it was made
 * for these options, family of target and inputs. */
const char *report_for_target(Arena *arena, const Model *model, const struct Bundle *bundle,
                              const Options *options, const DeviceFacts *facts, const Tensor *inputs,
                              bool with_source);

const char *report_plan(Arena *arena, clf_runner *runner, bool with_source);

/* Runs once, and gives each command's time. */
const char *report_profile(Arena *arena, clf_runner *runner);

/* Runs launch by launch, and compares each kernel with the evaluator. */
const char *report_verify(Arena *arena, clf_runner *runner);

#endif
