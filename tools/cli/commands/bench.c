#include <stdio.h>
#include <string.h>

#include "base/suggest.h"
#include "tools/cli/bench/benchmark.h"
#include "tools/cli/bench/results.h"
#include "tools/cli/compare.h"
#include "tools/cli/host.h"
#include "tools/cli/page.h"
#include "tools/cli/terminal.h"

enum { DEFAULT_RUNS = 20 };

/* What --merge, which times nothing, still takes. */
#define VIEW_OPTIONS (TAKES(MERGE) | TAKES(BASELINE) | TAKES(JSON) | TAKES(CSV) | TAKES(TRACE) | TAKES(HTML))

typedef ARRAY(Subject) Subjects;
typedef ARRAY(int64_t) Batches;

static Subject suite_subject(Arena *arena, const char *name) {
    Strings names = {0};
    Text all = {.arena = arena};
    for (const Subject *subject = suite; subject->name; subject++) {
        if (strcmp(subject->name, name) == 0)
            return *subject;
        PUSH(arena, names, subject->name);
        text_format(&all, "%s%s", all.length ? ", " : "; it has ", subject->name);
    }
    const char *hint = did_you_mean(arena, name, names.items, names.count);
    fail(STATUS_BAD_INPUT, "the suite has no \"%s\"%s", name, *hint ? hint : text_string(&all));
}

static Subjects list_subjects(Arena *arena, const Arguments *arguments) {
    bool is_suite = option_text(arguments, OPT_SUITE);
    Subjects subjects = {0};
    EACH(const char *, operand, arguments->operands)
        PUSH(arena, subjects, is_suite ? suite_subject(arena, *operand) : (Subject){*operand});
    for (const Subject *subject = suite; is_suite && arguments->operands.count == 0 && subject->name;
         subject++)
        PUSH(arena, subjects, *subject);
    if (subjects.count == 0)
        fail(STATUS_BAD_INPUT, "bench needs a model, or --suite");
    return subjects;
}

/* Just 0 if none is asked for. */
static Batches list_batches(Arena *arena, const Arguments *arguments) {
    Batches batches = {0};
    EACH(const char *, list, arguments->values[OPT_BATCH]) {
        Strings sizes = split(arena, *list, ',');
        EACH(const char *, size, sizes)
            PUSH(arena, batches, parse_integer(OPT_BATCH, *size, 1, INT32_MAX));
    }
    if (batches.count == 0)
        PUSH(arena, batches, 0);
    return batches;
}

static void enter(Arena *arena, const Bench *bench, BenchDevice *device) {
    device->context = open_context(arena, device_options(arena, bench->arguments, device));
    if (bench->profiles) {
        progress_show("measuring the roofline");
        device->roofline = measure_roofline(arena, device->context);
    }
}

/* Among several, a device that fails is a row. */
static void open_devices(Arena *arena, Bench *bench) {
    EACH(const char *, choice, bench->arguments->values[OPT_DEVICE])
        PUSH(arena, bench->devices, (BenchDevice){*choice});
    if (bench->devices.count == 0)
        PUSH(arena, bench->devices, (BenchDevice){0});
    EACH(BenchDevice, device, bench->devices) {
        Status status = STATUS_OK;
        CATCH(status, enter(arena, bench, device));
        if (bench->devices.count == 1)
            fail_again(status);
        device->failure = failure_of(arena, status);
    }
}

static Bench read_settings(const Arguments *arguments, bool among_many) {
    const char *check = option_text(arguments, OPT_CHECK);
    output_tolerance(arguments, NULL); /* A bad value is refused before anything runs. */
    return (Bench){
        .arguments = arguments,
        .runs = option_count(arguments, OPT_RUNS, DEFAULT_RUNS),
        .duration = option_real(arguments, OPT_DURATION, 0),
        .check = check ? check : "unfused",
        .profiles = option_text(arguments, OPT_PROFILE) || option_text(arguments, OPT_TRACE) ||
                    option_text(arguments, OPT_HTML),
        .among_many = among_many,
    };
}

/* Says each thing that went wrong once, and gives the gravest. */
static Exit report_failures(const Benchmark *benchmark) {
    Exit worst = EXIT_DONE;
    const char *said = "";
    EACH(const BenchCase, variant, benchmark->variants) {
        if (!variant->failure.message || variant->is_left_out)
            continue;
        if (strcmp(said, variant->failure.message) != 0)
            print_message(variant->failure.message);
        said = variant->failure.message;
        worst = variant->failure.exit > worst ? variant->failure.exit : worst;
    }
    return worst;
}

static Exit measure(Arena *arena, const Arguments *arguments, Results *results) {
    Subjects subjects = list_subjects(arena, arguments);
    Batches batches = list_batches(arena, arguments);
    Bench bench = read_settings(arguments, subjects.count > 1);
    open_devices(arena, &bench);

    JsonWriter out = open_report(arena);
    json_open_array(&out, "results", JSON_LINES);
    Arena *scratch = arena_child(arena);
    Exit worst = EXIT_DONE;
    int count = subjects.count * batches.count;
    for (int i = 0; i < count; i++) {
        Benchmark benchmark = {&bench, &subjects.items[i / batches.count], batches.items[i % batches.count]};
        const char *name = path_name(benchmark.subject->name);
        benchmark.label = count > 1 ? arena_format(scratch, "[%d/%d] %s", i + 1, count, name) : name;
        if (count > 1 && benchmark.subject->graph && !host_is_terminal(stderr))
            print_message(benchmark.label);
        benchmark_run(scratch, &benchmark);
        benchmark_record(&out, &benchmark);
        Exit outcome = report_failures(&benchmark);
        worst = outcome > worst ? outcome : worst;
        arena_release(scratch);
    }
    progress_clear();
    json_close_array(&out);
    results_add(arena, results, "this run", parse_report(arena, close_report(&out)));
    return worst;
}

static Exit merge(Arena *arena, const Arguments *arguments, Results *results) {
    for (int id = 0; id < OPTION_COUNT; id++)
        if (!(VIEW_OPTIONS >> id & 1))
            options_exclude(arguments, OPT_MERGE, (OptionId)id);
    if (arguments->operands.count == 0)
        fail(STATUS_BAD_INPUT, "--merge needs files saved from `clfuse bench --json`");
    EACH(const char *, path, arguments->operands)
        results_add_file(arena, results, *path);
    results_require_alike(arena, results);
    return EXIT_DONE;
}

static void show(Arena *arena, const Arguments *arguments, const Results *results, bool any_timed) {
    const char *trace_path = option_text(arguments, OPT_TRACE), *page_path = option_text(arguments, OPT_HTML);
    if (option_text(arguments, OPT_JSON))
        fputs(results_json(arena, results), stdout);
    else if (option_text(arguments, OPT_CSV))
        print_csv(arena, results);
    else if (any_timed)
        print_results(arena, results);
    if (trace_path) {
        const char *trace = results_trace(arena, results);
        file_save(arena, trace_path, trace, strlen(trace));
    }
    if (page_path)
        save_page(arena, page_path, results_json(arena, results));
}

static Exit bench(Arena *arena, const Arguments *arguments) {
    options_exclude(arguments, OPT_JSON, OPT_CSV);
    options_exclude(arguments, OPT_RUNS, OPT_DURATION);
    const char *baseline = option_text(arguments, OPT_BASELINE);
    Results results = {0}, old = {0};
    if (baseline)
        results_add_file(arena, &old, baseline);
    Exit outcome = (option_text(arguments, OPT_MERGE) ? merge : measure)(arena, arguments, &results);
    Status paired = STATUS_OK; /* A baseline that does not suit must not cost the run. */
    if (baseline)
        CATCH(paired, results_pair(arena, &results, &old));
    Failure unpaired = failure_of(arena, paired);

    int timed = 0, slower = 0;
    EACH(const Result, result, results) {
        timed += !result->error;
        slower += has_regressed(result);
    }
    show(arena, arguments, &results, timed > 0 || outcome == EXIT_DONE);
    if (unpaired.message)
        fail(paired, "%s", unpaired.message);
    if (slower)
        print_message(arena_format(arena, "%s slower than in %s, beyond the noise",
                                   count_text(arena, slower, "result is", "results are"), baseline));
    return slower && outcome == EXIT_DONE ? EXIT_CHECK_FAILED : outcome;
}

const Command bench_command = {
    .name = "bench",
    .usage = "MODEL... | --suite [NAME...] | --merge RESULTS... [OPTION...]",
    .summary = "time models, fused against unfused",
    .details = "Checks each model's answers, then times it from host inputs to host outputs,\n"
               "fused and unfused by turns. With --fusion it times that level alone. Repeat\n"
               "--device to compare devices.",
    .operands = ANY_OPERANDS,
    .options = MODEL_OPTIONS | VIEW_OPTIONS | TAKES(SUITE) | TAKES(RUNS) | TAKES(DURATION) | TAKES(BATCH) |
               TAKES(PROFILE) | TAKES(COLD) | TAKES(CHECK) | TAKES(TOLERANCE),
    .execute = bench,
};
