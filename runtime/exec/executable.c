#include "runtime/exec/executable.h"

#include <string.h>

#include "cl_templates/emit/specialise.h"
#include "fusion/eval/evaluate.h"

typedef struct Maker {
    Arena *arena;
    const Planned *planned;
    Executable *executable;
    ExtentCompiler compiler;
    Table sources; /* From a name to its KernelSource. */
    Table tables;  /* From a parameter table's registers to its place among the memories. */
} Maker;

static int add_memory(Maker *maker, Memory memory) {
    PUSH(maker->arena, maker->executable->memories, memory);
    return maker->executable->memories.count - 1;
}

static void plan_memory(Maker *maker) {
    Arena *arena = maker->arena;
    const Planned *planned = maker->planned;
    Executable *executable = maker->executable;
    static const MemoryKind kinds[] = {[BUFFER_INPUT] = MEMORY_INPUT,
                                       [BUFFER_OUTPUT] = MEMORY_OUTPUT,
                                       [BUFFER_WEIGHT] = MEMORY_CONSTANT,
                                       [BUFFER_TEMPORARY] = MEMORY_SCRATCH,
                                       [BUFFER_FAULTS] = MEMORY_FAULTS};
    const Model *model = planned->job->model;
    int *input_port = NEW_N(arena, int, model->values.count);
    for (int i = 0; i < model->inputs.count; i++)
        input_port[model->inputs.items[i]] = i;
    executable->memory_of = NEW_N(arena, int, planned->plan->buffers.count);
    EACH(Buffer *, each, planned->plan->buffers) {
        const Buffer *buffer = *each;
        Memory memory = {kinds[buffer->kind], .port = buffer->port, .dtype = buffer->dtype};
        if (memory.kind != MEMORY_SCRATCH)
            memory.bytes = compile_extent(&maker->compiler, buffer_bytes(buffer));
        if (buffer->kind == BUFFER_INPUT) {
            memory.port = input_port[buffer->port];
            memory.state = state_of_input(&planned->job->caches, memory.port) + 1;
        }
        if (buffer->kind == BUFFER_OUTPUT) {
            memory.state = state_of_output(&planned->job->caches, memory.port) + 1;
            memory.update = buffer->update;
        }
        if (buffer->kind == BUFFER_WEIGHT) {
            memory.initialiser = buffer->prim;
            memory.identity = hash_more(buffer->prim->hash, &buffer->dtype, sizeof buffer->dtype);
        }
        executable->memory_of[buffer->id] = memory.kind == MEMORY_SCRATCH ? -1 : add_memory(maker, memory);
    }
    const SharedMemory *shared = &planned->plan->temporaries;
    for (int id = 0; id < planned->plan->buffers.count; id++)
        if (shared->allocation_of[id] >= 0)
            executable->memory_of[id] = executable->memories.count + shared->allocation_of[id];
    EACH(const Extent, bytes, shared->bytes)
        add_memory(maker, (Memory){MEMORY_SCRATCH, compile_extent(&maker->compiler, *bytes)});
}

/* ---- Launches */

static Register compile_parameter(Maker *maker, const KernelParameter *parameter) {
    Register value = compile_extent(&maker->compiler, parameter->extent);
    if (parameter->kind == PARAMETER_VALUE)
        return value;
    return compile_instruction(
        &maker->compiler, parameter->kind == PARAMETER_SHIFT ? OPCODE_SHIFT : OPCODE_MULTIPLIER, value, 0);
}

/* A table that is the same for every request is a constant. */
static Memory table_memory(Maker *maker, const Register *entries, int count) {
    const ExtentProgram *program = &maker->executable->program;
    size_t bytes = (size_t)count * sizeof(int32_t);
    Memory table = {MEMORY_CONSTANT, compile_extent(&maker->compiler, fixed((int64_t)bytes)), .dtype = I32};
    for (int i = 0; i < count; i++)
        table.kind = register_is_fixed(program, entries[i]) ? table.kind : MEMORY_TABLE;
    if (table.kind == MEMORY_TABLE) {
        for (int i = 0; i < count; i++)
            PUSH(maker->arena, table.entries, entries[i]);
        return table;
    }
    uint32_t *numbers = NEW_N(maker->arena, uint32_t, count);
    for (int i = 0; i < count; i++)
        numbers[i] = (uint32_t)program->instructions.items[entries[i]].a;
    table.data = numbers;
    table.identity = hash_bytes(numbers, bytes);
    return table;
}

/* Repeated layers share a table. */
static int add_table(Maker *maker, const Specialised *made) {
    Arena *scratch = maker->tables.arena;
    Register *entries = NEW_N(scratch, Register, made->table.count);
    for (int i = 0; i < made->table.count; i++)
        entries[i] = compile_parameter(maker, &made->table.items[i]);
    size_t size = (size_t)made->table.count * sizeof *entries;
    const int *known = table_get(&maker->tables, entries, size);
    if (known)
        return *known;
    int memory = add_memory(maker, table_memory(maker, entries, made->table.count));
    table_put(&maker->tables, entries, size, arena_copy(scratch, &memory, sizeof memory));
    return memory;
}

static Launch make_launch(Maker *maker, const Kernel *kernel, const Specialised *made) {
    Arena *arena = maker->arena;
    KernelSource *source = table_get_name(&maker->sources, made->name);
    if (!source) {
        source = NEW(arena, KernelSource);
        *source = (KernelSource){arena_string(arena, made->name), arena_string(arena, made->source),
                                 made->callable};
        table_put_name(&maker->sources, made->name, source);
    }
    Launch launch = {*source, compile_extent(&maker->compiler, kernel->global_size), kernel->local_size};
    EACH(Argument, argument, kernel->arguments) {
        const Buffer *buffer = argument->buffer;
        Extent texels = argument->as_image ? extent_div(buffer->count, fixed(4)) : fixed(0);
        PUSH(arena, launch.arguments,
             (Binding){maker->executable->memory_of[buffer->id], compile_extent(&maker->compiler, texels),
                       buffer->dtype});
    }
    if (made->table.count)
        PUSH(arena, launch.arguments, (Binding){add_table(maker, made)});
    return launch;
}

static const Gemm *gemm_of(const Kernel *kernel) {
    return first_instance(kernel)->nest.group->gemm;
}

static Launch make_gemm_launch(Arena *arena, const Executable *executable, const Gemm *gemm) {
    GemmShape shape = {gemm->rows,        gemm->columns,      gemm->depth,       gemm->left.offset,
                       gemm->left.stride, gemm->right.offset, gemm->right.stride};
    Launch launch = {{"clblast_sgemm", ""}, .gemm = arena_copy(arena, &shape, sizeof shape)};
    const Buffer *operands[] = {gemm->left.buffer, gemm->right.buffer, gemm->result};
    for (int i = 0; i < COUNT_OF(operands); i++)
        PUSH(arena, launch.arguments, (Binding){executable->memory_of[operands[i]->id]});
    return launch;
}

static void make_launches(Maker *maker) {
    Arena *arena = maker->arena, *scratch = arena_child(arena);
    const Plan *plan = maker->planned->plan;
    Executable *executable = maker->executable;
    EACH(Kernel *, kernel, plan->kernels) {
        if (gemm_of(*kernel)) {
            PUSH(arena, executable->launches, make_gemm_launch(arena, executable, gemm_of(*kernel)));
            continue;
        }
        Specialised made = specialise(scratch, plan, *kernel);
        PUSH(arena, executable->launches, make_launch(maker, *kernel, &made));
        arena_release(scratch);
    }
}

static FaultMessage fault_message(Maker *maker, const Prim *gather) {
    Arena *arena = maker->arena;
    const Model *model = maker->planned->job->model;
    if (!gather)
        return (FaultMessage){arena_format(
            arena, "%s: an i64 value needs more than 32 bits, and the device has no 64-bit integers",
            model->path)};
    const char *text = arena_format(arena, "%s: %s: an index is outside", model->path,
                                    model_node_label(arena, &model->nodes.items[gather->source]));
    Extent extent = gather->inputs[0]->shape.dims[gather->gather.axis];
    if (!extent_is_fixed(extent))
        return (FaultMessage){text, compile_extent(&maker->compiler, extent)};
    long long number = extent_number(extent);
    return (FaultMessage){arena_format(arena, "%s [%lld, %lld]", text, -number, number - 1)};
}

static SizedTensor sized_output(Maker *maker, const Prim *prim) {
    SizedTensor output = {prim->dtype, prim->shape.rank};
    for (int axis = 0; axis < output.rank; axis++)
        output.dims[axis] = compile_extent(&maker->compiler, prim->shape.dims[axis]);
    return output;
}

const Executable *executable_from_plan(Arena *arena, const Planned *planned) {
    const Plan *plan = planned->plan;
    Arena *scratch = arena_child(arena);
    Executable *executable = NEW(arena, Executable);
    *executable =
        (Executable){specialise_prelude(arena, plan), plan->options.exact, !plan->options.device.has_int64};
    Maker maker = {arena,
                   planned,
                   executable,
                   extent_compiler(arena, scratch, &executable->program),
                   {.arena = scratch},
                   {.arena = scratch}};
    compile_symbols(&maker.compiler, planned->symbols);
    plan_memory(&maker);
    make_launches(&maker);
    EACH(const int, id, planned->job->outputs)
        PUSH(arena, executable->outputs, sized_output(&maker, planned->lowered.values[*id]));
    EACH(Fault, fault, plan->faults)
        PUSH(arena, executable->faults, fault_message(&maker, fault->gather));
    compile_symbols(&maker.compiler, planned->symbols);
    arena_release(scratch);
    return executable;
}

void memory_fill(const Executable *executable, const Memory *memory, void *destination) {
    REQUIRE(register_is_fixed(&executable->program, memory->bytes));
    if (memory->data)
        memcpy(destination, memory->data, (size_t)executable->program.instructions.items[memory->bytes].a);
    else
        evaluate_into(memory->initialiser, memory->dtype, destination);
}

/* ---- For one request */

/* Free axes are listed in the order of the inputs. */
int executable_differing_input(const Executable *executable, const Job *job, const Tensor *planned,
                               const Tensor *inputs) {
    for (int port = 0, next = 0; port < job->model->inputs.count; port++) {
        Shape shape = planned[port].shape;
        for (; next < executable->program.axes.count && executable->program.axes.items[next].input == port;
             next++) {
            int axis = executable->program.axes.items[next].axis;
            shape.dims[axis] = planned[port].data ? shape.dims[axis] : inputs[port].shape.dims[axis];
        }
        if (job->needed[job->model->inputs.items[port]] &&
            (planned[port].dtype != inputs[port].dtype || !shape_equal(&shape, &inputs[port].shape)))
            return port;
    }
    return -1;
}

Tensor executable_output(const Executable *executable, const int64_t *sizes, int port) {
    const SizedTensor *output = &executable->outputs.items[port];
    Tensor tensor = {output->dtype, {output->rank}};
    for (int axis = 0; axis < output->rank; axis++)
        tensor.shape.dims[axis] = sizes[output->dims[axis]];
    return tensor;
}

static const char *memory_flaw(const Executable *executable, const Tensor *inputs, const int64_t *sizes,
                               const Memory *memory) {
    int64_t bytes = sizes[memory->bytes];
    EACH(const Register, entry, memory->entries)
        if (sizes[*entry] < INT32_MIN || sizes[*entry] > UINT32_MAX)
            return "a kernel's parameter needs more than 32 bits";
    if (memory->kind != MEMORY_INPUT && memory->kind != MEMORY_OUTPUT)
        return bytes < 1 || bytes > 8 * MAX_ELEMENTS ? "its bytes are out of range" : NULL;
    /* The host copies a whole memory to or from a tensor, so the two must be of one size. */
    Tensor tensor = memory->kind == MEMORY_INPUT ? inputs[memory->port]
                                                 : executable_output(executable, sizes, memory->port);
    if (shape_flaw(&tensor.shape) || bytes != dtype_bytes(tensor.dtype, shape_count(&tensor.shape)))
        return "its bytes are not those of its tensor";
    return NULL;
}

static const char *launch_flaw(const Executable *executable, const int64_t *sizes, const Launch *launch) {
    int64_t global = sizes[launch->global_size];
    if (!launch->gemm && (global < 1 || global > MAX_ELEMENTS || global % launch->local_size))
        return "global_size must be a multiple of local_size, from 1 to 2^40";
    EACH(const Binding, binding, launch->arguments) {
        int64_t bytes = sizes[executable->memories.items[binding->memory].bytes],
                texels = sizes[binding->texels];
        if (bytes == 0)
            return "a memory is empty, so no kernel can be given it";
        if (binding->texels && (texels < 1 || texels > bytes / (4 * (int64_t)dtype_size(binding->dtype))))
            return "an image does not fit its memory";
    }
    return NULL;
}

SizeFlaw executable_size(const Executable *executable, const Tensor *inputs, int64_t *sizes) {
    if (!extent_program_run(&executable->program, inputs, sizes))
        return (SizeFlaw){"these shapes are outside its ranges or guards"};
    SizeFlaw flaw = {0};
    for (int i = 0; !flaw.text && i < executable->memories.count; i++)
        flaw =
            (SizeFlaw){memory_flaw(executable, inputs, sizes, &executable->memories.items[i]), "memories", i};
    for (int i = 0; !flaw.text && i < executable->launches.count; i++)
        flaw = (SizeFlaw){launch_flaw(executable, sizes, &executable->launches.items[i]), "launches", i};
    for (int i = 0; !flaw.text && i < executable->faults.count; i++)
        flaw = (SizeFlaw){sizes[executable->faults.items[i].extent] < 0 ? "its extent is negative" : NULL,
                          "faults", i};
    return flaw;
}

const int64_t *executable_sizes(Arena *arena, const Executable *executable, const Tensor *inputs) {
    int64_t *sizes = NEW_N(arena, int64_t, executable->program.instructions.count);
    const char *flaw = executable_size(executable, inputs, sizes).text;
    if (flaw)
        fail(STATUS_INTERNAL, "a plan does not serve the request that it was made for: %s", flaw);
    return sizes;
}

int64_t executable_bytes(const Executable *executable, const int64_t *sizes, MemoryKind kind) {
    int64_t bytes = 0;
    EACH(Memory, memory, executable->memories)
        bytes += memory->kind == kind ? sizes[memory->bytes] : 0;
    return bytes;
}
