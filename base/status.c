#include "base/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static THREAD_LOCAL char message[MESSAGE_SIZE];
static THREAD_LOCAL Trap *innermost;
static THREAD_LOCAL Status unwinding;

static void set_message(const char *format, va_list arguments) {
    char fresh[MESSAGE_SIZE];
    if (vsnprintf(fresh, sizeof fresh, format, arguments) >= MESSAGE_SIZE) {
        size_t end = MESSAGE_SIZE - sizeof "...";
        while (end > 0 && (fresh[end] & 0xC0) == 0x80) /* Cut between UTF-8 characters. */
            end--;
        memcpy(fresh + end, "...", sizeof "...");
    }
    memcpy(message, fresh, strlen(fresh) + 1);
}

static _Noreturn void unwind(Status status) {
    unwinding = status;
    longjmp(innermost->jump, 1);
}

void fail(Status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    set_message(format, arguments);
    va_end(arguments);
    unwind(status);
}

void (*on_broken_invariant)(void);

void fail_invariant(const char *function, const char *condition) {
    refuse(STATUS_INTERNAL, "internal error in %s: %s; this is a bug in clfuse, please report it", function,
           condition);
    if (on_broken_invariant)
        on_broken_invariant();
    unwind(STATUS_INTERNAL);
}

void fail_again(Status status) {
    if (status != STATUS_OK)
        unwind(status);
}

Status refuse(Status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    set_message(format, arguments);
    va_end(arguments);
    return status;
}

const char *last_error(void) {
    return message;
}

void trap_enter(Trap *trap) {
    trap->outer = innermost;
    innermost = trap;
}

void trap_leave(Trap *trap) {
    innermost = trap->outer;
}

Status trap_status(void) {
    return unwinding;
}
