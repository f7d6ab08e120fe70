import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertSame;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.File;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.logging.Logger;
import org.clfuse.ClfContext;
import org.clfuse.ClfException;
import org.clfuse.ClfModel;
import org.clfuse.ClfOptions;
import org.clfuse.ClfRunner;
import org.clfuse.Clfuse;
import org.clfuse.DataType;
import org.clfuse.Tensor;
import org.junit.Test;

public class RunnerTest extends Fixture {
    @Test
    public void knowsItsVersionAndDevices() {
        assertEquals(Clfuse.class.getPackage().getImplementationVersion(), Clfuse.version());
        int last = Clfuse.deviceCount() - 1;
        try (ClfContext chosen = ClfContext.create(new ClfOptions().device(String.valueOf(last)))) {
            assertEquals(Clfuse.queryDevice(last, "name"), chosen.query("name"));
        }
        assertRefused("no device", () -> Clfuse.queryDevice(last + 1, "name"));
        assertRefused("did you mean \"name\"", () -> context.query("nmae"));
    }

    @Test
    public void overridesAConstant() {
        try (ClfRunner scaled = runnerOf("{'inputs': [{'name': 'x', 'shape': [1, 3]}], 'outputs': ['y'],"
                 + "'constants': [{'name': 'scale', 'data': [2]}], 'overridable': ['scale'],"
                 + "'nodes': [{'op': 'Mul', 'inputs': ['x', 'scale'], 'outputs': ['y']}]}")) {
            scaled.setInput("x", X);
            scaled.run();
            assertArrayEquals(new float[] {2, 4, 6}, scaled.output("y").toFloatArray(), 0);
            scaled.setInput("scale", Tensor.of(new float[] {5}, 1));
            scaled.run();
            assertArrayEquals(new float[] {5, 10, 15}, scaled.output("y").toFloatArray(), 0);
            scaled.resetInput("scale");
            scaled.run();
            assertArrayEquals(new float[] {2, 4, 6}, scaled.output("y").toFloatArray(), 0);
        }
    }

    @Test
    public void keepsState() {
        String graph = "{'inputs': [{'name': 'x', 'shape': [1, 3]}, {'name': 'past', 'shape': [null, 3]}],"
            + "'nodes': [{'op': 'Concat', 'inputs': ['past', 'x'], 'outputs': ['present'], 'attrs': {'axis': 0}}],"
            + "'outputs': ['present']}";
        try (ClfRunner kept = runnerOf(graph, new ClfOptions().state("present", "past"))) {
            kept.setInput("x", X);
            kept.run();
            kept.run();
            assertArrayEquals(new float[] {1, 2, 3, 1, 2, 3}, kept.output("present").toFloatArray(), 0);
            kept.setInput("past", Tensor.allocate(DataType.F32, 0, 3));
            kept.run();
            assertArrayEquals(new long[] {1, 3}, kept.output("present").shape());
            kept.resetInput("past");
            kept.run();
            assertArrayEquals(new float[] {1, 2, 3}, kept.output("present").toFloatArray(), 0);
        }
    }

    @Test
    public void resetsAnInput() {
        assertRunsDense(runner);
        runner.resetInput("x");
        assertRefused("\"x\" is missing", runner::run);
        assertRefused("no input \"z\"", () -> runner.resetInput("z"));
        assertThrows(NullPointerException.class, () -> runner.resetInput(null));
        assertRunsDense(runner);
    }

    @Test
    public void followsTheInputsShapes() {
        assertRunsDense(runner);
        Tensor first = runner.output("y");
        runner.setInput("x", Tensor.of(new float[] {0, 0, 4, 1, 2, 3}, 2, 3));
        runner.run();
        assertArrayEquals(new long[] {2, 2}, runner.output("y").shape());
        assertArrayEquals(new float[] {12.5f, 1, 14.5f, 0}, runner.output("y").toFloatArray(), 0);
        assertArrayEquals(Y, first.toFloatArray(), 0);
        runner.setInput("x", Tensor.allocate(DataType.F32, 0, 3));
        runner.run();
        assertEquals("F32[0, 2]", runner.output("y").toString());
        assertRunsDense(runner);
    }

    @Test
    public void worksInDirectBuffersInPlace() {
        ByteBuffer x = direct(12);
        Tensor y = Tensor.allocate(DataType.F32, 1, 2);
        runner.setInput("x", Tensor.wrap(x, DataType.F32, 1, 3));
        runner.setOutput("y", y);
        for (int step = 0; step < 3; step++) {
            x.putFloat(0, step);
            runner.run();
            assertEquals(step + 0.5f, y.buffer().getFloat(0), 0);
        }
        assertSame(y, runner.output("y"));
        runner.setOutput("y", null);
        assertSays(IllegalStateException.class, "run()", () -> runner.output("y"));
        assertRunsDense(runner);
        assertEquals(2.5f, y.buffer().getFloat(0), 0);
    }

    @Test
    public void stepsOverGaps() {
        ByteBuffer x = direct(20).putFloat(0, 1).putFloat(8, 2).putFloat(16, 3);
        ByteBuffer y = direct(12).putFloat(4, 99).putFloat(8, 99);
        runner.setInput("x", Tensor.wrap(x, DataType.F32, new long[] {1, 3}, new long[] {0, 8}));
        runner.setOutput("y", Tensor.wrap(y, DataType.F32, new long[] {1, 2}, new long[] {0, 8}));
        runner.run();
        assertArrayEquals(Y, runner.output("y").toFloatArray(), 0);
        assertEquals(99, y.getFloat(4), 0);
    }

    @Test
    public void survivesWrongCalls() {
        assertRefused("\"x\" is missing", runner::run);
        assertRefused("no input \"z\"", () -> runner.setInput("z", X));
        runner.setInput("x", Tensor.allocate(DataType.F32, 1, 4));
        assertRefused("\"x\"", runner::run);
        runner.setInput("x", X);
        runner.setOutput("y", Tensor.allocate(DataType.F32, 1, 1));
        assertRefused("output \"y\"", runner::run);
        runner.setOutput("y", null);
        assertThrows(NullPointerException.class, () -> runner.setInput(null, X));
        assertThrows(NullPointerException.class, () -> runner.setInput("x", null));
        assertThrows(NullPointerException.class, () -> runner.setInputShape("x", DataType.F32, (long[]) null));
        assertRefused("", () -> runner.setInputShape("x", DataType.F32, -5, 3));
        assertRunsDense(runner);
    }

    @Test
    public void preparesWithProgress() {
        List<String> heard = new ArrayList<>();
        runner.setInputShape("x", DataType.F32, 1, 3);
        runner.prepare((activity, done, total) -> heard.add(activity + " " + (done == total)));
        assertEquals("compiling false", heard.get(0));
        assertEquals("compiling true", heard.get(heard.size() - 1));
        assertRunsDense(runner);
    }

    @Test
    public void preparesWithNoInputBound() {
        runner.prepare();
        assertRefused("is missing", runner::run);
        assertRunsDense(runner);
    }

    @Test
    public void cancelsAPrepare() {
        runner.setInput("x", X);
        assertEquals(ClfException.Status.CANCELLED,
            assertThrows(ClfException.class, () -> runner.prepare((activity, done, total) -> false)).status());
        assertSays(ArithmeticException.class, "mine", () -> runner.prepare((activity, done, total) -> {
            throw new ArithmeticException("mine");
        }));
        assertSays(IllegalStateException.class, "listener", () -> runner.prepare((activity, done, total) -> {
            runner.run();
            return true;
        }));
        assertRunsDense(runner);
    }

    @Test
    public void cancelsALoop() throws InterruptedException {
        try (ClfRunner endless = runnerOf("{'inputs': [{'name': 'x', 'shape': [1, 3]}], 'outputs': ['y'], 'nodes': ["
                 + "{'op': 'Loop', 'inputs': ['', '', 'x'], 'outputs': ['y'], 'attrs': {'body': {"
                 + "'inputs': ['i', 'going', 'old'], 'outputs': ['going', 'new'],"
                 + "'nodes': [{'op': 'Neg', 'inputs': ['old'], 'outputs': ['new']}]}}}]}")) {
            endless.setInput("x", X);
            ClfException.Status[] status = {null};
            Thread running = new Thread(() -> status[0] = assertThrows(ClfException.class, endless::run).status());
            running.start();
            while (running.isAlive()) {
                endless.cancel();
                running.join(10);
            }
            assertEquals(ClfException.Status.CANCELLED, status[0]);
        }
    }

    private void assertPlanHolds(String part, ClfOptions options) {
        try (ClfContext own = ClfContext.create(options); ClfRunner other = ClfRunner.create(own, model, options)) {
            assertRunsDense(other);
            String plan = other.report(ClfRunner.Report.PLAN);
            assertTrue(plan, plan.contains(part));
        }
    }

    @Test
    public void obeysOptions() {
        assertPlanHolds("\"launches\": 3", new ClfOptions().fusion(ClfOptions.Fusion.NONE));
        assertPlanHolds("\"launches\": 1", new ClfOptions().fusion(ClfOptions.Fusion.MAX));
        assertPlanHolds("\"precision\": \"f16\"", new ClfOptions().precision(ClfOptions.Precision.F16));
        assertPlanHolds("\"target\": \"mobile\"", new ClfOptions().set("target", "mobile"));
        assertRefused("did you mean \"fusion\"", () -> ClfContext.create(new ClfOptions().set("fusoin", "max")));
    }

    @Test
    public void pinsADimensionOrGivesItARange() {
        assertPlanHolds("\"extents\": [\"1\", \"3\"]", new ClfOptions().dim("batch", 1));
        assertPlanHolds("\"low\": 1, \"typical\": 4, \"high\": 8", new ClfOptions().dim("x[0]", 1, 4, 8));
        try (ClfRunner pinned = ClfRunner.create(context, model, new ClfOptions().dim("batch", 2))) {
            assertRefused("pins it to 2", () -> assertRunsDense(pinned));
        }
        try (ClfRunner ranged = ClfRunner.create(context, model, new ClfOptions().dim("batch", 2, 4, 8))) {
            assertRefused("allows 2 to 8", () -> assertRunsDense(ranged));
        }
    }

    @Test
    public void reports() {
        runner.setInput("x", X);
        assertTrue(runner.report(ClfRunner.Report.SOURCE).contains("__kernel"));
        assertTrue(runner.report(ClfRunner.Report.PROFILE).contains("\"compute_ms\""));
        assertTrue(runner.report(ClfRunner.Report.VERIFY).contains("\"ok\": true"));
        assertRefused("one device", () -> runner.report(ClfRunner.Report.SHARES));
    }

    @Test
    public void tunesIntoAFile() {
        File file = new File(folder.getRoot(), "tuning.json");
        try (ClfRunner tuned = ClfRunner.create(context, model, new ClfOptions().tuningFile(file))) {
            tuned.setInput("x", X);
            assertEquals(ClfException.Status.CANCELLED,
                assertThrows(ClfException.class, () -> tuned.tune(60, (activity, done, total) -> false)).status());
            assertTrue(tuned.tune(0.2, (activity, done, total) -> true).contains("tuning.json"));
            assertRunsDense(tuned);
        }
        runner.setInput("x", X);
        assertRefused("tuning file", () -> runner.tune(1, (activity, done, total) -> true));
    }

    private static void assertRunsBundle(ClfRunner bundled, long rows, long columns) {
        bundled.setInput("x", Tensor.of(new float[] {1, 2, 3, 0, 0, 4}, 2, 3));
        bundled.setInput("rows", Tensor.of(new int[] {1, 0}, 2));
        bundled.setInput("shape", Tensor.of(new long[] {rows, columns}, 2));
        bundled.run();
        assertArrayEquals(new long[] {rows, columns}, bundled.output("y").shape());
        assertArrayEquals(new float[] {12.5f, 1, 14.5f, 0}, bundled.output("y").toFloatArray(), 0);
    }

    @Test
    public void runsABundleAndWarnsWhenItMustPlanAnew() {
        ClfModel.Source assets = name -> ByteBuffer.wrap(Files.readAllBytes(Paths.get("tests/runtime", name)));
        for (ClfModel bundle : Arrays.asList(
                 ClfModel.load(new File("tests/runtime/bundle_v1")), ClfModel.load("bundle_v1", assets))) {
            try (ClfModel closing = bundle; ClfRunner bundled = ClfRunner.create(context, bundle)) {
                assertEquals("[]", warningsOf(() -> assertRunsBundle(bundled, 1, 4)));
                assertTrue(warningsOf(() -> assertRunsBundle(bundled, 4, 1)).contains("input \"shape\""));
            }
        }
    }

    private static String warningsOf(Runnable work) {
        List<String> warnings = new ArrayList<>();
        Logger logger = Logger.getLogger("org.clfuse");
        logger.setFilter(record -> !warnings.add(record.getMessage()));
        try {
            work.run();
        } finally {
            logger.setFilter(null);
        }
        return warnings.toString();
    }
}
