#include "graph_json/builder.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json_writer.h"
#include "base/suggest.h"
#include "base/text.h"
#include "graph_json/declared.h"

enum { NO_NODE = -1, LONGEST_CYCLE_SHOWN = 8, MOST_ELEMENTS_IN_TEXT = 16 };

/* A name that has only been used so far is a computed value with no producer. */
static bool is_defined(const Value *value) {
    return value->kind != VALUE_COMPUTED || value->producer != NO_NODE;
}

static int value_named(ModelBuilder *builder, const char *name) {
    Model *model = builder->model;
    int id = model_find(model, name);
    if (id != NO_VALUE)
        return id;
    id = model->values.count;
    PUSH(builder->arena, model->values,
         (Value){.name = arena_string(builder->arena, name), .kind = VALUE_COMPUTED, .producer = NO_NODE});
    PUSH(builder->scratch, builder->origins, NULL);
    table_put_name(&model->by_name, name, arena_copy(builder->arena, &id, sizeof id));
    return id;
}

static const char *result_of(const ModelBuilder *builder, int node) {
    const char *label = model_node_label(builder->scratch, &builder->model->nodes.items[node]);
    return arena_format(builder->scratch, "an output of %s", label);
}

static _Noreturn void defined_twice(const ModelBuilder *builder, int id, const char *origin) {
    const Value *value = &builder->model->values.items[id];
    const char *first = builder->origins.items[id];
    fail(STATUS_BAD_INPUT, "%s: duplicate name \"%s\": it is %s, and also %s", builder->model->path,
         value->name, first ? first : result_of(builder, value->producer), origin);
}

void builder_add_value(ModelBuilder *builder, Value value, const char *origin) {
    Model *model = builder->model;
    if (!*value.name)
        fail(STATUS_BAD_INPUT, "%s: %s has an empty name", model->path, origin);
    int id = value_named(builder, value.name);
    Value *slot = &model->values.items[id];
    if (is_defined(slot))
        defined_twice(builder, id, origin);
    value.name = slot->name;
    value.producer = NO_NODE;
    *slot = value;
    builder->origins.items[id] = origin;
    if (value.kind == VALUE_INPUT)
        PUSH(builder->arena, model->inputs, id);
}

bool builder_allow_override(ModelBuilder *builder, const char *name, Declared *declared, bool any_rank) {
    int id = model_find(builder->model, name);
    Value *value = id == NO_VALUE ? NULL : &builder->model->values.items[id];
    if (!value || !value->constant)
        return false;
    if (!declared->has_dtype)
        declared->dtype = value->constant->dtype;
    if (!declared->has_shape && !any_rank) {
        declared->shape = value->constant->shape;
        declared->has_shape = true;
    }
    declare_input(declared);
    value->overridable = declared;
    return true;
}

ModelNode *builder_add_node(ModelBuilder *builder, const char *op, const char *name, int position) {
    Model *model = builder->model;
    if (model->nodes.count == MAX_NODES || (builder->root && builder->root->inner_nodes++ == MAX_NODES))
        fail(STATUS_BAD_INPUT, "%s: the graph has more nodes than the limit of %d", model->path, MAX_NODES);
    ModelNode node = {.op = arena_string(builder->arena, op), .position = position};
    node.name = *name ? arena_string(builder->arena, name) : NULL;
    PUSH(builder->arena, model->nodes, node);
    return &model->nodes.items[model->nodes.count - 1];
}

void builder_add_operand(ModelBuilder *builder, const char *name) {
    ModelNode *node = &builder->model->nodes.items[builder->model->nodes.count - 1];
    int id = *name ? value_named(builder, name) : NO_VALUE;
    PUSH(builder->arena, node->inputs, id);
}

void builder_add_result(ModelBuilder *builder, const char *name) {
    Model *model = builder->model;
    int node = model->nodes.count - 1, id = *name ? value_named(builder, name) : NO_VALUE;
    if (id != NO_VALUE) {
        if (is_defined(&model->values.items[id]))
            defined_twice(builder, id, result_of(builder, node));
        model->values.items[id].producer = node;
    }
    PUSH(builder->arena, model->nodes.items[node].outputs, id);
}

void builder_add_output(ModelBuilder *builder, const char *name, const Declared *declared,
                        const char *unsupported) {
    int id = value_named(builder, name);
    Value *value = &builder->model->values.items[id];
    if (value->kind == VALUE_COMPUTED) {
        if (declared && (declared->has_dtype || declared->has_shape))
            value->declared = declared;
        if (unsupported)
            value->unsupported = unsupported;
    }
    PUSH(builder->arena, builder->model->outputs, id);
}

static _Noreturn void undefined(const ModelBuilder *builder, int id, const ModelNode *user) {
    const Model *model = builder->model;
    ARRAY(const char *) names = {0};
    EACH(Value, value, model->values) {
        bool comes_from_user = user && value->producer == user - model->nodes.items;
        if (is_defined(value) && !comes_from_user)
            PUSH(builder->scratch, names, value->name);
    }
    const char *name = model->values.items[id].name;
    fail(STATUS_BAD_INPUT, "%s: %s%s \"%s\" is not a graph input, a constant, a weight or a node's output%s",
         model->path, user ? model_node_label(builder->scratch, user) : "", user ? ": input" : "output", name,
         did_you_mean(builder->scratch, name, names.items, names.count));
}

static void check_names(const ModelBuilder *builder) {
    const Model *model = builder->model;
    EACH(ModelNode, node, model->nodes) {
        EACH(int, id, node->inputs) {
            if (*id != NO_VALUE && !is_defined(&model->values.items[*id]))
                undefined(builder, *id, node);
        }
    }
    EACH(int, id, model->outputs) {
        if (!is_defined(&model->values.items[*id]))
            undefined(builder, *id, NULL);
    }
}

/* A depth-first search towards producers, on a stack of its own: chains can be as long as the graph. */
typedef enum Mark { UNSEEN, ON_PATH, PLACED } Mark;

typedef struct Search {
    const ModelBuilder *builder;
    Mark *marks;
    int *inputs_done, *path, *order;
    int depth, placed;
} Search;

static _Noreturn void report_cycle(const Search *search, int node) {
    const Model *model = search->builder->model;
    Text text = {.arena = search->builder->scratch};
    text_add(&text, model_node_label(text.arena, &model->nodes.items[node]));
    for (int at = search->depth - 1; at == search->depth - 1 || search->path[at + 1] != node; at--) {
        int shown = search->depth - at;
        if (shown <= LONGEST_CYCLE_SHOWN || search->path[at] == node)
            text_format(&text, " -> %s", model_node_label(text.arena, &model->nodes.items[search->path[at]]));
        else if (shown == LONGEST_CYCLE_SHOWN + 1)
            text_add(&text, " -> ...");
    }
    fail(STATUS_BAD_INPUT, "%s: the graph has a cycle: %s", model->path, text_string(&text));
}

static void enter(Search *search, int node) {
    if (node == NO_NODE || search->marks[node] == PLACED)
        return;
    if (search->marks[node] == ON_PATH)
        report_cycle(search, node);
    search->marks[node] = ON_PATH;
    search->path[search->depth++] = node;
}

static void advance(Search *search) {
    const Model *model = search->builder->model;
    int current = search->path[search->depth - 1];
    const ModelNode *node = &model->nodes.items[current];
    if (search->inputs_done[current] < node->inputs.count) {
        int id = node->inputs.items[search->inputs_done[current]++];
        enter(search, id == NO_VALUE ? NO_NODE : model->values.items[id].producer);
    } else {
        search->marks[current] = PLACED;
        search->order[search->placed++] = current;
        search->depth--;
    }
}

static void sort_nodes(const ModelBuilder *builder) {
    Model *model = builder->model;
    Arena *scratch = builder->scratch;
    int count = model->nodes.count;
    Search search = {.builder = builder,
                     .marks = NEW_N(scratch, Mark, count),
                     .inputs_done = NEW_N(scratch, int, count),
                     .path = NEW_N(scratch, int, count),
                     .order = NEW_N(scratch, int, count)};
    for (int node = 0; node < count; node++) {
        enter(&search, node);
        while (search.depth)
            advance(&search);
    }
    const ModelNode *unsorted = arena_copy(scratch, model->nodes.items, (size_t)count * sizeof *unsorted);
    for (int place = 0; place < count; place++) {
        model->nodes.items[place] = unsorted[search.order[place]];
        EACH(int, id, model->nodes.items[place].outputs) {
            if (*id != NO_VALUE)
                model->values.items[*id].producer = place;
        }
    }
}

void builder_finish(ModelBuilder *builder) {
    if (builder->model->outputs.count == 0)
        fail(STATUS_BAD_INPUT, "%s: the graph has no outputs", builder->model->path);
    check_names(builder);
    sort_nodes(builder);
}

ModelBuilder builder_start_subgraph(ModelBuilder *outer) {
    const Model *around = outer->model;
    if (outer->depth == MAX_GRAPH_DEPTH)
        fail(STATUS_BAD_INPUT, "%s: %s: subgraphs are nested deeper than the limit of %d", around->path,
             model_node_label(outer->scratch, &around->nodes.items[around->nodes.count - 1]),
             MAX_GRAPH_DEPTH);
    Model *model = NEW(outer->arena, Model);
    *model = (Model){around->path, "", around->opset, .by_name = {.arena = outer->arena}};
    return (ModelBuilder){
        outer->arena,    outer->scratch, outer->source, model, .root = outer->root ? outer->root : outer,
        outer->depth + 1};
}

static void move_to_root(ModelBuilder *builder, int id) {
    Value weight = builder->model->values.items[id];
    const char *name = weight.name;
    do
        weight.name = arena_format(builder->scratch, "%s#%d", name, ++builder->root->moved);
    while (model_find(builder->root->model, weight.name) != NO_VALUE);
    builder_add_value(builder->root, weight, "a weight of a subgraph");
    builder->model->values.items[id] = (Value){name, VALUE_COMPUTED, .producer = NO_NODE};
    builder_add_node(builder, "Identity", "", builder->model->nodes.count);
    builder_add_operand(builder, weight.name);
    builder_add_result(builder, name);
}

Attr builder_finish_subgraph(ModelBuilder *builder, const char *attr_name) {
    Model *model = builder->model;
    for (int id = 0; id < model->values.count; id++) {
        if (model->values.items[id].constant && !suits_text(model->values.items[id].constant))
            move_to_root(builder, id);
        Value *value = &model->values.items[id];
        if (is_defined(value))
            continue;
        *value = (Value){value->name, VALUE_INPUT, .producer = NO_NODE};
        PUSH(builder->arena, model->inputs, id);
        model->captured++;
    }
    builder_finish(builder);
    return (Attr){arena_string(builder->arena, attr_name), ATTR_GRAPH, .count = 1, .graph = model};
}

void builder_add_captured(ModelBuilder *builder) {
    ModelNode *node = &builder->model->nodes.items[builder->model->nodes.count - 1];
    EACH(Attr, attr, node->attrs) {
        const Model *graph = attr->graph;
        if (!graph)
            continue;
        attr->first_captured = node->inputs.count;
        node->captured += graph->captured;
        for (int i = model_own_inputs(graph); i < graph->inputs.count; i++)
            builder_add_operand(builder, graph->values.items[graph->inputs.items[i]].name);
    }
}

void attr_set_numbers(Arena *arena, Attr *attr, double *reals, const int64_t *integers, int count) {
    attr->kind = ATTR_NUMBERS;
    attr->count = count;
    attr->reals = reals;
    attr->integers = integers;
    if (integers)
        return;
    int64_t *wholes = NEW_N(arena, int64_t, count);
    attr->integers = wholes;
    for (int i = 0; i < count; i++) {
        reals[i] = (float)reals[i]; /* As ONNX has them, so that a graph means the same in either format. */
        if (dtype_holds_real(I64, reals[i]))
            wholes[i] = (int64_t)reals[i];
        else
            attr->integers = NULL;
    }
}

bool attr_is_annotation(const char *name) {
    return strncmp(name, "__", 2) == 0;
}

bool attr_spells_number(const char *string) {
    if (strcmp(string, "inf") == 0 || strcmp(string, "-inf") == 0 || strcmp(string, "nan") == 0)
        return true;
    const char *digits = string + (*string == '-');
    if (digits[strspn(digits, "0123456789")])
        return false;
    errno = 0;
    int64_t value = strtoll(string, NULL, 10);
    return errno == 0 && !json_is_exact(value);
}

bool suits_text(const Tensor *tensor) {
    int64_t count = shape_count(&tensor->shape);
    for (int64_t at = 0; at < count; at++)
        if (at == MOST_ELEMENTS_IN_TEXT || isnan(element_real(tensor->dtype, tensor->data, at)))
            return false;
    return true;
}
