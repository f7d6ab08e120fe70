#include "signals.h"

#if defined(_WIN32) || defined(__ANDROID__)

void signals_save(void) {
}

void signals_restore(void) {
}

#else

#include <signal.h>
#include <stddef.h>

enum { STANDARD_SIGNALS = 32 };
static struct sigaction saved[STANDARD_SIGNALS];

void signals_save(void) {
    for (int number = 1; number < STANDARD_SIGNALS; number++)
        sigaction(number, NULL, &saved[number]);
}

void signals_restore(void) {
    for (int number = 1; number < STANDARD_SIGNALS; number++) {
        struct sigaction now;
        if (saved[number].sa_handler != SIG_DFL && sigaction(number, NULL, &now) == 0 &&
            now.sa_handler != saved[number].sa_handler)
            sigaction(number, &saved[number], NULL);
    }
}

#endif
