/* UTF-8, and the other encodings that editors save text in. */
#ifndef BASE_UNICODE_H
#define BASE_UNICODE_H

#include "base/platform.h"

/* The length in bytes of the character that starts a terminated string; 0 if it is not valid UTF-8. */
int utf8_length(const char *text);

/* A file's text as terminated UTF-8 with no byte-order mark. UTF-16 and UTF-32 are converted, and known by
 * their mark or by an ASCII first character. What cannot be converted, and any NUL, comes out as invalid
 * UTF-8. */
const char *utf8_from_file(Arena *arena, Bytes bytes);

#endif
