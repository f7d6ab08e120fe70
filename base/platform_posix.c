/* platform.h for Linux, Android and macOS. The build asks for POSIX 2008, madvise() and 64-bit offsets. */
#include "base/platform.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#ifdef __APPLE__
#include <os/lock.h>
#endif

#include "base/text.h"

/* The most that is read from a pipe, and the most that one system call is asked to move. */
enum { PIPE_LIMIT = 1 << 30, TRANSFER_LIMIT = 1 << 30 };

static _Noreturn void fail_on(const char *path, const char *action, int error) {
    char cause[128] = "unknown error";
    strerror_r(error, cause, sizeof cause);
    fail(error == ENOMEM ? STATUS_OUT_OF_MEMORY : STATUS_BAD_INPUT, "%s: cannot %s: %s", path, action, cause);
}

/* ---- Reading */

typedef struct Reader {
    int descriptor;
    Bytes mapped;
    struct Reader *next, **link; /* In `mappings`, once mapped. */
} Reader;

/* file_evict() would zero ordinary memory, so it must know which addresses are files. */
static Reader *mappings;
static Lock mappings_lock;

static void close_descriptor(int *descriptor) {
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}

static void release_reader(void *resource) {
    Reader *reader = resource;
    close_descriptor(&reader->descriptor);
    if (!reader->mapped.data)
        return;
    lock_acquire(&mappings_lock);
    *reader->link = reader->next;
    if (reader->next)
        reader->next->link = reader->link;
    lock_release(&mappings_lock);
    munmap((void *)reader->mapped.data, reader->mapped.size);
}

static Bytes map_regular(Reader *reader, const char *path, off_t size) {
    if ((uint64_t)size > SIZE_MAX / 2)
        fail_on(path, "read", EFBIG);
    void *data = mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, reader->descriptor, 0);
    if (data == MAP_FAILED)
        fail_on(path, "read", errno);
    reader->mapped = (Bytes){data, (size_t)size};
    lock_acquire(&mappings_lock);
    reader->next = mappings;
    reader->link = &mappings;
    if (mappings)
        mappings->link = &reader->next;
    mappings = reader;
    lock_release(&mappings_lock);
    return reader->mapped;
}

static Bytes read_stream(Arena *arena, int descriptor, const char *path) {
    Text all = {.arena = arena};
    char chunk[16384];
    for (ssize_t got; (got = read(descriptor, chunk, sizeof chunk)) != 0;) {
        if (got < 0 && errno != EINTR)
            fail_on(path, "read", errno);
        if (all.length > PIPE_LIMIT)
            fail(STATUS_BAD_INPUT, "%s: cannot read more than 1 GiB from a pipe or device", path);
        if (got > 0)
            text_append(&all, chunk, (size_t)got);
    }
    return (Bytes){(const unsigned char *)text_string(&all), all.length};
}

Bytes file_map(Arena *arena, const char *path) {
    Reader *reader = NEW(arena, Reader);
    reader->descriptor = -1;
    arena_defer(arena, release_reader, reader);
    struct stat info;
    reader->descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (reader->descriptor < 0 || fstat(reader->descriptor, &info) != 0)
        fail_on(path, "open", errno);
    Bytes bytes = S_ISREG(info.st_mode) && info.st_size > 0 ? map_regular(reader, path, info.st_size)
                                                            : read_stream(arena, reader->descriptor, path);
    close_descriptor(&reader->descriptor);
    return bytes;
}

void file_evict(Bytes part) {
    lock_acquire(&mappings_lock);
    for (const Reader *reader = mappings; reader; reader = reader->next) {
        uintptr_t offset = (uintptr_t)part.data - (uintptr_t)reader->mapped.data;
        if (offset < reader->mapped.size && part.size <= reader->mapped.size - offset) {
            size_t into_page = offset % (size_t)sysconf(_SC_PAGESIZE);
            madvise((void *)(part.data - into_page), part.size + into_page, MADV_DONTNEED);
        }
    }
    lock_release(&mappings_lock);
}

void prefer_huge_pages(void *memory, size_t size) {
#ifdef MADV_HUGEPAGE
    const size_t huge = (size_t)2 << 20, skipped = (huge - (uintptr_t)memory % huge) % huge;
    if (size >= skipped + huge)
        madvise((char *)memory + skipped, (size - skipped) / huge * huge, MADV_HUGEPAGE);
#else
    (void)memory;
    (void)size;
#endif
}

void trim_heap(void) {
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

/* ---- Folders */

bool file_exists(const char *path) {
    struct stat info;
    return stat(path, &info) == 0;
}

bool is_directory(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

bool is_regular_file(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 && S_ISREG(info.st_mode);
}

const char *path_resolved(Arena *arena, const char *path) {
    char resolved[PATH_MAX];
    return arena_string(arena, realpath(path, resolved) ? resolved : path);
}

const char *link_target(Arena *arena, const char *path) {
    char target[PATH_MAX];
    ssize_t length = readlink(path, target, sizeof target);
    if (length <= 0 || length == sizeof target)
        return NULL;
    const char *held = arena_substring(arena, target, (size_t)length);
    return held[0] == '/' ? held : path_join(arena, path_folder(arena, path), held);
}

void make_directories(const char *path) {
    char prefix[PATH_MAX];
    size_t length = strlen(path);
    if (length == 0 || length >= sizeof prefix)
        fail_on(path, "create the folder", length ? ENAMETOOLONG : ENOENT);
    for (size_t end = 1; end <= length; end++) {
        if (end < length && path[end] != '/')
            continue;
        memcpy(prefix, path, end);
        prefix[end] = '\0';
        int error = mkdir(prefix, 0777) == 0 ? 0 : errno;
        if (error && !is_directory(prefix))
            fail_on(path, "create the folder", error == EEXIST ? ENOTDIR : error);
    }
}

static void close_folder(void *folder) {
    closedir(folder);
}

FileList list_files(Arena *arena, const char *folder) {
    Arena *listing = arena_child(arena);
    DIR *entries = opendir(folder);
    if (!entries)
        fail_on(folder, "list", errno);
    arena_defer(listing, close_folder, entries);
    FileList files = {0};
    time_t now = time(NULL);
    for (const struct dirent *entry; (entry = readdir(entries)) != NULL;) {
        struct stat info;
        if (fstatat(dirfd(entries), entry->d_name, &info, 0) != 0 || !S_ISREG(info.st_mode))
            continue;
        const char *name = arena_string(arena, entry->d_name);
        PUSH(arena, files, (FileEntry){name, (uint64_t)info.st_size, difftime(now, info.st_mtime)});
    }
    arena_release(listing);
    return files;
}

void file_touch(const char *path) {
    utimensat(AT_FDCWD, path, NULL, 0);
}

void file_remove(const char *path) {
    unlink(path);
}

/* ---- Writing */

struct FileWriter {
    int descriptor;
    const char *path;      /* As given, for messages. */
    const char *target;    /* What the temporary file becomes. */
    const char *temporary; /* NULL once committed, and for a pipe or device, which is written in place. */
};

static void discard(void *resource) {
    FileWriter *writer = resource;
    close_descriptor(&writer->descriptor);
    if (writer->temporary)
        unlink(writer->temporary);
}

static void open_temporary(Arena *arena, FileWriter *writer) {
    static atomic_uint serial;
    writer->target = path_resolved(arena, writer->path); /* A link is written through, not replaced. */
    const char *folder = path_folder(arena, writer->target);
    do {
        const char *name = arena_format(arena, "%s/clfuse-%ld-%u.partial", folder, (long)getpid(),
                                        atomic_fetch_add(&serial, 1));
        writer->descriptor = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (writer->descriptor >= 0)
            writer->temporary = name;
    } while (writer->descriptor < 0 && errno == EEXIST);
}

FileWriter *file_create(Arena *arena, const char *path) {
    FileWriter *writer = NEW(arena, FileWriter);
    *writer = (FileWriter){.descriptor = -1, .path = arena_string(arena, path)};
    arena_defer(arena, discard, writer);
    struct stat info;
    bool exists = stat(path, &info) == 0;
    if (exists && !S_ISREG(info.st_mode))
        writer->descriptor = open(path, O_WRONLY | O_CLOEXEC);
    else
        open_temporary(arena, writer);
    if (writer->descriptor < 0)
        fail_on(path, "write", errno);
    if (exists && writer->temporary)
        fchmod(writer->descriptor, info.st_mode & 0777);
    return writer;
}

void file_write(FileWriter *writer, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        size_t ask = size - done < TRANSFER_LIMIT ? size - done : TRANSFER_LIMIT;
        ssize_t wrote = write(writer->descriptor, (const char *)data + done, ask);
        if (wrote > 0)
            done += (size_t)wrote;
        else if (wrote == 0 || errno != EINTR)
            fail_on(writer->path, "write", wrote == 0 ? ENOSPC : errno);
    }
}

const char *file_finish(FileWriter *writer) {
    int descriptor = writer->descriptor;
    if (descriptor >= 0 && writer->temporary && fsync(descriptor) != 0 && errno != EINVAL)
        fail_on(writer->path, "write", errno);
    writer->descriptor = -1;
    if (descriptor >= 0 && close(descriptor) != 0)
        fail_on(writer->path, "write", errno);
    return writer->temporary ? writer->temporary : writer->path;
}

void file_rename(const char *from, const char *to) {
    if (rename(from, to) != 0)
        fail_on(to, "write", errno);
}

bool file_link(const char *from, const char *to) {
    return link(from, to) == 0;
}

void file_commit_as(FileWriter *writer, const char *path) {
    file_finish(writer);
    if (writer->temporary && rename(writer->temporary, path) != 0)
        fail_on(writer->path, "write", errno);
    writer->temporary = NULL;
}

void file_commit(FileWriter *writer) {
    file_commit_as(writer, writer->target);
}

/* ---- Libraries, locks and time */

typedef struct FileLock {
    int descriptor;
    const char *held; /* The lock file's path, once it is ours. */
} FileLock;

static void release_file_lock(void *resource) {
    FileLock *lock = resource;
    if (lock->held)
        unlink(lock->held);
    close_descriptor(&lock->descriptor);
}

void file_lock(Arena *arena, const char *path) {
    const char *name = arena_format(arena, "%s.lock", path_resolved(arena, path));
    FileLock *lock = NEW(arena, FileLock);
    lock->descriptor = -1;
    arena_defer(arena, release_file_lock, lock);
    while (!lock->held) {
        close_descriptor(&lock->descriptor);
        lock->descriptor = open(name, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
        if (lock->descriptor < 0)
            fail_on(path, "write", errno);
        while (flock(lock->descriptor, LOCK_EX) != 0)
            if (errno != EINTR)
                fail_on(path, "lock", errno);
        /* The holder removes the file as it leaves, so the one that we waited for may have lost its name. */
        struct stat opened, named;
        if (fstat(lock->descriptor, &opened) != 0)
            fail_on(path, "lock", errno);
        if (stat(name, &named) == 0 && named.st_dev == opened.st_dev && named.st_ino == opened.st_ino)
            lock->held = name;
    }
}

void *library_open(const char *name) {
    return dlopen(name, RTLD_NOW | RTLD_LOCAL);
}

AnyFunction library_function(void *library, const char *name) {
    void *symbol = dlsym(library, name);
    AnyFunction function;
    memcpy((void *)&function, (const void *)&symbol, sizeof function); /* ISO C has no cast for this. */
    return function;
}

#ifdef __APPLE__ /* Its pthread mutex is not ready when zero. */
void lock_acquire(Lock *lock) {
    os_unfair_lock_lock((os_unfair_lock_t)lock);
}

void lock_release(Lock *lock) {
    os_unfair_lock_unlock((os_unfair_lock_t)lock);
}
#else
_Static_assert(sizeof(pthread_mutex_t) <= sizeof(Lock), "a Lock holds a mutex");

void lock_acquire(Lock *lock) {
    pthread_mutex_lock((pthread_mutex_t *)lock);
}

void lock_release(Lock *lock) {
    pthread_mutex_unlock((pthread_mutex_t *)lock);
}
#endif

_Static_assert(sizeof(pthread_t) <= sizeof(void *), "a Thread holds a pthread_t");

/* POSIX has no wait with a deadline, so threads announce their end. */
static pthread_mutex_t ending_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t ending = PTHREAD_COND_INITIALIZER;

static void *thread_main(void *user) {
    Thread *thread = user;
    thread->task.run(thread->task.user);
    pthread_mutex_lock(&ending_lock);
    thread->has_ended = true;
    pthread_mutex_unlock(&ending_lock);
    pthread_cond_broadcast(&ending);
    return NULL;
}

bool thread_start(Thread *thread) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    pthread_t id;
    thread->has_ended = false;
    bool has_started = pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES) == 0 &&
                       pthread_create(&id, &attributes, thread_main, thread) == 0;
    pthread_attr_destroy(&attributes);
    if (has_started)
        memcpy((void *)&thread->handle, &id, sizeof id);
    return has_started;
}

void thread_join(Thread *thread) {
    pthread_t id;
    memcpy(&id, (const void *)&thread->handle, sizeof id);
    pthread_join(id, NULL);
}

bool thread_wait(Thread *thread, double seconds) {
    enum { BILLION = 1000000000 };
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    int64_t nanoseconds = deadline.tv_nsec + (int64_t)(seconds * BILLION);
    deadline.tv_sec += (time_t)(nanoseconds / BILLION);
    deadline.tv_nsec = (long)(nanoseconds % BILLION);
    pthread_mutex_lock(&ending_lock);
    for (int error = 0; !thread->has_ended && !error;)
        error = pthread_cond_timedwait(&ending, &ending_lock, &deadline);
    bool has_ended = thread->has_ended;
    pthread_mutex_unlock(&ending_lock);
    return has_ended;
}

void thread_block_sigpipe(void) {
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
}

double thread_seconds(void) {
    struct timespec used = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec + 1e-9 * (double)used.tv_nsec;
}

double clock_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
