/* Tuning a model that may run as a host program. */
#ifndef RUNTIME_TUNE_PROGRAM_H
#define RUNTIME_TUNE_PROGRAM_H

#include "runtime/tune/tuner.h"

/* As tune_runner(). The segments of a host program share the time in proportion to their own. */
const char *tune_any(clf_runner *runner, Arena *arena, double seconds, clf_progress_fn progress, void *user);

#endif
