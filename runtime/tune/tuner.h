/* The search behind clf_runner_tune(). Compiling costs far more than running, so each trial tests many
 * candidates at once, in different kernels, and each is judged by its own region of the plan. */
#ifndef RUNTIME_TUNE_TUNER_H
#define RUNTIME_TUNE_TUNER_H

#include "base/arena.h"
#include "runtime/include/clfuse.h"

/* Gives the summary as JSON, which the runner owns. However tuning ends, the runner goes on with what is then
 * in the tuning file. */
const char *tune_runner(clf_runner *runner, Arena *arena, double seconds, clf_progress_fn progress,
                        void *user);

/* Fails unless the runner can be tuned for so long. */
void require_tunable(const clf_runner *runner, Arena *scratch, double seconds);

#endif
