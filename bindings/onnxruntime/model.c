#include "model.h"

#include <stdio.h>

#include "onnx.pb-c.h"

enum { EXTERNAL = 1 }; /* TensorProto.DataLocation */

/* AttributeProto.AttributeType, for each OrtOpAttrType. */
static const int32_t attribute_types[] = {
    [ORT_OP_ATTR_FLOAT] = 1, [ORT_OP_ATTR_INT] = 2,    [ORT_OP_ATTR_STRING] = 3, [ORT_OP_ATTR_TENSOR] = 4,
    [ORT_OP_ATTR_GRAPH] = 5, [ORT_OP_ATTR_FLOATS] = 6, [ORT_OP_ATTR_INTS] = 7,   [ORT_OP_ATTR_STRINGS] = 8};

/* Each weight is external data, in a file of its own whose name is its number. */
typedef struct Writer {
    Pool *owner, *scratch;
    ProtobufCBinaryData model, *weights;
    size_t weight_count, weight_room;
} Writer;

static void *new_message(const Writer *writer, const ProtobufCMessageDescriptor *descriptor) {
    void *message = pool_alloc(writer->scratch, 1, descriptor->sizeof_message);
    protobuf_c_message_init(descriptor, message);
    return message;
}

#define MESSAGE(kind) new_message(writer, &clf__onnx__##kind##__descriptor)
#define REPEATED(message, field, count)                                                                      \
    ((message)->field = pool_alloc(writer->scratch, (message)->n_##field = (count), sizeof *(message)->field))

static ProtobufCBinaryData packed(Pool *pool, const ProtobufCMessage *message) {
    uint8_t *data = pool_alloc(pool, protobuf_c_message_get_packed_size(message), 1);
    return (ProtobufCBinaryData){protobuf_c_message_pack(message, data), data};
}

/* ---- Tensors */

/* Leaves the elements in `bytes`, where ONNX Runtime has them. */
static Clf__Onnx__Tensor *write_tensor(const Writer *writer, const OrtValue *value,
                                       ProtobufCBinaryData *bytes) {
    Clf__Onnx__Tensor *tensor = MESSAGE(tensor);
    ONNXTensorElementDataType type;
    const int64_t *dims = NULL;
    const void *data = NULL;
    check_ort(ort->GetTensorElementTypeAndShapeDataReference(value, &type, &dims, &tensor->n_dims));
    tensor->dims = (int64_t *)dims;
    tensor->has_data_type = true;
    tensor->data_type = (int32_t)type;
    *bytes = (ProtobufCBinaryData){0};
    if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING)
        return tensor;
    check_ort(ort->GetTensorSizeInBytes(value, &bytes->len));
    check_ort(ort->GetTensorData(value, &data));
    bytes->data = (uint8_t *)data;
    return tensor;
}

/* Gives the name of the weight's file. */
static char *add_weight(Writer *writer, ProtobufCBinaryData bytes) {
    if (writer->weight_count == writer->weight_room) {
        writer->weight_room = 2 * writer->weight_room + 8;
        ProtobufCBinaryData *larger = POOL_NEW(writer->scratch, ProtobufCBinaryData, writer->weight_room);
        for (size_t i = 0; i < writer->weight_count; i++)
            larger[i] = writer->weights[i];
        writer->weights = larger;
    }
    if (writer->owner != writer->scratch)
        bytes.data = pool_copy(writer->owner, bytes.data, bytes.len);
    char name[24];
    snprintf(name, sizeof name, "%llu", (unsigned long long)writer->weight_count);
    writer->weights[writer->weight_count++] = bytes;
    return pool_string(writer->scratch, name);
}

static Clf__Onnx__Tensor *write_initializer(Writer *writer, const OrtValueInfo *info) {
    const OrtValue *value = NULL;
    check_ort(ort->ValueInfo_GetInitializerValue(info, &value));
    if (!value)
        ep_fail(ORT_NOT_IMPLEMENTED, "clfuse: the initializer \"%s\" has no dense value", info_name(info));
    ProtobufCBinaryData bytes;
    Clf__Onnx__Tensor *tensor = write_tensor(writer, value, &bytes);
    tensor->name = (char *)info_name(info);
    tensor->has_data_location = true;
    tensor->data_location = EXTERNAL;
    Clf__Onnx__Entry *entry = REPEATED(tensor, external_data, 1)[0] = MESSAGE(entry);
    entry->key = "location";
    entry->value = add_weight(writer, bytes);
    return tensor;
}

/* ---- Declarations */

static Clf__Onnx__Shape *write_shape(const Writer *writer, const OrtTensorTypeAndShapeInfo *info) {
    Clf__Onnx__Shape *shape = MESSAGE(shape);
    size_t rank = 0;
    check_ort(ort->GetDimensionsCount(info, &rank));
    int64_t *extents = POOL_NEW(writer->scratch, int64_t, rank);
    const char **names = POOL_NEW(writer->scratch, const char *, rank);
    check_ort(ort->GetDimensions(info, extents, rank));
    check_ort(ort->GetSymbolicDimensions(info, names, rank));
    REPEATED(shape, dim, rank);
    for (size_t axis = 0; axis < rank; axis++) {
        Clf__Onnx__Dimension *dimension = shape->dim[axis] = MESSAGE(dimension);
        dimension->has_value = extents[axis] >= 0;
        dimension->value = extents[axis];
        dimension->name = (char *)names[axis];
    }
    return shape;
}

static Clf__Onnx__ValueInfo *write_name(const Writer *writer, const OrtValueInfo *info) {
    Clf__Onnx__ValueInfo *declaration = MESSAGE(value_info);
    declaration->name = (char *)info_name(info);
    return declaration;
}

static Clf__Onnx__ValueInfo *write_port(const Writer *writer, const OrtValueInfo *info) {
    const OrtTypeInfo *type = NULL;
    const OrtTensorTypeAndShapeInfo *tensor = NULL;
    ONNXType kind;
    ONNXTensorElementDataType element;
    check_ort(ort->GetValueInfoTypeInfo(info, &type));
    check_ort(ort->GetOnnxTypeFromTypeInfo(type, &kind));
    if (kind != ONNX_TYPE_TENSOR)
        ep_fail(ORT_NOT_IMPLEMENTED, "clfuse: \"%s\" is no dense tensor", info_name(info));
    check_ort(ort->CastTypeInfoToTensorInfo(type, &tensor));
    check_ort(ort->GetTensorElementType(tensor, &element));
    Clf__Onnx__ValueInfo *declaration = write_name(writer, info);
    declaration->type = MESSAGE(type);
    Clf__Onnx__TensorType *written = declaration->type->tensor_type = MESSAGE(tensor_type);
    written->has_elem_type = true;
    written->elem_type = (int32_t)element;
    written->shape = ort->TensorTypeAndShape_HasShape(tensor) ? write_shape(writer, tensor) : NULL;
    return declaration;
}

/* ---- Nodes */

static ProtobufCBinaryData read_attribute(const Writer *writer, const OrtOpAttr *source, OrtOpAttrType type) {
    size_t size = 0;
    ort->ReleaseStatus(ort->ReadOpAttr(source, type, NULL, 0, &size)); /* It fails, and gives the size. */
    uint8_t *data = pool_alloc(writer->scratch, size + 1, 1);
    check_ort(ort->ReadOpAttr(source, type, data, size, &size));
    return (ProtobufCBinaryData){size, data};
}

/* Each ends in a NUL. */
static void write_strings(const Writer *writer, Clf__Onnx__Attribute *attribute, ProtobufCBinaryData all) {
    attribute->strings = POOL_NEW(writer->scratch, ProtobufCBinaryData, all.len);
    for (size_t at = 0, length; at < all.len; at += length + 1) {
        length = strlen((const char *)all.data + at);
        attribute->strings[attribute->n_strings++] = (ProtobufCBinaryData){length, all.data + at};
    }
}

static void write_plain_value(const Writer *writer, Clf__Onnx__Attribute *attribute, OrtOpAttrType type,
                              ProtobufCBinaryData bytes) {
    switch (type) {
    case ORT_OP_ATTR_FLOAT:
        attribute->has_f = true;
        memcpy(&attribute->f, bytes.data, sizeof attribute->f);
        break;
    case ORT_OP_ATTR_INT:
        attribute->has_i = true;
        memcpy(&attribute->i, bytes.data, sizeof attribute->i);
        break;
    case ORT_OP_ATTR_STRING:
        attribute->has_s = true;
        attribute->s = bytes;
        break;
    case ORT_OP_ATTR_FLOATS:
        attribute->n_floats = bytes.len / sizeof(float);
        attribute->floats = (void *)bytes.data;
        break;
    case ORT_OP_ATTR_INTS:
        attribute->n_ints = bytes.len / sizeof(int64_t);
        attribute->ints = (void *)bytes.data;
        break;
    default: write_strings(writer, attribute, bytes);
    }
}

static void release_value(void *value) {
    ort->ReleaseValue(value);
}

static Clf__Onnx__Tensor *write_tensor_value(const Writer *writer, const OrtOpAttr *source) {
    OrtValue *value = NULL;
    check_ort(ort->OpAttr_GetTensorAttributeAsOrtValue(source, &value));
    pool_defer(writer->scratch, release_value, value);
    ProtobufCBinaryData bytes;
    Clf__Onnx__Tensor *tensor = write_tensor(writer, value, &bytes);
    REPEATED(tensor, raw_data, 1)[0] = bytes;
    return tensor;
}

static const OrtGraph *find_subgraph(const Writer *writer, const OrtNode *node, const char *name) {
    size_t count = 0;
    check_ort(ort->Node_GetNumSubgraphs(node, &count));
    const OrtGraph **graphs = POOL_NEW(writer->scratch, const OrtGraph *, count);
    const char **names = POOL_NEW(writer->scratch, const char *, count);
    check_ort(ort->Node_GetSubgraphs(node, graphs, count, names));
    for (size_t i = 0; i < count; i++)
        if (strcmp(names[i], name) == 0)
            return graphs[i];
    ep_fail(ORT_NOT_IMPLEMENTED, "clfuse: the subgraph \"%s\" cannot be read", name);
}

static Clf__Onnx__Graph *write_subgraph(Writer *writer, const OrtGraph *source);

static Clf__Onnx__Attribute *write_attribute(Writer *writer, const OrtNode *node, const OrtOpAttr *source) {
    Clf__Onnx__Attribute *attribute = MESSAGE(attribute);
    const char *name = NULL;
    OrtOpAttrType type;
    check_ort(ort->OpAttr_GetName(source, &name));
    check_ort(ort->OpAttr_GetType(source, &type));
    if (type == ORT_OP_ATTR_UNDEFINED || (size_t)type >= sizeof attribute_types / sizeof *attribute_types)
        ep_fail(ORT_NOT_IMPLEMENTED, "clfuse: the attribute \"%s\" is of a type that is not supported", name);
    attribute->name = (char *)name;
    attribute->has_type = true;
    attribute->type = attribute_types[type];
    attribute->has_g = type == ORT_OP_ATTR_GRAPH;
    if (type == ORT_OP_ATTR_GRAPH)
        attribute->g =
            packed(writer->scratch, &write_subgraph(writer, find_subgraph(writer, node, name))->base);
    else if (type == ORT_OP_ATTR_TENSOR)
        attribute->t = write_tensor_value(writer, source);
    else
        write_plain_value(writer, attribute, type, read_attribute(writer, source, type));
    return attribute;
}

static char **write_names(const Writer *writer, Infos infos, size_t *count) {
    char **names = POOL_NEW(writer->scratch, char *, *count = infos.count);
    for (size_t i = 0; i < infos.count; i++)
        names[i] = (char *)info_name(infos.items[i]);
    return names;
}

static Clf__Onnx__Node *write_node(Writer *writer, const OrtNode *source) {
    Clf__Onnx__Node *node = MESSAGE(node);
    check_ort(ort->Node_GetName(source, (const char **)&node->name));
    check_ort(ort->Node_GetOperatorType(source, (const char **)&node->op_type));
    check_ort(ort->Node_GetDomain(source, (const char **)&node->domain));
    node->input = write_names(writer, node_inputs(writer->scratch, source), &node->n_input);
    node->output = write_names(writer, node_outputs(writer->scratch, source), &node->n_output);
    size_t count = 0;
    check_ort(ort->Node_GetNumAttributes(source, &count));
    const OrtOpAttr **attributes = POOL_NEW(writer->scratch, const OrtOpAttr *, count);
    check_ort(ort->Node_GetAttributes(source, attributes, count));
    REPEATED(node, attribute, count);
    for (size_t i = 0; i < count; i++)
        node->attribute[i] = write_attribute(writer, source, attributes[i]);
    return node;
}

/* ---- Graphs */

static Clf__Onnx__Graph *write_nodes(Writer *writer, Part part) {
    Clf__Onnx__Graph *graph = MESSAGE(graph);
    REPEATED(graph, node, part.count);
    for (size_t i = 0; i < part.count; i++)
        graph->node[i] = write_node(writer, part.nodes[i]->source);
    return graph;
}

static Clf__Onnx__Graph *write_subgraph(Writer *writer, const OrtGraph *source) {
    Pool *scratch = writer->scratch;
    Clf__Onnx__Graph *graph = write_nodes(writer, graph_whole(scratch, graph_index(scratch, source)));
    Infos inputs = graph_inputs(scratch, source), outputs = graph_outputs(scratch, source),
          initializers = graph_initializers(scratch, source);
    REPEATED(graph, input, inputs.count);
    for (size_t i = 0; i < inputs.count; i++)
        graph->input[i] = write_name(writer, inputs.items[i]);
    REPEATED(graph, output, outputs.count);
    for (size_t i = 0; i < outputs.count; i++)
        graph->output[i] = write_name(writer, outputs.items[i]);
    graph->initializer = POOL_NEW(scratch, Clf__Onnx__Tensor *, initializers.count);
    for (size_t i = 0; i < initializers.count; i++) {
        bool is_outer = false;
        check_ort(ort->ValueInfo_IsFromOuterScope(initializers.items[i], &is_outer));
        if (!is_outer)
            graph->initializer[graph->n_initializer++] = write_initializer(writer, initializers.items[i]);
    }
    return graph;
}

static Clf__Onnx__Graph *write_part(Writer *writer, Part part) {
    Clf__Onnx__Graph *graph = write_nodes(writer, part);
    GraphValues inputs, outputs;
    part_boundary(writer->scratch, part, &inputs, &outputs);
    graph->input = POOL_NEW(writer->scratch, Clf__Onnx__ValueInfo *, inputs.count);
    graph->initializer = POOL_NEW(writer->scratch, Clf__Onnx__Tensor *, inputs.count);
    for (size_t i = 0; i < inputs.count; i++) {
        bool is_constant = false;
        check_ort(ort->ValueInfo_IsConstantInitializer(inputs.items[i]->info, &is_constant));
        if (is_constant)
            graph->initializer[graph->n_initializer++] = write_initializer(writer, inputs.items[i]->info);
        else
            graph->input[graph->n_input++] = write_port(writer, inputs.items[i]->info);
    }
    REPEATED(graph, output, outputs.count);
    for (size_t i = 0; i < outputs.count; i++)
        graph->output[i] = write_port(writer, outputs.items[i]->info);
    return graph;
}

static Clf__Onnx__Model *write_model(Writer *writer, Part part) {
    Clf__Onnx__Model *model = MESSAGE(model);
    size_t count = 0;
    check_ort(ort->Graph_GetNumOperatorSets(part.graph->source, &count));
    const char **domains = POOL_NEW(writer->scratch, const char *, count);
    int64_t *versions = POOL_NEW(writer->scratch, int64_t, count);
    check_ort(ort->Graph_GetOperatorSets(part.graph->source, domains, versions, count));
    REPEATED(model, opset_import, count);
    for (size_t i = 0; i < count; i++) {
        Clf__Onnx__OperatorSet *set = model->opset_import[i] = MESSAGE(operator_set);
        set->domain = (char *)domains[i];
        set->has_version = true;
        set->version = versions[i];
    }
    model->graph = write_part(writer, part);
    return model;
}

/* ---- Loading */

static const char model_name[] = "subgraph";

static int32_t give_file(void *user, const char *name, const void **data, size_t *size) {
    const Writer *writer = user;
    char *end = NULL;
    unsigned long long number = strtoull(name, &end, 10);
    bool is_model = strcmp(name, model_name) == 0;
    if (!is_model && (*end || number >= writer->weight_count))
        return 1;
    ProtobufCBinaryData file = is_model ? writer->model : writer->weights[number];
    *data = file.data;
    *size = file.len;
    return 0;
}

static void release_model(void *model) {
    clf_model_release(model);
}

clf_model *part_load(Pool *owner, Pool *scratch, Part part) {
    Writer writer = {owner, scratch};
    writer.model = packed(owner, &write_model(&writer, part)->base);
    clf_model *model = NULL;
    check_clf(clf_model_load_with(model_name, give_file, &writer, &model));
    pool_defer(owner, release_model, model);
    return model;
}

void part_bind(const clf_model *model, clf_runner *runner, int32_t input, int32_t rank, const int64_t *shape,
               const void *data) {
    clf_tensor *tensor = NULL;
    check_clf(
        clf_tensor_wrap(clf_model_dtype(model, CLF_INPUT, input), rank, shape, NULL, (void *)data, &tensor));
    clf_status status = clf_runner_set_input(runner, clf_model_name(model, CLF_INPUT, input), tensor);
    clf_tensor_release(tensor);
    check_clf(status);
}
