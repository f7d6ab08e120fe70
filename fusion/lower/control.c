/* If, Loop and Scan, where they can become part of one plan. Any other fails as unsupported, and is then
 * left to the host program. */
#include "fusion/lower/control.h"

#include <inttypes.h>

#include "fusion/lower/compose.h"

enum {
    MAX_SELECTED_MAPS = 64, /* In both branches of an If together. */
    MAX_UNROLLED = 32,      /* Iterations. */
    MAX_UNROLLED_NODES = 2048,
    /* The host program cannot carry a sequence, so a loop that does is unrolled much further. */
    MAX_SEQUENCE_UNROLLED = 4096,
    MAX_SEQUENCE_NODES = 1 << 17,
};

static _Noreturn void needs_host(const char *reason) {
    fail(STATUS_UNSUPPORTED, "cannot be part of one plan, as %s", reason);
}

static Prim *single(Node *node, Prim *x, DType dtype, const char *what) {
    if (!is_tensor_value(x) || x->dtype != dtype || !extent_test_equal(x->count, fixed(1)))
        fail(STATUS_BAD_INPUT, "%s must be a single %s", what, dtype_name(dtype));
    return reshape(node, x, (Extents){0});
}

/* Returns false if the scalar is known only once the model runs. A comparison of extents is guarded. */
static bool find_known(Node *node, const Prim *x, Extent *value) {
    if (x->is_shape_only && depends_on_symbols(node->shape_values, x))
        *value = *shape_values_read(node->shape_values, node->scratch, x);
    else if (prim_is_evaluable(x))
        *value = fixed(element_integer(x->dtype, known_value(node, x).data, 0));
    else
        return false;
    return true;
}

static Prim *give(Node *node, Prim *const *results, int count) {
    for (int i = 0; i < count && i < node->output_count; i++)
        node->outputs[i] = results[i];
    return node->outputs[0];
}

/* ---- If */

static Prim *selected(Node *node, Prim *condition, Prim *a, Prim *b) {
    if (a == b)
        return a;
    if (a->id == SEQUENCE_ID && b->id == SEQUENCE_ID && a->input_count == b->input_count) {
        Prim **elements = NEW_N(node->scratch, Prim *, a->input_count);
        for (int i = 0; i < a->input_count; i++)
            elements[i] = selected(node, condition, a->inputs[i], b->inputs[i]);
        return sequence_of(node, elements, a->input_count);
    }
    if (!is_tensor_value(a) || !is_tensor_value(b) || !extents_test_equal(&a->shape, &b->shape))
        needs_host("its branches give different shapes");
    return choose(node, condition, a, b);
}

/* Both branches are computed, so they may hold only maps and views, which cannot fault. */
static void select_branches(Node *node, Prim *condition, const Attr *if_true, const Attr *if_false) {
    const PrimList *prims = &node->graph->prims;
    int first = prims->count, maps = 0;
    Prim **a = lower_subgraph(node, if_true, NULL), **b = lower_subgraph(node, if_false, NULL);
    for (int id = first; id < prims->count; id++) {
        const Prim *prim = prims->items[id];
        bool is_safe = prim->kind <= PRIM_CONCAT || (prim->kind == PRIM_GATHER && !prim->gather.checked);
        if (!prim->known && (!is_safe || (prim->kind == PRIM_MAP && ++maps > MAX_SELECTED_MAPS)))
            needs_host("its branches are costly, or may fail");
    }
    for (int i = 0; i < node->output_count; i++)
        node->outputs[i] = selected(node, condition, a[i], b[i]);
}

static Prim *lower_if(Node *node) {
    Prim *condition = single(node, node->inputs[0], BOOL, "the condition");
    const Attr *if_true = attr_find(node->source, "then_branch"),
               *if_false = attr_find(node->source, "else_branch");
    Extent truth;
    if (find_known(node, condition, &truth))
        return give(node, lower_subgraph(node, extent_pin(truth) ? if_true : if_false, NULL),
                    node->output_count);
    Status status;
    CATCH(status, select_branches(node, condition, if_true, if_false));
    /* Only the branch that is taken must be valid. */
    fail_again(status == STATUS_BAD_INPUT ? STATUS_UNSUPPORTED : status);
    return node->outputs[0];
}

static const char *if_flaw(const ModelNode *node) {
    EACH(const Attr, branch, node->attrs)
        if (model_own_inputs(branch->graph) || branch->graph->outputs.count != node->outputs.count)
            return "each branch must have no inputs, and as many outputs as the node";
    return NULL;
}

/* ---- Loop and Scan */

LoopForm loop_form(const ModelNode *node) {
    const Attr *body = attr_find(node, "body"), *scanned = attr_find(node, "num_scan_inputs");
    int64_t inputs = model_own_inputs(body->graph), asked = scanned ? scanned->integers[0] : 0;
    LoopForm form = {body, scanned ? 0 : 2, .scanned = asked > 0 && asked <= inputs ? (int)asked : 0};
    form.carried = (int)inputs - form.lead - form.scanned;
    form.stacked = body->graph->outputs.count - form.carried - !scanned;
    return form;
}

static const char *loop_flaw(const ModelNode *node) {
    LoopForm form = loop_form(node);
    int operands = node_own_inputs(node);
    if (!form.lead && !form.scanned)
        return "\"num_scan_inputs\" must be from 1 to the number of inputs";
    if (form.carried < 0 ||
        (operands < form.lead ? form.lead : operands) != model_own_inputs(form.body->graph))
        return "the body must have as many inputs as the node";
    if (form.stacked < 0 || node->outputs.count > form.carried + form.stacked)
        return "the body has too few outputs";
    for (int i = form.lead; i < operands; i++)
        if (node->inputs.items[i] == NO_VALUE)
            return "only a Loop's first two inputs may be skipped";
    EACH(const Attr, list, node->attrs)
        if (list->is_list && list->count != (list->name[sizeof "scan"] == 'i' ? form.scanned : form.stacked))
            return "a list of axes or directions must have an entry for each tensor that it is about";
    return NULL;
}

static const char *scan_objection(const Model *model, const ModelNode *node) {
    (void)node;
    return model->opset < 9 ? "needs opset 9 or later" : NULL;
}

int64_t scan_setting(const ModelNode *node, const char *name, int index) {
    const Attr *list = attr_find(node, name);
    return list ? list->integers[index] : 0;
}

Tensor empty_stack(const LoopForm *form, int index) {
    const Model *body = form->body->graph;
    const Declared *declared =
        body->values.items[body->outputs.items[body->outputs.count - form->stacked + index]].declared;
    Tensor empty = {declared && declared->has_dtype ? declared->dtype : F32, {1}};
    for (int axis = 0; declared && axis < declared->shape.rank && axis + 1 < MAX_USER_RANK; axis++)
        empty.shape.dims[empty.shape.rank++] =
            declared->shape.dims[axis] > 0 ? declared->shape.dims[axis] : 0;
    return empty;
}

/* The iterations come first in the result. */
static Prim *scan_input(Node *node, Prim *x, int64_t axis, bool backwards) {
    if (!is_tensor_value(x))
        fail(STATUS_BAD_INPUT, "only a tensor can be scanned");
    return compose_flip(node, compose_move_axis(node, x, checked_axis(axis, x->shape.rank), 0), backwards);
}

static Prim *scan_output(Node *node, Prim *x, int64_t axis, bool backwards) {
    return compose_move_axis(node, compose_flip(node, x, backwards), 0, checked_axis(axis, x->shape.rank));
}

static Extent scan_length(Prim *const *scanned, int count) {
    for (int i = 0; i < count; i++)
        if (!scanned[i]->shape.rank ||
            !extent_test_equal(scanned[i]->shape.dims[0], scanned[0]->shape.dims[0]))
            fail(STATUS_BAD_INPUT, "the scanned axes must have one length");
    return scanned[0]->shape.dims[0];
}

static bool goes_on(Node *node, Prim *condition) {
    Extent truth;
    if (!find_known(node, single(node, condition, BOOL, "the condition"), &truth))
        needs_host("its condition is known only once the model runs");
    return extent_pin(truth);
}

static int64_t trip_count(Node *node, const LoopForm *form, Prim **scanned, bool may_pin) {
    Extent trips = form->scanned ? scan_length(scanned, form->scanned) : fixed(INT64_MAX);
    if (form->lead && node_own_inputs(node->source) && node->inputs[0] &&
        !find_known(node, single(node, node->inputs[0], I64, "the trip count"), &trips))
        needs_host("its trip count is known only once the model runs");
    if (!extent_is_fixed(trips) && !may_pin)
        needs_host("its trip count is free");
    return extent_pin(trips);
}

static Prim *stacked_output(Node *node, const LoopForm *form, int index, const PrimList *elements) {
    Tensor empty = empty_stack(form, index);
    Prim *x = elements->count ? compose_stack(node, elements->items, elements->count, 0)
                              : build_constant(node->graph, empty.dtype, &empty.shape, NULL);
    return scan_output(node, x, scan_setting(node->source, "scan_output_axes", index),
                       scan_setting(node->source, "scan_output_directions", index));
}

static Prim *lower_loop(Node *node) {
    LoopForm form = loop_form(node->source);
    Prim **arguments = NEW_N(node->scratch, Prim *, form.body->graph->inputs.count),
         **carried = arguments + form.lead;
    Prim **scanned = NEW_N(node->scratch, Prim *, form.scanned);
    PrimList *stacks = NEW_N(node->scratch, PrimList, form.stacked);
    bool has_sequence = false;
    for (int i = 0; i < form.carried; i++) {
        carried[i] = node->inputs[form.lead + i];
        has_sequence |= !is_tensor_value(carried[i]);
    }
    for (int i = 0; i < form.scanned; i++)
        scanned[i] =
            scan_input(node, node->inputs[form.carried + i], scan_setting(node->source, "scan_input_axes", i),
                       scan_setting(node->source, "scan_input_directions", i));
    int64_t trips = trip_count(node, &form, scanned, has_sequence);
    bool going =
        !form.lead || node_own_inputs(node->source) < 2 || !node->inputs[1] || goes_on(node, node->inputs[1]);
    for (int64_t trip = 0; going && trip < trips; trip++) {
        if (trip == (has_sequence ? MAX_SEQUENCE_UNROLLED : MAX_UNROLLED) ||
            lowered_inner_nodes(node) > (has_sequence ? MAX_SEQUENCE_NODES : MAX_UNROLLED_NODES))
            needs_host("it is too long to unroll");
        if (form.lead) {
            arguments[0] = build_integer(node->graph, I64, trip);
            arguments[1] = build_integer(node->graph, BOOL, true);
        }
        for (int i = 0; i < form.scanned; i++)
            carried[form.carried + i] =
                reshape(node, build_slice_axis(node->graph, scanned[i], 0, fixed(trip), fixed(1)),
                        shape_without(&scanned[i]->shape, 1));
        Prim **results = lower_subgraph(node, form.body, arguments);
        if (form.lead)
            going = goes_on(node, *results++);
        for (int i = 0; i < form.carried; i++)
            carried[i] = results[i];
        for (int i = 0; i < form.stacked; i++)
            PUSH(node->scratch, stacks[i], results[form.carried + i]);
    }
    for (int i = form.carried; i < node->output_count; i++)
        node->outputs[i] = stacked_output(node, &form, i - form.carried, &stacks[i - form.carried]);
    return give(node, carried, form.carried);
}

/* ---- SequenceMap */

static Prim *lower_sequence_map(Node *node) {
    const Attr *body = attr_find(node->source, "body");
    int operands = node_own_inputs(node->source), length = node->inputs[0]->input_count;
    for (int i = 0; i < operands; i++)
        if ((!i || !is_tensor_value(node->inputs[i])) &&
            (node->inputs[i]->id != SEQUENCE_ID || node->inputs[i]->input_count != length))
            fail(STATUS_BAD_INPUT,
                 "the first input must be a sequence, and all sequences must have one length");
    Prim **arguments = NEW_N(node->scratch, Prim *, operands);
    PrimList *mapped = NEW_N(node->scratch, PrimList, node->output_count);
    for (int at = 0; at < length; at++) {
        if (lowered_inner_nodes(node) > MAX_SEQUENCE_NODES)
            fail(STATUS_UNSUPPORTED, "unrolled, it has more nodes than the limit of %d", MAX_SEQUENCE_NODES);
        for (int i = 0; i < operands; i++)
            arguments[i] = is_tensor_value(node->inputs[i]) ? node->inputs[i] : node->inputs[i]->inputs[at];
        Prim **results = lower_subgraph(node, body, arguments);
        for (int i = 0; i < node->output_count; i++)
            PUSH(node->scratch, mapped[i], results[i]);
    }
    for (int i = 0; i < node->output_count; i++)
        node->outputs[i] = sequence_of(node, mapped[i].items, length);
    return node->outputs[0];
}

static const char *map_flaw(const ModelNode *node) {
    const Model *body = attr_find(node, "body")->graph;
    bool fits = model_own_inputs(body) == node_own_inputs(node) && body->outputs.count == node->outputs.count;
    for (int i = 0; i < node->inputs.count; i++)
        fits &= node->inputs.items[i] != NO_VALUE;
    return fits ? NULL : "the body must have as many inputs and outputs as the node, which may skip none";
}

#define CONTROL(kind, flaw) .variant = (kind), .results = MANY, .takes_sequences = true, .graph_flaw = (flaw)

static const Operator rows[] = {
    {"If", lower_if, 1, 1, BOOLS, "then_branch!:graph else_branch!:graph", CONTROL(CONTROL_IF, if_flaw)},
    {"Loop", lower_loop, 0, MANY, ANY_DTYPE, "body!:graph", CONTROL(CONTROL_LOOP, loop_flaw)},
    {"Scan", lower_loop, 1, MANY, ANY_DTYPE,
     "body!:graph num_scan_inputs!:int scan_input_axes:ints scan_input_directions:ints scan_output_axes:ints "
     "scan_output_directions:ints",
     CONTROL(CONTROL_SCAN, loop_flaw), .objection = scan_objection},
    {"SequenceMap", lower_sequence_map, 1, MANY, ANY_DTYPE, "body!:graph", CONTROL(CONTROL_MAP, map_flaw)},
};

const OperatorGroup control_operators = {"Control flow", rows, COUNT_OF(rows)};

/* ---- The operators that the host program adds to its segments */

/* The first operand, in which each 1 or -1 in turn is multiplied by an extent of the second. So a value that
 * the host has read is symbolic. */
static Prim *lower_read(Node *node) {
    const Prim *pattern = node->inputs[0];
    const Extents *symbols = &node->inputs[1]->shape;
    if (symbols->rank < 2)
        return node->inputs[0];
    Tensor value = known_value(node, pattern);
    int64_t count = shape_count(&value.shape);
    Prim **parts = NEW_N(node->scratch, Prim *, count);
    for (int i = 0, next = 1; i < count; i++) {
        double sign = element_real(value.dtype, value.data, i);
        parts[i] =
            next < symbols->rank && (sign == 1 || sign == -1)
                ? compose_extent(node, pattern->dtype, extent_affine(symbols->dims[next++], (int64_t)sign, 0))
                : build_slice_axis(node->graph, compose_along(node, node->inputs[0], 0, 1), 0, fixed(i),
                                   fixed(1));
        parts[i] = compose_along(node, parts[i], 0, 1);
    }
    return reshape(node, build_concat(node->graph, parts, (int)count, 0), pattern->shape);
}

/* An empty tensor, whose later axes tell the host the operand's shape at no cost. */
static Prim *lower_shape_of(Node *node) {
    Extents shape = {1};
    shape_extend(&shape, &node->inputs[0]->shape, 0, node->inputs[0]->shape.rank);
    return intern_constant(node->graph, node->inputs[0]->dtype, &shape, NULL);
}

/* The count of a padded result; or an empty tensor, if that turned out to need none. */
static Prim *lower_count_of(Node *node) {
    Prim *length = node->counts[0].length;
    node->counts[0].length = NULL;
    return length ? length : intern_constant(node->graph, I32, &(Extents){1}, NULL);
}

static Prim *lower_scan_end(Node *node) {
    return (node->row->variant ? scan_output : scan_input)(
        node, node->inputs[0], attr_integer(node, "axis", 0), attr_integer(node, "backwards", 0));
}

static Prim *lower_scan_length(Node *node) {
    return build_extent(node->graph, scan_length(node->inputs, node->input_count));
}

static const Operator host_rows[] = {
    {"clfuse.CountOf", lower_count_of, 1, 1, .dtypes = ANY_DTYPE},
    {"clfuse.Read", lower_read, 2, 2, ANY_DTYPE, .read = OPERAND(0), .unread = OPERAND(1)},
    {"clfuse.ScanInput", lower_scan_end, 1, 1, ANY_DTYPE, "axis:int backwards:int", .variant = false},
    {"clfuse.ScanLength", lower_scan_length, 1, MANY, ANY_DTYPE, .unread = ~0U},
    {"clfuse.ScanOutput", lower_scan_end, 1, 1, ANY_DTYPE, "axis:int backwards:int", .variant = true},
    {"clfuse.ShapeOf", lower_shape_of, 1, 1, ANY_DTYPE, .unread = OPERAND(0)},
};

const OperatorGroup host_operators = {"", host_rows, COUNT_OF(host_rows)};
