/* A hash table from byte strings to pointers, in an arena: `Table table = {.arena = arena};`. */
#ifndef BASE_TABLE_H
#define BASE_TABLE_H

#include "base/arena.h"

typedef struct Table {
    Arena *arena;
    struct TableEntry *entries;
    size_t count, capacity;
} Table;

/* The value under a key, or NULL. */
void *table_get(const Table *table, const void *key, size_t size);

/* Sets or replaces the value under a key, which is copied. */
void table_put(Table *table, const void *key, size_t size, const void *value);

/* The same, for keys that are strings. */
void *table_get_name(const Table *table, const char *name);
void table_put_name(Table *table, const char *name, const void *value);

#endif
