/* Memory and failures for the provider. A failure unwinds to the call from ONNX Runtime, as its status. */
#ifndef BINDINGS_ONNXRUNTIME_SUPPORT_H
#define BINDINGS_ONNXRUNTIME_SUPPORT_H

#include <clfuse.h>
#include <onnxruntime_c_api.h>

#define PROVIDER_NAME "ClfuseExecutionProvider"

/* The oldest ONNX Runtime that has all that the provider calls is 1.24. */
enum { NEEDED_API_VERSION = 24 };

/* Set once, when ONNX Runtime loads the library. */
extern const OrtApi *ort;

/* Owns memory and handles, and releases the latest first. Zero is an empty pool. */
typedef struct Pool {
    struct Holding *latest;
} Pool;

/* The memory is zeroed. */
void *pool_alloc(Pool *pool, size_t count, size_t size);
void *pool_copy(Pool *pool, const void *data, size_t size);
char *pool_string(Pool *pool, const char *text);
void pool_defer(Pool *pool, void (*release)(void *resource), void *resource);
void pool_release(Pool *pool);

#define POOL_NEW(pool, Type, count) ((Type *)pool_alloc(pool, count, sizeof(Type)))

/* Runs a task with a pool of its own. Gives NULL, or its failure for the caller to release or return. */
OrtStatus *ep_attempt(void (*task)(Pool *scratch, void *user), void *user);

_Noreturn void ep_fail(OrtErrorCode code, const char *format, ...);
void check_ort(OrtStatus *status);
void check_clf(clf_status status);

void ep_log(const OrtLogger *logger, OrtLoggingLevel level, const char *format, ...);

#endif
