/* The most that a device can compute and move, as measured. */
#ifndef TOOLS_CLI_BENCH_ROOFLINE_H
#define TOOLS_CLI_BENCH_ROOFLINE_H

#include "base/arena.h"
#include "runtime/include/clfuse.h"

typedef struct Roofline {
    double flops_per_second; /* Of f32 multiply-adds in registers. */
    double bytes_per_second; /* Read and written by a copy too large for the caches. */
} Roofline;

/* Takes about a second. Both are NAN on a device with no compiler. */
Roofline measure_roofline(Arena *scratch, clf_context *context);

#endif
