#include "tools/cli/image_orientation.h"

#include <string.h>

enum { UPRIGHT = 1, ORIENTATION_TAG = 0x112, TIFF_ENTRY_BYTES = 12, JPEG_APP1 = 0xe1, JPEG_SCAN = 0xda };

/* What there is of a range. */
static Bytes part(Bytes bytes, size_t start, size_t size) {
    start = start < bytes.size ? start : bytes.size;
    return (Bytes){bytes.data + start, size < bytes.size - start ? size : bytes.size - start};
}

static bool starts_with(Bytes bytes, const char *mark, size_t size) {
    return bytes.size >= size && memcmp(bytes.data, mark, size) == 0;
}

/* 0 past the end. */
static size_t number_at(Bytes bytes, size_t start, size_t size, bool is_big_endian) {
    Bytes digits = part(bytes, start, size);
    size_t value = 0;
    for (size_t i = 0; i < size && digits.size == size; i++)
        value = value << 8 | digits.data[is_big_endian ? i : size - 1 - i];
    return value;
}

static bool is_png(Bytes bytes) {
    return starts_with(bytes, "\x89PNG\r\n\x1a\n", 8);
}

bool is_image(Bytes bytes) {
    return is_png(bytes) || starts_with(bytes, "\xff\xd8\xff", 3);
}

static Bytes png_exif(Bytes file) {
    Bytes rest = part(file, 8, SIZE_MAX);
    while (rest.size && !starts_with(part(rest, 4, 4), "eXIf", 4))
        rest = part(part(rest, 12, SIZE_MAX), number_at(rest, 0, 4, true), SIZE_MAX);
    return part(rest, 8, number_at(rest, 0, 4, true));
}

static Bytes jpeg_exif(Bytes file) {
    Bytes rest = part(file, 2, SIZE_MAX);
    while (rest.size >= 4 && rest.data[0] == 0xff && rest.data[1] != JPEG_SCAN) {
        Bytes segment = part(rest, 2, number_at(rest, 2, 2, true));
        if (rest.data[1] == JPEG_APP1 && starts_with(part(segment, 2, 6), "Exif\0", 6))
            return part(segment, 8, SIZE_MAX);
        bool is_padding = rest.data[1] == 0xff;
        rest = part(rest, is_padding ? 1 : 2 + segment.size, SIZE_MAX);
    }
    return part(file, 0, 0);
}

int image_orientation(Bytes bytes) {
    Bytes tiff = is_png(bytes) ? png_exif(bytes) : jpeg_exif(bytes);
    bool is_big_endian = starts_with(tiff, "MM", 2);
    Bytes directory = part(tiff, number_at(tiff, 4, 4, is_big_endian), SIZE_MAX);
    size_t count = number_at(directory, 0, 2, is_big_endian);
    for (size_t i = 0; i < count; i++) {
        Bytes entry = part(directory, 2 + i * TIFF_ENTRY_BYTES, TIFF_ENTRY_BYTES);
        size_t value = number_at(entry, 8, 2, is_big_endian);
        if (number_at(entry, 0, 2, is_big_endian) == ORIENTATION_TAG && value >= 1 && value <= 8)
            return (int)value;
    }
    return UPRIGHT;
}
