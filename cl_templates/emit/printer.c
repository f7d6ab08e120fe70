#include "cl_templates/emit/printer.h"

#include <math.h>
#include <string.h>

static bool is_parameter(const Printer *printer, Extent value) {
    return !extent_is_fixed(value) || printer->plan->target.minimises_kernels;
}

/* Equal fixed numbers get places of their own, as they may differ in another layer that shares the kernel. */
static const char *parameter(Printer *printer, ParameterKind kind, Extent extent) {
    int at = extent_is_fixed(extent) ? printer->table.count : 0;
    while (at < printer->table.count &&
           !(printer->table.items[at].kind == kind && extent_same(printer->table.items[at].extent, extent)))
        at++;
    if (at == printer->table.count)
        PUSH(printer->arena, printer->table, (KernelParameter){kind, extent});
    return arena_format(printer->arena, "numbers[%d]", at);
}

void require_32_bit_range(Extent low, Extent high) {
    if (!extent_test_le(fixed(-INT32_MAX), low) || !extent_test_le(high, fixed(INT32_MAX)))
        fail(STATUS_UNSUPPORTED, "a kernel would need an index past 2^31; try a smaller batch");
}

const char *print_extent(Printer *printer, Extent value) {
    require_32_bit_range(value, value);
    return is_parameter(printer, value) ? parameter(printer, PARAMETER_VALUE, value)
                                        : arena_format(printer->arena, "%d", (int)value.constant);
}

const char *print_number(Printer *printer, int64_t value) {
    return print_extent(printer, fixed(value));
}

const char *print_division(Printer *printer, const char *x, Extent divisor, bool gives_remainder) {
    Arena *arena = printer->arena;
    if (!is_parameter(printer, divisor)) /* Unsigned division is the cheaper. */
        return arena_format(arena, strchr(x, ' ') ? "(uint)(%s) %c %s" : "(uint)%s %c %s", x,
                            gives_remainder ? '%' : '/', print_extent(printer, divisor));
    require_32_bit_range(divisor, divisor);
    const char *multiplier = parameter(printer, PARAMETER_MULTIPLIER, divisor);
    const char *shift = parameter(printer, PARAMETER_SHIFT, divisor);
    if (!gives_remainder)
        return arena_format(arena, "QUOTIENT(%s, %s, %s)", x, multiplier, shift);
    return arena_format(arena, "REMAINDER(%s, %s, %s, %s)", x, multiplier, shift,
                        print_extent(printer, divisor));
}

const char *print_real(Printer *printer, float value) {
    if (!isfinite(value))
        return isnan(value) ? "NAN" : value > 0 ? "INFINITY" : "(-INFINITY)";
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    if (bits && is_parameter(printer, fixed(bits)))
        return arena_format(printer->arena, "as_float(%s)", parameter(printer, PARAMETER_VALUE, fixed(bits)));
    Text digits = {.arena = printer->arena};
    text_number(&digits, value, true);
    const char *suffix = strpbrk(digits.chars, ".e") ? "f" : ".0f";
    return arena_format(printer->arena, signbit(value) ? "(%s%s)" : "%s%s", digits.chars, suffix);
}

const char *element_type(DType dtype) {
    static const char *const names[][4] = {[DTYPE_FLOAT] = {"", "half", "float", "double"},
                                           [DTYPE_SIGNED] = {"char", "short", "int", "long"},
                                           [DTYPE_UNSIGNED] = {"uchar", "ushort", "uint", "ulong"},
                                           [DTYPE_BOOL] = {"uchar"}};
    int bits = dtype_bits(dtype);
    return names[dtype_table[dtype].npy ? dtype_kind(dtype) : DTYPE_UNSIGNED]
                [(bits > 8) + (bits > 16) + (bits > 32)];
}

const char *compute_type(const Printer *printer, DType dtype) {
    bool is_wide = is_computed_wide(printer, dtype);
    if (dtype == U64 && !is_wide)
        fail(STATUS_UNSUPPORTED, "the device has no 64-bit integers, which u64 needs");
    return dtype_is_float(dtype) ? is_wide ? "double" : "float" : is_wide ? "long" : "int";
}

const char *storage_type(const Printer *printer, const Buffer *buffer) {
    DType dtype = buffer->dtype;
    if (dtype == U32 || dtype == U64)
        return compute_type(printer, dtype);
    return dtype_bits(dtype) == 64 && !is_computed_wide(printer, dtype) ? "int2" : element_type(dtype);
}

const char *slot_name(Slot slot) {
    static const char *const names[SLOT_END] = {[SLOT_BATCH] = "batch",   [SLOT_ROW] = "row",
                                                [SLOT_COLUMN] = "column", [SLOT_TAP] = "tap",
                                                [SLOT_DEPTH] = "depth",   [SLOT_TILE] = "tile",
                                                [SLOT_OUTER] = "outer",   [SLOT_QUERY] = "query",
                                                [SLOT_KEY] = "key",       [SLOT_Y] = "y",
                                                [SLOT_X] = "x",           [SLOT_LANE] = "lane",
                                                [SLOT_VALUE] = "value",   [SLOT_TOTAL] = "total",
                                                [SLOT_MORE] = "more",     [SLOT_PRODUCT] = "product",
                                                [SLOT_SUMS] = "sums",     [SLOT_ROW_SUMS] = "sums",
                                                [SLOT_LEVEL] = "level",   [SLOT_FURTHER] = "further",
                                                [SLOT_PIXEL] = "pixel",   [SLOT_LINE] = "image_line"};
    return names[slot];
}
