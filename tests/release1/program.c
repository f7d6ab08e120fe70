/* An application written against release 1. It includes that release's header, which is beside it, links the
 * shared library, and calls every public function. Run it in this folder. */
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "clfuse.h"

#define CHECK(condition) check(condition, #condition, __LINE__)
#define MUST(call) CHECK((call) == CLF_OK)

enum { X_COUNT = 2 * 2 * 4 * 4, Y_COUNT = 2 * 8 * 6, MOST_FILES = 16 };
static const int64_t x_shape[] = {2, 2, 4, 4}, y_shape[] = {2, 8, 6};
static float x[X_COUNT], y[Y_COUNT];

static void check(int holds, const char *condition, int line) {
    if (holds)
        return;
    fprintf(stderr, "program.c:%d: %s is false. The last error was: %s\n", line, condition, clf_last_error());
    exit(1);
}

static int is_text(const char *text, const char *expected) {
    return text && strcmp(text, expected) == 0;
}

/* An .npy file ends with its values. */
static void read_floats(const char *path, float *values, size_t count) {
    FILE *file = fopen(path, "rb");
    CHECK(file && fseek(file, -(long)(count * sizeof *values), SEEK_END) == 0);
    CHECK(fread(values, sizeof *values, count, file) == count);
    fclose(file);
}

static void check_values(const float *got) {
    for (int i = 0; i < Y_COUNT; i++)
        CHECK(fabsf(got[i] - y[i]) < 1e-5F);
}

static void check_output(clf_runner *runner) {
    const clf_tensor *output = NULL;
    MUST(clf_runner_output(runner, "y", &output));
    CHECK(clf_tensor_dtype(output) == CLF_F32 && clf_tensor_rank(output) == 3);
    CHECK(clf_tensor_count(output) == Y_COUNT);
    CHECK(memcmp(clf_tensor_shape(output), y_shape, sizeof y_shape) == 0);
    check_values(clf_tensor_data(output));
}

static clf_runner *runner_with_input(clf_context *context, clf_model *model, const clf_options *options) {
    clf_runner *runner = NULL;
    clf_tensor *input = NULL;
    MUST(clf_runner_create(context, model, options, &runner));
    MUST(clf_tensor_wrap(CLF_F32, 4, x_shape, NULL, x, &input));
    MUST(clf_runner_set_input(runner, "x", input));
    clf_tensor_release(input);
    return runner;
}

static void check_report(clf_runner *runner, const char *kind, const char *part) {
    const char *json = NULL;
    MUST(clf_runner_report(runner, kind, &json));
    CHECK(strstr(json, "\"clfuse\": 1") && strstr(json, part));
}

static void check_reports(clf_runner *runner) {
    check_report(runner, "plan", "\"launches\"");
    check_report(runner, "source", "\"prelude\"");
    check_report(runner, "profile", "\"compute_ms\"");
    check_report(runner, "verify", "\"first_wrong\": null");
}

/* ---- Models */

static void describe_model(const clf_model *model) {
    CHECK(clf_model_count(model, CLF_INPUT) == 1 && clf_model_count(model, CLF_OUTPUT) == 1);
    CHECK(is_text(clf_model_name(model, CLF_INPUT, 0), "x"));
    CHECK(is_text(clf_model_name(model, CLF_OUTPUT, 0), "y"));
    CHECK(clf_model_dtype(model, CLF_INPUT, 0) == CLF_F32);
    CHECK(clf_model_dtype(model, CLF_INPUT, 1) == CLF_UNKNOWN);
    CHECK(clf_model_rank(model, CLF_INPUT, 0) == 4);
    CHECK(clf_model_dim(model, CLF_INPUT, 0, 0) == -1 && clf_model_dim(model, CLF_INPUT, 0, 1) == 2);
    CHECK(is_text(clf_model_dim_name(model, CLF_INPUT, 0, 0), "batch"));
    CHECK(is_text(clf_model_metadata(model, "release"), "1"));
}

typedef struct Files {
    void *contents[MOST_FILES];
    int count;
} Files;

static int32_t read_file(void *user, const char *name, const void **data, size_t *size) {
    enum { MOST_BYTES = 1 << 20 };
    Files *files = user;
    FILE *file = fopen(name, "rb");
    if (!file)
        return 1;
    CHECK(files->count < MOST_FILES);
    *data = files->contents[files->count] = malloc(MOST_BYTES);
    *size = fread(files->contents[files->count++], 1, MOST_BYTES, file);
    int failed = ferror(file); /* As for a folder. */
    fclose(file);
    return failed;
}

static void run_from_memory(clf_context *context, const char *name) {
    Files files = {0};
    clf_model *model = NULL;
    MUST(clf_model_load_with(name, read_file, &files, &model));
    clf_runner *runner = runner_with_input(context, model, NULL);
    clf_model_release(model);
    MUST(clf_runner_run(runner));
    check_output(runner);
    check_reports(runner);
    clf_runner_release(runner);
    while (files.count > 0)
        free(files.contents[--files.count]);
}

/* ---- Running */

static int32_t cancel(void *user, const char *activity, int32_t done, int32_t total) {
    (void)user;
    return activity && done <= total;
}

static void count_warning(void *count, const char *message) {
    *(int *)count += message[0] != '\0';
}

static void run_in_each_way(clf_context *context, clf_model *model) {
    clf_runner *runner = runner_with_input(context, model, NULL);
    CHECK(clf_runner_prepare(runner, cancel, NULL) == CLF_CANCELLED);
    MUST(clf_runner_prepare(runner, NULL, NULL));
    MUST(clf_runner_start(runner, 0, NULL, NULL));
    MUST(clf_runner_wait(runner));
    check_output(runner);

    float own[Y_COUNT] = {0};
    const int64_t strides[] = {192, 24, 4};
    clf_tensor *output = NULL;
    MUST(clf_tensor_wrap(CLF_F32, 3, y_shape, strides, own, &output));
    MUST(clf_runner_set_output(runner, "y", output));
    MUST(clf_runner_run(runner));
    check_values(own);
    CHECK(clf_runner_set_input(runner, "z", output) == CLF_BAD_INPUT && strstr(clf_last_error(), "\"z\""));
    clf_tensor_release(output);
    clf_runner_release(runner);
}

static void tune_with_every_option(clf_model *model) {
    static const char *const settings[][2] = {{"device", "0"},      {"target", "target.json"},
                                              {"cache_dir", ""},    {"fusion", "max"},
                                              {"precision", "f32"}, {"exact", "true"},
                                              {"gemm", "template"}, {"disable_rule", "pack"},
                                              {"outputs", "y"},     {"binary", ""}};
    const char *tuning_file = CLF_BINARY_DIR "/release1_tuning.json", *summary = NULL;
    remove(tuning_file);
    int warnings = 0;
    clf_options *options = NULL;
    MUST(clf_options_create(&options));
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
        MUST(clf_options_set(options, settings[i][0], settings[i][1]));
    MUST(clf_options_set(options, "tuning_file", tuning_file));
    MUST(clf_options_set_log(options, count_warning, &warnings));
    clf_context *context = NULL;
    MUST(clf_context_create(options, &context));
    clf_runner *runner = runner_with_input(context, model, options);
    clf_options_release(options);
    clf_context_release(context);
    MUST(clf_runner_tune(runner, 0.01, NULL, NULL, &summary));
    CHECK(strstr(summary, "\"gains\"") != NULL);
    CHECK(warnings > 0); /* The tuning file was missing. */
    MUST(clf_runner_run(runner));
    check_output(runner);
    clf_runner_release(runner);
}

static void share_a_batch(clf_model *model) {
    clf_options *options = NULL;
    clf_context *context = NULL;
    MUST(clf_options_create(&options));
    MUST(clf_options_set(options, "device", "0,0"));
    MUST(clf_context_create(options, &context));
    clf_runner *runner = runner_with_input(context, model, options);
    MUST(clf_runner_run(runner));
    check_output(runner);
    check_report(runner, "shares", "\"rows\"");
    clf_runner_release(runner);
    clf_context_release(context);
    clf_options_release(options);
}

/* ---- The application's own OpenCL objects. It is built without an OpenCL library to link against. */

typedef void (*AnyFunction)(void);

static AnyFunction opencl_function(const char *name) {
    void *library = dlopen("libOpenCL.so.1", RTLD_NOW);
    CHECK(library != NULL);
    union {
        void *symbol;
        AnyFunction function;
    } found = {dlsym(library, name)};
    return found.function;
}

#define CALL(name) ((__typeof__(&name))opencl_function(#name))

static void run_on_own_queue(clf_model *model) {
    cl_platform_id platform;
    cl_device_id device;
    CHECK(CALL(clGetPlatformIDs)(1, &platform, NULL) == CL_SUCCESS);
    CHECK(CALL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) == CL_SUCCESS);
    cl_context own = CALL(clCreateContext)(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = CALL(clCreateCommandQueue)(own, device, 0, NULL);
    cl_mem buffer = CALL(clCreateBuffer)(own, CL_MEM_READ_WRITE, sizeof x, NULL, NULL);
    void *written = NULL, *done = NULL;
    CHECK(CALL(clEnqueueWriteBuffer)(queue, buffer, CL_FALSE, 0, sizeof x, x, 0, NULL,
                                     (cl_event *)&written) == CL_SUCCESS);

    clf_context *context = NULL;
    clf_runner *runner = NULL;
    clf_tensor *input = NULL;
    MUST(clf_context_adopt(queue, NULL, &context));
    MUST(clf_runner_create(context, model, NULL, &runner));
    MUST(clf_tensor_wrap_cl(CLF_F32, 4, x_shape, buffer, &input));
    MUST(clf_runner_set_input(runner, "x", input));
    MUST(clf_runner_start(runner, 1, &written, &done));
    CHECK(CALL(clWaitForEvents)(1, (cl_event *)&done) == CL_SUCCESS);
    MUST(clf_runner_wait(runner));
    check_output(runner);

    clf_tensor_release(input);
    clf_runner_release(runner);
    clf_context_release(context);
    CALL(clReleaseEvent)(written);
    CALL(clReleaseEvent)(done);
    CALL(clReleaseMemObject)(buffer);
    CALL(clReleaseCommandQueue)(queue);
    CALL(clReleaseContext)(own);
}

int main(void) {
    read_floats("x.npy", x, X_COUNT);
    read_floats("y.npy", y, Y_COUNT);
    CHECK(strchr(clf_version(), '.') != NULL);

    int32_t count = 0;
    const char *name = NULL, *index = NULL, *listed_name = NULL;
    clf_context *context = NULL;
    MUST(clf_device_count(&count));
    MUST(clf_context_create(NULL, &context));
    MUST(clf_context_query(context, "name", &name));
    MUST(clf_context_query(context, "index", &index));
    MUST(clf_device_query((int32_t)strtol(index, NULL, 10), "name", &listed_name));
    CHECK(count > 0 && is_text(name, listed_name));

    clf_model *model = NULL;
    CHECK(clf_model_load("absent.json", &model) == CLF_BAD_INPUT && !model);
    MUST(clf_model_load("network.json", &model));
    describe_model(model);
    run_in_each_way(context, model);
    tune_with_every_option(model);
    share_a_batch(model);
    run_on_own_queue(model);
    clf_model_release(model);

    const char *const models[] = {"network.json", "bundle_cpu", "bundle_gpu", "bundle_mobile", "bundle_fpga"};
    for (size_t i = 0; i < sizeof models / sizeof *models; i++)
        run_from_memory(context, models[i]);
    clf_context_release(context);
    return 0;
}
