/* What stands behind a clf_model. */
#ifndef RUNTIME_RUNNER_MODEL_H
#define RUNTIME_RUNNER_MODEL_H

#include "base/shared.h"
#include "runtime/bundle/bundle.h"

struct clf_model {
    Shared shared;
    const Model *model;
    const Bundle *bundle; /* NULL unless it was loaded from one. */
};

#endif
