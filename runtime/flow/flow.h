/* A model that runs as a host program (fusion/cut/program.h). The caller's runner holds what is bound. Each
 * segment has a runner of its own, a member, which is bound to the buffers of variables. */
#ifndef RUNTIME_FLOW_FLOW_H
#define RUNTIME_FLOW_FLOW_H

#include "runtime/flow/pass.h"

/* Sets runner->flow if the model needs a host program, and cuts it again if that is out of date. */
void flow_update(clf_runner *runner);

/* Calls `action` after flow_update(); and again, as long as it fails because lowering has given up a
 * subgraph. A cancel from before this call is forgotten, and one during it holds for every attempt. */
void flow_attempt(clf_runner *runner, void (*action)(clf_runner *runner, void *user), void *user);

/* Goes through the program for the bound inputs. After it, and after a failure, nothing is in flight. */
void flow_pass(Flow *flow, Pass pass);

/* A rehearsal if all inputs have memory, and else a dry pass. */
void flow_prepare(Flow *flow, clf_progress_fn progress, void *user);

/* A count of 0 has plans of its own. Once a pass has met a count, this builds the plans of both kinds. */
void flow_prepare_other_counts(Flow *flow, clf_progress_fn progress, void *user);

/* A PASS_RUN. All but the first start with the function above. */
void flow_run(Flow *flow);

/* Visits the members that the latest pass ran. Returns false if another pass might run others. */
bool flow_revisit(Flow *flow, Pass pass);

/* A dry pass that only plans, and needs no device. NULL if the job is one plan. Where an assumed value leads
 * to an error, the pass ends there, and `stop` gets the message. The flow lives in the arena. */
Flow *flow_plan(Arena *arena, const Job *job, const Options *options, const Tensor *inputs, Pass pass,
                const char **stop);

/* An input or an output after a pass, with the names of its free axes. */
Tensor flow_port(Flow *flow, bool is_output, int port, const char **names);

const HostProgram *flow_program(const Flow *flow);

/* Each does nothing if `flow` is NULL. They are as states_bind(), states_fetch() and runner_forget(). */
void flow_bind(Flow *flow, int port);
void flow_fetch(Flow *flow, int port);
void flow_forget(Flow *flow, cl_mem buffer);

#endif
