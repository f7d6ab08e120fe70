import static org.junit.Assert.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import org.clfuse.ClfModel;
import org.clfuse.ClfRunner;
import org.clfuse.DataType;
import org.clfuse.Tensor;
import org.junit.Test;

/** Watches the whole process's resident memory, so that leaks in native code and in the driver count too. */
public class MemoryTest extends Fixture {
    private static final int STEPS = 10000;
    /** One block from malloc a step would be more than this. */
    private static final long ALLOWED_KB = 256;

    private static long residentKb() throws IOException {
        String status = new String(Files.readAllBytes(Paths.get("/proc/self/smaps_rollup")), "US-ASCII");
        return Long.parseLong(status.split("Rss:")[1].trim().split(" ")[0]);
    }

    private static void assertFlat(String what, Runnable step) throws IOException {
        for (int i = 0; i < STEPS / 2; i++) { // Until the VM and the driver have made what they make once.
            step.run();
            if (i == 0) {
                residentKb();
            }
        }
        System.gc();
        long before = residentKb();
        for (int i = 0; i < STEPS; i++) {
            step.run();
        }
        long after = residentKb();
        System.out.println(STEPS + " " + what + ": from " + before + " KB to " + after + " KB");
        assertTrue(what + " took " + (after - before) + " KB", after - before < ALLOWED_KB);
    }

    @Test
    public void staysFlatWithArrays() throws IOException {
        assertFlat("runs with arrays", () -> assertRunsDense(runner));
    }

    @Test
    public void staysFlatWithDirectBuffers() throws IOException {
        Tensor x = Tensor.allocate(DataType.F32, 1, 3);
        runner.setOutput("y", Tensor.allocate(DataType.F32, 1, 2));
        assertFlat("runs with direct buffers", () -> {
            runner.setInput("x", x);
            runner.run();
        });
    }

    @Test
    public void staysFlatOverLifetimesAndFailures() throws IOException {
        Tensor x = Tensor.allocate(DataType.F32, 1, 3);
        assertFlat("models, runners and refusals", () -> {
            try (ClfModel loaded = ClfModel.load(DENSE); ClfRunner unused = ClfRunner.create(context, loaded)) {
                assertRefused("no input", () -> unused.setInput("z", x));
            }
        });
    }
}
