package org.clfuse;

/** The type of a tensor's elements. */
public enum DataType { // In the order of clf_dtype.
    /** IEEE single precision. */
    F32(4),
    /** IEEE half precision. */
    F16(2),
    /** A signed 64-bit integer. */
    I64(8),
    /** A signed 32-bit integer. */
    I32(4),
    /** A signed byte. */
    I8(1),
    /** An unsigned byte. */
    U8(1),
    /** A byte that is 0 or 1. */
    BOOL(1);

    private final int byteSize;

    DataType(int byteSize) {
        this.byteSize = byteSize;
    }

    /** Returns the bytes in one element. */
    public int byteSize() {
        return byteSize;
    }
}
