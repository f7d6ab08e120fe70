#include "runtime/exec/execution.h"

#include "base/integers.h"
#include "runtime/program/dot_self_test.h"

int64_t execution_bytes(const Execution *execution, int memory) {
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

void execution_drop_recording(Execution *execution) {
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
        execution_drop_recording(execution);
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

void execution_write_tables(Execution *execution, cl_command_queue queue) {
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
        end = execution->slots[at].offset + execution_bytes(execution, at);
    }
    if (!end)
        return;
    allocation_staging(execution->tables, end);
    if (execution->context->device
            ->is_remote) /* Each table gets a buffer of its own from execution_bind_own(). */
        return;
    allocation_reserve(execution->tables, CL_MEM_READ_ONLY, end);
    for (int at = 0; at < executable->memories.count; at++)
        if (executable->memories.items[at].kind == MEMORY_TABLE)
            allocation_part(execution->slots[at].own, execution->tables, execution->slots[at].offset,
                            execution_bytes(execution, at));
}

void execution_bind(Execution *execution, int memory, Allocation *wanted) {
    MemorySlot *slot = &execution->slots[memory];
    if (wanted != slot->bound || wanted->version != slot->version)
        execution->any_changed = slot->has_changed = true;
    slot->bound = wanted;
    slot->version = wanted->version;
}

void execution_bind_own(Execution *execution, int memory) {
    allocation_reserve(execution->slots[memory].own, CL_MEM_READ_WRITE, execution_bytes(execution, memory));
    execution_bind(execution, memory, execution->slots[memory].own);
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
        if (memory_is_port(memory)) {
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
        if (!memory_is_port(&executable->memories.items[at]))
            execution_bind_own(execution, at);
}

cl_mem execution_buffer(const Execution *execution, int memory) {
    return execution->slots[memory].bound->buffer;
}

void execution_set_arguments(Execution *execution) {
    const Executable *executable = execution->executable;
    execution_drop_recording(execution);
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
    execution_set_arguments(execution);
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
