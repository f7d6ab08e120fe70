/* What a command is, and the list of them. */
#ifndef TOOLS_CLI_COMMAND_H
#define TOOLS_CLI_COMMAND_H

#include "tools/cli/arguments.h"

#define COMMANDS(X) X(devices) X(info) X(import) X(run) X(explain) X(verify) X(bench) X(tune) X(export)

typedef enum Exit { EXIT_DONE, EXIT_CHECK_FAILED, EXIT_BAD_INPUT, EXIT_DEVICE_FAILED } Exit;

typedef enum Operands { NO_OPERANDS, ONE_MODEL, ANY_OPERANDS } Operands;

typedef struct Command {
    const char *name;
    const char *usage;   /* What follows the name. */
    const char *summary; /* One line. */
    const char *details; /* A paragraph, in lines of up to 80 characters. */
    Operands operands;
    OptionSet options;
    Exit (*execute)(Arena *arena, const Arguments *arguments); /* May fail() instead. */
} Command;

#define DECLARE(name) extern const Command name##_command;
COMMANDS(DECLARE)
#undef DECLARE

Exit exit_for(Status status);

#endif
