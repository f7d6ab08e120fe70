import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import org.clfuse.ClfRunner;
import org.clfuse.DataType;
import org.clfuse.Tensor;
import org.junit.Test;

public class TensorTest extends Fixture {
    private static void assertIllegal(String part, Runnable call) {
        assertSays(IllegalArgumentException.class, part, call::run);
    }

    @Test
    public void refusesMemoryThatDoesNotFit() {
        assertIllegal("needs 12 bytes, but has 8", () -> Tensor.wrap(direct(8), DataType.F32, 1, 3));
        assertIllegal("needs 12 bytes, but has 16", () -> Tensor.wrap(direct(16), DataType.F32, 1, 3));
        assertIllegal("but has 0", () -> Tensor.wrap(direct(4).putFloat(1), DataType.F32, 1));
        assertIllegal("needs 3 values, but has 2", () -> Tensor.of(new float[2], 3));
        assertIllegal("not direct", () -> Tensor.wrap(ByteBuffer.allocate(1), DataType.U8, 1));
        assertIllegal("negative", () -> Tensor.allocate(DataType.F32, -1, -1));
        assertIllegal("2 GiB", () -> Tensor.wrap(direct(0), DataType.F32, 1L << 32, 1L << 32));
        assertIllegal("2 GiB", () -> Tensor.allocate(DataType.I64, Long.MAX_VALUE));
        assertRefused("rank", () -> runner.setInput("x", Tensor.allocate(DataType.F32, new long[99])));
    }

    @Test
    public void refusesTheWrongByteOrder() {
        boolean isLittle = ByteOrder.nativeOrder() == ByteOrder.LITTLE_ENDIAN;
        ByteBuffer foreign = direct(4).order(isLittle ? ByteOrder.BIG_ENDIAN : ByteOrder.LITTLE_ENDIAN);
        assertIllegal("nativeOrder", () -> Tensor.wrap(foreign, DataType.F32, 1));
        assertEquals("U8[4]", Tensor.wrap(foreign, DataType.U8, 4).toString());
    }

    @Test
    public void refusesStridesThatLeaveTheBuffer() {
        long[] shape = {2, 3};
        assertIllegal("needs 11 bytes", () -> Tensor.wrap(direct(10), DataType.U8, shape, new long[] {8, 1}));
        assertIllegal("stride", () -> Tensor.wrap(direct(10), DataType.U8, shape, new long[] {-3, 1}));
        assertIllegal("stride", () -> Tensor.wrap(direct(10), DataType.U8, shape, new long[] {3, 1L << 62}));
        assertIllegal("strides", () -> Tensor.wrap(direct(10), DataType.U8, shape, new long[] {3}));
    }

    @Test
    public void refusesAMisalignedBuffer() {
        ByteBuffer odd = direct(13);
        odd.position(1);
        assertRefused("multiple", () -> runner.setInput("x", Tensor.wrap(odd, DataType.F32, 1, 3)));
    }

    @Test
    public void refusesAReadOnlyOutput() {
        ByteBuffer readOnly = direct(8).asReadOnlyBuffer().order(ByteOrder.nativeOrder());
        assertIllegal("read-only", () -> runner.setOutput("y", Tensor.wrap(readOnly, DataType.F32, 1, 2)));
        assertIllegal("read-only", () -> runner.setOutput("y", Tensor.of(new float[2], 1, 2)));
    }

    @Test
    public void isNotChangedThroughItsArguments() {
        byte[] values = {1, 2};
        long[] shape = {2};
        Tensor tensor = Tensor.of(values, DataType.U8, shape);
        values[0] = 9;
        shape[0] = 9;
        tensor.shape()[0] = 9;
        tensor.buffer().position(1);
        assertArrayEquals(new byte[] {1, 2}, tensor.toByteArray());
        assertTrue(tensor.buffer().isReadOnly());
        assertSays(IllegalStateException.class, "U8, not F32", tensor::toFloatArray);
    }

    @Test
    public void carriesEveryType() {
        for (DataType type : DataType.values()) {
            byte[] bytes = Tensor.allocate(type, 3).toByteArray();
            bytes[0] = 1;
            try (ClfRunner copy = runnerOf("{'inputs': [{'name': 'x', 'shape': [3], 'dtype': '"
                    + type.name().toLowerCase(java.util.Locale.ROOT) + "'}], 'outputs': ['y'],"
                    + "'nodes': [{'op': 'Identity', 'inputs': ['x'], 'outputs': ['y']}]}")) {
                copy.setInput("x", Tensor.of(bytes, type, 3));
                copy.run();
                assertEquals(type, copy.output("y").dataType());
                assertArrayEquals(type.name(), bytes, copy.output("y").toByteArray());
            }
        }
        assertArrayEquals(new long[] {1L << 40, -1}, Tensor.of(new long[] {1L << 40, -1}, 2).toLongArray());
        assertArrayEquals(new double[] {0.1}, Tensor.of(new double[] {0.1}).toDoubleArray(), 0);
        assertEquals(2, Tensor.allocate(DataType.U4, 3).toByteArray().length);
        assertIllegal("strides", () -> Tensor.wrap(direct(4), DataType.U4, new long[] {2}, new long[] {1}));
        assertArrayEquals(new int[] {-7}, Tensor.of(new int[] {-7}).toIntArray());
    }
}
