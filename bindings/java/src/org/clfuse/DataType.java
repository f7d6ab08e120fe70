package org.clfuse;

/** The type of a tensor's elements. Those of under 8 bits share bytes, low bits first, and can have no strides. */
public enum DataType { // In the order of clf_dtype.
    /** IEEE single precision. */
    F32(32),
    /** IEEE half precision. */
    F16(16),
    /** A signed 64-bit integer. */
    I64(64),
    /** A signed 32-bit integer. */
    I32(32),
    /** A signed byte. */
    I8(8),
    /** An unsigned byte. */
    U8(8),
    /** A byte that is 0 or 1. */
    BOOL(8),
    /** IEEE double precision. */
    F64(64),
    /** bfloat16, the upper half of a float. */
    BF16(16),
    /** A signed 16-bit integer. */
    I16(16),
    /** An unsigned 16-bit integer. */
    U16(16),
    /** An unsigned 32-bit integer. */
    U32(32),
    /** An unsigned 64-bit integer. */
    U64(64),
    /** A signed 4-bit integer. */
    I4(4),
    /** An unsigned 4-bit integer. */
    U4(4),
    /** A signed 2-bit integer. */
    I2(2),
    /** An unsigned 2-bit integer. */
    U2(2),
    /** ONNX's float8e4m3fn. */
    F8E4M3FN(8),
    /** ONNX's float8e4m3fnuz. */
    F8E4M3FNUZ(8),
    /** ONNX's float8e5m2. */
    F8E5M2(8),
    /** ONNX's float8e5m2fnuz. */
    F8E5M2FNUZ(8),
    /** ONNX's float8e8m0, a power of two. */
    F8E8M0(8),
    /** ONNX's float4e2m1. */
    F4E2M1(4);

    final int bits;

    DataType(int bits) {
        this.bits = bits;
    }

    /** Returns the bytes in one element, rounded up. */
    public int byteSize() {
        return (bits + 7) / 8;
    }
}
