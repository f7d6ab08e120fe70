#include "runtime/exec/execution.h"

#include <string.h>

#include "base/integers.h"
#include "runtime/exec/tensor.h"
#include "runtime/program/dot_self_test.h"

static int64_t bytes_of(const Execution *execution, int memory) {
    return execution->sizes[execution->executable->memories.items[memory].bytes];
}

void require_32_bits(const Executable *executable, DType dtype, const void *data, int64_t bytes) {
    for (int64_t i = 0; executable->narrows_i64 && dtype == I64 && i < bytes / 8; i++) {
        int64_t value = element_integer(I64, data, i);
        if (value < INT32_MIN || value > INT32_MAX)
            fail(STATUS_UNSUPPORTED, "the device has no 64-bit integers, and the value %lld needs them",
                 (long long)value);
    }
}

static void drop_recording(Execution *execution) {
    arena_release(execution->recorded);
    execution->recording = NULL;
    execution->equal_runs = 0;
}

/* ---- Shapes */

static bool fits_device(const Execution *execution) {
    const DeviceFacts *facts = &execution->context->device->facts;
    EACH(Memory, memory, execution->executable->memories)
        if (execution->sizes[memory->bytes] > facts->allocation_bytes)
            return false;
    EACH(Launch, launch, execution->executable->launches)
        EACH(Binding, binding, launch->arguments)
            if (execution->sizes[binding->texels] > facts->image_texels)
                return false;
    return true;
}

/* Records the extents of the free axes, and returns whether any has changed. */
static bool take_extents(Execution *execution, const Tensor *inputs) {
    bool any = false;
    int64_t *extent = execution->extents;
    EACH(const FreeAxis, axis, execution->executable->program.axes) {
        int64_t now = inputs[axis->input].shape.dims[axis->axis];
        any |= *extent != now;
        *extent++ = now;
    }
    return any;
}

bool execution_resize(Execution *execution, const Tensor *inputs) {
    if (take_extents(execution, inputs)) {
        drop_recording(execution);
        execution->tables_are_current = false;
        execution->is_sized =
            !executable_size(execution->executable, inputs, execution->sizes).text && fits_device(execution);
    }
    return execution->is_sized;
}

static void write_buffer(Execution *execution, cl_command_queue queue, const Allocation *to,
                         const void *data) {
    check_cl(cl.EnqueueWriteBuffer(queue, to->buffer, CL_FALSE, 0, (size_t)to->bytes, data, 0, NULL,
                                   command_log_add(execution->commands, "write a buffer", NULL)),
             "write a buffer");
}

static void write_tables(Execution *execution, cl_command_queue queue) {
    Allocation *tables = execution->tables;
    for (int at = 0; at < execution->executable->memories.count; at++) {
        const MemorySlot *slot = &execution->slots[at];
        uint32_t *start = (uint32_t *)tables->staging + slot->offset / (int64_t)sizeof *start,
                 *number = start;
        EACH(const Register, entry, execution->executable->memories.items[at].entries)
            *number++ = (uint32_t)execution->sizes[*entry];
        if (!tables->buffer && number > start)
            write_buffer(execution, queue, slot->own, start);
    }
    if (tables->buffer)
        write_buffer(execution, queue, tables, tables->staging);
}

/* ---- Setting up */

/* All that may fail between mapping a constant and unmapping it. */
static void fill_constant(Execution *execution, const Memory *memory, void *mapped, cl_event **unmapped) {
    command_log_wait(execution->commands);
    if (execution->context->device->facts.kind == TARGET_CPU)
        prefer_huge_pages(mapped, (size_t)execution->sizes[memory->bytes]);
    memory_fill(execution->executable, memory, mapped);
    require_32_bits(execution->executable, memory->dtype, mapped, execution->sizes[memory->bytes]);
    *unmapped = command_log_add(execution->commands, "upload the weights", NULL);
}

/* The write blocks, so that the host's copy can go whatever happens. */
static void send_constant(Execution *execution, const Memory *memory, const Allocation *to) {
    Arena *scratch = arena_child(execution->arena);
    void *data = arena_alloc(scratch, (size_t)to->bytes, 1);
    memory_fill(execution->executable, memory, data);
    require_32_bits(execution->executable, memory->dtype, data, to->bytes);
    check_cl(cl.EnqueueWriteBuffer(execution->context->queue, to->buffer, CL_TRUE, 0, (size_t)to->bytes, data,
                                   0, NULL, command_log_add(execution->commands, "upload the weights", NULL)),
             "upload the weights");
    arena_release(scratch);
}

/* On a local device, weights are made straight in the driver's memory, so that there is never a second copy.
 */
static void upload_constant(Execution *execution, const Memory *memory, Allocation *own,
                            const Table *shared) {
    int64_t bytes = execution->sizes[memory->bytes];
    cl_mem buffer = shared ? table_get(shared, &memory->identity, sizeof memory->identity) : NULL;
    if (buffer) {
        allocation_share(own, buffer, bytes);
        return;
    }
    allocation_reserve(own, CL_MEM_READ_ONLY, bytes);
    if (execution->context->device->is_remote) {
        send_constant(execution, memory, own);
        return;
    }
    buffer = own->buffer;
    cl_int error;
    void *mapped = cl.EnqueueMapBuffer(execution->context->queue, buffer, CL_TRUE,
                                       CL_MAP_WRITE_INVALIDATE_REGION, 0, (size_t)bytes, 0, NULL,
                                       command_log_add(execution->commands, "map a buffer", NULL), &error);
    check_cl(error, "map a buffer");
    cl_event *unmapped = NULL;
    Status status;
    CATCH(status, fill_constant(execution, memory, mapped, &unmapped));
    error = cl.EnqueueUnmapMemObject(execution->context->queue, buffer, mapped, 0, NULL,
                                     status == STATUS_OK ? unmapped : NULL);
    fail_again(status);
    check_cl(error, "unmap a buffer");
}

static void make_tables(Execution *execution) {
    const Executable *executable = execution->executable;
    int64_t end = 0;
    for (int at = 0; at < executable->memories.count; at++) {
        if (executable->memories.items[at].kind != MEMORY_TABLE)
            continue;
        execution->slots[at].offset = round_up(end, execution->context->device->alignment_bytes);
        end = execution->slots[at].offset + bytes_of(execution, at);
    }
    if (!end)
        return;
    allocation_staging(execution->tables, end);
    if (execution->context->device->is_remote) /* Each table gets a buffer of its own from bind_own(). */
        return;
    allocation_reserve(execution->tables, CL_MEM_READ_ONLY, end);
    for (int at = 0; at < executable->memories.count; at++)
        if (executable->memories.items[at].kind == MEMORY_TABLE)
            allocation_part(execution->slots[at].own, execution->tables, execution->slots[at].offset,
                            bytes_of(execution, at));
}

static void bind(Execution *execution, int memory, Allocation *wanted) {
    MemorySlot *slot = &execution->slots[memory];
    if (wanted != slot->bound || wanted->version != slot->version)
        execution->any_changed = slot->has_changed = true;
    slot->bound = wanted;
    slot->version = wanted->version;
}

static void bind_own(Execution *execution, int memory) {
    allocation_reserve(execution->slots[memory].own, CL_MEM_READ_WRITE, bytes_of(execution, memory));
    bind(execution, memory, execution->slots[memory].own);
}

static bool is_port(const Memory *memory) {
    return memory->kind == MEMORY_INPUT || memory->kind == MEMORY_OUTPUT;
}

/* An input's or output's buffer is made when it is first needed, since the caller may bring one. */
static void allocate(Execution *execution, const ExecutionRequest *request) {
    const Executable *executable = execution->executable;
    Arena *arena = execution->arena;
    Workspace *workspace =
        request->workspace ? request->workspace : workspace_create(arena, execution->context, false);
    execution->tables = allocation_create(arena, execution->context);
    for (int at = 0, temporaries = 0; at < executable->memories.count; at++) {
        const Memory *memory = &executable->memories.items[at];
        MemorySlot *slot = &execution->slots[at];
        if (is_port(memory)) {
            slot->own = workspace_allocation(
                workspace, memory->kind == MEMORY_INPUT ? AREA_INPUTS : AREA_OUTPUTS, memory->port);
            slot->callers = allocation_create(arena, execution->context);
        } else {
            slot->own = memory->kind == MEMORY_SCRATCH
                            ? workspace_allocation(workspace, AREA_TEMPORARIES, temporaries++)
                            : allocation_create(arena, execution->context);
        }
        if (memory->kind == MEMORY_CONSTANT)
            upload_constant(execution, memory, slot->own, request->constants);
    }
    make_tables(execution);
    for (int at = 0; at < executable->memories.count; at++)
        if (!is_port(&executable->memories.items[at]))
            bind_own(execution, at);
}

cl_mem execution_buffer(const Execution *execution, int memory) {
    return execution->slots[memory].bound->buffer;
}

/* Sets the arguments whose slots have changed. */
static void set_arguments(Execution *execution) {
    const Executable *executable = execution->executable;
    drop_recording(execution);
    for (int i = 0; i < executable->launches.count; i++) {
        const Launch *launch = &executable->launches.items[i];
        for (int at = 0; at < launch->arguments.count && !launch->gemm; at++) {
            const Binding *binding = &launch->arguments.items[at];
            const MemorySlot *slot = &execution->slots[binding->memory];
            if (!slot->has_changed)
                continue;
            bool is_scratch = executable->memories.items[binding->memory].kind == MEMORY_SCRATCH;
            cl_mem_flags flags = is_scratch ? CL_MEM_READ_WRITE : CL_MEM_READ_ONLY;
            cl_mem memory =
                binding->texels ? allocation_image(slot->bound, flags, binding->dtype) : slot->bound->buffer;
            check_cl(
                cl.SetKernelArg(execution->kernels[i], (cl_uint)at, sizeof(cl_mem), (const void *)&memory),
                "set a kernel's argument");
        }
    }
    for (int at = 0; at < executable->memories.count; at++)
        execution->slots[at].has_changed = false;
    execution->any_changed = false;
}

typedef struct Setup {
    Execution *execution;
    const ExecutionRequest *request;
} Setup;

static void allocate_task(void *user) {
    const Setup *setup = user;
    allocate(setup->execution, setup->request);
}

/* The weights are packed and uploaded while the driver compiles. */
static void build_and_allocate(Execution *execution, const ExecutionRequest *request) {
    const Executable *executable = execution->executable;
    KernelSource *sources = NEW_N(execution->arena, KernelSource, executable->launches.count);
    KernelRequest kernels = {executable->prelude,
                             sources,
                             0,
                             executable->exact,
                             request->binary,
                             request->progress,
                             request->progress_user,
                             {allocate_task, &(Setup){execution, request}}};
    EACH(Launch, launch, executable->launches)
        if (!launch->gemm)
            sources[kernels.count++] = launch->kernel;
    choose_dot_instruction(execution->context, &kernels, false);
    cl_kernel *built = programs_kernels(execution->context->programs, execution->arena, &kernels);
    execution->kernels = NEW_N(execution->arena, cl_kernel, executable->launches.count);
    for (int i = 0; i < executable->launches.count; i++)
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
    Allocation *scratch = allocation_create(execution->arena, execution->context);
    allocation_reserve(scratch, CL_MEM_READ_WRITE, bytes);
    execution->library_scratch = scratch->buffer;
}

/* CLBlast makes its own launches. */
static bool is_worth_recording(const Execution *execution) {
    EACH(Launch, launch, execution->executable->launches)
        if (launch->gemm)
            return false;
    return execution->executable->launches.count > 1 && !execution->context->device->quirks->replays_slowly;
}

Execution *execution_create(Arena *arena, clf_context *context, const ExecutionRequest *request) {
    const Executable *executable = request->executable;
    int count = executable->memories.count;
    Execution *execution = NEW(arena, Execution);
    *execution = (Execution){arena,
                             context,
                             executable,
                             .sizes = (int64_t *)executable_sizes(arena, executable, request->inputs),
                             .extents = NEW_N(arena, int64_t, executable->program.axes.count),
                             .is_sized = true,
                             .slots = NEW_N(arena, MemorySlot, count),
                             .output_memory = NEW_N(arena, int, executable->outputs.count),
                             .faults = NEW_N(arena, int32_t, executable->faults.count),
                             .commands = command_log_create(arena),
                             .may_hold_faults = true};
    take_extents(execution, request->inputs);
    for (int i = 0; i < count; i++)
        if (executable->memories.items[i].kind == MEMORY_OUTPUT)
            execution->output_memory[executable->memories.items[i].port] = i;
    build_and_allocate(execution, request);
    prepare_library(execution);
    execution->recorded = arena_child(arena); /* It is released before the kernels and buffers. */
    execution->may_record = is_worth_recording(execution);
    set_arguments(execution);
    check_cl(cl.Finish(context->queue), "upload the weights");
    command_log_wait(execution->commands);
    return execution;
}

void execution_share_constants(const Execution *execution, Table *constants) {
    for (int i = 0; i < execution->executable->memories.count; i++) {
        const Memory *memory = &execution->executable->memories.items[i];
        if (memory->kind == MEMORY_CONSTANT)
            table_put(constants, &memory->identity, sizeof memory->identity, execution->slots[i].own->buffer);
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

static void *staging_for(Execution *execution, int memory) {
    return allocation_staging(execution->slots[memory].own, bytes_of(execution, memory));
}

static const clf_tensor *tensor_for(const Execution *execution, const Run *run, const Memory *memory) {
    if (execution->sizes[memory->bytes] == 0 || !is_port(memory))
        return NULL;
    static const clf_tensor unbound;
    if (memory->state)
        return memory->kind == MEMORY_OUTPUT && run->downloads_states ? &unbound : NULL;
    return memory->kind == MEMORY_INPUT ? &run->inputs[memory->port] : &run->outputs[memory->port];
}

static void bind_callers(Execution *execution, int memory, cl_mem buffer) {
    Allocation *callers = execution->slots[memory].callers;
    if (callers->buffer != buffer || callers->bytes < bytes_of(execution, memory))
        allocation_borrow(callers, buffer, bytes_of(execution, memory));
    bind(execution, memory, callers);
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
    require_32_bits(execution->executable, memory->dtype, dense, bytes_of(execution, at));
    cl_event *event = command_log_add(execution->commands, "write an input", NULL);
    check_cl(cl.EnqueueWriteBuffer(run->queue, execution_buffer(execution, at), CL_FALSE, 0,
                                   (size_t)bytes_of(execution, at), dense, 0, NULL, event),
             "write an input");
    if (run->timeline)
        note_event(run->timeline, &run->timeline->uploads, *event);
}

static void clear_faults(Execution *execution, cl_command_queue queue, int memory) {
    size_t bytes = (size_t)bytes_of(execution, memory);
    memset(execution->faults, 0, bytes);
    check_cl(cl.EnqueueWriteBuffer(queue, execution_buffer(execution, memory), CL_FALSE, 0, bytes,
                                   execution->faults, 0, NULL,
                                   command_log_add(execution->commands, "write a buffer", NULL)),
             "write a buffer");
}

/* Nothing that an earlier run left when it failed may count against this one. */
static void begin_run(Execution *execution, const Run *run) {
    REQUIRE(execution->is_sized);
    command_log_clear(execution->commands);
    if (execution->may_hold_faults) /* If a kernel is aborted again, a plain launch will name it. */
        drop_recording(execution);
    if (execution->tables->staging && !execution->tables_are_current)
        write_tables(execution, run->queue);
    for (int at = 0; execution->may_hold_faults && at < execution->executable->memories.count; at++)
        if (execution->executable->memories.items[at].kind == MEMORY_FAULTS)
            clear_faults(execution, run->queue, at);
    execution->may_hold_faults = true;
    if (run->wait_count)
        check_cl(cl.EnqueueBarrierWithWaitList(run->queue, (cl_uint)run->wait_count, run->wait_for,
                                               command_log_add(execution->commands, "wait for events", NULL)),
                 "wait for events");
}

/* This comes after the inputs are written, since an input may lie in an output of the run before. */
static void unmap_outputs(Execution *execution, const Run *run) {
    for (int port = 0; port < execution->executable->outputs.count; port++)
        allocation_unmap(execution->slots[execution->output_memory[port]].own, run->queue,
                         execution->commands);
}

static void fill_with_zeros(Execution *execution, const Run *run, int memory) {
    static const char zero = 0;
    check_cl(cl.EnqueueFillBuffer(run->queue, execution_buffer(execution, memory), &zero, 1, 0,
                                  (size_t)bytes_of(execution, memory), 0, NULL,
                                  command_log_add(execution->commands, "fill a buffer", NULL)),
             "fill a buffer");
}

static void bind_state(Execution *execution, const Run *run, int at) {
    const Memory *memory = &execution->executable->memories.items[at];
    const StateMemory *state = &run->states[memory->state - 1];
    if (memory->kind == MEMORY_INPUT || state->next) {
        bind(execution, at, memory->kind == MEMORY_INPUT ? state->old : state->next);
        return;
    }
    bind_own(execution, at);
    allocation_unmap(execution->slots[at].own, run->queue, execution->commands);
    if (memory->update == UPDATE_OVERWRITES)
        fill_with_zeros(execution, run, at);
    if (memory->update != UPDATE_APART && state->bytes)
        check_cl(cl.EnqueueCopyBuffer(run->queue, state->old->buffer, execution_buffer(execution, at), 0, 0,
                                      (size_t)state->bytes, 0, NULL,
                                      command_log_add(execution->commands, "copy a state", NULL)),
                 "copy a state");
}

void execution_upload(Execution *execution, const Run *run) {
    begin_run(execution, run);
    for (int at = 0; at < execution->executable->memories.count; at++) {
        const Memory *memory = &execution->executable->memories.items[at];
        const clf_tensor *tensor = tensor_for(execution, run, memory);
        if (memory->state && bytes_of(execution, at))
            bind_state(execution, run, at);
        else if (tensor && tensor->buffer)
            bind_callers(execution, at, tensor->buffer);
        else if (tensor || memory->kind == MEMORY_SCRATCH)
            bind_own(execution, at);
        if (tensor && !tensor->buffer && memory->kind == MEMORY_INPUT)
            upload_input(execution, run, at, tensor);
    }
    unmap_outputs(execution, run);
    if (execution->any_changed)
        set_arguments(execution);
}

static cl_event launch_gemm(Execution *execution, const Run *run, const Launch *launch) {
    cl_mem operands[3];
    for (int i = 0; i < COUNT_OF(operands); i++)
        operands[i] = execution_buffer(execution, launch->arguments.items[i].memory);
    if (run->timeline) {
        cl_event *before = command_log_add(execution->commands, "mark the queue", NULL);
        check_cl(cl.EnqueueMarkerWithWaitList(run->queue, 0, NULL, before), "mark the queue");
        note_event(run->timeline, &run->timeline->before_library, *before);
    }
    cl_event *event = command_log_add(execution->commands, "run a product through CLBlast", NULL);
    clblast_gemm(run->queue, launch->gemm, operands, execution->library_scratch, event);
    return *event;
}

static KernelRange kernel_range(const Execution *execution, int index) {
    const Launch *launch = &execution->executable->launches.items[index];
    size_t size = (size_t)execution->sizes[launch->global_size], local = (size_t)launch->local_size;
    bool is_folded = execution->context->device->quirks->recompiles_wide_grids &&
                     (launch->kernel.callable.buffers ||
                      !register_is_fixed(&execution->executable->program, launch->global_size));
    return (KernelRange){
        execution->kernels[index], 1 + is_folded, {is_folded ? local : size, size / local}, {local, 1}};
}

static cl_event launch_kernel(Execution *execution, const Run *run, const Launch *launch, KernelRange range) {
    cl_event *event = command_log_add(execution->commands, "run kernel", launch->kernel.name);
    check_cl(cl.EnqueueNDRangeKernel(run->queue, range.kernel, range.axes, NULL, range.global, range.local, 0,
                                     NULL, event),
             "launch a kernel");
    return *event;
}

void execution_launch(Execution *execution, const Run *run, int first, int count) {
    int64_t interval = execution->context->facts.flush_interval;
    for (int i = first; i < first + count; i++) {
        const Launch *launch = &execution->executable->launches.items[i];
        cl_event event = launch->gemm ? launch_gemm(execution, run, launch)
                                      : launch_kernel(execution, run, launch, kernel_range(execution, i));
        if (run->timeline) {
            note_event(run->timeline, &run->timeline->launches, event);
            while (run->timeline->before_library.count < run->timeline->launches.count)
                PUSH(run->timeline->arena, run->timeline->before_library, NULL);
        }
        if (interval && (i + 1) % interval == 0) /* Lets a phone's display have its turn. */
            check_cl(cl.Flush(run->queue), "flush the queue");
    }
}

static void record(Execution *execution) {
    int count = execution->executable->launches.count;
    KernelRange *ranges = NEW_N(execution->recorded, KernelRange, count);
    for (int i = 0; i < count; i++)
        ranges[i] = kernel_range(execution, i);
    execution->recording = recording_create(execution->recorded, execution->context, ranges, count);
    if (!execution->recording)
        drop_recording(execution);
}

/* False if the launches are still to be made. A replay that stops halfway does no harm, since kernels never
 * write to inputs. Two requests in a row often have one shape by chance, so only the third is recorded. */
static bool replay(Execution *execution, const Run *run) {
    enum { PLAIN_RUNS = 2 };
    if (!execution->may_record || !run->may_replay || run->timeline)
        return false;
    if (execution->equal_runs < PLAIN_RUNS) {
        execution->equal_runs++;
        return false;
    }
    if (!execution->recording)
        record(execution);
    execution->may_record =
        execution->recording && recording_replay(execution->recording, execution->commands);
    return execution->may_record;
}

static cl_event read_memory(Execution *execution, const Run *run, int at, void *dense) {
    cl_event *event = command_log_add(execution->commands, "read an output", NULL);
    check_cl(cl.EnqueueReadBuffer(run->queue, execution_buffer(execution, at), CL_FALSE, 0,
                                  (size_t)bytes_of(execution, at), dense, 0, NULL, event),
             "read an output");
    return *event;
}

static cl_event download_output(Execution *execution, const Run *run, int at, const clf_tensor *tensor) {
    Allocation *own = execution->slots[at].own;
    if (tensor->data && tensor->is_dense)
        return read_memory(execution, run, at, tensor->data);
    return own->is_mappable ? allocation_map(own, run->queue, bytes_of(execution, at), execution->commands)
                            : read_memory(execution, run, at, staging_for(execution, at));
}

void execution_download(Execution *execution, const Run *run) {
    for (int at = 0; at < execution->executable->memories.count; at++) {
        const Memory *memory = &execution->executable->memories.items[at];
        const clf_tensor *tensor = memory->kind == MEMORY_OUTPUT ? tensor_for(execution, run, memory) : NULL;
        if (memory->kind != MEMORY_FAULTS && (!tensor || tensor->buffer))
            continue;
        cl_event event = tensor ? download_output(execution, run, at, tensor)
                                : read_memory(execution, run, at, execution->faults);
        if (run->timeline)
            note_event(run->timeline, &run->timeline->downloads, event);
    }
}

void execution_read(Execution *execution, const Run *run, cl_mem buffer, void *data, size_t bytes) {
    check_cl(cl.EnqueueReadBuffer(run->queue, buffer, CL_TRUE, 0, bytes, data, 0, NULL,
                                  command_log_add(execution->commands, "read a buffer", NULL)),
             "read a buffer");
    command_log_wait(execution->commands);
}

static void end_run(Execution *execution) {
    command_log_wait(execution->commands);
    execution->tables_are_current = true;
    for (int at = 0; at < execution->executable->memories.count; at++)
        allocation_settle(execution->slots[at].own);
    if (!execution->has_run) {
        programs_after_first_run(execution->context->programs);
        trim_heap(); /* The planner and the driver's compiler have finished. */
    }
    execution->has_run = true;
}

static _Noreturn void report_fault(const Execution *execution, const FaultMessage *fault) {
    long long extent = execution->sizes[fault->extent];
    if (fault->extent)
        fail(STATUS_BAD_INPUT, "%s [%lld, %lld]", fault->text, -extent, extent - 1);
    fail(STATUS_BAD_INPUT, "%s", fault->text);
}

void execution_collect(Execution *execution, const Run *run) {
    end_run(execution);
    for (int i = 0; i < execution->executable->faults.count; i++)
        if (execution->faults[i])
            report_fault(execution, &execution->executable->faults.items[i]);
    execution->may_hold_faults = false;
    for (int at = 0; at < execution->executable->memories.count; at++) {
        const Memory *memory = &execution->executable->memories.items[at];
        const clf_tensor *tensor = tensor_for(execution, run, memory);
        if (memory->kind == MEMORY_OUTPUT && tensor && tensor->data && !tensor->is_dense)
            tensor_scatter(tensor, staging_for(execution, at));
    }
}

static void enqueue_all(Execution *execution, const Run *run) {
    execution_upload(execution, run);
    if (!replay(execution, run))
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

static void enqueue_on_zeros(Execution *execution, const Run *run) {
    begin_run(execution, run);
    unmap_outputs(execution, run);
    for (int at = 0; at < execution->executable->memories.count; at++) {
        size_t bytes = (size_t)bytes_of(execution, at);
        if (bytes)
            bind_own(execution, at);
        const Memory *memory = &execution->executable->memories.items[at];
        if (bytes && (memory->kind == MEMORY_INPUT || memory->update != UPDATE_APART))
            fill_with_zeros(execution, run, at);
    }
    set_arguments(execution);
    execution_launch(execution, run, 0, execution->executable->launches.count);
}

void execution_warm_up(Execution *execution) {
    Run run = {execution->context->queue};
    Status status;
    CATCH(status, enqueue_on_zeros(execution, &run));
    cl_int error = finish_flushed(run.queue);
    fail_again(status);
    check_cl(error, "finish a run");
    end_run(execution);
}

void execution_forget(Execution *execution, cl_mem buffer) {
    for (MemorySlot *slot = execution->slots; slot < execution->slots + execution->executable->memories.count;
         slot++)
        if (slot->callers && slot->callers->buffer == buffer) {
            drop_recording(execution); /* It may hold a reference to the buffer. */
            allocation_borrow(slot->callers, NULL, 0);
        }
}

clf_tensor execution_output(Execution *execution, int port) {
    Tensor output = executable_output(execution->executable, execution->sizes, port);
    return dense_tensor(output.dtype, &output.shape, staging_for(execution, execution->output_memory[port]));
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
