/* The native methods of org.clfuse.Native, over the public API alone. Lifetimes, sizes and threads have been
 * checked in Java. Once an exception is pending, each helper here does nothing, and that exception wins. */
#include <clfuse.h>
#include <jni.h>
#include <stdbool.h>
#include <string.h>

#include "signals.h"

#define NATIVE(result, name, ...) JNIEXPORT result JNICALL Java_org_clfuse_Native_##name(__VA_ARGS__)
#define JAVA JNIEnv *env, jclass native

/* ---- Calling Java */

static JavaVM *java_vm;
static jclass native_class;
static jmethodID fail_method, warn_method, read_method, progress_method;

static bool is_throwing(JNIEnv *env) {
    return (*env)->ExceptionCheck(env);
}

static JNIEnv *this_thread(void) {
    void *env = NULL;
    return (*java_vm)->GetEnv(java_vm, &env, JNI_VERSION_1_6) == JNI_OK ? env : NULL;
}

static jmethodID find_method(JNIEnv *env, const char *name, const char *signature) {
    return is_throwing(env) ? NULL : (*env)->GetStaticMethodID(env, native_class, name, signature);
}

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM *vm, void *reserved) {
    java_vm = vm;
    JNIEnv *env = this_thread();
    jclass found = env ? (*env)->FindClass(env, "org/clfuse/Native") : NULL;
    native_class = found ? (*env)->NewGlobalRef(env, found) : NULL;
    if (!native_class)
        return JNI_ERR;
    fail_method = find_method(env, "fail", "(I[B)V");
    warn_method = find_method(env, "warn", "([B)V");
    read_method = find_method(env, "read", "(Ljava/lang/Object;[B)Ljava/nio/ByteBuffer;");
    progress_method = find_method(env, "progress", "(Ljava/lang/Object;[BII)Z");
    return is_throwing(env) ? JNI_ERR : JNI_VERSION_1_6;
}

/* ---- Addresses, text and errors */

static void *pointer(jlong address) {
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr): Java has no pointers. */
}

static jlong address_of(const void *object) {
    return (jlong)(uintptr_t)object;
}

static jbyteArray to_java(JNIEnv *env, const char *text) {
    if (!text || is_throwing(env))
        return NULL;
    size_t length = strlen(text);
    jsize size = length < INT32_MAX ? (jsize)length : INT32_MAX; /* Which the VM refuses to allocate. */
    jbyteArray bytes = (*env)->NewByteArray(env, size);
    if (bytes)
        (*env)->SetByteArrayRegion(env, bytes, 0, size, (const jbyte *)text);
    return bytes;
}

static char *borrow_text(JNIEnv *env, jbyteArray bytes) {
    return is_throwing(env) ? NULL : (char *)(*env)->GetByteArrayElements(env, bytes, NULL);
}

static void return_text(JNIEnv *env, jbyteArray bytes, char *text) {
    if (text)
        (*env)->ReleaseByteArrayElements(env, bytes, (jbyte *)text, JNI_ABORT);
}

static void *borrow_longs(JNIEnv *env, jlongArray array) {
    return !array || is_throwing(env) ? NULL : (*env)->GetLongArrayElements(env, array, NULL);
}

static void return_longs(JNIEnv *env, jlongArray array, void *longs) {
    if (longs)
        (*env)->ReleaseLongArrayElements(env, array, longs, JNI_ABORT);
}

static void throw_status(JNIEnv *env, clf_status status, const char *message) {
    jbyteArray bytes = to_java(env, message);
    if (bytes)
        (*env)->CallStaticVoidMethod(env, native_class, fail_method, (jint)status, bytes);
}

static void check(JNIEnv *env, clf_status status) {
    if (status != CLF_OK)
        throw_status(env, status, clf_last_error());
}

/* Checks a call that takes `bytes` as `text`. If they cannot be borrowed, it gets NULL and refuses that. */
#define CHECK_WITH_TEXT(bytes, call)                                                                         \
    do {                                                                                                     \
        char *text = borrow_text(env, bytes);                                                                \
        check(env, call);                                                                                    \
        return_text(env, bytes, text);                                                                       \
    } while (0)

/* ---- The library's callbacks */

typedef struct Callback {
    JNIEnv *env;
    jobject target;
} Callback;

static void on_warning(void *user, const char *message) {
    JNIEnv *env = this_thread();
    if (!env || is_throwing(env))
        return;
    jbyteArray bytes = to_java(env, message);
    if (bytes)
        (*env)->CallStaticVoidMethod(env, native_class, warn_method, bytes);
    (*env)->ExceptionClear(env); /* A broken logger must not fail the call. */
    (*env)->DeleteLocalRef(env, bytes);
}

static int32_t on_read(void *user, const char *name, const void **data, size_t *size) {
    const Callback *reader = user;
    JNIEnv *env = reader->env;
    jbyteArray bytes = to_java(env, name);
    if (!bytes)
        return 1;
    jobject file = (*env)->CallStaticObjectMethod(env, native_class, read_method, reader->target, bytes);
    (*env)->DeleteLocalRef(env, bytes);
    if (is_throwing(env) || !file)
        return 1;
    *data = (*env)->GetDirectBufferAddress(env, file);
    *size = (size_t)(*env)->GetDirectBufferCapacity(env, file);
    (*env)->DeleteLocalRef(env, file);
    return 0;
}

static int32_t on_progress(void *user, const char *activity, int32_t done, int32_t total) {
    const Callback *progress = user;
    JNIEnv *env = progress->env;
    jbyteArray bytes = to_java(env, activity);
    if (!bytes)
        return 1;
    jboolean goes_on = (*env)->CallStaticBooleanMethod(env, native_class, progress_method, progress->target,
                                                       bytes, (jint)done, (jint)total);
    (*env)->DeleteLocalRef(env, bytes);
    return is_throwing(env) || !goes_on;
}

/* ---- The library, options, devices and contexts */

NATIVE(jbyteArray, version, JAVA) {
    return to_java(env, clf_version());
}

NATIVE(void, release, JAVA, jint kind, jlong address) {
    enum { OPTIONS, CONTEXT, MODEL, RUNNER }; /* Handle.Kind */
    switch (kind) {
    case OPTIONS: clf_options_release(pointer(address)); break;
    case CONTEXT: clf_context_release(pointer(address)); break;
    case MODEL: clf_model_release(pointer(address)); break;
    case RUNNER: clf_runner_release(pointer(address)); break;
    }
}

NATIVE(jlong, optionsCreate, JAVA) {
    clf_options *options = NULL;
    check(env, clf_options_create(&options));
    if (options)
        clf_options_set_log(options, on_warning, NULL);
    return address_of(options);
}

NATIVE(void, optionsSet, JAVA, jlong options, jbyteArray key, jbyteArray value) {
    char *key_text = borrow_text(env, key);
    CHECK_WITH_TEXT(value, clf_options_set(pointer(options), key_text, text));
    return_text(env, key, key_text);
}

NATIVE(jint, deviceCount, JAVA) {
    int32_t count = 0;
    signals_save();
    check(env, clf_device_count(&count));
    signals_restore();
    return count;
}

NATIVE(jbyteArray, deviceQuery, JAVA, jint device, jbyteArray key) {
    const char *value = NULL;
    signals_save();
    CHECK_WITH_TEXT(key, clf_device_query(device, text, &value));
    signals_restore();
    return to_java(env, value);
}

NATIVE(jlong, contextCreate, JAVA, jlong options) {
    clf_context *context = NULL;
    signals_save();
    check(env, clf_context_create(pointer(options), &context));
    signals_restore();
    return address_of(context);
}

NATIVE(jbyteArray, contextQuery, JAVA, jlong context, jbyteArray key) {
    const char *value = NULL;
    CHECK_WITH_TEXT(key, clf_context_query(pointer(context), text, &value));
    return to_java(env, value);
}

/* ---- Models */

NATIVE(jlong, modelLoad, JAVA, jbyteArray path) {
    clf_model *model = NULL;
    CHECK_WITH_TEXT(path, clf_model_load(text, &model));
    return address_of(model);
}

NATIVE(jlong, modelLoadWith, JAVA, jbyteArray name, jobject reader) {
    clf_model *model = NULL;
    CHECK_WITH_TEXT(name, clf_model_load_with(text, on_read, &(Callback){env, reader}, &model));
    if (!is_throwing(env))
        return address_of(model);
    clf_model_release(model); /* The reader may have thrown over a file that was optional. */
    return 0;
}

NATIVE(jint, modelCount, JAVA, jlong model, jint side) {
    return clf_model_count(pointer(model), side);
}

NATIVE(jbyteArray, modelName, JAVA, jlong model, jint side, jint index) {
    return to_java(env, clf_model_name(pointer(model), side, index));
}

NATIVE(jint, modelType, JAVA, jlong model, jint side, jint index) {
    return clf_model_dtype(pointer(model), side, index);
}

NATIVE(jint, modelRank, JAVA, jlong model, jint side, jint index) {
    return clf_model_rank(pointer(model), side, index);
}

NATIVE(jlong, modelDim, JAVA, jlong model, jint side, jint index, jint axis) {
    return clf_model_dim(pointer(model), side, index, axis);
}

NATIVE(jbyteArray, modelDimName, JAVA, jlong model, jint side, jint index, jint axis) {
    return to_java(env, clf_model_dim_name(pointer(model), side, index, axis));
}

NATIVE(jbyteArray, modelMetadata, JAVA, jlong model, jbyteArray key) {
    char *text = borrow_text(env, key);
    const char *value = clf_model_metadata(pointer(model), text);
    return_text(env, key, text);
    return to_java(env, value);
}

/* ---- Tensors that a runner owns */

NATIVE(jint, tensorType, JAVA, jlong tensor) {
    return clf_tensor_dtype(pointer(tensor));
}

NATIVE(jlongArray, tensorShape, JAVA, jlong tensor) {
    jsize rank = clf_tensor_rank(pointer(tensor));
    jlongArray shape = (*env)->NewLongArray(env, rank);
    if (shape)
        (*env)->SetLongArrayRegion(env, shape, 0, rank, (const jlong *)clf_tensor_shape(pointer(tensor)));
    return shape;
}

NATIVE(void, tensorCopy, JAVA, jlong tensor, jbyteArray to) {
    jsize size = (*env)->GetArrayLength(env, to);
    if (size > 0)
        (*env)->SetByteArrayRegion(env, to, 0, size, clf_tensor_data(pointer(tensor)));
}

/* ---- Runners */

NATIVE(jlong, runnerCreate, JAVA, jlong context, jlong model, jlong options) {
    clf_runner *runner = NULL;
    check(env, clf_runner_create(pointer(context), pointer(model), pointer(options), &runner));
    return address_of(runner);
}

NATIVE(void, runnerBind, JAVA, jlong runner, jint side, jbyteArray name, jint type, jlongArray shape,
       jlongArray strides, jobject memory, jint alignment) {
    jsize rank = (*env)->GetArrayLength(env, shape);
    void *data = memory ? (*env)->GetDirectBufferAddress(env, memory) : NULL;
    if (address_of(data) % alignment != 0)
        throw_status(env, CLF_BAD_INPUT, "a tensor's buffer must start at a multiple of its element's size");
    int64_t *extents = borrow_longs(env, shape), *steps = borrow_longs(env, strides);
    clf_tensor *tensor = NULL;
    if (!is_throwing(env))
        check(env, clf_tensor_wrap(type, rank, extents, steps, data, &tensor));
    return_longs(env, shape, extents);
    return_longs(env, strides, steps);
    CHECK_WITH_TEXT(name, side == CLF_INPUT ? clf_runner_set_input(pointer(runner), text, tensor)
                                            : clf_runner_set_output(pointer(runner), text, tensor));
    clf_tensor_release(tensor);
}

NATIVE(void, runnerResetInput, JAVA, jlong runner, jbyteArray name) {
    CHECK_WITH_TEXT(name, clf_runner_reset_input(pointer(runner), text));
}

NATIVE(void, runnerUnbindOutput, JAVA, jlong runner, jbyteArray name) {
    CHECK_WITH_TEXT(name, clf_runner_set_output(pointer(runner), text, NULL));
}

NATIVE(void, runnerPrepare, JAVA, jlong runner, jobject progress) {
    check(env, clf_runner_prepare(pointer(runner), on_progress, &(Callback){env, progress}));
}

NATIVE(jbyteArray, runnerTune, JAVA, jlong runner, jdouble seconds, jobject progress) {
    const char *json = NULL;
    check(env, clf_runner_tune(pointer(runner), seconds, on_progress, &(Callback){env, progress}, &json));
    return to_java(env, json);
}

NATIVE(void, runnerRun, JAVA, jlong runner) {
    check(env, clf_runner_run(pointer(runner)));
}

NATIVE(void, runnerCancel, JAVA, jlong runner) {
    clf_runner_cancel(pointer(runner));
}

NATIVE(jlong, runnerOutput, JAVA, jlong runner, jbyteArray name) {
    const clf_tensor *tensor = NULL;
    CHECK_WITH_TEXT(name, clf_runner_output(pointer(runner), text, &tensor));
    return address_of(tensor);
}

NATIVE(jbyteArray, runnerReport, JAVA, jlong runner, jbyteArray kind) {
    const char *json = NULL;
    CHECK_WITH_TEXT(kind, clf_runner_report(pointer(runner), text, &json));
    return to_java(env, json);
}
