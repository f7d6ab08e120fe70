package org.clfuse;

import java.util.Collections;
import java.util.HashSet;
import java.util.Locale;
import java.util.Set;

/** Owns a native object, and releases it once it is closed and no call is using it. */
final class Handle implements AutoCloseable {
    enum Kind { OPTIONS, CONTEXT, MODEL, RUNNER }

    /** Keeps what native objects point into from the collector, even if their owners are forgotten mid-call. */
    private static final Set<Handle> UNRELEASED = Collections.synchronizedSet(new HashSet<Handle>());

    private final Kind kind;
    private final long address;
    private Object memory;
    private int uses;
    private boolean closed;

    /** {@code memory} reaches every buffer that the native object points into. */
    Handle(Kind kind, long address, Object memory) {
        this.kind = kind;
        this.address = address;
        this.memory = memory;
        UNRELEASED.add(this);
    }

    /** The right to pass the address to native code, until it is closed. */
    final class Use implements AutoCloseable {
        final long address = Handle.this.address;
        final Object memory = Handle.this.memory;

        @Override
        public void close() {
            end(1, false);
        }
    }

    synchronized Use use() {
        if (closed) {
            throw new IllegalStateException("the " + kind.name().toLowerCase(Locale.ROOT) + " is closed");
        }
        Use use = new Use();
        uses++;
        return use;
    }

    synchronized boolean isClosed() {
        return closed;
    }

    @Override
    public void close() {
        end(0, true);
    }

    private synchronized void end(int endedUses, boolean closing) {
        boolean wasReleased = closed && uses == 0;
        uses -= endedUses;
        closed |= closing;
        if (closed && uses == 0 && !wasReleased) {
            Native.release(kind.ordinal(), address);
            memory = null;
            UNRELEASED.remove(this);
        }
    }
}
