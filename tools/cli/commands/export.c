#include <stdio.h>

#include "fusion/target/kinds.h"
#include "runtime/bundle/bundle.h"
#include "runtime/bundle/read.h"
#include "runtime/flow/export.h"
#include "runtime/runner/model.h"
#include "tools/cli/command.h"
#include "tools/cli/library.h"
#include "tools/cli/reports.h"
#include "tools/cli/terminal.h"
#include "tools/cli/workload.h"

static void print_json(Arena *arena, const Bundle *bundle) {
    JsonWriter out = open_report(arena);
    json_put_string(&out, "path", bundle->folder);
    json_put_string(&out, "target", target_kind_name(bundle->facts.kind));
    json_put_integer(&out, "launches", bundle->executable.launches.count);
    json_put_integer(&out, "weight_bytes", (int64_t)bundle->weights.size);
    json_put_integer(&out, "binary_bytes", (int64_t)bundle->binary.size);
    fputs(close_report(&out), stdout);
}

static void print_summary(Arena *arena, const Bundle *bundle, const clf_context *context) {
    if (bundle->is_host_program) {
        printf("wrote %s: a host program for %s, with %s\n", printable(arena, bundle->folder),
               target_kind_name(bundle->facts.kind),
               count_text(arena, (int64_t)bundle->segments.count, "binary", "binaries"));
        return;
    }
    printf("wrote %s: %s for %s, %s of packed weights, %s\n", printable(arena, bundle->folder),
           count_text(arena, bundle->executable.launches.count, "launch", "launches"),
           target_kind_name(bundle->facts.kind), amount_text(arena, (double)bundle->weights.size, "B"),
           bundle->binary.size
               ? arena_format(arena, "a binary for %s", printable(arena, context_property(context, "name")))
               : "no binary");
    if (bundle->facts.kind == TARGET_FPGA && !bundle->binary.size)
        puts("build one with its build_intel.sh or build_amd.sh, and run the bundle with --binary");
}

static Exit export(Arena *arena, const Arguments *arguments) {
    const char *folder = option_text(arguments, OPT_OUTPUT);
    if (!folder)
        fail(STATUS_BAD_INPUT, "export needs a folder to write: -o DIR");
    if (option_text(arguments, OPT_BINARY))
        fail(STATUS_BAD_INPUT, "--binary is for running a bundle, not for exporting one");
    clf_options *given = open_options(arena, arguments);
    Workload workload =
        workload_load(arena, arguments, (WorkloadRules){.only_plans = true, .keeps_free = true});
    Options options = workload_options(arena, &workload, given);
    if (workload.handle->bundle)
        bundle_lend_options(workload.handle->bundle, &options);
    clf_context *context = !options.target || options.device ? open_context(arena, given) : NULL;
    Arena *scratch = arena_child(arena);
    export_model(scratch, &(Export){workload.model, &options, workload.inputs, context, folder});
    arena_release(scratch);

    const Bundle *bundle = bundle_read(arena, folder, NULL);
    if (option_text(arguments, OPT_JSON))
        print_json(arena, bundle);
    else
        print_summary(arena, bundle, context);
    return EXIT_DONE;
}

const Command export_command = {
    .name = "export",
    .usage = "MODEL -o DIR [OPTION...]",
    .summary = "write a bundle that runs with no compiler",
    .details = "Plans a model, and writes its kernels, launches and packed weights, with the\n"
               "device's binary. DIR then serves as a MODEL, at any extent of the axes that -i\n"
               "and --dim leave free. With --target and no --device it needs no OpenCL driver,\n"
               "and makes no binary; for fpga it writes the commands that build one.",
    .operands = ONE_MODEL,
    .options = MODEL_OPTIONS | TAKES(OUTPUT),
    .execute = export,
};
