/* Sequences and optionals. Their lengths are known at planning, so they cost nothing at run time. */
#include <inttypes.h>

#include "fusion/lower/compose.h"
#include "fusion/lower/control.h"

enum { MAX_SEQUENCE = 1 << 16 };

Prim *sequence_of(Node *node, Prim *const *elements, int count) {
    for (int i = 0; i < count; i++)
        if (!is_tensor_value(elements[i]) || elements[i]->dtype != elements[0]->dtype)
            fail(STATUS_BAD_INPUT, "the elements of a sequence must be tensors of one dtype");
    Prim *sequence = NEW(node->graph->arena, Prim);
    sequence->id = SEQUENCE_ID;
    sequence->inputs = arena_copy(node->graph->arena, elements, (size_t)count * sizeof(Prim *));
    sequence->input_count = count;
    return sequence;
}

Prim *compose_stack(Node *node, Prim *const *elements, int count, int axis) {
    Prim **parts = NEW_N(node->scratch, Prim *, count);
    for (int i = 0; i < count; i++) {
        const Extents *own = &elements[i]->shape;
        if (!is_tensor_value(elements[i]) || own->rank != elements[0]->shape.rank)
            fail(STATUS_BAD_INPUT, "only tensors of one shape can be stacked");
        Extents shape = {0};
        shape_extend(&shape, own, 0, axis);
        shape_append(&shape, fixed(1));
        shape_extend(&shape, own, axis, own->rank);
        parts[i] = reshape(node, elements[i], shape);
    }
    return build_concat(node->graph, parts, count, axis);
}

static const Prim *read_sequence(const Node *node) {
    if (node->inputs[0]->id != SEQUENCE_ID)
        fail(STATUS_BAD_INPUT, "the first input must be a sequence");
    return node->inputs[0];
}

/* Within [0, last]; the default is `last`. */
static int read_position(const Node *node, int index, int last) {
    int length = node->inputs[0]->input_count;
    int64_t asked = node->inputs[index] ? operand_integer(node, index, "position") : last;
    if (last < 0 || asked < -length || asked > last)
        fail(STATUS_BAD_INPUT, "position %" PRId64 " is out of range for a sequence of %d", asked, length);
    return (int)(asked < 0 ? asked + length : asked);
}

static Prim *lower_construct(Node *node) {
    return sequence_of(node, node->inputs, node->input_count);
}

static Prim *lower_at(Node *node) {
    const Prim *sequence = read_sequence(node);
    return sequence->inputs[read_position(node, 1, sequence->input_count - 1)];
}

/* Inserts, or erases. */
static Prim *lower_edit(Node *node) {
    const Prim *sequence = read_sequence(node);
    int inserts = node->row->variant, count = 0;
    int position = read_position(node, 1 + inserts, sequence->input_count - !inserts);
    Prim **elements = NEW_N(node->scratch, Prim *, sequence->input_count + 1);
    for (int i = 0; i <= sequence->input_count; i++) {
        if (i == position && inserts)
            elements[count++] = node->inputs[1];
        if (i < sequence->input_count && (i != position || inserts))
            elements[count++] = sequence->inputs[i];
    }
    return sequence_of(node, elements, count);
}

static Prim *lower_length(Node *node) {
    return build_integer(node->graph, I64, read_sequence(node)->input_count);
}

static Prim *lower_split_to_sequence(Node *node) {
    Prim *x = node->inputs[0], *split = node->inputs[1];
    if (!is_tensor_value(x))
        fail(STATUS_BAD_INPUT, "the first input must be a tensor");
    int axis = attr_axis(node, 0);
    ExtentList sizes = operand_extents(node, 1, "split");
    bool is_listed = split && split->shape.rank;
    Extent extent = x->shape.dims[axis], start = fixed(0),
           each = split && !is_listed ? sizes.items[0] : fixed(1);
    if (!extent_test_le(fixed(1), each))
        fail(STATUS_BAD_INPUT, "\"split\" must be positive");
    int64_t count = is_listed ? sizes.count : extent_pin(extent_ceil_div(extent, each));
    if (count > MAX_SEQUENCE)
        fail(STATUS_UNSUPPORTED, "gives %" PRId64 " parts, and the limit is %d", count, MAX_SEQUENCE);
    Prim **parts = NEW_N(node->scratch, Prim *, count);
    bool fits = true;
    for (int i = 0; fits && i < count; i++) {
        Extent left = extent_sub(extent, start), size = is_listed ? sizes.items[i] : guarded_min(each, left);
        fits = extent_test_le(fixed(0), size) && extent_test_le(size, left);
        parts[i] = fits ? build_slice_axis(node->graph, x, axis, start, size) : NULL;
        if (!split && !attr_integer(node, "keepdims", 1))
            parts[i] = reshape(node, parts[i], shape_without(&x->shape, 1U << axis));
        start = extent_add(start, size);
    }
    if (!fits || !extent_test_equal(start, extent))
        fail(STATUS_BAD_INPUT, "the parts do not add up to axis %d of %s", axis, operand_label(node, 0));
    return sequence_of(node, parts, (int)count);
}

static Prim *lower_concat_from_sequence(Node *node) {
    const Prim *sequence = read_sequence(node);
    if (!sequence->input_count)
        fail(STATUS_BAD_INPUT, "the sequence is empty");
    bool stacks = attr_integer(node, "new_axis", 0);
    int axis = checked_axis(attr_integer(node, "axis", 0), sequence->inputs[0]->shape.rank + stacks);
    return stacks ? compose_stack(node, sequence->inputs, sequence->input_count, axis)
                  : build_concat(node->graph, sequence->inputs, sequence->input_count, axis);
}

static Prim *lower_optional(Node *node) {
    if (node->inputs[0])
        return node->inputs[0];
    Prim *empty = sequence_of(node, NULL, 0);
    empty->id = EMPTY_OPTIONAL_ID;
    return empty;
}

static bool has_element(const Node *node) {
    return node->inputs[0] && node->inputs[0]->id != EMPTY_OPTIONAL_ID;
}

static Prim *lower_has_element(Node *node) {
    return build_integer(node->graph, BOOL, has_element(node));
}

static Prim *lower_get_element(Node *node) {
    if (!has_element(node))
        fail(STATUS_BAD_INPUT, "the optional is empty");
    return node->inputs[0];
}

#define TAKES .takes_sequences = true
#define GIVES .takes_sequences = true, .gives_sequence = true

static const Operator rows[] = {
    {"ConcatFromSequence", lower_concat_from_sequence, 1, 1, ANY_DTYPE, "axis!:int new_axis:flag", TAKES},
    {"Optional", lower_optional, 0, 1, ANY_DTYPE, GIVES},
    {"OptionalGetElement", lower_get_element, 1, 1, ANY_DTYPE, GIVES},
    {"OptionalHasElement", lower_has_element, 0, 1, ANY_DTYPE, .unread = OPERAND(0), TAKES},
    {"SequenceAt", lower_at, 2, 2, ANY_DTYPE, .read = OPERAND(1), TAKES},
    {"SequenceConstruct", lower_construct, 1, MANY, ANY_DTYPE, GIVES},
    {"SequenceEmpty", lower_construct, 0, 0, ANY_DTYPE, "dtype:dtype", GIVES},
    {"SequenceErase", lower_edit, 1, 2, ANY_DTYPE, .variant = false, .read = OPERAND(1), GIVES},
    {"SequenceInsert", lower_edit, 2, 3, ANY_DTYPE, .variant = true, .read = OPERAND(2), GIVES},
    {"SequenceLength", lower_length, 1, 1, ANY_DTYPE, .unread = OPERAND(0), TAKES},
    {"SplitToSequence", lower_split_to_sequence, 1, 2, ANY_DTYPE, "axis:int keepdims:flag",
     .read = OPERAND(1), GIVES},
};

const OperatorGroup sequence_operators = {"Sequences and optionals", rows, COUNT_OF(rows)};
