/* The differential harness, in which a test is only a graph. tests/graphs/README.md says what a graph's
 * metadata may ask for. Whatever does not hold is a fail(). */
#ifndef TESTS_SUPPORT_DIFFERENTIAL_H
#define TESTS_SUPPORT_DIFFERENTIAL_H

#include "base/json_reader.h"
#include "runtime/runner/runner.h"

enum { MOST_EXTENTS = 8 };

/* A graph, with values for its inputs. */
typedef struct Sample {
    const Model *model;
    Json metadata; /* An object. */
    const Tensor *inputs;
    Json extents[MOST_EXTENTS]; /* For its free dimensions, in turn. `inputs` has the first. */
    int extent_count;
} Sample;

/* How to plan it. */
typedef struct Setting {
    const char *target; /* NULL for the device's own facts. */
    const char *level;
    const char *disabled; /* Rules, between commas; or NULL. */
    uint64_t tuning_seed; /* If not 0, it seeds the choices that tuning would make. */
} Setting;

extern const char *const level_names[3]; /* By FusionLevel. */

Sample sample_load(Arena *arena, const char *path);
Sample sample_parse(Arena *arena, const char *name, const char *json);

/* Seeded inputs in the metadata's ranges, with this extent wherever the model leaves one free. */
const Tensor *sample_inputs(Arena *arena, const Sample *sample, int64_t free_extent);

/* The same, with one of the sample's `extents`: a number for all free dimensions, or one for each name. */
const Tensor *sample_inputs_in_turn(Arena *arena, const Sample *sample, int turn);

/* Runs `test` as a cmocka test for each file in tests/graphs/, or for those with CLF_GRAPH in their names, or
 * for the one at that path. Returns the number that failed. */
int each_graph(const char *group, void (*test)(Arena *arena, const Sample *sample));

/* A graph that no one would have thought of, as JSON. */
const char *random_graph(Arena *arena, uint64_t seed);

/* The same with two free dimensions. At some of its extents the graph may be invalid. */
const char *random_free_graph(Arena *arena, uint64_t seed);

/* A few short branches that share nothing, so that they are packed, with extents that fill no whole tile. */
const char *random_branches(Arena *arena, uint64_t seed);

/* The environment variable as a number, if it is set. */
int64_t number_from_environment(const char *name, int64_t otherwise);

/* ---- With no device */

/* `device` may be NULL if the setting has a target. */
Job sample_job(Arena *arena, const Sample *sample, const Setting *setting, const DeviceFacts *device);

/* Plans and prints, and checks that no kernel passes a limit of the target's. */
const Planned *sample_plan(Arena *arena, const Sample *sample, const Setting *setting);

/* `feature` is a rule, a template, or one of a template's numbers, as in "PATCH=4". */
bool plan_uses(Arena *arena, const Plan *plan, const char *feature);

const Tensor *sample_reference(Arena *arena, const Sample *sample);

/* `label` starts the message. */
void sample_compare(const Sample *sample, const char *label, const Tensor *got, const Tensor *expected);

/* ---- On the device */

/* Opens the best device, or the one that CLF_DEVICE names, for as long as the process lives. Every buffer
 * then starts full of NaN, between guard zones. Oclgrind is
 * given the limits of CLF_TARGET, and any report of its fails the run. */
clf_context *watched_context(void);

/* Fails if a guard zone has been written, or if Oclgrind has reported anything since the last call. */
void check_for_damage(Arena *arena);

/* Before that, gives the driver's threads the 512 KB stacks of macOS. Those suit only kernels with one
 * work-item to a group: for a larger group, PoCL keeps every work-item's live values on the stack. */
void use_small_stacks(void);

/* The arena owns it. */
clf_runner *sample_runner(Arena *arena, const Sample *sample, const Setting *setting);

/* Runs on the sample's inputs, checks the guard zones, and gives a copy of the outputs. */
const Tensor *sample_run(Arena *arena, const Sample *sample, clf_runner *runner);

/* Compares one runner with the reference at each of the sample's extents, and requires a refusal where the
 * graph is invalid. */
void sample_check_where_valid(Arena *arena, const Sample *sample, const Setting *setting);

/* Compares the device with the reference at each of the levels, and each level with the first. A level
 * with the same launches as an earlier one is not run again. */
void sample_check(Arena *arena, const Sample *sample, Setting setting, const char *const *levels, int count);

#endif
