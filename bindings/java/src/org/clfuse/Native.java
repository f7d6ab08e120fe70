package org.clfuse;

import java.nio.ByteBuffer;
import java.util.logging.Logger;

/**
 * All that crosses between Java and jni/clfuse_jni.c. The functions are those of clfuse.h, with addresses for
 * handles, {@link Utf8} bytes for text and exceptions for statuses. They trust their callers.
 */
final class Native {
    static final int INPUT = 0;
    static final int OUTPUT = 1;

    static {
        NativeLibrary.load();
    }

    private Native() {}

    static native byte[] version();
    static native void release(int kind, long address);

    static native long optionsCreate();
    static native void optionsSet(long options, byte[] key, byte[] value);

    // Any of these may start the driver, so they take turns: see jni/signals.h.
    static synchronized native int deviceCount();
    static synchronized native byte[] deviceQuery(int device, byte[] key);
    static synchronized native long contextCreate(long options);

    static native byte[] contextQuery(long context, byte[] key);

    static native long modelLoad(byte[] path);
    static native long modelLoadWith(byte[] name, Object reader);
    static native int modelCount(long model, int side);
    static native byte[] modelName(long model, int side, int index);
    static native int modelType(long model, int side, int index);
    static native int modelRank(long model, int side, int index);
    static native long modelDim(long model, int side, int index, int axis);
    static native byte[] modelDimName(long model, int side, int index, int axis);
    static native byte[] modelMetadata(long model, byte[] key);

    static native int tensorType(long tensor);
    static native long[] tensorShape(long tensor);
    static native void tensorCopy(long tensor, byte[] to);

    static native long runnerCreate(long context, long model, long options);
    static native void runnerBind(
        long runner, int side, byte[] name, int type, long[] shape, long[] strides, ByteBuffer memory, int alignment);
    static native void runnerResetInput(long runner, byte[] name);
    static native void runnerUnbindOutput(long runner, byte[] name);
    static native void runnerPrepare(long runner, Object progress);
    static native byte[] runnerTune(long runner, double seconds, Object progress);
    static native void runnerRun(long runner);
    static native void runnerCancel(long runner);
    static native long runnerOutput(long runner, byte[] name);
    static native byte[] runnerReport(long runner, byte[] kind);

    // Called from C. Their signatures name no class of ours, so a shrinker may rename all others.

    static void fail(int status, byte[] message) {
        throw new ClfException(ClfException.Status.values()[status - 1], Utf8.decode(message));
    }

    static void warn(byte[] message) {
        Logger.getLogger("org.clfuse").warning(Utf8.decode(message));
    }

    static ByteBuffer read(Object reader, byte[] name) {
        return ((ClfModel.Reader) reader).read(Utf8.decode(name));
    }

    static boolean progress(Object progress, byte[] activity, int done, int total) {
        return ((ClfRunner.Progress) progress).update(Utf8.decode(activity), done, total);
    }
}
