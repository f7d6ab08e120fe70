/* Takes a model through the table of operators, a node at a time. */
#include "fusion/lower/lower.h"

#include <stdlib.h>
#include <string.h>

#include "fusion/eval/evaluate.h"
#include "fusion/lower/compose.h"
#include "fusion/lower/control.h"
#include "fusion/lower/operator_table.h"
#include "graph_json/declared.h"

/* A known result of up to this many elements becomes a constant. Shape arithmetic then rounds at each node as
 * its dtype would, and costs one step a node however long its chains are. */
enum { MAX_FOLDED = 64 };

/* A result of up to this many symbolic integers, as many as Pad takes, becomes a list of extents. */
enum { MAX_LISTED = 2 * MAX_USER_RANK };

typedef struct Lowering {
    const LowerRequest *request;
    const Model *model;
    Lowered result;
    const bool *needed;
    ShapeValues *shape_values;
    Arena *scratch;
    struct Lowering *root; /* Itself, unless it is for a subgraph. */
    int inner_nodes;       /* In the root. */
    int at;                /* The node being lowered. */
} Lowering;

/* For each value, whether lowering reads its elements, or those of something computed from it. */
static const bool *find_read(Arena *arena, const Model *model, const bool *needed) {
    bool *read = NEW_N(arena, bool, model->values.count);
    for (int at = model->nodes.count - 1; at >= 0; at--) {
        const ModelNode *node = &model->nodes.items[at];
        if (!any_output_in(node, needed))
            continue;
        const Operator *row = operator_find(node->op);
        bool result_read = any_output_in(node, read);
        for (int i = 0; i < node->inputs.count; i++) {
            unsigned operand = i < row->most && i < 32 ? OPERAND(i) : 0;
            if (node->inputs.items[i] != NO_VALUE &&
                (row->read & operand || (result_read && !(row->unread & operand))))
                read[node->inputs.items[i]] = true;
        }
    }
    return read;
}

static bool fits_declared(const Declared *declared, const Extents *shape) {
    Shape now = extents_now(shape);
    bool fits = declared_fits(declared, &now);
    for (int axis = 0; fits && declared->has_shape && axis < shape->rank; axis++)
        if (declared->shape.dims[axis] != UNKNOWN_DIM)
            fits = extent_test_equal(shape->dims[axis], fixed(declared->shape.dims[axis]));
    return fits;
}

static void check_declared(Arena *arena, const Value *value, DType dtype, const Extents *shape) {
    const Declared *declared = value->declared;
    if (!declared)
        return;
    const char *role = value->kind == VALUE_INPUT ? "input" : "output";
    if (declared->has_dtype && declared->dtype != dtype)
        fail(STATUS_BAD_INPUT, "%s \"%s\" is declared as %s, but is %s", role, value->name,
             dtype_name(declared->dtype), dtype_name(dtype));
    bool may_differ = declared->is_loose && value->kind != VALUE_INPUT;
    if (!may_differ && !fits_declared(declared, shape))
        fail(STATUS_BAD_INPUT, "%s \"%s\" is declared with shape %s, but has %s", role, value->name,
             declared_text(arena, declared, &declared->shape), extents_now_text(arena, shape));
}

static Prim *lower_input(Lowering *lowering, int index, bool is_read) {
    int id = lowering->model->inputs.items[index];
    const Value *value = &lowering->model->values.items[id];
    const Tensor *tensor = &lowering->request->inputs[index];
    Extents shape = {tensor->shape.rank};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = symbols_extent(lowering->request->symbols, index, axis, tensor->shape.dims[axis]);
    check_declared(lowering->scratch, value, tensor->dtype, &shape);
    if (!is_read)
        return build_input(lowering->result.graph, id, tensor->dtype, &shape);
    if (!tensor->data && shape_count(&tensor->shape))
        fail(STATUS_BAD_INPUT,
             "the value of input \"%s\" decides a shape, so it must be given, in host memory", value->name);
    extents_pin(&shape);
    lowering->result.shapes_graph[index] = true;
    return build_constant(lowering->result.graph, tensor->dtype, &tensor->shape, tensor->data);
}

static void lower_inputs(Lowering *lowering) {
    const Model *model = lowering->model;
    const bool *read = find_read(lowering->scratch, model, lowering->needed);
    for (int i = 0; i < model->inputs.count; i++) {
        int id = model->inputs.items[i];
        if (lowering->needed[id])
            lowering->result.values[id] = lower_input(lowering, i, read[id]);
    }
}

static void lower_constants(Lowering *lowering) {
    const Model *model = lowering->model;
    for (int id = 0; id < model->values.count; id++) {
        const Value *value = &model->values.items[id];
        if (lowering->needed[id] && value->kind == VALUE_CONSTANT) {
            Extents shape = extents_of(&value->constant->shape);
            check_declared(lowering->scratch, value, value->constant->dtype, &shape);
            lowering->result.values[id] = build_weight(lowering->result.graph, value->constant);
        }
    }
}

/* Kernels take an extent as 32 bits. Arithmetic that is likely to pass that stays as it is, and gets no
 * guard. */
static bool suits_a_kernel_argument(Extent x) {
    enum { LARGEST_TYPICAL = 1 << 20 };
    return llabs(extent_typical(x)) <= LARGEST_TYPICAL && extent_test_le(fixed(-INT32_MAX), x) &&
           extent_test_le(x, fixed(INT32_MAX));
}

/* A short result of shape arithmetic as a list of extents, which is a constant if they are all fixed. Else
 * NULL. */
static Prim *listed(Node *node, const Prim *prim) {
    const Extent *items = shape_values_prove(node->shape_values, node->scratch, prim);
    for (int i = 0; items && i < prim->count.constant; i++)
        if (!extent_is_fixed(items[i]) &&
            (prim->count.constant > MAX_LISTED || !suits_a_kernel_argument(items[i])))
            return NULL;
    return items ? compose_extents(node, prim->dtype, &prim->shape, items) : NULL;
}

static Prim *folded(Node *node, Prim *prim) {
    if (prim->is_shape_only && depends_on_symbols(node->shape_values, prim)) {
        Prim *list = listed(node, prim);
        return list ? list : prim;
    }
    if (!prim_is_evaluable(prim) || prim->kind == PRIM_CONSTANT || prim->count.constant > MAX_FOLDED)
        return prim;
    Tensor value = known_value(node, prim);
    if (value.dtype == prim->dtype)
        return build_constant(node->graph, prim->dtype, &value.shape, value.data);
    float rounded[MAX_FOLDED];
    for (int i = 0; i < prim->count.constant; i++)
        element_set_real(prim->dtype, rounded, i, element_real(value.dtype, value.data, i));
    return build_constant(node->graph, prim->dtype, &value.shape, rounded);
}

static bool touches_f64(const Node *node, const Prim *result) {
    bool found = result->dtype == F64;
    for (int i = 0; i < node->input_count; i++)
        found |= node->inputs[i] && node->inputs[i]->dtype == F64;
    return found;
}

/* A device may lack doubles, so the host computes what it can of nodes that take or give one, whatever its
 * size. Only shape arithmetic stays symbolic: its doubles must end as a list of extents, or they are pinned.
 */
static Prim *folded_from_f64(Node *node, Prim *prim) {
    if (prim->dtype == F64 && !prim->is_shape_only)
        return prim;
    bool is_symbolic = prim->is_shape_only && depends_on_symbols(node->shape_values, prim);
    if (is_symbolic && prim->dtype == F64 && extents_are_fixed(&prim->shape) &&
        prim->count.constant <= MAX_LISTED)
        return prim;
    Prim *list = is_symbolic ? listed(node, prim) : NULL;
    if (list)
        return list;
    if (is_symbolic)
        shape_values_pin(node->shape_values, prim);
    for (int i = 0; !prim->is_shape_only && i < node->input_count; i++)
        if (node->inputs[i] && node->inputs[i]->dtype == F64 && node->inputs[i]->is_shape_only)
            shape_values_pin_all(node->shape_values, node->inputs[i]);
    if (!(is_symbolic || prim_is_evaluable(prim)) || prim->kind == PRIM_CONSTANT)
        return prim;
    if (prim->count.constant > 1 << MAX_HELD_BITS)
        fail(STATUS_UNSUPPORTED, "a result that involves float64 may have at most 2^%d elements",
             MAX_HELD_BITS);
    void *data = arena_alloc(node->scratch, (size_t)prim->count.constant, dtype_size(prim->dtype));
    evaluate_into(prim, prim->dtype, data);
    return intern_constant(node->graph, prim->dtype, &prim->shape, data);
}

static int room_for(int given, int most) {
    return most != MANY && most > given ? most : given;
}

static Node gather_operands(Lowering *lowering, const ModelNode *source) {
    const Operator *row = operator_find(source->op);
    Node node = {
        .graph = lowering->result.graph,
        .lowering = lowering,
        .shape_values = lowering->shape_values,
        .scratch = lowering->scratch,
        .row = row,
        .model = lowering->model,
        .source = source,
        .opset = lowering->model->opset,
        .input_count = source->inputs.count,
        .output_count = source->outputs.count,
        .inputs = NEW_N(lowering->scratch, Prim *, room_for(source->inputs.count, row->most)),
        .outputs = NEW_N(lowering->scratch, Prim *, room_for(source->outputs.count, row->results)),
        .counts = NEW_N(lowering->scratch, Count, room_for(source->outputs.count, row->results)),
    };
    for (int i = 0; i < node.input_count; i++)
        if (source->inputs.items[i] != NO_VALUE) {
            if (strcmp(source->op, "clfuse.CountOf") == 0)
                node.counts[0] = lowering->result.counts[source->inputs.items[i]];
            else if (lowering->result.counts[source->inputs.items[i]].length)
                fail(STATUS_UNSUPPORTED, "the length of an operand is known only once the model runs");
            node.inputs[i] = lowering->result.values[source->inputs.items[i]];
            if (!is_tensor_value(node.inputs[i]) &&
                (!row->takes_sequences || (i < 32 && row->read & OPERAND(i))))
                fail(STATUS_BAD_INPUT, "input %d must be a tensor, but is a sequence or an optional", i);
        }
    return node;
}

/* The functions of these groups name no float dtype, so doubles need not be narrowed for them. */
static bool keeps_doubles(const Operator *row) {
    const OperatorGroup *const groups[] = {&elementwise_operators, &activation_operators,
                                           &reduction_operators};
    for (int i = 0; i < COUNT_OF(groups); i++)
        for (int at = 0; at < groups[i]->count; at++)
            if (row == &groups[i]->rows[at])
                return true;
    return false;
}

static Prim *apply_row(Node *node) {
    const Operator *row = node->row;
    if (row->most == 0 || row->takes_sequences)
        return row->lower(node);
    DType dtype = node->inputs[0]->dtype;
    if (!(row->dtypes >> (dtype == F64 ? F32 : dtype) & 1))
        fail(STATUS_UNSUPPORTED, "%s is %s, which this operator does not take", operand_label(node, 0),
             dtype_name(dtype));
    if (!row->in_f32 || (dtype == F64 && keeps_doubles(row)))
        return row->lower(node);
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && !(row->read & OPERAND(i)))
            node->inputs[i] = cast(node, node->inputs[i], F32);
    return cast(node, row->lower(node), dtype);
}

static void lower_node(Lowering *lowering, const ModelNode *source) {
    Node node = gather_operands(lowering, source);
    node.outputs[0] = apply_row(&node);
    for (int i = 0; i < node.output_count; i++) {
        int id = source->outputs.items[i];
        if (id == NO_VALUE || !lowering->needed[id])
            continue;
        Prim *result = node.outputs[i];
        lowering->result.counts[id] = node.counts[i];
        lowering->result.values[id] = result;
        if (!is_tensor_value(result) || strcmp(source->op, "clfuse.ShapeOf") == 0)
            continue;
        if (node.counts[i].length && lowering->root != lowering)
            fail(STATUS_UNSUPPORTED, "the length of its result is known only once the model runs");
        if (result->shape.rank > MAX_USER_RANK)
            fail(STATUS_UNSUPPORTED, "the result has %d axes, and the limit is %d", result->shape.rank,
                 MAX_USER_RANK);
        if (!node.counts[i].length && lowering->root == lowering)
            check_declared(node.scratch, &lowering->model->values.items[id], result->dtype, &result->shape);
        lowering->result.values[id] =
            touches_f64(&node, result) ? folded_from_f64(&node, result) : folded(&node, result);
    }
}

static void set_source(Lowering *lowering, int source) {
    lowering->result.graph->source = source;
    if (lowering->request->symbols)
        lowering->request->symbols->source = source;
}

/* The prims of a subgraph have the outermost node as their source. */
static void lower_nodes(Lowering *lowering) {
    const Model *model = lowering->model;
    lower_constants(lowering);
    for (int at = 0; at < model->nodes.count; at++) {
        if (!any_output_in(&model->nodes.items[at], lowering->needed))
            continue;
        lowering->at = at;
        lowering->root->inner_nodes++;
        if (lowering->root == lowering) {
            set_source(lowering, at);
            lowering->inner_nodes = 0;
        }
        lower_node(lowering, &model->nodes.items[at]);
        arena_release(lowering->scratch);
    }
}

Prim **lower_subgraph(Node *node, const Attr *attr, Prim *const *arguments) {
    const Model *model = attr->graph;
    Arena *arena = arena_child(node->scratch);
    Lowering *inner = arena_copy(arena, node->lowering, sizeof *inner);
    inner->model = model;
    inner->at = NO_SOURCE;
    inner->result.values = NEW_N(arena, Prim *, model->values.count);
    inner->result.counts = NEW_N(arena, Count, model->values.count);
    inner->needed = lower_needed(arena, model, model->outputs.items, model->outputs.count);
    inner->scratch = arena_child(arena);
    inner->root->inner_nodes++;
    for (int i = 0, own = model_own_inputs(model); i < model->inputs.count; i++)
        inner->result.values[model->inputs.items[i]] =
            i < own ? arguments[i] : node->inputs[attr->first_captured + i - own];
    Status status;
    CATCH(status, lower_nodes(inner));
    if (status != STATUS_OK && inner->at != NO_SOURCE)
        fail(status, "%s: %s: %s", attr->name, model_node_label(arena, &model->nodes.items[inner->at]),
             last_error());
    fail_again(status);
    Prim **results = NEW_N(node->scratch, Prim *, model->outputs.count);
    for (int i = 0; i < model->outputs.count; i++)
        results[i] = inner->result.values[model->outputs.items[i]];
    arena_release(arena);
    return results;
}

int lowered_inner_nodes(const Node *node) {
    return node->lowering->root->inner_nodes;
}

static void lower_all(Lowering *lowering) {
    const Model *model = lowering->model;
    lower_inputs(lowering);
    lower_nodes(lowering);
    set_source(lowering, NO_SOURCE);
    for (Prim **value = lowering->result.values; value < lowering->result.values + model->values.count;
         value++)
        *value = *value && is_tensor_value(*value) ? *value : NULL;
    for (int i = 0; i < lowering->request->output_count; i++) {
        int id = lowering->request->outputs[i];
        if (!lowering->result.values[id])
            fail(
                STATUS_UNSUPPORTED,
                "\"%s\" is a sequence or an optional, which can be no output, and can pass through a Loop or "
                "an If only if its length is known at planning",
                model->values.items[id].name);
    }
}

static _Noreturn void fail_with_place(Arena *arena, Lowering *lowering, Status status) {
    const Model *model = lowering->model;
    int at = lowering->result.graph->source;
    set_source(lowering, NO_SOURCE);
    if (at == NO_SOURCE)
        fail(status, "%s: %s", model->path, last_error());
    const ModelNode *node = &model->nodes.items[at];
    const Operator *row = operator_find(node->op);
    const LowerRequest *request = lowering->request;
    if (status == STATUS_UNSUPPORTED && request->hosted && row->graph_flaw && row->variant != CONTROL_MAP &&
        !(request->symbols && request->symbols->is_stale))
        table_put(request->hosted, &node->attrs.items, sizeof(Attr *), row);
    fail(status, "%s: %s: %s", model->path, model_node_label(arena, node), last_error());
}

Lowered lower_model(Arena *arena, const LowerRequest *request) {
    const Model *model = request->model;
    lower_check(arena, model, request->outputs, request->output_count);
    Lowering *lowering = NEW(arena, Lowering);
    *lowering = (Lowering){
        .request = request,
        .model = model,
        .result = {graph_create(arena), NEW_N(arena, Prim *, model->values.count),
                   NEW_N(arena, bool, model->inputs.count), NEW_N(arena, Count, model->values.count)},
        .needed = lower_needed(arena, model, request->outputs, request->output_count),
        .scratch = arena_child(arena),
        .root = lowering,
    };
    Arena *followed = arena_child(arena);
    lowering->shape_values = shape_values_create(followed, lowering->result.graph);
    Status status;
    CATCH(status, lower_all(lowering));
    arena_release(followed);
    arena_release(lowering->scratch);
    if (status != STATUS_OK)
        fail_with_place(arena, lowering, status);
    return lowering->result;
}
