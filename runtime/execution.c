#include "runtime/execution.h"

#include <string.h>

#include "base/integers.h"

static cl_mem new_buffer(Execution *execution, cl_mem_flags flags, int64_t bytes) {
    cl_int error;
    cl_mem buffer = cl.CreateBuffer(execution->context->context, flags, (size_t)bytes, NULL, &error);
    check_cl(error, "allocate a buffer");
    return own_memory(execution->arena, buffer);
}

static void *map_buffer(Execution *execution, cl_mem buffer, cl_map_flags flags, int64_t bytes) {
    cl_int error;
    void *mapped = cl.EnqueueMapBuffer(execution->context->queue, buffer, CL_TRUE, flags, 0, (size_t)bytes, 0,
                                       NULL, NULL, &error);
    check_cl(error, "map a buffer");
    return mapped;
}

static void require_32_bits(const Execution *execution, const Memory *memory, const void *data) {
    for (int64_t i = 0; execution->script->narrows_i64 && memory->dtype == I64 && i < memory->bytes / 8;
         i++) {
        int64_t value = element_integer(I64, data, i);
        if (value < INT32_MIN || value > INT32_MAX)
            fail(STATUS_UNSUPPORTED, "the device has no 64-bit integers, and the value %lld needs them",
                 (long long)value);
    }
}

/* ---- Setting up */

static void fill_constant(const Execution *execution, const Memory *memory, void *mapped) {
    if (execution->context->device->facts.family == FAMILY_CPU)
        prefer_huge_pages(mapped, (size_t)memory->bytes);
    memory_fill(memory, mapped);
    require_32_bits(execution, memory, mapped);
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
    Status status;
    CATCH(status, fill_constant(execution, memory, mapped));
    cl_int error = cl.EnqueueUnmapMemObject(execution->context->queue, buffer, mapped, 0, NULL, NULL);
    fail_again(status);
    check_cl(error, "unmap a buffer");
    return buffer;
}

static void clear_faults(Execution *execution, cl_command_queue queue, int memory) {
    size_t bytes = (size_t)execution->script->memories.items[memory].bytes;
    memset(execution->faults, 0, bytes);
    check_cl(cl.EnqueueWriteBuffer(queue, execution->own[memory], CL_TRUE, 0, bytes, execution->faults, 0,
                                   NULL, NULL),
             "write a buffer");
}

static void allocate(Execution *execution, const ExecutionRequest *request) {
    const Script *script = execution->script;
    for (int i = 0; i < script->memories.count; i++) {
        const Memory *memory = &script->memories.items[i];
        if (memory->kind == MEMORY_CONSTANT)
            execution->own[i] = upload_constant(execution, memory, request->constants);
        else if (memory->kind == MEMORY_SCRATCH || memory->kind == MEMORY_FAULTS)
            execution->own[i] = new_buffer(execution, CL_MEM_READ_WRITE, memory->bytes);
        if (memory->kind == MEMORY_FAULTS)
            clear_faults(execution, execution->context->queue, i);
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
    const Script *script = execution->script;
    for (int i = 0; i < script->launches.count; i++) {
        const Launch *launch = &script->launches.items[i];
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
    memset(execution->changed, 0, (size_t)script->memories.count * sizeof(bool));
    execution->any_changed = false;
}

static void build_kernels(Execution *execution, const ExecutionRequest *request) {
    const Script *script = execution->script;
    KernelSource *sources = NEW_N(execution->arena, KernelSource, script->launches.count);
    KernelRequest kernels = {script->prelude,       sources,         0,
                             script->exact,         request->binary, request->progress,
                             request->progress_user};
    EACH(Launch, launch, script->launches)
        if (!launch->gemm)
            sources[kernels.count++] = launch->kernel;
    cl_kernel *built =
        kernels.count ? programs_kernels(execution->context->programs, execution->arena, &kernels) : NULL;
    execution->kernels = NEW_N(execution->arena, cl_kernel, script->launches.count);
    for (int i = 0; i < script->launches.count && built; i++)
        execution->kernels[i] = script->launches.items[i].gemm ? NULL : *built++;
}

static void prepare_library(Execution *execution) {
    int64_t bytes = -1;
    EACH(Launch, launch, execution->script->launches) {
        if (launch->gemm && bytes < 0)
            clblast_hold(execution->arena);
        if (launch->gemm)
            bytes = max64(bytes, clblast_scratch_bytes(execution->context->queue, launch->gemm));
    }
    execution->library_scratch = bytes > 0 ? new_buffer(execution, CL_MEM_READ_WRITE, bytes) : NULL;
}

Execution *execution_create(Arena *arena, clf_context *context, const ExecutionRequest *request) {
    const Script *script = request->script;
    int count = script->memories.count;
    Execution *execution = NEW(arena, Execution);
    *execution = (Execution){arena,
                             context,
                             script,
                             .own = NEW_N(arena, cl_mem, count),
                             .bound = NEW_N(arena, cl_mem, count),
                             .staging = NEW_N(arena, void *, count),
                             .changed = NEW_N(arena, bool, count),
                             .output_memory = NEW_N(arena, int, script->outputs.count),
                             .faults = NEW_N(arena, int32_t, script->faults.count)};
    for (int i = 0; i < count; i++) {
        execution->changed[i] = true;
        if (script->memories.items[i].kind == MEMORY_OUTPUT)
            execution->output_memory[script->memories.items[i].port] = i;
    }
    build_kernels(execution, request);
    prepare_library(execution);
    allocate(execution, request);
    set_arguments(execution);
    check_cl(cl.Finish(context->queue), "upload the weights");
    return execution;
}

void execution_share_constants(const Execution *execution, Table *constants) {
    for (int i = 0; i < execution->script->memories.count; i++) {
        const Memory *memory = &execution->script->memories.items[i];
        if (memory->kind == MEMORY_CONSTANT)
            table_put(constants, &memory->identity, sizeof memory->identity, execution->own[i]);
    }
}

int64_t execution_group_limit(const Execution *execution) {
    int64_t limit = 0;
    for (int i = 0; i < execution->script->launches.count; i++) {
        size_t allowed = 0;
        if (!execution->kernels[i])
            continue;
        check_cl(cl.GetKernelWorkGroupInfo(execution->kernels[i], execution->context->device->id,
                                           CL_KERNEL_WORK_GROUP_SIZE, sizeof allowed, &allowed, NULL),
                 "ask for a kernel's work-group size");
        if (allowed && allowed < (size_t)execution->script->launches.items[i].local_size)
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
    int64_t bytes = execution->script->memories.items[memory].bytes;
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
            new_buffer(execution, CL_MEM_READ_WRITE, execution->script->memories.items[memory].bytes);
    cl_mem wanted = callers ? callers : execution->own[memory];
    if (wanted != execution->bound[memory])
        execution->any_changed = execution->changed[memory] = true;
    execution->bound[memory] = wanted;
}

static void note_event(Timeline *timeline, Events *events, cl_event event) {
    own_event(timeline->arena, event);
    PUSH(timeline->arena, *events, event);
}

static void upload_input(Execution *execution, const Run *run, int at, const clf_tensor *tensor) {
    const Memory *memory = &execution->script->memories.items[at];
    void *dense = tensor->is_dense ? tensor->data : staging_for(execution, at);
    if (!tensor->is_dense)
        tensor_gather(tensor, dense);
    require_32_bits(execution, memory, dense);
    cl_event event;
    check_cl(cl.EnqueueWriteBuffer(run->queue, execution->own[at], CL_FALSE, 0, (size_t)memory->bytes, dense,
                                   0, NULL, run->timeline ? &event : NULL),
             "write an input");
    if (run->timeline)
        note_event(run->timeline, &run->timeline->uploads, event);
}

void execution_upload(Execution *execution, const Run *run) {
    for (int at = 0; at < execution->script->memories.count; at++) {
        const Memory *memory = &execution->script->memories.items[at];
        const clf_tensor *tensor = tensor_for(run, memory);
        if (tensor)
            bind(execution, at, tensor->buffer);
        if (tensor && !tensor->buffer && memory->kind == MEMORY_INPUT)
            upload_input(execution, run, at, tensor);
    }
    if (execution->any_changed)
        set_arguments(execution);
}

static void launch_gemm(Execution *execution, const Run *run, const Launch *launch, cl_event *event) {
    cl_mem operands[3];
    for (int i = 0; i < COUNT_OF(operands); i++)
        operands[i] = execution->bound[launch->arguments.items[i].memory];
    if (run->timeline) {
        cl_event before;
        check_cl(cl.EnqueueMarkerWithWaitList(run->queue, 0, NULL, &before), "mark the queue");
        note_event(run->timeline, &run->timeline->before_library, before);
    }
    clblast_gemm(run->queue, launch->gemm, operands, execution->library_scratch, event);
}

void execution_launch(Execution *execution, const Run *run, int first, int count) {
    int64_t interval = execution->context->facts.flush_interval;
    for (int i = first; i < first + count; i++) {
        const Launch *launch = &execution->script->launches.items[i];
        size_t global = (size_t)launch->global_size, local = (size_t)launch->local_size;
        cl_event event = NULL, *wanted = run->timeline ? &event : NULL;
        if (launch->gemm)
            launch_gemm(execution, run, launch, wanted);
        else
            check_cl(cl.EnqueueNDRangeKernel(run->queue, execution->kernels[i], 1, NULL, &global, &local, 0,
                                             NULL, wanted),
                     "launch a kernel");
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
    for (int at = 0; at < execution->script->memories.count; at++) {
        const Memory *memory = &execution->script->memories.items[at];
        const clf_tensor *tensor = memory->kind == MEMORY_OUTPUT ? tensor_for(run, memory) : NULL;
        void *dense = memory->kind == MEMORY_FAULTS ? execution->faults : NULL;
        if (tensor && !tensor->buffer)
            dense = tensor->data && tensor->is_dense ? tensor->data : staging_for(execution, at);
        if (!dense)
            continue;
        cl_event event;
        check_cl(cl.EnqueueReadBuffer(run->queue, execution->own[at], CL_FALSE, 0, (size_t)memory->bytes,
                                      dense, 0, NULL, run->timeline ? &event : NULL),
                 "read an output");
        if (run->timeline)
            note_event(run->timeline, &run->timeline->downloads, event);
    }
}

static void report_faults(Execution *execution, const Run *run, int memory) {
    for (int i = 0; i < execution->script->faults.count; i++) {
        if (execution->faults[i]) {
            clear_faults(execution, run->queue, memory);
            fail(STATUS_BAD_INPUT, "%s", execution->script->faults.items[i]);
        }
    }
}

void execution_collect(Execution *execution, const Run *run) {
    if (!execution->has_run)
        programs_after_first_run(execution->context->programs);
    execution->has_run = true;
    for (int at = 0; at < execution->script->memories.count; at++) {
        const Memory *memory = &execution->script->memories.items[at];
        const clf_tensor *tensor = tensor_for(run, memory);
        if (memory->kind == MEMORY_FAULTS)
            report_faults(execution, run, at);
        else if (memory->kind == MEMORY_OUTPUT && tensor && tensor->data && !tensor->is_dense)
            tensor_scatter(tensor, execution->staging[at]);
    }
}

static void enqueue_all(Execution *execution, const Run *run) {
    execution_upload(execution, run);
    execution_launch(execution, run, 0, execution->script->launches.count);
    execution_download(execution, run);
}

void execution_enqueue(Execution *execution, const Run *run) {
    Status status;
    CATCH(status, enqueue_all(execution, run));
    if (status != STATUS_OK)
        finish_flushed(run->queue); /* What was enqueued still points at the caller's memory. */
    fail_again(status);
}

void execution_run(Execution *execution, const Run *run) {
    execution_enqueue(execution, run);
    check_cl((execution->context->facts.flush_interval ? finish_flushed : cl.Finish)(run->queue),
             "finish a run");
    execution_collect(execution, run);
}

void execution_forget(Execution *execution, cl_mem buffer) {
    for (int at = 0; at < execution->script->memories.count; at++)
        if (execution->bound[at] == buffer)
            execution->bound[at] = NULL;
}

clf_tensor execution_output(Execution *execution, int port) {
    const Tensor *output = &execution->script->outputs.items[port];
    return dense_tensor(output->dtype, &output->shape,
                        staging_for(execution, execution->output_memory[port]));
}

Span event_span(cl_event event) {
    cl_ulong start = 0, end = 0;
    check_cl(cl.GetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL),
             "time a command");
    check_cl(cl.GetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL),
             "time a command");
    return (Span){start, end > start ? end : start};
}

Span launch_span(const Timeline *timeline, int launch) {
    Span span = event_span(timeline->launches.items[launch]);
    uint64_t before =
        timeline->before_library.items[launch] ? event_span(timeline->before_library.items[launch]).end : 0;
    return before && before < span.start ? (Span){before, span.end} : span;
}
