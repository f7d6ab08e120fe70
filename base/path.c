#include "base/path.h"

#include <string.h>

#ifdef _WIN32
static const char separators[] = "/\\";
#else
static const char separators[] = "/";
#endif

static bool is_separator(char c) {
    return c && strchr(separators, c);
}

const char *path_name(const char *path) {
    const char *name = path + strlen(path);
    while (name > path && !is_separator(name[-1]))
        name--;
    return name;
}

char *path_folder(Arena *arena, const char *path) {
    size_t length = (size_t)(path_name(path) - path);
    while (length > 1 && is_separator(path[length - 1]))
        length--;
    return length ? arena_substring(arena, path, length) : arena_string(arena, ".");
}

char *path_join(Arena *arena, const char *folder, const char *name) {
    size_t length = strlen(folder);
    return arena_format(arena, "%s%s%s", folder, !length || is_separator(folder[length - 1]) ? "" : "/",
                        name);
}
