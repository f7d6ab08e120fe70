/* What every libFuzzer target shares. A target defines try_input(), which may fail() but must not crash. */
#ifndef TESTS_FUZZ_FUZZING_H
#define TESTS_FUZZ_FUZZING_H

#include <stdlib.h>
#include <string.h>

#include "fusion/target/kinds.h"
#include "graph_json/load.h"
#include "runtime/flow/flow.h"

static void try_input(Arena *arena, Bytes input);

/* A short input may fairly ask for gigabytes, which would only slow the search. */
static void *capped_source(size_t count, size_t size) {
    return count * size > 1 << 20 ? NULL : calloc(count, size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static Arena arena;
    Status status;
    arena_source = capped_source;
    on_broken_invariant = abort;
    CATCH(status, try_input(&arena, (Bytes){data, size}));
    arena_release(&arena);
    (void)status;
    return 0;
}

/* Every path gives the input itself, so that a fuzzer reads no file. */
static inline Bytes read_input(void *input, Arena *arena, const char *path) {
    (void)arena;
    (void)path;
    return *(const Bytes *)input;
}

typedef struct Planning {
    Arena *arena;
    const Job *job;
    const Options *options;
    const Tensor *inputs;
} Planning;

/* Each segment of a host program, or else the one plan. */
static inline void plan_all(void *user) {
    const Planning *planning = user;
    Arena *arena = planning->arena;
    const char *stop;
    if (!flow_plan(arena, planning->job, planning->options, planning->inputs, (Pass){PASS_DRY}, &stop))
        executable_sizes(arena, job_plan(arena, planning->job, planning->inputs)->executable,
                         planning->inputs);
}

/* Loads the input as a model, then plans and prints it. The input's length picks the target and options. */
static inline void plan_input(Arena *arena, Bytes input) {
    const Model *model = model_load(arena, "input", &(FileSource){read_input, &input});
    model_hash(model);
    size_t pick = input.size;
    DeviceFacts facts = usual_facts((TargetKind)(pick % TARGET_KIND_COUNT));
    Options options = {.fusion = (FusionOption)(pick / TARGET_KIND_COUNT % 3),
                       .precision = pick % 5 ? PRECISION_OPTION_F32 : PRECISION_OPTION_F16,
                       .exact = pick % 7 == 0};
    Job job = job_create(arena, model, &options, &facts);

    /* Small inputs may decide shapes, and take their values from the input's last bytes. */
    Tensor *tensors = NEW_N(arena, Tensor, model->inputs.count);
    for (int i = 0; i < model->inputs.count; i++) {
        const Declared *declared = model->values.items[model->inputs.items[i]].declared;
        if (!job.needed[model->inputs.items[i]])
            continue;
        Tensor *tensor = &tensors[i];
        *tensor = (Tensor){declared->dtype, declared->shape};
        double count = 1;
        for (int axis = 0; axis < tensor->shape.rank; axis++) {
            if (tensor->shape.dims[axis] == UNKNOWN_DIM)
                tensor->shape.dims[axis] = (int64_t)(pick % 11);
            count *= (double)tensor->shape.dims[axis];
        }
        if (count > 2 * MAX_RANK || dtype_is_float(tensor->dtype))
            continue;
        void *data = arena_alloc(arena, tensor_bytes(tensor), 1);
        for (size_t at = 0; at < (size_t)count; at++)
            element_set_integer(tensor->dtype, data, (int64_t)at, input.data[(pick - 1 - at) % pick] % 7 - 2);
        tensor->data = data;
    }
    job_attempt(&job, (Closure){plan_all, &(Planning){arena, &job, &options, tensors}});
}

#endif
