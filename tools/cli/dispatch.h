/* The table of commands. A new one is a file in commands/ that defines NAME_command, and a row in COMMANDS.
 */
#ifndef TOOLS_CLI_DISPATCH_H
#define TOOLS_CLI_DISPATCH_H

#include "tools/cli/command.h"

/* Ends with NULL. */
extern const Command *const command_table[];

/* All of `clfuse WORDS...`. */
int command_main(int count, const char *const *words);

#endif
