/* A session's provider options, and the device that they choose. */
#ifndef BINDINGS_ONNXRUNTIME_SETTINGS_H
#define BINDINGS_ONNXRUNTIME_SETTINGS_H

#include "support.h"

typedef struct Settings {
    const OrtLogger *logger;
    clf_options *options;
    clf_context *context;
    char **dimensions; /* The values of the option "dim". */
    size_t dimension_count;
} Settings;

/* Fails for a wrong option, and if there is no device. */
const Settings *settings_create(Pool *pool, const OrtSessionOptions *session, const OrtLogger *logger);

/* A runner that belongs to the pool. It gets those values of "dim" that name an axis of this model. */
clf_runner *settings_runner(Pool *pool, const Settings *settings, clf_model *model);

#endif
