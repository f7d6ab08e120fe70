#include "tools/cli/dispatch.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/suggest.h"
#include "runtime/include/clfuse.h"
#include "tools/cli/terminal.h"

#define ROW(name) &name##_command,
const Command *const command_table[] = {COMMANDS(ROW) NULL};
#undef ROW

static void print_overview(FILE *stream) {
    fputs("clfuse runs tensor graphs on OpenCL devices, as fused kernels made at run time.\n\n"
          "usage: clfuse COMMAND [MODEL] [OPTION...]\n\n",
          stream);
    for (const Command *const *command = command_table; *command; command++)
        fprintf(stream, "  %-9s %s\n", (*command)->name, (*command)->summary);
    fputs("\nMODEL is a .json or an .onnx file, or a folder from `clfuse export`.\n"
          "`clfuse COMMAND --help` lists a command's options.\n"
          "Exit status: 0 done, 1 a check failed, 2 bad input or usage, 3 the device,\n"
          "memory or clfuse itself failed.\n",
          stream);
}

static void print_help(Arena *arena, const Command *command) {
    printf("usage: clfuse %s %s\n\n%s\n\n", command->name, command->usage, command->details);
    for (int id = 0; id < OPTION_COUNT; id++) {
        const Option *option = &option_table[id];
        if (!(command->options >> id & 1))
            continue;
        const char *brief = option->short_name ? arena_format(arena, "%s, ", option->short_name) : "";
        const char *form =
            arena_format(arena, "%s%s %s", brief, option->name, option->value ? option->value : "");
        if (strlen(form) > 24)
            printf("  %s\n%27s%s\n", form, "", option->help);
        else
            printf("  %-24s %s\n", form, option->help);
    }
}

static const Command *find_command(Arena *arena, const char *name) {
    Strings names = {0};
    for (const Command *const *command = command_table; *command; command++) {
        if (strcmp((*command)->name, name) == 0)
            return *command;
        PUSH(arena, names, (*command)->name);
    }
    const char *hint = did_you_mean(arena, name, names.items, names.count);
    fail(STATUS_BAD_INPUT, "unknown command \"%s\"%s", name, *hint ? hint : "; see `clfuse --help`");
}

static void check_operands(const Command *command, const Strings *operands) {
    int most = command->operands == ONE_MODEL;
    if (command->operands == ANY_OPERANDS || operands->count == most)
        return;
    if (operands->count < most)
        fail(STATUS_BAD_INPUT, "%s needs a model: clfuse %s %s", command->name, command->name,
             command->usage);
    fail(STATUS_BAD_INPUT, "unexpected \"%s\": clfuse %s %s", operands->items[most], command->name,
         command->usage);
}

static Exit dispatch(Arena *arena, int count, const char *const *words) {
    if (count == 0) {
        print_overview(stderr);
        return EXIT_BAD_INPUT;
    }
    if (strcmp(words[0], "--version") == 0) {
        printf("clfuse %s\n", clf_version());
        return EXIT_DONE;
    }
    if (strcmp(words[0], "help") == 0 || strcmp(words[0], "--help") == 0 || strcmp(words[0], "-h") == 0) {
        if (count > 1)
            print_help(arena, find_command(arena, words[1]));
        else
            print_overview(stdout);
        return EXIT_DONE;
    }

    const Command *command = find_command(arena, words[0]);
    Arguments arguments =
        arguments_parse(arena, command->name, command->options | TAKES(HELP), words + 1, count - 1);
    if (option_text(&arguments, OPT_HELP)) {
        print_help(arena, command);
        return EXIT_DONE;
    }
    check_operands(command, &arguments.operands);
    return command->execute(arena, &arguments);
}

static void execute(Arena *arena, int count, const char *const *words, Exit *result) {
    *result = dispatch(arena, count, words);
    if (fflush(stdout) != 0 || ferror(stdout))
        fail(STATUS_BAD_INPUT, "cannot write the results: %s", strerror(errno));
}

int command_main(int count, const char *const *words) {
    static Arena arena; /* Not a local, which a failure would leave indeterminate. */
    Exit result = EXIT_DONE;
    Status status = STATUS_OK;
    CATCH(status, execute(&arena, count, words, &result));
    if (status != STATUS_OK)
        print_message(last_error());
    progress_clear();
    arena_release(&arena);
    return (int)(status == STATUS_OK ? result : exit_for(status));
}
