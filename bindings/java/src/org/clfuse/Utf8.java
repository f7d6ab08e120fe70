package org.clfuse;

import java.nio.charset.StandardCharsets;

/** Text crosses to C as bytes, because JNI's own strings are not quite UTF-8. */
final class Utf8 {
    private Utf8() {}

    /** Ends the text with NUL. Refuses what C would take for some other text. */
    static byte[] encode(String text) {
        byte[] bytes = text.concat("\0").getBytes(StandardCharsets.UTF_8);
        if (text.indexOf('\0') >= 0 || !decode(bytes).startsWith(text)) {
            throw new IllegalArgumentException("\"" + text + "\" holds a NUL or half of a surrogate pair");
        }
        return bytes;
    }

    static String decode(byte[] bytes) {
        return bytes == null ? null : new String(bytes, StandardCharsets.UTF_8);
    }
}
