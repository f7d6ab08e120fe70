/* Running samples on a device whose every buffer is watched. */
#define _GNU_SOURCE /* NOLINT: for pthread_setattr_default_np. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/shared.h"
#include "base/text.h"
#include "runtime/device/target.h"
#include "runtime/exec/tensor.h"
#include "runtime/runner/model.h"
#include "tests/support/differential.h"

enum {
    GUARD_BYTES = 4096,                   /* A multiple of any device's alignment. */
    POISON = 0xFF,                        /* All ones are NaN as a half and as a float. */
    STACK_BYTES = 512 * 1024,             /* What macOS gives a thread. */
    STACK_GUARD_BYTES = 16 * 1024 * 1024, /* So wide that no kernel's frame reaches past it. */
};

typedef struct Guarded {
    cl_mem whole, inner;
    cl_buffer_region region;
} Guarded;

static Arena lasting;
static clf_context *context;
static Driver unwatched;
static ARRAY(Guarded) guarded; /* Each until its inner buffer is released. */

static bool wants_images; /* PoCL makes none over a sub-buffer, so there is only the zone behind. */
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
    if (flags &
        CL_MEM_USE_HOST_PTR) /* The host's memory has no guard zones. Outputs are read into it anyway. */
        return create_buffer(owner, flags & ~(cl_mem_flags)CL_MEM_USE_HOST_PTR, size, NULL, error);
    if (host || !size || flags & CL_MEM_ALLOC_HOST_PTR)
        return unwatched.CreateBuffer(owner, flags, size, host, error);
    if (is_oclgrind) /* It sees stray reads too, but only beyond a whole buffer. */
        return poisoned_buffer(owner, flags, size, error);
    cl_buffer_region region = {wants_images ? 0 : GUARD_BYTES, size};
    cl_mem whole = poisoned_buffer(owner, CL_MEM_READ_WRITE, region.origin + size + GUARD_BYTES, error);
    cl_mem inner = whole && region.origin
                       ? unwatched.CreateSubBuffer(whole, flags, CL_BUFFER_CREATE_TYPE_REGION, &region, error)
                       : whole;
    if (inner)
        PUSH(&lasting, guarded, (Guarded){whole, inner, region});
    return inner;
}

/* A sub-buffer cannot have sub-buffers, so the part is taken from the whole. */
static cl_mem CL_API_CALL create_part(cl_mem buffer, cl_mem_flags flags, cl_buffer_create_type type,
                                      const void *wanted, cl_int *error) {
    cl_buffer_region region = *(const cl_buffer_region *)wanted;
    EACH(Guarded, each, guarded) {
        if (each->inner == buffer) {
            region.origin += each->region.origin;
            return unwatched.CreateSubBuffer(each->whole, flags, type, &region, error);
        }
    }
    return unwatched.CreateSubBuffer(buffer, flags, type, &region, error);
}

/* Gives the buffer that holds this one, and moves `origin` to the same place in it. */
static cl_mem whole_of(cl_mem buffer, size_t origin[3]) {
    EACH(Guarded, each, guarded) {
        if (each->inner == buffer) {
            origin[0] += each->region.origin;
            return each->whole;
        }
    }
    return buffer;
}

/* PoCL 3.1 crashes if it is given a sub-buffer here. */
static cl_int CL_API_CALL copy_rectangle(cl_command_queue queue, cl_mem from, cl_mem to,
                                         const size_t *from_origin, const size_t *to_origin,
                                         const size_t *region, size_t from_row, size_t from_slice,
                                         size_t to_row, size_t to_slice, cl_uint wait_count,
                                         const cl_event *wait_for, cl_event *event) {
    size_t from_start[3], to_start[3];
    memcpy(from_start, from_origin, sizeof from_start);
    memcpy(to_start, to_origin, sizeof to_start);
    from = whole_of(from, from_start);
    to = whole_of(to, to_start);
    return unwatched.EnqueueCopyBufferRect(queue, from, to, from_start, to_start, region, from_row,
                                           from_slice, to_row, to_slice, wait_count, wait_for, event);
}

static cl_int CL_API_CALL release_buffer(cl_mem buffer) {
    cl_int error = unwatched.ReleaseMemObject(buffer);
    EACH(Guarded, each, guarded) {
        if (each->inner != buffer)
            continue;
        if (each->whole != buffer)
            unwatched.ReleaseMemObject(each->whole);
        *each = guarded.items[--guarded.count];
        break;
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
                 (long long)(offset + at) - (long long)buffer->region.origin, buffer->region.size);
}

void check_for_damage(Arena *arena) {
    EACH(Guarded, buffer, guarded) {
        if (buffer->region.origin)
            check_zone(buffer, 0);
        check_zone(buffer, buffer->region.origin + buffer->region.size);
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

/* A CPU driver runs kernels on threads that it starts with the default attributes. */
void use_small_stacks(void) {
    REQUIRE(!context);
#ifdef __GLIBC__
    pthread_attr_t attributes;
    REQUIRE(pthread_attr_init(&attributes) == 0);
    REQUIRE(pthread_attr_setstacksize(&attributes, STACK_BYTES) == 0);
    REQUIRE(pthread_attr_setguardsize(&attributes, STACK_GUARD_BYTES) == 0);
    REQUIRE(pthread_setattr_default_np(&attributes) == 0);
    pthread_attr_destroy(&attributes);
#endif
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
    cl.CreateSubBuffer = create_part;
    cl.EnqueueCopyBufferRect = copy_rectangle;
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
    Job job = sample_job(arena, sample, setting, &watched_context()->facts);
    clf_model *model = shared_create(sizeof *model, borrow_model, sample->model);
    clf_runner *runner;
    clf_status status = clf_runner_create(context, model, NULL, &runner);
    clf_model_release(model);
    fail_again((Status)status);
    arena_defer(arena, release_runner, runner);
    runner->job.options = job.options;
    runner->job.dimensions = job.dimensions;
    wants_images = job.options.device.prefers_images;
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

static void run_expecting(Arena *arena, const Sample *sample, clf_runner *runner, const char *message) {
    Status status;
    CATCH(status, sample_run(arena, sample, runner));
    if (status == STATUS_OK)
        fail(STATUS_DEVICE_FAILED, "the run should have failed");
    if (!strstr(last_error(), message))
        fail_again(status);
}

/* An index out of range is found only by evaluating, and a kernel need not reach it. So only an error from
 * lowering must be repeated by the runner. */
static void check_if_valid(Arena *arena, const Sample *sample, clf_runner *runner) {
    const Model *model = sample->model;
    const Tensor **expected = NEW(arena, const Tensor *);
    Status lowered, evaluated, run;
    CATCH(lowered, lower_model(arena, &(LowerRequest){model, sample->inputs, model->outputs.items,
                                                      model->outputs.count}));
    CATCH(evaluated, *expected = sample_reference(arena, sample));
    if (evaluated == STATUS_OK) {
        sample_compare(sample, "against the reference", sample_run(arena, sample, runner), *expected);
        return;
    }
    CATCH(run, sample_run(arena, sample, runner));
    if (run == STATUS_OK && lowered != STATUS_OK)
        fail(STATUS_DEVICE_FAILED, "the run should have failed");
    if (run != STATUS_BAD_INPUT && run != evaluated)
        fail_again(run);
}

void sample_check_where_valid(Arena *arena, const Sample *sample, const Setting *setting) {
    clf_runner *runner = sample_runner(arena, sample, setting);
    for (int turn = 0; turn < sample->extent_count; turn++) {
        Sample sized = *sample;
        sized.inputs = sample_inputs_in_turn(arena, sample, turn);
        Status status;
        CATCH(status, check_if_valid(arena, &sized, runner));
        if (status != STATUS_OK)
            fail(status, "%s %s, at %s: %s", setting->target, setting->level,
                 json_text(arena, sample->extents[turn]), last_error());
    }
}

/* For one of a sample's extents. Each is NULL until a level has run. */
typedef struct Answers {
    const Tensor *reference, *first_level;
} Answers;

static void check_level(Arena *arena, Sample sample, const Setting *setting, Answers *answers) {
    Json fails = json_find(sample.metadata, "fails");
    clf_runner *runner = sample_runner(arena, &sample, setting);
    if (fails.item)
        run_expecting(arena, &sample, runner, json_string(fails));
    for (int i = 0; i < sample.extent_count && !fails.item; i++) {
        sample.inputs = sample_inputs_in_turn(arena, &sample, i);
        const Tensor *outputs = sample_run(arena, &sample, runner);
        if (!answers[i].reference)
            answers[i] = (Answers){sample_reference(arena, &sample), outputs};
        sample_compare(&sample, "against the reference", outputs, answers[i].reference);
        sample_compare(&sample, "against the first level", outputs, answers[i].first_level);
    }
}

/* Describes the launches at each of the sample's extents. A kernel's name stands for its source. */
static void describe_launches(Arena *arena, const Sample *sample, const Setting *setting, Text *text) {
    Job job = sample_job(arena, sample, setting, &watched_context()->facts);
    for (int i = 0; i < sample->extent_count; i++) {
        const Tensor *inputs = sample_inputs_in_turn(arena, sample, i);
        const Executable *executable = job_plan(arena, &job, inputs)->executable;
        const int64_t *sizes = executable_sizes(arena, executable, inputs);
        EACH(const Launch, launch, executable->launches) {
            text_format(text, "%s %lld", launch->kernel.name, (long long)sizes[launch->global_size]);
            EACH(const Binding, binding, launch->arguments)
                text_format(text, " %d:%lld", binding->memory,
                            (long long)sizes[executable->memories.items[binding->memory].bytes]);
            text_add(text, "\n");
        }
    }
}

/* Whether an earlier level has the same launches. A model that is no single plan never has. */
static bool repeats_a_level(Arena *arena, const Sample *sample, const Setting *setting, Table *seen) {
    Text *text = NEW(arena, Text);
    text->arena = arena;
    Status status;
    CATCH(status, describe_launches(arena, sample, setting, text));
    if (status != STATUS_OK)
        return false;
    bool repeats = table_get_name(seen, text_string(text));
    table_put_name(seen, text_string(text), text);
    return repeats;
}

void sample_check(Arena *arena, const Sample *sample, Setting setting, const char *const *levels, int count) {
    Answers *answers = NEW_N(arena, Answers, sample->extent_count);
    Table seen = {.arena = arena};
    for (int i = 0; i < count; i++) {
        Status status;
        setting.level = levels[i];
        if (count > 1 && repeats_a_level(arena, sample, &setting, &seen))
            continue;
        CATCH(status, check_level(arena, *sample, &setting, answers));
        if (status != STATUS_OK)
            fail(status, "%s, %s %s: %s", sample->model->name, setting.target ? setting.target : "device",
                 levels[i], last_error());
    }
}
