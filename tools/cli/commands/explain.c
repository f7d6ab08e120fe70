#include <stdio.h>

#include "tools/cli/command.h"
#include "tools/cli/explanation.h"
#include "tools/cli/library.h"
#include "tools/cli/page.h"
#include "tools/cli/plan_views.h"
#include "tools/cli/reports.h"
#include "tools/cli/terminal.h"
#include "tools/cli/workload.h"

static const char *explain_model(Arena *arena, const Arguments *arguments, bool with_source) {
    clf_options *options = open_options(arena, arguments);
    Workload workload =
        workload_load(arena, arguments, (WorkloadRules){.only_plans = true, .keeps_free = true});
    bool needs_device = !option_text(arguments, OPT_TARGET) || option_text(arguments, OPT_DEVICE) ||
                        option_text(arguments, OPT_THREADS);
    clf_context *context = needs_device ? open_context(arena, options) : NULL;
    return explanation(arena, context, &workload, options,
                       make_plan(arena, context, &workload, options, with_source));
}

static Exit explain(Arena *arena, const Arguments *arguments) {
    options_exclude(arguments, OPT_JSON, OPT_DOT);
    options_exclude(arguments, OPT_JSON, OPT_KERNEL);
    options_exclude(arguments, OPT_DOT, OPT_KERNEL);
    options_exclude(arguments, OPT_DOT, OPT_SOURCE);
    const char *page = option_text(arguments, OPT_HTML), *kernel = option_text(arguments, OPT_KERNEL);
    bool shows_source = option_text(arguments, OPT_SOURCE);
    const char *text = explain_model(arena, arguments, shows_source || page);
    if (page)
        save_page(arena, page, text);
    if (option_text(arguments, OPT_JSON)) {
        fputs(text, stdout);
        return EXIT_DONE;
    }

    Json report = parse_report(arena, text);
    int count = json_count(json_get(report, "kernels"));
    if (option_text(arguments, OPT_DOT))
        print_dot(arena, report);
    else if (kernel)
        print_kernels(arena, report, (int)parse_integer(OPT_KERNEL, kernel, 0, count - 1), 1, shows_source);
    else if (!page || shows_source)
        print_kernels(arena, report, 0, count, shows_source);
    if (!option_text(arguments, OPT_DOT) && !kernel)
        print_totals(arena, report);
    if (has(report, "note"))
        print_message(string_at(report, "note"));
    return EXIT_DONE;
}

const Command explain_command = {
    .name = "explain",
    .usage = "MODEL [OPTION...]",
    .summary = "show the kernels that a model becomes, and why",
    .details = "Shows each kernel with its nodes, the rules that formed it and its schedule, and\n"
               "why each edge between kernels was not fused. With --target and no --device, it\n"
               "needs no OpenCL driver.",
    .operands = ONE_MODEL,
    .options = MODEL_OPTIONS | TAKES(SOURCE) | TAKES(KERNEL) | TAKES(DOT) | TAKES(HTML),
    .execute = explain,
};
