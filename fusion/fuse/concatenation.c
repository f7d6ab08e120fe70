#include "fusion/fuse/concatenation.h"

#include "fusion/fuse/members.h"
#include "fusion/fuse/state.h"
#include "fusion/fuse/storage.h"

enum { MAX_NESTING = 64 };

static bool can_move(const Fusion *fusion, const Prim *part) {
    const StorageInfo *storage = storage_of(fusion, part);
    return part->kind == PRIM_CONCAT && node_of(fusion, part)->state == NODE_MATERIALISED &&
           !uses_of(fusion, part)->is_output && !storage->place->within && storage->nesting < MAX_NESTING;
}

static bool can_store(const Fusion *fusion, const Prim *part) {
    const FusionGroup *group = node_of(fusion, part)->group;
    return group && has_spare_argument(fusion, group);
}

int count_direct_parts(const Fusion *fusion, const Prim *concat) {
    int count = 0;
    for (int i = 0; i < concat->input_count; i++)
        count += can_move(fusion, concat->inputs[i]) || can_store(fusion, concat->inputs[i]);
    return count;
}

static void add_writer(Fusion *fusion, const Prim *concat, FusionGroup *writer) {
    NodeInfo *node = node_of(fusion, concat);
    PUSH(fusion->context->arena, storage_of(fusion, concat)->writers, writer);
    if (!node->latest || node->latest->id < writer->id)
        node->latest = writer;
}

static void move_part(Fusion *fusion, const Prim *concat, const Prim *part, Place slice) {
    StorageInfo *whole = storage_of(fusion, concat), *own = storage_of(fusion, part);
    *own->place = slice;
    whole->nesting = (int)max64(whole->nesting, own->nesting + 1);
    EACH(FusionGroup *, writer, own->writers)
        add_writer(fusion, concat, *writer);
}

/* The part's other readers then load it from the slice too, unless that would round it. */
static void store_part(Fusion *fusion, const Prim *concat, Prim *part, Place *slice) {
    FusionGroup *group = node_of(fusion, part)->group;
    StorageInfo *own = storage_of(fusion, part);
    PUSH(fusion->context->arena, group->stores, (Store){part, slice});
    group->notes.rules |= RULE_BIT(RULE_CONCAT);
    add_writer(fusion, concat, group);
    bool would_round =
        fusion->analysis->precision[part->id].keeps_float && place_buffer(slice, NULL)->dtype == F16;
    if (!own->is_written && !uses_of(fusion, concat)->is_output && !would_round) {
        own->place = slice;
        own->is_written = true;
    }
}

static void place_part(Fusion *fusion, const Prim *concat, Prim *part, Place slice) {
    bool is_direct = rule_enabled(fusion->context, RULE_CONCAT, level_at(fusion->context, concat));
    if (is_direct && can_move(fusion, part)) {
        move_part(fusion, concat, part, slice);
        return;
    }
    Place *place = arena_copy(fusion->context->arena, &slice, sizeof slice);
    if (is_direct && can_store(fusion, part))
        store_part(fusion, concat, part, place);
    else
        add_writer(fusion, concat, open_copy(fusion, part, place, "it is copied into a concatenation"));
}

void materialise_concat(Fusion *fusion, Prim *concat) {
    Axes inner = 0;
    for (int i = 0; i < concat->input_count && !inner; i++)
        inner = preferred_inner_axes(fusion, concat->inputs[i]);
    Buffer *output = fusion->buffers->first_output[concat->id];
    Place *whole = new_place(fusion, output ? output : new_temporary(fusion, concat, inner));
    Extent offset = fixed(0);
    for (int i = 0; i < concat->input_count; i++) {
        if (i > 0 || !starts_in_place(fusion, concat))
            place_part(fusion, concat, concat->inputs[i], (Place){NULL, whole, concat->axis, offset});
        offset = extent_add(offset, concat->inputs[i]->shape.dims[concat->axis]);
    }
    materialise_at(fusion, concat, whole);
}
