/* Running a bundle as it was planned, and deciding when it cannot be. */
#ifndef RUNTIME_RUNNER_BUNDLED_H
#define RUNTIME_RUNNER_BUNDLED_H

#include "runtime/runner/runner.h"

/* Whether there is a bundle, and it was made for these inputs, options and limits. */
bool runner_suits_bundle(clf_runner *runner);

/* Fills an empty place with the bundle's executable. False, with a warning, if a new plan must serve instead.
 */
bool runner_load_bundle(clf_runner *runner, Prepared *prepared, const ExecutionRequest *request);

/* Gives `prepared` its whole plan, which only reports need. False if it runs a bundle's executable that this
 * version of clfuse does not arrive at. */
bool runner_recall_plan(clf_runner *runner, Prepared *prepared);

/* For a segment that has been planned: makes its execution from the binary in the bundle of its host program.
 * Returns false if its kernels must be compiled. */
bool runner_load_segment(clf_runner *runner, Prepared *prepared, ExecutionRequest request);

#endif
