/* Hashes wide enough to stand for what was hashed, the same on every run. */
#ifndef BASE_HASH_H
#define BASE_HASH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct Hash {
    uint64_t low, high;
} Hash;

enum { HASH_TEXT_SIZE = 33 };

Hash hash_bytes(const void *data, size_t size);
Hash hash_string(const char *string);

/* The hash of what `so_far` stands for, followed by these bytes. */
Hash hash_more(Hash so_far, const void *data, size_t size);

bool hash_equal(Hash a, Hash b);

/* Writes 32 hexadecimal digits, and returns `text`. */
char *hash_text(Hash hash, char text[HASH_TEXT_SIZE]);

#endif
