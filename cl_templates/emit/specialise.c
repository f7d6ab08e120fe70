#include "cl_templates/emit/specialise.h"

#include <string.h>

#include "cl_templates/emit/print_entry.h"
#include "cl_templates/emit/print_hook.h"
#include "cl_templates/emit/template_text.h"

static const char *operand_type(const Printer *printer, const GroupCode *code) {
    return code->has_half_operands ? "half" : compute_type(printer, code->compute);
}

static int64_t constant_number(const GroupCode *code, const char *name) {
    int at = 0;
    while (at < code->constants.count && strcmp(code->constants.items[at].name, name) != 0)
        at++;
    REQUIRE(at < code->constants.count && !code->constants.items[at].is_extent);
    return extent_number(code->constants.items[at].value);
}

/* Kernels are put together into programs later, so each has the text, and the first one's is compiled. */
static void print_subroutine(Printer *printer, const GroupCode *code) {
    const Subroutine *subroutine = code->subroutine;
    Text name = {.arena = printer->arena};
    text_format(&name, "%s_%s_%s", subroutine->template_name, operand_type(printer, code),
                compute_type(printer, code->accumulator));
    for (int i = 0; i < MAX_SUBROUTINE_CONSTANTS && subroutine->constants[i]; i++)
        text_format(&name, "_%lld", (long long)constant_number(code, subroutine->constants[i]));
    text_format(&printer->text, "#define SHARED(name) %s_##name\n#ifndef %s\n#define %s\n%s#endif\n\n",
                name.chars, name.chars, name.chars, template_text(subroutine->template_name));
}

static void print_instance(Printer *printer, const GroupCode *code, int number) {
    Text *text = &printer->text;
    text_format(text, "#define THIS(name) KERNEL(s%d_##name)\n#define OPERAND %s\n#define TYPE %s\n", number,
                operand_type(printer, code), compute_type(printer, code->accumulator));
    EACH(TemplateConstant, constant, code->constants)
        if (constant->is_extent)
            text_format(text, "#define %s %s\n", constant->name, print_extent(printer, constant->value));
        else
            text_format(text, "#define %s %lld\n", constant->name, (long long)extent_number(constant->value));
    text_add(text, "\n");
    EACH(Hook *, hook, code->hooks)
        print_hook(printer, code, *hook);
    if (code->subroutine)
        print_subroutine(printer, code);
    text_format(text, code->subroutine ? "%s#undef SHARED\n" : "%s\n", template_text(code->template_name));
    EACH(TemplateConstant, constant, code->constants)
        text_format(text, "#undef %s\n", constant->name);
    text_add(text, "#undef TYPE\n#undef OPERAND\n#undef THIS\n\n");
}

/* All of a kernel's source but its name. */
static const char *print_kernel(Printer *printer) {
    printer->text.arena = printer->arena;
    int number = 0;
    EACH_INSTANCE(instance, printer->kernel) print_instance(printer, instance->code, number++);
    print_entry(printer);
    Text whole = {.arena = printer->arena};
    print_argument_macros(printer, &whole);
    text_add(&whole, printer->text.chars);
    text_add(&whole, "#undef BUFFERS\n#undef ARGS_AS\n#undef PASS\n#undef PASS_TILE\n");
    return whole.chars;
}

Specialised specialise(Arena *arena, const Plan *plan, const Kernel *kernel) {
    Printer printer = {arena, plan, kernel};
    const char *text = print_kernel(&printer);
    int modes[] = {plan->options.exact, plan->options.device.has_int64, plan->target.workers};
    char digits[HASH_TEXT_SIZE];
    hash_text(hash_more(hash_string(text), modes, sizeof modes), digits);
    const char *name = arena_format(
        arena, "%s_%.16s", template_kind_name(first_instance(kernel)->nest.variant->traits.kind), digits);
    const char *source = arena_format(
        arena, "#define ENTRY %s\n#define KERNEL(name) %s_##name\n%s#undef KERNEL\n#undef ENTRY\n", name,
        name, text);
    return (Specialised){name, source, printer.table, callable_form(&printer)};
}

static const char *half_moves(Arena *arena, const Target *target) {
    if (!target->needs_vector_pointers)
        return "";
    return arena_format(arena, "#define HAS_FP16 %d\n%s\n", target->device.has_fp16, template_text("halves"));
}

static const char *matrix_prelude(Arena *arena, const DeviceFacts *device) {
    const MatrixUnitInfo *unit = matrix_unit_info(device->matrix_unit);
    return arena_format(
        arena,
        "#define MATRIX_UNIT_%s\n#define MATRIX_IS_EMULATED %d\n#define MATRIX_WAVE %d\n"
        "#define MATRIX_ROWS %d\n#define MATRIX_COLUMNS %d\n#define MATRIX_DEPTH %d\n"
        "#define MATRIX_LEFT_WORDS %d\n#define MATRIX_RIGHT_WORDS %d\n#define MATRIX_SUMS %d\n\n%s\n",
        unit->name, device->emulates_matrix_unit, unit->wave, unit->rows, unit->columns, MATRIX_DEPTH,
        unit->left_words, unit->right_words, matrix_sums(unit), template_text("matrix_units"));
}

static Specialised self_test(Arena *arena, int workers, const char *functions, const char *kernel) {
    const char *text = arena_format(arena, "#define WORKERS %d\n\n%s\n%s%s", workers,
                                    template_text("prelude"), functions, kernel);
    char digits[HASH_TEXT_SIZE];
    const char *name = arena_format(arena, "self_test_%.16s", hash_text(hash_string(text), digits));
    return (Specialised){name, arena_format(arena, "#define ENTRY %s\n%s", name, text)};
}

Specialised specialise_matrix_self_test(Arena *arena, const Target *target) {
    return self_test(arena, target->workers, matrix_prelude(arena, &target->device),
                     template_text("matrix_self_test"));
}

Specialised specialise_dot_self_test(Arena *arena) {
    return self_test(arena, 1, template_text("dot"), template_text("dot_self_test"));
}

static bool uses_dot(const Plan *plan) {
    EACH(Kernel *, kernel, plan->kernels)
        EACH_INSTANCE(instance, *kernel)
    if (instance->code->uses_dot)
        return true;
    return false;
}

const char *specialise_prelude(Arena *arena, const Plan *plan) {
    return arena_format(arena,
                        "%s#pragma OPENCL FP_CONTRACT %s\n#define HAS_INT64 %d\n#define WORKERS %d\n#define "
                        "UNROLL_COUNT %d\n\n%s\n%s\n%s%s%s",
                        has_half_type(&plan->options) ? "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
                                                      : "",
                        plan->options.exact ? "OFF" : "ON", plan->options.device.has_int64,
                        plan->target.workers, (int)max64(plan->target.unroll_count, 1),
                        template_text("prelude"), template_text("math"), half_moves(arena, &plan->target),
                        plan_matrix_unit(plan) ? matrix_prelude(arena, &plan->target.device) : "",
                        uses_dot(plan) ? template_text("dot") : "");
}
