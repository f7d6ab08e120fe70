#include "support.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

enum { LONGEST_MESSAGE = 4096 };

const OrtApi *ort;

/* ---- Pools */

typedef struct Holding {
    struct Holding *earlier;
    void (*release)(void *resource);
    void *resource;
} Holding;

void pool_defer(Pool *pool, void (*release)(void *resource), void *resource) {
    Holding *holding = malloc(sizeof *holding);
    if (!holding) {
        release(resource);
        ep_fail(ORT_FAIL, "clfuse: out of memory");
    }
    *holding = (Holding){pool->latest, release, resource};
    pool->latest = holding;
}

void *pool_alloc(Pool *pool, size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        ep_fail(ORT_FAIL, "clfuse: out of memory");
    pool_defer(pool, free, memory);
    return memory;
}

void *pool_copy(Pool *pool, const void *data, size_t size) {
    void *copy = pool_alloc(pool, size, 1);
    return size ? memcpy(copy, data, size) : copy;
}

char *pool_string(Pool *pool, const char *text) {
    return pool_copy(pool, text, strlen(text) + 1);
}

/* The pool may itself lie in memory that it owns. */
void pool_release(Pool *pool) {
    Holding *holding = pool->latest;
    pool->latest = NULL;
    while (holding) {
        Holding *earlier = holding->earlier;
        holding->release(holding->resource);
        free(holding);
        holding = earlier;
    }
}

/* ---- Failures */

typedef struct Attempt {
    jmp_buf landing;
    Pool scratch;
    OrtStatus *status;
} Attempt;

static _Thread_local Attempt *innermost;

/* Apart from its caller, whose variables then keep their values across the jump. */
static void run_task(Attempt *attempt, void (*task)(Pool *scratch, void *user), void *user) {
    if (setjmp(attempt->landing) == 0)
        task(&attempt->scratch, user);
}

OrtStatus *ep_attempt(void (*task)(Pool *scratch, void *user), void *user) {
    Attempt attempt = {.status = NULL}, *outer = innermost;
    innermost = &attempt;
    run_task(&attempt, task, user);
    innermost = outer;
    pool_release(&attempt.scratch);
    return attempt.status;
}

static _Noreturn void fail_with(OrtStatus *status) {
    innermost->status = status;
    longjmp(innermost->landing, 1);
}

void ep_fail(OrtErrorCode code, const char *format, ...) {
    char message[LONGEST_MESSAGE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fail_with(ort->CreateStatus(code, message));
}

void check_ort(OrtStatus *status) {
    if (status)
        fail_with(status);
}

void check_clf(clf_status status) {
    OrtErrorCode code = status == CLF_BAD_INPUT     ? ORT_INVALID_ARGUMENT
                        : status == CLF_UNSUPPORTED ? ORT_NOT_IMPLEMENTED
                                                    : ORT_FAIL;
    if (status != CLF_OK)
        ep_fail(code, "clfuse: %s", clf_last_error());
}

void ep_log(const OrtLogger *logger, OrtLoggingLevel level, const char *format, ...) {
    char message[LONGEST_MESSAGE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    ort->ReleaseStatus(ort->Logger_LogMessage(logger, level, message, ORT_TSTR("clfuse"), 0, PROVIDER_NAME));
}
