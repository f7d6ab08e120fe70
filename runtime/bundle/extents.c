#include "runtime/bundle/extents.h"

#include <string.h>

static const char *const opcode_names[OPCODE_COUNT] = {
    [OPCODE_CONSTANT] = "constant", [OPCODE_SYMBOL] = "axis",    [OPCODE_MULTIPLIER] = "multiplier",
    [OPCODE_SHIFT] = "shift",       [OPCODE_ADD] = "add",        [OPCODE_MULTIPLY] = "multiply",
    [OPCODE_DIVIDE] = "divide",     [OPCODE_MINIMUM] = "minimum"};

static const char *const relation_names[] = {
    [IS_NOT_NEGATIVE] = "not_negative", [IS_ZERO] = "zero", [IS_NOT_ZERO] = "not_zero"};

/* ---- Writing */

/* As ["add", 3, 4]. */
static void put_step(JsonWriter *out, const char *name, const int64_t *operands, int count) {
    json_open_array(out, NULL, JSON_ONE_LINE);
    json_put_string(out, NULL, name);
    for (int i = 0; i < count; i++)
        json_put_integer(out, NULL, operands[i]);
    json_close_array(out);
}

void put_extent_program(JsonWriter *out, const ExtentProgram *program, const Model *model) {
    if (!program->axes.count)
        return;
    json_open_object(out, "extents", JSON_LINES);
    json_open_array(out, "axes", JSON_LINES);
    EACH(const FreeAxis, axis, program->axes) {
        json_open_object(out, NULL, JSON_ONE_LINE);
        json_put_string(out, "input", model->values.items[model->inputs.items[axis->input]].name);
        json_put_integer(out, "axis", axis->axis);
        json_put_integer(out, "low", axis->low);
        json_put_integer(out, "typical", axis->typical);
        json_put_integer(out, "high", axis->high);
        json_close_object(out);
    }
    json_close_array(out);
    json_open_array(out, "registers", JSON_LINES);
    for (int i = 1; i < program->instructions.count; i++) {
        const Instruction *step = &program->instructions.items[i];
        put_step(out, opcode_names[step->opcode], (int64_t[]){step->a, step->b},
                 opcode_operands(step->opcode));
    }
    json_close_array(out);
    json_open_array(out, "guards", JSON_LINES);
    EACH(const RegisterGuard, guard, program->guards)
        put_step(out, relation_names[guard->relation], (int64_t[]){guard->tested}, 1);
    json_close_array(out);
    json_close_object(out);
}

void put_size(JsonWriter *out, const char *key, const ExtentProgram *program, Register size) {
    if (register_is_fixed(program, size)) {
        json_put_integer(out, key, program->instructions.items[size].a);
        return;
    }
    json_open_object(out, key, JSON_ONE_LINE);
    json_put_integer(out, "register", size);
    json_close_object(out);
}

void put_sizes(JsonWriter *out, const char *key, const ExtentProgram *program, const Register *sizes,
               int count) {
    json_open_array(out, key, JSON_ONE_LINE);
    for (int i = 0; i < count; i++)
        put_size(out, NULL, program, sizes[i]);
    json_close_array(out);
}

/* ---- Reading */

static FreeAxis read_axis(Arena *arena, Json json, const Bundle *bundle, const Table *inputs) {
    json_check_keys(json, (const char *const[]){"input", "axis", "low", "typical", "high", NULL});
    const Tensor *input = table_get_name(inputs, json_string(json_get(json, "input")));
    if (!input)
        json_fail(json, "there is no such input");
    FreeAxis axis = {.input = (int)(input - bundle->inputs)};
    axis.axis = (int)json_integer(json_get(json, "axis"), 0, input->shape.rank - 1);
    axis.low = json_integer(json_get(json, "low"), 1, INT32_MAX);
    axis.typical = json_integer(json_get(json, "typical"), axis.low, INT32_MAX);
    axis.high = json_integer(json_get(json, "high"), axis.typical, INT32_MAX);
    const Model *model = bundle->model;
    if (!axis_is_free(model->values.items[model->inputs.items[axis.input]].declared, axis.axis))
        json_fail(json, "the graph does not leave this axis free");
    axis.name = axis_name(arena, model, axis.input, axis.axis);
    return axis;
}

/* Gives the place in `names` of a step's first item. */
static int read_step_name(Json step, const char *const *names, int count) {
    Json name = json_first(step, JSON_ARRAY);
    for (int i = 0; name.item && i < count; i++)
        if (strcmp(json_string(name), names[i]) == 0)
            return i;
    json_fail(step, "this names no known operation");
}

static void read_operands(Json step, int64_t *operands, int count) {
    if (json_count(step) != 1 + count)
        json_fail(step, "this takes %s", count == 1 ? "one number" : "two numbers");
    Json item = json_first(step, JSON_ARRAY);
    for (int i = 0; i < count; i++)
        operands[i] = json_integer(item = json_next(item), INT64_MIN, INT64_MAX);
}

static void read_program(Arena *arena, Json json, Bundle *bundle, const Table *inputs) {
    ExtentProgram *program = &bundle->executable.program;
    json_check_keys(json, (const char *const[]){"axes", "registers", "guards", NULL});
    JSON_EACH(entry, json_get(json, "axes")) {
        FreeAxis axis = read_axis(arena, entry, bundle, inputs);
        const FreeAxis *last = program->axes.count ? &program->axes.items[program->axes.count - 1] : NULL;
        if (last && (last->input == axis.input ? last->axis >= axis.axis : last->input > axis.input))
            json_fail(entry, "free axes must be listed once each, in the order of the inputs");
        PUSH(arena, program->axes, axis);
    }
    int64_t operands[2] = {0};
    JSON_EACH(step, json_get(json, "registers")) {
        Opcode opcode = (Opcode)read_step_name(step, opcode_names, OPCODE_COUNT);
        operands[1] = 0;
        read_operands(step, operands, opcode_operands(opcode));
        Instruction instruction = {opcode, operands[0], operands[1]};
        if (!instruction_is_valid(program, instruction))
            json_fail(step, "an operand must be a listed axis, or an earlier register");
        PUSH(arena, program->instructions, instruction);
    }
    JSON_EACH(step, json_get(json, "guards")) {
        Relation relation = (Relation)read_step_name(step, relation_names, COUNT_OF(relation_names));
        read_operands(step, operands, 1);
        if (operands[0] < 0 || operands[0] >= program->instructions.count)
            json_fail(step, "there is no such register");
        PUSH(arena, program->guards, (RegisterGuard){(Register)operands[0], relation});
    }
}

SizeReader read_extent_program(Arena *arena, Arena *scratch, Json json, Bundle *bundle, const Table *inputs) {
    ExtentCompiler compiler = extent_compiler(arena, scratch, &bundle->executable.program);
    if (json.item)
        read_program(arena, json, bundle, inputs);
    return (SizeReader){compiler, bundle->executable.program.instructions.count};
}

Register read_size(SizeReader *reader, Json json, int64_t low, int64_t high) {
    if (json_kind(json) != JSON_OBJECT)
        return compile_extent(&reader->compiler, fixed(json_integer(json, low, high)));
    json_check_keys(json, (const char *const[]){"register", NULL});
    return (Register)json_integer(json_get(json, "register"), 0, reader->stored_count - 1);
}
