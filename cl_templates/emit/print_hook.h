/* A hook as an OpenCL function. */
#ifndef CL_TEMPLATES_EMIT_PRINT_HOOK_H
#define CL_TEMPLATES_EMIT_PRINT_HOOK_H

#include "cl_templates/emit/printer.h"

void print_hook(Printer *printer, const GroupCode *code, const Hook *hook);

#endif
