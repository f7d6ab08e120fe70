package org.clfuse;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.Locale;

/** Finds clfuse_jni: where a property says, else in the jar, else on the library path, as on Android. */
final class NativeLibrary {
    private static final String NAME = "clfuse_jni";

    private NativeLibrary() {}

    static void load() {
        String chosen = System.getProperty("clfuse.library");
        if (chosen != null) {
            System.load(new File(chosen).getAbsolutePath());
            return;
        }
        String file = System.mapLibraryName(NAME);
        try (InputStream carried = NativeLibrary.class.getResourceAsStream("/org/clfuse/" + platform() + "/" + file)) {
            if (carried == null) {
                System.loadLibrary(NAME);
            } else {
                loadCopy(carried, file);
            }
        } catch (IOException e) {
            UnsatisfiedLinkError error = new UnsatisfiedLinkError(
                "cannot unpack " + file + " into java.io.tmpdir (" + e + "); name a copy in -Dclfuse.library");
            error.initCause(e);
            throw error;
        }
    }

    /** Such as "linux-x86_64", as CMakeLists.txt spells it. */
    private static String platform() {
        String system = System.getProperty("os.name").toLowerCase(Locale.ROOT).split(" ")[0];
        String processor = System.getProperty("os.arch");
        return system.replace("mac", "darwin") + "-" + processor.replace("amd64", "x86_64");
    }

    private static void loadCopy(InputStream carried, String name) throws IOException {
        File copy = File.createTempFile("clfuse", name);
        try {
            try (OutputStream out = new FileOutputStream(copy)) {
                byte[] block = new byte[1 << 16];
                for (int size = carried.read(block); size >= 0; size = carried.read(block)) {
                    out.write(block, 0, size);
                }
            }
            System.load(copy.getAbsolutePath());
        } finally {
            if (!copy.delete()) { // Windows keeps a loaded library's file.
                copy.deleteOnExit();
            }
        }
    }
}
