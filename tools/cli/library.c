#include "tools/cli/library.h"

#include <string.h>

#include "runtime/exec/tensor.h"
#include "runtime/flow/flow.h"
#include "runtime/multi/split.h"
#include "runtime/runner/prepare.h"
#include "tools/cli/host.h"
#include "tools/cli/reports.h"
#include "tools/cli/terminal.h"

void must(clf_status status) {
    fail_again((Status)status);
}

static void release_options(void *options) {
    clf_options_release(options);
}

static void release_context(void *context) {
    clf_context_release(context);
}

static void release_model(void *model) {
    clf_model_release(model);
}

static void print_warning(void *user, const char *message) {
    (void)user;
    print_message(message);
}

clf_options *open_options(Arena *arena, const Arguments *arguments) {
    clf_options *options = NULL;
    must(clf_options_create(&options));
    arena_defer(arena, release_options, options);
    must(clf_options_set_log(options, print_warning, NULL));

    const char *cache = host_cache_folder(arena);
    if (cache)
        must(clf_options_set(options, "cache_dir", cache));
    for (int id = 0; id < OPTION_COUNT; id++)
        if (option_table[id].library_key)
            EACH(const char *, value, arguments->values[id])
                must(clf_options_set(options, option_table[id].library_key, *value));
    const char *outputs = option_list(arena, arguments, OPT_OUTPUTS);
    if (outputs)
        must(clf_options_set(options, "outputs", outputs));
    if (option_text(arguments, OPT_NO_CACHE))
        must(clf_options_set(options, "cache_dir", ""));
    return options;
}

clf_context *open_context(Arena *arena, const clf_options *options) {
    clf_context *context = NULL;
    must(clf_context_create(options, &context));
    arena_defer(arena, release_context, context);
    return context;
}

const char *context_property(const clf_context *context, const char *key) {
    const char *value = NULL;
    must(clf_context_query(context, key, &value));
    return value;
}

static int32_t read_text(void *text, const char *name, const void **data, size_t *size) {
    (void)name;
    *data = text;
    *size = strlen(text);
    return 0;
}

clf_model *open_model(Arena *arena, const char *path, const char *text) {
    clf_model *model = NULL;
    must(text ? clf_model_load_with(path, read_text, (void *)text, &model) : clf_model_load(path, &model));
    arena_defer(arena, release_model, model);
    return model;
}

static int32_t show_progress(void *label, const char *activity, int32_t done, int32_t total) {
    progress_show("%s: %s %d/%d", (const char *)label, activity, done, total);
    return 0;
}

/* A run follows at once, so the run on zeros that clf_runner_prepare() may make would be wasted. */
static void prepare_without_warming(clf_runner *runner, void *label) {
    if (runner->flow)
        flow_prepare(runner->flow, show_progress, label);
    else if (runner->split)
        split_prepare(runner->split, show_progress, label);
    else
        runner_prepare(runner, show_progress, label);
}

void prepare_runner(clf_runner *runner, const char *label) {
    flow_attempt(runner, prepare_without_warming, (void *)label);
}

Tensor runner_output(clf_runner *runner, const char *name) {
    const clf_tensor *output = NULL;
    must(clf_runner_output(runner, name, &output));
    return (Tensor){output->dtype, output->shape, output->data};
}

Json runner_report(Arena *arena, clf_runner *runner, const char *kind) {
    const char *json = NULL;
    must(clf_runner_report(runner, kind, &json));
    return parse_report(arena, json);
}
