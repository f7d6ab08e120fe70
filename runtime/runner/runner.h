/* A model on a context: what is bound to it, and its plans. */
#ifndef RUNTIME_RUNNER_RUNNER_H
#define RUNTIME_RUNNER_RUNNER_H

#include "base/shared.h"
#include "runtime/bundle/bundle.h"
#include "runtime/exec/planning.h"
#include "runtime/exec/run.h"
#include "runtime/runner/batch_cut.h"

enum { MAX_PLANS = 32 };

/* A plan that is ready to run, for all the requests that meet its guards. */
typedef struct Prepared {
    Arena arena;
    const Planned
        *planned;         /* For a bundle's executable, it has only the inputs until runner_recall_plan(). */
    Execution *execution; /* NULL while the place is free. */
    bool is_bundled;      /* It runs the bundle's own executable. */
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
    Workspace *workspace;         /* Its plans share it. */
    const Bundle *bundle;         /* Or NULL. */
    const Bundle *program_bundle; /* In its place, that of a host program, which the members have too. */
    bool has_missed_binary;       /* It has warned that some segment is compiled despite that bundle. */
    Model *own_model;             /* Once a constant is overridden, the copy that is the job's model. */
    const Model *loaded;          /* The model as it was loaded, with every default. */

    clf_tensor *inputs;  /* For each of the model's; at first its declared shape, without memory. */
    Tensor *request;     /* Their dtypes and shapes, as runner_update_request() left them. */
    clf_tensor *outputs; /* For each of the job's: the caller's, or one without memory. */
    clf_tensor *results; /* What clf_runner_output() hands out. */
    Arena *fed_back;     /* For each input: a copy of the result that it was last bound to. */

    Table input_ports, output_ports; /* By name, into the lists of Values. */

    struct States *states; /* NULL without the option "state". */

    Prepared plans[MAX_PLANS + 1];
    Prepared *current;
    uint64_t clock;

    struct Split *split; /* On several devices, its members do the work. */

    struct Flow *flow;   /* If the model runs as a host program. */
    size_t flow_version; /* Of the job, when that was last asked. */
    bool is_segment; /* It is a member of the flow of `whole`, and inputs that give only a shape lack memory.
                      */
    bool is_cancelled; /* Under `shared.lock`. */

    /* For such a member: whose it is, its rows (all zero for all of them), and their axis in each input. */
    clf_runner *whole;
    Share share;
    const int *batch_axes;

    bool is_running, has_results;
    cl_event in_flight;      /* The end of the run, on one device. */
    Arena *scratch, *report; /* Emptied at each use. */
};

/* Makes an overridable constant the last input of this runner's model, bound to its own value. */
void runner_override(clf_runner *runner, int value);

/* Fills `request`. An axis that nothing binds takes its typical value. It allocates nothing. */
void runner_update_request(clf_runner *runner);

/* As executable_differing_input() for the request, but it also compares the values that `planned` has. */
int runner_differing_input(clf_runner *runner, const Executable *executable, const Tensor *planned);

/* Fails if the caller's memory for an output does not suit what a run makes. */
void runner_check_output(clf_runner *runner, int port, const Tensor *made);

/* The bound inputs, dense, with data where it is on the host. An axis that nothing binds is UNKNOWN_DIM. */
const Tensor *runner_input_tensors(clf_runner *runner, Arena *arena);

/* A needed input that has no memory, or -1. The second fails if there is one. */
int runner_missing_input(const clf_runner *runner);
void runner_require_inputs(const clf_runner *runner);

/* As execution_forget(), for all its plans. */
void runner_forget(clf_runner *runner, cl_mem buffer);

/* For any thread. */
void runner_set_cancelled(clf_runner *runner, bool is_cancelled);
bool runner_is_cancelled(clf_runner *runner);

/* Forgets the run in flight, which must have finished. */
void runner_end_flight(clf_runner *runner);

/* What an input is until it is bound: its default, or else its first shape without memory. */
clf_tensor runner_unbound_input(const clf_runner *runner, int port);

/* Fails if a run has been started and not waited for. */
void runner_require_idle(const clf_runner *runner);

#endif
