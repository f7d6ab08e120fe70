/* Bytes under keys, in options.cache_dir, for any number of threads and processes. Whatever goes wrong costs
 * only a miss and a warning: neither function fails, and without a cache_dir neither does anything. */
#ifndef RUNTIME_PROGRAM_DISK_CACHE_H
#define RUNTIME_PROGRAM_DISK_CACHE_H

#include "base/hash.h"
#include "base/platform.h"
#include "runtime/device/options.h"

enum { DISK_CACHE_BYTES = 256 << 20 };

/* The bytes exactly as written, for as long as the arena lives. On a miss, `data` is NULL. */
Bytes disk_cache_read(Arena *arena, const Options *options, Hash key);

/* Then drops the entries least recently used, until the cache is within `limit`. */
void disk_cache_write(const Options *options, Hash key, Bytes bytes, uint64_t limit);

#endif
