/* A model on a context: what is bound to it, and its plans for the shapes seen lately. */
#ifndef RUNTIME_RUNNER_H
#define RUNTIME_RUNNER_H

#include "runtime/batch_cut.h"
#include "runtime/bundle.h"
#include "runtime/execution.h"

enum { MAX_PLANS = 32 };

/* A plan for one set of input shapes, ready to run. */
typedef struct Prepared {
    Arena arena;
    const Planned *planned; /* For a bundle's script, it has only the inputs until runner_recall_plan(). */
    Execution *execution;   /* NULL while the place is free. */
    bool is_bundled;        /* It runs the bundle's own script. */
    Share share;
    const int *batch_axes; /* Of the outputs, if it has a share. */
    int input_count;       /* The model's, when it was planned. Overriding a constant adds one. */
    uint64_t last_used;
} Prepared;

struct clf_runner {
    Shared shared;
    clf_context *context;
    Options options;
    Job job;
    Variation variation;
    const Bundle *bundle; /* Or NULL. */
    Model *own_model;     /* Once a constant is overridden, the copy that is the job's model. */

    clf_tensor *inputs;  /* For each of the model's; at first its declared shape, without memory. */
    clf_tensor *outputs; /* For each of the job's: the caller's, or one without memory. */
    clf_tensor *results; /* What clf_runner_output() hands out. */
    Arena *fed_back;     /* For each input: a copy of the result that it was last bound to. */

    Table input_ports, output_ports; /* By name, into the lists of Values. */

    Prepared plans[MAX_PLANS + 1];
    Prepared *current;
    uint64_t clock;

    struct Split *split; /* On several devices, its members do the work. */

    /* For such a member: whose it is, its rows (all zero for all of them), and their axis in each input. */
    clf_runner *whole;
    Share share;
    const int *batch_axes;

    bool is_running, has_results;
    cl_event in_flight;      /* The end of the run, on one device. */
    Arena *scratch, *report; /* Emptied at each use. */
};

/* A runner on the context's first device, whatever its peers. */
clf_runner *runner_create_alone(clf_context *context, clf_model *model, const clf_options *options);

/* Makes an overridable constant the last input of this runner's model, bound to its own value. */
void runner_override(clf_runner *runner, int value);

/* Plans for the bound inputs: sets `planned` and `batch_axes`, which live in `arena`. */
void runner_plan(clf_runner *runner, Arena *arena, Prepared *prepared);

/* The first needed input that is not bound as in `planned`, which is as a Planned's; or -1. */
int runner_differing_input(clf_runner *runner, const Tensor *planned);

/* The prepared plan for the bound inputs, or NULL. */
Prepared *runner_find_plan(clf_runner *runner);

/* Makes runner->current the plan for the bound inputs. */
void runner_prepare(clf_runner *runner, clf_progress_fn progress, void *user);

/* Prepares, checks that all memory is there, and describes a run on the context's queue. */
Run runner_begin(clf_runner *runner);

/* Fails if the caller's memory for an output does not suit what a run makes. */
void runner_check_output(clf_runner *runner, int port, const Tensor *made);

/* The bound inputs, dense, with data where it is on the host. */
const Tensor *runner_input_tensors(clf_runner *runner, Arena *arena);

/* Takes the choices in the tuning file, and drops the plans that were made without them. */
void runner_read_tuning(clf_runner *runner);

/* Fails if a run has been started and not waited for. */
void runner_require_idle(const clf_runner *runner);

/* ---- runner_bundle.c */

/* Whether there is a bundle, and it was made for these inputs, options and limits. */
bool runner_suits_bundle(clf_runner *runner);

/* Fills an empty place with the bundle's script. False, with a warning, if a new plan must serve instead. */
bool runner_load_bundle(clf_runner *runner, Prepared *prepared, const ExecutionRequest *request);

/* Gives `prepared` its whole plan, which only reports need. False if it runs a bundle's script that this
 * version of clfuse does not arrive at. */
bool runner_recall_plan(clf_runner *runner, Prepared *prepared);

#endif
