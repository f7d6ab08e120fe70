#include "base/table.h"

#include <string.h>

#include "base/hash.h"

typedef struct TableEntry {
    const void *key, *value;
    size_t size, hash;
} TableEntry;

/* The entry with this key, or the empty one where it belongs. */
static TableEntry *probe(const Table *table, const void *key, size_t size, size_t hash) {
    for (size_t at = hash;; at++) {
        TableEntry *entry = &table->entries[at & (table->capacity - 1)];
        if (!entry->key || (entry->hash == hash && entry->size == size && memcmp(entry->key, key, size) == 0))
            return entry;
    }
}

static void grow(Table *table) {
    Table grown = *table;
    grown.capacity = table->capacity ? 2 * table->capacity : 16;
    grown.entries = NEW_N(table->arena, TableEntry, grown.capacity);
    for (size_t i = 0; i < table->capacity; i++) {
        const TableEntry *entry = &table->entries[i];
        if (entry->key)
            *probe(&grown, entry->key, entry->size, entry->hash) = *entry;
    }
    *table = grown;
}

void *table_get(const Table *table, const void *key, size_t size) {
    return table->count ? (void *)probe(table, key, size, (size_t)hash_bytes(key, size).low)->value : NULL;
}

void table_put(Table *table, const void *key, size_t size, const void *value) {
    if (2 * table->count >= table->capacity)
        grow(table);
    size_t hash = (size_t)hash_bytes(key, size).low;
    TableEntry *entry = probe(table, key, size, hash);
    if (!entry->key) {
        *entry = (TableEntry){arena_copy(table->arena, key, size), NULL, size, hash};
        table->count++;
    }
    entry->value = value;
}

void *table_get_name(const Table *table, const char *name) {
    return table_get(table, name, strlen(name));
}

void table_put_name(Table *table, const char *name, const void *value) {
    table_put(table, name, strlen(name), value);
}
