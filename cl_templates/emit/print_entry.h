/* A kernel's entry point, which gives each work-item its tile and calls the templates. */
#ifndef CL_TEMPLATES_EMIT_PRINT_ENTRY_H
#define CL_TEMPLATES_EMIT_PRINT_ENTRY_H

#include "cl_templates/emit/printer.h"

void print_entry(Printer *printer);

/* The macros by which templates pass the kernel's arguments on to their hooks, without knowing what they are.
 * Call it last, when the table of numbers is whole. */
void print_argument_macros(const Printer *printer, Text *text);

#endif
