/* Two pieces of work at once. */
#ifndef BASE_PARALLEL_H
#define BASE_PARALLEL_H

#include "base/platform.h"

/* Runs `here` on this thread and `aside` on a new one, and waits for both. Where no thread can be started,
 * `aside` runs afterwards. They must not share an arena. Either may fail, and the other is still run to its
 * end; if both fail, the failure of `here` is the one passed on. */
void run_in_parallel(Closure here, Closure aside);

#endif
