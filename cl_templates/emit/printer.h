/* The state of printing one kernel, and the text for its numbers and types. */
#ifndef CL_TEMPLATES_EMIT_PRINTER_H
#define CL_TEMPLATES_EMIT_PRINTER_H

#include "base/text.h"
#include "fusion/plan.h"

typedef ARRAY(int32_t) Numbers;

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

/* A kernel whose source calls this function of math.cl needs correctly rounded quotients. The function
 * corrects them itself, unless the compiler's flags define DIVISION_IS_ROUNDED. */
#define ROUNDED_DIVISION "rounded_divide_float"

/* A literal, or its place in the kernel's table of numbers. */
const char *print_number(Printer *printer, int64_t value);
const char *print_real(Printer *printer, float value);

/* The type that values of a dtype are computed in. A bool is 0 or 1. */
const char *compute_type(const Printer *printer, DType dtype);

/* The type that a buffer's elements are declared with. */
const char *storage_type(const Printer *printer, const Buffer *buffer);

/* The name of a hook's parameter. */
const char *slot_name(Slot slot);

static inline bool has_int64(const Printer *printer) {
    return printer->plan->target.device.has_int64;
}

static inline bool has_half_arithmetic(const Plan *plan) {
    const DeviceFacts *device = &plan->target.device;
    return plan->options.half_storage && device->has_fp16 && device->has_half_denormals;
}

#endif
