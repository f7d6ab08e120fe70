#include "graph_json/read_graph.h"

#include <inttypes.h>
#include <string.h>

#include "graph_json/declared.h"
#include "graph_json/files.h"
#include "graph_json/hints.h"
#include "graph_json/read_tensor.h"
#include "graph_json/safetensors.h"

static const char *const value_keys[] = {"name", "dtype", "shape", NULL};

/* Gives the name of an input, an output or a constant, and has messages about it say so. */
static const char *read_name(const ModelBuilder *builder, Json *object, const char *role) {
    const char *name = json_string(json_get(*object, "name"));
    if (!*name)
        json_fail(*object, "this %s has an empty name", role);
    object->context = arena_format(builder->scratch, "%s \"%s\"", role, name);
    return name;
}

static Declared *read_declaration(const ModelBuilder *builder, Json json, bool is_loose) {
    Declared *declared = read_declared(builder->arena, json);
    declared->is_loose = is_loose;
    return declared;
}

static void read_input(ModelBuilder *builder, Json json, bool is_loose) {
    json_check_keys(json, value_keys);
    const char *name = read_name(builder, &json, "input");
    json_get(json, "shape");
    Declared *declared = read_declaration(builder, json, is_loose);
    declare_input(declared);
    builder_add_value(builder, (Value){.name = name, .kind = VALUE_INPUT, .declared = declared},
                      "a graph input");
}

static void read_overridable(ModelBuilder *builder, Json json, bool is_loose) {
    bool is_object = json_kind(json) == JSON_OBJECT;
    if (is_object)
        json_check_keys(json, value_keys);
    const char *name = is_object ? read_name(builder, &json, "overridable constant") : json_string(json);
    Declared *declared =
        is_object ? read_declaration(builder, json, is_loose) : NEW(builder->arena, Declared);
    if (!builder_allow_override(builder, name, declared, is_object && json_find(json, "shape").item))
        json_fail(json, "\"%s\" must be a constant or a weight, of a dtype that an input can have", name);
}

static void read_output(ModelBuilder *builder, Json json, bool is_loose) {
    if (json_kind(json) != JSON_OBJECT) {
        builder_add_output(builder, json_string(json), NULL, NULL);
        return;
    }
    json_check_keys(json, value_keys);
    const char *name = read_name(builder, &json, "output");
    builder_add_output(builder, name, read_declaration(builder, json, is_loose), NULL);
}

static void read_constant(ModelBuilder *builder, TensorReader *tensors, Json json) {
    if (json_find(json, "name").item)
        read_name(builder, &json, "constant");
    const Tensor *tensor = read_tensor(tensors, json); /* First, as it knows a misspelt "name". */
    Value value = {.name = json_string(json_get(json, "name")), .kind = VALUE_CONSTANT, .constant = tensor};
    builder_add_value(builder, value, "a constant");
}

static void read_weights(ModelBuilder *builder, const char *name) {
    const char *owner = builder->model->path;
    Bytes bytes = source_read_beside(builder->source, builder->arena, owner, name);
    Weights weights =
        safetensors_read(builder->arena, builder->scratch, path_beside(builder->scratch, owner, name), bytes);
    EACH(Value, weight, weights) {
        builder_add_value(builder, *weight, "a tensor in the weights file");
    }
}

static bool is_number(Json json) {
    return json_kind(json) != JSON_STRING || attr_spells_number(json_string(json));
}

/* An attribute's values are `count` siblings, from `item` on. */
static void read_numbers(Arena *arena, Attr *attr, Json item, int count) {
    double *reals = NEW_N(arena, double, count);
    int64_t *integers = NEW_N(arena, int64_t, count);
    bool whole = true;
    for (int i = 0; i < count; i++, item = json_next(item)) {
        if (json_kind(item) == JSON_BOOL) {
            integers[i] = json_bool(item);
            reals[i] = (double)integers[i];
            continue;
        }
        reals[i] = json_real(item);
        if (!dtype_holds_real(F32, reals[i]))
            json_fail(item, "this number is too large for f32; write \"inf\" for infinity");
        whole &= json_try_integer(item, &integers[i]);
    }
    attr_set_numbers(arena, attr, reals, whole ? integers : NULL, count);
}

static void read_strings(Arena *arena, Attr *attr, Json item, int count) {
    const char **strings = NEW_N(arena, const char *, count);
    for (int i = 0; i < count; i++, item = json_next(item))
        strings[i] = arena_string(arena, json_string(item));
    attr->kind = ATTR_STRINGS;
    attr->count = count;
    attr->strings = strings;
}

static void read_node(ModelBuilder *builder, TensorReader *tensors, Json json);

static void read_nodes(ModelBuilder *builder, TensorReader *tensors, Json graph, bool is_loose) {
    JSON_EACH(node, json_get(graph, "nodes")) {
        read_node(builder, tensors, node);
    }
    JSON_EACH(output, json_get(graph, "outputs")) {
        read_output(builder, output, is_loose);
    }
}

/* A subgraph's inputs take their dtypes and shapes from the node, so only their names count. */
static Attr read_subgraph(ModelBuilder *outer, TensorReader *tensors, Json json) {
    json_check_keys(json, (const char *const[]){"name", "inputs", "constants", "nodes", "outputs", NULL});
    ModelBuilder builder = builder_start_subgraph(outer);
    JSON_EACH(input, json_find(json, "inputs")) {
        bool is_object = json_kind(input) == JSON_OBJECT;
        if (is_object)
            json_check_keys(input, value_keys);
        builder_add_value(&builder,
                          (Value){json_string(is_object ? json_get(input, "name") : input), VALUE_INPUT},
                          "a subgraph's input");
    }
    JSON_EACH(constant, json_find(json, "constants")) {
        read_constant(&builder, tensors, constant);
    }
    read_nodes(&builder, tensors, json, true);
    return builder_finish_subgraph(&builder, json_key(json));
}

static Attr read_attr(ModelBuilder *builder, TensorReader *tensors, Json json) {
    if (json_kind(json) == JSON_OBJECT && (json_find(json, "nodes").item || json_find(json, "outputs").item))
        return read_subgraph(builder, tensors, json);
    Attr attr = {.name = arena_string(tensors->arena, json_key(json)),
                 .is_list = json_kind(json) == JSON_ARRAY};
    if (json_kind(json) == JSON_OBJECT)
        return (Attr){
            .name = attr.name, .kind = ATTR_TENSOR, .count = 1, .tensor = read_tensor(tensors, json)};
    Json first = attr.is_list ? json_first(json, JSON_ARRAY) : json, item = first;
    int count = attr.is_list ? json_count(json) : 1, numbers = 0;
    for (; numbers < count && is_number(item); item = json_next(item))
        numbers++;
    if (numbers == count || json_kind(first) != JSON_STRING)
        read_numbers(tensors->arena, &attr, first, count);
    else
        read_strings(tensors->arena, &attr, first, count);
    return attr;
}

static void read_node(ModelBuilder *builder, TensorReader *tensors, Json json) {
    json_check_keys(json, (const char *const[]){"op", "name", "inputs", "outputs", "attrs", NULL});
    Json name = json_find(json, "name");
    ModelNode *node = builder_add_node(builder, json_string(json_get(json, "op")),
                                       name.item ? json_string(name) : "", builder->model->nodes.count);
    json.context = model_node_label(builder->scratch, node);
    JSON_EACH(input, json_get(json, "inputs")) {
        builder_add_operand(builder, json_string(input));
    }
    JSON_EACH(output, json_get(json, "outputs")) {
        builder_add_result(builder, json_string(output));
    }
    JSON_MEMBERS(attr, json_find(json, "attrs")) {
        if (!attr_is_annotation(json_key(attr)))
            PUSH(builder->arena, node->attrs, read_attr(builder, tensors, attr));
    }
    builder_add_captured(builder);
}

static Metadata read_metadata(Arena *arena, Json json) {
    bool is_json = json_kind(json) != JSON_STRING;
    return (Metadata){arena_string(arena, json_key(json)),
                      is_json ? json_text(arena, json) : arena_string(arena, json_string(json)), is_json};
}

/* The version is judged before the keys, which a later one may add to. */
static void read_heading(ModelBuilder *builder, Json root) {
    Model *model = builder->model;
    Json version = json_find(root, "clfuse"), name = json_find(root, "name"),
         opset = json_find(root, "opset");
    int64_t number = version.item ? json_integer(version, 1, INT32_MAX) : 1;
    if (number > FORMAT_VERSION)
        fail(STATUS_UNSUPPORTED,
             "%s: the graph is of format version %" PRId64 ", but this clfuse reads only up to %d; update it",
             model->path, number, FORMAT_VERSION);
    if (json_find(root, "clfuse_bundle").item)
        fail(STATUS_BAD_INPUT, "%s: this is a bundle's manifest; give its folder", model->path);
    json_check_keys(root, (const char *const[]){"clfuse", "name", "opset", "metadata", "inputs", "weights",
                                                "constants", "nodes", "outputs", "shapes", "overridable",
                                                "hints", NULL});
    if (name.item && *json_string(name))
        model->name = arena_string(builder->arena, json_string(name));
    if (opset.item)
        model->opset = (int)json_integer(opset, 1, MAX_OPSET);
    JSON_MEMBERS(entry, json_find(root, "metadata")) {
        PUSH(builder->arena, model->metadata, read_metadata(builder->arena, entry));
    }
}

static void read_hints(ModelBuilder *builder, Json root) {
    JSON_EACH(hint, json_find(root, "hints")) {
        json_check_keys(hint, (const char *const[]){"kind", "names", NULL});
        HintKind kind = hint_kind_named(builder->scratch, json_string(json_get(hint, "kind")));
        JSON_EACH(name, json_get(hint, "names")) {
            PUSH(builder->arena, builder->model->hints,
                 (Hint){kind, arena_string(builder->arena, json_string(name))});
        }
    }
}

static bool shapes_are_loose(Json root) {
    Json shapes = json_find(root, "shapes");
    const char *meaning = shapes.item ? json_string(shapes) : "strict";
    if (strcmp(meaning, "strict") != 0 && strcmp(meaning, "loose") != 0)
        json_fail(shapes, "\"shapes\" must be \"strict\" or \"loose\"");
    return strcmp(meaning, "loose") == 0;
}

void read_graph(ModelBuilder *builder, Bytes bytes) {
    Json root = json_parse(builder->scratch, builder->model->path, bytes);
    TensorReader tensors = {.arena = builder->arena};
    read_heading(builder, root);
    bool is_loose = shapes_are_loose(root);
    JSON_EACH(input, json_get(root, "inputs")) {
        read_input(builder, input, is_loose);
    }
    Json weights = json_find(root, "weights");
    if (weights.item) {
        builder->model->weights_name = arena_string(builder->arena, json_string(weights));
        read_weights(builder, builder->model->weights_name);
    }
    JSON_EACH(constant, json_find(root, "constants")) {
        read_constant(builder, &tensors, constant);
    }
    JSON_EACH(constant, json_find(root, "overridable")) {
        read_overridable(builder, constant, is_loose);
    }
    read_nodes(builder, &tensors, root, is_loose);
    read_hints(builder, root);
}
