/* The reports of a model that runs as a host program: those of its segments, joined. */
#ifndef RUNTIME_REPORT_PROGRAM_H
#define RUNTIME_REPORT_PROGRAM_H

#include "base/json_reader.h"
#include "runtime/flow/flow.h"

/* The report of each segment that has one, by index. */
typedef struct Parts {
    Arena *arena;
    ARRAY(struct Part) items;
} Parts;

/* Sets or replaces a segment's report. */
void parts_put(Parts *parts, const Visit *visit, const char *json);

/* Counts and times are summed, and lists are joined, with the kernels numbered through. */
const char *parts_join(const Parts *parts);

/* The plan of any model, with no device. The rest is as for report_for_job(). */
const char *report_for_target(Arena *arena, const Model *model, const Bundle *bundle, const Options *options,
                              const DeviceFacts *facts, const Tensor *inputs, bool with_source);

/* For a runner that has a flow. */
const char *report_program_plan(Arena *arena, clf_runner *runner, bool with_source);
const char *report_program_profile(Arena *arena, clf_runner *runner);
const char *report_program_verify(Arena *arena, clf_runner *runner);

#endif
