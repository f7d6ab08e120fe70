#include "fusion/ir/scalar.h"

#include <math.h>

#define REAL(name, value)                                                                                    \
    static double real_##name(double a, double b) {                                                          \
        (void)b;                                                                                             \
        return (value);                                                                                      \
    }
#define INTEGER(name, value)                                                                                 \
    static int64_t integer_##name(int64_t a, int64_t b) {                                                    \
        (void)b;                                                                                             \
        return (int64_t)(value);                                                                             \
    }

static int64_t wrapping_power(int64_t base, int64_t exponent) {
    if (exponent < 0)
        return base == 1 ? 1 : base == -1 ? (exponent & 1 ? -1 : 1) : 0;
    uint64_t result = 1;
    for (uint64_t factor = (uint64_t)base; exponent; exponent /= 2, factor *= factor)
        result *= exponent & 1 ? factor : 1;
    return (int64_t)result;
}

/* clang-format off */
REAL(neg, -a)           REAL(abs, fabs(a))      REAL(sign, a > 0 ? 1 : a < 0 ? -1 : a)
REAL(floor, floor(a))   REAL(ceil, ceil(a))     REAL(round, nearbyint(a))
REAL(sqrt, sqrt(a))     REAL(exp, exp(a))       REAL(expm1, expm1(a))
REAL(log, log(a))       REAL(log1p, log1p(a))   REAL(sigmoid, 1 / (1 + exp(-a)))    REAL(erf, erf(a))
REAL(sin, sin(a))       REAL(cos, cos(a))       REAL(tan, tan(a))
REAL(asin, asin(a))     REAL(acos, acos(a))     REAL(atan, atan(a))
REAL(sinh, sinh(a))     REAL(cosh, cosh(a))     REAL(tanh, tanh(a))
REAL(asinh, asinh(a))   REAL(acosh, acosh(a))   REAL(atanh, atanh(a))               REAL(is_nan, isnan(a) != 0)
REAL(add, a + b)        REAL(sub, a - b)        REAL(mul, a * b)
REAL(div, a / b)        REAL(rem, fmod(a, b))   REAL(pow, pow(a, b))
REAL(max, a > b || isnan(a) ? a : b)            REAL(min, a < b || isnan(a) ? a : b)
REAL(equal, a == b)     REAL(less, a < b)       REAL(less_equal, a <= b)

INTEGER(same, a)                        INTEGER(neg, 0 - (uint64_t)a)
INTEGER(sign, (a > 0) - (a < 0))        INTEGER(abs, a < 0 ? 0 - (uint64_t)a : (uint64_t)a)
INTEGER(add, (uint64_t)a + (uint64_t)b) INTEGER(sub, (uint64_t)a - (uint64_t)b)
INTEGER(mul, (uint64_t)a * (uint64_t)b) INTEGER(pow, wrapping_power(a, b))
INTEGER(div, b == 0 ? 0 : b == -1 ? integer_neg(a, 0) : a / b)
INTEGER(rem, b == 0 || b == -1 ? 0 : a % b)
INTEGER(max, a > b ? a : b)             INTEGER(min, a < b ? a : b)
INTEGER(equal, a == b)                  INTEGER(less, a < b)            INTEGER(less_equal, a <= b)
INTEGER(not, !a)    INTEGER(and, a && b)    INTEGER(or, a || b)         INTEGER(xor, !a != !b)
INTEGER(bit_and, a & b)                 INTEGER(bit_or, a | b)          INTEGER(bit_xor, a ^ b)
INTEGER(shift_left, (uint64_t)a << (b & 63))    INTEGER(shift_right, a >> (b & 63))

#define UNSIGNED(name, value) \
    static int64_t unsigned_##name(int64_t left, int64_t right) { \
        uint64_t a = (uint64_t)left, b = (uint64_t)right; \
        (void)b; \
        return (int64_t)(value); \
    }
UNSIGNED(abs, a)                UNSIGNED(sign, a != 0)          UNSIGNED(shift_right, a >> (b & 63))
UNSIGNED(div, b ? a / b : 0)    UNSIGNED(rem, b ? a % b : 0)
UNSIGNED(max, a > b ? a : b)    UNSIGNED(min, a < b ? a : b)    UNSIGNED(less, a < b)   UNSIGNED(less_equal, a <= b)

/* On the device a bool is an int that is 0 or 1; $U is the unsigned twin of $T, which wraps where $T may not. */
#define LIBRARY(name, cost) {#name, 1, cost, false, false, real_##name, NULL, #name "($0)"}
#define FAST(name, cost)    {#name, 1, cost, false, false, real_##name, NULL, #name "($0)", NULL, "fast_" #name}
#define IF_UNSIGNED(name, text) .unsigned_integer = unsigned_##name, .cl_unsigned = text
#define WRAPPING(sign)      "as_$T(as_$U($0) " sign " as_$U($1))"

static const ScalarInfo table[OP_COUNT] = {
    [OP_CAST]    = {"cast", 1, 1},
    [OP_BIT_CAST] = {"bit_cast", 1, 1},
    [OP_NEG]     = {"neg", 1, 1, false, false, real_neg, integer_neg, "-$0", "as_$T(-as_$U($0))"},
    [OP_ABS]     = {"abs", 1, 1, false, false, real_abs, integer_abs, "fabs($0)", "as_$T(abs($0))",
                    IF_UNSIGNED(abs, "$0")},
    [OP_SIGN]    = {"sign", 1, 3, false, true, real_sign, integer_sign,
                    "$0 > 0.0f ? ($T)1.0f : $0 < 0.0f ? ($T)-1.0f : $0", "clamp($0, ($T)-1, ($T)1)",
                    IF_UNSIGNED(sign, "as_$T(min(as_$U($0), ($U)1))")},
    [OP_FLOOR]   = {"floor", 1, 1, false, true, real_floor, integer_same, "floor($0)", "$0"},
    [OP_CEIL]    = {"ceil", 1, 1, false, true, real_ceil, integer_same, "ceil($0)", "$0"},
    [OP_ROUND]   = {"round", 1, 1, false, true, real_round, integer_same, "rint($0)", "$0"},
    [OP_SQRT]    = LIBRARY(sqrt, 8),
    [OP_EXP]     = FAST(exp, 14),
    [OP_EXPM1]   = LIBRARY(expm1, 50),
    [OP_LOG]     = LIBRARY(log, 40),
    [OP_LOG1P]   = LIBRARY(log1p, 50),
    [OP_SIGMOID] = {"sigmoid", 1, 22, false, false, real_sigmoid, NULL, "1.0f / (1.0f + exp(-$0))", NULL, "fast_sigmoid"},
    [OP_ERF]     = FAST(erf, 24),
    [OP_SIN]     = LIBRARY(sin, 50),    [OP_COS]   = LIBRARY(cos, 50),    [OP_TAN]   = LIBRARY(tan, 80),
    [OP_ASIN]    = LIBRARY(asin, 60),   [OP_ACOS]  = LIBRARY(acos, 60),   [OP_ATAN]  = LIBRARY(atan, 60),
    [OP_SINH]    = LIBRARY(sinh, 80),   [OP_COSH]  = LIBRARY(cosh, 80),   [OP_TANH]  = FAST(tanh, 28),
    [OP_ASINH]   = LIBRARY(asinh, 100), [OP_ACOSH] = LIBRARY(acosh, 100), [OP_ATANH] = LIBRARY(atanh, 100),
    [OP_IS_NAN]  = {"is_nan", 1, 1, true, false, real_is_nan, NULL, "$0 != $0"},
    [OP_NOT]     = {"not", 1, 1, true, false, NULL, integer_not, NULL, "$0 == 0"},
    [OP_ADD]     = {"add", 2, 1, false, false, real_add, integer_add, "$0 + $1", WRAPPING("+")},
    [OP_SUB]     = {"sub", 2, 1, false, false, real_sub, integer_sub, "$0 - $1", WRAPPING("-")},
    [OP_MUL]     = {"mul", 2, 1, false, false, real_mul, integer_mul, "$0 * $1", WRAPPING("*")},
    [OP_DIV]     = {"div", 2, 6, false, false, real_div, integer_div, "$0 / $1",
                    "$1 == 0 ? ($T)0 : $1 == -1 ? as_$T(-as_$U($0)) : $0 / ($1 == 0 || $1 == -1 ? ($T)3 : $1)",
                    IF_UNSIGNED(div, "$1 == 0 ? ($T)0 : as_$T(as_$U($0) / max(as_$U($1), ($U)1))")},
    [OP_REM]     = {"rem", 2, 60, false, true, real_rem, integer_rem, "fmod($0, $1)",
                    "as_$T(abs($0) % max(abs($1), ($U)1)) * clamp($0, ($T)-1, ($T)1)",
                    IF_UNSIGNED(rem, "as_$T(as_$U($0) % max(as_$U($1), ($U)1))")},
    [OP_POW]     = {"pow", 2, 200, false, false, real_pow, integer_pow, "pow($0, $1)", "power_$T($0, $1)"},
    [OP_MAX]     = {"max", 2, 2, false, false, real_max, integer_max, "$0 != $0 ? $0 : $0 > $1 ? $0 : $1", "max($0, $1)",
                    IF_UNSIGNED(max, "as_$T(max(as_$U($0), as_$U($1)))")},
    [OP_MIN]     = {"min", 2, 2, false, false, real_min, integer_min, "$0 != $0 ? $0 : $0 < $1 ? $0 : $1", "min($0, $1)",
                    IF_UNSIGNED(min, "as_$T(min(as_$U($0), as_$U($1)))")},
    [OP_EQUAL]   = {"equal", 2, 1, true, true, real_equal, integer_equal, "$0 == $1", "$0 == $1"},
    [OP_LESS]    = {"less", 2, 1, true, true, real_less, integer_less, "$0 < $1", "$0 < $1",
                    IF_UNSIGNED(less, "as_$U($0) < as_$U($1)")},
    [OP_LESS_EQUAL] = {"less_equal", 2, 1, true, true, real_less_equal, integer_less_equal, "$0 <= $1", "$0 <= $1",
                    IF_UNSIGNED(less_equal, "as_$U($0) <= as_$U($1)")},
    [OP_AND]     = {"and", 2, 1, true, false, NULL, integer_and, NULL, "$0 && $1"},
    [OP_OR]      = {"or", 2, 1, true, false, NULL, integer_or, NULL, "$0 || $1"},
    [OP_XOR]     = {"xor", 2, 1, true, false, NULL, integer_xor, NULL, "!$0 != !$1"},
    [OP_BIT_AND] = {"bit_and", 2, 1, false, false, NULL, integer_bit_and, NULL, "$0 & $1"},
    [OP_BIT_OR]  = {"bit_or", 2, 1, false, false, NULL, integer_bit_or, NULL, "$0 | $1"},
    [OP_BIT_XOR] = {"bit_xor", 2, 1, false, false, NULL, integer_bit_xor, NULL, "$0 ^ $1"},
    [OP_SHIFT_LEFT]  = {"shift_left", 2, 1, false, false, NULL, integer_shift_left, NULL, "as_$T(as_$U($0) << as_$U($1))"},
    [OP_SHIFT_RIGHT] = {"shift_right", 2, 1, false, false, NULL, integer_shift_right, NULL, "$0 >> $1",
                    IF_UNSIGNED(shift_right, "as_$T(as_$U($0) >> as_$U($1))")},
    [OP_SELECT]  = {"select", 3, 1, false, false, NULL, NULL, "$0 ? $1 : $2", "$0 ? $1 : $2"},
};
/* clang-format on */

const ScalarInfo *scalar_info(ScalarOp op) {
    return &table[op];
}
