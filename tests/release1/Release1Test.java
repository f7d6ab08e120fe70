import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import org.clfuse.ClfContext;
import org.clfuse.ClfException;
import org.clfuse.ClfModel;
import org.clfuse.ClfOptions;
import org.clfuse.ClfRunner;
import org.clfuse.Clfuse;
import org.clfuse.DataType;
import org.clfuse.Tensor;
import org.clfuse.TensorInfo;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;

/** An application written against release 1's Java API. It calls every public method. */
public class Release1Test {
    private static final File FOLDER = new File("tests/release1");
    private static final File NETWORK = new File(FOLDER, "network.json");

    @Rule
    public final TemporaryFolder scratch = new TemporaryFolder();

    private static ByteBuffer read(String name) throws IOException {
        File file = new File(FOLDER, name);
        return file.isFile() ? ByteBuffer.wrap(Files.readAllBytes(file.toPath())) : null;
    }

    /** An .npy file ends with its values. */
    private static float[] floats(String name, int count) throws IOException {
        ByteBuffer bytes = read(name).order(ByteOrder.LITTLE_ENDIAN);
        float[] values = new float[count];
        for (int i = 0; i < count; i++) {
            values[i] = bytes.getFloat(bytes.limit() - 4 * (count - i));
        }
        return values;
    }

    private static void assertRuns(ClfRunner runner) throws IOException {
        runner.setInput("x", Tensor.of(floats("x.npy", 64), 2, 2, 4, 4));
        runner.run();
        assertArrayEquals(new long[] {2, 8, 6}, runner.output("y").shape());
        assertArrayEquals(floats("y.npy", 96), runner.output("y").toFloatArray(), 1e-5f);
    }

    @Test
    public void theGraphAndEachBundleRunAndReport() throws IOException {
        for (String name : "network.json bundle_cpu bundle_gpu bundle_mobile bundle_fpga".split(" ")) {
            try (ClfContext context = ClfContext.create();
                 ClfModel model = ClfModel.load(name, Release1Test::read);
                 ClfRunner runner = ClfRunner.create(context, model)) {
                assertRuns(runner);
                assertTrue(runner.report(ClfRunner.Report.PLAN).contains("\"launches\""));
                assertTrue(runner.report(ClfRunner.Report.SOURCE).contains("\"prelude\""));
                assertTrue(runner.report(ClfRunner.Report.PROFILE).contains("\"compute_ms\""));
                assertTrue(runner.report(ClfRunner.Report.VERIFY).contains("\"first_wrong\": null"));
            }
        }
    }

    @Test
    public void optionsPreparingAndTuning() throws IOException {
        File tuning = new File(scratch.getRoot(), "tuning.json");
        Files.copy(new File(FOLDER, "tuning.json").toPath(), tuning.toPath());
        ClfOptions options = new ClfOptions().device("0").cacheDir(scratch.newFolder()).tuningFile(tuning)
            .fusion(ClfOptions.Fusion.MAX).precision(ClfOptions.Precision.F32).set("gemm", "template");
        try (ClfContext context = ClfContext.create(options);
             ClfModel model = ClfModel.load(NETWORK);
             ClfRunner runner = ClfRunner.create(context, model, options)) {
            assertTrue(Clfuse.deviceCount() > 0 && Clfuse.version().contains("."));
            assertEquals(Clfuse.queryDevice(0, "name"), context.query("name"));
            runner.setInputShape("x", DataType.F32, 2, 2, 4, 4);
            ClfException stop = assertThrows(ClfException.class, () -> runner.prepare((what, done, all) -> false));
            assertEquals(ClfException.Status.CANCELLED, stop.status());
            runner.prepare();
            assertRuns(runner);
            assertTrue(runner.tune(0.01, (what, done, all) -> true).contains("\"gains\""));
            Tensor own = Tensor.allocate(DataType.F32, 2, 8, 6);
            runner.setOutput("y", own);
            runner.run();
            assertArrayEquals(floats("y.npy", 96), own.toFloatArray(), 1e-5f);
        }
    }

    @Test
    public void modelsDescribeThemselves() {
        try (ClfModel model = ClfModel.load(NETWORK)) {
            TensorInfo input = model.inputs().get(0);
            assertEquals("x", input.name());
            assertEquals(DataType.F32, input.dataType());
            assertArrayEquals(new long[] {-1, 2, 4, 4}, input.shape());
            assertEquals("batch", input.dimensionName(0));
            assertEquals("y", model.outputs().get(0).name());
            assertEquals("1", model.metadata("release"));
        }
        ByteBuffer empty = ByteBuffer.wrap("{}".getBytes(StandardCharsets.UTF_8));
        assertEquals(ClfException.Status.BAD_INPUT,
            assertThrows(ClfException.class, () -> ClfModel.load(empty)).status());
    }

    @Test
    public void tensorsHoldEachType() {
        assertArrayEquals(new int[] {1, 2}, Tensor.of(new int[] {1, 2}, 2).toIntArray());
        assertArrayEquals(new long[] {3, 4}, Tensor.of(new long[] {3, 4}, 2).toLongArray());
        assertArrayEquals(new byte[] {5, 6}, Tensor.of(new byte[] {5, 6}, DataType.U8, 2).toByteArray());
        ByteBuffer four = Tensor.allocate(DataType.F32, 4).buffer();
        four.asFloatBuffer().put(new float[] {1, 2, 3, 4});
        assertEquals(DataType.F32, Tensor.wrap(four, DataType.F32, 2, 2).dataType());
        long[] everyOther = {2L * DataType.F32.byteSize()};
        assertArrayEquals(new float[] {1, 3},
            Tensor.wrap(four, DataType.F32, new long[] {2}, everyOther).toFloatArray(), 0);
    }

    /** Compiled applications refer to the constants by name. */
    @Test
    public void theConstantsKeepTheirNames() {
        assertNames(DataType.class, "BOOL F16 F32 I32 I64 I8 U8");
        assertNames(ClfOptions.Fusion.class, "AUTO MAX NONE");
        assertNames(ClfOptions.Precision.class, "F16 F32");
        assertNames(ClfRunner.Report.class, "PLAN PROFILE SHARES SOURCE VERIFY");
        assertNames(ClfException.Status.class,
            "BAD_INPUT CANCELLED DEVICE_FAILED NO_DRIVER OUT_OF_MEMORY STALE UNSUPPORTED");
    }

    private static <T extends Enum<T>> void assertNames(Class<T> type, String names) {
        for (String name : names.split(" ")) {
            assertEquals(name, Enum.valueOf(type, name).name());
        }
    }
}
