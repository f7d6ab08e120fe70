/* RNN, GRU and LSTM. One contraction projects the inputs of all steps, and each direction is a recurrence. */
#include <ctype.h>
#include <string.h>

#include "fusion/ir/loops.h"
#include "fusion/lower/compose.h"

typedef enum Layer { RNN, GRU, LSTM } Layer;

enum { X, W, R, BIAS, LENGTHS, INITIAL, PEEPHOLES = INITIAL + 2 }; /* The operands. */
enum { MAX_ACTIVATIONS = 3 };

static const struct {
    int gates, states, activations;
    const char *defaults[MAX_ACTIVATIONS];
} layers[] = {[RNN] = {1, 1, 1, {"Tanh"}},
              [GRU] = {3, 1, 2, {"Sigmoid", "Tanh"}},
              [LSTM] = {4, 2, 3, {"Sigmoid", "Tanh", "Tanh"}}};

/* ---- Activations */

typedef struct Activation {
    const char *name;
    int parameters;
    double values[2]; /* Alpha and beta. */
} Activation;

static const Activation known_activations[] = {{"Relu"},
                                               {"Tanh"},
                                               {"Sigmoid"},
                                               {"Softsign"},
                                               {"Softplus"},
                                               {"LeakyRelu", 1, {0.01}},
                                               {"Elu", 1, {1}},
                                               {"ThresholdedRelu", 1, {1}},
                                               {"HardSigmoid", 2, {0.2, 0.5}},
                                               {"Affine", 2, {1}},
                                               {"ScaledTanh", 2, {1, 1}}};

static Activation find_activation(const char *name) {
    for (int i = 0; i < COUNT_OF(known_activations); i++) {
        const char *a = known_activations[i].name, *b = name;
        for (; *a && tolower(*a) == tolower((unsigned char)*b); a++)
            b++;
        if (!*a && !*b)
            return known_activations[i];
    }
    fail(STATUS_BAD_INPUT, "\"%s\" is not one of ONNX's activations for recurrent layers, such as \"Tanh\"",
         name);
}

/* Each takes the next alpha and the next beta, if it has a use for them. */
static void read_activations(const Node *node, int directions, Activation *activations) {
    int each = layers[node->row->variant].activations, used[2] = {0};
    const Attr *names = attr_find(node->source, "activations");
    const Attr *lists[] = {attr_find(node->source, "activation_alpha"),
                           attr_find(node->source, "activation_beta")};
    bool are_given = names && names->count;
    if (are_given && !(each == 1 && names->count == 2)) /* RNN's default has two, whatever its direction. */
        expect_count("activations", names->count, each * directions);
    for (int i = 0; i < each * directions; i++) {
        activations[i] =
            find_activation(are_given ? names->strings[i] : layers[node->row->variant].defaults[i % each]);
        for (int j = 0; j < activations[i].parameters; j++)
            if (lists[j] && used[j] < lists[j]->count)
                activations[i].values[j] = (float)lists[j]->reals[used[j]++];
    }
}

/* All but two are operators, which are lowered as if they were nodes. */
static Prim *activate(Node *node, const Activation *activation, Prim *x) {
    const double *values = activation->values;
    if (strcmp(activation->name, "Affine") == 0)
        return with_number(node, OP_ADD, times(node, x, values[0]), values[1]);
    if (strcmp(activation->name, "ScaledTanh") == 0)
        return times(node, unary(node, OP_TANH, times(node, x, values[1])), values[0]);
    Attr attrs[] = {{.name = "alpha", .count = 1, .reals = values},
                    {.name = "beta", .count = 1, .reals = values + 1}};
    Node inner = *node;
    inner.source = &(ModelNode){activation->name, .attrs = {attrs, activation->parameters}};
    inner.inputs = &x;
    for (inner.row = activation_operators.rows; strcmp(inner.row->name, activation->name) != 0;)
        inner.row++;
    return inner.row->lower(&inner);
}

/* ---- One direction */

typedef struct Direction {
    Node *node;
    Node scalars; /* The same node, building in the cell's graph. */
    int number;
    const Activation *activations;
    Extents shape;    /* [steps, batch, hidden] */
    Prim *projection; /* [steps, batch, directions * gates * hidden] */
    RecurrentCell *cell;
    RecurrenceOperands operands;
} Direction;

/* `count` runs of the hidden size from the `first` on, along the last axis. */
static Prim *runs(const Direction *direction, Prim *x, int first, int count) {
    Extent hidden = direction->shape.dims[2];
    return build_slice_axis(direction->node->graph, x, x->shape.rank - 1, extent_affine(hidden, first, 0),
                            extent_affine(hidden, count, 0));
}

/* This direction's part of an operand, whose axis of directions is dropped. */
static Prim *own_part(const Direction *direction, Prim *x, int axis) {
    Prim *part = build_slice_axis(direction->node->graph, x, axis, fixed(direction->number), fixed(1));
    return reshape(direction->node, part, shape_without(&x->shape, 1U << axis));
}

static Prim *cell_input(const Direction *direction, int number, DType dtype) {
    return build_input(direction->cell->graph, number, dtype, &(Extents){0});
}

/* A tensor's element for the step at hand, in the cell. */
static Prim *in_cell(Direction *direction, Prim *x) {
    int at = direction->operands.count++;
    direction->operands.per_step[at] = build_broadcast(direction->node->graph, x, &direction->shape);
    return cell_input(direction, FIRST_STEP_OPERAND + at, x->dtype);
}

static Prim *projected(Direction *direction, int gate) {
    return in_cell(direction, runs(direction, direction->projection,
                                   direction->number * direction->cell->gates + gate, 1));
}

static Prim *gate_sum(Direction *direction, int gate) {
    return binary(&direction->scalars, OP_ADD, projected(direction, gate), cell_input(direction, gate, F32));
}

static Prim *gated(Direction *direction, int activation, Prim *sum) {
    Node *node = &direction->scalars;
    if (attr_find(node->source, "clip"))
        sum = clamped(node, sum, -attr_real(node, "clip", 0), attr_real(node, "clip", 0));
    return activate(node, &direction->activations[activation], sum);
}

static Prim *complement(Node *node, Prim *x) {
    return binary(node, OP_SUB, number(node, x, 1), x);
}

static Prim *weighted_sum(Node *node, Prim *a, Prim *weight_a, Prim *b, Prim *weight_b) {
    return binary(node, OP_ADD, binary(node, OP_MUL, a, weight_a), binary(node, OP_MUL, b, weight_b));
}

/* The gates are update, reset and hidden. */
static void build_gru(Direction *direction) {
    Node *node = &direction->scalars;
    RecurrentCell *cell = direction->cell;
    Prim *state = cell_input(direction, FIRST_STATE, F32), *recurrent = cell_input(direction, 2, F32);
    Prim *update = gated(direction, 0, gate_sum(direction, 0));
    Prim *reset = gated(direction, 0, gate_sum(direction, 1));
    if (attr_integer(node, "linear_before_reset", 0)) {
        if (node->inputs[BIAS])
            recurrent =
                binary(node, OP_ADD, recurrent,
                       in_cell(direction, runs(direction, own_part(direction, node->inputs[BIAS], 0), 5, 1)));
        recurrent = binary(node, OP_MUL, reset, recurrent);
    } else {
        cell->late_gates = 1;
        cell->factor = binary(node, OP_MUL, reset, state);
    }
    Prim *hidden = gated(direction, 1, binary(node, OP_ADD, projected(direction, 2), recurrent));
    cell->next[0] = weighted_sum(node, hidden, complement(node, update), state, update);
}

static Prim *peeping_gate(Direction *direction, int gate, Prim *memory) {
    Node *node = &direction->scalars;
    Prim *sum = gate_sum(direction, gate), *peepholes = node->inputs[PEEPHOLES];
    if (peepholes) {
        Prim *weight = in_cell(direction, runs(direction, own_part(direction, peepholes, 0), gate, 1));
        sum = binary(node, OP_ADD, sum, binary(node, OP_MUL, weight, memory));
    }
    return gated(direction, 0, sum);
}

/* The gates are input, output, forget and cell. */
static void build_lstm(Direction *direction) {
    Node *node = &direction->scalars;
    Prim *memory = cell_input(direction, FIRST_STATE + 1, F32), *input = peeping_gate(direction, 0, memory);
    Prim *forget =
        attr_integer(node, "input_forget", 0) ? complement(node, input) : peeping_gate(direction, 2, memory);
    memory = weighted_sum(node, memory, forget, gated(direction, 1, gate_sum(direction, 3)), input);
    Prim *output = peeping_gate(direction, 1, memory);
    direction->cell->next[0] =
        binary(node, OP_MUL, output, activate(node, &direction->activations[2], memory));
    direction->cell->next[1] = memory;
}

/* Past the end of its sequence, where `is_live` does not hold, a row keeps its states. */
static void build_cell(Direction *direction, Prim *is_live) {
    Node *node = direction->node;
    Layer layer = (Layer)node->row->variant;
    RecurrentCell *cell = direction->cell = NEW(node->graph->lasting, RecurrentCell);
    *cell = (RecurrentCell){graph_create(node->graph->lasting), layers[layer].gates, 0, layers[layer].states};
    direction->scalars = *node;
    direction->scalars.graph = cell->graph;
    if (layer == RNN)
        cell->next[0] = gated(direction, 0, gate_sum(direction, 0));
    else
        (layer == GRU ? build_gru : build_lstm)(direction);
    is_live = is_live ? in_cell(direction, is_live) : NULL;
    for (int state = 0; is_live && state < cell->states; state++)
        cell->next[state] = build_select(cell->graph, is_live, cell->next[state],
                                         cell_input(direction, FIRST_STATE + state, F32));
}

/* Sets the hidden states as [steps, 1, batch, hidden], and then each last state as [1, batch, hidden]. */
static void run_direction(Direction *direction, bool is_reversed, Prim *is_live, Prim **results) {
    Node *node = direction->node;
    const Extent *dims = direction->shape.dims;
    RecurrenceOperands *operands = &direction->operands;
    build_cell(direction, is_live);
    const RecurrentCell *cell = direction->cell;
    Prim *weights = compose_move_axis(node, own_part(direction, node->inputs[R], 0), 0, 1);
    Prim *zero = build_real(node->graph, F32, 0), *states[MAX_STATES];
    operands->weights[0] = runs(direction, weights, 0, cell->gates - cell->late_gates);
    operands->weights[1] = runs(direction, weights, cell->gates - cell->late_gates, cell->late_gates);
    for (int state = 0; state < cell->states; state++) {
        Prim *given = node->inputs[INITIAL + state];
        operands->initial[state] =
            given ? own_part(direction, given, (int)attr_integer(node, "layout", 0))
                  : build_broadcast(node->graph, zero, &(Extents){2, {dims[1], dims[2]}});
    }
    build_states(node->graph, cell, operands, is_reversed, states);
    for (int state = 0; state < cell->states; state++) {
        Extent last = is_reversed ? fixed(0) : extent_affine(dims[0], 1, -1);
        if (extent_is(dims[0], 0)) {
            results[1 + state] = build_broadcast(node->graph, zero, &(Extents){3, {{1}, dims[1], dims[2]}});
            continue;
        }
        results[1 + state] = build_slice_axis(node->graph, states[state], 0, last, fixed(1));
        if (is_live)
            results[1 + state] = choose(node, build_slice_axis(node->graph, is_live, 0, fixed(0), fixed(1)),
                                        results[1 + state], zero);
    }
    results[0] = reshape(node, is_live ? choose(node, is_live, states[0], zero) : states[0],
                         (Extents){4, {dims[0], {1}, dims[1], dims[2]}});
}

/* ---- The layer */

/* Returns [steps, batch, hidden]. All operands but the lengths become F32. */
static Extents check_operands(Node *node, int directions) {
    int layout = (int)attr_integer(node, "layout", 0);
    expect_rank(node, X, 3, 3);
    expect_rank(node, R, 3, 3);
    const Extent *x = node->inputs[X]->shape.dims;
    int64_t hidden = attr_integer(node, "hidden_size", extent_pin(node->inputs[R]->shape.dims[2]));
    if (hidden < 1 || hidden > INT32_MAX)
        fail(STATUS_BAD_INPUT, "the hidden size must be from 1 to 2^31");
    int64_t columns = layers[node->row->variant].gates * hidden;
    Extent batch = x[1 - layout];
    Extents state = {3, {layout ? batch : fixed(directions), layout ? fixed(directions) : batch, {hidden}}};
    const Extents shapes[] = {[X] = node->inputs[X]->shape,
                              [W] = {3, {{directions}, {columns}, x[2]}},
                              [R] = {3, {{directions}, {columns}, {hidden}}},
                              [BIAS] = {2, {{directions}, {2 * columns}}},
                              [LENGTHS] = {1, {batch}},
                              [INITIAL] = state,
                              [INITIAL + 1] = state,
                              [PEEPHOLES] = {2, {{directions}, {3 * hidden}}}};
    for (int i = 0; i < node->input_count; i++) {
        if (!node->inputs[i])
            continue;
        expect_shape(node, i, &shapes[i]);
        if (dtype_is_float(node->inputs[i]->dtype) == (i == LENGTHS))
            fail(STATUS_BAD_INPUT, "%s must hold %s, but is %s", operand_label(node, i),
                 i == LENGTHS ? "integers" : "floats", dtype_name(node->inputs[i]->dtype));
        node->inputs[i] = cast(node, node->inputs[i], i == LENGTHS ? I32 : F32);
    }
    return (Extents){3, {x[layout], batch, {hidden}}};
}

/* The inputs' share of every gate, with both biases; but a GRU's reset gate may apply to its last bias. */
static Prim *project(Node *node, Extent hidden) {
    Prim *x = compose_move_axis(node, node->inputs[X], (int)attr_integer(node, "layout", 0), 0);
    const Extent *dims = node->inputs[W]->shape.dims;
    Extent all = extent_mul(dims[0], dims[1]);
    Prim *weights =
        compose_move_axis(node, reshape(node, node->inputs[W], (Extents){2, {all, dims[2]}}), 0, 1);
    Prim *sums = compose_matrix_product(node, x, weights), *bias = node->inputs[BIAS];
    if (!bias)
        return sums;
    Extent apart = attr_integer(node, "linear_before_reset", 0) ? hidden : fixed(0);
    Prim *second = build_slice_axis(node->graph, bias, 1, dims[1], extent_sub(dims[1], apart));
    bias = binary(node, OP_ADD, build_slice_axis(node->graph, bias, 1, fixed(0), dims[1]),
                  compose_pad_axis(node, second, 1, fixed(0), apart, number(node, bias, 0)));
    return binary(node, OP_ADD, sums, reshape(node, bias, (Extents){1, {all}}));
}

/* [steps, batch, 1]: whether each step is within its sequence. A length outside [0, steps] fails the run, as
 * an index into the possible ones. */
static Prim *find_live_steps(Node *node, const Extents *shape) {
    Prim *lengths = node->inputs[LENGTHS];
    Extent choices = extent_affine(shape->dims[0], 1, 1);
    Tensor given = is_inspectable(lengths) ? known_value(node, lengths) : (Tensor){.shape = {1, {0}}};
    for (int64_t i = 0; i < given.shape.dims[0]; i++) {
        int64_t length = element_integer(given.dtype, given.data, i);
        if (length < 0 || !extent_test_lt(fixed(length), choices))
            fail(STATUS_BAD_INPUT, "%s must hold lengths from 0 to the number of steps",
                 operand_label(node, LENGTHS));
    }
    lengths =
        choose(node, with_number(node, OP_LESS, lengths, 0), compose_extent(node, I32, choices), lengths);
    lengths = compose_take(node, build_iota(node->graph, I32, choices), 0, lengths, true);
    return binary(node, OP_LESS, cast(node, compose_positions(node, shape, 0), I32),
                  compose_along(node, lengths, 1, 3));
}

static Prim *lower_layer(Node *node) {
    DType dtype = node->inputs[X]->dtype;
    int directions = attr_is(node, "direction", "bidirectional") ? 2 : 1;
    Activation activations[2 * MAX_ACTIVATIONS];
    read_activations(node, directions, activations);
    if (attr_real(node, "clip", 1) <= 0)
        fail(STATUS_BAD_INPUT, "attribute \"clip\" must be above 0");
    Extents shape = check_operands(node, directions);
    Prim *projection = project(node, shape.dims[2]), *results[2][1 + MAX_STATES] = {{NULL}};
    Prim *is_live = node->inputs[LENGTHS] ? find_live_steps(node, &shape) : NULL;
    for (int number = 0; number < directions; number++) {
        Direction direction = {node, .number = number,
                               .activations =
                                   &activations[number ? layers[node->row->variant].activations : 0],
                               .shape = shape, .projection = projection};
        run_direction(&direction, number || attr_is(node, "direction", "reverse"), is_live, results[number]);
    }
    for (int i = 0; i < node->row->results; i++) {
        int axis = i == 0; /* Of the directions. That of the batch follows it. */
        Prim *both = build_concat(node->graph, (Prim *[]){results[0][i], results[1][i]}, directions, axis);
        both = attr_integer(node, "layout", 0) ? compose_move_axis(node, both, axis + 1, 0) : both;
        node->outputs[i] = cast(node, both, dtype);
    }
    return node->outputs[0];
}

#define LAYER_ATTRIBUTES                                                                                     \
    "hidden_size:int direction:forward|reverse|bidirectional layout:flag clip:real activations:texts "       \
    "activation_alpha:reals activation_beta:reals"

static const Operator rows[] = {
    {"GRU", lower_layer, 3, 6, FLOATS, LAYER_ATTRIBUTES " linear_before_reset:int", GRU, .results = 2},
    {"LSTM", lower_layer, 3, 8, FLOATS, LAYER_ATTRIBUTES " input_forget:int", LSTM, .results = 3},
    {"RNN", lower_layer, 3, 6, FLOATS, LAYER_ATTRIBUTES, RNN, .results = 2},
};

const OperatorGroup recurrent_operators = {"Recurrent layers", rows, COUNT_OF(rows)};
