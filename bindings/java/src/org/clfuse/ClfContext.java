package org.clfuse;

/** A device with its queue and its compiled programs. Any number of runners and threads may share one. */
public final class ClfContext implements AutoCloseable {
    final Handle handle;

    private ClfContext(long address) {
        handle = new Handle(Handle.Kind.CONTEXT, address, null);
    }

    /** As {@link #create(ClfOptions)}, with the defaults. */
    public static ClfContext create() {
        return create(new ClfOptions());
    }

    /**
     * Opens a device.
     *
     * @throws ClfException with {@link ClfException.Status#NO_DRIVER} where there is no OpenCL, as on some phones
     */
    public static ClfContext create(ClfOptions options) {
        try (Handle settings = options.open(); Handle.Use use = settings.use()) {
            return new ClfContext(Native.contextCreate(use.address));
        }
    }

    /** As {@link Clfuse#queryDevice}, for this context's device. */
    public String query(String key) {
        try (Handle.Use use = handle.use()) {
            return Utf8.decode(Native.contextQuery(use.address, Utf8.encode(key)));
        }
    }

    /** Lets go of the device. Runners that were made from it go on working. */
    @Override
    public void close() {
        handle.close();
    }
}
