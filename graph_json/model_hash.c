/* Values are hashed by name, and whatever a file may list in any order is summed, so only meaning counts. */
#include <string.h>

#include "graph_json/model.h"

static Hash with_integer(Hash hash, int64_t value) {
    return hash_more(hash, &value, sizeof value);
}

static Hash with_string(Hash hash, const char *string) {
    return string ? hash_more(hash, string, strlen(string) + 1) : hash_more(hash, "", 0);
}

static Hash with_shape(Hash hash, const Shape *shape) {
    return hash_more(hash, shape->dims, (size_t)shape->rank * sizeof *shape->dims);
}

static Hash with_tensor(Hash hash, const Tensor *tensor) {
    Bytes bytes = {tensor->data, tensor_bytes(tensor)};
    hash = hash_more(with_shape(with_integer(hash, tensor->dtype), &tensor->shape), bytes.data, bytes.size);
    file_evict(bytes);
    return hash;
}

static Hash with_names(Hash hash, const Model *model, const int *ids, int count) {
    for (int i = 0; i < count; i++)
        hash = with_string(hash, ids[i] == NO_VALUE ? NULL : model->values.items[ids[i]].name);
    return with_integer(hash, count);
}

static Hash sum(Hash a, Hash b) {
    return (Hash){a.low + b.low, a.high + b.high};
}

static Hash attr_hash(const Attr *attr) {
    Hash hash = with_integer(with_integer(hash_string(attr->name), attr->kind), attr->is_list);
    size_t count = (size_t)attr->count;
    switch (attr->kind) {
    case ATTR_NUMBERS:
        hash = hash_more(hash, attr->reals, count * sizeof *attr->reals);
        return hash_more(hash, attr->integers, attr->integers ? count * sizeof *attr->integers : 0);
    case ATTR_STRINGS:
        for (size_t i = 0; i < count; i++)
            hash = with_string(hash, attr->strings[i]);
        return hash;
    case ATTR_TENSOR: return with_tensor(hash, attr->tensor);
    case ATTR_GRAPH: return sum(hash, hash_more(model_hash(attr->graph), &hash, sizeof hash));
    default: return with_string(hash, attr->unsupported);
    }
}

static Hash node_hash(const Model *model, const ModelNode *node) {
    Hash hash = with_names(hash_string(node->op), model, node->inputs.items, node_own_inputs(node));
    hash = with_names(hash, model, node->outputs.items, node->outputs.count);
    Hash attrs = {0};
    EACH(Attr, attr, node->attrs) {
        attrs = sum(attrs, attr_hash(attr));
    }
    return hash_more(hash, &attrs, sizeof attrs);
}

static Hash with_declared(Hash hash, const Declared *declared) {
    hash = with_integer(hash, declared->has_dtype ? (int64_t)declared->dtype : -1);
    if (!declared->has_shape)
        return hash;
    for (int axis = 0; axis < declared->shape.rank; axis++)
        hash = with_string(hash, declared->dim_names[axis]);
    return with_shape(hash, &declared->shape);
}

static Hash value_hash(const Value *value) {
    Hash hash = with_string(with_integer(hash_string(value->name), value->kind), value->unsupported);
    if (value->declared)
        hash = with_declared(hash, value->declared);
    return value->constant ? with_tensor(hash, value->constant) : hash;
}

Hash model_hash(const Model *model) {
    Hash parts = {0};
    EACH(Value, value, model->values) {
        parts = sum(parts, value_hash(value));
    }
    EACH(ModelNode, node, model->nodes) {
        parts = sum(parts, node_hash(model, node));
    }
    Hash hash =
        with_names(with_integer(parts, model->opset), model, model->inputs.items, model_own_inputs(model));
    return with_names(hash, model, model->outputs.items, model->outputs.count);
}
