#include "tools/cli/host.h"

#include <stdlib.h>
#include <string.h>

#include "base/platform.h"

static const char *environment(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

#ifdef _WIN32

#include <windows.h>

#include <shellapi.h>

/* The result lasts as long as the process. */
static char *from_wide(const wchar_t *wide) {
    int size = WideCharToMultiByte(CP_UTF8, 0, wide, -1, NULL, 0, NULL, NULL);
    char *text = calloc((size_t)size + 1, 1);
    if (text)
        WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, size, NULL, NULL);
    return text;
}

void host_start(int *argc, char ***argv) {
    SetConsoleOutputCP(CP_UTF8);
    int count = 0;
    wchar_t **wide = CommandLineToArgvW(GetCommandLineW(), &count);
    char **words = wide ? calloc((size_t)count + 1, sizeof *words) : NULL;
    for (int i = 0; words && i < count; i++)
        if (!(words[i] = from_wide(wide[i])))
            return;
    if (words) {
        *argc = count;
        *argv = words;
    }
}

bool host_is_terminal(FILE *stream) {
    HANDLE console = GetStdHandle(stream == stdout ? STD_OUTPUT_HANDLE : STD_ERROR_HANDLE);
    DWORD mode = 0;
    return GetConsoleMode(console, &mode) &&
           SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}

const char *host_cache_folder(Arena *arena) {
    const wchar_t *wide = _wgetenv(L"LOCALAPPDATA");
    const char *folder = wide ? from_wide(wide) : NULL;
    return folder ? path_join(arena, folder, "clfuse") : NULL;
}

const char *host_name(Arena *arena) {
    return arena_string(arena, environment("COMPUTERNAME") ? environment("COMPUTERNAME") : "unknown");
}

const char *host_system(Arena *arena) {
    const char *architecture = environment("PROCESSOR_ARCHITECTURE");
    return arena_format(arena, "Windows %s", architecture ? architecture : "");
}

#else

#include <sys/utsname.h>
#include <unistd.h>

void host_start(int *argc, char ***argv) { // NOLINT(readability-non-const-parameter): Windows writes them.
    (void)argc;
    (void)argv;
}

bool host_is_terminal(FILE *stream) {
    const char *kind = environment("TERM");
    return isatty(stream == stdout ? STDOUT_FILENO : STDERR_FILENO) && !(kind && strcmp(kind, "dumb") == 0);
}

const char *host_cache_folder(Arena *arena) {
    const char *cache = environment("XDG_CACHE_HOME"), *home = environment("HOME");
    if (cache)
        return path_join(arena, cache, "clfuse");
    return home ? path_join(arena, home, ".cache/clfuse") : NULL;
}

const char *host_name(Arena *arena) {
    struct utsname host;
    return uname(&host) < 0 ? "unknown" : arena_string(arena, host.nodename);
}

const char *host_system(Arena *arena) {
    struct utsname host;
    return uname(&host) < 0 ? "unknown"
                            : arena_format(arena, "%s %s %s", host.sysname, host.release, host.machine);
}

#endif
