#include "tools/cli/bench/results.h"

#include <math.h>
#include <string.h>

#include "runtime/device/report_version.h"

static Result read_row(Arena *arena, const char *source, Json row) {
    Json device = json_get(row, "device");
    Result result = {row,
                     source,
                     string_at(row, "model"),
                     string_at(row, "fusion"),
                     string_at(row, "gemm"),
                     has(device, "name")     ? string_at(device, "name")
                     : has(device, "choice") ? string_at(device, "choice")
                                             : "none",
                     string_at(json_get(row, "host"), "name"),
                     integer_at(row, "batch"),
                     has(row, "error") ? string_at(row, "error") : NULL};
    Samples samples = {0};
    JSON_EACH(sample, json_find(row, "samples_ms")) {
        if (!isfinite(json_real(sample)) || json_real(sample) < 0)
            json_fail(sample, "a time must be finite, and not negative");
        PUSH(arena, samples, json_real(sample));
    }
    if (!result.error && samples.count == 0)
        json_fail(row, "a result needs \"samples_ms\" or \"error\"");
    result.times = statistics_of(arena, samples);
    return result;
}

void results_add(Arena *arena, Results *results, const char *source, Json report) {
    if (json_kind(report) != JSON_OBJECT || !has(report, "results"))
        fail(STATUS_BAD_INPUT, "%s: it has no \"results\"; save some with `clfuse bench --json`", source);
    long long version = integer_at(report, "clfuse");
    if (version < 1 || version > REPORT_VERSION)
        fail(STATUS_UNSUPPORTED, "%s: it is of version %lld, and this clfuse reads version %d", source,
             version, REPORT_VERSION);
    JSON_EACH(row, json_get(report, "results"))
        PUSH(arena, *results, read_row(arena, source, row));
}

void results_add_file(Arena *arena, Results *results, const char *path) {
    results_add(arena, results, path, json_parse(arena, path, file_map(arena, path)));
}

static bool have_same_subject(const Result *a, const Result *b) {
    return !a->error && !b->error && a->batch == b->batch && strcmp(a->model, b->model) == 0;
}

static void require_same_work(Arena *arena, const Result *a, const Result *b) {
    static const char *const keys[] = {"suite", "model_hash", "inputs", "outputs", "precision", "exact"};
    for (int i = 0; i < COUNT_OF(keys); i++) {
        const char *one = json_text(arena, json_get(a->row, keys[i])),
                   *other = json_text(arena, json_get(b->row, keys[i]));
        if (strcmp(one, other) != 0)
            fail(STATUS_BAD_INPUT, "\"%s\" is not the same work in both: its %s is %s in %s, but %s in %s",
                 a->model, keys[i], one, a->source, other, b->source);
    }
}

void results_require_alike(Arena *arena, const Results *results) {
    EACH(const Result, result, *results) {
        const Result *first = results->items;
        while (first < result && !(first->source != result->source && have_same_subject(first, result)))
            first++;
        if (first < result)
            require_same_work(arena, first, result);
    }
}

/* The host may differ, as those of a build farm have many names. */
static bool are_twins(const Result *a, const Result *b) {
    return have_same_subject(a, b) && strcmp(a->fusion, b->fusion) == 0 && strcmp(a->gemm, b->gemm) == 0 &&
           strcmp(a->device, b->device) == 0;
}

void results_pair(Arena *arena, const Results *results, const Results *old) {
    bool any_paired = false, any_timed = false;
    EACH(Result, result, *results) {
        const Result *baseline = NULL;
        EACH(const Result, twin, *old)
            if (are_twins(result, twin) && (!baseline || strcmp(result->host, twin->host) == 0))
                baseline = twin;
        if (baseline)
            require_same_work(arena, result, baseline);
        result->baseline = baseline;
        any_paired |= baseline != NULL;
        any_timed |= !result->error;
    }
    if (any_timed && !any_paired)
        fail(STATUS_BAD_INPUT, "the baseline has no result for the same model, batch, fusion and device");
}

bool has_regressed(const Result *result) {
    return result->baseline && is_slower_beyond_noise(&result->times, &result->baseline->times);
}

const char *results_json(Arena *arena, const Results *results) {
    JsonWriter out = open_report(arena);
    json_open_array(&out, "results", JSON_LINES);
    EACH(const Result, result, *results) {
        json_open_object(&out, NULL, JSON_LINES);
        copy_members(&out, result->row, "baseline");
        if (result->baseline) {
            json_open_object(&out, "baseline", JSON_ONE_LINE);
            json_put_real(&out, "median_ms", result->baseline->times.median);
            json_put_bool(&out, "regressed", has_regressed(result));
            json_close_object(&out);
        }
        json_close_object(&out);
    }
    json_close_array(&out);
    return close_report(&out);
}
