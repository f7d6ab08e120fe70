#include "fusion/ir/loops.h"

#include "fusion/ir/coords.h"

RecurrenceOperands recurrence_operands(const Prim *recurrence) {
    const RecurrentCell *cell = recurrence->recurrence.cell;
    RecurrenceOperands operands = {0};
    int at = 0;
    for (int phase = 0; phase < cell_phases(cell); phase++)
        operands.weights[phase] = recurrence->inputs[at++];
    for (int state = 0; state < cell->states; state++)
        operands.initial[state] = recurrence->inputs[at++];
    while (at < recurrence->input_count)
        operands.per_step[operands.count++] = recurrence->inputs[at++];
    return operands;
}

Prim *build_recurrence(Graph *graph, const RecurrentCell *cell, const RecurrenceOperands *operands,
                       bool is_reversed) {
    const Extent *dims = operands->per_step[0]->shape.dims;
    Prim draft, *inputs[2 + MAX_STATES + MAX_STEP_OPERANDS];
    prim_draft(&draft, PRIM_RECURRENCE, F32, &(Extents){4, {{cell->states}, dims[0], dims[1], dims[2]}});
    draft.recurrence.cell = cell;
    draft.recurrence.is_reversed = is_reversed;
    EACH(Prim *, prim, cell->graph->prims)
        draft.recurrence.hash = hash_more(draft.recurrence.hash, &(*prim)->hash, sizeof(Hash));
    int count = 0;
    for (int phase = 0; phase < cell_phases(cell); phase++)
        inputs[count++] = operands->weights[phase];
    for (int state = 0; state < cell->states; state++)
        inputs[count++] = operands->initial[state];
    for (int i = 0; i < operands->count; i++)
        inputs[count++] = operands->per_step[i];
    return prim_intern(graph, &draft, inputs, count);
}

/* A cell, applied to whole tensors. */
typedef struct SingleStep {
    Graph *graph;
    const RecurrentCell *cell;
    const RecurrenceOperands *operands;
    Prim **values; /* For each of the cell's prims; NULL until it is asked for. */
} SingleStep;

static Prim *step_value(const SingleStep *step, const Prim *scalar);

static Prim *step_input(const SingleStep *step, int input) {
    const RecurrenceOperands *operands = step->operands;
    const Extents *shape = &operands->per_step[0]->shape;
    if (input >= FIRST_STEP_OPERAND)
        return operands->per_step[input - FIRST_STEP_OPERAND];
    if (input >= FIRST_STATE)
        return build_reshape(step->graph, operands->initial[input - FIRST_STATE], shape);
    int early = step->cell->gates - step->cell->late_gates;
    bool is_late = input >= early;
    Prim *left = is_late ? step_value(step, step->cell->factor) : step_input(step, FIRST_STATE);
    Prim *gates = build_contract(step->graph, left, operands->weights[is_late], (Contraction){0, 2, 1, 1});
    Extent start = extent_affine(shape->dims[2], is_late ? input - early : input, 0);
    return build_slice_axis(step->graph, gates, 2, start, shape->dims[2]);
}

static Prim *step_value(const SingleStep *step, const Prim *scalar) {
    Prim **value = &step->values[scalar->id], *operands[3] = {NULL};
    if (*value)
        return *value;
    for (int i = 0; i < scalar->input_count; i++)
        operands[i] = step_value(step, scalar->inputs[i]);
    switch (scalar->input_count) {
    case 1: return *value = build_unary(step->graph, scalar->op, operands[0]);
    case 2: return *value = build_binary(step->graph, scalar->op, operands[0], operands[1]);
    case 3: return *value = build_select(step->graph, operands[0], operands[1], operands[2]);
    default:
        return *value = scalar->kind == PRIM_INPUT ? step_input(step, scalar->input)
                                                   : build_like(step->graph, scalar, NULL);
    }
}

void build_states(Graph *graph, const RecurrentCell *cell, const RecurrenceOperands *operands,
                  bool is_reversed, Prim **states) {
    const Extents *shape = &operands->per_step[0]->shape;
    if (extent_is(shape->dims[0], 1)) {
        SingleStep step = {graph, cell, operands, NEW_N(graph->arena, Prim *, cell->graph->prims.count)};
        for (int state = 0; state < cell->states; state++)
            states[state] = step_value(&step, cell->next[state]);
        return;
    }
    Prim *all = build_recurrence(graph, cell, operands, is_reversed);
    for (int state = 0; state < cell->states; state++)
        states[state] = build_reshape(graph, build_slice_axis(graph, all, 0, fixed(state), fixed(1)), shape);
}

Prim *build_sort(Graph *graph, Prim *keys, Prim *bound, Extent count, bool is_descending) {
    REQUIRE(keys->shape.rank == 2 && (!bound || dtype_is_float(keys->dtype)));
    if (!dtype_is_float(keys->dtype))
        keys = build_cast(graph, keys, dtype_greatest(keys->dtype) <= INT32_MAX ? I32 : I64);
    if (!extent_test_le(keys->shape.dims[1], fixed(INT32_MAX)))
        fail(STATUS_UNSUPPORTED, "cannot sort rows of more than 2^31 elements");
    Prim draft;
    prim_draft(&draft, PRIM_SORT, I32, &(Extents){2, {keys->shape.dims[0], count}});
    draft.is_descending = is_descending;
    return prim_intern(graph, &draft, (Prim *[]){keys, bound}, bound ? 2 : 1);
}

Prim *build_suppress(Graph *graph, Prim *const *operands, Extent count) {
    Prim draft;
    prim_draft(&draft, PRIM_SUPPRESS, I32, &(Extents){2, {operands[SUPPRESS_ORDER]->shape.dims[0], count}});
    return prim_intern(graph, &draft, operands, SUPPRESS_OPERANDS);
}
