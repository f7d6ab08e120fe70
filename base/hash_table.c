#include "base/hash_table.h"

typedef struct HashEntry {
    Hash hash;
    void *value;
    struct HashEntry *next; /* In the same bucket. */
} HashEntry;

static HashEntry **bucket_of(const HashTable *table, Hash hash) {
    return &table->buckets[hash.low & (table->capacity - 1)];
}

static HashEntry *find(const HashTable *table, Hash hash) {
    HashEntry *entry = table->capacity ? *bucket_of(table, hash) : NULL;
    while (entry && !hash_equal(entry->hash, hash))
        entry = entry->next;
    return entry;
}

static void link_entry(HashTable *table, HashEntry *entry) {
    HashEntry **bucket = bucket_of(table, entry->hash);
    entry->next = *bucket;
    *bucket = entry;
}

static void grow(Arena *arena, HashTable *table) {
    HashTable grown = {NULL, table->count, table->capacity ? 4 * table->capacity : 64};
    grown.buckets = NEW_N(arena, HashEntry *, grown.capacity);
    for (size_t i = 0; i < table->capacity; i++) {
        for (HashEntry *entry = table->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            link_entry(&grown, entry);
        }
    }
    *table = grown;
}

void *hash_table_get(const HashTable *table, Hash hash) {
    const HashEntry *entry = find(table, hash);
    return entry ? entry->value : NULL;
}

void **hash_table_entry(Arena *arena, HashTable *table, Hash hash) {
    HashEntry *entry = find(table, hash);
    if (entry)
        return &entry->value;
    if (table->count >= 2 * table->capacity)
        grow(arena, table);
    entry = NEW(arena, HashEntry);
    entry->hash = hash;
    link_entry(table, entry);
    table->count++;
    return &entry->value;
}
