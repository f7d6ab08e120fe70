#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "fusion/lower/lower.h"
#include "runtime/bundle/bundle.h"
#include "runtime/exec/planning.h"
#include "runtime/runner/model.h"
#include "tools/cli/command.h"
#include "tools/cli/explanation.h"
#include "tools/cli/reports.h"
#include "tools/cli/terminal.h"

/* ---- The report */

static void put_port(JsonWriter *out, const Value *value) {
    const Declared *declared = value->declared;
    bool is_known = declared && !value->unsupported;
    json_open_object(out, NULL, JSON_ONE_LINE);
    json_put_string(out, "name", value->name);
    json_put_string(out, "dtype", is_known && declared->has_dtype ? dtype_name(declared->dtype) : NULL);
    if (is_known && declared->has_shape) {
        json_open_array(out, "shape", JSON_ONE_LINE);
        for (int axis = 0; axis < declared->shape.rank; axis++)
            if (axis_is_free(declared, axis))
                json_put_string(out, NULL, declared->dim_names[axis]);
            else
                json_put_integer(out, NULL, declared->shape.dims[axis]);
        json_close_array(out);
    } else {
        json_put_string(out, "shape", NULL);
    }
    json_close_object(out);
}

static void put_ports(JsonWriter *out, const char *key, const Model *model, const int *values, int count) {
    json_open_array(out, key, JSON_LINES);
    for (int i = 0; i < count; i++)
        put_port(out, &model->values.items[values[i]]);
    json_close_array(out);
}

/* Each once, by the name that --dim takes. */
static void put_free_axes(Arena *arena, JsonWriter *out, const Model *model) {
    Table seen = {.arena = arena};
    json_open_array(out, "free_axes", JSON_ONE_LINE);
    for (int port = 0; port < model->inputs.count; port++) {
        const Value *input = input_value(model, port);
        for (int axis = 0;
             !input->unsupported && input->declared->has_shape && axis < input->declared->shape.rank;
             axis++) {
            const char *name = axis_name(arena, model, port, axis);
            if (!axis_is_free(input->declared, axis) || table_get_name(&seen, name))
                continue;
            table_put_name(&seen, name, name);
            json_put_string(out, NULL, name);
        }
    }
    json_close_array(out);
}

static void put_problem(JsonWriter *out, const Problem *problem) {
    json_open_object(out, NULL, JSON_ONE_LINE);
    json_put_string(out, "node", problem->where);
    json_put_string(out, "cause", problem->cause);
    json_put_integer(out, "count", 1 + problem->repeats);
    json_close_object(out);
}

/* A failure is the user's own, and no finding about the model, as long as `is_misused` is set. */
static void plan_for_cpu(Arena *arena, const Arguments *arguments, clf_model *model, bool *is_misused) {
    *is_misused = option_text(arguments, OPT_INPUT) || option_text(arguments, OPT_DIM);
    clf_options *options = open_options(arena, arguments);
    must(clf_options_set(options, "target", "cpu"));
    must(clf_options_set(options, "tuning_file", "none"));
    Workload workload =
        workload_create(arena, arguments, model, (WorkloadRules){.only_plans = true, .keeps_free = true});
    *is_misused = false;
    make_plan(arena, NULL, &workload, options, false);
}

/* The latest error, less the model's path. */
static const char *last_cause(Arena *arena, const Model *model) {
    const char *error = last_error(), *prefix = arena_format(arena, "%s: ", model->path);
    return arena_string(arena, error + (strncmp(error, prefix, strlen(prefix)) ? 0 : strlen(prefix)));
}

/* The table of operators gives all of its objections at once. Those that depend on dtypes and shapes come
 * from a trial plan, which stops at the first. A bundle was planned when it was made. */
static void put_problems(Arena *arena, JsonWriter *out, const Arguments *arguments, clf_model *handle,
                         ValueList outputs) {
    const Model *model = handle->model;
    Problems problems = lower_problems(arena, model, outputs.items, outputs.count);
    Status status = STATUS_OK;
    bool *is_misused = NEW(arena, bool);
    if (!problems.count && !handle->bundle)
        CATCH(status, plan_for_cpu(arena, arguments, handle, is_misused));
    if (*is_misused || (status != STATUS_UNSUPPORTED && status != STATUS_BAD_INPUT))
        fail_again(status);
    const char *cause = status == STATUS_OK ? NULL : last_cause(arena, model);

    json_open_array(out, "unsupported", JSON_LINES);
    EACH(Problem *, problem, problems)
        put_problem(out, *problem);
    if (status == STATUS_UNSUPPORTED)
        put_problem(out, &(Problem){NULL, cause, 0});
    json_close_array(out);
    json_put_string(out, "not_planned", status == STATUS_BAD_INPUT ? cause : NULL);
}

static const char *describe(Arena *arena, const Arguments *arguments) {
    clf_model *handle = open_model(arena, arguments->operands.items[0], NULL);
    const Model *model = handle->model;
    ValueList outputs = chosen_outputs(arena, model, option_list(arena, arguments, OPT_OUTPUTS));
    ModelSize size = model_size(model);
    JsonWriter out = open_report(arena);
    json_put_string(&out, "model", model->name);
    json_put_integer(&out, "opset", model->opset);
    json_put_integer(&out, "nodes", size.nodes);
    json_put_integer(&out, "weight_bytes", size.weight_bytes);
    put_ports(&out, "inputs", model, model->inputs.items, model->inputs.count);
    put_ports(&out, "outputs", model, outputs.items, outputs.count);
    put_free_axes(arena, &out, model);
    put_problems(arena, &out, arguments, handle, outputs);
    return close_report(&out);
}

/* ---- As text */

static const char *declared_shape_text(Arena *arena, Json shape) {
    Text text = {.arena = arena};
    JSON_EACH(extent, shape) {
        text_add(&text, text.length ? ", " : "");
        text_add(&text, json_kind(extent) == JSON_STRING   ? json_string(extent)
                        : json_kind(extent) == JSON_NUMBER ? json_text(arena, extent)
                                                           : "?");
    }
    return arena_format(arena, "[%s]", text_string(&text));
}

static void print_ports(Arena *arena, Json report, const char *key) {
    printf("\n%s\n", styled(arena, BOLD, key));
    Grid grid = {.arena = arena, .align = "lll"};
    JSON_EACH(port, json_get(report, key)) {
        grid_add(&grid, PLAIN, string_at(port, "name"));
        grid_add(&grid, PLAIN, has(port, "dtype") ? string_at(port, "dtype") : "?");
        grid_add(&grid, PLAIN,
                 has(port, "shape") ? declared_shape_text(arena, json_get(port, "shape"))
                                    : "no declared shape");
    }
    grid_print(&grid);
}

static void print_problems(Arena *arena, Json report) {
    Json problems = json_get(report, "unsupported");
    if (has(report, "not_planned"))
        printf("\nIts operators are supported, but it could not be planned: %s\n",
               printable(arena, string_at(report, "not_planned")));
    else
        printf("\n%s\n",
               json_count(problems) ? styled(arena, RED, "unsupported") : "All of it is supported.");
    JSON_EACH(problem, problems) {
        int64_t more = integer_at(problem, "count") - 1;
        printf("  %s%s%s", has(problem, "node") ? printable(arena, string_at(problem, "node")) : "",
               has(problem, "node") ? ": " : "", printable(arena, string_at(problem, "cause")));
        if (more)
            printf(" (and in %s)", count_text(arena, more, "more node", "more nodes"));
        putchar('\n');
    }
}

static Exit info(Arena *arena, const Arguments *arguments) {
    const char *text = describe(arena, arguments);
    if (option_text(arguments, OPT_JSON)) {
        fputs(text, stdout);
        return EXIT_DONE;
    }
    Json report = parse_report(arena, text), axes = json_get(report, "free_axes");
    printf("%s: opset %d, %s, %s of weights\n", styled(arena, BOLD, string_at(report, "model")),
           (int)integer_at(report, "opset"), count_text(arena, integer_at(report, "nodes"), "node", "nodes"),
           amount_text(arena, real_at(report, "weight_bytes"), "B"));
    print_ports(arena, report, "inputs");
    print_ports(arena, report, "outputs");
    if (json_count(axes))
        printf("\n%s\n  %s\n", styled(arena, BOLD, "free axes"),
               printable(arena, names_text(arena, axes, json_count(axes))));
    print_problems(arena, report);
    return EXIT_DONE;
}

const Command info_command = {
    .name = "info",
    .usage = "MODEL [OPTION...]",
    .summary = "list a model's inputs, outputs, size, and anything unsupported",
    .details = "Lists a model's inputs, outputs, free axes and size, and anything in it that\n"
               "clfuse cannot run. It needs no device.",
    .operands = ONE_MODEL,
    .options = TAKES(INPUT) | TAKES(DIM) | TAKES(OUTPUTS) | TAKES(JSON),
    .execute = info,
};
