#include "fusion/fuse/state.h"

#include <math.h>

#include "fusion/eval/folding.h"
#include "fusion/fuse/storage.h"

static bool is_input_of(const StatePort *state, const Prim *prim) {
    return prim->kind == PRIM_INPUT && prim->input == state->input;
}

static bool is_zero(const Prim *prim) {
    double value;
    return uniform_value(prim, &value) && value == 0 && !signbit(value);
}

static bool only_adds_zeros(const Prim *pad, int axis) {
    for (int i = 0; i < pad->shape.rank; i++)
        if (!extent_is(pad->before[i], 0) ||
            (i != axis && !extent_same(pad->shape.dims[i], pad->inputs[0]->shape.dims[i])))
            return false;
    return is_zero(pad->inputs[1]);
}

/* Whether it is the old value followed by zeros, and nothing else reads that value. */
static bool may_overwrite(const Fusion *fusion, const StatePort *state, const Prim *base) {
    if (state->is_empty)
        return is_zero(base);
    if (base->kind == PRIM_PAD && uses_of(fusion, base)->count == 1 && !uses_of(fusion, base)->is_output &&
        only_adds_zeros(base, state->axis))
        base = base->inputs[0];
    return is_input_of(state, base) && uses_of(fusion, base)->count == 1 && !uses_of(fusion, base)->is_output;
}

static StateUpdate update_of(const Fusion *fusion, const StatePort *state, const Buffer *output) {
    const Prim *next = output->prim;
    if (fusion->buffers->first_output[next->id] != output)
        return UPDATE_APART;
    if (is_input_of(state, next) ||
        (next->kind == PRIM_CONCAT && next->axis == state->axis && is_input_of(state, next->inputs[0])))
        return UPDATE_APPENDS;
    if (next->kind == PRIM_SCATTER && !next->known && may_overwrite(fusion, state, next->inputs[0]))
        return UPDATE_OVERWRITES;
    return UPDATE_APART;
}

void plan_states(const Fusion *fusion) {
    EACH(const StatePort, state, fusion->context->options->states) {
        Buffer *output = fusion->buffers->outputs.items[state->output];
        output->layout = layout_with_outer(output->prim->shape.rank, state->axis);
        output->update = update_of(fusion, state, output);
    }
}

Place *input_place(const Fusion *fusion, Prim *input) {
    int outer_axis = 0;
    EACH(const StatePort, state, fusion->context->options->states) {
        if (!is_input_of(state, input))
            continue;
        Buffer *output = fusion->buffers->outputs.items[state->output];
        outer_axis = state->axis;
        if (output->update == UPDATE_APART)
            break;
        Place *whole = new_place(fusion, output), start = {NULL, whole, state->axis};
        return output->prim == input ? whole : arena_copy(fusion->context->arena, &start, sizeof start);
    }
    Buffer *buffer = new_buffer(fusion, BUFFER_INPUT, input, input->dtype);
    buffer->layout = layout_with_outer(input->shape.rank, outer_axis);
    buffer->port = input->input;
    return new_place(fusion, buffer);
}

bool starts_in_place(const Fusion *fusion, const Prim *prim) {
    const Buffer *output = fusion->buffers->first_output[prim->id];
    return output && output->update != UPDATE_APART;
}
