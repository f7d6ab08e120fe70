/* The scalar operations that maps apply, each defined once. */
#ifndef FUSION_IR_SCALAR_H
#define FUSION_IR_SCALAR_H

#include "graph_json/tensor.h"

typedef enum ScalarOp {
    OP_CAST,     /* To the map's own dtype. Floats truncate and saturate, NaN giving 0; integers wrap. */
    OP_BIT_CAST, /* The operand's bits as the map's own dtype, which has as many. */
    OP_NEG,
    OP_ABS,
    OP_SIGN,
    OP_FLOOR,
    OP_CEIL,
    OP_ROUND, /* Halves to even. */
    OP_SQRT,
    OP_EXP,
    OP_EXPM1,
    OP_LOG,
    OP_LOG1P,
    OP_SIGMOID,
    OP_ERF,
    OP_SIN,
    OP_COS,
    OP_TAN,
    OP_ASIN,
    OP_ACOS,
    OP_ATAN,
    OP_SINH,
    OP_COSH,
    OP_TANH,
    OP_ASINH,
    OP_ACOSH,
    OP_ATANH,
    OP_IS_NAN,
    OP_NOT,
    OP_ADD,
    OP_SUB,
    OP_MUL,
    OP_DIV, /* Integers truncate, and give 0 for a zero divisor. */
    OP_REM, /* Has the dividend's sign, as C's % and fmod do. Integers give 0 for a zero divisor. */
    OP_POW,
    OP_MAX,
    OP_MIN, /* NaN if either operand is. */
    OP_EQUAL,
    OP_LESS,
    OP_LESS_EQUAL,
    OP_AND,
    OP_OR,
    OP_XOR,
    OP_BIT_AND,
    OP_BIT_OR,
    OP_BIT_XOR,
    OP_SHIFT_LEFT,  /* The count is from 0 to one less than the dtype's bits. */
    OP_SHIFT_RIGHT, /* The same. It keeps the sign of a signed dtype. */
    OP_SELECT,      /* condition, if true, if false */
    OP_COUNT
} ScalarOp;

typedef struct ScalarInfo {
    const char *name;
    int arity;
    int cost;        /* In additions, roughly. */
    bool gives_bool; /* Else its operands' dtype. */
    bool jumps;      /* A rounding in an operand can change the result by a whole step. */

    /* On the host, with bools as 0 and 1; NULL for a kind of operand that it does not take. Unused operands
     * are ignored. Integers wrap. The casts and OP_SELECT mix kinds, and have neither. */
    double (*real)(double a, double b);
    int64_t (*integer)(int64_t a, int64_t b);

    /* In OpenCL C, with $0, $1 and $2 for the operands and $T for their type. */
    const char *cl_real, *cl_integer;
    const char *cl_fast; /* A helper of math.cl that stands in for `cl_real` unless results must be exact. */

    /* Where unsigned integers differ from signed ones with the same bits; else NULL. */
    int64_t (*unsigned_integer)(int64_t a, int64_t b);
    const char *cl_unsigned;
} ScalarInfo;

const ScalarInfo *scalar_info(ScalarOp op);

#endif
