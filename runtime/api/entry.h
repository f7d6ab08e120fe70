/* What the public functions share: checking arguments, and turning a failure into a status. */
#ifndef RUNTIME_API_ENTRY_H
#define RUNTIME_API_ENTRY_H

#include "base/status.h"
#include "runtime/include/clfuse.h"

/* Returns from a public function, naming its NULL argument. */
#define REFUSE_NULL(argument)                                                                                \
    do {                                                                                                     \
        if (!(argument))                                                                                     \
            return (clf_status)refuse(STATUS_BAD_INPUT, "%s: %s is NULL", __func__, #argument);              \
    } while (0)

/* The body of a public function that is one call. */
#define RETURN_CAUGHT(...)                                                                                   \
    do {                                                                                                     \
        Status status;                                                                                       \
        CATCH(status, __VA_ARGS__);                                                                          \
        return (clf_status)status;                                                                           \
    } while (0)

#endif
