/* The web page of `explain` and `bench`. assets/page.js draws it from their JSON reports. */
#ifndef TOOLS_CLI_PAGE_H
#define TOOLS_CLI_PAGE_H

#include "base/arena.h"

void save_page(Arena *arena, const char *path, const char *report);

#endif
