/* A runner on several devices. It holds what the caller has bound; each device has a runner of its own, a
 * member, that is bound to some rows of that. */
#ifndef RUNTIME_MULTI_SPLIT_H
#define RUNTIME_MULTI_SPLIT_H

#include "runtime/runner/runner.h"

typedef struct Split Split;

/* Lives in the runner's arena. Fails unless an input has a named dimension to split. */
Split *split_create(clf_runner *runner, clf_model *model);

/* Binds the members to their rows, and gives the first that has any. */
clf_runner *split_deal(Split *split);

void split_prepare(Split *split, clf_progress_fn progress, void *user);

/* As runner_warm_up(), after split_prepare(). */
void split_warm_up(Split *split);

/* After a failure of either, nothing is left in flight. The second fills the runner's `results`. */
void split_start(Split *split);
void split_wait(Split *split);

/* Times the devices. Tests swap it. */
extern double (*split_clock)(void);

/* The report "shares", for any runner. */
const char *report_shares(Arena *arena, clf_runner *runner);

#endif
