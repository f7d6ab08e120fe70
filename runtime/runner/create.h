/* Making and releasing a runner. */
#ifndef RUNTIME_RUNNER_CREATE_H
#define RUNTIME_RUNNER_CREATE_H

#include "runtime/runner/model.h"
#include "runtime/runner/runner.h"

typedef struct RunnerRequest {
    clf_context *context;
    clf_model *model;
    const clf_options *options;
} RunnerRequest;

/* A runner on the context's first device, whatever its peers. The caller has the one reference. */
clf_runner *runner_create_alone(clf_context *context, clf_model *model, const clf_options *options);

/* For shared_create(): completes such a runner from a RunnerRequest. */
void runner_fill(void *object, const void *argument);

#endif
