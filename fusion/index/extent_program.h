/* What the host works out for each new shape: a plan's extents and guards, as a flat program.
 *
 * Each instruction writes the register of its own number, from earlier registers. Register 0 holds 0. The
 * program refers to nothing in the plan, so it can be stored. */
#ifndef FUSION_INDEX_EXTENT_PROGRAM_H
#define FUSION_INDEX_EXTENT_PROGRAM_H

#include "fusion/index/extents.h"

typedef int Register;

typedef enum Opcode {
    OPCODE_CONSTANT, /* The number `a`. */
    OPCODE_SYMBOL,   /* The extent of free axis number `a`. */

    /* Of register `a` as a divisor d: floor(2^(31 + shift) / d) + 1, and the shift, ceil(log2 d). */
    OPCODE_MULTIPLIER,
    OPCODE_SHIFT,

    /* Of registers `a` and `b`. Division rounds down, and takes a divisor below 1 as 1. */
    OPCODE_ADD,
    OPCODE_MULTIPLY,
    OPCODE_DIVIDE,
    OPCODE_MINIMUM,
    OPCODE_COUNT
} Opcode;

typedef struct Instruction {
    Opcode opcode;
    int64_t a, b;
} Instruction;

typedef struct FreeAxis {
    const char *name;
    int input, axis; /* `input` is a place in Model.inputs. */
    int64_t low, typical, high;
} FreeAxis;

typedef struct RegisterGuard {
    Register tested;
    Relation relation;
} RegisterGuard;

typedef struct ExtentProgram {
    ARRAY(FreeAxis) axes;
    ARRAY(Instruction) instructions;
    ARRAY(RegisterGuard) guards;
} ExtentProgram;

/* ---- Building */

typedef struct ExtentCompiler {
    Arena *arena;
    ExtentProgram *program;
    Table known; /* From an instruction, a polynomial or a factor to its Register. */
} ExtentCompiler;

/* Starts an empty program in `arena`. The compiler itself needs `scratch`. */
ExtentCompiler extent_compiler(Arena *arena, Arena *scratch, ExtentProgram *program);

/* Gives the program the free axes and the guards. It comes before any symbolic extent is compiled, and again
 * after any further guard is recorded. `symbols` may be NULL. */
void compile_symbols(ExtentCompiler *compiler, const Symbols *symbols);

/* Equal instructions share a register. */
Register compile_instruction(ExtentCompiler *compiler, Opcode opcode, int64_t a, int64_t b);
Register compile_extent(ExtentCompiler *compiler, Extent x);

/* 1 or 2. */
static inline int opcode_operands(Opcode opcode) {
    return opcode < OPCODE_ADD ? 1 : 2;
}

/* Whether it may come next in the program. For instructions that were read from a file. */
bool instruction_is_valid(const ExtentProgram *program, Instruction instruction);

static inline bool register_is_fixed(const ExtentProgram *program, Register which) {
    return program->instructions.items[which].opcode == OPCODE_CONSTANT;
}

/* ---- Running */

/* Fills one register for each instruction, from the shapes of the model's inputs, and allocates nothing.
 * False if an axis is missing or outside its range, a guard fails, or a value would pass 64 bits. */
bool extent_program_run(const ExtentProgram *program, const Tensor *inputs, int64_t *registers);

#endif
