package org.clfuse;

import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;

/**
 * A model on a context: bind the inputs, run, and read the outputs. One plan serves all extents of the
 * model's free axes.
 *
 * <p>Calls from several threads take turns. To run at the same time, give each thread a runner of its own.
 */
public final class ClfRunner implements AutoCloseable {
    /** Hears how a long call is going, on the thread that made it. It may close the runner, but not use it. */
    @FunctionalInterface
    public interface Progress {
        /** Returns true to go on, or false to cancel. An exception cancels too, and reaches the caller. */
        boolean update(String activity, int done, int total);
    }

    /** The kinds of report. */
    public enum Report {
        /** The kernels, what each fused, and why the rest stayed apart. */
        PLAN,
        /** The plan, with each kernel's OpenCL. */
        SOURCE,
        /** Each kernel's time in one run. */
        PROFILE,
        /** Each kernel's results against the reference evaluator's, which is slow. */
        VERIFY,
        /** How a batch is shared between several devices. */
        SHARES
    }

    private final Handle handle;
    private final Object turn = new Object();
    private final Map<String, Tensor> inputs = new HashMap<>();
    private final Map<String, Tensor> outputs = new HashMap<>();
    /** Where immutable inputs are copied to. Direct buffers are slow to make and to collect, so each is reused. */
    private final Map<String, ByteBuffer> staging = new HashMap<>();
    private boolean hasResults;
    private boolean isCallingBack;

    private ClfRunner(long address, Object modelMemory) {
        handle = new Handle(Handle.Kind.RUNNER, address, new Object[] {modelMemory, inputs, outputs, staging});
    }

    /** As {@link #create(ClfContext, ClfModel, ClfOptions)}, with the defaults. */
    public static ClfRunner create(ClfContext context, ClfModel model) {
        return create(context, model, new ClfOptions());
    }

    /** Makes a runner. Nothing is planned or compiled yet. */
    public static ClfRunner create(ClfContext context, ClfModel model, ClfOptions options) {
        try (Handle.Use device = context.handle.use();
             Handle.Use graph = model.handle.use();
             Handle settings = options.open();
             Handle.Use use = settings.use()) {
            return new ClfRunner(Native.runnerCreate(device.address, graph.address, use.address), graph.memory);
        }
    }

    /**
     * Binds an input until it is bound again. Each run reads the tensor's memory anew. The name may also be that
     * of an ONNX input with an initializer as its default, which the model does not list among its inputs.
     */
    public void setInput(String name, Tensor tensor) {
        synchronized (turn) {
            try (Handle.Use use = use()) {
                if (tensor.memory.isDirect()) {
                    bind(use, Native.INPUT, name, tensor, tensor.memory);
                    inputs.put(name, tensor);
                } else {
                    stage(use, name, tensor);
                    inputs.remove(name);
                }
            }
        }
    }

    /** Gives an input a shape but no memory, which is enough to prepare. */
    public void setInputShape(String name, DataType dataType, long... shape) {
        synchronized (turn) {
            try (Handle.Use use = use()) {
                Native.runnerBind(
                    use.address, Native.INPUT, Utf8.encode(name), dataType.ordinal(), shape.clone(), null, null, 1);
                inputs.remove(name);
            }
        }
    }

    /** Makes an input as it was when the runner was created: missing, or its default, or a state's first value. */
    public void resetInput(String name) {
        synchronized (turn) {
            try (Handle.Use use = use()) {
                Native.runnerResetInput(use.address, Utf8.encode(name));
                inputs.remove(name);
            }
        }
    }

    /**
     * Has runs write an output straight to a tensor over a direct buffer, of the output's type and shape. With
     * null, they write to the runner's own memory again.
     */
    public void setOutput(String name, Tensor tensor) {
        if (tensor != null && tensor.buffer().isReadOnly()) {
            throw new IllegalArgumentException("the tensor for \"" + name + "\" is read-only: use Tensor.allocate");
        }
        synchronized (turn) {
            try (Handle.Use use = use()) {
                if (tensor == null) {
                    Native.runnerUnbindOutput(use.address, Utf8.encode(name));
                } else {
                    bind(use, Native.OUTPUT, name, tensor, tensor.memory);
                }
                hasResults = false; // They may lie in the tensor that is let go here.
                outputs.put(name, tensor);
            }
        }
    }

    /** As {@link #prepare(Progress)}, with no one listening. */
    public void prepare() {
        prepare((activity, done, total) -> true);
    }

    /**
     * Plans and compiles, as the first run otherwise would, for all extents of the model's free axes. No input need
     * be bound: an axis that nothing binds takes its typical value, which {@link ClfOptions#dim} may declare.
     *
     * @throws ClfException with {@link ClfException.Status#CANCELLED} if {@code progress} returned false, or the
     *     runner was closed meanwhile
     */
    public void prepare(Progress progress) {
        Objects.requireNonNull(progress, "progress");
        synchronized (turn) {
            try (Handle.Use use = use()) {
                Native.runnerPrepare(use.address, guarded(progress));
            }
        }
    }

    /**
     * Measures other ways to run the bound inputs for about so many seconds, and adds the faster ones to the
     * tuning file, or else to the cache folder. Returns a summary in JSON. {@code progress} counts milliseconds;
     * cancelling throws as it does from {@link #prepare(Progress)}, but loses nothing.
     */
    public String tune(double seconds, Progress progress) {
        Objects.requireNonNull(progress, "progress");
        synchronized (turn) {
            try (Handle.Use use = use()) {
                hasResults = false;
                return Utf8.decode(Native.runnerTune(use.address, seconds, guarded(progress)));
            }
        }
    }

    /** Runs, and returns when the outputs are ready. */
    public void run() {
        synchronized (turn) {
            try (Handle.Use use = use()) {
                hasResults = false;
                Native.runnerRun(use.address);
                hasResults = true;
            }
        }
    }

    /**
     * Has the run that another thread is making throw with {@link ClfException.Status#CANCELLED}, at the next
     * iteration of a Loop or a Scan that the host runs. It does not wait, and has no effect on a later run.
     */
    public void cancel() {
        try (Handle.Use use = handle.use()) {
            Native.runnerCancel(use.address);
        }
    }

    /**
     * Returns an output of the latest run: the tensor that is bound to it, or else an immutable copy.
     *
     * @throws IllegalStateException if no run has succeeded since an output was last bound
     */
    public Tensor output(String name) {
        synchronized (turn) {
            try (Handle.Use use = use()) {
                if (!hasResults) {
                    throw new IllegalStateException("there is no output to give: call run() first");
                }
                long result = Native.runnerOutput(use.address, Utf8.encode(name));
                Tensor bound = outputs.get(name);
                return bound != null ? bound : Tensor.copyOf(result);
            }
        }
    }

    /**
     * Returns a report in JSON for the bound inputs. {@code PROFILE} and {@code VERIFY} run the model, and leave no
     * outputs.
     */
    public String report(Report kind) {
        byte[] name = Utf8.encode(kind.name().toLowerCase(Locale.ROOT));
        synchronized (turn) {
            try (Handle.Use use = use()) {
                hasResults &= kind != Report.PROFILE && kind != Report.VERIFY;
                return Utf8.decode(Native.runnerReport(use.address, name));
            }
        }
    }

    /** Releases the runner without waiting. A run that is under way finishes; a prepare or tune is cancelled. */
    @Override
    public void close() {
        handle.close();
    }

    private Handle.Use use() {
        if (isCallingBack) {
            throw new IllegalStateException("a runner cannot be used from its own progress listener");
        }
        return handle.use();
    }

    private Progress guarded(Progress progress) {
        return (activity, done, total) -> {
            isCallingBack = true;
            try {
                return progress.update(activity, done, total) && !handle.isClosed();
            } finally {
                isCallingBack = false;
            }
        };
    }

    private void stage(Handle.Use use, String name, Tensor tensor) {
        ByteBuffer copy = staging.get(name);
        if (copy == null || copy.capacity() < tensor.memory.capacity()) {
            copy = ByteBuffer.allocateDirect(tensor.memory.capacity());
        }
        bind(use, Native.INPUT, name, tensor, copy);
        staging.put(name, copy);
        copy.duplicate().put(tensor.memory.duplicate());
    }

    private static void bind(Handle.Use use, int side, String name, Tensor tensor, ByteBuffer memory) {
        DataType type = tensor.dataType();
        Native.runnerBind(use.address, side, Utf8.encode(name), type.ordinal(), tensor.shape(), tensor.strides,
                          memory, type.byteSize());
    }
}
