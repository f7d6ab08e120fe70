/* What the printers of hooks and of kernels share. */
#ifndef CL_TEMPLATES_PRINTER_H
#define CL_TEMPLATES_PRINTER_H

#include "base/text.h"
#include "cl_templates/specialise.h"

typedef struct Printer {
    Arena *arena;
    const Plan *plan;
    const Kernel *kernel;
    Text text;
    int number_count;   /* Printed so far. */
    const bool *lifted; /* For each of them; or NULL. */
    bool lifts_all;
    Numbers table;
} Printer;

/* A literal, or its place in the kernel's table of numbers. */
const char *print_number(Printer *printer, int64_t value);
const char *print_real(Printer *printer, float value);

/* The type that a buffer's elements are declared with. */
const char *storage_type(const Printer *printer, const Buffer *buffer);

static inline bool has_half_arithmetic(const Plan *plan) {
    return plan->options.half_storage && plan->options.device.has_fp16 &&
           plan->options.device.has_half_denormals;
}

void print_hook(Printer *printer, const Hook *hook);

#endif
