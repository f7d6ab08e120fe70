package org.clfuse;

import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** An immutable graph with its weights. Any number of runners and threads may share one. */
public final class ClfModel implements AutoCloseable {
    /** Gives a model's files from somewhere other than the file system, such as an app's assets. */
    @FunctionalInterface
    public interface Source {
        /**
         * Returns a file as a buffer's remaining bytes, or null if there is no such file. A direct or mapped
         * buffer is not copied: it must not change until the model and its runners are closed.
         *
         * @throws IOException which counts as no such file, and becomes the cause if loading then fails
         */
        ByteBuffer read(String name) throws IOException;
    }

    /** Asks a source on native code's behalf, and keeps what it gave. */
    static final class Reader {
        private final Source source;
        private final Map<String, ByteBuffer> files = new HashMap<>();
        private IOException failure;

        Reader(Source source) {
            this.source = Objects.requireNonNull(source, "source");
        }

        /** Returns a direct buffer whose whole capacity is the file, or null. */
        ByteBuffer read(String name) {
            if (files.containsKey(name)) { // The library looks before it reads.
                return files.get(name);
            }
            ByteBuffer given;
            try {
                failure = null;
                given = source.read(name);
            } catch (IOException e) {
                failure = e;
                return null;
            }
            if (given == null) {
                return null;
            }
            ByteBuffer file = given.slice();
            if (!file.isDirect()) {
                file = ByteBuffer.allocateDirect(file.capacity()).put(file);
            }
            files.put(name, file);
            return file;
        }
    }

    final Handle handle;

    private ClfModel(long address, Map<String, ByteBuffer> files) {
        handle = new Handle(Handle.Kind.MODEL, address, files);
    }

    /** Loads a JSON graph, an ONNX file or a bundle's folder. Its files must not be changed in place meanwhile. */
    public static ClfModel load(File path) {
        return new ClfModel(Native.modelLoad(Utf8.encode(path.getPath())), null);
    }

    /** Loads a model that is all in one file, given as {@link Source#read} would give it. */
    public static ClfModel load(ByteBuffer file) {
        Objects.requireNonNull(file, "file");
        return load("model", name -> name.equals("model") ? file : null);
    }

    /**
     * Loads from a source, which is asked for {@code name} and for each file that it refers to. If the source has
     * no such file, {@code name} is taken for a bundle's folder.
     */
    public static ClfModel load(String name, Source source) {
        Reader reader = new Reader(source);
        try {
            return new ClfModel(Native.modelLoadWith(Utf8.encode(name), reader), reader.files);
        } catch (ClfException e) {
            if (reader.failure != null) {
                e.initCause(reader.failure);
            }
            throw e;
        }
    }

    /** Returns the inputs, in the model's order. */
    public List<TensorInfo> inputs() {
        return describe(Native.INPUT);
    }

    /** Returns the outputs, in the model's order. */
    public List<TensorInfo> outputs() {
        return describe(Native.OUTPUT);
    }

    /** Returns an entry of the model's metadata, or null if there is none. */
    public String metadata(String key) {
        try (Handle.Use use = handle.use()) {
            return Utf8.decode(Native.modelMetadata(use.address, Utf8.encode(key)));
        }
    }

    /** Lets go of the model. Runners that were made from it go on working. */
    @Override
    public void close() {
        handle.close();
    }

    private List<TensorInfo> describe(int side) {
        try (Handle.Use use = handle.use()) {
            List<TensorInfo> all = new ArrayList<>();
            for (int index = 0, count = Native.modelCount(use.address, side); index < count; index++) {
                all.add(new TensorInfo(use.address, side, index));
            }
            return Collections.unmodifiableList(all);
        }
    }
}
