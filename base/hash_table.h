/* A table from hashes to pointers, for interning: a Hash stands for what was hashed, so no key is kept.
 * Zero-initialised, it is empty. */
#ifndef BASE_HASH_TABLE_H
#define BASE_HASH_TABLE_H

#include "base/arena.h"
#include "base/hash.h"

typedef struct HashTable {
    struct HashEntry **buckets;
    size_t count, capacity;
} HashTable;

/* The value under a hash, or NULL. */
void *hash_table_get(const HashTable *table, Hash hash);

/* Where the value under a hash is kept, which is NULL at first. The place never moves. */
void **hash_table_entry(Arena *arena, HashTable *table, Hash hash);

#endif
