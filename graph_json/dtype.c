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
    [U32]  = {"u32",  32,   DTYPE_UNSIGNED, 12,   "<u4", "U32",  0, UINT32_MAX},
    [U64]  = {"u64",  64,   DTYPE_UNSIGNED, 13,   "<u8", "U64",  0, -1},
    [I4]   = {"i4",   4,    DTYPE_SIGNED,   22,   NULL,  "I4",   -8, 7},
    [U4]   = {"u4",   4,    DTYPE_UNSIGNED, 21,   NULL,  "U4",   0, 15},
    [I2]   = {"i2",   2,    DTYPE_SIGNED,   26,   NULL,  "I2",   -2, 1},
    [U2]   = {"u2",   2,    DTYPE_UNSIGNED, 25,   NULL,  "U2",   0, 3},
    [F8E4M3FN]   = {"f8e4m3fn",   8, DTYPE_FLOAT, 17, NULL, "F8_E4M3",     0, 0, 448,     {3, 7,   0x80, 0x7E, 0x7F, 0x7F}},
    [F8E4M3FNUZ] = {"f8e4m3fnuz", 8, DTYPE_FLOAT, 18, NULL, "F8_E4M3FNUZ", 0, 0, 240,     {3, 8,   0x80, 0x7F, 0x80, 0x80}},
    [F8E5M2]     = {"f8e5m2",     8, DTYPE_FLOAT, 19, NULL, "F8_E5M2",     0, 0, 57344,   {2, 15,  0x80, 0x7B, 0x7C, 0x7E}},
    [F8E5M2FNUZ] = {"f8e5m2fnuz", 8, DTYPE_FLOAT, 20, NULL, "F8_E5M2FNUZ", 0, 0, 57344,   {2, 16,  0x80, 0x7F, 0x80, 0x80}},
    [F8E8M0]     = {"f8e8m0",     8, DTYPE_FLOAT, 24, NULL, "F8_E8M0",     0, 0, 0x1p127, {0, 127, 0,    0xFE, 0xFF, 0xFF}},
    [F4E2M1]     = {"f4e2m1",     4, DTYPE_FLOAT, 23, NULL, "F4",          0, 0, 6,       {1, 1,   0x08, 0x07, 0x07, 0}},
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
