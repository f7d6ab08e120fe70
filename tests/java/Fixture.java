import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.File;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import org.clfuse.ClfContext;
import org.clfuse.ClfException;
import org.clfuse.ClfModel;
import org.clfuse.ClfOptions;
import org.clfuse.ClfRunner;
import org.clfuse.Tensor;
import org.junit.After;
import org.junit.Rule;
import org.junit.function.ThrowingRunnable;
import org.junit.rules.TemporaryFolder;

/** Gives each test a new context, and a runner of examples/dense.json on it. */
public abstract class Fixture {
    static final File DENSE = new File("examples/dense.json");
    static final Tensor X = Tensor.of(new float[] {1, 2, 3}, 1, 3);
    static final float[] Y = {14.5f, 0};

    @Rule
    public final TemporaryFolder folder = new TemporaryFolder();

    final ClfContext context = ClfContext.create();
    final ClfModel model = ClfModel.load(DENSE);
    final ClfRunner runner = ClfRunner.create(context, model);

    @After
    public void closeAll() {
        runner.close();
        model.close();
        context.close();
    }

    /** JSON, written with single quotes. */
    static ByteBuffer json(String text) {
        return ByteBuffer.wrap(text.replace('\'', '"').getBytes(StandardCharsets.UTF_8));
    }

    static ByteBuffer direct(int bytes) {
        return ByteBuffer.allocateDirect(bytes).order(ByteOrder.nativeOrder());
    }

    /** A runner that outlives its model. */
    ClfRunner runnerOf(String graph) {
        return runnerOf(graph, new ClfOptions());
    }

    ClfRunner runnerOf(String graph, ClfOptions options) {
        try (ClfModel loaded = ClfModel.load(json(graph))) {
            return ClfRunner.create(context, loaded, options);
        }
    }

    static void assertRunsDense(ClfRunner dense) {
        dense.setInput("x", X);
        dense.run();
        assertArrayEquals(Y, dense.output("y").toFloatArray(), 0);
    }

    static <T extends Throwable> T assertSays(Class<T> type, String part, ThrowingRunnable call) {
        T thrown = assertThrows(type, call);
        assertTrue(thrown.getMessage(), thrown.getMessage().contains(part));
        return thrown;
    }

    static ClfException assertRefused(String part, ThrowingRunnable call) {
        ClfException thrown = assertSays(ClfException.class, part, call);
        assertEquals(ClfException.Status.BAD_INPUT, thrown.status());
        return thrown;
    }
}
