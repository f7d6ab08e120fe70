/* An executable is all that a run needs of a plan: memory, and a list of launches. It names no OpenCL object,
 * so it can be made without a device, and stored. */
#ifndef RUNTIME_EXEC_EXECUTABLE_H
#define RUNTIME_EXEC_EXECUTABLE_H

#include "runtime/exec/clblast.h"
#include "runtime/exec/planning.h"
#include "runtime/program/programs.h"

typedef enum MemoryKind {
    MEMORY_INPUT,
    MEMORY_OUTPUT,
    MEMORY_CONSTANT,
    MEMORY_SCRATCH,
    MEMORY_FAULTS
} MemoryKind;

/* One buffer on the device. Intermediates whose lifetimes do not meet share a MEMORY_SCRATCH. */
typedef struct Memory {
    MemoryKind kind;
    int64_t bytes;
    int port; /* Its place among the model's inputs, or among the job's outputs. */
    DType dtype;

    /* MEMORY_CONSTANT: its contents, ready or to be evaluated, and what stands for them. */
    const void *data;
    const Prim *initialiser;
    Hash identity;
} Memory;

typedef struct Binding {
    int memory;
    int64_t texels; /* If not 0, it is read as an image of so many, each of four elements of */
    DType dtype;    /* this type. */
} Binding;

typedef struct Launch {
    KernelSource kernel;
    int64_t global_size, local_size;
    ARRAY(Binding) arguments;
    const GemmShape *gemm; /* If set, CLBlast computes it from three arguments, and there is no source. */
} Launch;

typedef struct Executable {
    const char *prelude;
    bool exact;
    bool narrows_i64; /* Kernels see only the low word of an i64. */
    ARRAY(Memory) memories;
    ARRAY(Launch) launches;     /* One for each of the plan's kernels. */
    ARRAY(Tensor) outputs;      /* Their dtypes and shapes. */
    ARRAY(const char *) faults; /* The message for each word of MEMORY_FAULTS. */
    int *memory_of;             /* For each of the plan's buffers. */
} Executable;

/* What a job's earlier plans have shown to vary from shape to shape. Such numbers are lifted out of the
 * kernels' text, so that later shapes need no compile; all else stays literal, and fast. Zero it, and give it
 * an arena. */
typedef struct Variation {
    Table kernels;
} Variation;

/* `variation` may be NULL. */
const Executable *executable_from_plan(Arena *arena, const Planned *planned, Variation *variation);

/* Writes a constant's `bytes`. */
void memory_fill(const Memory *memory, void *destination);

/* Of all memory of this kind. */
int64_t executable_bytes(const Executable *executable, MemoryKind kind);

#endif
