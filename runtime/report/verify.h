/* How far each kernel and each output is from the reference evaluator, as JSON. */
#ifndef RUNTIME_REPORT_VERIFY_H
#define RUNTIME_REPORT_VERIFY_H

#include "base/arena.h"
#include "runtime/include/clfuse.h"

/* Runs launch by launch, and compares each kernel with the evaluator. */
const char *report_verify(Arena *arena, clf_runner *runner);

#endif
