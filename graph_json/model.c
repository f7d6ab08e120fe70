#include "graph_json/model.h"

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

ModelSize model_size(const Model *model) {
    ModelSize size = {model->nodes.count, 0};
    EACH(const Value, value, model->values)
        if (value->constant)
            size.weight_bytes += (int64_t)tensor_bytes(value->constant);
    EACH(const ModelNode, node, model->nodes)
        EACH(const Attr, attr, node->attrs) {
            ModelSize inner = attr->graph ? model_size(attr->graph) : (ModelSize){0};
            size.nodes += inner.nodes;
            size.weight_bytes +=
                inner.weight_bytes + (attr->tensor ? (int64_t)tensor_bytes(attr->tensor) : 0);
        }
    return size;
}
