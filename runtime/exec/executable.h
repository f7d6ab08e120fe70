/* An executable is all that a run needs of a plan: memory, and a list of launches. It names no OpenCL object,
 * so it can be made without a device, and stored.
 *
 * Whatever may depend on a request's shapes is a Register of its extent program. `sizes` always means the
 * values of those registers for one request. */
#ifndef RUNTIME_EXEC_EXECUTABLE_H
#define RUNTIME_EXEC_EXECUTABLE_H

#include "fusion/index/extent_program.h"
#include "runtime/exec/clblast.h"
#include "runtime/exec/job.h"
#include "runtime/program/programs.h"

typedef enum MemoryKind {
    MEMORY_INPUT,
    MEMORY_OUTPUT,
    MEMORY_CONSTANT,
    MEMORY_SCRATCH,
    MEMORY_FAULTS,
    MEMORY_TABLE, /* A kernel's parameters, which the host writes for each new shape. */
    MEMORY_KIND_COUNT
} MemoryKind;

/* One buffer on the device. Intermediates whose lifetimes do not meet share a MEMORY_SCRATCH. */
typedef struct Memory {
    MemoryKind kind;
    Register bytes;
    int port; /* Its place among the model's inputs, or among the job's outputs. */
    DType dtype;

    int state;          /* For the input or the output of a state, that state's number plus 1; else 0. */
    StateUpdate update; /* Of such an output. In place, the input has no memory of its own. */

    /* MEMORY_CONSTANT: its contents, ready or to be evaluated, and what stands for them. */
    const void *data;
    const Prim *initialiser;
    Hash identity;

    ARRAY(Register) entries; /* MEMORY_TABLE: each is one int32. */
} Memory;

static inline bool memory_is_port(const Memory *memory) {
    return memory->kind == MEMORY_INPUT || memory->kind == MEMORY_OUTPUT;
}

typedef struct Binding {
    int memory;
    Register texels; /* If not register 0, the memory is read as an image of so many texels. */
    DType dtype;     /* An image's texel is four elements of this type. */
} Binding;

typedef struct Launch {
    KernelSource kernel;
    Register global_size;
    int64_t local_size;
    ARRAY(Binding) arguments;
    const GemmShape *gemm; /* If set, CLBlast computes it from three arguments, and there is no source. */
} Launch;

typedef struct SizedTensor {
    DType dtype;
    int rank;
    Register dims[MAX_RANK];
} SizedTensor;

typedef struct FaultMessage {
    const char *text;
    Register extent; /* If not register 0, the text goes on with the range of indices into this extent. */
} FaultMessage;

typedef struct Executable {
    const char *prelude;
    bool exact;
    bool narrows_i64; /* Kernels see only the low word of an i64. */
    ARRAY(Memory) memories;
    ARRAY(Launch) launches; /* One for each of the plan's kernels. */
    ARRAY(SizedTensor) outputs;
    ARRAY(FaultMessage) faults; /* One for each word of MEMORY_FAULTS. */
    int *memory_of;             /* For each of the plan's buffers. */
    ExtentProgram program;
} Executable;

/* The last step of planning, since printing a kernel may record a guard. */
const Executable *executable_from_plan(Arena *arena, const Planned *planned);

/* Writes a constant's contents. */
void memory_fill(const Executable *executable, const Memory *memory, void *destination);

/* ---- For one request */

/* The first needed input that differs from `planned` in dtype, in rank, or along an axis that the executable
 * does not leave free; or -1. */
int executable_differing_input(const Executable *executable, const Job *job, const Tensor *planned,
                               const Tensor *inputs);

/* Why an executable cannot serve some inputs. */
typedef struct SizeFlaw {
    const char *text; /* NULL if it can. */
    const char *list; /* Where the flaw is: "memories", "launches" or "faults"; NULL for the program. */
    int index;        /* In that list. */
} SizeFlaw;

/* Fills `sizes`, and checks all that the host relies on, as a stored program cannot be trusted. It allocates
 * nothing. */
SizeFlaw executable_size(const Executable *executable, const Tensor *inputs, int64_t *sizes);

/* The same for inputs that it must serve. */
const int64_t *executable_sizes(Arena *arena, const Executable *executable, const Tensor *inputs);

/* Its dtype and shape. */
Tensor executable_output(const Executable *executable, const int64_t *sizes, int port);

/* Of all memory of this kind. */
int64_t executable_bytes(const Executable *executable, const int64_t *sizes, MemoryKind kind);

#endif
