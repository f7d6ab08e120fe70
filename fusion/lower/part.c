#include "fusion/lower/part.h"

#include <string.h>

#include "fusion/lower/operator_table.h"

Prim *lower_part(Node *node, Part part) {
    ModelNode source = *node->source;
    memset(&source.attrs, 0, sizeof source.attrs);
    for (int i = 0; i < MAX_PART_ATTRIBUTES && part.attrs[i].name; i++)
        PUSH(node->scratch, source.attrs, part.attrs[i]);
    for (int i = 0; part.inherits && i < node->source->attrs.count; i++)
        PUSH(node->scratch, source.attrs, node->source->attrs.items[i]);
    Node inner = *node;
    inner.row = operator_find(part.op);
    inner.source = &source;
    inner.opset = DEFAULT_OPSET;
    inner.inputs = part.operands;
    inner.input_count = inner.row->most;
    DType dtype = part.operands[0]->dtype;
    for (int i = 0; inner.row->in_f32 && i < MAX_PART_OPERANDS; i++)
        part.operands[i] = part.operands[i] ? cast(node, part.operands[i], F32) : NULL;
    return cast(node, inner.row->lower(&inner), dtype);
}

Prim *lower_as_standard(Node *node) {
    Part part = {strrchr(node->row->name, '.') + 1, {node->inputs[0]}, .inherits = true};
    for (int i = 1; i < node->row->most; i++)
        part.operands[i] = node->inputs[i];
    return lower_part(node, part);
}
