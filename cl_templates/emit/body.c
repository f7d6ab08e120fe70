#include "cl_templates/emit/body.h"

#include <stdlib.h>
#include <string.h>

static const char *literal_text(Body *body, const Expr *expr) {
    bool is_long = is_computed_wide(body->printer, expr->dtype);
    if (expr->dtype == F64 && is_long) {
        uint32_t words[2];
        memcpy(words, &expr->real, sizeof words);
        return FORMAT("as_double((uint2)(0x%Xu, 0x%Xu))", words[0], words[1]);
    }
    if (dtype_is_float(expr->dtype))
        return print_real(body->printer, (float)expr->real);
    int64_t value = expr->dtype == U32 ? (int32_t)expr->integer : expr->integer;
    bool is_extreme = value == INT64_MIN || value == INT64_MAX;
    if (is_extreme || value == INT32_MIN)
        return FORMAT(is_long ? "(long)%s_%s" : "%s_%s", is_long && is_extreme ? "LONG" : "INT",
                      value < 0 ? "MIN" : "MAX");
    if (llabs(value) > INT32_MAX && !is_long)
        fail(STATUS_UNSUPPORTED, "the device has no 64-bit integers, and the constant %lld needs them",
             (long long)value);
    if (llabs(value) > INT32_MAX)
        return FORMAT("(%lldL)", (long long)value);
    const char *number = llabs(value) > 1 ? print_number(body->printer, value) : FORMAT("%d", (int)value);
    return FORMAT(is_long ? "(long)%s" : value < 0 ? "(%s)" : "%s", number);
}

const char *name_of(Body *body, const Expr *expr) {
    if (expr->kind == EXPR_LITERAL)
        return literal_text(body, expr);
    if (expr->kind == EXPR_PARAMETER && (expr->parameter == SLOT_SUMS || expr->parameter == SLOT_ROW_SUMS))
        return FORMAT("%s[%d]", slot_name(expr->parameter), (int)expr->integer);
    const char *name = expr->kind == EXPR_PARAMETER ? slot_name(expr->parameter) : find(&body->names, expr);
    REQUIRE(name);
    return name;
}

const char *name_at_width(Body *body, const Expr *expr, int lanes) {
    const char *name = name_of(body, expr);
    return lanes_of(body, expr) < lanes ? FORMAT("(%s)(%s)", type_of(body, expr->dtype, lanes), name) : name;
}

/* A GPU's compiler may put a private array in scratch memory if vload or vstore touches it. */
static bool moves_lanes_singly(const Body *body) {
    return body->printer->plan->target.needs_vector_pointers;
}

static const char *list_lanes(Body *body, const char *name, bool is_array) {
    Text text = {.arena = body->arena};
    for (int lane = 0; lane < body->lanes; lane++)
        text_format(&text, is_array ? "%s%s[%d]" : "%s%s.s%x", lane ? ", " : "", name, lane);
    return text_string(&text);
}

/* LOAD and STORE take only floats. Any other dtype stands for vload and vstore. */
static DType array_dtype(const Body *body, DType dtype) {
    return dtype_is_float(dtype) && !is_computed_wide(body->printer, dtype) ? F32 : I32;
}

const char *vector_of_array(Body *body, DType dtype, const char *array) {
    if (moves_lanes_singly(body))
        return FORMAT("(%s)(%s)", type_of(body, dtype, body->lanes), list_lanes(body, array, true));
    return load_text(body, array_dtype(body, dtype), array);
}

/* An array with a vector's lanes. */
static const char *spill(Body *body, const Expr *expr) {
    const char *name = find(&body->spilled, expr);
    if (name)
        return name;
    name = fresh_name(body, 'a');
    const char *array = FORMAT("%s %s[%d]", type_of(body, expr->dtype, 1), name, body->lanes);
    if (moves_lanes_singly(body)) {
        LINE("const %s = {%s};", array, list_lanes(body, name_of(body, expr), false));
    } else {
        LINE("%s;", array);
        LINE("%s;", store_text(body, array_dtype(body, expr->dtype), name_of(body, expr), name));
    }
    return remember(&body->spilled, expr, name);
}

const char *lane_of(Body *body, const Expr *expr) {
    return has_lanes(expr->variables) ? FORMAT("%s[lane]", spill(body, expr)) : name_of(body, expr);
}

const char *load_text(Body *body, DType dtype, const char *from) {
    if (dtype == F32)
        return FORMAT("LOAD(%d, %s)", body->lanes, from);
    if (dtype == BF16)
        return FORMAT("LOAD_SHORTS(%d, %s)", body->lanes, from);
    return FORMAT(dtype == F16 ? "LOAD_HALVES(%d, %s)" : "vload%d(0, %s)", body->lanes, from);
}

const char *store_text(Body *body, DType dtype, const char *value, const char *to) {
    if (dtype == F32)
        return FORMAT("STORE(%d, %s, %s)", body->lanes, value, to);
    return FORMAT(dtype == F16 ? "STORE_HALVES(%d, %s, %s)" : "STORE_ANY(%d, %s, %s)", body->lanes, value,
                  to);
}

static const char *recoded(Body *body, const char *direction, DType dtype, const char *x, int lanes) {
    const SmallFloat *format = &dtype_table[dtype].small;
    const char *width = widen(body, "", lanes);
    if (dtype == BF16)
        return FORMAT("%s_BFLOAT(%s, %s)", direction, width, x);
    return FORMAT("%s_SMALL(%s, %s, %d, %d, %d, %d, %d, %d)", direction, width, x, format->fraction,
                  format->bias, format->sign, format->largest, format->overflow, format->nan);
}

const char *decoded(Body *body, DType dtype, const char *bits, int lanes) {
    return recoded(body, "FROM", dtype, bits, lanes);
}

const char *encoded(Body *body, DType dtype, const char *value, int lanes) {
    return recoded(body, "TO", dtype, value, lanes);
}

void close_brace(Body *body) {
    body->indent--;
    line(body, "}");
}
