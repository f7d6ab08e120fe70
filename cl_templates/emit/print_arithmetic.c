#include "cl_templates/emit/print_arithmetic.h"

#include <math.h>
#include <string.h>

const char *spell(Body *body, const char *pattern, const char *type, const char *const *operands) {
    Text text = {.arena = body->arena};
    for (const char *next = pattern; *next; next++) {
        if (*next != '$')
            text_append(&text, next, 1);
        else if (*++next == 'T' || *next == 'U')
            text_format(&text, "%s%s", *next == 'U' ? "u" : "", type);
        else
            text_add(&text, operands[*next - '0']);
    }
    return text_string(&text);
}

/* A vector comparison gives -1 in lanes as wide as its operands'. */
static const char *as_bool(Body *body, const char *comparison, int lanes) {
    return lanes > 1 ? FORMAT("convert_int%d(%s) & 1", lanes, comparison) : comparison;
}

/* An integer that is narrower than the type that it is computed in. */
static bool is_narrow(DType dtype) {
    return !dtype_is_float(dtype) && dtype != BOOL && dtype_bits(dtype) < 32;
}

static const char *wrap(Body *body, const char *value, DType dtype) {
    if (!is_narrow(dtype))
        return value;
    int mask = (1 << dtype_bits(dtype)) - 1, sign = (int)-dtype_least(dtype);
    return sign ? FORMAT("(((%s) & %d) ^ %d) - %d", value, mask, sign, sign)
                : FORMAT("(%s) & %d", value, mask);
}

/* U32 and U64 are computed in signed types, so their top bit needs care. */
static bool has_sign_bit_as_value(DType dtype) {
    return dtype == U32 || dtype == U64;
}

static void require_all_bits(const Body *body, DType dtype) {
    if (dtype_bits(dtype) == 64 && !is_computed_wide(body->printer, dtype))
        fail(STATUS_UNSUPPORTED,
             "the device computes %s in 32 bits, so it cannot shift or reinterpret its bits",
             dtype_name(dtype));
}

/* A private array with the bits of floats as halves. */
static const char *half_array(Body *body, const char *value, int lanes) {
    const char *bits = fresh_name(body, 'a');
    LINE("ushort %s[%d] __attribute__((aligned(32)));", bits, lanes);
    if (value)
        LINE("%s(%s, 0, (half *)%s);", widen(body, "vstore_half", lanes), value, bits);
    return bits;
}

static const char *load_halves(Body *body, const char *array, int lanes) {
    return FORMAT("%s(0, (half *)%s)", widen(body, "vload_half", lanes), array);
}

static const char *named(Body *body, DType dtype, const char *value, int lanes) {
    const char *name = fresh_name(body, 'v');
    LINE("const %s %s = %s;", type_of(body, dtype, lanes), name, value);
    return name;
}

static const char *cast_text(Body *body, const Expr *expr, int lanes) {
    DType from = expr->operands[0]->dtype, to = expr->dtype;
    const char *x = name_of(body, expr->operands[0]), *type = type_of(body, to, lanes),
               *own = type_of(body, from, lanes);
    if (to == BOOL)
        return as_bool(body, FORMAT("%s != 0", x), lanes);
    if (dtype_is_float(from) && !dtype_is_float(to)) {
        if (dtype_bits(to) < 32) /* A float holds the bounds exactly. */
            return FORMAT("convert_%s(SATURATE(%s, %s, %d.0f, %d.0f))", type, own, x, (int)dtype_least(to),
                          (int)dtype_greatest(to));
        const char *range = to == I64 ? type : widen(body, element_type(to), lanes);
        return FORMAT("convert_%s(convert_%s_sat(%s != %s ? (%s)0.0f : %s))", type, range, x, x, own, x);
    }
    x = has_sign_bit_as_value(from) ? FORMAT("as_u%s(%s)", own, x) : x;
    x = dtype_is_float(from) && strcmp(own, type) == 0 ? x : FORMAT("convert_%s(%s)", type, x);
    if (to == F16)
        return load_halves(body, half_array(body, x, lanes), lanes);
    if (dtype_is_float(to) && to != dtype_unpacked(to))
        return decoded(body, to,
                       named(body, I32, encoded(body, to, named(body, F32, x, lanes), lanes), lanes), lanes);
    return wrap(body, x, to);
}

static const char *bit_cast_text(Body *body, const Expr *expr, int lanes) {
    DType from = expr->operands[0]->dtype, to = expr->dtype;
    const char *x = name_of(body, expr->operands[0]);
    require_all_bits(body, from);
    require_all_bits(body, to);
    if (dtype_bits(to) >= 32)
        return FORMAT("as_%s(%s)", type_of(body, to, lanes), x);
    if (from == F16) {
        const char *array = half_array(body, x, lanes);
        x = lanes > 1 ? FORMAT("convert_int%d(vload%d(0, %s))", lanes, lanes, array)
                      : FORMAT("(int)%s[0]", array);
    } else {
        x = dtype_is_float(from) ? encoded(body, from, x, lanes)
                                 : FORMAT("%s & %d", x, (1 << dtype_bits(to)) - 1);
    }
    x = named(body, I32, x, lanes);
    if (to == F16) {
        const char *array = half_array(body, NULL, lanes);
        LINE("%s;", lanes > 1 ? FORMAT("vstore%d(convert_ushort%d(%s), 0, %s)", lanes, lanes, x, array)
                              : FORMAT("%s[0] = %s", array, x));
        return load_halves(body, array, lanes);
    }
    if (to == BOOL)
        return as_bool(body, FORMAT("%s != 0", x), lanes);
    return dtype_is_float(to) ? decoded(body, to, x, lanes) : wrap(body, x, to);
}

static const char *select_text(Body *body, const Expr *expr, int lanes) {
    const char *condition = name_of(body, expr->operands[0]);
    const char *if_true = name_at_width(body, expr->operands[1], lanes),
               *if_false = name_at_width(body, expr->operands[2], lanes);
    if (has_lanes(expr->operands[0]->variables)) {
        bool is_long = is_computed_wide(body->printer, expr->dtype);
        condition =
            is_long ? FORMAT("convert_long%d(%s) != 0", lanes, condition) : FORMAT("%s != 0", condition);
    }
    return FORMAT("%s ? %s : %s", condition, if_true, if_false);
}

/* For a sum with a product that contracts, that product's side; else -1. */
static int fusable_product(const Expr *expr) {
    if (expr->op != OP_ADD && expr->op != OP_SUB)
        return -1;
    return expr->operands[0]->contracts ? 0 : expr->operands[1]->contracts ? 1 : -1;
}

int named_operands(const Expr *expr, const Expr *operands[3]) {
    int side = fusable_product(expr);
    for (int i = 0; i < 3; i++)
        operands[i] = side < 0 ? expr->operands[i]
                      : i < 2  ? expr->operands[side]->operands[i]
                               : expr->operands[1 - side];
    return side < 0 ? scalar_info(expr->op)->arity : 3;
}

static const char *multiply_add_text(Body *body, const Expr *expr, int side, int lanes) {
    const Expr *product = expr->operands[side];
    const char *a = name_at_width(body, product->operands[0], lanes),
               *b = name_at_width(body, product->operands[1], lanes);
    const char *c = name_at_width(body, expr->operands[1 - side], lanes),
               *sign = expr->op == OP_SUB ? "-" : "+";
    /* One expression contracts to one instruction; PoCL's mad() does not, and fma() is slow on Mali. */
    return side ? FORMAT("%s %s %s * %s", c, sign, a, b) : FORMAT("%s * %s %s %s", a, b, sign, c);
}

const char *apply_text(Body *body, const Expr *expr) {
    int lanes = lanes_of(body, expr), side = fusable_product(expr);
    if (expr->op == OP_CAST)
        return cast_text(body, expr, lanes);
    if (expr->op == OP_BIT_CAST)
        return bit_cast_text(body, expr, lanes);
    if (expr->op == OP_SELECT)
        return select_text(body, expr, lanes);
    if (side >= 0)
        return multiply_add_text(body, expr, side, lanes);
    const ScalarInfo *info = scalar_info(expr->op);
    const char *operands[3] = {"", "", ""};
    for (int i = 0; i < info->arity; i++)
        operands[i] = name_at_width(body, expr->operands[i], lanes);
    DType dtype = expr->operands[0]->dtype;
    bool is_wide = is_computed_wide(body->printer, dtype);
    if (expr->op == OP_SHIFT_LEFT || expr->op == OP_SHIFT_RIGHT)
        require_all_bits(body, dtype);
    if (expr->rounds_correctly && !is_wide)
        return FORMAT(ROUNDED_DIVISION "%d(%s, %s)", lanes, operands[0], operands[1]);
    if (info->cl_fast && !is_wide && !body->printer->plan->options.exact)
        return FORMAT("%s_float%d(%s)", info->cl_fast, lanes, operands[0]);
    const Expr *bound = expr->op == OP_MAX || expr->op == OP_MIN ? expr->operands[1] : NULL;
    if (bound && bound->kind == EXPR_LITERAL && dtype_is_float(dtype) &&
        !isnan(bound->real)) /* One instruction. */
        return spell(body, expr->op == OP_MAX ? "$0 < $1 ? $1 : $0" : "$0 > $1 ? $1 : $0", "", operands);
    const char *integer =
        has_sign_bit_as_value(dtype) && info->cl_unsigned ? info->cl_unsigned : info->cl_integer;
    const char *text =
        spell(body, dtype_is_float(dtype) ? info->cl_real : integer, type_of(body, dtype, lanes), operands);
    return info->gives_bool ? as_bool(body, text, lanes) : wrap(body, text, dtype);
}
