/* What the command, unlike the library, needs of the operating system. */
#ifndef TOOLS_CLI_HOST_H
#define TOOLS_CLI_HOST_H

#include <stdio.h>

#include "base/arena.h"

/* Makes the arguments and the console UTF-8, where they are not already. */
void host_start(int *argc, char ***argv);

/* Whether stdout or stderr is a terminal that understands escape sequences. */
bool host_is_terminal(FILE *stream);

/* The folder for clfuse's cache, or NULL if the user has no place for one. */
const char *host_cache_folder(Arena *arena);

/* The machine's name, and its system and architecture. */
const char *host_name(Arena *arena);
const char *host_system(Arena *arena);

#endif
