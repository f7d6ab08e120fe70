package org.clfuse;

/** The library's version, and the devices that it finds. */
public final class Clfuse {
    private Clfuse() {}

    /** Returns "major.minor.patch". */
    public static String version() {
        return Utf8.decode(Native.version());
    }

    /**
     * Counts the devices of all platforms.
     *
     * @throws ClfException with {@link ClfException.Status#NO_DRIVER} if there is none
     */
    public static int deviceCount() {
        return Native.deviceCount();
    }

    /** Describes a device by a key of {@code clfuse devices --json}, such as "name", "type" or "driver". */
    public static String queryDevice(int device, String key) {
        return Utf8.decode(Native.deviceQuery(device, Utf8.encode(key)));
    }
}
