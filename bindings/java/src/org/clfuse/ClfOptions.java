package org.clfuse;

import java.io.File;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;

/**
 * Settings for contexts and runners. One set may serve both: each copies what concerns it when it is created.
 * Every setter returns this object.
 */
public final class ClfOptions {
    /** How much is fused. */
    public enum Fusion {
        /** What is faster fused. The default. */
        AUTO,
        /** Nothing: each node has its own kernel. */
        NONE,
        /** All that is legal. */
        MAX
    }

    /** The precision of floats inside a model. Its inputs and outputs keep their types. */
    public enum Precision {
        /** Single precision. The default. */
        F32,
        /** Half precision. */
        F16
    }

    /** Keys and values by turns, in the order given: some keys accumulate. */
    private final List<byte[]> settings = new ArrayList<>();

    /** Starts from the defaults. */
    public ClfOptions() {}

    /** Chooses a context's device: an index, a type such as "gpu", or part of a name. The default is the best. */
    public ClfOptions device(String device) {
        return set("device", device);
    }

    /** Has a context keep compiled programs in a folder, for a quick start next time. The default is none. */
    public ClfOptions cacheDir(File folder) {
        return set("cache_dir", folder.getPath());
    }

    /** Sets a runner's precision. */
    public ClfOptions precision(Precision precision) {
        return set("precision", precision.name().toLowerCase(Locale.ROOT));
    }

    /** Sets how much a runner fuses. */
    public ClfOptions fusion(Fusion fusion) {
        return set("fusion", fusion.name().toLowerCase(Locale.ROOT));
    }

    /** Names the file of choices that {@link ClfRunner#tune} and {@code clfuse tune} write, and runners read. */
    public ClfOptions tuningFile(File file) {
        return set("tuning_file", file.getPath());
    }

    /**
     * Pins a runner's free dimension to one extent, and refuses any other. {@code name} is the model's name for it,
     * or an input's name and axis, as in "x[2]".
     */
    public ClfOptions dim(String name, long extent) {
        return set("dim", name + "=" + extent);
    }

    /** Gives a free dimension its range, and the typical extent that kernels are made to be fastest at. */
    public ClfOptions dim(String name, long low, long typical, long high) {
        return set("dim", name + "=" + low + ":" + typical + ":" + high);
    }

    /**
     * Keeps a runner's output on the device, as an input's value in the next run. One {@code *} in each name matches
     * the same text, as in {@code state("present.*", "past_key_values.*")}. Binding such an input sets it once.
     */
    public ClfOptions state(String output, String input) {
        return set("state", output + "=" + input);
    }

    /** Sets any option of the C API. A wrong key or value is refused when the options are used. */
    public synchronized ClfOptions set(String key, String value) {
        byte[] encodedKey = Utf8.encode(key);
        byte[] encodedValue = Utf8.encode(value);
        settings.add(encodedKey);
        settings.add(encodedValue);
        return this;
    }

    /** Makes a clf_options, for the caller to close. */
    synchronized Handle open() {
        long address = Native.optionsCreate();
        Handle handle = new Handle(Handle.Kind.OPTIONS, address, null);
        try {
            for (int i = 0; i < settings.size(); i += 2) {
                Native.optionsSet(address, settings.get(i), settings.get(i + 1));
            }
            return handle;
        } catch (RuntimeException e) {
            handle.close();
            throw e;
        }
    }
}
