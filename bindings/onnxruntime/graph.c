#include "graph.h"

#define DEFINE_LIST(function, Owner, Count, Get)                                                             \
    Infos function(Pool *pool, const Owner *owner) {                                                         \
        Infos list = {0};                                                                                    \
        check_ort(ort->Count(owner, &list.count));                                                           \
        list.items = POOL_NEW(pool, const OrtValueInfo *, list.count);                                       \
        check_ort(ort->Get(owner, list.items, list.count));                                                  \
        return list;                                                                                         \
    }

// clang-format off
DEFINE_LIST(node_inputs, OrtNode, Node_GetNumInputs, Node_GetInputs)
DEFINE_LIST(node_outputs, OrtNode, Node_GetNumOutputs, Node_GetOutputs)
DEFINE_LIST(graph_inputs, OrtGraph, Graph_GetNumInputs, Graph_GetInputs)
DEFINE_LIST(graph_outputs, OrtGraph, Graph_GetNumOutputs, Graph_GetOutputs)
DEFINE_LIST(graph_initializers, OrtGraph, Graph_GetNumInitializers, Graph_GetInitializers)
static DEFINE_LIST(node_captures, OrtNode, Node_GetNumImplicitInputs, Node_GetImplicitInputs)

const char *info_name(const OrtValueInfo *info) {
    const char *name = "";
    if (info)
        check_ort(ort->GetValueInfoName(info, &name));
    return name;
}
// clang-format on

/* ---- Indexing */

enum { OPERANDS, CAPTURES, RESULTS, LISTS_OF_A_NODE };

static int compare_names(const void *a, const void *b) {
    return strcmp(((const GraphValue *)a)->name, ((const GraphValue *)b)->name);
}

static void list_values(Pool *pool, Graph *graph, const Infos *lists, size_t list_count) {
    size_t count = 0;
    for (size_t i = 0; i < list_count; i++)
        count += lists[i].count;
    GraphValue *values = graph->values = POOL_NEW(pool, GraphValue, count), *next = values;
    for (const Infos *list = lists; list < lists + list_count; list++)
        for (size_t i = 0; i < list->count; i++)
            *next++ = (GraphValue){list->items[i], info_name(list->items[i])};
    qsort(values, count, sizeof *values, compare_names);
    const char *previous = "";
    for (size_t i = 0; i < count; i++)
        if (strcmp(values[i].name, previous) != 0) {
            previous = values[i].name;
            values[graph->value_count++] = values[i];
        }
}

/* The values in these lists, less those that are skipped. */
static GraphValues find_values(Pool *pool, const Graph *graph, Infos first, Infos second) {
    GraphValues found = {POOL_NEW(pool, GraphValue *, first.count + second.count)};
    for (size_t i = 0; i < first.count + second.count; i++) {
        GraphValue key = {.name =
                              info_name(i < first.count ? first.items[i] : second.items[i - first.count])};
        GraphValue *value = bsearch(&key, graph->values, graph->value_count, sizeof key, compare_names);
        if (value)
            found.items[found.count++] = value;
    }
    return found;
}

static void count_uses(GraphValues values) {
    for (size_t i = 0; i < values.count; i++)
        values.items[i]->uses++;
}

static const Graph *index_nodes(Pool *pool, const OrtGraph *source, const OrtNode **nodes, size_t count,
                                Infos outputs) {
    Graph *graph = POOL_NEW(pool, Graph, 1);
    *graph = (Graph){source, POOL_NEW(pool, GraphNode, count), count};
    Infos *lists = POOL_NEW(pool, Infos, count * LISTS_OF_A_NODE);
    for (size_t i = 0; i < count; i++) {
        Infos *own = &lists[i * LISTS_OF_A_NODE];
        own[OPERANDS] = node_inputs(pool, nodes[i]);
        own[CAPTURES] = node_captures(pool, nodes[i]);
        own[RESULTS] = node_outputs(pool, nodes[i]);
    }
    list_values(pool, graph, lists, count * LISTS_OF_A_NODE);
    for (size_t i = 0; i < count; i++) {
        const Infos *own = &lists[i * LISTS_OF_A_NODE];
        GraphNode *node = &graph->nodes[i];
        *node = (GraphNode){nodes[i], find_values(pool, graph, own[OPERANDS], own[CAPTURES]),
                            find_values(pool, graph, own[RESULTS], (Infos){0})};
        count_uses(node->reads);
        for (size_t j = 0; j < node->writes.count; j++)
            node->writes.items[j]->producer = node;
    }
    count_uses(find_values(pool, graph, outputs, (Infos){0}));
    return graph;
}

const Graph *graph_index(Pool *pool, const OrtGraph *source) {
    size_t count = 0;
    check_ort(ort->Graph_GetNumNodes(source, &count));
    const OrtNode **nodes = POOL_NEW(pool, const OrtNode *, count);
    check_ort(ort->Graph_GetNodes(source, nodes, count));
    return index_nodes(pool, source, nodes, count, graph_outputs(pool, source));
}

const Graph *graph_index_parent(Pool *pool, const OrtGraph *subgraph) {
    const OrtNode *parent = NULL;
    check_ort(ort->Graph_GetParentNode(subgraph, &parent));
    return parent ? index_nodes(pool, subgraph, &parent, 1, node_outputs(pool, parent)) : NULL;
}

/* ---- Parts */

Part graph_whole(Pool *pool, const Graph *graph) {
    Part part = {graph, POOL_NEW(pool, const GraphNode *, graph->node_count), graph->node_count};
    for (size_t i = 0; i < part.count; i++)
        part.nodes[i] = &graph->nodes[i];
    return part;
}

void part_boundary(Pool *pool, Part part, GraphValues *inputs, GraphValues *outputs) {
    const Graph *graph = part.graph;
    size_t *uses = POOL_NEW(pool, size_t, graph->value_count);
    bool *is_inside = POOL_NEW(pool, bool, graph->node_count);
    *inputs = (GraphValues){POOL_NEW(pool, GraphValue *, graph->value_count)};
    *outputs = (GraphValues){POOL_NEW(pool, GraphValue *, graph->value_count)};
    for (size_t i = 0; i < part.count; i++) {
        const GraphNode *node = part.nodes[i];
        is_inside[node - graph->nodes] = true;
        for (size_t j = 0; j < node->reads.count; j++) {
            GraphValue *value = node->reads.items[j];
            bool is_first_use = uses[value - graph->values]++ == 0;
            if (is_first_use && !(value->producer && is_inside[value->producer - graph->nodes]))
                inputs->items[inputs->count++] = value;
        }
    }
    for (size_t i = 0; i < part.count; i++)
        for (size_t j = 0; j < part.nodes[i]->writes.count; j++) {
            GraphValue *value = part.nodes[i]->writes.items[j];
            if (uses[value - graph->values] < value->uses)
                outputs->items[outputs->count++] = value;
        }
}
