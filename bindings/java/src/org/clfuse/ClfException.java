package org.clfuse;

/** A failure in the library, with its message. The object that threw it can still be used. */
public final class ClfException extends RuntimeException {
    private static final long serialVersionUID = 1;

    /** The kinds of failure. */
    public enum Status { // In the order of clf_status, which starts with CLF_OK.
        /** A file, argument or tensor is wrong. */
        BAD_INPUT,
        /** It is right, but clfuse or the device cannot do it. */
        UNSUPPORTED,
        /** There is no OpenCL driver, or it offers no device. */
        NO_DRIVER,
        /** Memory ran out, on the host or on the device. */
        OUT_OF_MEMORY,
        /** The device or its driver failed. */
        DEVICE_FAILED,
        /** A {@link ClfRunner.Progress} asked to stop, or the runner was closed meanwhile. */
        CANCELLED,
        /** Something made ahead of time does not fit this device or driver. */
        STALE,
        /** A bug in clfuse: one of its own invariants does not hold. */
        INTERNAL
    }

    /** Never null. */
    private final Status status;

    ClfException(Status status, String message) {
        super(message);
        this.status = status;
    }

    /** Returns the kind of failure. */
    public Status status() {
        return status;
    }
}
