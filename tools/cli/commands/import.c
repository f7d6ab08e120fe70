#include <stdio.h>

#include "graph_json/load.h"
#include "graph_json/model.h"
#include "tools/cli/command.h"
#include "tools/cli/reports.h"
#include "tools/cli/terminal.h"

static Exit import(Arena *arena, const Arguments *arguments) {
    const char *path = option_text(arguments, OPT_OUTPUT);
    if (!path)
        fail(STATUS_BAD_INPUT, "import needs a file to write: -o MODEL.json");
    if (is_directory(path))
        fail(STATUS_BAD_INPUT, "%s is a folder; -o takes the graph's file, such as %s", path,
             path_join(arena, path, "model.json"));
    if (is_directory(arguments->operands.items[0]))
        fail(STATUS_BAD_INPUT, "%s is a folder; a bundle's graph is its model.json",
             arguments->operands.items[0]);
    const Model *model = model_load(arena, arguments->operands.items[0], NULL);
    make_directories(path_folder(arena, path));
    model_save(arena, model, path);

    int64_t weight_bytes = 0;
    EACH(const Value, value, model->values)
        if (value->constant)
            weight_bytes += (int64_t)tensor_bytes(value->constant);
    if (option_text(arguments, OPT_JSON)) {
        JsonWriter out = open_report(arena);
        json_put_string(&out, "path", path);
        json_put_integer(&out, "nodes", model->nodes.count);
        json_put_integer(&out, "weight_bytes", weight_bytes);
        fputs(close_report(&out), stdout);
    } else {
        printf("wrote %s: %s, %s of weights\n", printable(arena, path),
               count_text(arena, model->nodes.count, "node", "nodes"),
               amount_text(arena, (double)weight_bytes, "B"));
    }
    return EXIT_DONE;
}

const Command import_command = {
    .name = "import",
    .usage = "MODEL.onnx -o MODEL.json",
    .summary = "write a model as a JSON graph, with its weights beside it",
    .details = "Writes a model as a JSON graph, and its weights beside it as safetensors.\n"
               "It needs no device, and keeps operators that clfuse cannot run.",
    .operands = ONE_MODEL,
    .options = TAKES(OUTPUT) | TAKES(JSON),
    .execute = import,
};
