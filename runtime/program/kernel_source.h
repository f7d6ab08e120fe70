/* One kernel's text. */
#ifndef RUNTIME_PROGRAM_KERNEL_SOURCE_H
#define RUNTIME_PROGRAM_KERNEL_SOURCE_H

#include "cl_templates/emit/print_entry.h"

/* The name stands for the source: kernels of one name are the same kernel. Sources are joined after the
 * prelude, so two of different names must not define the same symbol or leave a macro defined. */
typedef struct KernelSource {
    const char *name, *source;
    Callable callable;
} KernelSource;

#endif
