/* Reading a node's attributes and operands. */
#include "fusion/lower/operator.h"

#include <inttypes.h>
#include <string.h>

#include "fusion/eval/evaluate.h"

enum { MAX_LIST = 1 << 20, MAX_AXIS_TABLE = 1 << 26 };

int operator_attribute_rules(Arena *arena, const Operator *row, AttributeRule **rules) {
    ARRAY(AttributeRule) found = {0};
    for (const char *entry = row->attributes; entry && *entry; entry += strspn(entry, " ")) {
        size_t name_length = strcspn(entry, "!:");
        const char *kind = strchr(entry, ':') + 1;
        size_t kind_length = strcspn(kind, " ");
        PUSH(arena, found,
             (AttributeRule){arena_substring(arena, entry, name_length),
                             arena_substring(arena, kind, kind_length), entry[name_length] == '!'});
        entry = kind + kind_length;
    }
    *rules = found.items;
    return found.count;
}

bool any_output_in(const ModelNode *node, const bool *values) {
    EACH(const int, output, node->outputs)
        if (*output != NO_VALUE && values[*output])
            return true;
    return false;
}

/* ---- Attributes */

const Attr *attr_find(const ModelNode *node, const char *name) {
    EACH(const Attr, attr, node->attrs)
        if (strcmp(attr->name, name) == 0)
            return attr;
    return NULL;
}

int64_t attr_integer(const Node *node, const char *name, int64_t fallback) {
    const Attr *attr = attr_find(node->source, name);
    return attr ? attr->integers[0] : fallback;
}

double attr_real(const Node *node, const char *name, double fallback) {
    const Attr *attr = attr_find(node->source, name);
    return (float)(attr ? attr->reals[0] : fallback);
}

const char *attr_text(const Node *node, const char *name, const char *fallback) {
    const Attr *attr = attr_find(node->source, name);
    return attr ? attr->strings[0] : fallback;
}

bool attr_is(const Node *node, const char *name, const char *text) {
    return strcmp(attr_text(node, name, ""), text) == 0;
}

DType attr_dtype(const Node *node, const char *name, DType fallback) {
    DType dtype;
    return dtype_from_onnx(attr_integer(node, name, 0), &dtype) ? dtype : fallback;
}

Integers attr_integers(const Node *node, const char *name) {
    static const int64_t none[1];
    const Attr *attr = attr_find(node->source, name);
    return attr ? (Integers){attr->count, attr->count ? attr->integers : none} : (Integers){0};
}

Prim *attr_vector(const Node *node, const char *name, DType dtype) {
    const Attr *attr = attr_find(node->source, name);
    void *data = arena_alloc(node->scratch, (size_t)attr->count, dtype_size(dtype));
    for (int i = 0; i < attr->count; i++)
        if (dtype_is_float(dtype))
            element_set_real(dtype, data, i, attr->reals[i]);
        else
            element_set_integer(dtype, data, i, attr->integers[i]);
    return build_constant(node->graph, dtype, &(Shape){1, {attr->count}}, data);
}

/* ---- Operands */

const char *operand_label(const Node *node, int index) {
    return arena_format(node->scratch, "\"%s\" of shape %s",
                        node->model->values.items[node->source->inputs.items[index]].name,
                        extents_now_text(node->scratch, &node->inputs[index]->shape));
}

Tensor known_value(const Node *node, const Prim *prim) {
    if (prim->is_shape_only && depends_on_symbols(node->shape_values, prim))
        shape_values_pin(node->shape_values, prim);
    else if (!prim_is_evaluable(prim))
        fail(STATUS_UNSUPPORTED, "a value that decides a shape takes too many steps to compute on the host");
    Tensor value;
    evaluate(node->scratch, &prim, 1, NULL, 0, &value);
    return value;
}

static Prim *operand_unless_attribute(const Node *node, int index, const char *name) {
    if (node->inputs[index] && attr_find(node->source, name))
        fail(STATUS_BAD_INPUT, "\"%s\" is given both as an attribute and as an operand", name);
    return node->inputs[index];
}

static int list_length(const Node *node, int index, const char *name) {
    const Prim *list = node->inputs[index];
    if (list->shape.rank > 1 || extent_pin(list->count) > MAX_LIST)
        fail(STATUS_BAD_INPUT, "\"%s\" must be a short list, but is %s", name, operand_label(node, index));
    return (int)list->count.constant;
}

Integers operand_integers(const Node *node, int index, const char *name) {
    const Prim *list = operand_unless_attribute(node, index, name);
    if (!list)
        return attr_integers(node, name);
    if (list->dtype != I64 && list->dtype != I32)
        fail(STATUS_BAD_INPUT, "\"%s\" must be i64 or i32, but %s is %s", name, operand_label(node, index),
             dtype_name(list->dtype));
    int count = list_length(node, index, name);
    Tensor value = known_value(node, list);
    int64_t *items = NEW_N(node->scratch, int64_t, count);
    for (int i = 0; i < count; i++)
        items[i] = element_integer(value.dtype, value.data, i);
    return (Integers){count, items};
}

ExtentList operand_extents(const Node *node, int index, const char *name) {
    const Prim *list = operand_unless_attribute(node, index, name);
    if (list && (list->dtype == I64 || list->dtype == I32) && list->is_shape_only &&
        depends_on_symbols(node->shape_values, list)) {
        int count = list_length(node, index, name);
        return (ExtentList){count, shape_values_read(node->shape_values, node->scratch, list)};
    }
    Integers numbers = operand_integers(node, index, name);
    Extent *items = numbers.items ? NEW_N(node->scratch, Extent, numbers.count) : NULL;
    for (int i = 0; items && i < numbers.count; i++)
        items[i] = fixed(numbers.items[i]);
    return (ExtentList){numbers.count, items};
}

int64_t operand_integer(const Node *node, int index, const char *name) {
    Integers list = operand_integers(node, index, name);
    expect_count(name, list.count, 1);
    return list.items[0];
}

Reals operand_reals(const Node *node, int index, const char *name) {
    const Prim *list = operand_unless_attribute(node, index, name);
    const Attr *attr = attr_find(node->source, name);
    if (!list)
        return attr ? (Reals){attr->count, attr->reals} : (Reals){0};
    int count = list_length(node, index, name);
    Tensor value = known_value(node, list);
    double *items = NEW_N(node->scratch, double, count);
    for (int i = 0; i < count; i++)
        items[i] = element_real(value.dtype, value.data, i);
    return (Reals){count, items};
}

Prim *operand_scalar(const Node *node, int index, const char *name) {
    Prim *scalar = operand_unless_attribute(node, index, name);
    if (!scalar)
        return attr_find(node->source, name)
                   ? build_real(node->graph, node->inputs[0]->dtype, attr_real(node, name, 0))
                   : NULL;
    if (!extent_test_equal(scalar->count, fixed(1)))
        fail(STATUS_BAD_INPUT, "\"%s\" must be a single value, but is %s", name, operand_label(node, index));
    return build_reshape(node->graph, scalar, &(Extents){0});
}

/* ---- Checks */

int checked_axis(int64_t axis, int rank) {
    if (axis < -rank || axis >= rank)
        fail(STATUS_BAD_INPUT, "axis %" PRId64 " is out of range for a tensor of %d axes", axis, rank);
    return (int)(axis < 0 ? axis + rank : axis);
}

int attr_axis(const Node *node, int64_t fallback) {
    return checked_axis(attr_integer(node, "axis", fallback), node->inputs[0]->shape.rank);
}

uint32_t checked_axes(Integers axes, int rank) {
    uint32_t set = 0;
    for (int i = 0; i < axes.count; i++) {
        int axis = checked_axis(axes.items[i], rank);
        if (set >> axis & 1)
            fail(STATUS_BAD_INPUT, "axis %d is named twice", axis);
        set |= 1U << axis;
    }
    return set;
}

void expect_count(const char *name, int count, int expected) {
    if (count != expected)
        fail(STATUS_BAD_INPUT, "\"%s\" must have %d value%s, but has %d", name, expected,
             expected == 1 ? "" : "s", count);
}

void expect_rank(const Node *node, int index, int least, int most) {
    int rank = node->inputs[index]->shape.rank;
    const char *bound = least == most ? "" : rank < least ? "at least " : "at most ";
    if (rank < least || rank > most)
        fail(STATUS_BAD_INPUT, "%s must have %s%d axes", operand_label(node, index), bound,
             rank < least ? least : most);
}

void expect_shape(const Node *node, int index, const Extents *shape) {
    if (!extents_test_equal(&node->inputs[index]->shape, shape))
        fail(STATUS_BAD_INPUT, "%s must have shape %s", operand_label(node, index),
             extents_now_text(node->scratch, shape));
}

void *axis_table(const Node *node, int64_t count, size_t size) {
    if (count > MAX_AXIS_TABLE)
        fail(STATUS_UNSUPPORTED, "needs a table of %" PRId64 " positions along an axis, and the limit is %d",
             count, MAX_AXIS_TABLE);
    return arena_alloc(node->scratch, (size_t)count, size);
}
