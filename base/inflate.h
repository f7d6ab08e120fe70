/* Unpacks DEFLATE (RFC 1951), for data that the build compressed into the library. */
#ifndef BASE_INFLATE_H
#define BASE_INFLATE_H

#include "base/platform.h"

/* The data must unpack to exactly `size` bytes; anything else is a broken invariant. */
void inflate_bytes(Bytes packed, char *to, size_t size);

#endif
