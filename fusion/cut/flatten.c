#include "fusion/cut/flatten.h"

#include <string.h>

#include "base/integers.h"
#include "fusion/lower/lower.h"
#include "fusion/lower/operator_table.h"

enum {
    MAX_GIVEN = 64,    /* Elements of a small input with several axes. */
    MAX_FOLLOWED = 32, /* Nodes between a value that is read and the operand that it decides. */
    LEAST_JOINED = 3,  /* Counts in the parts of a join. */
};

/* No operand of these is larger than the result, so the host can read the operands in its place. */
#define REARRANGING " Concat Identity Reshape Squeeze Unsqueeze "
#define ARITHMETIC " Add Mul Sub "
#define LIGHT                                                                                                \
    REARRANGING ARITHMETIC                                                                                   \
        "Abs And Cast Ceil Clip Div Equal Floor Gather Greater GreaterOrEqual Less "                         \
        "LessOrEqual Max Min Mod Neg Not Or ReduceProd Relu Slice Split Transpose Where Xor "

static bool is_among(const char *names, const char *op) {
    for (const char *at = strstr(names, op); at; at = strstr(at + 1, op))
        if (at[-1] == ' ' && at[strlen(op)] == ' ')
            return true;
    return false;
}

static FlatValue *value_at(const Flat *flat, int id) {
    return flat->values.items[id];
}

static int add_value(Flat *flat, const char *name, Dependence dependence) {
    FlatValue value = {name, .block = flat->block, .dependence = dependence};
    PUSH(flat->arena, flat->values, arena_copy(flat->arena, &value, sizeof value));
    return flat->values.count - 1;
}

/* ---- Nodes */

FlatNode *leader_of(FlatNode *node) {
    for (; node->link; node = node->link)
        if (node->link->link)
            node->link = node->link->link;
    return node;
}

/* A node's position means little outside its subgraph, so there one with no name is named after its place. */
static const char *source_name(const Flat *flat) {
    const ModelNode *source = flat->source;
    return source->name || !flat->within
               ? source->name
               : arena_format(flat->arena, "%s/%s#%d", flat->within, source->op, source->position);
}

/* A node that the present one needs, as yet without values. */
static FlatNode *start_node(Flat *flat, const char *op, NodeRole role) {
    FlatNode node = {{op, source_name(flat), flat->source->position},
                     role == NODE_HOSTED ? NULL : operator_find(op),
                     flat->block,
                     role,
                     .origin = flat->origin};
    return arena_copy(flat->arena, &node, sizeof node);
}

static int add_result(Flat *flat, FlatNode *node, const char *name) {
    int id = name ? add_value(flat, name, ON_SHAPES) : NO_VALUE;
    PUSH(flat->arena, node->node.outputs, id);
    return id;
}

/* What a node's results would be if it were copied. */
static FlatValue combine_operands(const Flat *flat, const FlatNode *node) {
    FlatValue all = {0};
    for (int i = 0; i < node->node.inputs.count; i++) {
        if (node->node.inputs.items[i] == NO_VALUE)
            continue;
        const FlatValue *operand = value_at(flat, node->node.inputs.items[i]);
        bool is_shape = uses_only_shape(node, i);
        if (!is_shape && operand->dependence > all.dependence)
            all.dependence = operand->dependence;
        all.is_sequence |= operand->is_sequence && i < node_own_inputs(&node->node);
        all.count = (int)max64(all.count, operand->count);
        if (operand->block != node->block) /* It was ready before the block began. */
            continue;
        all.level = (int)max64(all.level, operand->level);
        all.ready = (int)max64(all.ready, operand->ready);
        all.known = (int)max64(all.known, is_shape ? operand->ready : operand->known);
    }
    return all;
}

static void link_to_producers(const Flat *flat, FlatNode *node) {
    EACH(const int, id, node->node.inputs) {
        const FlatValue *operand = *id == NO_VALUE ? NULL : value_at(flat, *id);
        if (operand && operand->block == node->block && operand->ready > node->level &&
            leader_of(node) != leader_of(operand->producer))
            leader_of(node)->link = leader_of(operand->producer);
    }
}

/* Adds it to the list. A role of NODE_COPIED is only a wish, as a node that depends on data is placed. */
static void finish_node(Flat *flat, FlatNode *node) {
    FlatValue all = combine_operands(flat, node);
    const Operator *row = node->row;
    all.is_sequence = row && (row->gives_sequence ||
                              (all.is_sequence && (row->graph_flaw || is_among(" Identity ", row->name))));
    if (row && strcmp(row->name, "clfuse.Read") == 0)
        all = (FlatValue){.level = all.ready, all.ready, all.ready, all.count};
    else if (node->role == NODE_EVALUATED)
        all.level = all.ready = all.known;
    else if (node->role != NODE_COPIED || (all.dependence == ON_GIVEN && !is_among(LIGHT, node->node.op)))
        all.dependence = ON_DATA;
    if (node->role == NODE_COPIED && all.dependence != ON_SHAPES && !all.is_sequence)
        node->role = NODE_PLACED;
    node->id = flat->nodes.count;
    node->level = all.level;
    if (node->role == NODE_PLACED || node->role == NODE_HOSTED)
        all.ready = node->level + 1;
    if (all.dependence == ON_DATA)
        all.known = all.ready;
    if (node->role == NODE_HOSTED) {
        all.level = all.ready;
        all.count = node->step.kind == STEP_TRIM || all.count ? node->id + 1 : 0;
    } else if (node->role != NODE_EVALUATED) {
        link_to_producers(flat, node);
    }
    EACH(const int, id, node->node.outputs) {
        if (*id == NO_VALUE)
            continue;
        all.name = value_at(flat, *id)->name;
        all.producer = node;
        all.block = node->block;
        *value_at(flat, *id) = all;
    }
    PUSH(flat->arena, flat->nodes, node);
}

static int apply(Flat *flat, const char *op, NodeRole role, int operand, const Attr *attrs, int attr_count) {
    FlatNode *node = start_node(flat, op, role);
    PUSH(flat->arena, node->node.inputs, operand);
    for (int i = 0; i < attr_count; i++)
        PUSH(flat->arena, node->node.attrs, attrs[i]);
    int result = add_result(flat, node, value_at(flat, operand)->name);
    finish_node(flat, node);
    return result;
}

/* ---- What the host needs of a value */

static bool is_copied(const FlatValue *value) {
    return value->constant || (value->producer && value->producer->role == NODE_COPIED);
}

/* A variable with its elements. */
static int stored(Flat *flat, int id) {
    return is_copied(value_at(flat, id)) ? apply(flat, "Identity", NODE_PLACED, id, NULL, 0) : id;
}

/* The same, with memory that may be moved out of the present block. */
static int movable(Flat *flat, int id) {
    const FlatValue *value = value_at(flat, id);
    if (is_copied(value) || !value->producer || value->block != flat->block || value->is_moved)
        id = apply(flat, "Identity", NODE_PLACED, id, NULL, 0);
    value_at(flat, id)->is_moved = true;
    return id;
}

/* The same, for the host to read. The device is not asked for what the host can work out. */
static int on_host(Flat *flat, int id) {
    const FlatValue *value = id == NO_VALUE ? NULL : value_at(flat, id);
    if (!value || !(value->producer || value->constant))
        return id;
    return value->dependence == ON_DATA ? stored(flat, id)
                                        : apply(flat, "Identity", NODE_EVALUATED, id, NULL, 0);
}

/* Reading the operands in place of the result keeps what is known of the others, such as a batch size. */
static bool is_read_by_parts(const Flat *flat, const ModelNode *node) {
    bool has_known_operand = false;
    EACH(const int, id, node->inputs)
        has_known_operand |= *id != NO_VALUE && value_at(flat, *id)->dependence == ON_SHAPES;
    return is_among(REARRANGING, node->op) || (has_known_operand && is_among(ARITHMETIC, node->op));
}

/* An equal value that lowering can follow. */
static int readable(Flat *flat, int id, int depth) {
    FlatValue *value = id == NO_VALUE ? NULL : value_at(flat, id);
    if (!value || value->dependence == ON_SHAPES || value->is_sequence)
        return id;
    if (value->readable && value_at(flat, value->readable)->block == flat->block)
        return value->readable;
    if (value->producer && depth < MAX_FOLLOWED && is_read_by_parts(flat, &value->producer->node)) {
        const ModelNode *original = &value->producer->node;
        FlatNode *twin = start_node(flat, original->op, NODE_COPIED);
        twin->node = (ModelNode){original->op, original->name, original->position, .attrs = original->attrs};
        EACH(const int, operand, original->inputs)
            PUSH(flat->arena, twin->node.inputs, readable(flat, *operand, depth + 1));
        value->readable = add_result(flat, twin, value->name);
        finish_node(flat, twin);
    } else {
        value->readable = apply(flat, "clfuse.Read", NODE_COPIED, on_host(flat, id), NULL, 0);
    }
    return value->readable;
}

/* ---- Steps of the host */

static void add_operand(Flat *flat, FlatNode *node, int variable) {
    PUSH(flat->arena, node->node.inputs, variable);
    PUSH(flat->arena, node->step.operands, variable);
}

static FlatNode *start_step(Flat *flat, StepKind kind) {
    FlatNode *node = start_node(flat, flat->source->op, NODE_HOSTED);
    node->node.attrs = flat->source->attrs;
    node->step = (Step){kind, flat->source};
    flat->needs_host = true;
    return node;
}

static int trimmed(Flat *flat, int padded) {
    FlatNode *node = start_step(flat, STEP_TRIM);
    add_operand(flat, node, padded);
    add_operand(flat, node, apply(flat, "clfuse.CountOf", NODE_PLACED, padded, NULL, 0));
    int result = add_result(flat, node, value_at(flat, padded)->name);
    finish_node(flat, node);
    return result;
}

/* Each pattern of empty parts would need a plan of its own. */
static bool joins_many_counts(const Flat *flat, const ModelNode *node, const int *operands) {
    int counts[LEAST_JOINED] = {0}, found = 0;
    for (int i = 0; strcmp(node->op, "Concat") == 0 && i < node->inputs.count && found < LEAST_JOINED; i++) {
        int count = value_at(flat, operands[i])->count;
        if (count && count != counts[0] && count != counts[1])
            counts[found++] = count;
    }
    return found == LEAST_JOINED;
}

/* The driver fills a part that has one value, such as a class's number, so the classes share their kernels.
 */
static FlatNode *start_join(Flat *flat, const int *operands) {
    FlatNode *node = start_step(flat, STEP_JOIN);
    node->step.fills = NEW_N(flat->arena, const Tensor *, flat->source->inputs.count);
    for (int i = 0; i < flat->source->inputs.count; i++) {
        const FlatNode *maker = value_at(flat, operands[i])->producer;
        const Attr *fill =
            maker && strcmp(maker->node.op, "ConstantOfShape") == 0 ? attr_find(&maker->node, "value") : NULL;
        node->step.fills[i] = fill ? fill->tensor : NULL;
        add_operand(flat, node, stored(flat, operands[i]));
    }
    return node;
}

static int *add_graph(Flat *flat, const Model *model, const int *inputs, const int *outputs,
                      int output_count);

/* The block's own inputs are in `inputs`, which has room for the captured ones. Gives its outputs. */
static int *add_subgraph(Flat *flat, const Attr *attr, int *inputs, const int *operands) {
    const Model *graph = attr->graph;
    const ModelNode *source = flat->source;
    for (int i = 0; i < graph->captured; i++)
        inputs[model_own_inputs(graph) + i] = operands[attr->first_captured + i];
    const char *within = flat->within, *name = source_name(flat);
    flat->within = name ? arena_format(flat->arena, "%s/%s", name, attr->name)
                        : arena_format(flat->arena, "%s#%d/%s", source->op, source->position, attr->name);
    int *outputs = add_graph(flat, graph, inputs, graph->outputs.items, graph->outputs.count);
    flat->within = within;
    flat->source = source;
    return outputs;
}

static FlatNode *start_branch(Flat *flat, const int *operands) {
    FlatNode *node = start_step(flat, STEP_BRANCH);
    add_operand(flat, node, on_host(flat, operands[0]));
    node->step.blocks = NEW_N(flat->arena, Block, 2);
    for (int side = 0; side < 2; side++) {
        const Attr *attr = attr_find(flat->source, side ? "else_branch" : "then_branch");
        Block *block = &node->step.blocks[side];
        flat->block = block;
        int *outputs = add_subgraph(flat, attr, NEW_N(flat->arena, int, attr->graph->captured), operands);
        for (int i = 0; i < attr->graph->outputs.count; i++)
            PUSH(flat->arena, block->outputs, movable(flat, outputs[i]));
    }
    flat->block = node->block;
    return node;
}

/* Moves a Scan's axis to the front of an input, or from the front of an output. */
static int turned(Flat *flat, int id, bool is_output, int index) {
    int64_t settings[] = {
        scan_setting(flat->source, is_output ? "scan_output_axes" : "scan_input_axes", index),
        scan_setting(flat->source, is_output ? "scan_output_directions" : "scan_input_directions", index) !=
            0};
    if (id == NO_VALUE || (!settings[0] && !settings[1]))
        return id;
    const int64_t *kept = arena_copy(flat->arena, settings, sizeof settings);
    Attr attrs[] = {{"axis", ATTR_NUMBERS, .count = 1, .integers = kept},
                    {"backwards", ATTR_NUMBERS, .count = 1, .integers = kept + 1}};
    return apply(flat, is_output ? "clfuse.ScanOutput" : "clfuse.ScanInput", NODE_COPIED, id, attrs, 2);
}

static int apply_to_all(Flat *flat, const char *op, const int *operands, int count, const char *name) {
    FlatNode *node = start_node(flat, op, NODE_COPIED);
    for (int i = 0; i < count; i++)
        PUSH(flat->arena, node->node.inputs, operands[i]);
    int result = add_result(flat, node, name);
    finish_node(flat, node);
    return result;
}

static void add_body(Flat *flat, Block *block, const LoopForm *form, const int *operands,
                     const int *scanned) {
    static const Tensor truth = {BOOL, {0}, "\1"};
    const Model *graph = form->body->graph;
    int *inputs = NEW_N(flat->arena, int, graph->inputs.count);
    int counter = add_value(flat, form->lead ? graph->values.items[graph->inputs.items[0]].name : "iteration",
                            ON_GIVEN);
    PUSH(flat->arena, block->inputs, counter);
    for (int i = 0; i < model_own_inputs(graph); i++) {
        const char *name = graph->values.items[graph->inputs.items[i]].name;
        int carried = i - form->lead;
        if (carried >= form->carried) {
            inputs[i] =
                apply_to_all(flat, "Gather", (int[]){scanned[carried - form->carried], counter}, 2, name);
        } else if (carried >= 0) {
            inputs[i] = add_value(flat, name, ON_DATA);
            PUSH(flat->arena, block->inputs, inputs[i]);
        } else { /* The body runs only while its condition is true. */
            inputs[i] = i ? add_value(flat, name, ON_SHAPES) : counter;
            value_at(flat, inputs[i])->constant = i ? &truth : NULL;
        }
    }
    int *outputs = add_subgraph(flat, form->body, inputs, operands);
    bool tests = form->lead && value_at(flat, *outputs)->constant != &truth;
    PUSH(flat->arena, block->outputs, tests ? on_host(flat, *outputs) : NO_VALUE);
    outputs += form->lead != 0;
    for (int i = 0; i < form->carried + form->stacked; i++)
        PUSH(flat->arena, block->outputs, (i < form->carried ? movable : stored)(flat, outputs[i]));
}

static FlatNode *start_loop(Flat *flat, const int *operands) {
    FlatNode *node = start_step(flat, STEP_LOOP);
    LoopForm form = loop_form(flat->source);
    int *scanned = NEW_N(flat->arena, int, form.scanned), lead[] = {NO_VALUE, NO_VALUE};
    for (int i = 0; i < form.scanned; i++)
        scanned[i] = turned(flat, operands[form.carried + i], false, i);
    for (int i = 0; i < form.lead && i < node_own_inputs(flat->source); i++)
        lead[i] = operands[i];
    if (form.scanned)
        lead[0] = apply_to_all(flat, "clfuse.ScanLength", scanned, form.scanned, "length");
    for (int i = 0; i < 2 + form.carried; i++)
        add_operand(flat, node, i < 2 ? on_host(flat, lead[i]) : stored(flat, operands[form.lead + i - 2]));
    for (int i = 0; i < form.scanned; i++)
        PUSH(flat->arena, node->node.inputs, scanned[i]);
    flat->block = node->step.blocks = NEW(flat->arena, Block);
    add_body(flat, node->step.blocks, &form, operands, scanned);
    flat->block = node->block;
    return node;
}

/* ---- Graphs */

static bool holds_a_count(const ModelNode *node) {
    const Operator *row = operator_find(node->op);
    EACH(const Attr, attr, node->attrs)
        for (int i = 0; attr->graph && i < attr->graph->nodes.count; i++)
            if (holds_a_count(&attr->graph->nodes.items[i]))
                return true;
    return row && row->is_counted;
}

static FlatNode *start_plain(Flat *flat, const Operator *row, const int *operands) {
    const ModelNode *source = flat->source;
    FlatNode *node = start_node(flat, source->op, row->is_counted ? NODE_PLACED : NODE_COPIED);
    node->node.attrs = source->attrs;
    node->node.captured = source->captured;
    for (int i = 0; i < source->inputs.count; i++) {
        bool is_read = i < 32 && row->read & OPERAND(i) && operands[i] != NO_VALUE;
        flat->needs_host |= is_read && value_at(flat, operands[i])->dependence == ON_DATA;
        PUSH(flat->arena, node->node.inputs, is_read ? readable(flat, operands[i], 0) : operands[i]);
    }
    return node;
}

/* Sets the node's results in `ids`. Exporters repeat NonZero, and `counted` finds the repeats. */
static void add_node(Flat *flat, const Model *model, const bool *needed, int *ids, Table *counted) {
    const ModelNode *source = flat->source;
    const Operator *row = operator_find(source->op);
    int *operands = NEW_N(flat->arena, int, source->inputs.count);
    for (int i = 0; i < source->inputs.count; i++)
        operands[i] = source->inputs.items[i] == NO_VALUE ? NO_VALUE : ids[source->inputs.items[i]];
    Hash key = hash_more(hash_string(source->op), operands, (size_t)source->inputs.count * sizeof *operands);
    bool is_simple = !source->attrs.count && source->outputs.count == 1;
    const int *same = table_get(counted, &key, sizeof key);
    if (is_simple && (same || strcmp(source->op, "Identity") == 0)) {
        ids[source->outputs.items[0]] = same ? *same : operands[0];
        return;
    }
    bool is_hosted = row->graph_flaw && row->variant != CONTROL_MAP &&
                     (node_is_hosted(flat->hosted, source) || holds_a_count(source));
    FlatNode *node = is_hosted ? (row->variant == CONTROL_IF ? start_branch : start_loop)(flat, operands)
                     : joins_many_counts(flat, source, operands) ? start_join(flat, operands)
                                                                 : start_plain(flat, row, operands);
    for (int i = node_own_inputs(source); is_hosted && i < source->inputs.count; i++)
        PUSH(flat->arena, node->node.inputs, operands[i]);
    EACH(const int, id, source->outputs)
        add_result(flat, node, *id != NO_VALUE && needed[*id] ? model->values.items[*id].name : NULL);
    finish_node(flat, node);
    int carried = is_hosted && row->variant == CONTROL_SCAN ? loop_form(source).carried : MANY;
    for (int i = 0; i < source->outputs.count; i++) {
        int result = node->node.outputs.items[i];
        if (result != NO_VALUE)
            ids[source->outputs.items[i]] = row->is_counted ? trimmed(flat, result)
                                            : i >= carried  ? turned(flat, result, true, i - carried)
                                                            : result;
    }
    if (is_simple && row->is_counted)
        table_put(counted, &key, sizeof key, &ids[source->outputs.items[0]]);
}

static int *add_graph(Flat *flat, const Model *model, const int *inputs, const int *outputs,
                      int output_count) {
    const bool *needed = lower_needed(flat->arena, model, outputs, output_count), is_whole = !flat->source;
    int *ids = NEW_N(flat->arena, int, model->values.count);
    for (int i = 0; i < model->inputs.count; i++)
        ids[model->inputs.items[i]] = inputs[i];
    for (int id = 0; id < model->values.count; id++) {
        if (!needed[id] || !model->values.items[id].constant)
            continue;
        ids[id] = add_value(flat, model->values.items[id].name, ON_SHAPES);
        value_at(flat, ids[id])->constant = model->values.items[id].constant;
    }
    Table counted = {.arena = flat->arena};
    for (int at = 0; at < model->nodes.count; at++) {
        if (!any_output_in(&model->nodes.items[at], needed))
            continue;
        flat->source = &model->nodes.items[at];
        flat->origin = is_whole ? at : flat->origin;
        add_node(flat, model, needed, ids, &counted);
    }
    int *results = NEW_N(flat->arena, int, output_count);
    for (int i = 0; i < output_count; i++)
        results[i] = ids[outputs[i]];
    return results;
}

static bool is_small(const Declared *declared) {
    for (int axis = 0; axis < declared->shape.rank; axis++)
        if (declared->shape.dims[axis] == UNKNOWN_DIM)
            return declared->shape.rank == 1;
    return declared->shape.rank == 1 || shape_count(&declared->shape) <= MAX_GIVEN;
}

void flatten(Flat *flat, Block *main, const Model *model, const int *outputs, int output_count) {
    flat->block = main;
    EACH(const int, id, model->inputs) {
        const Value *input = &model->values.items[*id];
        bool is_given = !input->unsupported && is_small(input->declared);
        PUSH(flat->arena, main->inputs, add_value(flat, input->name, is_given ? ON_GIVEN : ON_DATA));
    }
    const int *results = add_graph(flat, model, main->inputs.items, outputs, output_count);
    for (int i = 0; flat->needs_host && i < output_count; i++)
        PUSH(flat->arena, main->outputs, movable(flat, results[i]));
}
