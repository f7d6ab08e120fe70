/* Results for the terminal. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/cli/bench/results.h"
#include "tools/cli/terminal.h"

enum { MOST_KERNELS_SHOWN = 30 };

typedef ARRAY(const Result *) ResultList;

typedef struct Sheet {
    Arena *arena;
    ResultList rows;     /* Those of one model and batch together. */
    ResultList machines; /* The first row of each device on each host. */
    bool has_batches;
} Sheet;

static bool same_machine(const Result *a, const Result *b) {
    Json one = json_get(a->row, "device"), other = json_get(b->row, "device");
    const char *choice = has(one, "choice") ? string_at(one, "choice") : "";
    return a->source == b->source && strcmp(a->device, b->device) == 0 && strcmp(a->host, b->host) == 0 &&
           strcmp(choice, has(other, "choice") ? string_at(other, "choice") : "") == 0;
}

static int machine_of(const Sheet *sheet, const Result *result) {
    int place = 0;
    while (place < sheet->machines.count && !same_machine(sheet->machines.items[place], result))
        place++;
    return place;
}

static const char *machine_tag(const Sheet *sheet, const Result *result) {
    return sheet->machines.count > 1 ? arena_format(sheet->arena, "#%d", machine_of(sheet, result) + 1) : "";
}

static bool same_group(const Result *a, const Result *b) {
    return a->batch == b->batch && strcmp(a->model, b->model) == 0;
}

static Sheet arrange(Arena *arena, const Results *results) {
    Sheet sheet = {arena};
    bool *is_placed = NEW_N(arena, bool, results->count);
    for (int i = 0; i < results->count; i++) {
        const Result *result = &results->items[i];
        if (machine_of(&sheet, result) == sheet.machines.count)
            PUSH(arena, sheet.machines, result);
        sheet.has_batches |= result->batch != 1;
        for (int j = i; j < results->count; j++)
            if (!is_placed[j] && same_group(result, &results->items[j])) {
                PUSH(arena, sheet.rows, &results->items[j]);
                is_placed[j] = true;
            }
    }
    return sheet;
}

static const char *variant_text(Arena *arena, const Result *result) {
    return strcmp(result->gemm, "auto") == 0 ? result->fusion
                                             : arena_format(arena, "%s, %s", result->fusion, result->gemm);
}

/* ---- Cells. Each is empty if its number is not finite, as that of a row that lacks it is. */

static void add_ms(Grid *grid, Style style, double ms) {
    grid_add(grid, style, isfinite(ms) ? ms_text(grid->arena, ms) : "");
}

static void add_amount(Grid *grid, double amount, const char *unit) {
    grid_add(grid, PLAIN, isfinite(amount) ? amount_text(grid->arena, amount, unit) : "");
}

static void add_number(Grid *grid, Style style, double number, const char *suffix) {
    grid_add(grid, style, isfinite(number) ? arena_format(grid->arena, "%.0f%s", number, suffix) : "");
}

static void add_change(Grid *grid, Style style, double share) {
    grid_add(grid, style, isfinite(share) ? arena_format(grid->arena, "%+.0f%%", 100 * share) : "");
}

static void add_speedup(Grid *grid, double ratio) {
    grid_add(grid,
             ratio >= 1.05  ? GREEN
             : ratio < 0.95 ? YELLOW
                            : PLAIN,
             isfinite(ratio) ? arena_format(grid->arena, "%.2fx", ratio) : "");
}

/* The columns "model|batch|on|fusion". */
static void add_identity(Grid *grid, const Sheet *sheet, int place) {
    const Result *result = sheet->rows.items[place];
    bool is_first = place == 0 || !same_group(result, sheet->rows.items[place - 1]);
    grid_add(grid, BOLD, is_first ? result->model : "");
    add_number(grid, PLAIN, is_first && sheet->has_batches ? (double)result->batch : NAN, "");
    grid_add(grid, CYAN, machine_tag(sheet, result));
    grid_add(grid, PLAIN, variant_text(sheet->arena, result));
}

/* How much faster than the same variant on the first machine that has it. */
static double lead_over_first(const Sheet *sheet, const Result *result) {
    const Result *const *first = sheet->rows.items;
    while (*first != result &&
           ((*first)->error || !same_group(*first, result) || strcmp((*first)->fusion, result->fusion) != 0 ||
            strcmp((*first)->gemm, result->gemm) != 0))
        first++;
    return *first == result ? NAN : (*first)->times.median / result->times.median;
}

static void print_times(const Sheet *sheet) {
    Grid grid = {.arena = sheet->arena, .align = "lrllrrrrrrrrl"};
    grid_headings(&grid, "model|batch|on|fusion|median|p90|spread|speed-up|vs first|items/s|drift|baseline|");
    for (int i = 0; i < sheet->rows.count; i++) {
        const Result *result = sheet->rows.items[i];
        add_identity(&grid, sheet, i);
        add_ms(&grid, BOLD, result->times.median);
        add_ms(&grid, PLAIN, result->times.p90);
        add_number(&grid, PLAIN, 100 * result->times.spread, "%");
        add_speedup(&grid, real_or_nan(result->row, "speedup"));
        add_speedup(&grid, lead_over_first(sheet, result));
        double rate = real_or_nan(result->row, "items_per_second");
        grid_add(&grid, PLAIN, isfinite(rate) ? arena_format(sheet->arena, "%.*f", rate < 100, rate) : "");
        add_change(&grid, PLAIN, real_or_nan(result->row, "drift"));
        add_change(&grid, PLAIN,
                   result->baseline ? result->times.median / result->baseline->times.median - 1 : NAN);
        grid_add(&grid, RED, result->error ? "failed" : has_regressed(result) ? "slower" : "");
    }
    grid_print(&grid);
}

static void print_device_times(const Sheet *sheet) {
    Grid grid = {.arena = sheet->arena, .align = "lrllrrrrrrrr"};
    grid_headings(&grid, "model|batch|on|fusion|upload|device|download|speed-up|rate|start|cold|warm");
    for (int i = 0; i < sheet->rows.count; i++) {
        Json row = sheet->rows.items[i]->row;
        add_identity(&grid, sheet, i);
        add_ms(&grid, PLAIN, real_or_nan(row, "upload_ms"));
        add_ms(&grid, BOLD, real_or_nan(row, "span_ms"));
        add_ms(&grid, PLAIN, real_or_nan(row, "download_ms"));
        add_speedup(&grid, real_or_nan(row, "device_speedup"));
        add_amount(&grid, 1e3 * real_or_nan(row, "flops") / real_or_nan(row, "span_ms"), "FLOP/s");
        add_ms(&grid, PLAIN, real_or_nan(row, "start_ms"));
        add_ms(&grid, PLAIN, real_or_nan(row, "cold_start_ms"));
        add_ms(&grid, PLAIN, real_or_nan(row, "warm_start_ms"));
    }
    grid_print(&grid);
}

static void print_plans(const Sheet *sheet) {
    Grid grid = {.arena = sheet->arena, .align = "lrllrrrrll"};
    grid_headings(&grid, "model|batch|on|fusion|launches|traffic|saved|peak memory|checked against|");
    for (int i = 0; i < sheet->rows.count; i++) {
        Json row = sheet->rows.items[i]->row;
        bool is_checked = has(row, "checked_against");
        add_identity(&grid, sheet, i);
        add_number(&grid, BOLD, real_or_nan(row, "launches"), "");
        add_amount(&grid, real_or_nan(row, "bytes"), "B");
        add_number(&grid, GREEN, 100 * real_or_nan(row, "traffic_saved"), "%");
        add_amount(&grid, real_or_nan(row, "peak_bytes"), "B");
        grid_add(&grid, is_checked ? PLAIN : YELLOW,
                 is_checked          ? string_at(row, "checked_against")
                 : has(row, "error") ? ""
                                     : "nothing");
        grid_add(&grid, PLAIN, has(row, "tuned") && bool_at(row, "tuned") ? "tuned" : "");
    }
    grid_print(&grid);
}

static void print_generation(const Sheet *sheet) {
    Grid grid = {.arena = sheet->arena, .align = "lrllrrrrrrr"};
    grid_headings(
        &grid,
        "model|batch|on|fusion|prompt|prompt tokens/s|decode tokens/s|a token|launches|traffic|of bandwidth");
    bool any = false;
    for (int i = 0; i < sheet->rows.count; i++) {
        if (!has(sheet->rows.items[i]->row, "generation"))
            continue;
        Json row = json_get(sheet->rows.items[i]->row, "generation");
        double rate = real_or_nan(row, "decode_tokens_per_second");
        add_identity(&grid, sheet, i);
        add_number(&grid, PLAIN, real_or_nan(row, "prompt_tokens"), "");
        add_number(&grid, BOLD, real_or_nan(row, "prompt_tokens_per_second"), "");
        grid_add(&grid, BOLD, isfinite(rate) ? arena_format(sheet->arena, "%.*f", rate < 100, rate) : "");
        add_ms(&grid, PLAIN, real_or_nan(row, "token_ms"));
        add_number(&grid, PLAIN, real_or_nan(row, "token_launches"), "");
        add_amount(&grid, real_or_nan(row, "token_bytes"), "B");
        add_number(&grid, PLAIN, 100 * real_or_nan(row, "bandwidth_share"), "%");
        any = true;
    }
    if (!any)
        return;
    puts("\nGenerating text, with the cache on the device");
    grid_print(&grid);
}

/* ---- Kernels */

typedef struct KernelTime {
    Json kernel;
    double ms;
} KernelTime;

static int slowest_first(const void *a, const void *b) {
    double x = ((const KernelTime *)a)->ms, y = ((const KernelTime *)b)->ms;
    return (x < y) - (x > y);
}

static void add_kernel(Grid *grid, const KernelTime *time, double total_ms) {
    Json kernel = time->kernel;
    double share = real_or_nan(kernel, "roofline_share");
    add_number(grid, PLAIN, real_at(kernel, "index"), "");
    add_ms(grid, BOLD, time->ms);
    add_number(grid, PLAIN, 100 * time->ms / total_ms, "%");
    add_amount(grid, 1e3 * real_or_nan(kernel, "flops") / time->ms, "FLOP/s");
    add_amount(grid, 1e3 * real_at(kernel, "bytes") / time->ms, "B/s");
    add_number(grid, share >= 0.6 ? GREEN : share < 0.3 ? YELLOW : PLAIN, 100 * share, "%");
    grid_add(grid, PLAIN, has(kernel, "bound") ? string_at(kernel, "bound") : "");
    grid_add(grid, PLAIN, names_text(grid->arena, json_get(kernel, "labels"), 3));
}

static void print_kernel_times(const Sheet *sheet, const Result *result) {
    Arena *arena = sheet->arena;
    ARRAY(KernelTime) times = {0};
    double total_ms = 0;
    JSON_EACH(kernel, json_find(result->row, "kernels")) {
        PUSH(arena, times, (KernelTime){kernel, real_at(kernel, "ms")});
        total_ms += real_at(kernel, "ms");
    }
    if (times.count == 0)
        return;
    qsort(times.items, (size_t)times.count, sizeof *times.items, slowest_first);

    printf("\n%s%s, fusion %s%s%s: kernels, slowest first\n", styled(arena, BOLD, result->model),
           sheet->has_batches ? arena_format(arena, ", batch %lld", (long long)result->batch) : "",
           printable(arena, variant_text(arena, result)), sheet->machines.count > 1 ? ", on " : "",
           machine_tag(sheet, result));
    Grid grid = {.arena = arena, .align = "rrrrrrll"};
    grid_headings(&grid, "kernel|time|share|compute|memory|of roofline|bound by|nodes");
    for (int i = 0; i < times.count && i < MOST_KERNELS_SHOWN; i++)
        add_kernel(&grid, &times.items[i], total_ms);
    grid_print(&grid);
    if (times.count > MOST_KERNELS_SHOWN)
        printf("  and %d more, which --json and --html give\n", times.count - MOST_KERNELS_SHOWN);
}

static void print_machine(const Sheet *sheet, const Result *result) {
    Arena *arena = sheet->arena;
    Json device = json_get(result->row, "device"), roofline = json_find(result->row, "roofline");
    Text text = {.arena = arena};
    if (has(device, "driver"))
        text_format(&text, "%s, driver %s, ", string_at(device, "platform"), string_at(device, "driver"));
    if (has(result->row, "target"))
        text_format(&text, "%s schedule, %s", string_at(result->row, "target"),
                    bool_at(result->row, "tuned") ? "tuned, " : "");
    JSON_EACH(rule, json_find(result->row, "disabled_rules"))
        text_format(&text, "no %s, ", json_string(rule));
    text_format(&text, "%s, on %s", string_at(result->row, "precision"), result->host);
    printf("%s%s%s (%s)\n", styled(arena, CYAN, machine_tag(sheet, result)),
           sheet->machines.count > 1 ? " " : "", styled(arena, BOLD, result->device),
           printable(arena, text_string(&text)));
    if (roofline.item && has(roofline, "flops_per_second"))
        printf("  measured roofline: %s, %s\n",
               amount_text(arena, real_at(roofline, "flops_per_second"), "FLOP/s"),
               amount_text(arena, real_at(roofline, "bytes_per_second"), "B/s"));
}

void print_results(Arena *arena, const Results *results) {
    Sheet sheet = arrange(arena, results);
    EACH(const Result *, machine, sheet.machines)
        print_machine(&sheet, *machine);
    puts("\nFrom host inputs to host outputs");
    print_times(&sheet);
    puts("\nTransfers apart from the device's time, and the time to a first result");
    print_device_times(&sheet);
    puts("\nPlans");
    print_plans(&sheet);
    print_generation(&sheet);
    EACH(const Result *, result, sheet.rows)
        print_kernel_times(&sheet, *result);
}
