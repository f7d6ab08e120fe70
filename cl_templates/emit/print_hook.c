#include "cl_templates/emit/print_hook.h"

#include <string.h>

#include "cl_templates/emit/print_load.h"
#include "cl_templates/emit/print_store.h"
#include "cl_templates/emit/print_value.h"

static bool gives_halves(const GroupCode *code, const Hook *hook) {
    return code->has_half_operands && hook->spec->result == RESULT_OPERAND;
}

static void print_result(Body *body, const GroupCode *code, const Expr *result) {
    HookResult kind = body->hook->spec->result;
    if (kind == RESULT_ADDRESS || kind == RESULT_BYTE_ADDRESS) {
        print_index_values(body, result->index);
        const char *address = address_text(body, result->buffer, result->index, true);
        LINE(kind == RESULT_ADDRESS ? "return %s + (%s);"
                                    : "return (__global const char *)(%s + (%s) + further);",
             buffer_name(body, result->buffer), address);
    } else if (gives_halves(code, body->hook)) {
        print_position_values(body, result);
        LINE("return %s;", halves_text(body, result));
    } else {
        print_value(body, result);
        LINE("return %s;", name_at_width(body, result, body->lanes));
    }
}

static Body open_body(Printer *printer, const Hook *hook, int indent) {
    Table empty = {.arena = printer->arena};
    return (Body){
        printer,     printer->arena,
        hook->lanes, indent,
        0,           empty,
        empty,       empty,
        hook,        extent_is(hook->short_extent, 0) ? NULL : print_extent(printer, hook->short_extent)};
}

static void print_case(Printer *printer, const GroupCode *code, const Hook *hook, const HookCase *one,
                       int indent) {
    Body opened = open_body(printer, hook, indent), *body = &opened;
    if (one->rebases) {
        const char *selector = slot_name(hook->spec->selector), *first = print_number(printer, one->first);
        LINE("%s = min(%s - %s, %s);", selector, selector, first, print_extent(printer, one->last));
    }
    EACH(Effect, effect, one->effects)
        print_effect(body, effect);
    if (one->result)
        print_result(body, code, one->result);
    else if (hook->spec->result == RESULT_BYTE_ADDRESS)
        LINE("return 0;");
}

static const char *vector_type(const Printer *printer, DType dtype, int lanes) {
    const char *scalar = compute_type(printer, dtype);
    return lanes > 1 ? arena_format(printer->arena, "%s%d", scalar, lanes) : scalar;
}

static const char *result_type(const Printer *printer, const GroupCode *code, const Hook *hook) {
    HookResult kind = hook->spec->result;
    if (kind == RESULT_NONE || kind == RESULT_BYTE_ADDRESS)
        return kind == RESULT_NONE ? "void" : "__global const char *";
    if (gives_halves(code, hook))
        return arena_format(printer->arena, "half%d", hook->lanes);
    DType dtype = kind == RESULT_TEST          ? BOOL
                  : kind == RESULT_WORD        ? I32
                  : kind == RESULT_ACCUMULATOR ? code->accumulator
                                               : code->compute;
    const Expr *result = hook->cases.items[0].result;
    REQUIRE(strcmp(compute_type(printer, result->dtype), compute_type(printer, dtype)) == 0);
    if (kind != RESULT_ADDRESS)
        return vector_type(printer, dtype, hook->lanes);
    return arena_format(printer->arena, "%sconst %s *",
                        result->buffer->kind == BUFFER_PANEL ? "" : "__global ",
                        compute_type(printer, dtype));
}

/* Templates unroll a window's taps. As Offsets, those become constant displacements from one address; as
 * ints, a CPU driver would widen and analyse each tap's address apart. */
static bool is_offset(Slot slot) {
    return slot == SLOT_FURTHER || slot == SLOT_Y || slot == SLOT_X;
}

static void print_parameter(Printer *printer, const GroupCode *code, const Hook *hook, Slot slot) {
    bool is_index = slot < SLOT_VALUE || slot == SLOT_LEVEL,
         is_list = slot == SLOT_SUMS || slot == SLOT_ROW_SUMS;
    const char *type = is_offset(slot) ? "Offset"
                       : is_index
                           ? "int"
                           : vector_type(printer, code->accumulator, slot == SLOT_ROW_SUMS ? 1 : hook->lanes);
    text_format(&printer->text, is_list ? ", const %s *%s" : ", %s %s", type, slot_name(slot));
}

static void print_starts_function(Printer *printer, const GroupCode *code, const Hook *hook) {
    text_format(&printer->text, "HOOK int8 THIS(%s_starts)(ARGS", hook->spec->name);
    for (const Slot *slot = hook->spec->parameters; *slot; slot++)
        if (*slot != hook->steps_along)
            print_parameter(printer, code, hook, *slot);
    text_add(&printer->text, ") {\n    int8 starts = (int8)0;\n");
    Body body = open_body(printer, hook, 1);
    EACH(const Expr *, load, hook->loads) {
        if (start_number(&body, *load) < 0)
            continue;
        print_position_values(&body, *load);
        print_start(&body, *load);
    }
    text_add(&printer->text, "    return starts;\n}\n\n");
}

void print_hook(Printer *printer, const GroupCode *code, const Hook *hook) {
    Text *text = &printer->text;
    if (hook->steps_along)
        print_starts_function(printer, code, hook);
    text_format(text, "HOOK %s THIS(%s)(ARGS", result_type(printer, code, hook), hook->spec->name);
    for (const Slot *slot = hook->spec->parameters; *slot; slot++)
        print_parameter(printer, code, hook, *slot);
    text_add(text, hook->steps_along ? ", int8 starts) {\n" : ") {\n");
    int count = hook->cases.count;
    for (int i = 0; i < count; i++) {
        const HookCase *one = &hook->cases.items[i];
        if (i < count - 1)
            text_format(text, "    %sif (%s < %lld) {\n", i ? "} else " : "", slot_name(hook->spec->selector),
                        (long long)one->limit);
        else if (i)
            text_add(text, "    } else {\n");
        print_case(printer, code, hook, one, count > 1 ? 2 : 1);
    }
    text_add(text, count > 1 ? "    }\n}\n\n" : "}\n\n");
}
