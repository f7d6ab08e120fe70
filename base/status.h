/* Failure: a status, a thread-local message, and a way out.
 *
 * Inside the library a function that cannot go on calls fail(), which unwinds to the nearest CATCH.
 * Nothing leaks on the way, because every allocation and every foreign resource belongs to an arena
 * (base/arena.h) that the catcher owns. Each public entry point is a CATCH.
 *
 * Never let fail() unwind through another library's frames or past a held lock. */
#ifndef BASE_STATUS_H
#define BASE_STATUS_H

#include <setjmp.h>
#include <stdbool.h>

#if defined(__GNUC__) && !defined(_WIN32)
#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#else
#define PRINTF_LIKE(format_at)
#endif

#ifdef _MSC_VER
#define THREAD_LOCAL __declspec(thread)
#else
#define THREAD_LOCAL _Thread_local
#endif

/* Numbered as the public clf_status is. */
typedef enum Status {
    STATUS_OK,
    STATUS_BAD_INPUT,
    STATUS_UNSUPPORTED,
    STATUS_NO_DRIVER,
    STATUS_OUT_OF_MEMORY,
    STATUS_DEVICE_FAILED,
    STATUS_CANCELLED,
    STATUS_STALE,
    STATUS_INTERNAL,
} Status;

enum { MESSAGE_SIZE = 4096 }; /* Longer messages are cut short. */

/* Sets the message and unwinds. An argument may be last_error() itself, to add context to a caught failure.
 */
_Noreturn void fail(Status status, const char *format, ...) PRINTF_LIKE(2);

/* Unwinds with the message as it stands, unless `status` is STATUS_OK. */
void fail_again(Status status);

/* Sets the message and returns `status`, for code that runs outside any CATCH. */
Status refuse(Status status, const char *format, ...) PRINTF_LIKE(2);

/* The message of this thread's latest failure. */
const char *last_error(void);

/* Guards an invariant of the library's own: breaking it fails with STATUS_INTERNAL. */
#define REQUIRE(condition) ((condition) ? (void)0 : fail_invariant(__func__, #condition))
_Noreturn void fail_invariant(const char *function, const char *condition);

/* If set, it is called once the message is set, and before unwinding. Tests and fuzzers stop there. */
extern void (*on_broken_invariant)(void);

typedef struct Trap {
    jmp_buf jump;
    struct Trap *outer;
} Trap;

void trap_enter(Trap *trap);
void trap_leave(Trap *trap);
Status trap_status(void);

/* Runs one statement and sets `status` to how it ended. After a failure, locals that the statement assigned
 * are indeterminate; so keep it to a single call, and keep what must be cleaned up behind a pointer. */
#define CATCH(status, ...)                                                                                   \
    do {                                                                                                     \
        Trap trap_;                                                                                          \
        trap_enter(&trap_);                                                                                  \
        if (setjmp(trap_.jump) == 0) {                                                                       \
            __VA_ARGS__;                                                                                     \
            (status) = STATUS_OK;                                                                            \
        } else {                                                                                             \
            (status) = trap_status();                                                                        \
        }                                                                                                    \
        trap_leave(&trap_);                                                                                  \
    } while (0)

#endif
