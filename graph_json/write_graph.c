/* Writes the JSON graph format, so that reading it back gives the same model. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/json_reader.h"
#include "base/json_syntax.h"
#include "base/json_writer.h"
#include "graph_json/builder.h"
#include "graph_json/files.h"
#include "graph_json/hints.h"
#include "graph_json/safetensors.h"

static _Noreturn void cannot_write(const Model *model, const char *part, const char *reason) {
    fail(STATUS_UNSUPPORTED, "%s: cannot be written as a JSON graph: %s: %s", model->path, part, reason);
}

static const char *attr_obstacle(Arena *scratch, const Attr *attr) {
    if (attr->kind == ATTR_UNSUPPORTED)
        return arena_format(scratch, "attribute \"%s\" is %s", attr->name, attr->unsupported);
    for (int i = 0; i < attr->count; i++)
        if (attr->kind != ATTR_STRINGS || !attr_spells_number(attr->strings[i]))
            return NULL;
    return attr->count ? arena_format(scratch, "attribute \"%s\" is text that would read back as a number",
                                      attr->name)
                       : NULL;
}

static void check_writable(Arena *scratch, const Model *model) {
    EACH(Value, value, model->values) {
        if (value->unsupported)
            cannot_write(model, arena_format(scratch, "tensor \"%s\"", value->name), value->unsupported);
    }
    EACH(ModelNode, node, model->nodes) {
        EACH(Attr, attr, node->attrs) {
            const char *obstacle = attr_obstacle(scratch, attr);
            if (obstacle)
                cannot_write(model, model_node_label(scratch, node), obstacle);
            if (attr->graph)
                check_writable(scratch, attr->graph);
        }
    }
}

static void write_integer(JsonWriter *out, const char *key, int64_t value) {
    if (json_is_exact(value))
        json_put_integer(out, key, value);
    else
        json_put_string(out, key, arena_format(out->text->arena, "%" PRId64, value));
}

static void write_float(JsonWriter *out, const char *key, DType dtype, double value) {
    if (isnan(value))
        json_put_string(out, key, "nan");
    else if (isinf(value))
        json_put_string(out, key, value < 0 ? "-inf" : "inf");
    else if (dtype == F64)
        json_put_real(out, key, value);
    else
        json_put_float(out, key, (float)value);
}

static void write_tensor(JsonWriter *out, const char *key, const char *name, const Tensor *tensor) {
    json_open_object(out, key, JSON_ONE_LINE);
    if (name)
        json_put_string(out, "name", name);
    json_put_string(out, "dtype", dtype_name(tensor->dtype));
    json_put_integers(out, "shape", tensor->shape.dims, tensor->shape.rank);
    json_open_array(out, "data", JSON_ONE_LINE);
    for (int64_t at = 0, count = shape_count(&tensor->shape); at < count; at++) {
        if (dtype_is_float(tensor->dtype))
            write_float(out, NULL, tensor->dtype, element_real(tensor->dtype, tensor->data, at));
        else if (tensor->dtype == U64 && element_integer(U64, tensor->data, at) < 0)
            json_put_string(out, NULL, element_text(out->text->arena, tensor, at, 0));
        else
            write_integer(out, NULL, element_integer(tensor->dtype, tensor->data, at));
    }
    json_close_array(out);
    json_close_object(out);
}

static void write_subgraph(JsonWriter *out, const char *key, const Model *graph);

static void write_attr_item(JsonWriter *out, const char *key, const Attr *attr, int at) {
    if (attr->kind == ATTR_GRAPH)
        write_subgraph(out, key, attr->graph);
    else if (attr->kind == ATTR_TENSOR)
        write_tensor(out, key, NULL, attr->tensor);
    else if (attr->kind == ATTR_STRINGS)
        json_put_string(out, key, attr->strings[at]);
    else if (attr->integers && attr->integers[at] != 0) /* A zero may have a sign. */
        write_integer(out, key, attr->integers[at]);
    else
        write_float(out, key, F32, attr->reals[at]);
}

static void write_attr(JsonWriter *out, const Attr *attr) {
    if (!attr->is_list) {
        write_attr_item(out, attr->name, attr, 0);
        return;
    }
    json_open_array(out, attr->name, JSON_ONE_LINE);
    for (int at = 0; at < attr->count; at++)
        write_attr_item(out, NULL, attr, at);
    json_close_array(out);
}

static void write_names(JsonWriter *out, const char *key, const Model *model, const int *ids, int count) {
    json_open_array(out, key, JSON_ONE_LINE);
    for (int i = 0; i < count; i++)
        json_put_string(out, NULL, ids[i] == NO_VALUE ? "" : model->values.items[ids[i]].name);
    json_close_array(out);
}

static bool has_subgraph(const ModelNode *node) {
    EACH(Attr, attr, node->attrs)
        if (attr->graph)
            return true;
    return false;
}

static void write_node(JsonWriter *out, const Model *model, const ModelNode *node) {
    JsonLayout layout = has_subgraph(node) ? JSON_LINES : JSON_ONE_LINE;
    json_open_object(out, NULL, layout);
    json_put_string(out, "op", node->op);
    if (node->name)
        json_put_string(out, "name", node->name);
    write_names(out, "inputs", model, node->inputs.items, node_own_inputs(node));
    write_names(out, "outputs", model, node->outputs.items, node->outputs.count);
    if (node->attrs.count) {
        json_open_object(out, "attrs", layout);
        EACH(Attr, attr, node->attrs) {
            write_attr(out, attr);
        }
        json_close_object(out);
    }
    json_close_object(out);
}

static void write_declared_shape(JsonWriter *out, const Declared *declared) {
    json_open_array(out, "shape", JSON_ONE_LINE);
    for (int axis = 0; axis < declared->shape.rank; axis++) {
        if (declared->shape.dims[axis] == UNKNOWN_DIM)
            json_put_string(out, NULL, declared->dim_names[axis]);
        else
            json_put_integer(out, NULL, declared->shape.dims[axis]);
    }
    json_close_array(out);
}

static void write_declared(JsonWriter *out, const Value *value, const Declared *declared) {
    json_open_object(out, NULL, JSON_ONE_LINE);
    json_put_string(out, "name", value->name);
    if (declared->has_dtype)
        json_put_string(out, "dtype", dtype_name(declared->dtype));
    if (declared->has_shape)
        write_declared_shape(out, declared);
    else if (value->kind != VALUE_COMPUTED)
        json_put_string(out, "shape", NULL);
    json_close_object(out);
}

static void write_boundary(JsonWriter *out, const char *key, const Model *model, const int *ids, int count) {
    json_open_array(out, key, JSON_LINES);
    for (int i = 0; i < count; i++) {
        const Value *value = &model->values.items[ids[i]];
        if (value->declared)
            write_declared(out, value, value->declared);
        else
            json_put_string(out, NULL, value->name);
    }
    json_close_array(out);
}

static void write_overridable(JsonWriter *out, const Model *model) {
    json_open_array(out, "overridable", JSON_LINES);
    EACH(Value, value, model->values)
        if (value->overridable)
            write_declared(out, value, value->overridable);
    json_close_array(out);
}

/* What a model needs of version 2. One that needs none of it is written as version 1, which any release
 * reads. */
typedef struct Features {
    bool loose_shapes, overridable, any_rank, f64, subgraphs;
} Features;

static Features features_of(const Model *model) {
    Features used = {0};
    EACH(Value, value, model->values) {
        const Declared *declared = value->declared ? value->declared : value->overridable;
        used.loose_shapes |= declared && declared->is_loose;
        used.overridable |= value->overridable != NULL;
        used.any_rank |= value->kind == VALUE_INPUT && declared && !declared->has_shape;
        used.f64 |=
            (value->constant && value->constant->dtype >= F64) || (declared && declared->dtype >= F64);
    }
    EACH(ModelNode, node, model->nodes) {
        used.subgraphs |= has_subgraph(node);
        EACH(Attr, attr, node->attrs)
            used.f64 |= attr->kind == ATTR_TENSOR && attr->tensor->dtype >= F64;
    }
    return used;
}

static void write_metadata(JsonWriter *out, const Model *model) {
    json_open_object(out, "metadata", JSON_LINES);
    EACH(Metadata, entry, model->metadata) {
        (entry->is_json ? json_put_raw : json_put_string)(out, entry->key, entry->value);
    }
    json_close_object(out);
}

/* Neighbours of one kind share an entry. */
static void write_hints(JsonWriter *out, Hints hints) {
    json_open_array(out, "hints", JSON_LINES);
    for (int at = 0; at < hints.count;) {
        HintKind kind = hints.items[at].kind;
        json_open_object(out, NULL, JSON_ONE_LINE);
        json_put_string(out, "kind", hint_kind_name(kind));
        json_open_array(out, "names", JSON_ONE_LINE);
        for (; at < hints.count && hints.items[at].kind == kind; at++)
            json_put_string(out, NULL, hints.items[at].name);
        json_close_array(out);
        json_close_object(out);
    }
    json_close_array(out);
}

static void write_constants(JsonWriter *out, Weights constants) {
    json_open_array(out, "constants", JSON_LINES);
    EACH(Value, value, constants) {
        write_tensor(out, NULL, value->name, value->constant);
    }
    json_close_array(out);
}

static void write_nodes(JsonWriter *out, const Model *model) {
    json_open_array(out, "nodes", JSON_LINES);
    EACH(ModelNode, node, model->nodes) {
        write_node(out, model, node);
    }
    json_close_array(out);
    write_boundary(out, "outputs", model, model->outputs.items, model->outputs.count);
}

static void write_graph(JsonWriter *out, const Model *model, const char *weights_name, Weights constants) {
    Features used = features_of(model);
    json_open_object(out, NULL, JSON_LINES);
    json_put_integer(out, "clfuse",
                     used.loose_shapes || used.overridable || used.any_rank || used.f64 || used.subgraphs ||
                             model->hints.count
                         ? 2
                         : 1);
    json_put_string(out, "name", model->name);
    json_put_integer(out, "opset", model->opset);
    if (model->metadata.count)
        write_metadata(out, model);
    if (used.loose_shapes)
        json_put_string(out, "shapes", "loose");
    write_boundary(out, "inputs", model, model->inputs.items, model->inputs.count);
    if (weights_name)
        json_put_string(out, "weights", weights_name);
    if (constants.count)
        write_constants(out, constants);
    if (used.overridable)
        write_overridable(out, model);
    write_nodes(out, model);
    if (model->hints.count)
        write_hints(out, model->hints);
    json_close_object(out);
}

static Weights constants_of(Arena *scratch, const Model *model, bool in_text) {
    Weights chosen = {0};
    EACH(Value, value, model->values) {
        if (value->constant &&
            in_text == (suits_text(value->constant) || strcmp(value->name, SAFETENSORS_METADATA) == 0))
            PUSH(scratch, chosen, *value);
    }
    return chosen;
}

static void write_subgraph(JsonWriter *out, const char *key, const Model *graph) {
    Weights constants = constants_of(out->text->arena, graph, true);
    json_open_object(out, key, JSON_LINES);
    write_names(out, "inputs", graph, graph->inputs.items, model_own_inputs(graph));
    if (constants.count)
        write_constants(out, constants);
    write_nodes(out, graph);
    json_close_object(out);
}

static const char *weights_name_for(Arena *arena, const char *path) {
    return arena_format(arena, "%s.safetensors", path_stem(arena, path));
}

static Text graph_text(Arena *scratch, const Model *model, const char *weights_name) {
    Text text = {.arena = scratch};
    JsonWriter out = {.text = &text};
    write_graph(&out, model, weights_name, constants_of(scratch, model, true));
    if (out.mended)
        cannot_write(model, "a name or a string", "it is not valid UTF-8");
    if (text.length > MAX_JSON_BYTES)
        cannot_write(model, "the text", "it would pass the limit on size");
    return text;
}

ModelFiles model_write(FileSet *files, const Model *model, const char *path) {
    Arena *scratch = files->arena;
    check_writable(scratch, model);
    Weights weights = constants_of(scratch, model, false);
    const char *weights_name = weights_name_for(scratch, path);
    if (strcmp(weights_name, path_name(path)) == 0)
        fail(STATUS_BAD_INPUT, "%s: that name is for the weights; give the graph one that ends in .json",
             path);

    Text text = graph_text(scratch, model, weights.count ? weights_name : NULL);
    ModelFiles written = {0};
    if (weights.count) {
        written.weights = file_set_create(files, path_beside(scratch, path, weights_name));
        safetensors_write(scratch, written.weights, weights);
    }
    written.graph = file_set_save(files, path, text.chars, text.length);
    return written;
}

/* The weights that a graph already at `path` names, or "". */
static const char *replaced_weights(Arena *scratch, const char *path) {
    Bytes bytes = is_regular_file(path) ? file_map(scratch, path) : (Bytes){0};
    if (!bytes.size)
        return "";
    Json name = {0};
    Status status;
    CATCH(status, name = json_find(json_parse(scratch, path, bytes), "weights"));
    if (status == STATUS_BAD_INPUT)
        fail(status, "%s: it is no JSON graph, and would be replaced; choose another name", path);
    fail_again(status);
    return json_kind(name) == JSON_STRING ? json_string(name) : "";
}

/* Makes `path` the new graph, with its weights under the name `pending`. */
static void save_pending(Arena *scratch, const Model *model, const char *path, const char *pending,
                         FileWriter *weights) {
    const char *written = file_finish(weights), *second = path_beside(scratch, path, pending);
    file_remove(second);
    if (!file_link(written, second)) {
        FileWriter *copy = file_create(scratch, second);
        safetensors_write(scratch, copy, constants_of(scratch, model, false));
        file_commit(copy);
    }
    Text text = graph_text(scratch, model, pending);
    file_save(scratch, path, text.chars, text.length);
}

/* A graph has no checksum of its weights, and other programs read it too. So the graph on disk must name its
 * own weights at every moment: while the weights file is replaced, it names a second copy. */
void model_save(Arena *scratch, const Model *model, const char *path) {
    const char *own = replaced_weights(scratch, path), *name = weights_name_for(scratch, path);
    const char *pending = arena_format(scratch, "%s" PENDING_SUFFIX, name);
    bool was_interrupted = strcmp(own, pending) == 0;
    ModelFiles written = model_write(&(FileSet){scratch}, model, path);
    file_finish(written.graph);
    if (written.weights && !was_interrupted) {
        if (strcmp(own, name) != 0 && file_exists(path_beside(scratch, path, name)))
            fail(STATUS_BAD_INPUT,
                 "%s: its weights would replace %s, which belongs to something else; choose another name",
                 path, name);
        save_pending(scratch, model, path, pending, written.weights);
    }
    if (written.weights)
        file_commit(written.weights);
    file_commit(written.graph);
    if (written.weights || was_interrupted)
        file_remove(path_beside(scratch, path, pending));
}
