/* The public API for contexts. */
#include "runtime/program/context.h"
#include "base/shared.h"
#include "runtime/api/entry.h"

clf_status clf_context_create(const clf_options *options, clf_context **context) {
    REFUSE_NULL(context);
    *context = NULL;
    Status status;
    CATCH(status, *context = context_create(options));
    return (clf_status)status;
}

clf_status clf_context_adopt(void *cl_queue, const clf_options *options, clf_context **context) {
    REFUSE_NULL(context);
    *context = NULL;
    REFUSE_NULL(cl_queue);
    Status status;
    CATCH(status, *context = context_adopt(cl_queue, options));
    return (clf_status)status;
}

clf_status clf_context_query(const clf_context *context, const char *key, const char **value) {
    REFUSE_NULL(value);
    *value = NULL;
    REFUSE_NULL(context);
    REFUSE_NULL(key);
    Status status;
    CATCH(status, *value = device_query(context->device, key));
    return (clf_status)status;
}

void clf_context_release(clf_context *context) {
    if (context)
        shared_release(&context->shared);
}
