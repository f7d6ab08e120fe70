/* The state of printing one kernel, and the text for its numbers and types. */
#ifndef CL_TEMPLATES_EMIT_PRINTER_H
#define CL_TEMPLATES_EMIT_PRINTER_H

#include "base/text.h"
#include "fusion/plan.h"

/* For a divisor d, the shift is l = ceil(log2 d) and the multiplier is the uint32 2^(31 + l) / d + 1. */
typedef enum ParameterKind { PARAMETER_VALUE, PARAMETER_MULTIPLIER, PARAMETER_SHIFT } ParameterKind;

/* One int32 of the table that a kernel takes as its last argument. The host works it out for each shape. */
typedef struct KernelParameter {
    ParameterKind kind;
    Extent extent;
} KernelParameter;

typedef ARRAY(KernelParameter) ParameterTable;

typedef struct Printer {
    Arena *arena;
    const Plan *plan;
    const Kernel *kernel;
    Text text;
    ParameterTable table;
} Printer;

/* A kernel whose source calls this function of math.cl needs correctly rounded quotients. The function
 * corrects them itself, unless the compiler's flags define DIVISION_IS_ROUNDED. */
#define ROUNDED_DIVISION "rounded_divide_float"

/* A kernel whose source has this text uses sub-groups, if its compiler offers them. */
#define USES_SUB_GROUPS "#define USES_SUB_GROUPS 1"

/* A literal, or a place in the parameter table: for a symbolic extent, and for every number on a target whose
 * layers share kernels. */
const char *print_extent(Printer *printer, Extent value);
const char *print_number(Printer *printer, int64_t value);
const char *print_real(Printer *printer, float value);

/* x / divisor or x % divisor, for an `x` that is not negative. */
const char *print_division(Printer *printer, const char *x, Extent divisor, bool gives_remainder);

/* Guards that a kernel's 32-bit integers hold all values in this range, or fails. */
void require_32_bit_range(Extent low, Extent high);

/* The OpenCL C type with the kind and the bits of a dtype. Where there is none, its bits are held unsigned.
 */
const char *element_type(DType dtype);

/* The type that values of a dtype are computed in. A bool is 0 or 1, and an unsigned integer of 32 or 64 bits
 * is a signed one with the same bits. */
const char *compute_type(const Printer *printer, DType dtype);

/* The type that a buffer's elements are declared with. */
const char *storage_type(const Printer *printer, const Buffer *buffer);

/* The name of a hook's parameter. */
const char *slot_name(Slot slot);

static inline bool has_int64(const Printer *printer) {
    return printer->plan->target.device.has_int64;
}

/* Whether values of a dtype are computed in 64 bits. */
static inline bool is_computed_wide(const Printer *printer, DType dtype) {
    return dtype_bits(dtype) == 64 &&
           (dtype == F64 ? printer->plan->target.device.has_fp64 : has_int64(printer));
}

static inline bool has_half_arithmetic(const Plan *plan) {
    return has_half_type(&plan->options) && plan->target.device.has_half_denormals;
}

#endif
