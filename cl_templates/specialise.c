#include <math.h>
#include <string.h>

#include "base/integers.h"
#include "cl_templates/embedded.h"
#include "cl_templates/printer.h"

static const char *template_text(const char *name) {
    static const struct {
        const char *name, *text;
    } templates[] = {
        {"map", template_map},
        {"transpose", template_transpose},
        {"row", template_row},
        {"window", template_window},
        {"scan", template_scan},
        {"contract_private", template_contract_private},
        {"contract_group", template_contract_group},
        {"winograd", template_winograd},
        {"attention_private", template_attention_private},
        {"attention_group", template_attention_group},
    };
    int at = 0;
    while (at < COUNT_OF(templates) && strcmp(templates[at].name, name) != 0)
        at++;
    REQUIRE(at < COUNT_OF(templates));
    return templates[at].text;
}

/* ---- Numbers */

/* Counts a number, and gives its place in the table if it is lifted; else NULL. */
static const char *lift(Printer *printer, int32_t bits) {
    bool lifted = printer->lifts_all || (printer->lifted && printer->lifted[printer->number_count]);
    printer->number_count++;
    if (!lifted)
        return NULL;
    PUSH(printer->arena, printer->table, bits);
    return arena_format(printer->arena, "numbers[%d]", printer->table.count - 1);
}

const char *print_number(Printer *printer, int64_t value) {
    if (value < INT32_MIN || value > INT32_MAX)
        fail(STATUS_UNSUPPORTED, "a kernel would need an index past 2^31; try a smaller batch");
    const char *place = lift(printer, (int32_t)value);
    return place ? place : arena_format(printer->arena, "%d", (int)value);
}

const char *print_real(Printer *printer, float value) {
    if (!isfinite(value))
        return isnan(value) ? "NAN" : value > 0 ? "INFINITY" : "(-INFINITY)";
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    const char *place = bits ? lift(printer, bits) : NULL;
    if (place)
        return arena_format(printer->arena, "as_float(%s)", place);
    Text digits = {.arena = printer->arena};
    text_number(&digits, value, true);
    const char *suffix = strpbrk(digits.chars, ".e") ? "f" : ".0f";
    return arena_format(printer->arena, signbit(value) ? "(%s%s)" : "%s%s", digits.chars, suffix);
}

/* ---- Stages */

static void print_stage(Printer *printer, const Stage *stage, int number) {
    Text *text = &printer->text;
    text_format(text, "#define STAGE(name) KERNEL(s%d_##name)\n", number);
    bool has_type = false;
    EACH(Define, define, stage->defines) {
        has_type |= strcmp(define->name, "TYPE") == 0;
        if (define->text || define->liftable)
            text_format(text, "#define %s %s\n", define->name,
                        define->text ? define->text : print_number(printer, define->value));
        else
            text_format(text, "#define %s %lld\n", define->name, (long long)define->value);
    }
    text_add(text, has_type ? "\n" : "#define TYPE float\n\n");
    EACH(Hook *, hook, stage->hooks)
        print_hook(printer, *hook);
    text_format(text, "%s\n", template_text(stage->template_name));
    EACH(Define, define, stage->defines)
        text_format(text, "#undef %s\n", define->name);
    text_add(text, has_type ? "#undef STAGE\n\n" : "#undef TYPE\n#undef STAGE\n\n");
}

/* ---- The entry point */

static bool cooperates(const Printer *printer) {
    return printer->plan->schedule.ownership == OWNED_BY_GROUP;
}

/* Runs one tile of a chain, whose stages are numbered from `number` on. */
static void print_chain(Printer *printer, const Chain *chain, int number, int indent) {
    Text *text = &printer->text;
    bool is_staged = chain->stages.count > 1;
    const char *block = print_number(printer, chain->block), *rows = print_number(printer, chain->rows);
    const char *parts = is_staged ? "1" : print_number(printer, chain->parts);
    text_format(text, "%*sconst int first = tile / %s * %s, end = min(first + %s, %s);\n", indent, "", parts,
                block, block, rows);
    if (!is_staged) {
        text_format(text, "%*sKERNEL(s%d_run)(PASS_TILE, tile %% %s, worker, shared);\n", indent, "", number,
                    parts);
        return;
    }
    for (int i = 0; i < chain->stages.count; i++) {
        int64_t count = chain->stages.items[i]->tiling.parts;
        if (count > 1)
            text_format(text, "%*sROLLED for (int part = 0; part < %s; part++)\n    ", indent, "",
                        print_number(printer, count));
        text_format(text, "%*sKERNEL(s%d_run)(PASS_TILE, %s, worker, shared + %lld);\n", indent, "",
                    number + i, count > 1 ? "part" : "0",
                    cooperates(printer) ? (long long)chain->panel_floats : 0);
        /* The last stage needs one too, as the chain may be in a branch: see prelude.cl. */
        if (cooperates(printer))
            text_format(text, "%*sbarrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);\n", indent, "");
    }
}

/* Each chain takes a range of the launch's tiles. */
static void print_chains(Printer *printer, int indent) {
    const Kernel *kernel = printer->kernel;
    Text *text = &printer->text;
    bool may_overshoot = printer->plan->schedule.ownership == OWNED_BY_ITEM && kernel->local_size > 1;
    if (kernel->chains.count == 1 && !may_overshoot) {
        text_format(text, "%*sconst int tile = index;\n", indent, "");
        print_chain(printer, kernel->chains.items[0], 0, indent);
        return;
    }
    int64_t start = 0;
    int number = 0;
    EACH(Chain *, chain, kernel->chains) {
        /* PoCL 3.1 miscompiles barriers in alternative branches, unless one that all reach lies between them.
         */
        if (start && cooperates(printer))
            text_format(text, "%*sbarrier(CLK_LOCAL_MEM_FENCE);\n", indent, "");
        const char *from = start ? print_number(printer, start) : "0";
        start += chain_tiles(*chain);
        text_format(text, "%*sif (index >= %s && index < %s) {\n", indent, "", from,
                    print_number(printer, start));
        text_format(text, "%*sconst int tile = index - %s;\n", indent + 4, "", from);
        print_chain(printer, *chain, number, indent + 4);
        text_format(text, "%*s}\n", indent, "");
        number += (*chain)->stages.count;
    }
}

static bool has_panels(const Kernel *kernel) {
    EACH(Chain *, chain, kernel->chains)
        if ((*chain)->panels.count)
            return true;
    return false;
}

/* A work-group keeps a chain's panels in local memory, and its stages' scratch after them. */
static void print_on_chip_memory(Printer *printer) {
    Text *text = &printer->text;
    int64_t panels = 0, local = 0;
    EACH(Chain *, chain, printer->kernel->chains) {
        panels = max64(panels, (*chain)->panel_floats);
        local = max64(local, (*chain)->scratch_floats + (cooperates(printer) ? (*chain)->panel_floats : 0));
    }
    if (local && cooperates(printer))
        text_format(text, "    __local float shared[%lld] __attribute__((aligned(16)));\n", (long long)local);
    else if (local) /* PoCL 3.1 crashes if the array's address is propagated into a template that is not
                       inlined. */
        text_format(text,
                    "    __local float arrays[%lld] ALIGNED;\n    __local float *volatile shared = arrays;\n",
                    (long long)local);
    else
        text_add(text, "    __local float *const shared = 0;\n");
    if (panels && !cooperates(printer))
        text_format(text, "    float panel[%lld] ALIGNED;\n", (long long)panels);
}

static void print_entry(Printer *printer) {
    const Kernel *kernel = printer->kernel;
    Text *text = &printer->text;
    Ownership ownership = printer->plan->schedule.ownership;
    text_format(text,
                "__kernel __attribute__((reqd_work_group_size(%d, 1, 1))) void ENTRY(BUFFERS(restrict)) {\n",
                (int)kernel->local_size);
    print_on_chip_memory(printer);
    text_format(text, "    const int worker = %s;\n", cooperates(printer) ? "get_local_id(0)" : "0");
    if (ownership == OWNED_IN_TURN)
        text_format(text, "    for (int index = 0; index < %s; index++) {\n",
                    print_number(printer, kernel_tiles(kernel)));
    else
        text_format(text, "    const int index = %s(0);\n",
                    cooperates(printer) ? "get_group_id" : "get_global_id");
    print_chains(printer, ownership == OWNED_IN_TURN ? 8 : 4);
    text_add(text, ownership == OWNED_IN_TURN ? "    }\n}\n\n" : "}\n\n");
}

/* ---- Arguments */

const char *storage_type(const Printer *printer, const Buffer *buffer) {
    static const char *const types[DTYPE_COUNT] = {
        [F32] = "float", [F16] = "half", [I64] = "long",  [I32] = "int",
        [I8] = "char",   [U8] = "uchar", [BOOL] = "uchar"};
    return buffer->dtype == I64 && !printer->plan->options.device.has_int64 ? "int2" : types[buffer->dtype];
}

/* Work-items may read each other's writes to it after a barrier, which `restrict` would let a compiler
 * reorder. */
static bool is_exchanged(const Printer *printer, const Argument *argument) {
    EACH(Chain *, chain, printer->kernel->chains)
        EACH(Stage *, stage, (*chain)->stages)
            EACH(Use, use, (*stage)->uses)
                if (use->buffer == argument->buffer && !use->writes)
                    return argument->written && cooperates(printer);
    return false;
}

/* Templates pass ARGS on to their hooks as PASS, without knowing what they are. */
static void print_argument_macros(const Printer *printer, Text *text) {
    const Kernel *kernel = printer->kernel;
    Text names = {.arena = printer->arena};
    text_add(text, "#define BUFFERS(qualifier)");
    for (int i = 0; i < kernel->arguments.count; i++) {
        const Argument *argument = &kernel->arguments.items[i];
        text_add(text, i ? ", \\\n    " : " \\\n    ");
        if (argument->as_image)
            text_format(text, "__read_only image1d_buffer_t b%d", i);
        else
            text_format(text, "__global %s%s *%sb%d", argument->written ? "" : "const ",
                        storage_type(printer, argument->buffer),
                        is_exchanged(printer, argument) ? "" : "qualifier ", i);
        text_format(&names, i ? ", b%d" : "b%d", i);
    }
    if (printer->table.count) {
        text_add(text, ", \\\n    __global const int *qualifier numbers");
        text_add(&names, ", numbers");
    }
    const char *panel = !has_panels(kernel)   ? ""
                        : cooperates(printer) ? ", __local float *panel, int panel_row"
                                              : ", float *panel, int panel_row";
    text_format(text, "\n#define ARGS_AS(qualifier) BUFFERS(qualifier)%s\n#define PASS %s%s\n", panel,
                names.chars, *panel ? ", panel, panel_row" : "");
    text_format(text, "#define PASS_TILE %s%s, first, end\n", names.chars,
                !*panel               ? ""
                : cooperates(printer) ? ", shared, first"
                                      : ", panel, first");
    text_add(text, "\n");
}

/* All of a kernel's source but its name. */
static const char *print_kernel(Printer *printer) {
    printer->text.arena = printer->arena;
    int number = 0;
    EACH(Chain *, chain, printer->kernel->chains)
        EACH(Stage *, stage, (*chain)->stages)
            print_stage(printer, *stage, number++);
    print_entry(printer);
    Text whole = {.arena = printer->arena};
    print_argument_macros(printer, &whole);
    text_add(&whole, printer->text.chars);
    text_add(&whole, "#undef BUFFERS\n#undef ARGS_AS\n#undef PASS\n#undef PASS_TILE\n");
    return whole.chars;
}

Skeleton kernel_skeleton(Arena *arena, const Plan *plan, const Kernel *kernel) {
    Printer printer = {arena, plan, kernel, .lifts_all = true};
    Hash hash = hash_string(print_kernel(&printer));
    return (Skeleton){hash, printer.table};
}

Specialised specialise(Arena *arena, const Plan *plan, const Kernel *kernel, const bool *lifted) {
    Printer printer = {arena, plan, kernel, .lifted = lifted};
    const char *text = print_kernel(&printer);
    int modes[] = {plan->options.exact, plan->options.device.has_int64, plan->schedule.workers};
    char digits[HASH_TEXT_SIZE];
    hash_text(hash_more(hash_string(text), modes, sizeof modes), digits);
    const char *name = arena_format(
        arena, "%s_%.16s", stage_family_name(kernel->chains.items[0]->stages.items[0]->family), digits);
    const char *source = arena_format(
        arena, "#define ENTRY %s\n#define KERNEL(name) %s_##name\n%s#undef KERNEL\n#undef ENTRY\n", name,
        name, text);
    return (Specialised){name, source, printer.table};
}

const char *specialise_prelude(Arena *arena, const Plan *plan) {
    return arena_format(arena,
                        "%s#pragma OPENCL FP_CONTRACT %s\n#define HAS_INT64 %d\n#define WORKERS %d\n#define "
                        "UNROLL_COUNT %d\n\n%s\n%s\n",
                        has_half_arithmetic(plan) ? "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n" : "",
                        plan->options.exact ? "OFF" : "ON", plan->options.device.has_int64,
                        plan->schedule.workers, (int)max64(plan->schedule.unroll_count, 1), template_prelude,
                        template_math);
}
