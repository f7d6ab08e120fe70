/* A runner's state: the outputs that stay on the device, as the next values of inputs.
 *
 * The runner's `inputs` have each state's shape, and the caller's memory only from when that is bound until a
 * run has succeeded. A state has room to grow on the device, and is stored as fusion/fuse/state.h says. Each
 * function does nothing for a runner without state. */
#ifndef RUNTIME_RUNNER_STATE_H
#define RUNTIME_RUNNER_STATE_H

#include "runtime/runner/runner.h"

/* Every state starts as zeros, and empty if it grows. */
void states_create(clf_runner *runner);

/* Notes that an input has been bound, whether or not it is state. */
void states_bind(clf_runner *runner, int port);

/* Sets the shapes of the state inputs. A report is about the latest run until another input is bound, since
 * the inputs of that run need not suit the state that it has left. */
void states_select(clf_runner *runner, bool for_report);

/* Readies the device's memory for the current plan. Unless the run `advances`, it cannot change the state. */
const StateMemory *states_begin(clf_runner *runner, bool advances);

/* After a run that advances has succeeded. It also fills the memory that is bound to state outputs. */
void states_commit(clf_runner *runner);

/* Fills the result of a state output, unless it is filled already. */
void states_fetch(clf_runner *runner, int port);

/* Binds each state input to a host copy of its value, and leaves the runner without state, for a host program
 * to keep it from then on. */
void states_give_up(clf_runner *runner);

/* Reads a buffer that is laid out as this state, into a host tensor of its shape. */
void state_read(clf_runner *runner, int state, cl_mem buffer, const clf_tensor *tensor);

#endif
