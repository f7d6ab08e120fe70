#include "graph_json/model.h"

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

int model_find(const Model *model, const char *name) {
    const int *id = table_get_name(&model->by_name, name);
    return id ? *id : NO_VALUE;
}

int model_find_overridable(const Model *model, const char *name) {
    int id = model_find(model, name);
    return id != NO_VALUE && model->values.items[id].overridable ? id : NO_VALUE;
}

Model *model_copy(Arena *arena, const Model *model) {
    Model *copy = arena_copy(arena, model, sizeof *model);
    copy->values.items = arena_copy(arena, model->values.items, (size_t)model->values.count * sizeof(Value));
    copy->values.capacity = model->values.count;
    copy->inputs.capacity = model->inputs.count;
    EACH(const Value, value, model->values)
        copy->inputs.capacity += value->overridable != NULL;
    copy->inputs.items = NEW_N(arena, int, copy->inputs.capacity);
    for (int i = 0; i < model->inputs.count; i++)
        copy->inputs.items[i] = model->inputs.items[i];
    return copy;
}

void model_override(Model *copy, int value) {
    Value *constant = &copy->values.items[value];
    REQUIRE(constant->overridable && copy->inputs.count < copy->inputs.capacity);
    *constant = (Value){constant->name, VALUE_INPUT, .producer = constant->producer,
                        .declared = constant->overridable};
    copy->inputs.items[copy->inputs.count++] = value;
}

const char *model_node_label(Arena *arena, const ModelNode *node) {
    if (node->name)
        return arena_format(arena, "node \"%s\" (%s)", node->name, node->op);
    return arena_format(arena, "node %d (%s)", node->position, node->op);
}
