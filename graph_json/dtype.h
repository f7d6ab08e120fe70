/* Element types. Each is a row of the table in dtype.c. */
#ifndef GRAPH_JSON_DTYPE_H
#define GRAPH_JSON_DTYPE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Numbered as the public clf_dtype is. Elements of under 8 bits share bytes, low bits first. */
typedef enum DType {
    F32,
    F16,
    I64,
    I32,
    I8,
    U8,
    BOOL,
    F64,
    BF16,
    I16,
    U16,
    U32,
    U64,
    I4,
    U4,
    I2,
    U2,
    F8E4M3FN,
    F8E4M3FNUZ,
    F8E5M2,
    F8E5M2FNUZ,
    F8E8M0,
    F4E2M1,
    DTYPE_COUNT
} DType;
typedef enum DTypeKind { DTYPE_FLOAT, DTYPE_SIGNED, DTYPE_UNSIGNED, DTYPE_BOOL } DTypeKind;

/* A float of 8 bits or fewer. Its codes are those of magnitudes, without the sign. */
typedef struct SmallFloat {
    uint8_t fraction, bias;
    uint8_t sign;     /* Its bit; 0 if there is none. */
    uint8_t largest;  /* The code of the largest finite value. */
    uint8_t overflow; /* What a larger value becomes: infinity, NaN, or the largest. */
    uint8_t nan;      /* What NaN becomes. If it is the sign bit, there is no negative zero. */
} SmallFloat;

typedef struct DTypeInfo {
    const char *name; /* In graphs and reports: "f32". */
    int bits;         /* Of a stored element. */
    DTypeKind kind;
    int onnx_code;           /* Its TensorProto.DataType. */
    const char *npy;         /* Its "descr" in a .npy header: "<f4". NULL if NumPy lacks it. */
    const char *safetensors; /* Its "dtype" in a safetensors header: "F32". */
    int64_t least, greatest; /* The range of an integer or a bool; 0 for a float. U64's are its bits. */
    double largest_finite;   /* Of a float; 0 for any other kind. */
    SmallFloat small;
} DTypeInfo;

extern const DTypeInfo dtype_table[DTYPE_COUNT];

static inline const char *dtype_name(DType dtype) {
    return dtype_table[dtype].name;
}

static inline int dtype_bits(DType dtype) {
    return dtype_table[dtype].bits;
}

/* Whether several elements share a byte. */
static inline bool dtype_is_packed(DType dtype) {
    return dtype_bits(dtype) < 8;
}

/* The bytes that `count` elements take. */
static inline int64_t dtype_bytes(DType dtype, int64_t count) {
    return (count * dtype_bits(dtype) + 7) / 8;
}

/* The bytes that one element takes on its own. */
static inline size_t dtype_size(DType dtype) {
    return (size_t)dtype_bytes(dtype, 1);
}

/* The narrowest dtype that NumPy has and that holds all the values of this one. */
static inline DType dtype_unpacked(DType dtype) {
    const DTypeInfo *info = &dtype_table[dtype];
    return info->npy ? dtype : info->kind == DTYPE_FLOAT ? F32 : info->kind == DTYPE_SIGNED ? I8 : U8;
}

static inline DTypeKind dtype_kind(DType dtype) {
    return dtype_table[dtype].kind;
}

static inline bool dtype_is_float(DType dtype) {
    return dtype_kind(dtype) == DTYPE_FLOAT;
}

/* An integer of 8 bits or fewer, as quantisation gives. */
static inline bool dtype_is_narrow_integer(DType dtype) {
    return dtype_bits(dtype) <= 8 &&
           (dtype_kind(dtype) == DTYPE_SIGNED || dtype_kind(dtype) == DTYPE_UNSIGNED);
}

static inline bool dtype_is_small_float(DType dtype) {
    return dtype_is_float(dtype) && dtype_bits(dtype) <= 8;
}

/* Whether its values are so far apart that a rounding before a cast to it can show as a whole step. */
static inline bool dtype_is_coarse(DType dtype) {
    return !dtype_is_float(dtype) || dtype_is_small_float(dtype);
}

static inline int64_t dtype_least(DType dtype) {
    return dtype_table[dtype].least;
}

static inline int64_t dtype_greatest(DType dtype) {
    return dtype_table[dtype].greatest;
}

static inline double dtype_largest_finite(DType dtype) {
    return dtype_table[dtype].largest_finite;
}

/* ONNX's name for it: "float32". */
const char *dtype_long_name(DType dtype);

/* The format's dtype with this name, short or long. False if there is none. */
bool dtype_from_name(const char *name, DType *dtype);

/* The dtype that safetensors spells so. False if there is none. */
bool dtype_from_safetensors(const char *name, DType *dtype);

/* The dtype for a number of ONNX's TensorProto.DataType. False if there is none. */
bool dtype_from_onnx(int64_t code, DType *dtype);

/* The name of any of ONNX's types, for messages: "bfloat16". */
const char *onnx_dtype_name(int64_t code);

#endif
