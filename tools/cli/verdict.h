/* What `verify` found, in words. */
#ifndef TOOLS_CLI_VERDICT_H
#define TOOLS_CLI_VERDICT_H

#include "tools/cli/reports.h"

/* Takes what `verify --json` prints. */
void print_verdict(Arena *arena, Json report);

/* The first wrong kernel of the library's "verify" report, with its nodes and its worst element; or NULL. */
const char *first_wrong_text(Arena *arena, Json report);

#endif
