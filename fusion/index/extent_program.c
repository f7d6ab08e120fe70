#include "fusion/index/extent_program.h"

#include "base/integers.h"

/* ---- Arithmetic */

static bool add(int64_t a, int64_t b, int64_t *sum) {
    if (b > 0 ? a > INT64_MAX - b : a < INT64_MIN - b)
        return false;
    *sum = a + b;
    return true;
}

static bool multiply(int64_t a, int64_t b, int64_t *product) {
    double estimate = (double)a * (double)b, limit = 0x1.fffp62; /* Below 2^63 by more than any rounding. */
    if (estimate > limit || estimate < -limit)
        return false;
    *product = a * b;
    return true;
}

static int64_t divisor_of(int64_t value) {
    return clamp64(value, 1, (int64_t)1 << 31);
}

static int shift_for(int64_t divisor) {
    int shift = 0;
    while ((int64_t)1 << shift < divisor)
        shift++;
    return shift;
}

static bool apply(Opcode opcode, int64_t a, int64_t b, int64_t *result) {
    switch (opcode) {
    case OPCODE_ADD: return add(a, b, result);
    case OPCODE_MULTIPLY: return multiply(a, b, result);
    case OPCODE_DIVIDE: *result = floor_div(a, max64(b, 1)); return true;
    case OPCODE_MINIMUM: *result = min64(a, b); return true;
    case OPCODE_SHIFT: *result = shift_for(divisor_of(a)); return true;
    default:
        REQUIRE(opcode == OPCODE_MULTIPLIER);
        *result = ((int64_t)1 << (31 + shift_for(divisor_of(a)))) / divisor_of(a) + 1;
        return true;
    }
}

/* ---- Building */

static Register remember(ExtentCompiler *compiler, const void *key, size_t size, Register result) {
    table_put(&compiler->known, key, size, arena_copy(compiler->known.arena, &result, sizeof result));
    return result;
}

static Register compile_constant(ExtentCompiler *compiler, int64_t value) {
    return compile_instruction(compiler, OPCODE_CONSTANT, value, 0);
}

Register compile_instruction(ExtentCompiler *compiler, Opcode opcode, int64_t a, int64_t b) {
    ExtentProgram *program = compiler->program;
    const Instruction *earlier = program->instructions.items;
    int64_t key[] = {opcode, a, b}, value = 0;
    if (opcode > OPCODE_SYMBOL && earlier[a].opcode == OPCODE_CONSTANT &&
        earlier[b].opcode == OPCODE_CONSTANT && apply(opcode, earlier[a].a, earlier[b].a, &value))
        return compile_constant(compiler, value);
    const Register *known = table_get(&compiler->known, key, sizeof key);
    if (known)
        return *known;
    PUSH(compiler->arena, program->instructions, (Instruction){opcode, a, b});
    return remember(compiler, key, sizeof key, program->instructions.count - 1);
}

ExtentCompiler extent_compiler(Arena *arena, Arena *scratch, ExtentProgram *program) {
    ExtentCompiler compiler = {arena, program, {.arena = scratch}};
    *program = (ExtentProgram){0};
    compile_constant(&compiler, 0);
    return compiler;
}

/* A replaced factor keeps its own meaning, since the guard that replaced it must test it. */
static Register compile_factor(ExtentCompiler *compiler, const Factor *factor) {
    uintptr_t key = (uintptr_t)factor;
    const Register *known = table_get(&compiler->known, &key, sizeof key);
    if (known)
        return *known;
    REQUIRE(factor->kind != FACTOR_SYMBOL);
    Register a = compile_extent(compiler, factor->a), b = compile_extent(compiler, factor->b);
    Opcode opcode = factor->kind == FACTOR_MINIMUM ? OPCODE_MINIMUM : OPCODE_DIVIDE;
    return remember(compiler, &key, sizeof key, compile_instruction(compiler, opcode, a, b));
}

static Register compile_monomial(ExtentCompiler *compiler, const Monomial *term) {
    Register product = compile_factor(compiler, term->factors[term->degree - 1]);
    for (int64_t i = term->degree - 2; i >= 0; i--)
        product = compile_instruction(compiler, OPCODE_MULTIPLY, product,
                                      compile_factor(compiler, term->factors[i]));
    if (term->coefficient == 1)
        return product;
    return compile_instruction(compiler, OPCODE_MULTIPLY, product,
                               compile_constant(compiler, term->coefficient));
}

Register compile_extent(ExtentCompiler *compiler, Extent x) {
    if (!x.terms)
        return compile_constant(compiler, x.constant);
    Register sum = compile_monomial(compiler, &x.terms->terms[0]);
    for (int i = 1; i < x.terms->count; i++)
        sum = compile_instruction(compiler, OPCODE_ADD, sum, compile_monomial(compiler, &x.terms->terms[i]));
    return x.constant ? compile_instruction(compiler, OPCODE_ADD, sum, compile_constant(compiler, x.constant))
                      : sum;
}

void compile_symbols(ExtentCompiler *compiler, const Symbols *symbols) {
    ExtentProgram *program = compiler->program;
    for (int i = program->axes.count; symbols && i < symbols->symbols.count; i++) {
        const Symbol *symbol = &symbols->symbols.items[i];
        PUSH(compiler->arena, program->axes,
             (FreeAxis){symbol->factor->name, symbol->input, symbol->axis, symbol->low,
                        symbol->factor->typical, symbol->high});
        uintptr_t key = (uintptr_t)symbol->factor;
        remember(compiler, &key, sizeof key, compile_instruction(compiler, OPCODE_SYMBOL, i, 0));
    }
    for (int i = program->guards.count; symbols && i < symbols->guards.count; i++) {
        const ShapeGuard *guard = &symbols->guards.items[i];
        Register tested = compile_extent(compiler, guard->extent);
        PUSH(compiler->arena, program->guards, (RegisterGuard){tested, guard->relation});
    }
}

bool instruction_is_valid(const ExtentProgram *program, Instruction instruction) {
    int64_t limit = instruction.opcode == OPCODE_SYMBOL ? program->axes.count : program->instructions.count;
    return instruction.opcode == OPCODE_CONSTANT ||
           (instruction.a >= 0 && instruction.a < limit && instruction.b >= 0 && instruction.b < limit);
}

/* ---- Running */

static bool read_axis(const FreeAxis *axis, const Tensor *inputs, int64_t *extent) {
    const Shape *shape = &inputs[axis->input].shape;
    if (axis->axis >= shape->rank)
        return false;
    *extent = shape->dims[axis->axis];
    return axis->low <= *extent && *extent <= axis->high;
}

bool extent_program_run(const ExtentProgram *program, const Tensor *inputs, int64_t *registers) {
    int64_t extent = 0;
    EACH(const FreeAxis, axis, program->axes)
        if (!read_axis(axis, inputs, &extent))
            return false;
    for (int i = 0; i < program->instructions.count; i++) {
        const Instruction *step = &program->instructions.items[i];
        if (step->opcode == OPCODE_CONSTANT)
            registers[i] = step->a;
        else if (step->opcode == OPCODE_SYMBOL)
            read_axis(&program->axes.items[step->a], inputs, &registers[i]);
        else if (!apply(step->opcode, registers[step->a], registers[step->b], &registers[i]))
            return false;
    }
    EACH(const RegisterGuard, guard, program->guards) {
        int64_t value = registers[guard->tested];
        if (guard->relation == IS_NOT_NEGATIVE ? value < 0 : (value == 0) != (guard->relation == IS_ZERO))
            return false;
    }
    return true;
}
