#include "graph_json/onnx/functions.h"

#include <string.h>

#include "graph_json/model.h"
#include "graph_json/onnx/wire.h"

typedef Clf__Onnx__Node Node;
typedef Clf__Onnx__Attribute Attribute;

typedef struct Function {
    const Clf__Onnx__Function *proto;
    Table defaults;     /* Attributes, by name. */
    int depth;          /* The levels of calls that a call of it makes, its own included; 0 until measured. */
    int64_t node_count; /* The nodes and calls that a call of it expands to. */
} Function;

struct Inliner {
    Arena *arena;
    const char *path;
    Table functions; /* By function_key(). */
    Table taken;     /* The names of tensors. */
    int64_t bytes;
    int serial, position;
    InlinedNodes nodes;
};

/* One call, while its function's body is copied. */
typedef struct Call {
    const Function *function;
    const char *prefix;
    Table tensors;    /* From a name in the body to the name in the graph. */
    Table attributes; /* The caller's, by name. */
    bool is_kept;     /* A subgraph in the body will be copied later. */
} Call;

bool onnx_is_default_domain(const char *domain) {
    return !*domain || strcmp(domain, "ai.onnx") == 0;
}

/* ---- Finding and measuring functions */

static Hash function_key(const char *domain, const char *name, const char *overload) {
    Hash hash = hash_string(onnx_is_default_domain(domain) ? "" : domain);
    return hash_more(hash_more(hash, name, strlen(name) + 1), overload, strlen(overload) + 1);
}

static Function *callee(const Inliner *inliner, const Node *node) {
    Hash key = function_key(node->domain, node->op_type, node->overload);
    return table_get(&inliner->functions, &key, sizeof key);
}

static void define_function(Inliner *inliner, const Clf__Onnx__Function *proto) {
    Hash key = function_key(proto->domain, proto->name, proto->overload);
    if (table_get(&inliner->functions, &key, sizeof key))
        fail(STATUS_BAD_INPUT, "%s: function \"%s\" is defined twice", inliner->path, proto->name);
    Function *function = NEW(inliner->arena, Function);
    *function = (Function){proto, {.arena = inliner->arena}};
    for (size_t i = 0; i < proto->n_attribute_proto; i++)
        table_put_name(&function->defaults, proto->attribute_proto[i]->name, proto->attribute_proto[i]);
    table_put(&inliner->functions, &key, sizeof key, function);
}

/* Adds what `nodes` expand to into `body`. Each function is visited once, so a small file that would expand
 * without end is refused before anything is copied. `level` counts the calls around the nodes. */
static void measure(const Inliner *inliner, Node *const *nodes, size_t count, int level, Function *body) {
    int deepest = 0;
    for (size_t i = 0; i < count; i++) {
        Function *function = callee(inliner, nodes[i]);
        if (function && !function->depth && level < MAX_CALL_DEPTH)
            measure(inliner, function->proto->node, function->proto->n_node, level + 1, function);
        if (function && (!function->depth || level + function->depth > MAX_CALL_DEPTH))
            fail(STATUS_BAD_INPUT,
                 "%s: function \"%s\" calls itself, or is nested deeper than the limit of %d calls",
                 inliner->path, function->proto->name, MAX_CALL_DEPTH);
        if (function && function->depth > deepest)
            deepest = function->depth;
        body->node_count += 1 + (function ? function->node_count : 0);
        if (body->node_count > MAX_NODES)
            fail(STATUS_BAD_INPUT,
                 "%s: with its functions inlined, the graph has more nodes than the limit of %d",
                 inliner->path, MAX_NODES);
    }
    body->depth = deepest + 1;
}

/* ---- Copying a body */

static void charge(Inliner *inliner, size_t bytes) {
    inliner->bytes += (int64_t)bytes;
    if (inliner->bytes > MAX_INLINED_BYTES)
        fail(STATUS_BAD_INPUT,
             "%s: the names and attributes of its inlined functions pass the limit of %d MiB", inliner->path,
             MAX_INLINED_BYTES >> 20);
}

/* What importing the attribute copies. Raw tensor data is used in place. */
static size_t attribute_bytes(const Attribute *attribute) {
    const Clf__Onnx__Tensor *tensor = attribute->t;
    size_t numbers = 1 + attribute->n_floats + attribute->n_ints + attribute->n_strings;
    if (tensor)
        numbers += tensor->n_int32_data + tensor->n_int64_data + tensor->n_uint64_data +
                   tensor->n_float_data + tensor->n_double_data;
    size_t bytes = numbers * sizeof(int64_t) + strlen(attribute->name) + wire_bytes(attribute->s).size +
                   wire_bytes(attribute->g).size;
    for (size_t i = 0; i < attribute->n_strings; i++)
        bytes += wire_bytes(attribute->strings[i]).size;
    return bytes;
}

static char *tensor_name(Inliner *inliner, Call *call, char *local) {
    char *name = *local ? table_get_name(&call->tensors, local) : local;
    if (!name) {
        name = arena_format(inliner->arena, "%s/%s", call->prefix, local);
        while (table_get_name(&inliner->taken, name))
            name = arena_format(inliner->arena, "%s/%s_%d", call->prefix, local, ++inliner->serial);
        table_put_name(&inliner->taken, name, name);
        table_put_name(&call->tensors, local, name);
    }
    charge(inliner, sizeof name + strlen(name));
    return name;
}

static char **tensor_names(Inliner *inliner, Call *call, char *const *locals, size_t count) {
    char **names = NEW_N(inliner->arena, char *, count);
    for (size_t i = 0; i < count; i++)
        names[i] = tensor_name(inliner, call, locals[i]);
    return names;
}

/* A reference takes the caller's value, or else the function's default. With neither, it gives NULL. */
static Attribute *resolved_attribute(Inliner *inliner, const Call *call, Attribute *attribute) {
    if (!*attribute->ref_attr_name)
        return attribute;
    const Attribute *value = table_get_name(&call->attributes, attribute->ref_attr_name);
    if (!value)
        value = table_get_name(&call->function->defaults, attribute->ref_attr_name);
    if (!value)
        return NULL;
    Attribute *renamed = arena_copy(inliner->arena, value, sizeof *value);
    renamed->name = attribute->name;
    if (renamed->has_g) /* Its names are the caller's, so it is given no known type, and is refused. */
        renamed->type = -1;
    return renamed;
}

static const Node *copy_node(Inliner *inliner, Call *call, const Node *node) {
    Node *copy = arena_copy(inliner->arena, node, sizeof *node);
    copy->name =
        arena_format(inliner->arena, "%s/%s", call->prefix, *node->name ? node->name : node->op_type);
    charge(inliner,
           strlen(copy->name) + strlen(node->op_type) + strlen(node->domain) + strlen(node->overload));
    copy->input = tensor_names(inliner, call, node->input, node->n_input);
    copy->output = tensor_names(inliner, call, node->output, node->n_output);
    copy->attribute = NEW_N(inliner->arena, Attribute *, node->n_attribute);
    copy->n_attribute = 0;
    for (size_t i = 0; i < node->n_attribute; i++) {
        Attribute *attribute = resolved_attribute(inliner, call, node->attribute[i]);
        charge(inliner, attribute_bytes(attribute ? attribute : node->attribute[i]));
        if (attribute)
            copy->attribute[copy->n_attribute++] = attribute;
    }
    return copy;
}

static void add_node(Inliner *inliner, const Node *node, Call *call) {
    bool has_subgraph = false;
    for (size_t i = 0; call && i < node->n_attribute; i++)
        has_subgraph |= node->attribute[i]->has_g;
    if (has_subgraph)
        call->is_kept = true;
    PUSH(inliner->arena, inliner->nodes, (InlinedNode){node, inliner->position, has_subgraph ? call : NULL});
}

static void add_identity(Inliner *inliner, char *from, char *to) {
    Node node = CLF__ONNX__NODE__INIT;
    node.op_type = arena_string(inliner->arena, "Identity");
    node.n_input = node.n_output = 1;
    node.input = arena_copy(inliner->arena, &from, sizeof from);
    node.output = arena_copy(inliner->arena, &to, sizeof to);
    add_node(inliner, arena_copy(inliner->arena, &node, sizeof node), NULL);
}

static void bind_parameters(Inliner *inliner, Call *call, const Node *node) {
    const Clf__Onnx__Function *proto = call->function->proto;
    if (node->n_input > proto->n_input || node->n_output > proto->n_output)
        fail(STATUS_BAD_INPUT, "%s: node \"%s\" has more inputs or outputs than its function \"%s\"",
             inliner->path, call->prefix, proto->name);
    for (size_t i = 0; i < proto->n_input; i++) {
        charge(inliner, 1 + strlen(proto->input[i]));
        table_put_name(&call->tensors, proto->input[i], i < node->n_input ? node->input[i] : "");
    }
    for (size_t i = 0; i < node->n_output; i++) {
        if (!*node->output[i])
            continue;
        charge(inliner, strlen(proto->output[i]));
        char *bound = table_get_name(&call->tensors, proto->output[i]);
        if (bound) /* The function returns one of its inputs, or one tensor twice. */
            add_identity(inliner, bound, node->output[i]);
        else
            table_put_name(&call->tensors, proto->output[i], node->output[i]);
    }
    for (size_t i = 0; i < node->n_attribute; i++)
        table_put_name(&call->attributes, node->attribute[i]->name, node->attribute[i]);
}

static void expand(Inliner *inliner, const Node *node, Call *within) {
    const Function *function = callee(inliner, node);
    if (!function) {
        add_node(inliner, node, within);
        return;
    }
    Arena *scratch = arena_child(inliner->arena);
    const char *prefix =
        *node->name ? node->name : arena_format(scratch, "%s#%d", node->op_type, inliner->position);
    Call *call = NEW(scratch, Call);
    *call = (Call){function, prefix, {.arena = scratch}, {.arena = scratch}};
    bind_parameters(inliner, call, node);
    for (size_t i = 0; i < function->proto->n_node; i++)
        expand(inliner, copy_node(inliner, call, function->proto->node[i]), call);
    if (!call->is_kept)
        arena_release(scratch);
}

/* ---- The graph */

static void reserve_names(Inliner *inliner, const Clf__Onnx__Graph *graph) {
    for (size_t i = 0; i < graph->n_input; i++)
        table_put_name(&inliner->taken, graph->input[i]->name, graph);
    for (size_t i = 0; i < graph->n_initializer; i++)
        table_put_name(&inliner->taken, graph->initializer[i]->name, graph);
    for (size_t i = 0; i < graph->n_node; i++)
        for (size_t k = 0; k < graph->node[i]->n_output; k++)
            table_put_name(&inliner->taken, graph->node[i]->output[k], graph);
}

Inliner *onnx_inliner_create(Arena *arena, const Clf__Onnx__Model *model, const char *path) {
    Inliner *inliner = NEW(arena, Inliner);
    *inliner = (Inliner){arena, path, {.arena = arena}, {.arena = arena}};
    for (size_t i = 0; i < model->n_functions; i++)
        define_function(inliner, model->functions[i]);
    return inliner;
}

static void rename_boundary(Inliner *inliner, const Clf__Onnx__Graph *graph, Call *call) {
    for (size_t i = 0; i < graph->n_input; i++)
        graph->input[i]->name = tensor_name(inliner, call, graph->input[i]->name);
    for (size_t i = 0; i < graph->n_initializer; i++)
        graph->initializer[i]->name = tensor_name(inliner, call, graph->initializer[i]->name);
    for (size_t i = 0; i < graph->n_output; i++)
        graph->output[i]->name = tensor_name(inliner, call, graph->output[i]->name);
}

InlinedNodes onnx_inline_functions(Inliner *inliner, const Clf__Onnx__Graph *graph, Call *call) {
    if (inliner->functions.count) {
        measure(inliner, graph->node, graph->n_node, 0, &(Function){0});
        reserve_names(inliner, graph);
    }
    if (call)
        rename_boundary(inliner, graph, call);
    inliner->nodes = (InlinedNodes){0};
    for (size_t i = 0; i < graph->n_node; i++) {
        inliner->position = (int)i;
        expand(inliner, call ? copy_node(inliner, call, graph->node[i]) : graph->node[i], call);
    }
    return inliner->nodes;
}
