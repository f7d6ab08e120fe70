#include <stdio.h>

#include "graph_json/tensor_file.h"
#include "runtime/runner/runner.h"
#include "tools/cli/command.h"
#include "tools/cli/compare.h"
#include "tools/cli/library.h"
#include "tools/cli/repro.h"
#include "tools/cli/terminal.h"
#include "tools/cli/verdict.h"
#include "tools/cli/workload.h"

typedef struct Expectation {
    const char *name, *file;
    Tensor tensor;
    const char *difference;
} Expectation;

typedef ARRAY(Expectation) Expectations;

static Expectations read_expectations(Arena *arena, const Arguments *arguments, const Workload *workload) {
    Expectations all = {0};
    EACH(const char *, assignment, arguments->values[OPT_EXPECT]) {
        const char *file = NULL;
        int found = find_assigned(arena, workload->model, "output", &workload->outputs, *assignment, &file);
        PUSH(arena, all, (Expectation){workload->outputs.items[found], file, tensor_load(arena, file)});
    }
    return all;
}

static bool meets(Arena *arena, clf_runner *runner, const Expectations *expectations, double tolerance) {
    bool all_agree = true;
    if (expectations->count)
        must(clf_runner_run(runner));
    EACH(Expectation, expected, *expectations) {
        Tensor got = runner_output(runner, expected->name);
        expected->difference = tensor_difference(arena, &got, &expected->tensor, tolerance);
        all_agree &= !expected->difference;
    }
    return all_agree;
}

static void put_expectations(JsonWriter *out, const Expectations *expectations) {
    json_open_array(out, "expected", JSON_LINES);
    EACH(const Expectation, expected, *expectations) {
        json_open_object(out, NULL, JSON_ONE_LINE);
        json_put_string(out, "name", expected->name);
        json_put_string(out, "file", expected->file);
        json_put_bool(out, "ok", !expected->difference);
        json_put_string(out, "difference", expected->difference);
        json_close_object(out);
    }
    json_close_array(out);
}

static void put_words(JsonWriter *out, const Arguments *arguments) {
    json_open_array(out, "command", JSON_ONE_LINE);
    json_put_string(out, NULL, "clfuse");
    json_put_string(out, NULL, "verify");
    json_put_string(out, NULL, arguments->operands.items[0]);
    for (int id = 0; id < OPTION_COUNT; id++) {
        EACH(const char *, value, arguments->values[id]) {
            json_put_string(out, NULL, option_table[id].name);
            if (option_table[id].value)
                json_put_string(out, NULL, *value);
        }
    }
    json_close_array(out);
}

/* Also tries it, as a kernel cut from its neighbours may come out differently. */
static void put_repro(JsonWriter *out, const Arguments *arguments, clf_context *context, clf_runner *runner,
                      int kernel) {
    Arena *arena = out->text->arena;
    Arguments alone = repro_write(arena, arguments, runner, kernel, option_text(arguments, OPT_REPRO));
    Workload workload = workload_load(arena, &alone, (WorkloadRules){.needs_files = true});
    clf_runner *small = open_runner(arena, context, &workload, open_options(arena, &alone));
    json_open_object(out, "repro", JSON_LINES);
    json_put_bool(out, "fails", !bool_at(runner_report(arena, small, "verify"), "ok"));
    put_words(out, &alone);
    json_close_object(out);
}

static Exit verify(Arena *arena, const Arguments *arguments) {
    clf_options *options = open_options(arena, arguments);
    /* Another runtime's outputs mean nothing beside random inputs. */
    WorkloadRules rules = {.needs_files = option_text(arguments, OPT_EXPECT) != NULL};
    Workload workload = workload_load(arena, arguments, rules);
    double tolerance = output_tolerance(arguments, workload.handle);
    Expectations expectations = read_expectations(arena, arguments, &workload);

    clf_context *context = open_context(arena, options);
    clf_runner *runner = open_runner(arena, context, &workload, options);
    prepare_runner(runner, workload.model->name);
    progress_show("%s: checking each kernel", workload.model->name);
    Json report = runner_report(arena, runner, "verify");
    bool ok = meets(arena, runner, &expectations, tolerance) && bool_at(report, "ok");
    progress_clear();

    JsonWriter out = open_report(arena);
    json_put_string(&out, "model", workload.model->name);
    json_put_string(&out, "device", context_property(context, "name"));
    json_put_bool(&out, "ok", ok);
    copy_members(&out, report, "ok");
    put_expectations(&out, &expectations);
    const char *culprit = has(report, "first_wrong") ? "first_wrong" : "first_overflow";
    if (option_text(arguments, OPT_REPRO) && has(report, culprit) && runner->flow)
        print_message("--repro cannot cut a kernel out of a model that the host runs in steps");
    else if (option_text(arguments, OPT_REPRO) && has(report, culprit))
        put_repro(&out, arguments, context, runner, (int)integer_at(report, culprit));
    const char *text = close_report(&out);
    if (option_text(arguments, OPT_JSON))
        fputs(text, stdout);
    else
        print_verdict(arena, parse_report(arena, text));
    return ok ? EXIT_DONE : EXIT_CHECK_FAILED;
}

const Command verify_command = {
    .name = "verify",
    .usage = "MODEL [OPTION...]",
    .summary = "check each kernel against the reference evaluator",
    .details = "Runs each kernel on the device and compares it with a double-precision reference\n"
               "of its own nodes, fed the same inputs. Then compares the outputs of the whole run\n"
               "with the reference of the whole graph. Names the first kernel that is wrong, or the\n"
               "outputs that are, and then exits with status 1.",
    .operands = ONE_MODEL,
    .options = MODEL_OPTIONS | TAKES(EXPECT) | TAKES(REPRO) | TAKES(TOLERANCE),
    .execute = verify,
};
