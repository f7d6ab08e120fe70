/* Arithmetic, comparison, logic and casts. */
#include <math.h>

#include "fusion/lower/quantization.h"

static Prim *lower_unary(Node *node) {
    return unary(node, (ScalarOp)node->row->variant, node->inputs[0]);
}

/* Also serves the operators of any number of operands. */
static Prim *lower_binary(Node *node) {
    Prim *result = node->inputs[0];
    for (int i = 1; i < node->input_count && node->inputs[i]; i++)
        result = binary(node, (ScalarOp)node->row->variant, result, node->inputs[i]);
    return result;
}

static Prim *lower_swapped(Node *node) {
    return binary(node, (ScalarOp)node->row->variant, node->inputs[1], node->inputs[0]);
}

static Prim *lower_mean(Node *node) {
    return with_number(node, OP_DIV, lower_binary(node), node->input_count);
}

static Prim *lower_reciprocal(Node *node) {
    return binary(node, OP_DIV, number(node, node->inputs[0], 1), node->inputs[0]);
}

static Prim *lower_pow(Node *node) {
    Prim *base = node->inputs[0], *exponent = node->inputs[1];
    if (base->dtype == U32 || base->dtype == U64)
        fail(STATUS_UNSUPPORTED, "the base %s cannot be %s", operand_label(node, 0), dtype_name(base->dtype));
    if (base->dtype == exponent->dtype)
        return binary(node, OP_POW, base, exponent);
    DType working = base->dtype == F64 ? F64 : F32;
    Prim *real = cast(node, binary(node, OP_POW, cast(node, base, working), cast(node, exponent, working)),
                      base->dtype);
    if (dtype_is_float(base->dtype))
        return real;
    /* A float's power may fall just short of a whole number, which truncation would then miss. */
    Prim *exact =
        cast(node, binary(node, OP_POW, cast(node, base, I64), cast(node, exponent, I64)), base->dtype);
    if (!dtype_is_float(exponent->dtype))
        return exact;
    return choose(node, binary(node, OP_EQUAL, exponent, unary(node, OP_FLOOR, exponent)), exact, real);
}

/* Mod of shape arithmetic by positive divisors, which needs no guard on the remainder's sign. Else NULL. */
static Prim *mod_of_extents(Node *node, const Prim *remainder) {
    if (!remainder->is_shape_only || remainder->kind != PRIM_MAP ||
        !depends_on_symbols(node->shape_values, remainder))
        return NULL;
    const Extent *dividends = shape_values_prove(node->shape_values, node->scratch, remainder->inputs[0]);
    const Extent *divisors = shape_values_prove(node->shape_values, node->scratch, remainder->inputs[1]);
    if (!dividends || !divisors)
        return NULL;
    Extent *items = NEW_N(node->scratch, Extent, remainder->count.constant);
    for (int i = 0; i < remainder->count.constant; i++) {
        if (!extent_is_small(dividends[i]) || !extent_is_small(divisors[i]) ||
            !extent_always_le(fixed(1), divisors[i]))
            return NULL;
        items[i] = extent_mod(dividends[i], divisors[i]);
    }
    return compose_extents(node, remainder->dtype, &remainder->shape, items);
}

static Prim *lower_mod(Node *node) {
    Prim *divisor = node->inputs[1], *rest = binary(node, OP_REM, node->inputs[0], divisor);
    if (attr_integer(node, "fmod", 0))
        return rest;
    Prim *followed = mod_of_extents(node, rest);
    if (followed)
        return followed;
    Prim *opposed =
        binary(node, OP_XOR, with_number(node, OP_LESS, rest, 0), with_number(node, OP_LESS, divisor, 0));
    Prim *zero = dtype_is_float(rest->dtype) ? times(node, unary(node, OP_SIGN, divisor), 0) : rest;
    return choose(node, with_number(node, OP_EQUAL, rest, 0), zero,
                  choose(node, opposed, binary(node, OP_ADD, rest, divisor), rest));
}

static Prim *lower_clip(Node *node) {
    Prim *x = node->inputs[0], *low = operand_scalar(node, 1, "min"), *high = operand_scalar(node, 2, "max");
    x = low ? binary(node, OP_MAX, x, low) : x;
    return high ? binary(node, OP_MIN, x, high) : x;
}

static Prim *lower_is_inf(Node *node) {
    Prim *x = node->inputs[0];
    bool negative = attr_integer(node, "detect_negative", 1),
         positive = attr_integer(node, "detect_positive", 1);
    if (!negative && !positive)
        return build_broadcast(node->graph, build_integer(node->graph, BOOL, 0), &x->shape);
    return with_number(node, OP_EQUAL, negative && positive ? unary(node, OP_ABS, x) : x,
                       positive ? INFINITY : -INFINITY);
}

static Prim *lower_where(Node *node) {
    return choose(node, node->inputs[0], node->inputs[1], node->inputs[2]);
}

static Prim *lower_bit_not(Node *node) {
    Prim *x = node->inputs[0];
    return binary(node, OP_BIT_XOR, x, build_integer(node->graph, x->dtype, -1));
}

/* A count that is negative, or is no less than the width, shifts every bit out. */
static Prim *lower_shift(Node *node) {
    Prim *x = node->inputs[0], *count = node->inputs[1], *last = number(node, x, dtype_bits(x->dtype) - 1);
    bool is_left = attr_is(node, "direction", "LEFT"), is_signed = dtype_kind(x->dtype) == DTYPE_SIGNED;
    Prim *fits = binary(node, OP_EQUAL, binary(node, OP_BIT_AND, count, last), count);
    Prim *shifted =
        binary(node, is_left ? OP_SHIFT_LEFT : OP_SHIFT_RIGHT, x, choose(node, fits, count, last));
    return is_signed && !is_left ? shifted : choose(node, fits, shifted, number(node, x, 0));
}

static Prim *lower_bit_cast(Node *node) {
    return build_bit_cast(node->graph, node->inputs[0], attr_dtype(node, "to", F32));
}

/* The power of two above or below a magnitude. */
static Prim *power_of_two(Node *node, Prim *x, bool rounds_up) {
    enum { FRACTION = (1 << 23) - 1, EXPONENT = 255 << 23 };
    x = cast(node, x, F32);
    Prim *bits = with_number(node, OP_ADD, build_bit_cast(node->graph, x, I32), rounds_up ? FRACTION : 0);
    return choose(node, unary(node, OP_IS_NAN, x), x,
                  build_bit_cast(node->graph, with_number(node, OP_BIT_AND, bits, EXPONENT), F32));
}

/* As ONNX defines a cast: to a small float it may saturate, and to an integer of under 8 bits it wraps. */
static Prim *converted(Node *node, DType dtype) {
    Prim *x = node->inputs[0];
    if (dtype == F8E8M0 && x->dtype != dtype && !attr_is(node, "round_mode", "nearest"))
        x = power_of_two(node, x, !attr_is(node, "round_mode", "down"));
    if (dtype_is_small_float(dtype))
        return compose_small_float(node, x, dtype);
    return cast(node, dtype_is_packed(dtype) && dtype_is_float(x->dtype) ? cast(node, x, I32) : x, dtype);
}

static Prim *lower_cast(Node *node) {
    return converted(node, attr_dtype(node, "to", F32));
}

static Prim *lower_cast_like(Node *node) {
    return converted(node, node->inputs[1]->dtype);
}

/* These have a meaning only for 8-bit floats. */
#define FLOAT8_ROUNDING "saturate:flag round_mode:up|down|nearest"

static const Operator rows[] = {
    {"Abs", lower_unary, 1, 1, NUMBERS, .variant = OP_ABS},
    {"Acos", lower_unary, 1, 1, FLOATS, .variant = OP_ACOS},
    {"Acosh", lower_unary, 1, 1, FLOATS, .variant = OP_ACOSH},
    {"Add", lower_binary, 2, 2, NUMBERS, .variant = OP_ADD},
    {"And", lower_binary, 2, 2, BOOLS, .variant = OP_AND},
    {"Asin", lower_unary, 1, 1, FLOATS, .variant = OP_ASIN},
    {"Asinh", lower_unary, 1, 1, FLOATS, .variant = OP_ASINH},
    {"Atan", lower_unary, 1, 1, FLOATS, .variant = OP_ATAN},
    {"Atanh", lower_unary, 1, 1, FLOATS, .variant = OP_ATANH},
    {"BitCast", lower_bit_cast, 1, 1, ANY_DTYPE, .attributes = "to!:dtype"},
    {"BitShift", lower_shift, 2, 2, INTEGERS, .attributes = "direction!:LEFT|RIGHT"},
    {"BitwiseAnd", lower_binary, 2, 2, INTEGERS, .variant = OP_BIT_AND},
    {"BitwiseNot", lower_bit_not, 1, 1, .dtypes = INTEGERS},
    {"BitwiseOr", lower_binary, 2, 2, INTEGERS, .variant = OP_BIT_OR},
    {"BitwiseXor", lower_binary, 2, 2, INTEGERS, .variant = OP_BIT_XOR},
    {"Cast", lower_cast, 1, 1, ANY_DTYPE, .attributes = "to!:dtype " FLOAT8_ROUNDING},
    {"CastLike", lower_cast_like, 2, 2, ANY_DTYPE, .attributes = FLOAT8_ROUNDING, .unread = OPERAND(1)},
    {"Ceil", lower_unary, 1, 1, FLOATS, .variant = OP_CEIL},
    {"Clip", lower_clip, 1, 3, NUMBERS, .attributes = "min:real max:real"},
    {"Cos", lower_unary, 1, 1, FLOATS, .variant = OP_COS},
    {"Cosh", lower_unary, 1, 1, FLOATS, .variant = OP_COSH},
    {"Div", lower_binary, 2, 2, NUMBERS, .variant = OP_DIV},
    {"Equal", lower_binary, 2, 2, ANY_DTYPE, .variant = OP_EQUAL},
    {"Erf", lower_unary, 1, 1, FLOATS, .variant = OP_ERF},
    {"Exp", lower_unary, 1, 1, FLOATS, .variant = OP_EXP},
    {"Floor", lower_unary, 1, 1, FLOATS, .variant = OP_FLOOR},
    {"Greater", lower_swapped, 2, 2, NUMBERS, .variant = OP_LESS},
    {"GreaterOrEqual", lower_swapped, 2, 2, NUMBERS, .variant = OP_LESS_EQUAL},
    {"IsInf", lower_is_inf, 1, 1, FLOATS, .attributes = "detect_negative:flag detect_positive:flag"},
    {"IsNaN", lower_unary, 1, 1, FLOATS, .variant = OP_IS_NAN},
    {"Less", lower_binary, 2, 2, NUMBERS, .variant = OP_LESS},
    {"LessOrEqual", lower_binary, 2, 2, NUMBERS, .variant = OP_LESS_EQUAL},
    {"Log", lower_unary, 1, 1, FLOATS, .variant = OP_LOG},
    {"Max", lower_binary, 1, MANY, NUMBERS, .variant = OP_MAX},
    {"Mean", lower_mean, 1, MANY, FLOATS, .variant = OP_ADD, .in_f32 = true},
    {"Min", lower_binary, 1, MANY, NUMBERS, .variant = OP_MIN},
    {"Mod", lower_mod, 2, 2, NUMBERS, .attributes = "fmod:flag"},
    {"Mul", lower_binary, 2, 2, NUMBERS, .variant = OP_MUL},
    {"Neg", lower_unary, 1, 1, NUMBERS, .variant = OP_NEG},
    {"Not", lower_unary, 1, 1, BOOLS, .variant = OP_NOT},
    {"Or", lower_binary, 2, 2, BOOLS, .variant = OP_OR},
    {"Pow", lower_pow, 2, 2, .dtypes = NUMBERS},
    {"Reciprocal", lower_reciprocal, 1, 1, .dtypes = FLOATS},
    {"Round", lower_unary, 1, 1, FLOATS, .variant = OP_ROUND},
    {"Sign", lower_unary, 1, 1, NUMBERS, .variant = OP_SIGN},
    {"Sin", lower_unary, 1, 1, FLOATS, .variant = OP_SIN},
    {"Sinh", lower_unary, 1, 1, FLOATS, .variant = OP_SINH},
    {"Sqrt", lower_unary, 1, 1, FLOATS, .variant = OP_SQRT},
    {"Sub", lower_binary, 2, 2, NUMBERS, .variant = OP_SUB},
    {"Sum", lower_binary, 1, MANY, NUMBERS, .variant = OP_ADD},
    {"Tan", lower_unary, 1, 1, FLOATS, .variant = OP_TAN},
    {"Where", lower_where, 3, 3, .dtypes = BOOLS},
    {"Xor", lower_binary, 2, 2, BOOLS, .variant = OP_XOR},
};

const OperatorGroup elementwise_operators = {"Element-wise", rows, COUNT_OF(rows)};
