#include "runtime/exec/execution.h"

#include <string.h>

#include "base/integers.h"
#include "runtime/exec/tensor.h"

static cl_mem new_buffer(Execution *execution, cl_mem_flags flags, int64_t bytes) {
    cl_int error;
    cl_mem buffer = cl.CreateBuffer(execution->context->context, flags, (size_t)bytes, NULL, &error);
    check_cl(error, "allocate a buffer");
    return own_memory(execution->arena, buffer);
}

static void *map_buffer(Execution *execution, cl_mem buffer, cl_map_flags flags, int64_t bytes) {
    cl_int error;
    void *mapped =
        cl.EnqueueMapBuffer(execution->context->queue, buffer, CL_TRUE, flags, 0, (size_t)bytes, 0, NULL,
                            command_log_add(execution->commands, "map a buffer", NULL), &error);
    check_cl(error, "map a buffer");
    return mapped;
}

static void require_32_bits(const Execution *execution, const Memory *memory, const void *data) {
    for (int64_t i = 0; execution->executable->narrows_i64 && memory->dtype == I64 && i < memory->bytes / 8;
         i++) {
        int64_t value = element_integer(I64, data, i);
        if (value < INT32_MIN || value > INT32_MAX)
            fail(STATUS_UNSUPPORTED, "the device has no 64-bit integers, and the value %lld needs them",
                 (long long)value);
    }
}

/* ---- Setting up */

/* All that may fail between mapping a constant and unmapping it. */
static void fill_constant(Execution *execution, const Memory *memory, void *mapped, cl_event **unmapped) {
    command_log_wait(execution->commands);
    if (execution->context->device->facts.kind == TARGET_CPU)
        prefer_huge_pages(mapped, (size_t)memory->bytes);
    memory_fill(memory, mapped);
    require_32_bits(execution, memory, mapped);
    *unmapped = command_log_add(execution->commands, "upload the weights", NULL);
}

/* Weights are made straight in the driver's memory, so that there is never a second copy. */
static cl_mem upload_constant(Execution *execution, const Memory *memory, const Table *shared) {
    cl_mem buffer = shared ? table_get(shared, &memory->identity, sizeof memory->identity) : NULL;
    if (buffer) {
        check_cl(cl.RetainMemObject(buffer), "share a buffer");
        return own_memory(execution->arena, buffer);
    }
    buffer = new_buffer(execution, CL_MEM_READ_ONLY, memory->bytes);
    void *mapped = map_buffer(execution, buffer, CL_MAP_WRITE_INVALIDATE_REGION, memory->bytes);
    cl_event *unmapped = NULL;
    Status status;
    CATCH(status, fill_constant(execution, memory, mapped, &unmapped));
    cl_int error = cl.EnqueueUnmapMemObject(execution->context->queue, buffer, mapped, 0, NULL,
                                            status == STATUS_OK ? unmapped : NULL);
    fail_again(status);
    check_cl(error, "unmap a buffer");
    return buffer;
}

static void allocate(Execution *execution, const ExecutionRequest *request) {
    const Executable *executable = execution->executable;
    for (int i = 0; i < executable->memories.count; i++) {
        const Memory *memory = &executable->memories.items[i];
        if (memory->kind == MEMORY_CONSTANT)
            execution->own[i] = upload_constant(execution, memory, request->constants);
        else if (memory->kind == MEMORY_SCRATCH || memory->kind == MEMORY_FAULTS)
            execution->own[i] = new_buffer(execution, CL_MEM_READ_WRITE, memory->bytes);
        execution->bound[i] = execution->own[i];
    }
}

static cl_mem image_over(Execution *execution, cl_mem buffer, const Binding *binding) {
    cl_image_format format = {CL_RGBA, binding->dtype == F16 ? CL_HALF_FLOAT : CL_FLOAT};
    cl_image_desc description = {.image_type = CL_MEM_OBJECT_IMAGE1D_BUFFER,
                                 .image_width = (size_t)binding->texels};
    description.buffer = buffer;
    cl_int error;
    cl_mem image =
        cl.CreateImage(execution->context->context, CL_MEM_READ_ONLY, &format, &description, NULL, &error);
    check_cl(error, "make an image");
    return own_memory(execution->arena, image);
}

/* Sets the arguments whose memories are flagged. */
static void set_arguments(Execution *execution) {
    const Executable *executable = execution->executable;
    for (int i = 0; i < executable->launches.count; i++) {
        const Launch *launch = &executable->launches.items[i];
        for (int at = 0; at < launch->arguments.count && !launch->gemm; at++) {
            const Binding *binding = &launch->arguments.items[at];
            cl_mem memory = execution->bound[binding->memory];
            if (!execution->changed[binding->memory] || !memory)
                continue;
            memory = binding->texels ? image_over(execution, memory, binding) : memory;
            check_cl(
                cl.SetKernelArg(execution->kernels[i], (cl_uint)at, sizeof(cl_mem), (const void *)&memory),
                "set a kernel's argument");
        }
    }
    memset(execution->changed, 0, (size_t)executable->memories.count * sizeof(bool));
    execution->any_changed = false;
}

static void build_kernels(Execution *execution, const ExecutionRequest *request) {
    const Executable *executable = execution->executable;
    KernelSource *sources = NEW_N(execution->arena, KernelSource, executable->launches.count);
    KernelRequest kernels = {executable->prelude,   sources,         0,
                             executable->exact,     request->binary, request->progress,
                             request->progress_user};
    EACH(Launch, launch, executable->launches)
        if (!launch->gemm)
            sources[kernels.count++] = launch->kernel;
    cl_kernel *built =
        kernels.count ? programs_kernels(execution->context->programs, execution->arena, &kernels) : NULL;
    execution->kernels = NEW_N(execution->arena, cl_kernel, executable->launches.count);
    for (int i = 0; i < executable->launches.count && built; i++)
        execution->kernels[i] = executable->launches.items[i].gemm ? NULL : *built++;
}

static void prepare_library(Execution *execution) {
    int64_t bytes = -1;
    EACH(Launch, launch, execution->executable->launches) {
        if (launch->gemm && bytes < 0)
            clblast_hold(execution->arena);
        if (launch->gemm)
            bytes = max64(bytes, clblast_scratch_bytes(execution->context->queue, launch->gemm));
    }
    execution->library_scratch = bytes > 0 ? new_buffer(execution, CL_MEM_READ_WRITE, bytes) : NULL;
}

Execution *execution_create(Arena *arena, clf_context *context, const ExecutionRequest *request) {
    const Executable *executable = request->executable;
    int count = executable->memories.count;
    Execution *execution = NEW(arena, Execution);
    *execution = (Execution){arena,
                             context,
                             executable,
                             .own = NEW_N(arena, cl_mem, count),
                             .bound = NEW_N(arena, cl_mem, count),
                             .staging = NEW_N(arena, void *, count),
                             .changed = NEW_N(arena, bool, count),
                             .output_memory = NEW_N(arena, int, executable->outputs.count),
                             .faults = NEW_N(arena, int32_t, executable->faults.count),
                             .commands = command_log_create(arena),
                             .may_hold_faults = true};
    for (int i = 0; i < count; i++) {
        execution->changed[i] = true;
        if (executable->memories.items[i].kind == MEMORY_OUTPUT)
            execution->output_memory[executable->memories.items[i].port] = i;
    }
    build_kernels(execution, request);
    prepare_library(execution);
    allocate(execution, request);
    set_arguments(execution);
    check_cl(cl.Finish(context->queue), "upload the weights");
    command_log_wait(execution->commands);
    return execution;
}

void execution_share_constants(const Execution *execution, Table *constants) {
    for (int i = 0; i < execution->executable->memories.count; i++) {
        const Memory *memory = &execution->executable->memories.items[i];
        if (memory->kind == MEMORY_CONSTANT)
            table_put(constants, &memory->identity, sizeof memory->identity, execution->own[i]);
    }
}

int64_t execution_group_limit(const Execution *execution) {
    int64_t limit = 0;
    for (int i = 0; i < execution->executable->launches.count; i++) {
        size_t allowed = 0;
        if (!execution->kernels[i])
            continue;
        check_cl(cl.GetKernelWorkGroupInfo(execution->kernels[i], execution->context->device->id,
                                           CL_KERNEL_WORK_GROUP_SIZE, sizeof allowed, &allowed, NULL),
                 "ask for a kernel's work-group size");
        if (allowed && allowed < (size_t)execution->executable->launches.items[i].local_size)
            limit = limit ? min64(limit, (int64_t)allowed) : (int64_t)allowed;
    }
    return limit;
}

/* ---- Running */

typedef struct Mapping {
    cl_command_queue queue;
    cl_mem buffer;
    void *address;
} Mapping;

static void unmap(void *resource) {
    const Mapping *mapping = resource;
    cl.EnqueueUnmapMemObject(mapping->queue, mapping->buffer, mapping->address, 0, NULL, NULL);
    cl.Finish(mapping->queue);
}

/* A device with memory of its own copies faster to and from pages that its driver has pinned. */
static void *staging_for(Execution *execution, int memory) {
    enum { WORTH_PINNING = 64 * 1024 };
    int64_t bytes = execution->executable->memories.items[memory].bytes;
    if (execution->staging[memory])
        return execution->staging[memory];
    if (execution->context->device->shares_host_memory || bytes < WORTH_PINNING)
        return execution->staging[memory] = arena_alloc(execution->arena, (size_t)bytes, 1);
    Mapping *mapping = NEW(execution->arena, Mapping);
    mapping->queue = execution->context->queue;
    mapping->buffer = new_buffer(execution, CL_MEM_ALLOC_HOST_PTR, bytes);
    mapping->address = map_buffer(execution, mapping->buffer, CL_MAP_READ | CL_MAP_WRITE, bytes);
    arena_defer(execution->arena, unmap, mapping);
    return execution->staging[memory] = mapping->address;
}

static const clf_tensor *tensor_for(const Run *run, const Memory *memory) {
    if (memory->bytes == 0 || (memory->kind != MEMORY_INPUT && memory->kind != MEMORY_OUTPUT))
        return NULL;
    return memory->kind == MEMORY_INPUT ? &run->inputs[memory->port] : &run->outputs[memory->port];
}

static void bind(Execution *execution, int memory, cl_mem callers) {
    if (!callers && !execution->own[memory])
        execution->own[memory] =
            new_buffer(execution, CL_MEM_READ_WRITE, execution->executable->memories.items[memory].bytes);
    cl_mem wanted = callers ? callers : execution->own[memory];
    if (wanted != execution->bound[memory])
        execution->any_changed = execution->changed[memory] = true;
    execution->bound[memory] = wanted;
}

static void note_event(Timeline *timeline, Events *events, cl_event event) {
    check_cl(cl.RetainEvent(event), "keep an event");
    own_event(timeline->arena, event);
    PUSH(timeline->arena, *events, event);
}

static void upload_input(Execution *execution, const Run *run, int at, const clf_tensor *tensor) {
    const Memory *memory = &execution->executable->memories.items[at];
    void *dense = tensor->is_dense ? tensor->data : staging_for(execution, at);
    if (!tensor->is_dense)
        tensor_gather(tensor, dense);
    require_32_bits(execution, memory, dense);
    cl_event *event = command_log_add(execution->commands, "write an input", NULL);
    check_cl(cl.EnqueueWriteBuffer(run->queue, execution->own[at], CL_FALSE, 0, (size_t)memory->bytes, dense,
                                   0, NULL, event),
             "write an input");
    if (run->timeline)
        note_event(run->timeline, &run->timeline->uploads, *event);
}

static void clear_faults(Execution *execution, cl_command_queue queue, int memory) {
    size_t bytes = (size_t)execution->executable->memories.items[memory].bytes;
    memset(execution->faults, 0, bytes);
    check_cl(cl.EnqueueWriteBuffer(queue, execution->own[memory], CL_FALSE, 0, bytes, execution->faults, 0,
                                   NULL, command_log_add(execution->commands, "write a buffer", NULL)),
             "write a buffer");
}

/* Nothing that an earlier run left when it failed may count against this one. */
static void begin_run(Execution *execution, const Run *run) {
    command_log_clear(execution->commands);
    for (int at = 0; execution->may_hold_faults && at < execution->executable->memories.count; at++)
        if (execution->executable->memories.items[at].kind == MEMORY_FAULTS)
            clear_faults(execution, run->queue, at);
    execution->may_hold_faults = true;
    if (run->wait_count)
        check_cl(cl.EnqueueBarrierWithWaitList(run->queue, (cl_uint)run->wait_count, run->wait_for,
                                               command_log_add(execution->commands, "wait for events", NULL)),
                 "wait for events");
}

void execution_upload(Execution *execution, const Run *run) {
    begin_run(execution, run);
    for (int at = 0; at < execution->executable->memories.count; at++) {
        const Memory *memory = &execution->executable->memories.items[at];
        const clf_tensor *tensor = tensor_for(run, memory);
        if (tensor)
            bind(execution, at, tensor->buffer);
        if (tensor && !tensor->buffer && memory->kind == MEMORY_INPUT)
            upload_input(execution, run, at, tensor);
    }
    if (execution->any_changed)
        set_arguments(execution);
}

static cl_event launch_gemm(Execution *execution, const Run *run, const Launch *launch) {
    cl_mem operands[3];
    for (int i = 0; i < COUNT_OF(operands); i++)
        operands[i] = execution->bound[launch->arguments.items[i].memory];
    if (run->timeline) {
        cl_event *before = command_log_add(execution->commands, "mark the queue", NULL);
        check_cl(cl.EnqueueMarkerWithWaitList(run->queue, 0, NULL, before), "mark the queue");
        note_event(run->timeline, &run->timeline->before_library, *before);
    }
    cl_event *event = command_log_add(execution->commands, "run a product through CLBlast", NULL);
    clblast_gemm(run->queue, launch->gemm, operands, execution->library_scratch, event);
    return *event;
}

static cl_event launch_kernel(Execution *execution, const Run *run, const Launch *launch, cl_kernel kernel) {
    size_t global = (size_t)launch->global_size, local = (size_t)launch->local_size;
    cl_event *event = command_log_add(execution->commands, "run kernel", launch->kernel.name);
    check_cl(cl.EnqueueNDRangeKernel(run->queue, kernel, 1, NULL, &global, &local, 0, NULL, event),
             "launch a kernel");
    return *event;
}

void execution_launch(Execution *execution, const Run *run, int first, int count) {
    int64_t interval = execution->context->facts.flush_interval;
    for (int i = first; i < first + count; i++) {
        const Launch *launch = &execution->executable->launches.items[i];
        cl_event event = launch->gemm ? launch_gemm(execution, run, launch)
                                      : launch_kernel(execution, run, launch, execution->kernels[i]);
        if (run->timeline) {
            note_event(run->timeline, &run->timeline->launches, event);
            while (run->timeline->before_library.count < run->timeline->launches.count)
                PUSH(run->timeline->arena, run->timeline->before_library, NULL);
        }
        if (interval && (i + 1) % interval == 0) /* Lets a phone's display have its turn. */
            check_cl(cl.Flush(run->queue), "flush the queue");
    }
}

void execution_download(Execution *execution, const Run *run) {
    for (int at = 0; at < execution->executable->memories.count; at++) {
        const Memory *memory = &execution->executable->memories.items[at];
        const clf_tensor *tensor = memory->kind == MEMORY_OUTPUT ? tensor_for(run, memory) : NULL;
        void *dense = memory->kind == MEMORY_FAULTS ? execution->faults : NULL;
        if (tensor && !tensor->buffer)
            dense = tensor->data && tensor->is_dense ? tensor->data : staging_for(execution, at);
        if (!dense)
            continue;
        cl_event *event = command_log_add(execution->commands, "read an output", NULL);
        check_cl(cl.EnqueueReadBuffer(run->queue, execution->own[at], CL_FALSE, 0, (size_t)memory->bytes,
                                      dense, 0, NULL, event),
                 "read an output");
        if (run->timeline)
            note_event(run->timeline, &run->timeline->downloads, *event);
    }
}

void execution_read(Execution *execution, const Run *run, cl_mem buffer, void *data, size_t bytes) {
    check_cl(cl.EnqueueReadBuffer(run->queue, buffer, CL_TRUE, 0, bytes, data, 0, NULL,
                                  command_log_add(execution->commands, "read a buffer", NULL)),
             "read a buffer");
    command_log_wait(execution->commands);
}

void execution_collect(Execution *execution, const Run *run) {
    command_log_wait(execution->commands);
    if (!execution->has_run)
        programs_after_first_run(execution->context->programs);
    execution->has_run = true;
    for (int i = 0; i < execution->executable->faults.count; i++)
        if (execution->faults[i])
            fail(STATUS_BAD_INPUT, "%s", execution->executable->faults.items[i]);
    execution->may_hold_faults = false;
    for (int at = 0; at < execution->executable->memories.count; at++) {
        const Memory *memory = &execution->executable->memories.items[at];
        const clf_tensor *tensor = tensor_for(run, memory);
        if (memory->kind == MEMORY_OUTPUT && tensor && tensor->data && !tensor->is_dense)
            tensor_scatter(tensor, execution->staging[at]);
    }
}

static void enqueue_all(Execution *execution, const Run *run) {
    execution_upload(execution, run);
    execution_launch(execution, run, 0, execution->executable->launches.count);
    execution_download(execution, run);
}

void execution_enqueue(Execution *execution, const Run *run) {
    Status status;
    CATCH(status, enqueue_all(execution, run));
    if (status != STATUS_OK)
        finish_flushed(run->queue); /* What was enqueued still points at the caller's memory. */
    fail_again(status);
}

static cl_ulong timestamp(cl_event event, cl_profiling_info moment) {
    cl_ulong ticks = 0;
    check_cl(cl.GetEventProfilingInfo(event, moment, sizeof ticks, &ticks, NULL), "time a command");
    return ticks;
}

/* A driver that is known to count longer ticks may have been mended since. So that unit is used only if the
 * run's launches then fit in the time that passed on the host. */
static double tick_nanoseconds(const Quirks *quirks, const Events *launches, double host_seconds) {
    if (quirks->tick_nanoseconds == 0 || launches->count == 0)
        return 1;
    double ticks = (double)timestamp(launches->items[launches->count - 1], CL_PROFILING_COMMAND_END) -
                   (double)timestamp(launches->items[0], CL_PROFILING_COMMAND_QUEUED);
    const double slack = 1.5; /* The two clocks need not agree exactly. */
    return ticks * quirks->tick_nanoseconds <= slack * host_seconds * 1e9 ? quirks->tick_nanoseconds : 1;
}

void execution_run(Execution *execution, const Run *run) {
    double start = run->timeline ? clock_seconds() : 0;
    execution_enqueue(execution, run);
    check_cl((execution->context->facts.flush_interval ? finish_flushed : cl.Finish)(run->queue),
             "finish a run");
    double seconds = run->timeline ? clock_seconds() - start : 0;
    execution_collect(execution, run);
    if (run->timeline)
        run->timeline->tick_nanoseconds =
            tick_nanoseconds(execution->context->device->quirks, &run->timeline->launches, seconds);
}

void execution_forget(Execution *execution, cl_mem buffer) {
    for (int at = 0; at < execution->executable->memories.count; at++)
        if (execution->bound[at] == buffer)
            execution->bound[at] = NULL;
}

clf_tensor execution_output(Execution *execution, int port) {
    const Tensor *output = &execution->executable->outputs.items[port];
    return dense_tensor(output->dtype, &output->shape,
                        staging_for(execution, execution->output_memory[port]));
}

static uint64_t nanoseconds(const Timeline *timeline, cl_ulong ticks) {
    /* A double would round nanoseconds that are counted from 1970. */
    return timeline->tick_nanoseconds > 1 ? (uint64_t)((double)ticks * timeline->tick_nanoseconds) : ticks;
}

Span event_span(const Timeline *timeline, cl_event event) {
    uint64_t start = nanoseconds(timeline, timestamp(event, CL_PROFILING_COMMAND_START));
    uint64_t end = nanoseconds(timeline, timestamp(event, CL_PROFILING_COMMAND_END));
    return (Span){start, end > start ? end : start};
}

Span launch_span(const Timeline *timeline, int launch) {
    Span span = event_span(timeline, timeline->launches.items[launch]);
    cl_event marker = timeline->before_library.items[launch];
    uint64_t before = marker ? event_span(timeline, marker).end : 0;
    return before && before < span.start ? (Span){before, span.end} : span;
}
