/* A context's compiled kernels. Each is compiled once, in as few programs as may be; programs stay while in
 * use, a few idle ones stay longer, and with options.cache_dir their binaries outlast the process.
 * Safe for any number of threads. */
#ifndef RUNTIME_PROGRAM_PROGRAMS_H
#define RUNTIME_PROGRAM_PROGRAMS_H

#include "base/platform.h"
#include "runtime/device/devices.h"
#include "runtime/device/options.h"
#include "runtime/program/kernel_source.h"

enum { MAX_IDLE_PROGRAMS = 16 };

/* The one dot-product instruction that needs a later OpenCL C. */
#define KHRONOS_DOT "khr_dot"

typedef struct KernelRequest {
    const char *prelude;
    const KernelSource *kernels; /* May repeat. */
    int count;
    bool exact; /* Round division and sqrt correctly, where the device can. */

    /* If set, a program built ahead of time that holds every kernel: nothing is compiled, only the names are
     * read, and the request fails with STATUS_STALE if the driver refuses it or a kernel is not there. */
    Bytes binary;

    clf_progress_fn progress; /* May be NULL. Counts kernels, and is not called if all are at hand. */
    void *progress_user;

    /* Optional work, which runs exactly once: on another thread while the driver builds a program, or else on
     * this one at the end. It may use the arena. */
    Closure meanwhile;

    const char *dot; /* The instruction for cl_templates/kernels/dot.cl; NULL for plain code. */
} KernelRequest;

typedef struct Programs Programs;

/* The arguments must outlive the arena. */
Programs *programs_create(Arena *arena, cl_context context, const Device *device, const Options *options);

/* A new cl_kernel for each of the request's, in order. The arena owns them, and must be released before the
 * one that owns `programs`. */
cl_kernel *programs_kernels(Programs *programs, Arena *arena, const KernelRequest *request);

/* Call when a plan's first run has finished. Some drivers make machine code only at a launch, so their
 * binaries are worth saving only then. Never fails. */
void programs_after_first_run(Programs *programs);

/* For export: the request's kernels as the binary of one program. Unless the request is exact, those that
 * need correctly rounded quotients correct them themselves. */
Bytes programs_binary(Programs *programs, Arena *arena, const KernelRequest *request);

#endif
