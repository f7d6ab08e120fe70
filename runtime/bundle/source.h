/* Facts that are read from a kernel's OpenCL C, which is all that a bundle keeps of it. */
#ifndef RUNTIME_BUNDLE_SOURCE_H
#define RUNTIME_BUNDLE_SOURCE_H

#include "runtime/exec/executable.h"

/* Whether a kernel names this scalar type of OpenCL C, its unsigned twin, or a vector of either. */
bool executable_uses_type(const Executable *executable, const char *type);

/* False if the kernel declares this argument as read-only. */
bool kernel_may_write(const KernelSource *kernel, int argument);

#endif
