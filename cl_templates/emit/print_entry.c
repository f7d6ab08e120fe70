#include "cl_templates/emit/print_entry.h"

#include "cl_templates/emit/print_chain.h"

static bool cooperates(const Printer *printer) {
    return target_cooperates(&printer->plan->target);
}

/* Each chain takes a range of the launch's tiles. */
static void print_chains(Printer *printer, int indent) {
    const Kernel *kernel = printer->kernel;
    Text *text = &printer->text;
    if (kernel->chains.count == 1) {
        text_format(text, "%*sconst int tile = index;\n", indent, "");
        print_chain(printer, &kernel->chains.items[0], 0, indent);
        return;
    }
    Extent start = fixed(0);
    int number = 0;
    EACH(ChainSchedule, chain, kernel->chains) {
        /* PoCL 3.1 miscompiles barriers in alternative branches, unless one that all reach lies between them.
         */
        if (number && cooperates(printer))
            text_format(text, "%*sbarrier(CLK_LOCAL_MEM_FENCE);\n", indent, "");
        const char *from = number ? print_extent(printer, start) : "0";
        start = extent_add(start, chain_tiles(chain));
        text_format(text, "%*sif (index >= %s && index < %s) {\n", indent, "", from,
                    print_extent(printer, start));
        text_format(text, "%*sconst int tile = index - %s;\n", indent + 4, "", from);
        if (cooperates(printer)) /* PoCL puts a barrier of its own at the start of a branch that holds one. */
            text_format(text, "%*sAFTER_BARRIER;\n", indent + 4, "");
        print_chain(printer, chain, number, indent + 4);
        text_format(text, "%*s}\n", indent, "");
        number += chain->instances.count;
    }
}

/* A work-group keeps a chain's panels in local memory, and its templates' scratch after them. */
static int64_t local_floats(const Printer *printer) {
    int64_t local = 0;
    EACH(ChainSchedule, chain, printer->kernel->chains)
        local = max64(local, chain->scratch_floats + (cooperates(printer) ? chain->panel_floats : 0));
    return local;
}

static void print_local_memory(Printer *printer) {
    Text *text = &printer->text;
    int64_t local = local_floats(printer);
    if (local && cooperates(printer))
        text_format(text, "    __local float shared[%lld] __attribute__((aligned(16)));\n", (long long)local);
    else if (local) /* PoCL 3.1 crashes if the array's address is propagated into a template that is not
                       inlined. */
        text_format(text,
                    "    __local float arrays[%lld] ALIGNED;\n    __local float *volatile shared = arrays;\n",
                    (long long)local);
    else
        text_add(text, "    __local float *const shared = 0;\n");
}

static void print_private_panels(Printer *printer) {
    int64_t panels = 0;
    EACH(ChainSchedule, chain, printer->kernel->chains)
        panels = max64(panels, chain->panel_floats);
    if (panels && !cooperates(printer))
        text_format(&printer->text, "    float panel[%lld] ALIGNED;\n", (long long)panels);
}

static bool is_callable(const Printer *printer) {
    EACH(Argument, argument, printer->kernel->arguments)
        if (argument->as_image)
            return false;
    return printer->plan->target.ownership == OWNED_BY_ITEM && printer->kernel->local_size == 1;
}

Callable callable_form(const Printer *printer) {
    if (!is_callable(printer))
        return (Callable){0};
    return (Callable){printer->kernel->arguments.count + (printer->table.count > 0), local_floats(printer)};
}

/* If the number of work-groups varies, the host may lay them along either of the first two dimensions. */
static const char *launch_index(const Printer *printer) {
    if (is_callable(printer))
        return "get_global_id(0) + get_global_id(1)";
    if (extent_is_fixed(printer->kernel->global_size))
        return cooperates(printer) ? "get_group_id(0)" : "get_global_id(0)";
    return cooperates(printer) ? "get_group_id(0) + get_group_id(1)"
                               : "get_global_id(0) + get_local_size(0) * get_group_id(1)";
}

/* A pipeline would need a port to memory for each place that reads the parameter table, so it copies the
 * table once. */
static bool copies_table(const Printer *printer) {
    return printer->plan->target.ownership == OWNED_IN_TURN;
}

void print_entry(Printer *printer) {
    const Kernel *kernel = printer->kernel;
    Text *text = &printer->text;
    Ownership ownership = printer->plan->target.ownership;
    if (is_callable(printer))
        text_add(text, "#ifdef DISPATCHED\nDISPATCHED void ENTRY(BUFFERS(restrict), int index, __local float "
                       "*shared) {\n#else\n");
    if (kernel_uses_matrix_unit(kernel))
        text_format(text, "MATRIX_KERNEL /* %s */\n",
                    matrix_unit_info(printer->plan->target.device.matrix_unit)->name);
    text_format(text,
                "__kernel __attribute__((reqd_work_group_size(%d, 1, 1))) void ENTRY(BUFFERS(restrict)) {\n",
                (int)kernel->local_size);
    require_32_bit_range(kernel->global_size, kernel->global_size);
    print_local_memory(printer);
    if (ownership != OWNED_IN_TURN)
        text_format(text, "    const int index = %s;\n", launch_index(printer));
    if (is_callable(printer))
        text_add(text, "#endif\n");
    print_private_panels(printer);
    text_format(text, "    const int worker = %s;\n", cooperates(printer) ? "get_local_id(0)" : "0");
    if (kernel_has_lines(kernel))
        text_add(text, "    const int image_line = 0;\n");
    if (copies_table(printer))
        text_add(text, "    int numbers[KERNEL(number_count)];\n    UNROLLED for (int i = 0; i < "
                       "KERNEL(number_count); i++)\n        numbers[i] = table[i];\n");
    if (ownership == OWNED_IN_TURN)
        text_format(text, "    for (int index = 0; index < %s; index++) {\n",
                    print_extent(printer, kernel_tiles(kernel)));
    print_chains(printer, ownership == OWNED_IN_TURN ? 8 : 4);
    text_add(text, ownership == OWNED_IN_TURN ? "    }\n}\n\n" : "}\n\n");
}

/* ---- Arguments */

/* Work-items may read each other's writes to it after a barrier, which `restrict` would let a compiler
 * reorder. */
static bool is_exchanged(const Printer *printer, const Argument *argument) {
    EACH_INSTANCE(instance, printer->kernel)
    EACH(Access, access, instance->code->accesses)
        if (access->buffer == argument->buffer && !access->writes)
            return argument->written && cooperates(printer);
    return false;
}

void print_argument_macros(const Printer *printer, Text *text) {
    const Kernel *kernel = printer->kernel;
    Text names = {.arena = printer->arena};
    text_add(text, "#define BUFFERS(qualifier)");
    for (int i = 0; i < kernel->arguments.count; i++) {
        const Argument *argument = &kernel->arguments.items[i];
        text_add(text, i ? ", \\\n    " : " \\\n    ");
        if (argument->as_image)
            text_format(text, "__%s_only image1d_buffer_t b%d", argument->written ? "write" : "read", i);
        else
            text_format(text, "__global %s%s *%sb%d", argument->written ? "" : "const ",
                        storage_type(printer, argument->buffer),
                        is_exchanged(printer, argument) ? "" : "qualifier ", i);
        text_format(&names, i ? ", b%d" : "b%d", i);
    }
    if (printer->table.count) {
        text_format(text, ", \\\n    TABLE(qualifier, %s, %d)", copies_table(printer) ? "table" : "numbers",
                    printer->table.count);
        text_add(&names, copies_table(printer) ? ", table, numbers" : ", numbers");
    }
    text_add(&names, kernel_has_lines(kernel) ? ", image_line" : "");
    const char *panel = !kernel_has_panels(kernel) ? ""
                        : cooperates(printer)      ? ", __local float *panel, int panel_row, int panel_column"
                                                   : ", float *panel, int panel_row, int panel_column";
    text_format(text, "\n#define ARGS_AS(qualifier) BUFFERS(qualifier)%s%s%s\n#define PASS %s%s\n",
                copies_table(printer) ? ", const int *qualifier numbers" : "",
                kernel_has_lines(kernel) ? ", int image_line" : "", panel, names.chars,
                *panel ? ", panel, panel_row, panel_column" : "");
    text_format(text, "#define PASS_TILE %s%s, first, end\n", names.chars,
                !*panel               ? ""
                : cooperates(printer) ? ", shared, panel_row, panel_column"
                                      : ", panel, panel_row, panel_column");
    if (copies_table(printer))
        text_format(text, "enum { KERNEL(number_count) = %d };\n", printer->table.count);
    text_add(text, "\n");
}
