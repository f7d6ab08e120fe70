/* The nodes of one level share a segment, so the host steps in as seldom as it can. Segments are built from
 * the last to the first, and each gives only what a later step has asked for. */
#include "fusion/cut/cut.h"

#include <stdlib.h>
#include <string.h>

#include "fusion/cut/flatten.h"

typedef enum Demand { DEMAND_NOTHING, DEMAND_SHAPE, DEMAND_ELEMENTS } Demand;
typedef ARRAY(FlatNode *) FlatNodes;

typedef struct Cutter {
    Arena *arena;
    const Model *model;
    Flat flat;
    HostProgram *program;
    Demand *demands; /* For each variable. */
    Table by_block;  /* Its FlatNodes, less the copied ones. */

    /* For the segment being built. A mark is current if it equals `serial`. */
    int serial;
    int *node_marks, *value_marks;
    int *locals; /* For each marked variable: its Value in the segment. */
    int *ports;  /* The same for its input, or -1. */
} Cutter;

static void demand(Cutter *cutter, int variable, Demand how) {
    if (variable != NO_VALUE && cutter->demands[variable] < how)
        cutter->demands[variable] = how;
}

static bool is_demanded(const Cutter *cutter, const FlatNode *node) {
    EACH(const int, id, node->node.outputs)
        if (*id != NO_VALUE && cutter->demands[*id])
            return true;
    return false;
}

/* ---- The order of steps */

/* Tells the steps of one level and role apart. */
static int step_key(FlatNode *node) {
    return node->role != NODE_PLACED ? node->id : leader_of(node)->is_apart ? leader_of(node)->id : -1;
}

static int compare_steps(const void *left, const void *right) {
    FlatNode *a = *(FlatNode *const *)left, *b = *(FlatNode *const *)right;
    return a->level != b->level ? a->level - b->level
           : a->role != b->role ? (int)a->role - (int)b->role
                                : step_key(a) - step_key(b);
}

static int compare_ids(const void *left, const void *right) {
    return (*(FlatNode *const *)left)->id - (*(FlatNode *const *)right)->id;
}

/* ---- Segments */

static int add_local(Cutter *cutter, Segment *segment, Value value) {
    PUSH(cutter->arena, segment->model.values, value);
    return segment->model.values.count - 1;
}

static int add_input(Cutter *cutter, Segment *segment, int variable, Passing passing) {
    Variable *own = &cutter->program->variables.items[variable];
    int local = add_local(cutter, segment, (Value){own->name, VALUE_INPUT});
    PUSH(cutter->arena, segment->model.inputs, local);
    PUSH(cutter->arena, segment->inputs, (Port){variable, passing});
    demand(cutter, variable, passing == PASS_SHAPE ? DEMAND_SHAPE : DEMAND_ELEMENTS);
    segment->model.follows_count |= cutter->flat.values.items[variable]->count != 0;
    own->is_read |= passing == PASS_PATTERN;
    return local;
}

static int local_operand(Cutter *cutter, Segment *segment, int variable, bool needs_elements) {
    if (variable == NO_VALUE)
        return NO_VALUE;
    const FlatValue *value = cutter->flat.values.items[variable];
    if (cutter->value_marks[variable] != cutter->serial) {
        cutter->value_marks[variable] = cutter->serial;
        cutter->ports[variable] = value->constant ? -1 : segment->inputs.count;
        cutter->locals[variable] =
            value->constant
                ? add_local(cutter, segment, (Value){value->name, VALUE_CONSTANT, value->constant})
                : add_input(cutter, segment, variable, PASS_SHAPE);
    }
    if (needs_elements && cutter->ports[variable] >= 0) {
        segment->inputs.items[cutter->ports[variable]].passing = PASS_ELEMENTS;
        demand(cutter, variable, DEMAND_ELEMENTS);
    }
    return cutter->locals[variable];
}

static int add_local_result(Cutter *cutter, Segment *segment, ModelNode *node, int variable) {
    int local = variable == NO_VALUE
                    ? NO_VALUE
                    : add_local(cutter, segment,
                                (Value){cutter->flat.values.items[variable]->name, VALUE_COMPUTED,
                                        .producer = segment->model.nodes.count});
    PUSH(cutter->arena, node->outputs, local);
    return local;
}

static bool is_read_node(const FlatNode *node) {
    return strcmp(node->node.op, "clfuse.Read") == 0;
}

static void add_local_node(Cutter *cutter, Segment *segment, const FlatNode *flat, bool on_host) {
    const ModelNode *source = &flat->node;
    ModelNode node = {source->op, source->name, source->position, .attrs = source->attrs, source->captured};
    for (int i = 0; i < source->inputs.count; i++) {
        int variable = source->inputs.items[i];
        /* The host meets data only in a sequence whose length it wants. */
        bool is_shape =
            uses_only_shape(flat, i) ||
            (on_host && variable != NO_VALUE && cutter->flat.values.items[variable]->dependence == ON_DATA);
        if (is_read_node(flat))
            PUSH(cutter->arena, node.inputs, add_input(cutter, segment, variable, PASS_PATTERN));
        PUSH(cutter->arena, node.inputs,
             is_read_node(flat) ? add_input(cutter, segment, variable, PASS_SYMBOLS)
                                : local_operand(cutter, segment, variable, !is_shape));
    }
    EACH(const int, variable, source->outputs) {
        int local = add_local_result(cutter, segment, &node, *variable);
        if (local == NO_VALUE)
            continue;
        cutter->value_marks[*variable] = cutter->serial;
        cutter->locals[*variable] = local;
        cutter->ports[*variable] = -1;
    }
    PUSH(cutter->arena, segment->model.nodes, node);
    PUSH(cutter->arena, segment->origins, flat->origin);
}

static void add_output(Cutter *cutter, Segment *segment, const FlatNode *producer, int variable) {
    int local = cutter->locals[variable];
    bool is_shape = cutter->demands[variable] == DEMAND_SHAPE;
    if (is_shape) {
        ModelNode node = {"clfuse.ShapeOf", producer->node.name, producer->node.position};
        PUSH(cutter->arena, node.inputs, local);
        local = add_local_result(cutter, segment, &node, variable);
        PUSH(cutter->arena, segment->model.nodes, node);
        PUSH(cutter->arena, segment->origins, producer->origin);
    }
    PUSH(cutter->arena, segment->model.outputs, local);
    PUSH(cutter->arena, segment->outputs, (Port){variable, is_shape ? PASS_SHAPE : PASS_ELEMENTS});
}

/* Adds to the nodes those before them that belong in their segment. */
static void gather_nodes(Cutter *cutter, FlatNodes *nodes) {
    FlatNode *first = nodes->items[0];
    for (int at = 0; at < nodes->count; at++) {
        const FlatNode *node = nodes->items[at];
        for (int i = 0; i < node->node.inputs.count && !is_read_node(node); i++) {
            int variable = node->node.inputs.items[i];
            const FlatValue *value = variable == NO_VALUE ? NULL : cutter->flat.values.items[variable];
            FlatNode *producer = value ? value->producer : NULL;
            if (!producer || cutter->node_marks[producer->id] == cutter->serial)
                continue;
            bool belongs = first->role == NODE_EVALUATED
                               ? value->dependence == ON_GIVEN && !uses_only_shape(node, i)
                               : producer->block == first->block && compare_steps(&producer, &first) == 0;
            if (!belongs && producer->role != NODE_COPIED)
                continue;
            cutter->node_marks[producer->id] = cutter->serial;
            PUSH(cutter->arena, *nodes, producer);
        }
    }
    qsort((void *)nodes->items, (size_t)nodes->count, sizeof(FlatNode *), compare_ids);
}

/* NULL if no later step needs anything of these nodes. */
static Segment *build_segment(Cutter *cutter, FlatNode *const *members, int count) {
    FlatNodes nodes = {0};
    cutter->serial++;
    for (int i = 0; i < count; i++) {
        if (!is_demanded(cutter, members[i]))
            continue;
        cutter->node_marks[members[i]->id] = cutter->serial;
        PUSH(cutter->arena, nodes, members[i]);
    }
    if (!nodes.count)
        return NULL;
    gather_nodes(cutter, &nodes);
    Segment *segment = NEW(cutter->arena, Segment);
    const Model *whole = cutter->model;
    *segment =
        (Segment){.model = {whole->path, whole->name, whole->opset, .by_name = {.arena = cutter->arena}}};
    EACH(FlatNode *, node, nodes)
        add_local_node(cutter, segment, *node, members[0]->role == NODE_EVALUATED);
    EACH(FlatNode *, node, nodes)
        EACH(const int, variable, (*node)->node.outputs)
            if ((*node)->role == members[0]->role && *variable != NO_VALUE && cutter->demands[*variable])
                add_output(cutter, segment, *node, *variable);
    segment->declared = NEW_N(cutter->arena, Declared, segment->inputs.count);
    for (int port = 0; port < segment->inputs.count; port++)
        segment->model.values.items[segment->model.inputs.items[port]].declared = &segment->declared[port];
    return segment;
}

/* ---- Blocks */

static void mark_read(Cutter *cutter, int variable) {
    if (variable != NO_VALUE)
        cutter->program->variables.items[variable].is_read = true;
}

static void build_block(Cutter *cutter, Block *block);

static Step build_hosted(Cutter *cutter, const FlatNode *node) {
    Step step = node->step;
    step.results = (VariableList){node->node.outputs.items, node->node.outputs.count};
    for (int i = 0; i < step.operands.count; i++) {
        demand(cutter, step.operands.items[i], step.fills && step.fills[i] ? DEMAND_SHAPE : DEMAND_ELEMENTS);
        if (step.kind == STEP_TRIM ? i == 1 : step.kind != STEP_JOIN && i < 2)
            mark_read(cutter, step.operands.items[i]);
    }
    if (step.kind == STEP_LOOP)
        mark_read(cutter, step.blocks->outputs.items[0]);
    for (int side = step.kind == STEP_BRANCH; step.blocks && side >= 0; side--)
        build_block(cutter, &step.blocks[side]);
    return step;
}

static void build_block(Cutter *cutter, Block *block) {
    FlatNodes none = {0}, *nodes = table_get(&cutter->by_block, (const void *)&block, sizeof(Block *));
    nodes = nodes ? nodes : &none;
    EACH(const int, variable, block->outputs)
        demand(cutter, *variable, DEMAND_ELEMENTS);
    if (nodes->count)
        qsort((void *)nodes->items, (size_t)nodes->count, sizeof(FlatNode *), compare_steps);
    for (int end = nodes->count, first = end - 1; end > 0; end = first--) {
        const FlatNode *node = nodes->items[first];
        while (first && compare_steps(&nodes->items[first - 1], &nodes->items[first]) == 0)
            first--;
        Segment *segment =
            node->role == NODE_HOSTED ? NULL : build_segment(cutter, nodes->items + first, end - first);
        if (segment) {
            PUSH(cutter->arena, block->steps,
                 (Step){node->role == NODE_PLACED ? STEP_CALL : STEP_EVALUATE, .segment = segment});
        } else if (node->role == NODE_HOSTED && is_demanded(cutter, node)) {
            PUSH(cutter->arena, block->steps, build_hosted(cutter, node));
        }
    }
    for (int i = 0, j = block->steps.count - 1; i < j; i++, j--) {
        Step last = block->steps.items[j];
        block->steps.items[j] = block->steps.items[i];
        block->steps.items[i] = last;
    }
}

static void list_segments(Cutter *cutter, const Block *block) {
    EACH(const Step, step, block->steps) {
        if (step->segment) {
            step->segment->index = cutter->program->segments.count;
            PUSH(cutter->arena, cutter->program->segments, step->segment);
        }
        for (int side = 0; step->blocks && side <= (step->kind == STEP_BRANCH); side++)
            list_segments(cutter, &step->blocks[side]);
    }
}

static void sort_into_blocks(Cutter *cutter) {
    EACH(FlatNode *, each, cutter->flat.nodes) {
        FlatNode *node = *each;
        if (node->role == NODE_COPIED)
            continue;
        FlatNodes *nodes = table_get(&cutter->by_block, (const void *)&node->block, sizeof(Block *));
        if (!nodes)
            table_put(&cutter->by_block, (const void *)&node->block, sizeof(Block *),
                      nodes = NEW(cutter->arena, FlatNodes));
        PUSH(cutter->arena, *nodes, node);
        for (int i = 0; node->step.kind == STEP_JOIN && i < node->step.operands.count; i++) {
            const FlatValue *part = cutter->flat.values.items[node->step.operands.items[i]];
            if (part->producer && part->count)
                leader_of(part->producer)->is_apart = true;
        }
    }
}

HostProgram *cut_model(Arena *parent, const Model *model, const int *outputs, int output_count,
                       const Table *hosted) {
    Arena *arena = arena_child(parent);
    HostProgram *program = NEW(arena, HostProgram);
    Cutter cutter = {arena, model, {arena, hosted}, program, .by_block = {.arena = arena}};
    flatten(&cutter.flat, &program->main, model, outputs, output_count);
    if (!cutter.flat.needs_host) {
        arena_release(arena);
        return NULL;
    }
    int count = cutter.flat.values.count;
    EACH(FlatValue *, value, cutter.flat.values)
        PUSH(arena, program->variables, (Variable){(*value)->name, (*value)->is_moved});
    cutter.demands = NEW_N(arena, Demand, count);
    cutter.node_marks = NEW_N(arena, int, cutter.flat.nodes.count);
    cutter.value_marks = NEW_N(arena, int, count);
    cutter.locals = NEW_N(arena, int, count);
    cutter.ports = NEW_N(arena, int, count);
    sort_into_blocks(&cutter);
    build_block(&cutter, &program->main);
    list_segments(&cutter, &program->main);
    return program;
}
