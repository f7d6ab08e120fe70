#include "graph_json/onnx/import.h"

#include <inttypes.h>
#include <string.h>

#include "graph_json/declared.h"
#include "graph_json/onnx/functions.h"
#include "graph_json/onnx/tensor_proto.h"
#include "graph_json/onnx/wire.h"
#include "graph_json/stored.h"

/* AttributeProto.AttributeType */
enum {
    NO_TYPE,
    ONE_FLOAT,
    ONE_INT,
    ONE_STRING,
    ONE_TENSOR,
    ONE_GRAPH,
    FLOATS,
    INTS,
    STRINGS,
    TENSORS,
    GRAPHS,
    ONE_SPARSE,
    ONE_TYPE = 13
};

typedef struct Importer {
    ModelBuilder *builder;
    ProtoReader tensors;
    Inliner *inliner;
    struct Call *call; /* That of the node whose attributes are being read. */
} Importer;

static void import_constant(Importer *importer, const char *name, const Clf__Onnx__Tensor *proto) {
    ModelBuilder *builder = importer->builder;
    Value value = {
        .name = name, .kind = VALUE_CONSTANT, .unsupported = proto_unsupported(builder->arena, proto)};
    if (!value.unsupported)
        value.constant =
            proto_tensor(&importer->tensors, proto,
                         arena_format(builder->scratch, "%s: tensor \"%s\"", builder->model->path, name));
    builder_add_value(builder, value, "an initializer");
}

static const char *import_shape(Arena *arena, const Clf__Onnx__Shape *proto, Declared *declared) {
    if (proto->n_dim > MAX_USER_RANK)
        return unsupported_rank(arena);
    Shape smallest = {.rank = (int)proto->n_dim};
    declared->has_shape = true;
    declared->shape.rank = smallest.rank;
    for (int axis = 0; axis < smallest.rank; axis++) {
        const Clf__Onnx__Dimension *dim = proto->dim[axis];
        declared->shape.dims[axis] = dim->value < 0 ? UNKNOWN_DIM : dim->value;
        smallest.dims[axis] = dim->value < 0 ? 1 : dim->value;
        if (dim->value < 0 && *dim->name)
            declared->dim_names[axis] = arena_string(arena, dim->name);
    }
    return shape_flaw(&smallest) ? arena_format(arena, "its shape has %s", shape_flaw(&smallest)) : NULL;
}

/* Fills in what the type declares, and returns why it is unsupported, if it is. */
static const char *import_type(Arena *arena, const Clf__Onnx__Type *type, Declared *declared) {
    declared->is_loose = true;
    if (!type)
        return NULL;
    if (type->has_sequence_type || type->has_map_type || type->has_optional_type ||
        type->has_sparse_tensor_type)
        return "it is a sequence, a map, an optional or a sparse tensor";
    const Clf__Onnx__TensorType *tensor = type->tensor_type;
    if (!tensor)
        return NULL;
    const char *unsupported = tensor->shape ? import_shape(arena, tensor->shape, declared) : NULL;
    declared->has_dtype = dtype_from_onnx(tensor->elem_type, &declared->dtype);
    if (!declared->has_dtype)
        declared->dtype = F32;
    if (tensor->elem_type && !declared->has_dtype)
        return unsupported_dtype(arena, onnx_dtype_name(tensor->elem_type));
    return unsupported;
}

static void import_input(ModelBuilder *builder, const Clf__Onnx__ValueInfo *proto) {
    int known = model_find(builder->model, proto->name);
    if (builder->root) { /* A subgraph's input is whatever the node gives it. */
        if (known == NO_VALUE || builder->model->values.items[known].kind != VALUE_CONSTANT)
            builder_add_value(builder, (Value){proto->name, VALUE_INPUT}, "a subgraph's input");
        return;
    }
    Declared *declared = NEW(builder->arena, Declared);
    const char *unsupported = import_type(builder->arena, proto->type, declared);
    if (known != NO_VALUE && builder->model->values.items[known].kind == VALUE_CONSTANT) {
        if (!unsupported) /* The initializer is the input's default. */
            builder_allow_override(builder, proto->name, declared, true);
        return;
    }
    if (!unsupported && !declared->has_dtype)
        unsupported = "its dtype is not declared";
    declare_input(declared);
    Value value = {
        .name = proto->name, .kind = VALUE_INPUT, .declared = declared, .unsupported = unsupported};
    builder_add_value(builder, value, "a graph input");
}

static void import_output(ModelBuilder *builder, const Clf__Onnx__ValueInfo *proto) {
    Declared *declared = NEW(builder->arena, Declared);
    const char *unsupported = import_type(builder->arena, proto->type, declared);
    builder_add_output(builder, proto->name, declared, builder->root ? NULL : unsupported);
}

static void import_floats(Arena *arena, Attr *attr, const float *floats, size_t count) {
    double *reals = NEW_N(arena, double, count);
    for (size_t i = 0; i < count; i++)
        reals[i] = floats[i];
    attr_set_numbers(arena, attr, reals, NULL, (int)count);
}

static void import_integers(Arena *arena, Attr *attr, const int64_t *integers, size_t count) {
    double *reals = NEW_N(arena, double, count);
    for (size_t i = 0; i < count; i++)
        reals[i] = (double)integers[i];
    attr_set_numbers(arena, attr, reals, arena_copy(arena, integers, count * sizeof *integers), (int)count);
}

static void import_strings(Arena *arena, Attr *attr, const ProtobufCBinaryData *fields, size_t count) {
    if (count == 0) { /* An empty list has no type. */
        import_integers(arena, attr, NULL, 0);
        return;
    }
    const char **strings = NEW_N(arena, const char *, count);
    for (size_t i = 0; i < count; i++) {
        Bytes bytes = wire_bytes(fields[i]);
        if (memchr(bytes.data, 0, bytes.size)) {
            attr->unsupported = "binary data";
            return;
        }
        strings[i] = arena_substring(arena, (const char *)bytes.data, bytes.size);
    }
    attr->kind = ATTR_STRINGS;
    attr->count = (int)count;
    attr->strings = strings;
}

static const char *attr_label(const ModelBuilder *builder, const ModelNode *node, const char *name) {
    return arena_format(builder->scratch, "%s: %s: attribute \"%s\"", builder->model->path,
                        model_node_label(builder->scratch, node), name);
}

static void import_tensor_attr(Importer *importer, const ModelNode *node, Attr *attr,
                               const Clf__Onnx__Tensor *proto) {
    Arena *arena = importer->builder->arena;
    const char *reason = proto ? proto_unsupported(arena, proto) : "it is missing";
    if (reason) {
        attr->unsupported = arena_format(arena, "a tensor that cannot be used (%s)", reason);
        return;
    }
    attr->kind = ATTR_TENSOR;
    attr->count = 1;
    attr->tensor = proto_tensor(&importer->tensors, proto, attr_label(importer->builder, node, attr->name));
}

/* The oldest files do not say which field an attribute uses. */
static int attribute_type(const Clf__Onnx__Attribute *proto) {
    const bool present[] = {
        [ONE_FLOAT] = proto->has_f,      [ONE_INT] = proto->has_i,        [ONE_STRING] = proto->has_s,
        [ONE_TENSOR] = proto->t != NULL, [ONE_GRAPH] = proto->has_g,      [FLOATS] = proto->n_floats > 0,
        [INTS] = proto->n_ints > 0,      [STRINGS] = proto->n_strings > 0};
    for (int type = 0; type < COUNT_OF(present) && proto->type == NO_TYPE; type++)
        if (present[type])
            return type;
    return proto->type;
}

static void import_graph(Importer *importer, const Clf__Onnx__Graph *graph, InlinedNodes nodes);

static Attr import_subgraph(Importer *importer, const ModelNode *node, const Clf__Onnx__Attribute *proto) {
    ModelBuilder *outer = importer->builder, builder = builder_start_subgraph(outer);
    struct Call *call = importer->call;
    const Clf__Onnx__Graph *graph = wire_unpack(
        outer->scratch, &clf__onnx__graph__descriptor, wire_bytes(proto->g),
        arena_format(outer->scratch, "%s is no readable graph", attr_label(outer, node, proto->name)));
    importer->builder = &builder;
    import_graph(importer, graph, onnx_inline_functions(importer->inliner, graph, call));
    importer->builder = outer;
    importer->call = call;
    return builder_finish_subgraph(&builder, proto->name);
}

static Attr import_attr(Importer *importer, const ModelNode *node, const Clf__Onnx__Attribute *proto) {
    Arena *arena = importer->builder->arena;
    int type = attribute_type(proto);
    Attr attr = {.name = arena_string(arena, proto->name),
                 .kind = ATTR_UNSUPPORTED,
                 .is_list = type >= FLOATS && type <= GRAPHS};
    switch (type) {
    case ONE_FLOAT: import_floats(arena, &attr, &proto->f, 1); break;
    case ONE_INT: import_integers(arena, &attr, &proto->i, 1); break;
    case ONE_STRING: import_strings(arena, &attr, &proto->s, 1); break;
    case ONE_TENSOR: import_tensor_attr(importer, node, &attr, proto->t); break;
    case FLOATS: import_floats(arena, &attr, proto->floats, proto->n_floats); break;
    case INTS: import_integers(arena, &attr, proto->ints, proto->n_ints); break;
    case STRINGS: import_strings(arena, &attr, proto->strings, proto->n_strings); break;
    case ONE_GRAPH: return import_subgraph(importer, node, proto);
    case GRAPHS: attr.unsupported = "a list of subgraphs"; break;
    case TENSORS: attr.unsupported = "a list of tensors"; break;
    case ONE_SPARSE: attr.unsupported = "a sparse tensor"; break;
    default: attr.unsupported = "of a type that is not supported";
    }
    return attr;
}

static void import_attrs(Importer *importer, ModelNode *node, const Clf__Onnx__Node *proto) {
    Table seen = {.arena = importer->builder->scratch};
    for (size_t i = 0; i < proto->n_attribute; i++) {
        const char *name = proto->attribute[i]->name;
        /* Only an empty Optional has a type, and nothing depends on it. */
        if (attr_is_annotation(name) || proto->attribute[i]->type == ONE_TYPE)
            continue;
        if (table_get_name(&seen, name))
            fail(STATUS_BAD_INPUT, "%s is given twice", attr_label(importer->builder, node, name));
        table_put_name(&seen, name, name);
        PUSH(importer->builder->arena, node->attrs, import_attr(importer, node, proto->attribute[i]));
    }
}

/* Some exporters keep weights in Constant nodes. As constants they can go to a weights file. */
static bool holds_weights(const ModelNode *node, const Clf__Onnx__Node *proto) {
    if (strcmp(node->op, "Constant") != 0 || node->attrs.count != 1 || proto->n_input || proto->n_output != 1)
        return false;
    const Attr *attr = node->attrs.items;
    return attr->kind == ATTR_TENSOR && strcmp(attr->name, "value") == 0 && !suits_text(attr->tensor);
}

static void import_node(Importer *importer, const Clf__Onnx__Node *proto, int position) {
    ModelBuilder *builder = importer->builder;
    const char *op = onnx_is_default_domain(proto->domain)
                         ? proto->op_type
                         : arena_format(builder->scratch, "%s.%s", proto->domain, proto->op_type);
    ModelNode *node = builder_add_node(builder, op, proto->name, position);
    import_attrs(importer, node, proto);
    if (holds_weights(node, proto)) {
        Value value = {
            .name = proto->output[0], .kind = VALUE_CONSTANT, .constant = node->attrs.items->tensor};
        builder->model->nodes.count--;
        builder_add_value(builder, value, "the output of a Constant node");
        return;
    }
    for (size_t i = 0; i < proto->n_input; i++)
        builder_add_operand(builder, proto->input[i]);
    builder_add_captured(builder);
    for (size_t i = 0; i < proto->n_output; i++)
        builder_add_result(builder, proto->output[i]);
}

static void import_graph(Importer *importer, const Clf__Onnx__Graph *graph, InlinedNodes nodes) {
    ModelBuilder *builder = importer->builder;
    if (*graph->name)
        builder->model->name = arena_string(builder->arena, graph->name);
    for (size_t i = 0; i < graph->n_initializer; i++)
        import_constant(importer, graph->initializer[i]->name, graph->initializer[i]);
    for (size_t i = 0; i < graph->n_sparse_initializer; i++) {
        const Clf__Onnx__Tensor *values = graph->sparse_initializer[i]->values;
        Value value = {
            .name = values ? values->name : "", .kind = VALUE_CONSTANT, .unsupported = "it is sparse"};
        builder_add_value(builder, value, "a sparse initializer");
    }
    for (size_t i = 0; i < graph->n_input; i++)
        import_input(builder, graph->input[i]);
    EACH(InlinedNode, node, nodes) {
        importer->call = node->call;
        import_node(importer, node->proto, node->position);
    }
    for (size_t i = 0; i < graph->n_output; i++)
        import_output(builder, graph->output[i]);
}

/* The version of the default domain, or 0. */
static int stated_opset(Clf__Onnx__OperatorSet *const *sets, size_t count, const char *path) {
    for (size_t i = 0; i < count; i++) {
        int64_t version = sets[i]->version;
        if (!onnx_is_default_domain(sets[i]->domain))
            continue;
        if (version < 1 || version > MAX_OPSET)
            fail(STATUS_BAD_INPUT, "%s: there is no opset %" PRId64, path, version);
        return (int)version;
    }
    return 0;
}

/* Operators change meaning between opsets, so one is assumed only if no node depends on it. ONNX requires a
 * function's operators to mean the same in its opset as in the model's, so either one serves. */
static int import_opset(const Clf__Onnx__Model *proto, InlinedNodes nodes, const char *path) {
    int opset = stated_opset(proto->opset_import, proto->n_opset_import, path);
    for (size_t i = 0; !opset && i < proto->n_functions; i++)
        opset = stated_opset(proto->functions[i]->opset_import, proto->functions[i]->n_opset_import, path);
    if (opset)
        return opset;
    EACH(InlinedNode, node, nodes)
        if (onnx_is_default_domain(node->proto->domain))
            fail(STATUS_BAD_INPUT, "%s: the model states no opset; is the file truncated?", path);
    return DEFAULT_OPSET;
}

/* Tools that add metadata often repeat a key. The last value counts, as in ONNX Runtime. */
static void import_metadata(ModelBuilder *builder, const Clf__Onnx__Model *proto) {
    Table last = {.arena = builder->scratch};
    for (size_t i = 0; i < proto->n_metadata_props; i++)
        table_put_name(&last, proto->metadata_props[i]->key, proto->metadata_props[i]);
    for (size_t i = 0; i < proto->n_metadata_props; i++) {
        const Clf__Onnx__Entry *entry = proto->metadata_props[i];
        if (table_get_name(&last, entry->key) == entry)
            PUSH(builder->arena, builder->model->metadata,
                 (Metadata){arena_string(builder->arena, entry->key),
                            arena_string(builder->arena, entry->value), false});
    }
}

void onnx_read_model(ModelBuilder *builder, Bytes bytes) {
    Model *model = builder->model;
    const char *complaint =
        arena_format(builder->scratch, "%s: neither a JSON graph nor a readable ONNX model", model->path);
    const Clf__Onnx__Model *proto =
        wire_unpack(builder->scratch, &clf__onnx__model__descriptor, bytes, complaint);
    if (!proto->graph)
        fail(STATUS_BAD_INPUT, "%s: it has no graph; is it a tensor, or truncated?", complaint);
    Inliner *inliner = onnx_inliner_create(builder->scratch, proto, model->path);
    InlinedNodes nodes = onnx_inline_functions(inliner, proto->graph, NULL);
    model->opset = import_opset(proto, nodes, model->path);
    import_metadata(builder, proto);
    Importer importer = {
        builder,
        {builder->arena, builder->scratch, model->path, builder->source, {.arena = builder->scratch}},
        inliner};
    import_graph(&importer, proto->graph, nodes);
    file_evict(bytes);
}
