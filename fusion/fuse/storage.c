#include "fusion/fuse/storage.h"

#include "fusion/eval/evaluate.h"
#include "fusion/eval/folding.h"
#include "fusion/options/images.h"

Buffer *new_buffer(const Fusion *fusion, BufferKind kind, const Prim *prim, DType dtype) {
    Buffer *buffer = NEW(fusion->context->arena, Buffer);
    *buffer = (Buffer){kind,
                       dtype,
                       prim,
                       prim ? prim->count : fixed(0),
                       layout_with_inner(prim ? prim->shape.rank : 0, 0),
                       .number = fusion->buffers->count++,
                       .id = -1};
    return buffer;
}

static DType held_dtype(const Fusion *fusion, DType dtype) {
    return dtype == F64 && !fusion->context->options->device.has_fp64 ? F32 : dtype;
}

Buffer *new_temporary(const Fusion *fusion, const Prim *prim, Axes inner) {
    DType dtype = held_dtype(fusion, dtype_unpacked(prim->dtype));
    if (dtype == F16 || (prim->dtype == F32 && fusion->context->options->half_storage))
        dtype = fusion->analysis->precision[prim->id].keeps_float ? F32 : F16;
    Buffer *buffer = new_buffer(fusion, BUFFER_TEMPORARY, prim, dtype);
    buffer->layout = layout_with_inner(prim->shape.rank, inner);
    buffer->layout.memory = memory_for(fusion->context, BUFFER_TEMPORARY, dtype, prim->count);
    return buffer;
}

Place *new_place(const Fusion *fusion, Buffer *buffer) {
    Place *place = NEW(fusion->context->arena, Place);
    place->buffer = buffer;
    return place;
}

Axes preferred_inner_axes(const Fusion *fusion, const Prim *prim) {
    const NodeInfo *node = node_of(fusion, prim);
    if (node->state == NODE_MATERIALISED)
        return layout_inner_axes(&place_buffer(storage_of(fusion, prim)->place, NULL)->layout);
    /* An axis that interleaves rows with columns, as after a pixel shuffle, is inner only if no other is. */
    Axes inner = 0, interleaved = 0;
    for (int axis = 0; node->state == NODE_FUSED && axis < prim->shape.rank; axis++) {
        Variables variables = member_of(fusion, prim)->coords->at[axis]->variables;
        if (variables & node->group->inner_axes)
            *(variables & ~node->group->inner_axes ? &interleaved : &inner) |= AXIS(axis);
    }
    return inner ? inner : interleaved;
}

Place *storage_place(const Fusion *fusion, Prim *prim) {
    StorageInfo *storage = storage_of(fusion, prim);
    if (!storage->place)
        storage->place = new_place(fusion, new_temporary(fusion, prim, preferred_inner_axes(fusion, prim)));
    return storage->place;
}

void ensure_stored(const Fusion *fusion, Prim *prim) {
    StorageInfo *storage = storage_of(fusion, prim);
    FusionGroup *group = node_of(fusion, prim)->group;
    if (!storage->is_written)
        PUSH(fusion->context->arena, group->stores, (Store){prim, storage_place(fusion, prim)});
    storage->is_written = true;
}

void materialise_at(const Fusion *fusion, Prim *prim, Place *place) {
    node_of(fusion, prim)->state = NODE_MATERIALISED;
    storage_of(fusion, prim)->place = place;
    storage_of(fusion, prim)->is_written = true;
}

bool is_kept_as_bfloat16(const Fusion *fusion, const Prim *prim) {
    static const bool answers[] = {false, true};
    if (!fusion->context->options->shares_weights || prim->dtype != F32)
        return false;
    double fill = 0;
    while (prim_is_view(prim) &&
           (prim->kind != PRIM_PAD || (uniform_value(prim->inputs[1], &fill) && fill == 0)))
        prim = prim->inputs[0];
    Table *known = &fusion->buffers->bfloat16;
    const bool *answer = table_get(known, &prim->id, sizeof prim->id);
    if (!answer) {
        answer = &answers[holds_bfloat16(prim)];
        table_put(known, &prim->id, sizeof prim->id, answer);
    }
    return *answer;
}

Buffer *weight_buffer(const Fusion *fusion, const Prim *prim, bool halved) {
    halved &= fusion->context->options->half_storage && prim->dtype == F32;
    while (prim->kind == PRIM_RESHAPE)
        prim = prim->inputs[0];
    int key[] = {prim->id, halved};
    Buffer *buffer = table_get(&fusion->buffers->weights, key, sizeof key);
    if (!buffer) {
        DType dtype = halved && magnitude_bound(prim) <= LARGEST_HALF ? F16
                      : is_kept_as_bfloat16(fusion, prim)             ? BF16
                                                                      : held_dtype(fusion, prim->dtype);
        buffer = new_buffer(fusion, BUFFER_WEIGHT, prim, dtype);
        buffer->layout.memory = memory_for(fusion->context, BUFFER_WEIGHT, dtype, prim->count);
        table_put(&fusion->buffers->weights, key, sizeof key, buffer);
    }
    return buffer;
}

/* The layers of a decoder all store at the same indices. With one slot between them, they share their
 * kernels. */
static bool fail_alike(const Prim *one, const Prim *other) {
    if (!one || !other)
        return one == other;
    return one->inputs[one->input_count - 1] == other->inputs[other->input_count - 1] &&
           extent_same(one->inputs[0]->shape.dims[one->gather.axis],
                       other->inputs[0]->shape.dims[other->gather.axis]);
}

int fault_slot(const Fusion *fusion, const Prim *gather) {
    BufferPool *pool = fusion->buffers;
    int slot = 0;
    while (slot < pool->faults.count && !fail_alike(pool->faults.items[slot].gather, gather))
        slot++;
    if (slot == pool->faults.count)
        PUSH(fusion->context->arena, pool->faults, (Fault){gather});
    if (!pool->fault_buffer)
        pool->fault_buffer = new_buffer(fusion, BUFFER_FAULTS, NULL, I32);
    pool->fault_buffer->count = fixed(pool->faults.count);
    return slot;
}
