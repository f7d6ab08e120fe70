#include "runtime/exec/executable.h"

#include <string.h>

#include "base/integers.h"
#include "cl_templates/emit/specialise.h"
#include "fusion/eval/evaluate.h"

static int add_memory(Arena *arena, Executable *executable, Memory memory) {
    PUSH(arena, executable->memories, memory);
    return executable->memories.count - 1;
}

static void plan_memory(Arena *arena, Executable *executable, const Planned *planned) {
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
        Memory memory = {kinds[buffer->kind], buffer_bytes(buffer), buffer->port, buffer->dtype};
        if (buffer->kind == BUFFER_INPUT)
            memory.port = input_port[buffer->port];
        if (buffer->kind == BUFFER_WEIGHT) {
            memory.initialiser = buffer->prim;
            memory.identity = hash_more(buffer->prim->hash, &buffer->dtype, sizeof buffer->dtype);
        }
        executable->memory_of[buffer->id] =
            memory.kind == MEMORY_SCRATCH ? -1 : add_memory(arena, executable, memory);
    }
    const SharedMemory *shared = &planned->plan->temporaries;
    for (int id = 0; id < planned->plan->buffers.count; id++)
        if (shared->allocation_of[id] >= 0)
            executable->memory_of[id] = executable->memories.count + shared->allocation_of[id];
    EACH(int64_t, bytes, shared->bytes)
        add_memory(arena, executable, (Memory){MEMORY_SCRATCH, *bytes});
}

/* ---- Launches */

typedef struct Seen {
    int32_t *numbers;
    bool *varies;
} Seen;

static const bool *find_lifted(Arena *scratch, const Plan *plan, const Kernel *kernel, Table *seen_kernels) {
    Skeleton skeleton = kernel_skeleton(scratch, plan, kernel);
    size_t count = (size_t)skeleton.numbers.count;
    /* On a chip all kernels of a skeleton are one. Elsewhere only a layer's own earlier shapes count. */
    int source = plan->target.minimises_kernels ? 0 : first_instance(kernel)->nest.group->anchor->source;
    Hash key = hash_more(skeleton.hash, &source, sizeof source);
    Seen *seen = table_get(seen_kernels, &key, sizeof key);
    if (!seen) {
        seen = NEW(seen_kernels->arena, Seen);
        seen->numbers = arena_copy(seen_kernels->arena, skeleton.numbers.items, count * sizeof(int32_t));
        seen->varies = NEW_N(seen_kernels->arena, bool, count);
        table_put(seen_kernels, &key, sizeof key, seen);
    }
    for (size_t i = 0; i < count; i++)
        seen->varies[i] |= seen->numbers[i] != skeleton.numbers.items[i];
    return seen->varies;
}

static Launch make_launch(Arena *arena, Executable *executable, const Kernel *kernel, const Specialised *made,
                          Table *sources) {
    KernelSource *source = table_get_name(sources, made->name);
    if (!source) {
        source = NEW(arena, KernelSource);
        *source = (KernelSource){arena_string(arena, made->name), arena_string(arena, made->source)};
        table_put_name(sources, made->name, source);
    }
    Launch launch = {*source, kernel->global_size, kernel->local_size};
    EACH(Argument, argument, kernel->arguments) {
        const Buffer *buffer = argument->buffer;
        PUSH(arena, launch.arguments,
             (Binding){executable->memory_of[buffer->id], argument->as_image ? buffer->count / 4 : 0,
                       buffer->dtype});
    }
    size_t bytes = (size_t)made->table.count * sizeof(int32_t);
    if (bytes) {
        Memory table = {MEMORY_CONSTANT, (int64_t)bytes, .dtype = I32,
                        .data = arena_copy(arena, made->table.items, bytes),
                        .identity = hash_bytes(made->table.items, bytes)};
        PUSH(arena, launch.arguments, (Binding){add_memory(arena, executable, table)});
    }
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

static void make_launches(Arena *arena, Executable *executable, const Plan *plan, Variation *variation) {
    Arena *scratch = arena_child(arena);
    Table sources = {.arena = arena}, own = {.arena = arena};
    const bool **lifted = NEW_N(arena, const bool *, plan->kernels.count);
    for (int i = 0; i < plan->kernels.count && plan->options.flexible; i++) {
        if (!gemm_of(plan->kernels.items[i]))
            lifted[i] =
                find_lifted(scratch, plan, plan->kernels.items[i], variation ? &variation->kernels : &own);
        arena_release(scratch);
    }
    for (int i = 0; i < plan->kernels.count; i++) {
        if (gemm_of(plan->kernels.items[i])) {
            PUSH(arena, executable->launches,
                 make_gemm_launch(arena, executable, gemm_of(plan->kernels.items[i])));
            continue;
        }
        Specialised made = specialise(scratch, plan, plan->kernels.items[i], lifted[i]);
        PUSH(arena, executable->launches,
             make_launch(arena, executable, plan->kernels.items[i], &made, &sources));
        arena_release(scratch);
    }
}

static const char *fault_message(Arena *arena, const Model *model, const Prim *gather) {
    if (!gather)
        return arena_format(arena,
                            "%s: an i64 value needs more than 32 bits, and the device has no 64-bit integers",
                            model->path);
    long long extent = gather->inputs[0]->shape.dims[gather->gather.axis];
    return arena_format(arena, "%s: %s: an index is outside [%lld, %lld]", model->path,
                        model_node_label(arena, &model->nodes.items[gather->source]), -extent, extent - 1);
}

const Executable *executable_from_plan(Arena *arena, const Planned *planned, Variation *variation) {
    const Plan *plan = planned->plan;
    Executable *executable = NEW(arena, Executable);
    *executable =
        (Executable){specialise_prelude(arena, plan), plan->options.exact, !plan->options.device.has_int64};
    plan_memory(arena, executable, planned);
    Status status;
    CATCH(status, make_launches(arena, executable, plan, variation));
    if (status != STATUS_OK)
        fail(status, "%s: %s", planned->job->model->path, last_error());
    EACH(Buffer *, output, plan->outputs)
        PUSH(arena, executable->outputs, (Tensor){(*output)->dtype, (*output)->prim->shape});
    EACH(Fault, fault, plan->faults)
        PUSH(arena, executable->faults, fault_message(arena, planned->job->model, fault->gather));
    return executable;
}

void memory_fill(const Memory *memory, void *destination) {
    if (memory->data)
        memcpy(destination, memory->data, (size_t)memory->bytes);
    else
        evaluate_into(memory->initialiser, memory->dtype, destination);
}

int64_t executable_bytes(const Executable *executable, MemoryKind kind) {
    int64_t bytes = 0;
    EACH(Memory, memory, executable->memories)
        bytes += memory->kind == kind ? memory->bytes : 0;
    return bytes;
}
