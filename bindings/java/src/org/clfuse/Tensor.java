package org.clfuse;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;

/**
 * A type, a shape and memory. It needs no closing.
 *
 * <p>{@code wrap} and {@code allocate} give a tensor over a direct buffer, which runs read or write in place.
 * {@code of} gives an immutable copy of an array. A shape that does not fit its memory is an
 * {@link IllegalArgumentException}.
 */
public final class Tensor {
    private final DataType dataType;
    private final long[] shape;
    /** In bytes; null if dense. */
    final long[] strides;
    /** Its whole capacity is the tensor's. It is never handed out, so its position and order stay put. */
    final ByteBuffer memory;

    private Tensor(DataType dataType, long[] shape, long[] strides, ByteBuffer buffer) {
        this.dataType = dataType;
        this.shape = shape.clone();
        this.strides = strides == null ? null : strides.clone();
        memory = buffer.slice().order(ByteOrder.nativeOrder());
        long needed = strides == null ? denseBytes(dataType, this.shape) : stridedBytes();
        if (strides == null ? memory.capacity() != needed : memory.capacity() < needed) {
            throw new IllegalArgumentException(this + " needs " + needed + " bytes, but has " + memory.capacity());
        }
    }

    /** Makes a tensor of zeros over a new direct buffer. */
    public static Tensor allocate(DataType dataType, long... shape) {
        return new Tensor(dataType, shape, null, ByteBuffer.allocateDirect(denseBytes(dataType, shape)));
    }

    /**
     * Views exactly the remaining bytes of a direct buffer as a row-major tensor. The buffer must be in
     * {@link ByteOrder#nativeOrder()} unless the elements are bytes. Its position and limit may change afterwards.
     */
    public static Tensor wrap(ByteBuffer buffer, DataType dataType, long... shape) {
        return wrap(buffer, dataType, shape, null);
    }

    /**
     * As {@link #wrap(ByteBuffer, DataType, long...)}, for elements with gaps between them, as in a camera's
     * frame. {@code strides} counts the bytes per step along each axis, or is null for row-major. With strides,
     * the buffer may go on past the last element.
     */
    public static Tensor wrap(ByteBuffer buffer, DataType dataType, long[] shape, long[] strides) {
        if (!buffer.isDirect()) {
            throw new IllegalArgumentException("the buffer is not direct: use ByteBuffer.allocateDirect or Tensor.of");
        }
        if (dataType.byteSize() > 1 && buffer.order() != ByteOrder.nativeOrder()) {
            throw new IllegalArgumentException(
                "the buffer is " + buffer.order() + ": call order(ByteOrder.nativeOrder()) before filling it");
        }
        return new Tensor(dataType, shape, strides, buffer);
    }

    /** Copies row-major values to an {@link DataType#F32} tensor. */
    public static Tensor of(float[] values, long... shape) {
        Tensor tensor = onHeap(DataType.F32, shape, values.length);
        tensor.memory.asFloatBuffer().put(values);
        return tensor;
    }

    /** Copies row-major values to an {@link DataType#F64} tensor. */
    public static Tensor of(double[] values, long... shape) {
        Tensor tensor = onHeap(DataType.F64, shape, values.length);
        tensor.memory.asDoubleBuffer().put(values);
        return tensor;
    }

    /** Copies row-major values to an {@link DataType#I64} tensor. */
    public static Tensor of(long[] values, long... shape) {
        Tensor tensor = onHeap(DataType.I64, shape, values.length);
        tensor.memory.asLongBuffer().put(values);
        return tensor;
    }

    /** Copies row-major values to an {@link DataType#I32} tensor. */
    public static Tensor of(int[] values, long... shape) {
        Tensor tensor = onHeap(DataType.I32, shape, values.length);
        tensor.memory.asIntBuffer().put(values);
        return tensor;
    }

    /** Copies the bytes of row-major values, in native order, to a tensor of any type. */
    public static Tensor of(byte[] bytes, DataType dataType, long... shape) {
        return new Tensor(dataType, shape, null, ByteBuffer.wrap(bytes.clone()));
    }

    /** Copies a dense clf_tensor. */
    static Tensor copyOf(long address) {
        DataType dataType = DataType.values()[Native.tensorType(address)];
        long[] shape = Native.tensorShape(address);
        byte[] bytes = new byte[denseBytes(dataType, shape)];
        Native.tensorCopy(address, bytes);
        return new Tensor(dataType, shape, null, ByteBuffer.wrap(bytes));
    }

    private static Tensor onHeap(DataType dataType, long[] shape, int count) {
        int bytes = denseBytes(dataType, shape);
        if (bytes / dataType.byteSize() != count) {
            throw new IllegalArgumentException(
                Arrays.toString(shape) + " needs " + bytes / dataType.byteSize() + " values, but has " + count);
        }
        return new Tensor(dataType, shape, null, ByteBuffer.allocate(bytes));
    }

    /** Returns the type of the elements. */
    public DataType dataType() {
        return dataType;
    }

    /** Returns the extent of each axis. */
    public long[] shape() {
        return shape.clone();
    }

    /** Returns a new view of the memory, in native order. It is read-only if the tensor is immutable. */
    public ByteBuffer buffer() {
        return (memory.isDirect() ? memory.duplicate() : memory.asReadOnlyBuffer()).order(ByteOrder.nativeOrder());
    }

    /** Copies out the values, row-major. The type must be {@link DataType#F32}. */
    public float[] toFloatArray() {
        float[] values = new float[countOf(DataType.F32)];
        dense().asFloatBuffer().get(values);
        return values;
    }

    /** Copies out the values, row-major. The type must be {@link DataType#F64}. */
    public double[] toDoubleArray() {
        double[] values = new double[countOf(DataType.F64)];
        dense().asDoubleBuffer().get(values);
        return values;
    }

    /** Copies out the values, row-major. The type must be {@link DataType#I64}. */
    public long[] toLongArray() {
        long[] values = new long[countOf(DataType.I64)];
        dense().asLongBuffer().get(values);
        return values;
    }

    /** Copies out the values, row-major. The type must be {@link DataType#I32}. */
    public int[] toIntArray() {
        int[] values = new int[countOf(DataType.I32)];
        dense().asIntBuffer().get(values);
        return values;
    }

    /** Copies out the bytes of the values, row-major and in native order. */
    public byte[] toByteArray() {
        byte[] bytes = new byte[denseBytes(dataType, shape)];
        ByteBuffer from = buffer();
        if (strides == null) {
            from.get(bytes);
            return bytes;
        }
        int size = dataType.byteSize();
        for (int done = 0; done < bytes.length; done += size) {
            from.position(offsetOf(done / size));
            from.get(bytes, done, size);
        }
        return bytes;
    }

    @Override
    public String toString() {
        return dataType + Arrays.toString(shape);
    }

    private ByteBuffer dense() {
        return strides == null ? buffer() : ByteBuffer.wrap(toByteArray()).order(ByteOrder.nativeOrder());
    }

    private int countOf(DataType wanted) {
        if (dataType != wanted) {
            throw new IllegalStateException("the tensor is " + dataType + ", not " + wanted);
        }
        return denseBytes(dataType, shape) / dataType.byteSize();
    }

    private int offsetOf(long element) {
        long offset = 0;
        for (int axis = shape.length - 1; axis >= 0; axis--) {
            offset += element % shape[axis] * strides[axis];
            element /= shape[axis];
        }
        return (int) offset;
    }

    /** From the first element's start to the last one's end. */
    private long stridedBytes() {
        if (strides.length != shape.length || dataType.bits < 8) {
            throw new IllegalArgumentException(this + " cannot have the strides " + Arrays.toString(strides));
        }
        if (denseBytes(dataType, shape) == 0) {
            return 0;
        }
        long bytes = dataType.byteSize();
        for (int axis = 0; axis < shape.length; axis++) {
            if (strides[axis] < 0 || strides[axis] > Integer.MAX_VALUE) {
                throw new IllegalArgumentException("a stride cannot be " + strides[axis]);
            }
            bytes += (shape[axis] - 1) * strides[axis]; // Under 2^62 in all, as the count is under 2^31.
        }
        return bytes;
    }

    private static int denseBytes(DataType dataType, long[] shape) {
        final long tooMany = 8L * Integer.MAX_VALUE + 1;
        long bits = dataType.bits;
        for (long extent : shape) {
            if (extent < 0) {
                throw new IllegalArgumentException(Arrays.toString(shape) + " has a negative extent");
            }
            bits = extent > 0 && bits > tooMany / extent ? tooMany : bits * extent;
        }
        if (bits == tooMany) {
            throw new IllegalArgumentException(dataType + Arrays.toString(shape) + " is more than a buffer's 2 GiB");
        }
        return (int) ((bits + 7) / 8);
    }
}
