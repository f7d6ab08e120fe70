/* A model with the inputs and outputs that the command line asks for. */
#ifndef TOOLS_CLI_WORKLOAD_H
#define TOOLS_CLI_WORKLOAD_H

#include "graph_json/model.h"
#include "runtime/device/options.h"
#include "runtime/exec/free_axes.h"
#include "tools/cli/arguments.h"

typedef struct Workload {
    clf_model *handle;
    const Model *model; /* The handle's; or a copy, in which the constants that -i overrides are inputs. */
    Tensor *inputs;     /* One for each of the model's. One of a type that clfuse lacks is all zero. */
    Strings outputs;    /* Their names, each once. */
    ValueList output_values; /* As the runner numbers them. */
    Strings dimensions;      /* Values for the option "dim". */
    FreeAxes axes;           /* With the model's caches. */
} Workload;

typedef struct WorkloadRules {
    bool needs_files; /* An input that the outputs depend on may not be random. */
    bool among_many;  /* An -i or --dim that fits nothing is meant for another model. */
    bool only_plans;  /* A large input with no file gets a shape, and no data. */
    bool keeps_free;  /* A dimension that neither a file nor --dim fixes stays free. */
    bool generates;   /* What --dim says of a language model's lengths holds only for the first run. */
    int64_t batch;    /* If not 0, the extent of every first axis that is not fixed. */
} WorkloadRules;

/* Inputs with no file are random, and the same every time. A dimension that --dim gives a range stays free,
 * and takes its typical value. Any other is pinned, at 1 if nothing binds it, unless the rules keep it free.
 * The lengths of a model with a cache stay free, and take typical values that suit each other. */
Workload workload_create(Arena *arena, const Arguments *arguments, clf_model *model, WorkloadRules rules);

/* For the model that is the first operand. */
Workload workload_load(Arena *arena, const Arguments *arguments, WorkloadRules rules);

/* A runner with the workload's inputs bound. */
clf_runner *open_runner(Arena *arena, clf_context *context, const Workload *workload,
                        const clf_options *options);

void bind_inputs(clf_runner *runner, const Workload *workload);

/* Whether the model takes some new tokens, and a cache that grows by them. */
bool is_language_model(const Workload *workload);

/* A tensor of ones. */
Tensor full_mask(Arena *arena, DType dtype, const Shape *shape);

/* A copy of the options, with the workload's dimensions. */
Options workload_options(Arena *arena, const Workload *workload, const clf_options *options);

/* The extent of the first of the inputs' first axes that the model leaves open; 1 if it leaves none. */
int64_t workload_batch(const Workload *workload);

const Value *input_value(const Model *model, int input);

/* The place in `names` of the NAME in "NAME=VALUE", or -1; sets `value`. Either part may hold a '='. */
int match_assignment(const Strings *names, const char *assignment, const char **value);

/* As that, but it fails rather than give -1; and if there is only one name, "VALUE" alone will do. `what` is
 * "input" or "output". */
int find_assigned(Arena *arena, const Model *model, const char *what, const Strings *names,
                  const char *assignment, const char **value);

#endif
