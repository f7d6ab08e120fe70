/* The events of enqueued commands, kept until their statuses have been checked. A command that the device
 * aborts counts as complete, and clFinish need not report it: ROCm and PoCL do not. */
#ifndef RUNTIME_EXEC_COMMAND_LOG_H
#define RUNTIME_EXEC_COMMAND_LOG_H

#include "runtime/device/driver.h"

/* For one thread at a time. It allocates only when it holds more commands than ever before. */
typedef struct CommandLog CommandLog;
CommandLog *command_log_create(Arena *arena);

/* Gives the place for one command's event, valid until the next call. It may be left NULL. If the command is
 * aborted, `action` is used as by check_cl(), followed by `name` unless that is NULL. Neither is copied. */
cl_event *command_log_add(CommandLog *log, const char *action, const char *name);

/* Waits for the commands and empties the log. Fails, naming the first, if any was aborted. */
void command_log_wait(CommandLog *log);

/* Empties the log without waiting or checking. */
void command_log_clear(CommandLog *log);

#endif
