/* clfuse: runs tensor graphs on OpenCL devices, as fused kernels made at run time.
 *
 * Handles may be released in any order, and releasing NULL does nothing. Contexts and models may be shared
 * between threads; options, tensors and runners serve one thread at a time. Text is UTF-8. A call that
 * fails returns a status, leaves a message for clf_last_error(), and sets a handle it was to make to NULL.
 * The library never exits, aborts or prints. */
#ifndef CLFUSE_H
#define CLFUSE_H

#include <stddef.h>
#include <stdint.h>

#if defined(_WIN32) && defined(CLF_BUILDING)
#define CLF_API __declspec(dllexport)
#elif defined(__GNUC__) && !defined(_WIN32)
#define CLF_API __attribute__((visibility("default")))
#else
#define CLF_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t clf_status;
enum {
    CLF_OK = 0,
    CLF_BAD_INPUT = 1,     /* A file, argument or tensor is wrong. */
    CLF_UNSUPPORTED = 2,   /* It is right, but clfuse or the device cannot do it. */
    CLF_NO_DRIVER = 3,     /* There is no OpenCL driver, or it offers no device. */
    CLF_OUT_OF_MEMORY = 4, /* On the host or on the device. */
    CLF_DEVICE_FAILED = 5,
    CLF_CANCELLED = 6,
    CLF_STALE = 7,   /* Something made ahead of time does not fit this device or driver. */
    CLF_INTERNAL = 8 /* A bug in clfuse: one of its own invariants does not hold. */
};

typedef int32_t clf_dtype;
enum {
    CLF_UNKNOWN = -1,
    CLF_F32 = 0,
    CLF_F16 = 1,
    CLF_I64 = 2,
    CLF_I32 = 3,
    CLF_I8 = 4,
    CLF_U8 = 5,
    CLF_BOOL = 6,
    CLF_F64 = 7,
    CLF_BF16 = 8,
    CLF_I16 = 9,
    CLF_U16 = 10,
    CLF_U32 = 11,
    CLF_U64 = 12,
    CLF_I4 = 13, /* Elements of under 8 bits share bytes, low bits first, and can have no strides. */
    CLF_U4 = 14,
    CLF_I2 = 15,
    CLF_U2 = 16,
    CLF_F8E4M3FN = 17,
    CLF_F8E4M3FNUZ = 18,
    CLF_F8E5M2 = 19,
    CLF_F8E5M2FNUZ = 20,
    CLF_F8E8M0 = 21,
    CLF_F4E2M1 = 22
};

typedef struct clf_options clf_options;
typedef struct clf_context clf_context;
typedef struct clf_model clf_model;
typedef struct clf_tensor clf_tensor;
typedef struct clf_runner clf_runner;

/* "major.minor.patch" */
CLF_API const char *clf_version(void);

/* The message of this thread's latest failure, valid until its next call into the library. */
CLF_API const char *clf_last_error(void);

/* ---- Options: keys and values as text; docs/c-api.md lists them. A NULL clf_options means the defaults.
 * One set may serve a context and a runner: each copies the keys that concern it. */

CLF_API clf_status clf_options_create(clf_options **options);
CLF_API clf_status clf_options_set(clf_options *options, const char *key, const char *value);

/* Receives warnings, such as a cache that cannot be written, on the thread that caused them, and so perhaps
 * on several at once. It must not call the library. `user` must outlive all that is made with the options. */
typedef void (*clf_log_fn)(void *user, const char *message);
CLF_API clf_status clf_options_set_log(clf_options *options, clf_log_fn log, void *user);

CLF_API void clf_options_release(clf_options *options);

/* ---- Devices, numbered across all platforms. Keys are those of `clfuse devices --json`, such as "name",
 * "type" and "driver". Values stay valid until the process ends. */

CLF_API clf_status clf_device_count(int32_t *count);
CLF_API clf_status clf_device_query(int32_t device, const char *key, const char **value);

/* ---- A context is a device with its queue and its compiled programs. */

CLF_API clf_status clf_context_create(const clf_options *options, clf_context **context);

/* Works on the caller's in-order cl_command_queue and its cl_context, retaining both. */
CLF_API clf_status clf_context_adopt(void *cl_queue, const clf_options *options, clf_context **context);

/* As clf_device_query(), for the context's device. The value lives as long as the context. */
CLF_API clf_status clf_context_query(const clf_context *context, const char *key, const char **value);

CLF_API void clf_context_release(clf_context *context);

/* ---- A model is an immutable graph with its weights. What it returns lives as long as it does. */

/* Loads a JSON graph, an ONNX file or a bundle's folder. Its files are mapped, and must not be changed in
 * place meanwhile. */
CLF_API clf_status clf_model_load(const char *path, clf_model **model);

/* Loads from memory. `read` is asked for `name` and then for each file that it refers to, and returns 0 if it
 * has one; if it has no `name`, that is taken for a bundle's folder, and it is asked for "NAME/bundle.json".
 * The bytes are not copied: they must outlive the model and every runner made from it. */
typedef int32_t (*clf_read_fn)(void *user, const char *name, const void **data, size_t *size);
CLF_API clf_status clf_model_load_with(const char *name, clf_read_fn read, void *user, clf_model **model);

typedef int32_t clf_side;
enum { CLF_INPUT = 0, CLF_OUTPUT = 1 };

/* What the model declares. Where it is silent or `index` is out of range: NULL, CLF_UNKNOWN or -1.
 * An extent that is bound at run time is -1, and may have a name. */
CLF_API int32_t clf_model_count(const clf_model *model, clf_side side);
CLF_API const char *clf_model_name(const clf_model *model, clf_side side, int32_t index);
CLF_API clf_dtype clf_model_dtype(const clf_model *model, clf_side side, int32_t index);
CLF_API int32_t clf_model_rank(const clf_model *model, clf_side side, int32_t index);
CLF_API int64_t clf_model_dim(const clf_model *model, clf_side side, int32_t index, int32_t axis);
CLF_API const char *clf_model_dim_name(const clf_model *model, clf_side side, int32_t index, int32_t axis);
CLF_API const char *clf_model_metadata(const clf_model *model, const char *key);

CLF_API void clf_model_release(clf_model *model);

/* ---- A tensor describes memory; wrapping copies nothing. */

/* Host memory. `strides` counts bytes per step along each axis; NULL means dense and row-major. */
CLF_API clf_status clf_tensor_wrap(clf_dtype dtype, int32_t rank, const int64_t *shape,
                                   const int64_t *strides, void *data, clf_tensor **tensor);

/* A dense tensor at the start of a cl_mem buffer that belongs to the runner's cl_context. */
CLF_API clf_status clf_tensor_wrap_cl(clf_dtype dtype, int32_t rank, const int64_t *shape, void *cl_buffer,
                                      clf_tensor **tensor);

CLF_API clf_dtype clf_tensor_dtype(const clf_tensor *tensor);
CLF_API int32_t clf_tensor_rank(const clf_tensor *tensor);
CLF_API const int64_t *clf_tensor_shape(const clf_tensor *tensor);
CLF_API int64_t clf_tensor_count(const clf_tensor *tensor);
CLF_API void *clf_tensor_data(const clf_tensor *tensor); /* NULL for a cl_mem. */

CLF_API void clf_tensor_release(clf_tensor *tensor);

/* ---- A runner is a model on a context. */

CLF_API clf_status clf_runner_create(clf_context *context, clf_model *model, const clf_options *options,
                                     clf_runner **runner);

/* Binds memory to an input until it is bound again. Each run reads it anew; the tensor handle itself may be
 * released at once. A tensor without memory gives a shape, which is enough to prepare. An output of the
 * runner's own may be fed back: it is then copied. `name` may also be an ONNX input that has an initializer
 * as its default, which clf_model_count() leaves out; for this runner it is an input from then on.
 *
 * An input that the option "state" names is set once: its memory is read until a run has succeeded, and each
 * run then leaves its next value on the device. A tensor without memory sets it to zeros. */
CLF_API clf_status clf_runner_set_input(clf_runner *runner, const char *name, const clf_tensor *tensor);

/* Makes an input as it was when the runner was created: missing, or its default, or a state's first value. */
CLF_API clf_status clf_runner_reset_input(clf_runner *runner, const char *name);

/* Has runs write an output to the caller's memory, or with NULL to the runner's own again. */
CLF_API clf_status clf_runner_set_output(clf_runner *runner, const char *name, const clf_tensor *tensor);

/* Plans and compiles, as the first run otherwise would, for all extents of the model's free axes. No input
 * need be bound: an axis that nothing binds takes its typical value, which the option "dim" may declare.
 * `progress` may be NULL; it cancels by returning anything but 0. */
typedef int32_t (*clf_progress_fn)(void *user, const char *activity, int32_t done, int32_t total);
CLF_API clf_status clf_runner_prepare(clf_runner *runner, clf_progress_fn progress, void *user);

/* Runs, and returns when the outputs are ready. */
CLF_API clf_status clf_runner_run(clf_runner *runner);

/* Has the run that another thread is making fail with CLF_CANCELLED, at the next iteration of a Loop or a
 * Scan that the host runs. It has no effect on a later run. Any thread may call it, but no signal handler. */
CLF_API void clf_runner_cancel(clf_runner *runner);

/* Starts a run after `wait_count` cl_events. If `cl_done` is not NULL it receives a cl_event, for the caller
 * to release. Bound memory must be left alone until clf_runner_wait(), which gives the run's status. */
CLF_API clf_status clf_runner_start(clf_runner *runner, int32_t wait_count, void *const *cl_wait,
                                    void **cl_done);
CLF_API clf_status clf_runner_wait(clf_runner *runner);

/* An output of the latest run, by name, or the first if `name` is NULL. The runner owns the tensor, which is
 * valid until its next prepare, run, tune, or report that runs the model. */
CLF_API clf_status clf_runner_output(clf_runner *runner, const char *name, const clf_tensor **tensor);

/* A report in JSON for the bound inputs, valid until the runner's next one. `kind` is "plan", "source" (the
 * plan with each kernel's OpenCL), "profile" or "verify", which both run the model, or "shares" (of several
 * devices). */
CLF_API clf_status clf_runner_report(clf_runner *runner, const char *kind, const char **json);

/* Measures other ways to run the bound inputs for about `seconds`, and adds the faster ones to the tuning
 * file as it finds them; this runner and later ones use them. `progress` counts milliseconds, and cancelling
 * loses nothing. `json`, if not NULL, receives a summary that is valid until the runner's next report. */
CLF_API clf_status clf_runner_tune(clf_runner *runner, double seconds, clf_progress_fn progress, void *user,
                                   const char **json);

CLF_API void clf_runner_release(clf_runner *runner);

#ifdef __cplusplus
}
#endif

#endif
