/* The public API for options. */
#include "runtime/device/options.h"
#include "runtime/api/entry.h"

clf_status clf_options_create(clf_options **options) {
    REFUSE_NULL(options);
    *options = NULL;
    Arena arena = {0};
    clf_options *made = arena_try_alloc(&arena, 1, sizeof *made);
    if (!made)
        return (clf_status)refuse(STATUS_OUT_OF_MEMORY, "out of memory");
    made->arena = arena;
    *options = made;
    return CLF_OK;
}

clf_status clf_options_set(clf_options *options, const char *key, const char *value) {
    REFUSE_NULL(options);
    REFUSE_NULL(key);
    REFUSE_NULL(value);
    Status status;
    CATCH(status, options_set(&options->arena, &options->values, key, value));
    return (clf_status)status;
}

clf_status clf_options_set_log(clf_options *options, clf_log_fn log, void *user) {
    REFUSE_NULL(options);
    options->values.log = log;
    options->values.log_user = user;
    return CLF_OK;
}

void clf_options_release(clf_options *options) {
    if (options)
        arena_release(&options->arena);
}
