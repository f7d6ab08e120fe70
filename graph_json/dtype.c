#include "graph_json/dtype.h"

#include <float.h>
#include <string.h>

#include "base/array.h"

// clang-format off
const DTypeInfo dtype_table[DTYPE_COUNT] = {
    /*        name    bits  kind            ONNX  .npy   safetensors, and the range */
    [F32]  = {"f32",  32,   DTYPE_FLOAT,    1,    "<f4", "F32",  .largest_finite = FLT_MAX},
    [F16]  = {"f16",  16,   DTYPE_FLOAT,    10,   "<f2", "F16",  .largest_finite = 65504},
    [I64]  = {"i64",  64,   DTYPE_SIGNED,   7,    "<i8", "I64",  INT64_MIN, INT64_MAX},
    [I32]  = {"i32",  32,   DTYPE_SIGNED,   6,    "<i4", "I32",  INT32_MIN, INT32_MAX},
    [I8]   = {"i8",   8,    DTYPE_SIGNED,   3,    "|i1", "I8",   INT8_MIN, INT8_MAX},
    [U8]   = {"u8",   8,    DTYPE_UNSIGNED, 2,    "|u1", "U8",   0, UINT8_MAX},
    [BOOL] = {"bool", 8,    DTYPE_BOOL,     9,    "|b1", "BOOL", 0, 1},
    [F64]  = {"f64",  64,   DTYPE_FLOAT,    11,   "<f8", "F64",  .largest_finite = DBL_MAX},
    [BF16] = {"bf16", 16,   DTYPE_FLOAT,    16,   NULL,  "BF16", .largest_finite = 0x1.FEp127},
    [I16]  = {"i16",  16,   DTYPE_SIGNED,   5,    "<i2", "I16",  INT16_MIN, INT16_MAX},
    [U16]  = {"u16",  16,   DTYPE_UNSIGNED, 4,    "<u2", "U16",  0, UINT16_MAX},
    [I4]   = {"i4",   4,    DTYPE_SIGNED,   22,   NULL,  "I4",   -8, 7},
    [U4]   = {"u4",   4,    DTYPE_UNSIGNED, 21,   NULL,  "U4",   0, 15},
    [I2]   = {"i2",   2,    DTYPE_SIGNED,   26,   NULL,  "I2",   -2, 1},
    [U2]   = {"u2",   2,    DTYPE_UNSIGNED, 25,   NULL,  "U2",   0, 3},
};
// clang-format on

const char *dtype_long_name(DType dtype) {
    return onnx_dtype_name(dtype_table[dtype].onnx_code);
}

bool dtype_from_name(const char *name, DType *dtype) {
    for (int candidate = 0; candidate < DTYPE_COUNT; candidate++) {
        if (strcmp(name, dtype_name((DType)candidate)) == 0 ||
            strcmp(name, dtype_long_name((DType)candidate)) == 0) {
            *dtype = (DType)candidate;
            return true;
        }
    }
    return false;
}

bool dtype_from_safetensors(const char *name, DType *dtype) {
    for (int candidate = 0; candidate < DTYPE_COUNT; candidate++) {
        if (strcmp(name, dtype_table[candidate].safetensors) == 0) {
            *dtype = (DType)candidate;
            return true;
        }
    }
    return false;
}

bool dtype_from_onnx(int64_t code, DType *dtype) {
    for (int candidate = 0; candidate < DTYPE_COUNT; candidate++) {
        if (dtype_table[candidate].onnx_code == code) {
            *dtype = (DType)candidate;
            return true;
        }
    }
    return false;
}

const char *onnx_dtype_name(int64_t code) {
    static const char *const names[] = {
        "undefined",      "float32",  "uint8",        "int8",           "uint16",
        "int16",          "int32",    "int64",        "string",         "bool",
        "float16",        "float64",  "uint32",       "uint64",         "complex64",
        "complex128",     "bfloat16", "float8e4m3fn", "float8e4m3fnuz", "float8e5m2",
        "float8e5m2fnuz", "uint4",    "int4",         "float4e2m1",     "float8e8m0",
        "uint2",          "int2"};
    return code >= 0 && code < COUNT_OF(names) ? names[code] : "unknown";
}
