/* All that differs between POSIX and Windows. Paths are UTF-8. Failures name the path and the cause. */
#ifndef BASE_PLATFORM_H
#define BASE_PLATFORM_H

#include <stdint.h>

#include "base/array.h"
#include "base/path.h"

typedef struct Bytes {
    const unsigned char *data;
    size_t size;
} Bytes;

/* A whole file, read-only, for as long as the arena lives. Pipes are read, regular files mapped. */
Bytes file_map(Arena *arena, const char *path);

/* Hints that part of a file_map() result will not be read soon, so that it stops counting as resident.
 * The bytes stay readable. Does nothing for memory that is not a mapped file. */
void file_evict(Bytes part);

/* Hints that memory not yet touched is large and will be read through often. */
void prefer_huge_pages(void *memory, size_t size);

/* Hints that much memory has been freed, which the allocator should give back to the system. */
void trim_heap(void);

bool file_exists(const char *path);
bool is_directory(const char *path);
bool is_regular_file(const char *path);
void make_directories(const char *path);

/* The regular files in a folder, in no order. */
typedef struct FileEntry {
    const char *name;
    uint64_t size;
    double age_seconds; /* Since it was last written or touched. */
} FileEntry;
typedef ARRAY(FileEntry) FileList;
FileList list_files(Arena *arena, const char *folder);

/* Housekeeping that may fail without harm, and so in silence. */
void file_touch(const char *path);
void file_remove(const char *path);

/* Writes a file that appears whole at file_commit() or not at all: releasing the arena first discards it. */
typedef struct FileWriter FileWriter;
FileWriter *file_create(Arena *arena, const char *path);
void file_write(FileWriter *writer, const void *data, size_t size);
void file_commit(FileWriter *writer);

/* Commits under another name in the same folder. */
void file_commit_as(FileWriter *writer, const char *path);

/* Does all of a commit that a full disk could fail, and gives the path that holds the bytes until then. */
const char *file_finish(FileWriter *writer);

/* Creates, writes and commits. */
static inline void file_save(Arena *arena, const char *path, const void *data, size_t size) {
    FileWriter *writer = file_create(arena, path);
    file_write(writer, data, size);
    file_commit(writer);
}

/* Waits until no other thread or process holds the lock of `path`, and holds it until the arena is released
 * or the process ends. The file itself need not exist, and may be replaced: the lock is a file beside it. */
void file_lock(Arena *arena, const char *path);

/* Replaces any file at `to` in one step. */
void file_rename(const char *from, const char *to);

/* Gives a file a second name, which must be free. False if that fails, as it does on FAT. */
bool file_link(const char *from, const char *to);

/* Where a symbolic link leads; or else the path as it is. */
const char *path_resolved(Arena *arena, const char *path);

/* The path that a symbolic link holds, which may be another link; NULL if it is no link. Windows gives the
 * end of the chain. */
const char *link_target(Arena *arena, const char *path);

/* NULL if absent. A library stays loaded until the process ends: drivers do not survive unloading. */
typedef void (*AnyFunction)(void);
void *library_open(const char *name);
AnyFunction library_function(void *library, const char *name);

/* A zero-initialised lock is ready for use, and needs no release. */
typedef struct Lock {
    void *words[8];
} Lock;
void lock_acquire(Lock *lock);
void lock_release(Lock *lock);

/* Runs one statement, which may fail, under a lock. */
#define WITH_LOCK(lock, ...)                                                                                 \
    do {                                                                                                     \
        Status locked_;                                                                                      \
        lock_acquire(lock);                                                                                  \
        CATCH(locked_, __VA_ARGS__);                                                                         \
        lock_release(lock);                                                                                  \
        fail_again(locked_);                                                                                 \
    } while (0)

typedef struct Closure {
    void (*run)(void *user);
    void *user;
} Closure;

/* A thread's task must not fail, and the struct must not move until it is joined. Its stack is as large as a
 * main thread's is on Linux, since some systems give other threads very little. */
typedef struct Thread {
    Closure task;
    void *handle;
    bool has_ended;
} Thread;
enum { THREAD_STACK_BYTES = 8 << 20 };
bool thread_start(Thread *thread); /* False if the system refuses. */
void thread_join(Thread *thread);

/* Whether the thread has ended within this time. It must still be joined. */
bool thread_wait(Thread *thread, double seconds);

/* From now on this thread, and any that it starts, gets an error from a broken connection, where POSIX would
 * otherwise end the process. */
void thread_block_sigpipe(void);

/* The processor time that this thread has used. */
double thread_seconds(void);

/* Seconds on a clock that never goes back. */
double clock_seconds(void);

#endif
