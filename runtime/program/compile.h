/* One program on one device: from source, from a binary, and back to a binary. */
#ifndef RUNTIME_PROGRAM_COMPILE_H
#define RUNTIME_PROGRAM_COMPILE_H

#include "base/platform.h"
#include "runtime/device/devices.h"

/* A built program that the arena owns. A failure's message holds the start of the compiler's log. */
cl_program compile_source(Arena *arena, cl_context context, const Device *device, const char *source,
                          const char *flags);

/* The same, with `meanwhile` on another thread for as long as the driver builds, if it is set. `seconds` gets
 * the processor time that the build took on this thread. */
cl_program compile_source_beside(Arena *arena, cl_context context, const Device *device, const char *source,
                                 const char *flags, Closure meanwhile, double *seconds);

/* A built program from a binary. Fails with STATUS_STALE if the driver does not take it. */
cl_program load_binary(Arena *arena, cl_context context, const Device *device, Bytes binary,
                       const char *flags);

Bytes program_binary(Arena *arena, cl_program program);

#endif
