/* Results for other tools: spreadsheets, and Perfetto. */
#include <stdio.h>
#include <string.h>

#include "tools/cli/arguments.h"
#include "tools/cli/bench/results.h"
#include "tools/cli/terminal.h"

/* Keys of a row; a dot leads into an object. */
static const char csv_columns[] =
    "model,batch,fusion,gemm,precision,exact,target,tuned,device.name,device.driver,host.name,suite,model_"
    "hash,"
    "checked_against,runs,median_ms,p90_ms,min_ms,spread,drift,speedup,device_speedup,traffic_saved,"
    "items_per_second,upload_ms,span_ms,compute_ms,download_ms,start_ms,cold_start_ms,warm_start_ms,launches,"
    "flops,bytes,peak_bytes,weight_bytes,error";

static void print_quoted(Arena *arena, const char *text) {
    const char *at = printable(arena, text);
    char first = at[strspn(at, " ")];
    fputs(first && strchr("=+-@", first) ? "\"'" : "\"",
          stdout); /* A spreadsheet would take it for a formula. */
    for (; *at; at++) {
        if (*at == '"')
            putchar('"');
        putchar(*at);
    }
    putchar('"');
}

static void print_cell(Arena *arena, Json value, const char *column) {
    Strings keys = split(arena, column, '.');
    EACH(const char *, key, keys)
        value = json_find(value, *key);
    if (json_kind(value) == JSON_STRING)
        print_quoted(arena, json_string(value));
    else if (json_kind(value) == JSON_NUMBER || json_kind(value) == JSON_BOOL)
        fputs(json_text(arena, value), stdout);
}

void print_csv(Arena *arena, const Results *results) {
    Strings columns = split(arena, csv_columns, ',');
    puts(csv_columns);
    EACH(const Result, result, *results)
        for (int i = 0; i < columns.count; i++) {
            print_cell(arena, result->row, columns.items[i]);
            putchar(i + 1 < columns.count ? ',' : '\n');
        }
}

static void open_event(JsonWriter *out, const char *phase, const char *name, int process) {
    json_open_object(out, NULL, JSON_ONE_LINE);
    json_put_string(out, "ph", phase);
    json_put_string(out, "name", name);
    json_put_integer(out, "pid", process);
    json_put_integer(out, "tid", process);
}

const char *results_trace(Arena *arena, const Results *results) {
    JsonWriter out = open_report(arena);
    json_open_array(&out, "traceEvents", JSON_LINES);
    int process = 0;
    EACH(const Result, result, *results) {
        open_event(&out, "M", "process_name", ++process);
        json_open_object(&out, "args", JSON_ONE_LINE);
        json_put_string(&out, "name",
                        arena_format(arena, "%s, batch %lld, fusion %s, gemm %s, on %s", result->model,
                                     (long long)result->batch, result->fusion, result->gemm, result->device));
        json_close_object(&out);
        json_close_object(&out);
        JSON_EACH(kernel, json_find(result->row, "kernels")) {
            const char *labels = names_text(arena, json_get(kernel, "labels"), 4);
            open_event(&out, "X",
                       *labels ? labels
                               : arena_format(arena, "kernel %lld", (long long)integer_at(kernel, "index")),
                       process);
            json_put_real(&out, "ts", 1e3 * real_at(kernel, "trace_start_ms"));
            json_put_real(&out, "dur", 1e3 * real_at(kernel, "trace_ms"));
            copy_value(&out, "args", kernel);
            json_close_object(&out);
        }
    }
    json_close_array(&out);
    return close_report(&out);
}
