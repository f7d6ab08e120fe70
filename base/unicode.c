#include "base/unicode.h"

#include <string.h>

enum { INVALID_BYTE = 0xFF, LAST_CHARACTER = 0x10FFFF, BYTE_ORDER_MARK = 0xFEFF };

static bool is_surrogate(uint32_t code) {
    return code >= 0xD800 && code < 0xE000;
}

static int encoded_length(uint32_t code) {
    return 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
}

int utf8_length(const char *text) {
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xC0 || bytes[0] >= 0xF8)
        return 0;
    int length = 2 + (bytes[0] >= 0xE0) + (bytes[0] >= 0xF0);
    uint32_t code = bytes[0] & (0x7FU >> length);
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3FU);
    }
    return code <= LAST_CHARACTER && !is_surrogate(code) && encoded_length(code) == length ? length : 0;
}

static unsigned char *encode(unsigned char *out, uint32_t code) {
    if (code == 0 || code > LAST_CHARACTER || is_surrogate(code)) {
        *out = INVALID_BYTE;
        return out + 1;
    }
    int length = encoded_length(code);
    for (int i = length - 1; i > 0; i--, code >>= 6)
        out[i] = (unsigned char)(0x80 | (code & 0x3F));
    out[0] = (unsigned char)(length == 1 ? code : 0xFF00U >> length | code);
    return out + length;
}

typedef struct Encoding {
    size_t width;
    bool big_endian;
} Encoding;

/* The code unit at a byte offset; 0 past the end. */
static uint32_t unit_at(Bytes bytes, size_t at, Encoding encoding) {
    uint32_t unit = 0;
    for (size_t i = 0; i < encoding.width && at + encoding.width <= bytes.size; i++)
        unit = unit << 8 | bytes.data[at + (encoding.big_endian ? i : encoding.width - 1 - i)];
    return unit;
}

static const char *from_wide(Arena *arena, Bytes bytes, Encoding encoding) {
    unsigned char *text = arena_alloc(arena, bytes.size / 2 + 1, 3), *out = text;
    size_t start = unit_at(bytes, 0, encoding) == BYTE_ORDER_MARK ? encoding.width : 0;
    for (size_t at = start; at < bytes.size; at += encoding.width) {
        uint32_t code = unit_at(bytes, at, encoding), next = unit_at(bytes, at + encoding.width, encoding);
        if (code >> 10 == 0xD800 >> 10 && next >> 10 == 0xDC00 >> 10) {
            code = 0x10000 + ((code & 0x3FF) << 10) + (next & 0x3FF);
            at += encoding.width;
        }
        out = encode(out, code);
    }
    return (const char *)text;
}

const char *utf8_from_file(Arena *arena, Bytes bytes) {
    static const Encoding wide[] = {{4, false}, {4, true}, {2, false}, {2, true}};
    for (size_t i = 0; i < sizeof wide / sizeof *wide; i++) {
        uint32_t first = unit_at(bytes, 0, wide[i]);
        if (first == BYTE_ORDER_MARK || (first > 0 && first < 0x80))
            return from_wide(arena, bytes, wide[i]);
    }
    char *text = arena_substring(arena, (const char *)bytes.data, bytes.size);
    size_t length = strlen(text);
    if (length < bytes.size)
        text[length] = (char)INVALID_BYTE;
    while (strncmp(text, "\xEF\xBB\xBF", 3) == 0)
        text += 3;
    return text;
}
