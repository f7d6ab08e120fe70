#include "base/hash.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

Hash hash_bytes(const void *data, size_t size) {
    XXH128_hash_t hash = XXH3_128bits(size ? data : "", size);
    return (Hash){hash.low64, hash.high64};
}

Hash hash_string(const char *string) {
    return hash_bytes(string, strlen(string));
}

Hash hash_more(Hash so_far, const void *data, size_t size) {
    Hash pair[2] = {so_far, hash_bytes(data, size)};
    return hash_bytes(pair, sizeof pair);
}

bool hash_equal(Hash a, Hash b) {
    return a.low == b.low && a.high == b.high;
}

char *hash_text(Hash hash, char text[HASH_TEXT_SIZE]) {
    snprintf(text, HASH_TEXT_SIZE, "%016" PRIx64 "%016" PRIx64, hash.high, hash.low);
    return text;
}
