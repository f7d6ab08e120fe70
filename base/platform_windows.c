/* platform.h for Windows 8 and later. */
#include "base/platform.h"

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <string.h>

#include "base/text.h"

/* The most that is read from a pipe, and the most that one system call is asked to move. */
enum { PIPE_LIMIT = 1 << 30, TRANSFER_LIMIT = 1 << 30, PATH_LIMIT = 4096 };

/* Others may replace or delete a file that we have open, as on POSIX. */
#define SHARE_ALL (FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE)

typedef struct WidePath {
    wchar_t chars[PATH_LIMIT];
} WidePath;

/* A path that is too long or not UTF-8 comes out empty, which every call then refuses. */
static wchar_t *widen(WidePath *wide, const char *path) {
    if (!MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, wide->chars, PATH_LIMIT))
        wide->chars[0] = 0;
    return wide->chars;
}

#define WIDE(path) widen(&(WidePath){{0}}, path)

static void narrow(const wchar_t *wide, char *text, int size) {
    if (!WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, size, NULL, NULL))
        text[0] = '\0';
}

static _Noreturn void fail_on(const char *path, const char *action, DWORD error) {
    wchar_t wide[256] = L"unknown error";
    char cause[3 * COUNT_OF(wide)];
    FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS, NULL, error, 0, wide,
                   COUNT_OF(wide), NULL);
    narrow(wide, cause, sizeof cause);
    cause[strcspn(cause, "\r\n")] = '\0';
    Status status = error == ERROR_NOT_ENOUGH_MEMORY ? STATUS_OUT_OF_MEMORY : STATUS_BAD_INPUT;
    fail(status, "%s: cannot %s: %s", path, action, cause);
}

static HANDLE open_file(const char *path, DWORD access, DWORD disposition) {
    return CreateFileW(WIDE(path), access, SHARE_ALL, NULL, disposition, FILE_ATTRIBUTE_NORMAL, NULL);
}

/* ---- Reading */

static void close_handle(void *handle) {
    CloseHandle(handle);
}

static void unmap(void *view) {
    UnmapViewOfFile(view);
}

static Bytes map_regular(Arena *arena, HANDLE file, const char *path, uint64_t size) {
    if (size > SIZE_MAX / 2)
        fail_on(path, "read", ERROR_FILE_TOO_LARGE);
    HANDLE mapping = CreateFileMappingW(file, NULL, PAGE_READONLY, 0, 0, NULL);
    void *view = mapping ? MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, 0) : NULL;
    DWORD error = GetLastError();
    if (mapping)
        CloseHandle(mapping);
    if (!view)
        fail_on(path, "read", error);
    arena_defer(arena, unmap, view);
    return (Bytes){view, (size_t)size};
}

static Bytes read_stream(Arena *arena, HANDLE file, const char *path) {
    Text all = {.arena = arena};
    char chunk[16384];
    DWORD got;
    do {
        if (!ReadFile(file, chunk, sizeof chunk, &got, NULL) && GetLastError() != ERROR_BROKEN_PIPE)
            fail_on(path, "read", GetLastError());
        if (all.length > PIPE_LIMIT)
            fail(STATUS_BAD_INPUT, "%s: cannot read more than 1 GiB from a pipe or device", path);
        text_append(&all, chunk, got);
    } while (got > 0);
    return (Bytes){(const unsigned char *)text_string(&all), all.length};
}

Bytes file_map(Arena *arena, const char *path) {
    Arena *opened = arena_child(arena);
    HANDLE file = open_file(path, GENERIC_READ, OPEN_EXISTING);
    if (file == INVALID_HANDLE_VALUE)
        fail_on(path, "open", GetLastError());
    arena_defer(opened, close_handle, file);
    LARGE_INTEGER size;
    bool is_regular = GetFileType(file) == FILE_TYPE_DISK && GetFileSizeEx(file, &size) && size.QuadPart > 0;
    Bytes bytes =
        is_regular ? map_regular(arena, file, path, (uint64_t)size.QuadPart) : read_stream(arena, file, path);
    arena_release(opened);
    return bytes;
}

void file_evict(Bytes part) {
    MEMORY_BASIC_INFORMATION region;
    if (VirtualQuery(part.data, &region, sizeof region) && region.Type == MEM_MAPPED)
        VirtualUnlock((void *)part.data,
                      part.size); /* Unlocking what is not locked takes it out of the working set. */
}

void prefer_huge_pages(void *memory, size_t size) {
    (void)memory; /* Windows gives them only at allocation, and to privileged processes. */
    (void)size;
}

void trim_heap(void) {
    /* Windows gives large blocks back as soon as they are freed. */
}

/* ---- Folders */

bool file_exists(const char *path) {
    return GetFileAttributesW(WIDE(path)) != INVALID_FILE_ATTRIBUTES;
}

bool is_directory(const char *path) {
    DWORD attributes = GetFileAttributesW(WIDE(path));
    return attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_DIRECTORY);
}

bool is_regular_file(const char *path) {
    return file_exists(path) && !is_directory(path);
}

const char *path_resolved(Arena *arena, const char *path) {
    HANDLE file = open_file(path, 0, OPEN_EXISTING);
    if (file == INVALID_HANDLE_VALUE)
        return path;
    WidePath wide;
    DWORD length = GetFinalPathNameByHandleW(file, wide.chars, PATH_LIMIT, 0);
    CloseHandle(file);
    if (length == 0 || length >= PATH_LIMIT)
        return path;
    char *resolved = arena_alloc(arena, 3 * (size_t)length + 1, 1);
    narrow(wide.chars, resolved, 3 * (int)length + 1);
    return resolved;
}

const char *link_target(Arena *arena, const char *path) {
    const char *resolved = path_resolved(arena, path);
    return strcmp(resolved, path) != 0 ? resolved : NULL;
}

void make_directories(const char *path) {
    WidePath wide;
    /* A drive or a share cannot be made, so only the last step's failure counts. */
    for (wchar_t *end = widen(&wide, path); *end; end++) {
        if (*end != L'/' && *end != L'\\')
            continue;
        *end = 0;
        CreateDirectoryW(wide.chars, NULL);
        *end = L'\\';
    }
    DWORD error = CreateDirectoryW(wide.chars, NULL) ? ERROR_SUCCESS : GetLastError();
    if (!is_directory(path))
        fail_on(path, "create the folder", error);
}

static void close_search(void *search) {
    FindClose(search);
}

static double file_seconds(FILETIME time) {
    return 1e-7 * (double)((uint64_t)time.dwHighDateTime << 32 | time.dwLowDateTime);
}

FileList list_files(Arena *arena, const char *folder) {
    Arena *listing = arena_child(arena);
    WIN32_FIND_DATAW entry;
    HANDLE search = FindFirstFileW(WIDE(path_join(listing, folder, "*")), &entry);
    if (search == INVALID_HANDLE_VALUE)
        fail_on(folder, "list", GetLastError());
    arena_defer(listing, close_search, search);
    FileList files = {0};
    FILETIME now;
    GetSystemTimeAsFileTime(&now);
    do {
        if (entry.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY)
            continue;
        char name[3 * MAX_PATH];
        narrow(entry.cFileName, name, sizeof name);
        uint64_t size = (uint64_t)entry.nFileSizeHigh << 32 | entry.nFileSizeLow;
        double age = file_seconds(now) - file_seconds(entry.ftLastWriteTime);
        PUSH(arena, files, (FileEntry){arena_string(arena, name), size, age});
    } while (FindNextFileW(search, &entry));
    arena_release(listing);
    return files;
}

void file_touch(const char *path) {
    HANDLE file = open_file(path, FILE_WRITE_ATTRIBUTES, OPEN_EXISTING);
    if (file == INVALID_HANDLE_VALUE)
        return;
    FILETIME now;
    GetSystemTimeAsFileTime(&now);
    SetFileTime(file, NULL, NULL, &now);
    CloseHandle(file);
}

void file_remove(const char *path) {
    DeleteFileW(WIDE(path));
}

/* ---- Writing */

struct FileWriter {
    HANDLE file;
    const char *path;
    const char *temporary; /* NULL once committed. */
};

static void discard(void *resource) {
    FileWriter *writer = resource;
    if (writer->file != INVALID_HANDLE_VALUE)
        CloseHandle(writer->file);
    if (writer->temporary)
        file_remove(writer->temporary);
}

FileWriter *file_create(Arena *arena, const char *path) {
    static LONG serial;
    FileWriter *writer = NEW(arena, FileWriter);
    *writer = (FileWriter){INVALID_HANDLE_VALUE, arena_string(arena, path)};
    arena_defer(arena, discard, writer);
    const char *folder = path_folder(arena, path), *name;
    do {
        name = arena_format(arena, "%s/clfuse-%lu-%ld.partial", folder, GetCurrentProcessId(),
                            InterlockedIncrement(&serial));
        writer->file = open_file(name, GENERIC_WRITE, CREATE_NEW);
    } while (writer->file == INVALID_HANDLE_VALUE && GetLastError() == ERROR_FILE_EXISTS);
    if (writer->file == INVALID_HANDLE_VALUE)
        fail_on(path, "write", GetLastError());
    writer->temporary = name;
    return writer;
}

void file_write(FileWriter *writer, const void *data, size_t size) {
    DWORD wrote;
    for (size_t done = 0; done < size; done += wrote) {
        DWORD ask = size - done < TRANSFER_LIMIT ? (DWORD)(size - done) : TRANSFER_LIMIT;
        if (!WriteFile(writer->file, (const char *)data + done, ask, &wrote, NULL))
            fail_on(writer->path, "write", GetLastError());
    }
}

const char *file_finish(FileWriter *writer) {
    HANDLE file = writer->file;
    if (file != INVALID_HANDLE_VALUE && !FlushFileBuffers(file))
        fail_on(writer->path, "write", GetLastError());
    writer->file = INVALID_HANDLE_VALUE;
    if (file != INVALID_HANDLE_VALUE && !CloseHandle(file))
        fail_on(writer->path, "write", GetLastError());
    return writer->temporary;
}

void file_rename(const char *from, const char *to) {
    if (!MoveFileExW(WIDE(from), WIDE(to), MOVEFILE_REPLACE_EXISTING))
        fail_on(to, "write", GetLastError());
}

bool file_link(const char *from, const char *to) {
    return CreateHardLinkW(WIDE(to), WIDE(from), NULL);
}

void file_commit_as(FileWriter *writer, const char *path) {
    file_rename(file_finish(writer), path);
    writer->temporary = NULL;
}

void file_commit(FileWriter *writer) {
    file_commit_as(writer, writer->path);
}

/* ---- Libraries, locks and time */

/* The lock is a file that is open without sharing. While it is being deleted, access to it is denied. */
void file_lock(Arena *arena, const char *path) {
    enum { PAUSE_MS = 5, MOST_DENIALS = 200 };
    const char *name = arena_format(arena, "%s.lock", path_resolved(arena, path));
    for (int denials = 0;; Sleep(PAUSE_MS)) {
        HANDLE file =
            CreateFileW(WIDE(name), GENERIC_WRITE, 0, NULL, OPEN_ALWAYS, FILE_FLAG_DELETE_ON_CLOSE, NULL);
        if (file != INVALID_HANDLE_VALUE) {
            arena_defer(arena, close_handle, file);
            return;
        }
        DWORD error = GetLastError();
        if (error == ERROR_SHARING_VIOLATION)
            denials = 0;
        else if (error != ERROR_ACCESS_DENIED || ++denials == MOST_DENIALS)
            fail_on(path, "write", error);
    }
}

void *library_open(const char *name) {
    return LoadLibraryExW(WIDE(name), NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS); /* Never the current folder. */
}

AnyFunction library_function(void *library, const char *name) {
    return (AnyFunction)GetProcAddress(library, name);
}

void lock_acquire(Lock *lock) {
    AcquireSRWLockExclusive((SRWLOCK *)lock);
}

void lock_release(Lock *lock) {
    ReleaseSRWLockExclusive((SRWLOCK *)lock);
}

static DWORD WINAPI thread_main(void *user) {
    const Closure *task = user;
    task->run(task->user);
    return 0;
}

bool thread_start(Thread *thread) {
    thread->handle = CreateThread(NULL, THREAD_STACK_BYTES, thread_main, &thread->task,
                                  STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    return thread->handle != NULL;
}

void thread_join(Thread *thread) {
    WaitForSingleObject(thread->handle, INFINITE);
    CloseHandle(thread->handle);
}

bool thread_wait(Thread *thread, double seconds) {
    return WaitForSingleObject(thread->handle, (DWORD)(seconds * 1000)) == WAIT_OBJECT_0;
}

void thread_block_sigpipe(void) {
}

/* A FILETIME counts units of 100 ns. */
static double span_seconds(FILETIME span) {
    return 1e-7 * (double)((uint64_t)span.dwHighDateTime << 32 | span.dwLowDateTime);
}

double thread_seconds(void) {
    FILETIME created, ended, kernel, user;
    if (!GetThreadTimes(GetCurrentThread(), &created, &ended, &kernel, &user))
        return 0;
    return span_seconds(kernel) + span_seconds(user);
}

double clock_seconds(void) {
    LARGE_INTEGER count, frequency;
    QueryPerformanceCounter(&count);
    QueryPerformanceFrequency(&frequency);
    return (double)count.QuadPart / (double)frequency.QuadPart;
}
