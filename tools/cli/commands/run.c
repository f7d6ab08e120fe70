#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/integers.h"
#include "graph_json/tensor_file.h"
#include "runtime/program/context.h"
#include "tools/cli/command.h"
#include "tools/cli/labels.h"
#include "tools/cli/library.h"
#include "tools/cli/reports.h"
#include "tools/cli/terminal.h"
#include "tools/cli/workload.h"

enum { DEFAULT_TOP = 5, MOST_TOP_ROWS = 16, MOST_VALUES_SHOWN = 8 };

typedef struct Score {
    int64_t index;
    double value;
} Score;

typedef struct Output {
    const char *name, *file; /* `file` is NULL if none was written. */
    Tensor tensor;
    double low, high, mean; /* Of the finite elements. */
    int64_t not_finite;
    const char *const *labels; /* NULL unless there is one for each score. */
    int64_t top_rows, top_count;
    Score *top; /* In rows. */
} Output;

/* File systems may ignore case, so names that differ only in that clash too. */
static const char *file_name_for(Arena *arena, Table *taken, const char *name) {
    char *stem = arena_substring(arena, name, (size_t)min64((int64_t)strlen(name), 200));
    for (char *at = stem; *at; at++)
        if (!strchr("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-", *at))
            *at = '_';
    for (int attempt = 1;; attempt++) {
        const char *file = attempt == 1 ? arena_format(arena, "%s.npy", stem)
                                        : arena_format(arena, "%s_%d.npy", stem, attempt);
        char *key = arena_string(arena, file);
        for (char *at = key; *at; at++)
            *at = (char)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
        if (!table_get_name(taken, key)) {
            table_put_name(taken, key, file);
            return file;
        }
    }
}

static void summarise(Output *output) {
    int64_t count = shape_count(&output->tensor.shape);
    double sum = 0;
    output->low = INFINITY;
    output->high = -INFINITY;
    for (int64_t i = 0; i < count; i++) {
        double value = element_real(output->tensor.dtype, output->tensor.data, i);
        if (!isfinite(value)) {
            output->not_finite++;
            continue;
        }
        output->low = value < output->low ? value : output->low;
        output->high = value > output->high ? value : output->high;
        sum += value;
    }
    output->mean = count > output->not_finite ? sum / (double)(count - output->not_finite) : NAN;
}

/* The extent of the last axis that is not 1, as a classifier may end in [N, classes, 1, 1]. */
static int64_t row_length(const Shape *shape) {
    for (int axis = shape->rank - 1; axis >= 0; axis--)
        if (shape->dims[axis] != 1)
            return shape->dims[axis];
    return 1;
}

static void rank_row(const Tensor *tensor, int64_t start, int64_t length, Score *top, int64_t count) {
    for (int64_t i = 0; i < length; i++) {
        Score score = {i, element_real(tensor->dtype, tensor->data, start + i)};
        int64_t place = min64(i, count);
        for (; place > 0 && (score.value > top[place - 1].value || isnan(top[place - 1].value)); place--)
            if (place < count)
                top[place] = top[place - 1];
        if (place < count)
            top[place] = score;
    }
}

static void rank_scores(Arena *arena, Output *output, const Strings *labels, int asked) {
    int64_t length = row_length(&output->tensor.shape), count = shape_count(&output->tensor.shape);
    if (count == 0)
        return;
    output->labels = labels->count == length ? labels->items : NULL;
    output->top_count = min64(asked ? asked : output->labels ? DEFAULT_TOP : 0, length);
    output->top_rows = output->top_count ? count / length : 0;
    output->top = NEW_N(arena, Score, output->top_rows * output->top_count);
    for (int64_t row = 0; row < output->top_rows; row++)
        rank_row(&output->tensor, row * length, length, output->top + row * output->top_count,
                 output->top_count);
}

static void print_top(Arena *arena, const Output *output) {
    Grid grid = {.arena = arena, .align = "lrrl"};
    grid_headings(&grid, "row|class|score|label");
    for (int64_t i = 0; i < min64(output->top_rows, MOST_TOP_ROWS) * output->top_count; i++) {
        const Score *score = &output->top[i];
        bool is_first = i % output->top_count == 0;
        grid_add(&grid, FAINT,
                 is_first && output->top_rows > 1
                     ? arena_format(arena, "%lld", (long long)(i / output->top_count))
                     : "");
        grid_add(&grid, PLAIN, arena_format(arena, "%lld", (long long)score->index));
        grid_add(&grid, PLAIN, arena_format(arena, "%.4f", score->value));
        grid_add(&grid, is_first ? GREEN : PLAIN, output->labels ? output->labels[score->index] : "");
    }
    grid_print(&grid);
    if (output->top_rows > MOST_TOP_ROWS)
        printf("  and %lld more rows, which --json gives\n", (long long)(output->top_rows - MOST_TOP_ROWS));
}

static void print_output(Arena *arena, const Output *output) {
    const Tensor *tensor = &output->tensor;
    int64_t count = shape_count(&tensor->shape);
    printf("%s  %s %s ", styled(arena, BOLD, output->name), dtype_name(tensor->dtype),
           shape_text(arena, &tensor->shape));
    for (int64_t i = 0; i < count && count <= MOST_VALUES_SHOWN; i++)
        printf(" %s", element_text(arena, tensor, i, 6));
    if (count > MOST_VALUES_SHOWN && count > output->not_finite)
        printf(" min %.4g  mean %.4g  max %.4g", output->low, output->mean, output->high);
    if (output->not_finite)
        printf("  %s",
               styled(arena, YELLOW, arena_format(arena, "%lld not finite", (long long)output->not_finite)));
    if (output->file)
        printf("  -> %s", printable(arena, output->file));
    putchar('\n');
    if (output->top_rows)
        print_top(arena, output);
}

static void put_output(JsonWriter *out, const Output *output) {
    json_open_object(out, NULL, JSON_LINES);
    put_tensor_type(out, output->name, &output->tensor);
    json_put_string(out, "file", output->file);
    json_put_real(out, "min", output->low);
    json_put_real(out, "mean", output->mean);
    json_put_real(out, "max", output->high);
    json_put_integer(out, "not_finite", output->not_finite);
    json_open_array(out, "top", JSON_LINES);
    for (int64_t i = 0; i < output->top_rows * output->top_count; i++) {
        const Score *score = &output->top[i];
        json_open_object(out, NULL, JSON_ONE_LINE);
        json_put_integer(out, "row", i / output->top_count);
        json_put_integer(out, "index", score->index);
        json_put_real(out, "score", score->value);
        json_put_string(out, "label", output->labels ? output->labels[score->index] : NULL);
        json_close_object(out);
    }
    json_close_array(out);
    json_close_object(out);
}

static Output *collect_outputs(Arena *arena, const Arguments *arguments, const Workload *workload,
                               clf_runner *runner, const Strings *labels, int top) {
    const char *folder = option_text(arguments, OPT_OUTPUT),
               *labels_file = option_text(arguments, OPT_LABELS);
    Output *outputs = NEW_N(arena, Output, workload->outputs.count);
    Table taken = {.arena = arena};
    bool is_labelled = false;
    for (int i = 0; i < workload->outputs.count; i++) {
        Output *output = &outputs[i];
        output->name = workload->outputs.items[i];
        output->tensor = runner_output(runner, output->name);
        if (folder) {
            output->file = path_join(arena, folder, file_name_for(arena, &taken, output->name));
            tensor_save_npy(arena, &output->tensor, output->file);
        }
        summarise(output);
        rank_scores(arena, output, labels, top);
        is_labelled |= output->labels != NULL;
    }
    if (labels_file && !is_labelled && workload->outputs.count)
        fail(STATUS_BAD_INPUT, "%s: it has %d labels, but output \"%s\" has %lld classes", labels_file,
             labels->count, outputs[0].name, (long long)row_length(&outputs[0].tensor.shape));
    return outputs;
}

/* The device's name; or each one's, with its rows. */
static const char *devices_text(Arena *arena, clf_context *context, clf_runner *runner) {
    if (context->peers.count == 0)
        return context_property(context, "name");
    Text text = {.arena = arena};
    JSON_EACH(device, json_get(runner_report(arena, runner, "shares"), "devices"))
        text_format(&text, "%s%s (%s)", text.length ? ", " : "", string_at(device, "name"),
                    count_text(arena, integer_at(device, "rows"), "row", "rows"));
    return text_string(&text);
}

static Exit run(Arena *arena, const Arguments *arguments) {
    double start = clock_seconds();
    int repeat = option_count(arguments, OPT_REPEAT, 1), top = option_count(arguments, OPT_TOP, 0);
    clf_options *options = open_options(arena, arguments);
    Workload workload = workload_load(arena, arguments, (WorkloadRules){.needs_files = true});
    Strings labels = labels_load(arena, option_text(arguments, OPT_LABELS), workload.model);
    if (option_text(arguments, OPT_OUTPUT))
        make_directories(option_text(arguments, OPT_OUTPUT));

    clf_context *context = open_context(arena, options);
    clf_runner *runner = open_runner(arena, context, &workload, options);
    prepare_runner(runner, workload.model->name);
    must(clf_runner_run(runner));
    double first = clock_seconds();
    for (int i = 1; i < repeat; i++)
        must(clf_runner_run(runner));
    double first_ms = 1e3 * (first - start),
           later_ms = repeat > 1 ? 1e3 * (clock_seconds() - first) / (repeat - 1) : NAN;
    progress_clear();

    const Output *outputs = collect_outputs(arena, arguments, &workload, runner, &labels, top);
    const char *device = devices_text(arena, context, runner);
    if (option_text(arguments, OPT_JSON)) {
        JsonWriter out = open_report(arena);
        json_put_string(&out, "model", workload.model->name);
        json_put_string(&out, "device", device);
        json_put_real(&out, "first_result_ms", first_ms);
        json_put_real(&out, "later_run_ms", later_ms);
        json_open_array(&out, "outputs", JSON_LINES);
        for (int i = 0; i < workload.outputs.count; i++)
            put_output(&out, &outputs[i]);
        json_close_array(&out);
        fputs(close_report(&out), stdout);
        return EXIT_DONE;
    }
    for (int i = 0; i < workload.outputs.count; i++)
        print_output(arena, &outputs[i]);
    const char *later = repeat > 1 ? arena_format(arena, ", then %s a run", ms_text(arena, later_ms)) : "";
    puts(styled(arena, FAINT,
                arena_format(arena, "first result in %s%s, on %s", ms_text(arena, first_ms), later, device)));
    return EXIT_DONE;
}

const Command run_command = {
    .name = "run",
    .usage = "MODEL -i NAME=FILE... [-o DIR] [OPTION...]",
    .summary = "run a model on inputs from files",
    .details = "Runs a model and prints a summary of each output; with -o, also writes each as\n"
               "DIR/NAME.npy. Images are scaled and cropped to fit. If the model has one input,\n"
               "-i FILE will do.",
    .operands = ONE_MODEL,
    .options = MODEL_OPTIONS | TAKES(OUTPUT) | TAKES(REPEAT) | TAKES(TOP) | TAKES(LABELS),
    .execute = run,
};
