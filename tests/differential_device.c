/* Running samples on a device whose every buffer is watched. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/target.h"
#include "tests/differential.h"

enum {
    GUARD_BYTES = 4096, /* A multiple of any device's alignment. */
    POISON = 0xFF,      /* All ones are NaN as a half and as a float. */
};

typedef struct Guarded {
    cl_mem whole, inner;
    size_t size; /* Of the inner one. */
} Guarded;

static Arena lasting;
static clf_context *context;
static Driver unwatched;
static ARRAY(Guarded) guarded; /* Each until its inner buffer is released. */

static bool is_oclgrind;
static char log_path[] = "/tmp/clfuse-oclgrind-XXXXXX";
static size_t log_seen;

/* ---- Buffers */

static cl_mem poisoned_buffer(cl_context owner, cl_mem_flags flags, size_t size, cl_int *error) {
    void *poison = malloc(size);
    if (poison)
        memset(poison, POISON, size);
    cl_mem buffer = unwatched.CreateBuffer(owner, flags | CL_MEM_COPY_HOST_PTR, size, poison, error);
    free(poison);
    return buffer;
}

static cl_mem CL_API_CALL create_buffer(cl_context owner, cl_mem_flags flags, size_t size, void *host,
                                        cl_int *error) {
    if (host || !size || flags & CL_MEM_ALLOC_HOST_PTR)
        return unwatched.CreateBuffer(owner, flags, size, host, error);
    if (is_oclgrind) /* It sees stray reads too, but only beyond a whole buffer. */
        return poisoned_buffer(owner, flags, size, error);
    cl_mem whole = poisoned_buffer(owner, CL_MEM_READ_WRITE, size + 2 * GUARD_BYTES, error);
    cl_buffer_region region = {GUARD_BYTES, size};
    cl_mem inner =
        whole ? cl.CreateSubBuffer(whole, flags, CL_BUFFER_CREATE_TYPE_REGION, &region, error) : NULL;
    if (inner)
        PUSH(&lasting, guarded, (Guarded){whole, inner, size});
    return inner;
}

static cl_int CL_API_CALL release_buffer(cl_mem buffer) {
    cl_int error = unwatched.ReleaseMemObject(buffer);
    EACH(Guarded, each, guarded) {
        if (each->inner == buffer) {
            unwatched.ReleaseMemObject(each->whole);
            *each = guarded.items[--guarded.count];
            break;
        }
    }
    return error;
}

static void check_zone(const Guarded *buffer, size_t offset) {
    unsigned char zone[GUARD_BYTES];
    check_cl(cl.EnqueueReadBuffer(context->queue, buffer->whole, CL_TRUE, offset, sizeof zone, zone, 0, NULL,
                                  NULL),
             "read a guard zone");
    for (size_t at = 0; at < sizeof zone; at++)
        if (zone[at] != POISON)
            fail(STATUS_DEVICE_FAILED, "a kernel wrote byte %lld of a buffer of %zu",
                 (long long)(offset + at) - GUARD_BYTES, buffer->size);
}

static void check_for_damage(Arena *arena) {
    EACH(Guarded, buffer, guarded) {
        check_zone(buffer, 0);
        check_zone(buffer, GUARD_BYTES + buffer->size);
    }
    Bytes log = is_oclgrind ? file_map(arena, log_path) : (Bytes){0};
    size_t seen = log_seen;
    log_seen = log.size;
    if (log.size > seen)
        fail(STATUS_DEVICE_FAILED, "Oclgrind: %.*s", (int)(log.size - seen), (const char *)log.data + seen);
}

/* ---- The context */

static void set_number(const char *name, int64_t value) {
    setenv(name, arena_format(&lasting, "%lld", (long long)value), true);
}

static void remove_log(void) {
    file_remove(log_path);
}

static void set_up_oclgrind(const char *target) {
    int log = mkstemp(log_path);
    REQUIRE(log >= 0);
    close(log);
    atexit(remove_log);
    setenv("OCLGRIND_LOG", log_path, true);
    /* Inlining turns restrict into an intrinsic that Oclgrind 21.10 does not know. */
    setenv("OCLGRIND_BUILD_OPTIONS", "-Drestrict=", false);
    set_number("OCLGRIND_MAX_ERRORS", 1000000);
    set_number("OCLGRIND_DATA_RACES", 1);
    set_number("OCLGRIND_CHECK_API", 1);
    set_number("OCLGRIND_NUM_THREADS", 1);
    if (target) {
        DeviceFacts facts = target_facts(&lasting, target, NULL);
        set_number("OCLGRIND_LOCAL_MEM_SIZE", facts.local_bytes);
        set_number("OCLGRIND_MAX_WGSIZE", facts.work_group_size);
    }
}

clf_context *watched_context(void) {
    if (context)
        return context;
    const char *library = getenv("CLFUSE_OPENCL_LIBRARY");
    is_oclgrind = library && strstr(library, "oclgrind");
    if (is_oclgrind)
        set_up_oclgrind(getenv("CLF_TARGET"));
    clf_options options = {.values = {.device = getenv("CLF_DEVICE")}};
    fail_again((Status)clf_context_create(&options, &context));
    unwatched = cl;
    cl.CreateBuffer = create_buffer;
    cl.ReleaseMemObject = release_buffer;
    return context;
}

/* ---- Running */

static void borrow_model(void *handle, const void *model) {
    ((clf_model *)handle)->model = model;
}

static void release_runner(void *runner) {
    clf_runner_release(runner);
}

clf_runner *sample_runner(Arena *arena, const Sample *sample, const Setting *setting) {
    PlanOptions options = sample_job(arena, sample, setting, &watched_context()->facts).options;
    clf_model *model = shared_create(sizeof *model, borrow_model, sample->model);
    clf_runner *runner;
    clf_status status = clf_runner_create(context, model, NULL, &runner);
    clf_model_release(model);
    fail_again((Status)status);
    arena_defer(arena, release_runner, runner);
    runner->job.options = options;
    return runner;
}

const Tensor *sample_run(Arena *arena, const Sample *sample, clf_runner *runner) {
    const Model *model = sample->model;
    for (int i = 0; i < model->inputs.count; i++) {
        const Tensor *input = &sample->inputs[i];
        clf_tensor tensor = dense_tensor(input->dtype, &input->shape, (void *)input->data);
        const char *name = model->values.items[model->inputs.items[i]].name;
        fail_again((Status)clf_runner_set_input(runner, name, &tensor));
    }
    Status status = (Status)clf_runner_run(runner);
    const char *message = arena_string(arena, last_error());
    check_for_damage(arena);
    if (status != STATUS_OK)
        fail(status, "%s", message);
    Tensor *outputs = NEW_N(arena, Tensor, model->outputs.count);
    for (int i = 0; i < model->outputs.count; i++) {
        const clf_tensor *output;
        fail_again(
            (Status)clf_runner_output(runner, model->values.items[model->outputs.items[i]].name, &output));
        outputs[i] = (Tensor){output->dtype, output->shape};
        outputs[i].data = arena_copy(arena, output->data, tensor_bytes(&outputs[i]));
    }
    return outputs;
}

static void run_once(Arena *arena, const Sample *sample, const Setting *setting, const Tensor **outputs) {
    *outputs = sample_run(arena, sample, sample_runner(arena, sample, setting));
}

void sample_check(Arena *arena, const Sample *sample, Setting setting, const char *const *levels, int count) {
    Json fails = json_find(sample->metadata, "fails");
    const Tensor *expected = fails.item ? NULL : sample_reference(arena, sample);
    const Tensor **outputs = NEW_N(arena, const Tensor *, count);
    for (int i = 0; i < count; i++) {
        setting.level = levels[i];
        const char *label = arena_format(arena, "%s, %s %s", sample->model->name,
                                         setting.target ? setting.target : "device", levels[i]);
        Status status;
        CATCH(status, run_once(arena, sample, &setting, &outputs[i]));
        if (status != STATUS_OK && !(fails.item && strstr(last_error(), json_string(fails))))
            fail(status, "%s: %s", label, last_error());
        if (status != STATUS_OK)
            continue;
        if (fails.item)
            fail(STATUS_DEVICE_FAILED, "%s: the run should have failed", label);
        sample_compare(sample, label, outputs[i], expected);
        sample_compare(sample, arena_format(arena, "%s against %s", label, levels[0]), outputs[i],
                       outputs[0]);
    }
}
