#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "runtime/exec/tuning_file.h"
#include "tools/cli/command.h"
#include "tools/cli/library.h"
#include "tools/cli/reports.h"
#include "tools/cli/terminal.h"
#include "tools/cli/workload.h"

enum { DEFAULT_SECONDS = 60, BAR_WIDTH = 24 };

static volatile sig_atomic_t interrupted;

/* The first Ctrl-C waits for the compiler, and a second does not. The file is whole either way. */
static void interrupt(int number) {
    interrupted = 1;
    signal(number, SIG_DFL);
}

static int32_t show_bar(void *label, const char *activity, int32_t done_ms, int32_t total_ms) {
    char bar[BAR_WIDTH + 1] = {0};
    for (int i = 0; i < BAR_WIDTH; i++)
        bar[i] = (int64_t)i * total_ms < (int64_t)done_ms * BAR_WIDTH ? '#' : '-';
    progress_show("%s: [%s] %d/%d s, %s", (const char *)label, bar, done_ms / 1000, total_ms / 1000,
                  activity);
    return interrupted;
}

/* A runner would warn of a tuning file that is not there yet. */
static void start_file(Arena *arena, const char *path) {
    if (path && strcmp(path, "none") != 0 && !file_exists(path))
        tuning_create(arena, path);
}

static void print_gains(Arena *arena, Json report) {
    Grid grid = {.arena = arena, .align = "llrr"};
    grid_headings(&grid, "decision|choice|before|after");
    JSON_EACH(gain, json_get(report, "gains")) {
        grid_add(&grid, PLAIN, string_at(gain, "key"));
        grid_add(&grid, PLAIN, string_at(gain, "choice"));
        grid_add(&grid, PLAIN, ms_text(arena, real_at(gain, "before_ms")));
        grid_add(&grid, GREEN, ms_text(arena, real_at(gain, "after_ms")));
    }
    grid_print(&grid);
    puts("");
}

static void print_summary(Arena *arena, Json report) {
    bool gained = json_count(json_get(report, "gains")) > 0 && !bool_at(report, "undone");
    if (gained)
        print_gains(arena, report);
    printf("%s: %s measured in %.0f s on %s, %lld left\n", styled(arena, BOLD, string_at(report, "model")),
           count_text(arena, integer_at(report, "tried"), "alternative", "alternatives"),
           real_at(report, "seconds"), printable(arena, string_at(report, "device")),
           (long long)integer_at(report, "untried"));
    const char *before = ms_text(arena, real_at(report, "before_ms"));
    if (gained)
        printf("%s before, %s after; kept in %s\n", before, ms_text(arena, real_at(report, "after_ms")),
               printable(arena, string_at(report, "file")));
    else
        printf("%s, and none made the whole clearly faster\n", before);
}

static Exit tune(Arena *arena, const Arguments *arguments) {
    double seconds = option_real(arguments, OPT_BUDGET, DEFAULT_SECONDS);
    clf_options *options = open_options(arena, arguments);
    Workload workload = workload_load(arena, arguments, (WorkloadRules){.keeps_free = true});
    clf_context *context = open_context(arena, options);
    start_file(arena, option_text(arguments, OPT_TUNING_FILE));
    clf_runner *runner = open_runner(arena, context, &workload, options);
    prepare_runner(runner, workload.model->name);

    const char *json = NULL;
    signal(SIGINT, interrupt);
    clf_status status = clf_runner_tune(runner, seconds, show_bar, (void *)workload.model->name, &json);
    signal(SIGINT, SIG_DFL);
    progress_clear();
    must(status);

    JsonWriter out = open_report(arena);
    json_put_string(&out, "model", workload.model->name);
    json_put_string(&out, "device", context_property(context, "name"));
    copy_members(&out, parse_report(arena, json), NULL);
    const char *text = close_report(&out);
    if (option_text(arguments, OPT_JSON))
        fputs(text, stdout);
    else
        print_summary(arena, parse_report(arena, text));
    return EXIT_DONE;
}

const Command tune_command = {
    .name = "tune",
    .usage = "MODEL [OPTION...]",
    .summary = "measure the planner's alternatives and keep the winners",
    .details = "Times other tiles, algorithms and fusions on the device, checks their answers,\n"
               "and adds those that are clearly faster to the tuning file, which later runs\n"
               "use. Each gain is saved at once, so Ctrl-C loses nothing.",
    .operands = ONE_MODEL,
    .options = MODEL_OPTIONS | TAKES(BUDGET),
    .execute = tune,
};
