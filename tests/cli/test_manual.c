/* The man page and the shell completion are made from the tables here, and must match the files in tools/cli.
 */
#include "tests/cli/invoke.h"

#include "fusion/options/rules.h"
#include "tools/cli/dispatch.h"

#define EACH_COMMAND(command) for (const Command *const *command = command_table; *command; command++)

static void assert_current(Arena *arena, const char *name, const Text *made) {
    const char *kept = path_join(arena, CLF_SOURCE_DIR "/tools/cli", name);
    const char *fresh = path_join(arena, CLF_BINARY_DIR, name);
    file_save(arena, fresh, made->chars, made->length);
    if (!file_exists(kept) || strcmp(read_file(arena, kept), made->chars) != 0)
        fail(STATUS_STALE, "the tables have changed: cp %s %s", fresh, kept);
}

static const char *roff(Arena *arena, const char *plain) {
    Text text = {.arena = arena};
    for (const char *at = plain; *at; at++) {
        if (*at == '-')
            text_add(&text, "\\");
        text_append(&text, at, 1);
    }
    return text_string(&text);
}

static void add_man_options(Arena *arena, Text *page, OptionSet options) {
    for (int id = 0; id < OPTION_COUNT; id++) {
        const Option *option = &option_table[id];
        if (!(options >> id & 1))
            continue;
        text_add(page, ".TP\n");
        if (option->short_name)
            text_format(page, "\\fB%s\\fR, ", roff(arena, option->short_name));
        text_format(page, "\\fB%s\\fR", roff(arena, option->name));
        if (option->value)
            text_format(page, " \\fI%s\\fR", option->value);
        text_format(page, "\n%s\n", roff(arena, option->help));
    }
}

ARENA_TEST(the_man_page_is_current) {
    Text page = {.arena = arena};
    text_add(&page, ".\\\" Made by tests/cli/test_manual.c.\n.TH CLFUSE 1\n"
                    ".SH NAME\nclfuse \\- run tensor graphs on OpenCL devices, as fused kernels\n"
                    ".SH SYNOPSIS\n.B clfuse\n.I COMMAND\n[\\fIMODEL\\fR] [\\fIOPTION\\fR...]\n"
                    ".SH DESCRIPTION\n.I MODEL\nis a .json or an .onnx file, or a bundle's folder.\n"
                    "Results go to standard output, progress and errors to standard error.\n.SH COMMANDS\n");
    EACH_COMMAND(command) {
        bool is_shared = ((*command)->options & MODEL_OPTIONS) == MODEL_OPTIONS;
        text_format(&page, ".SS \"%s %s\"\n%s\n%s", (*command)->name, roff(arena, (*command)->usage),
                    roff(arena, (*command)->details), is_shared ? "It takes the shared options.\n" : "");
        add_man_options(arena, &page, (*command)->options & ~(is_shared ? MODEL_OPTIONS : 0));
    }
    text_add(&page, ".SH SHARED OPTIONS\n");
    add_man_options(arena, &page, MODEL_OPTIONS | TAKES(HELP));
    text_add(&page, ".SH EXIT STATUS\n0 done; 1 a check failed; 2 bad or unsupported input or usage;\n"
                    "3 the device or its driver failed, or clfuse met an internal error.\n.SH ENVIRONMENT\n"
                    ".TP\n.B XDG_CACHE_HOME\nholds the folder clfuse, the default cache\n"
                    ".TP\n.B NO_COLOR\nturns colour off\n"
                    ".TP\n.B CLFUSE_OPENCL_LIBRARY\nan OpenCL library to use in place of the system's\n");
    assert_current(arena, "clfuse.1", &page);
}

/* The words that may follow an option; NULL leaves it to the shell, which offers files. */
static const char *completer(Arena *arena, const Option *option) {
    Text words = {.arena = arena};
    Strings choices = split(arena, option->value, '|');
    if (strcmp(option->value, "RULE") == 0)
        for (int rule = 0; rule < RULE_COUNT; rule++)
            text_format(&words, " %s", rule_info((Rule)rule)->name);
    else if (strcmp(option->value, "TARGET") == 0)
        text_add(&words, " cpu gpu mobile fpga");
    else if (option->value[0] >= 'a')
        EACH(const char *, choice, choices)
            text_format(&words, " %s", *choice);
    return words.length ? words.chars + 1 : NULL;
}

ARENA_TEST(the_completion_is_current) {
    Text script = {.arena = arena};
    text_add(&script, "# shellcheck shell=bash\n# Made by tests/cli/test_manual.c.\n\n_clfuse() {\n"
                      "    local word=${COMP_WORDS[COMP_CWORD]} choices=\n"
                      "    case ${COMP_WORDS[COMP_CWORD - 1]} in\n");
    for (int id = 0; id < OPTION_COUNT; id++)
        if (option_table[id].value && completer(arena, &option_table[id]))
            text_format(&script, "    %s) choices='%s' ;;\n", option_table[id].name,
                        completer(arena, &option_table[id]));
    text_add(&script, "    esac\n    case $COMP_CWORD:${COMP_WORDS[1]}:$word in\n    1:*) choices='");
    EACH_COMMAND(command)
        text_format(&script, "%s ", (*command)->name);
    text_add(&script, "--help --version' ;;\n");
    EACH_COMMAND(command) {
        text_format(&script, "    *:%s:-*) choices='", (*command)->name);
        for (int id = 0; id < OPTION_COUNT; id++)
            if ((*command)->options >> id & 1)
                text_format(&script, "%s ", option_table[id].name);
        text_add(&script, "--help' ;;\n");
    }
    text_add(&script, "    esac\n    # shellcheck disable=SC2207 # No choice holds a space.\n"
                      "    COMPREPLY=($(compgen -W \"$choices\" -- \"$word\"))\n}\n\ncomplete -o default -F "
                      "_clfuse clfuse\n");
    assert_current(arena, "completion.bash", &script);
}

static const char *completions(Arena *arena, const char *line) {
    const char *script = "source \"$0\"; COMP_WORDS=($1); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _clfuse;"
                         "printf %s \"${COMPREPLY[*]}\"";
    return ended(
        invoke(arena, NULL, WORDS("bash", "-c", script, (CLF_SOURCE_DIR "/tools/cli/completion.bash"), line)),
        0);
}

ARENA_TEST(bash_completes_commands_options_and_values) {
    assert_string_equal(completions(arena, "clfuse expl"), "explain");
    assert_string_equal(completions(arena, "clfuse run m.json --fu"), "--fusion");
    assert_string_equal(completions(arena, "clfuse run m.json --fusion m"), "max");
    assert_string_equal(completions(arena, "clfuse run mod"), "");
}

ARENA_TEST(the_manual_names_every_command_and_option) {
    const char *manual = read_file(arena, CLF_SOURCE_DIR "/docs/cli.md");
    EACH_COMMAND(command)
        assert_holds(manual, arena_format(arena, "clfuse %s", (*command)->name));
    for (int id = 0; id < OPTION_COUNT; id++)
        assert_holds(manual, arena_format(arena, "`%s", option_table[id].name));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_man_page_is_current),
        cmocka_unit_test(the_completion_is_current),
        cmocka_unit_test(bash_completes_commands_options_and_values),
        cmocka_unit_test(the_manual_names_every_command_and_option),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
