#include "cl_templates/emit/print_chain.h"

#define FORMAT(...) arena_format(printer->arena, __VA_ARGS__)
#define LINE(depth, ...) text_format(&printer->text, "%*s%s\n", indent + 4 * (depth), "", FORMAT(__VA_ARGS__))

/* The names of a tile's bounds along each side. Without halos there is one side, which counts units. */
static const char *const starts[] = {"panel_row", "panel_column"}, *const ends[] = {"bottom", "right"};

static void print_call(Printer *printer, const Instance *instance, int number, const char *part, int indent) {
    bool has_lines = !extent_is(instance->nest.line, 0);
    if (has_lines) {
        const char *length = print_extent(printer, instance->nest.line);
        LINE(0,
             "ROLLED for (int image_line = %s, from = first, to = end; image_line * %s < to; image_line++) {",
             print_division(printer, "first", instance->nest.line, false), length);
        LINE(1, "const int first = max(from - image_line * %s, 0), end = min(to - image_line * %s, %s);",
             length, length, length);
    }
    LINE(has_lines, "KERNEL(s%d_run)(PASS_TILE, %s, worker, shared + %lld);", number, part,
         (long long)instance->scratch_offset);
    if (has_lines)
        LINE(0, "}");
}

static void print_lone_group(Printer *printer, const ChainSchedule *chain, int number, int indent) {
    const char *block = print_extent(printer, chain->block), *rows = print_extent(printer, chain->rows);
    bool has_parts = !extent_is(chain->parts, 1) || printer->plan->target.minimises_kernels;
    LINE(0, "const int first = %s * %s, end = min(first + %s, %s)%s;",
         has_parts ? print_division(printer, "tile", chain->parts, false) : "tile", block, block, rows,
         kernel_has_panels(printer->kernel) ? ", panel_row = 0, panel_column = 0" : "");
    print_call(printer, &chain->instances.items[0], number,
               has_parts ? print_division(printer, "tile", chain->parts, true) : "0", indent);
}

static void print_tile(Printer *printer, const ChainSchedule *chain, int indent) {
    if (!chain->shape->has_halos) {
        const char *block = print_extent(printer, chain->block);
        LINE(0, "const int panel_row = tile * %s, bottom = min(panel_row + %s, %s), panel_column = 0;", block,
             block, print_extent(printer, chain->rows));
        return;
    }
    LINE(0, "const int image = %s, box = %s;", print_division(printer, "tile", chain->parts, false),
         print_division(printer, "tile", chain->parts, true));
    for (int side = 0; side < 2; side++) {
        const char *length = print_number(printer, chain->box[side]);
        LINE(0, "const int %s = %s * %s, %s = min(%s + %s, %s);", starts[side],
             print_division(printer, "box", boxes_along(chain, 1), side), length, ends[side], starts[side],
             length,
             print_extent(printer, chain->instances.items[chain->instances.count - 1].region->sides[side]));
    }
}

/* Declares the pixels that an instance computes, from (y0, x0) up to (y1, x1). */
static void print_box(Printer *printer, const Instance *instance, int indent) {
    for (int side = 0; side < 2; side++) {
        Reach reach = instance->region->reach[side];
        const char *extent = print_extent(printer, instance->region->sides[side]),
                   *scale = print_number(printer, reach.scale);
        if (side && !instance->nest.is_narrow_box)
            LINE(1, "const int x0 = 0, x1 = %s;", extent);
        else
            LINE(1, "const int %c0 = max(%s * %s + %s, 0), %c1 = min(%s * (%s - 1) + %s, %s);", "yx"[side],
                 scale, starts[side], print_number(printer, reach.low), "yx"[side], scale, ends[side],
                 print_number(printer, reach.high + 1), extent);
    }
}

/* Opens a block that has the rows `first` to `end`, and returns its depth. */
static int open_rows(Printer *printer, const ChainSchedule *chain, const Instance *instance, int indent) {
    LINE(0, "{");
    if (!chain->shape->has_halos) {
        const char *each =
            instance->region ? FORMAT(" * %s", print_number(printer, rows_in_unit(chain, instance))) : "";
        LINE(1,
             instance->is_whole ? "const int first = 0, end = 1;"
                                : "const int first = panel_row%s, end = bottom%s;",
             each, each);
        return 1;
    }
    const char *height = print_extent(printer, instance->region->sides[0]),
               *width = print_extent(printer, instance->region->sides[1]);
    print_box(printer, instance, indent);
    /* A box may lie wholly in the padding, and a template needs a row. */
    LINE(1, "ROLLED for (int y = y0; y < (x0 < x1 ? y1 : y0); y += %s) {",
         instance->nest.is_narrow_box ? "1" : "y1 - y0");
    LINE(2, "const int first = (image * %s + y) * %s + x0, end = first + %s;", height, width,
         instance->nest.is_narrow_box ? "x1 - x0" : "(y1 - y0) * x1");
    return 2;
}

void print_chain(Printer *printer, const ChainSchedule *chain, int number, int indent) {
    bool cooperates = target_cooperates(&printer->plan->target);
    if (chain->instances.count == 1) {
        print_lone_group(printer, chain, number, indent);
        return;
    }
    print_tile(printer, chain, indent);
    EACH(Instance, instance, chain->instances) {
        bool has_parts = !extent_is(instance->tiling.parts, 1);
        if (cooperates && instance > chain->instances.items)
            LINE(0, "AFTER_BARRIER;");
        int depth = open_rows(printer, chain, instance, indent);
        if (has_parts)
            LINE(depth, "ROLLED for (int part = 0; part < %s; part++)",
                 print_extent(printer, instance->tiling.parts));
        print_call(printer, instance, number++, has_parts ? "part" : "0", indent + 4 * (depth + has_parts));
        while (depth--)
            LINE(depth, "}");
        /* The last template needs one too, as the chain may be in a branch: see prelude.cl. */
        if (cooperates)
            LINE(0, "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);");
    }
}
