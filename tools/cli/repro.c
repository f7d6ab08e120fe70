#include "tools/cli/repro.h"

#include <string.h>

#include "fusion/eval/evaluate.h"
#include "graph_json/builder.h"
#include "graph_json/tensor_file.h"
#include "runtime/exec/explanation.h"
#include "runtime/runner/runner.h"

typedef struct Cut {
    Arena *arena;
    const Model *model;
    const Planned *planned;
    bool *takes;            /* For each node. */
    bool *is_read, *leaves; /* For each value: by a node that is taken; by another, or by the user. */
    ModelBuilder builder;
    Strings assignments; /* For -i. */
} Cut;

/* ---- Which nodes */

static bool is_known(const Cut *cut, int value) {
    const Prim *prim = value == NO_VALUE ? NULL : cut->planned->lowered.values[value];
    return value == NO_VALUE || (prim && prim->known);
}

static bool only_makes_weights(const Cut *cut, const ModelNode *node) {
    bool is_read = false;
    EACH(int, output, node->outputs)
        is_read |= *output != NO_VALUE && cut->is_read[*output];
    EACH(int, input, node->inputs)
        is_read &= is_known(cut, *input);
    return is_read;
}

static void choose_nodes(Cut *cut, int kernel) {
    const Job *job = cut->planned->job;
    KernelFacts facts =
        explain_kernel(explainer_create(cut->arena, cut->planned), cut->planned->plan->kernels.items[kernel]);
    if (!facts.nodes.count)
        fail(STATUS_UNSUPPORTED, "kernel %d only copies a tensor, and has no nodes to make a graph of",
             kernel);
    EACH(int, node, facts.nodes)
        cut->takes[*node] = true;
    EACH(int, output, job->outputs)
        cut->leaves[*output] = true;
    for (int at = cut->model->nodes.count - 1; at >= 0; at--) {
        const ModelNode *node = &cut->model->nodes.items[at];
        cut->takes[at] |= only_makes_weights(cut, node);
        EACH(int, input, node->inputs)
            if (*input != NO_VALUE && job->needed[*input])
                (cut->takes[at] ? cut->is_read : cut->leaves)[*input] = true;
    }
}

static bool is_made_inside(const Cut *cut, int value) {
    const Value *own = &cut->model->values.items[value];
    return own->kind == VALUE_COMPUTED && cut->takes[own->producer];
}

/* ---- Layouts. Files hold tensors as the kernel found them in memory, and a Transpose costs nothing, so the
 * kernel comes out again with the same addresses. */

/* The value's axes in the order that they are stored. False if that is their own. */
static bool stored_order(const Cut *cut, int value, int *order) {
    const Plan *plan = cut->planned->plan;
    const Prim *prim = cut->planned->lowered.values[value];
    Axes inner = 0;
    EACH(Buffer *, buffer, plan->buffers)
        if ((*buffer)->kind == BUFFER_TEMPORARY && (*buffer)->prim->id < plan->rewritten->count &&
            plan->rewritten->origins[(*buffer)->prim->id] == prim)
            inner = layout_inner_axes(&(*buffer)->layout);
    bool differs = false;
    for (int pass = 0, count = 0; pass < 2; pass++)
        for (int axis = 0; axis < prim->shape.rank; axis++)
            if (((inner & AXIS(axis)) != 0) == pass) {
                differs |= axis != count;
                order[count++] = axis;
            }
    return differs;
}

static const char *stored_name(const Cut *cut, const char *name) {
    do
        name = arena_format(cut->arena, "%s.stored", name);
    while (model_find(cut->model, name) != NO_VALUE);
    return name;
}

static ModelNode *add_node(Cut *cut, const char *op, const char *name) {
    return builder_add_node(&cut->builder, op, name, cut->builder.model->nodes.count);
}

static void add_transpose(Cut *cut, const char *from, const char *to, const int *order, int rank, bool back) {
    double *perm = NEW_N(cut->arena, double, rank);
    for (int axis = 0; axis < rank; axis++)
        perm[back ? order[axis] : axis] = back ? axis : order[axis];
    Attr attr = {.name = "perm", .is_list = true};
    attr_set_numbers(cut->arena, &attr, perm, NULL, rank);
    ModelNode *node = add_node(cut, "Transpose", "");
    PUSH(cut->arena, node->attrs, attr);
    builder_add_operand(&cut->builder, from);
    builder_add_result(&cut->builder, to);
}

/* ---- The graph */

static void add_input(Cut *cut, int value, const Tensor *tensor, const char *folder) {
    const char *own = cut->model->values.items[value].name, *name = own;
    int order[MAX_RANK];
    Tensor stored = *tensor;
    if (stored_order(cut, value, order)) {
        Graph *graph = graph_create(cut->arena);
        const Prim *moved = build_permute(graph, build_weight(graph, tensor), order);
        void *data = arena_alloc(cut->arena, tensor_bytes(tensor), 1);
        evaluate_into(moved, tensor->dtype, data);
        stored = (Tensor){tensor->dtype, extents_now(&moved->shape), data};
        name = stored_name(cut, own);
        add_transpose(cut, name, own, order, tensor->shape.rank, true);
    }
    Declared *declared = NEW(cut->arena, Declared);
    *declared = (Declared){true, true, stored.dtype, stored.shape};
    builder_add_value(&cut->builder, (Value){name, VALUE_INPUT, .declared = declared}, "an input");
    const char *path =
        path_join(cut->arena, folder, arena_format(cut->arena, "input%d.npy", cut->assignments.count));
    tensor_save_npy(cut->arena, &stored, path);
    PUSH(cut->arena, cut->assignments, arena_format(cut->arena, "%s=%s", name, path));
}

/* What the kernel reads comes from the evaluator, so the files are the same on any device. */
static void add_sources(Cut *cut, const Tensor *inputs, const char *folder) {
    Prim *const *prims = cut->planned->lowered.values;
    ARRAY(Given) given = {0};
    for (int port = 0; port < cut->model->inputs.count; port++) {
        const Prim *prim = prims[cut->model->inputs.items[port]];
        if (prim && !prim->known)
            PUSH(cut->arena, given, (Given){prim, inputs[port]});
    }
    ARRAY(int) values = {0};
    ARRAY(const Prim *) roots = {0};
    for (int value = 0; value < cut->model->values.count; value++) {
        if (cut->is_read[value] && !is_made_inside(cut, value)) {
            PUSH(cut->arena, values, value);
            PUSH(cut->arena, roots, prims[value]);
        }
    }
    Tensor *tensors = NEW_N(cut->arena, Tensor, roots.count);
    evaluate(cut->arena, roots.items, roots.count, given.items, given.count, tensors);
    for (int i = 0; i < roots.count; i++) {
        const char *name = cut->model->values.items[values.items[i]].name;
        tensors[i] = tensor_convert(cut->arena, &tensors[i], roots.items[i]->dtype, name);
        if (roots.items[i]->known)
            builder_add_value(&cut->builder, (Value){name, VALUE_CONSTANT, &tensors[i]}, "a constant");
        else
            add_input(cut, values.items[i], &tensors[i], folder);
    }
}

static const char *name_of(const Cut *cut, int value) {
    return value == NO_VALUE ? "" : cut->model->values.items[value].name;
}

static void copy_node(Cut *cut, const ModelNode *node) {
    const char *label = node->name ? node->name : arena_format(cut->arena, "%s#%d", node->op, node->position);
    ModelNode *copy = add_node(cut, node->op, label);
    EACH(Attr, attr, node->attrs)
        PUSH(cut->arena, copy->attrs, *attr);
    EACH(int, input, node->inputs)
        builder_add_operand(&cut->builder, name_of(cut, *input));
    EACH(int, output, node->outputs)
        builder_add_result(&cut->builder, name_of(cut, *output));
}

static void add_output(Cut *cut, int value) {
    const char *name = name_of(cut, value);
    int order[MAX_RANK];
    if (stored_order(cut, value, order)) {
        name = stored_name(cut, name);
        add_transpose(cut, name_of(cut, value), name, order, cut->planned->lowered.values[value]->shape.rank,
                      false);
    }
    builder_add_output(&cut->builder, name, NULL, NULL);
}

Arguments repro_write(Arena *arena, const Arguments *arguments, clf_runner *runner, int kernel,
                      const char *folder) {
    const Model *model = runner->job.model;
    Model *small = NEW(arena, Model);
    *small =
        (Model){path_join(arena, folder, "repro.json"), "repro", model->opset, .by_name = {.arena = arena}};
    Cut cut = {arena,
               model,
               runner->current->planned,
               NEW_N(arena, bool, model->nodes.count),
               NEW_N(arena, bool, model->values.count),
               NEW_N(arena, bool, model->values.count),
               {arena, arena, NULL, small}};
    planned_bind(arena, cut.planned, runner->request);
    choose_nodes(&cut, kernel);
    make_directories(folder);
    add_sources(&cut, runner_input_tensors(runner, arena), folder);
    for (int at = 0; at < model->nodes.count; at++)
        if (cut.takes[at])
            copy_node(&cut, &model->nodes.items[at]);
    for (int value = 0; value < model->values.count; value++)
        if (cut.leaves[value] && is_made_inside(&cut, value) && !is_known(&cut, value))
            add_output(&cut, value);
    builder_finish(&cut.builder);
    model_save(arena, small, small->path);

    Arguments changed = {0};
    PUSH(arena, changed.operands, small->path);
    changed.values[OPT_INPUT] = cut.assignments;
    for (int id = OPT_DEVICE; id < OPT_JSON; id++)
        changed.values[id] = arguments->values[id];
    return changed;
}
