#include "graph_json/load.h"

#include <string.h>

#include "graph_json/builder.h"
#include "graph_json/files.h"
#include "graph_json/npy.h"
#include "graph_json/onnx/import.h"
#include "graph_json/read_graph.h"
#include "graph_json/safetensors.h"

/* Text of any sort goes to the JSON reader, which can best say what is wrong with it. */
static bool is_text(Bytes bytes) {
    static const unsigned char json_starts[] = {'{', '[', 0xEF, 0xFE,
                                                0xFF}; /* The last three start byte-order marks. */
    if (memchr(json_starts, bytes.data[0], sizeof json_starts))
        return true;
    /* Protobuf's tags and lengths are control characters. NUL is not counted, as UTF-16 is full of it. */
    for (size_t i = 0; i < bytes.size && i < 256; i++)
        if (bytes.data[i] && bytes.data[i] < ' ' && !strchr("\t\r\n", bytes.data[i]))
            return false;
    return true;
}

static void read_any_format(ModelBuilder *builder, Bytes bytes) {
    const char *path = builder->model->path;
    refuse_foreign_file(path, bytes);
    if (is_npy(bytes))
        fail(STATUS_BAD_INPUT, "%s: this is a NumPy array, not a model", path);
    if (is_safetensors(bytes))
        fail(STATUS_BAD_INPUT,
             "%s: this is a safetensors file, which holds weights but no graph; give the .json or .onnx file",
             path);
    if (is_text(bytes)) {
        read_graph(builder, bytes);
        file_evict(bytes);
        return;
    }
#if CLF_WITH_ONNX
    onnx_read_model(builder, bytes);
#else
    fail(STATUS_UNSUPPORTED,
         "%s: this is no JSON graph, and this build cannot read ONNX; convert it with `clfuse import`", path);
#endif
}

const Model *model_load(Arena *arena, const char *path, const FileSource *source) {
    Model *model = NEW(arena, Model);
    *model = (Model){.path = arena_string(arena, path),
                     .name = path_stem(arena, path),
                     .opset = DEFAULT_OPSET,
                     .by_name = {.arena = arena}};
    ModelBuilder builder = {.arena = arena, .scratch = arena_child(arena), .source = source, .model = model};
    read_any_format(&builder, source_read(source, arena, path));
    builder_finish(&builder);
    arena_release(builder.scratch);
    return model;
}
