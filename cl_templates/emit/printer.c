#include "cl_templates/emit/printer.h"

#include <math.h>
#include <string.h>

/* Counts a number, and gives its place in the table if it is lifted; else NULL. */
static const char *lift(Printer *printer, int32_t bits) {
    bool lifted = printer->lifts_all || (printer->lifted && printer->lifted[printer->number_count]);
    printer->number_count++;
    if (!lifted)
        return NULL;
    PUSH(printer->arena, printer->table, bits);
    return arena_format(printer->arena, "numbers[%d]", printer->table.count - 1);
}

const char *print_number(Printer *printer, int64_t value) {
    if (value < INT32_MIN || value > INT32_MAX)
        fail(STATUS_UNSUPPORTED, "a kernel would need an index past 2^31; try a smaller batch");
    const char *place = lift(printer, (int32_t)value);
    return place ? place : arena_format(printer->arena, "%d", (int)value);
}

const char *print_real(Printer *printer, float value) {
    if (!isfinite(value))
        return isnan(value) ? "NAN" : value > 0 ? "INFINITY" : "(-INFINITY)";
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    const char *place = bits ? lift(printer, bits) : NULL;
    if (place)
        return arena_format(printer->arena, "as_float(%s)", place);
    Text digits = {.arena = printer->arena};
    text_number(&digits, value, true);
    const char *suffix = strpbrk(digits.chars, ".e") ? "f" : ".0f";
    return arena_format(printer->arena, signbit(value) ? "(%s%s)" : "%s%s", digits.chars, suffix);
}

const char *compute_type(const Printer *printer, DType dtype) {
    return dtype_is_float(dtype) ? "float" : dtype == I64 && has_int64(printer) ? "long" : "int";
}

const char *storage_type(const Printer *printer, const Buffer *buffer) {
    static const char *const types[DTYPE_COUNT] = {
        [F32] = "float", [F16] = "half", [I64] = "long",  [I32] = "int",
        [I8] = "char",   [U8] = "uchar", [BOOL] = "uchar"};
    return buffer->dtype == I64 && !has_int64(printer) ? "int2" : types[buffer->dtype];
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
                                                [SLOT_LEVEL] = "level",   [SLOT_FURTHER] = "further"};
    return names[slot];
}
