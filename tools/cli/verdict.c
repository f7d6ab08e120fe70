#include "tools/cli/verdict.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "tools/cli/terminal.h"

/* JSON has no number that is not finite, so the report may spell one, or give null. */
static const char *number_text(Arena *arena, Json object, const char *key, int digits) {
    double value = 0;
    return json_try_real(json_find(object, key), &value) ? arena_format(arena, "%.*g", digits, value)
                                                         : "not finite";
}

static const char *worst_text(Arena *arena, Json worst) {
    Text place = {.arena = arena};
    JSON_EACH(coordinate, json_get(worst, "at"))
        text_format(&place, "%s%s", place.length ? ", " : "", json_text(arena, coordinate));
    return arena_format(arena, "%s[%s] is %s and should be %s",
                        has(worst, "tensor") ? string_at(worst, "tensor") : "element ", text_string(&place),
                        number_text(arena, worst, "got", 7), number_text(arena, worst, "want", 7));
}

static const char *finding_text(Arena *arena, Json report, const char *key, const char *finding) {
    JSON_EACH(kernel, json_get(report, "kernels"))
        if (has(report, key) && integer_at(kernel, "index") == integer_at(report, key))
            return arena_format(arena, "kernel %lld is the first %s (%s)%s%s",
                                (long long)integer_at(kernel, "index"), finding,
                                names_text(arena, json_get(kernel, "labels"), INT_MAX),
                                has(kernel, "worst") ? ": " : "",
                                has(kernel, "worst") ? worst_text(arena, json_get(kernel, "worst")) : "");
    return NULL;
}

const char *first_wrong_text(Arena *arena, Json report) {
    return finding_text(arena, report, "first_wrong", "that is wrong");
}

static int print_kernel_rows(Arena *arena, Json report) {
    Grid grid = {.arena = arena, .align = "rlrl"};
    grid_headings(&grid, "kernel|result|error/tolerance|nodes");
    int right = 0;
    JSON_EACH(kernel, json_get(report, "kernels")) {
        bool ok = bool_at(kernel, "ok"), overflows = has(kernel, "overflow") && bool_at(kernel, "overflow");
        grid_add(&grid, PLAIN, arena_format(arena, "%lld", (long long)integer_at(kernel, "index")));
        grid_add(&grid, overflows ? YELLOW : ok ? GREEN : RED, overflows ? "overflow" : ok ? "ok" : "WRONG");
        grid_add(&grid, PLAIN, number_text(arena, kernel, "error", 2));
        grid_add(&grid, PLAIN, names_text(arena, json_get(kernel, "labels"), 4));
        right += ok;
    }
    grid_print(&grid);
    return right;
}

static void add_shell_word(Text *line, const char *word) {
    bool is_plain =
        !word[strspn(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-=.,/:")];
    text_add(line, is_plain ? " " : " '");
    for (; *word; word++)
        text_append(line, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    text_add(line, is_plain ? "" : "'");
}

static void print_repro(Arena *arena, Json repro) {
    Text line = {.arena = arena};
    JSON_EACH(word, json_get(repro, "command"))
        add_shell_word(&line, json_string(word));
    printf("%s:\n %s\n",
           bool_at(repro, "fails") ? "it also fails by itself" : "it does not fail by itself, as written",
           printable(arena, text_string(&line)));
}

static void print_outputs(Arena *arena, Json report) {
    int right = 0, count = json_count(json_get(report, "outputs"));
    JSON_EACH(output, json_get(report, "outputs")) {
        bool ok = bool_at(output, "ok");
        if (ok && !bool_at(output, "undecided")) {
            right++;
            continue;
        }
        const char *finding = ok ? "differs over the whole run, which a rounding before a step may explain"
                                 : "is wrong over the whole run, as error builds up across kernels";
        puts(styled(arena, ok ? YELLOW : RED,
                    arena_format(arena, "output \"%s\" %s%s%s", string_at(output, "name"), finding,
                                 has(output, "worst") ? ": " : "",
                                 has(output, "worst") ? worst_text(arena, json_get(output, "worst")) : "")));
    }
    if (count)
        printf("the whole run agrees with the reference on %d of %s\n", right,
               count_text(arena, count, "output", "outputs"));
}

static void print_kernel_verdicts(Arena *arena, Json report) {
    int right = print_kernel_rows(arena, report), count = json_count(json_get(report, "kernels"));
    printf("\n%s: %d of %s within %g of the reference, on %s\n",
           styled(arena, BOLD, string_at(report, "model")), right,
           count_text(arena, count, "kernel", "kernels"), real_at(report, "tolerance"),
           printable(arena, string_at(report, "device")));
    const char *wrong = first_wrong_text(arena, report),
               *overflow = finding_text(arena, report, "first_overflow", "to overflow");
    if (wrong)
        puts(styled(arena, RED, wrong));
    if (overflow)
        puts(styled(arena, YELLOW, overflow));
}

void print_verdict(Arena *arena, Json report) {
    if (bool_at(report, "plan_known"))
        print_kernel_verdicts(arena, report);
    else
        printf("%s, on %s: %s\n", styled(arena, BOLD, string_at(report, "model")),
               printable(arena, string_at(report, "device")), string_at(report, "note"));
    print_outputs(arena, report);
    if (has(report, "repro"))
        print_repro(arena, json_get(report, "repro"));
    JSON_EACH(expected, json_get(report, "expected")) {
        bool ok = bool_at(expected, "ok");
        puts(styled(arena, ok ? GREEN : RED,
                    arena_format(arena, "\"%s\" %s %s%s%s", string_at(expected, "name"),
                                 ok ? "matches" : "does not match", string_at(expected, "file"),
                                 ok ? "" : ": ", ok ? "" : string_at(expected, "difference"))));
    }
}
