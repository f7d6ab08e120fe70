/* The public API for tests: handles belong to an arena, and a bad status fails the test. */
#ifndef TESTS_RUNTIME_RUNNING_H
#define TESTS_RUNTIME_RUNNING_H

#include <string.h>

#include "base/json_reader.h"
#include "base/text.h"
#include "runtime/runner/runner.h"
#include "tests/support/fixture.h"

#define GRAPH(...) #__VA_ARGS__
#define FLOATS(...) ((float[]){__VA_ARGS__})
#define SHAPE(...) ((Shape){COUNT_OF(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})

/* Keys and values by turns. */
#define SETTINGS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* relu(x * weights + bias), from rows of 3 to rows of 2. */
#define DENSE_PATH CLF_SOURCE_DIR "/examples/dense.json"

static inline void must(clf_status status) {
    fail_again((Status)status);
}

static inline void release_options(void *options) {
    clf_options_release(options);
}

static inline void release_context(void *context) {
    clf_context_release(context);
}

static inline void release_model(void *model) {
    clf_model_release(model);
}

static inline void release_runner(void *runner) {
    clf_runner_release(runner);
}

static inline clf_options *options_with(Arena *arena, const char *const *settings) {
    clf_options *options = NULL;
    must(clf_options_create(&options));
    arena_defer(arena, release_options, options);
    for (; settings && *settings; settings += 2)
        must(clf_options_set(options, settings[0], settings[1]));
    return options;
}

static inline clf_context *context_with(Arena *arena, const char *const *settings) {
    clf_context *context = NULL;
    must(clf_context_create(options_with(arena, settings), &context));
    arena_defer(arena, release_context, context);
    return context;
}

static inline int32_t give_text(void *text, const char *name, const void **data, size_t *size) {
    (void)name;
    *data = text;
    *size = strlen(text);
    return 0;
}

/* From a graph's text, or else from a path. */
static inline clf_model *model_of(Arena *arena, const char *graph) {
    clf_model *model = NULL;
    must(graph[0] == '{' ? clf_model_load_with("test.json", give_text, (void *)graph, &model)
                         : clf_model_load(graph, &model));
    arena_defer(arena, release_model, model);
    return model;
}

static inline clf_runner *runner_on(Arena *arena, clf_context *context, clf_model *model,
                                    const clf_options *options) {
    clf_runner *runner = NULL;
    must(clf_runner_create(context, model, options, &runner));
    arena_defer(arena, release_runner, runner);
    return runner;
}

/* On a context of its own. */
static inline clf_runner *runner_of(Arena *arena, const char *graph, const char *const *settings) {
    return runner_on(arena, context_with(arena, settings), model_of(arena, graph),
                     options_with(arena, settings));
}

typedef clf_status (*Setter)(clf_runner *, const char *, const clf_tensor *);

static inline void bind_strided(Setter set, clf_runner *runner, const char *name, clf_dtype dtype,
                                Shape shape, const int64_t *strides, void *data) {
    clf_tensor *tensor = NULL;
    must(clf_tensor_wrap(dtype, shape.rank, shape.dims, strides, data, &tensor));
    clf_status status = set(runner, name, tensor);
    clf_tensor_release(tensor);
    must(status);
}

static inline void bind_input(clf_runner *runner, const char *name, clf_dtype dtype, Shape shape,
                              void *data) {
    bind_strided(clf_runner_set_input, runner, name, dtype, shape, NULL, data);
}

static inline const clf_tensor *output_of(clf_runner *runner, const char *name) {
    const clf_tensor *output = NULL;
    must(clf_runner_output(runner, name, &output));
    return output;
}

/* The tests' values are small integers and halves, so results are exact. */
static inline void expect_output(clf_runner *runner, const char *name, Shape shape, const float *values) {
    const clf_tensor *output = output_of(runner, name);
    assert_int_equal(clf_tensor_rank(output), shape.rank);
    assert_memory_equal(clf_tensor_shape(output), shape.dims, (size_t)shape.rank * sizeof(int64_t));
    for (int64_t i = 0; i < shape_count(&shape); i++)
        assert_float_equal(((const float *)clf_tensor_data(output))[i], values[i], 0);
}

static inline float *sample_floats(Arena *arena, int64_t count) {
    float *values = NEW_N(arena, float, count);
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)(i * 7 % 11 - 3);
    return values;
}

/* What the graph at DENSE_PATH gives. */
static inline float *dense_answer(Arena *arena, const float *x, int64_t rows) {
    float *y = NEW_N(arena, float, 2 * rows);
    for (int64_t row = 0; row < rows; row++, x += 3) {
        float first = x[0] + 2 * x[1] + 3 * x[2] + 0.5F, second = x[2] - x[0] - 3;
        y[2 * row] = first > 0 ? first : 0;
        y[2 * row + 1] = second > 0 ? second : 0;
    }
    return y;
}

/* Runs that graph on so many rows, and checks the answer. */
static inline void run_dense(Arena *arena, clf_runner *runner, int64_t rows) {
    float *x = sample_floats(arena, 3 * rows);
    bind_input(runner, "x", CLF_F32, SHAPE(rows, 3), x);
    must(clf_runner_run(runner));
    expect_output(runner, "y", SHAPE(rows, 2), dense_answer(arena, x, rows));
}

static inline Json report_of(Arena *arena, clf_runner *runner, const char *kind) {
    const char *json = NULL;
    must(clf_runner_report(runner, kind, &json));
    return json_parse(arena, kind, (Bytes){(const unsigned char *)json, strlen(json)});
}

#endif
