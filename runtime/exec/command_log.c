#include "runtime/exec/command_log.h"

#include <stdio.h>

#include "base/array.h"

typedef struct LoggedCommand {
    cl_event event;
    const char *action, *name;
} LoggedCommand;

struct CommandLog {
    Arena *arena;
    ARRAY(LoggedCommand) commands;
};

void command_log_clear(CommandLog *log) {
    EACH(LoggedCommand, command, log->commands)
        if (command->event)
            cl.ReleaseEvent(command->event);
    log->commands.count = 0;
}

static void release_log(void *log) {
    command_log_clear(log);
}

CommandLog *command_log_create(Arena *arena) {
    CommandLog *log = NEW(arena, CommandLog);
    log->arena = arena;
    arena_defer(arena, release_log, log);
    return log;
}

cl_event *command_log_add(CommandLog *log, const char *action, const char *name) {
    PUSH(log->arena, log->commands, (LoggedCommand){NULL, action, name});
    return &log->commands.items[log->commands.count - 1].event;
}

/* CL_COMPLETE, which equals CL_SUCCESS, or an error. */
static cl_int final_status(cl_event event) {
    cl_int status = CL_COMPLETE;
    cl_int error = cl.GetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
    if (error || status <= CL_COMPLETE)
        return error ? error : status;
    cl_int waited = cl.WaitForEvents(1, &event);
    error = cl.GetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
    if (error || status < CL_COMPLETE)
        return error ? error : status;
    return waited;
}

void command_log_wait(CommandLog *log) {
    cl_int first_error = CL_SUCCESS;
    char action[256] = "";
    EACH(LoggedCommand, command, log->commands) {
        cl_int error = command->event ? final_status(command->event) : CL_SUCCESS;
        if (error && !first_error) {
            first_error = error;
            snprintf(action, sizeof action, "%s%s%s", command->action, command->name ? " " : "",
                     command->name ? command->name : "");
        }
    }
    command_log_clear(log);
    if (first_error == -1) /* PoCL's status for any aborted command. As an error code it means "no device". */
        fail(STATUS_DEVICE_FAILED, "OpenCL could not %s: the command was aborted", action);
    check_cl(first_error, action);
}
