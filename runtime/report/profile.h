/* One run's times, from the driver's events, as JSON. */
#ifndef RUNTIME_REPORT_PROFILE_H
#define RUNTIME_REPORT_PROFILE_H

#include "base/arena.h"
#include "runtime/include/clfuse.h"

/* Runs once, and gives each command's time. */
const char *report_profile(Arena *arena, clf_runner *runner);

#endif
