/* A kernel's entry point, which gives each work-item its tile and calls the templates. */
#ifndef CL_TEMPLATES_EMIT_PRINT_ENTRY_H
#define CL_TEMPLATES_EMIT_PRINT_ENTRY_H

#include "cl_templates/emit/printer.h"

/* A kernel in work-groups of one that takes only buffers can also be compiled as a function. If the macro
 * DISPATCHED is defined, as that function's qualifiers, its source defines
 *
 *     DISPATCHED void NAME(BUFFERS..., int index, __local float *shared)
 *
 * in place of the entry point. Its work-items may be laid along either of the first two dimensions. */
typedef struct Callable {
    int buffers;          /* 0 if the kernel has no such form. */
    int64_t local_floats; /* That `shared` must hold. */
} Callable;

void print_entry(Printer *printer);

/* Call it when the table of numbers is whole. */
Callable callable_form(const Printer *printer);

/* The macros by which templates pass the kernel's arguments on to their hooks, without knowing what they are.
 * Call it last, when the table of numbers is whole. */
void print_argument_macros(const Printer *printer, Text *text);

#endif
