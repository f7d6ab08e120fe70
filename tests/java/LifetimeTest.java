import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertNotEquals;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.lang.management.ManagementFactory;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.regex.Pattern;
import javax.management.ObjectName;
import org.clfuse.ClfException;
import org.clfuse.ClfRunner;
import org.clfuse.DataType;
import org.clfuse.Tensor;
import org.junit.Test;

public class LifetimeTest extends Fixture {
    private static <T> Future<T> start(Callable<T> work) {
        FutureTask<T> task = new FutureTask<>(work);
        new Thread(task).start();
        return task;
    }

    private static void assertClosed(Runnable call) {
        assertSays(IllegalStateException.class, "is closed", call::run);
    }

    @Test
    public void closesInAnyOrderAndTwice() {
        for (int twice = 0; twice < 2; twice++) {
            context.close();
            model.close();
            assertRunsDense(runner);
        }
        Tensor y = runner.output("y");
        runner.close();
        runner.close();
        assertArrayEquals(Y, y.toFloatArray(), 0);
    }

    @Test
    public void refusesUseAfterClose() {
        model.close();
        assertClosed(() -> ClfRunner.create(context, model));
        closeAll();
        assertClosed(() -> context.query("name"));
        assertClosed(model::inputs);
        assertClosed(() -> model.metadata("about"));
        assertClosed(() -> runner.setInput("x", X));
        assertClosed(() -> runner.setInputShape("x", DataType.F32, 1, 3));
        assertClosed(() -> runner.setOutput("y", null));
        assertClosed(runner::prepare);
        assertClosed(runner::run);
        assertClosed(() -> runner.output("y"));
        assertClosed(() -> runner.report(ClfRunner.Report.PLAN));
    }

    @Test
    public void closingCancelsAPrepare() {
        runner.setInput("x", X);
        ClfException thrown = assertThrows(ClfException.class, () -> runner.prepare((activity, done, total) -> {
            closeAll();
            return true;
        }));
        assertEquals(ClfException.Status.CANCELLED, thrown.status());
    }

    @Test
    public void closesDuringARun() throws InterruptedException {
        for (int round = 0; round < 50; round++) {
            ClfRunner busy = ClfRunner.create(context, model);
            busy.setInput("x", Tensor.allocate(DataType.F32, 60000, 3));
            busy.run();
            CountDownLatch running = new CountDownLatch(1);
            Future<?> worker = start(() -> {
                running.countDown();
                for (;;) {
                    busy.run();
                }
            });
            running.await();
            Thread.sleep(round % 3);
            busy.close();
            assertEquals(IllegalStateException.class,
                assertThrows(ExecutionException.class, worker::get).getCause().getClass());
        }
    }

    @Test
    public void keepsABoundBufferAlive() {
        ByteBuffer x = direct(12).putFloat(0, 1).putFloat(4, 2).putFloat(8, 3);
        WeakReference<ByteBuffer> weak = new WeakReference<>(x);
        runner.setInput("x", Tensor.wrap(x, DataType.F32, 1, 3));
        x = null;
        System.gc();
        runner.run();
        assertArrayEquals(Y, runner.output("y").toFloatArray(), 0);
        assertNotEquals(null, weak.get());
        runner.setInput("x", X);
        System.gc();
        assertNull(weak.get());
    }

    @Test
    public void sharesAContextAModelAndARunnerBetweenThreads() throws Exception {
        runner.setInput("x", X);
        List<Future<?>> workers = new ArrayList<>();
        for (int thread = 0; thread < 4; thread++) {
            workers.add(start(() -> {
                try (ClfRunner own = ClfRunner.create(context, model)) {
                    for (int i = 0; i < 200; i++) {
                        assertRunsDense(own);
                        assertRunsDense(runner);
                    }
                }
                return null;
            }));
        }
        for (Future<?> worker : workers) {
            worker.get();
        }
    }

    @Test
    public void leavesTheVmItsSignalHandlers() throws Exception {
        assertRunsDense(runner);
        String info = (String) ManagementFactory.getPlatformMBeanServer().invoke(
            new ObjectName("com.sun.management:type=DiagnosticCommand"), "vmInfo", null, null);
        for (String signal : new String[] {"SEGV", "BUS", "FPE", "ILL", "USR2"}) {
            assertTrue(signal, Pattern.compile("SIG" + signal + ": .*libjvm").matcher(info).find());
        }
    }
}
