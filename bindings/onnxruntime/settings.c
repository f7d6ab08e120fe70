#include "settings.h"

#include <stdio.h>

/* ONNX Runtime keeps a provider's options among the session's, under its name in lower case. */
static const char prefix[] = "ep.clfuseexecutionprovider.";

static void release_options(void *options) {
    clf_options_release(options);
}

static void release_context(void *context) {
    clf_context_release(context);
}

static void release_model(void *model) {
    clf_model_release(model);
}

static void release_runner(void *runner) {
    clf_runner_release(runner);
}

static void release_pairs(void *pairs) {
    ort->ReleaseKeyValuePairs(pairs);
}

static void log_warning(void *logger, const char *message) {
    ep_log(logger, ORT_LOGGING_LEVEL_WARNING, "%s", message);
}

/* ---- Reading the options */

static const char *folder_under(Pool *pool, const char *variable, const char *rest) {
    const char *top = getenv(variable);
    if (!top || !*top)
        return NULL;
    size_t size = strlen(top) + strlen(rest) + 1;
    char *path = pool_alloc(pool, size, 1);
    snprintf(path, size, "%s%s", top, rest);
    return path;
}

/* The command's folder, so that the two share compiled programs. */
static const char *default_cache(Pool *pool) {
    const char *folder = folder_under(pool, "XDG_CACHE_HOME", "/clfuse");
    folder = folder ? folder : folder_under(pool, "HOME", "/.cache/clfuse");
    return folder ? folder : "";
}

static void read_dimensions(Pool *pool, Settings *settings, const char *list) {
    settings->dimensions = POOL_NEW(pool, char *, strlen(list));
    for (char *at = pool_string(pool, list); *at;) {
        char *dimension = settings->dimensions[settings->dimension_count++] = at;
        at += strcspn(at, ",");
        if (*at)
            *at++ = '\0';
        check_clf(clf_options_set(settings->options, "dim", dimension));
    }
}

static void read_option(Pool *pool, Settings *settings, const char *key, const char *value) {
    if (strcmp(key, "outputs") == 0 || strcmp(key, "state") == 0 || strcmp(key, "binary") == 0 ||
        strcmp(key, "hint") == 0)
        ep_fail(ORT_INVALID_ARGUMENT, "clfuse: the option %s does not apply under ONNX Runtime", key);
    if (strcmp(key, "dim") == 0)
        read_dimensions(pool, settings, value);
    else
        check_clf(clf_options_set(settings->options, key, value));
}

static void read_options(Pool *pool, Settings *settings, const OrtSessionOptions *session) {
    OrtKeyValuePairs *pairs = NULL;
    check_ort(ort->GetSessionOptionsConfigEntries(session, &pairs));
    pool_defer(pool, release_pairs, pairs);
    const char *const *keys = NULL, *const *values = NULL;
    size_t count = 0;
    ort->GetKeyValuePairs(pairs, &keys, &values, &count);
    for (size_t i = 0; i < count; i++)
        if (strncmp(keys[i], prefix, strlen(prefix)) == 0)
            read_option(pool, settings, keys[i] + strlen(prefix), values[i]);
}

static int32_t give_text(void *text, const char *name, const void **data, size_t *size) {
    *data = text;
    *size = strlen(text);
    return 0;
}

/* Some options are judged only by a runner. Unseen, a wrong one would make every node look unsupported. */
static void try_options(Pool *scratch, void *settings) {
    static const char graph[] =
        "{\"inputs\": [{\"name\": \"x\", \"shape\": [1]}], \"nodes\": [], \"outputs\": [\"x\"]}";
    clf_model *model = NULL;
    check_clf(clf_model_load_with("options", give_text, (void *)graph, &model));
    pool_defer(scratch, release_model, model);
    settings_runner(scratch, settings, model);
}

const Settings *settings_create(Pool *pool, const OrtSessionOptions *session, const OrtLogger *logger) {
    Settings *settings = POOL_NEW(pool, Settings, 1);
    settings->logger = logger;
    check_clf(clf_options_create(&settings->options));
    pool_defer(pool, release_options, settings->options);
    check_clf(clf_options_set_log(settings->options, log_warning, (void *)logger));
    check_clf(clf_options_set(settings->options, "cache_dir", default_cache(pool)));
    read_options(pool, settings, session);
    check_clf(clf_context_create(settings->options, &settings->context));
    pool_defer(pool, release_context, settings->context);
    check_ort(ep_attempt(try_options, settings));
    return settings;
}

/* ---- Runners */

/* Whether a value of "dim" is for this free axis, by the axis's name or as INPUT[AXIS]. */
static bool names_axis(const char *dimension, const clf_model *model, int32_t input, int32_t axis) {
    const char *names[] = {clf_model_dim_name(model, CLF_INPUT, input, axis),
                           clf_model_name(model, CLF_INPUT, input)};
    char endings[][16] = {"=", ""};
    snprintf(endings[1], sizeof endings[1], "[%d]=", (int)axis);
    for (int i = 0; i < 2; i++)
        if (names[i] && strncmp(dimension, names[i], strlen(names[i])) == 0 &&
            strncmp(dimension + strlen(names[i]), endings[i], strlen(endings[i])) == 0 &&
            !strchr(dimension + strlen(names[i]) + strlen(endings[i]), '='))
            return clf_model_dim(model, CLF_INPUT, input, axis) < 0;
    return false;
}

static bool concerns(const char *dimension, const clf_model *model) {
    for (int32_t input = 0; input < clf_model_count(model, CLF_INPUT); input++)
        for (int32_t axis = 0; axis < clf_model_rank(model, CLF_INPUT, input); axis++)
            if (names_axis(dimension, model, input, axis))
                return true;
    return false;
}

clf_runner *settings_runner(Pool *pool, const Settings *settings, clf_model *model) {
    check_clf(clf_options_set(settings->options, "dim", ""));
    for (size_t i = 0; i < settings->dimension_count; i++)
        if (concerns(settings->dimensions[i], model))
            check_clf(clf_options_set(settings->options, "dim", settings->dimensions[i]));
    clf_runner *runner = NULL;
    check_clf(clf_runner_create(settings->context, model, settings->options, &runner));
    pool_defer(pool, release_runner, runner);
    return runner;
}
