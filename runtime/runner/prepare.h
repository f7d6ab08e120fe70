/* Choosing, making and dropping a runner's plans. */
#ifndef RUNTIME_RUNNER_PREPARE_H
#define RUNTIME_RUNNER_PREPARE_H

#include "runtime/runner/runner.h"

/* Plans for the bound inputs: sets `planned` and `batch_axes`, which live in `arena`. */
void runner_plan(clf_runner *runner, Arena *arena, Prepared *prepared);

/* The prepared plan that serves the bound inputs, sized for them; or NULL. */
Prepared *runner_find_plan(clf_runner *runner);

/* Makes runner->current the plan for the bound inputs. */
void runner_prepare(clf_runner *runner, clf_progress_fn progress, void *user);

/* Has the driver make the current plan's machine code, if it would otherwise wait for the first run. */
void runner_warm_up(clf_runner *runner);

/* If nothing binds the number of new tokens, also prepares and warms up the plan for one token on a cache. */
void runner_prepare_one_token(clf_runner *runner, clf_progress_fn progress, void *user);

/* Prepares, checks that all memory is there, and describes a run on the context's queue. The run leaves the
 * state as it is. */
Run runner_begin(clf_runner *runner);

/* The same for a run that makes the next state; states_commit() must follow its success. */
Run runner_begin_step(clf_runner *runner);

/* Takes the choices in the tuning file, and drops the plans that were made without them. */
void runner_read_tuning(clf_runner *runner);

#endif
