/* Buffers, their layouts, and where in them values live. */
#include "fusion/evaluate.h"
#include "fusion/planner.h"

Buffer *new_buffer(Planner *planner, BufferKind kind, const Prim *prim, DType dtype) {
    Buffer *buffer = NEW(planner->arena, Buffer);
    *buffer = (Buffer){.kind = kind, .dtype = dtype, .prim = prim, .count = prim ? prim->count : 0, .id = -1};
    return buffer;
}

Place *new_place(Planner *planner, Buffer *buffer) {
    Place *place = NEW(planner->arena, Place);
    place->buffer = buffer;
    return place;
}

Axes preferred_inner_axes(const Planner *planner, const Prim *prim) {
    const Role *role = role_of(planner, prim);
    if (!role->stage)
        return role->placed ? place_buffer(role->home, NULL)->inner : 0;
    Axes inner = 0;
    for (int axis = 0; axis < prim->shape.rank; axis++)
        if (role->coords->at[axis]->variables & role->stage->inner_axes)
            inner |= AXIS(axis);
    return inner;
}

Buffer *new_temporary(Planner *planner, const Prim *prim, Axes inner) {
    DType dtype = prim->dtype;
    if (dtype_is_float(dtype) && (dtype == F16 || planner->options->half_storage))
        dtype = role_of(planner, prim)->keeps_float ? F32 : F16;
    Buffer *buffer = new_buffer(planner, BUFFER_TEMPORARY, prim, dtype);
    buffer->inner = inner;
    return buffer;
}

Place *home_of(Planner *planner, Prim *prim) {
    Role *role = role_of(planner, prim);
    if (!role->home)
        role->home = new_place(planner, new_temporary(planner, prim, preferred_inner_axes(planner, prim)));
    return role->home;
}

Buffer *place_buffer(const Place *place, int64_t *origin) {
    for (int axis = 0; origin && axis < MAX_RANK; axis++)
        origin[axis] = 0;
    for (; place->within; place = place->within)
        if (origin)
            origin[place->axis] += place->offset;
    return place->buffer;
}

void buffer_strides(const Buffer *buffer, int64_t *strides) {
    const Shape *shape = &buffer->prim->shape;
    int64_t inner = 1, outer = axes_span(shape, buffer->inner);
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        int64_t *stride = buffer->inner & AXIS(axis) ? &inner : &outer;
        strides[axis] = *stride;
        *stride *= shape->dims[axis];
    }
}

const Index *place_address(Algebra *algebra, const Place *place, const Coords *coords) {
    int64_t origin[MAX_RANK], strides[MAX_RANK] = {0};
    const Buffer *buffer = place_buffer(place, origin);
    buffer_strides(buffer, strides);
    const Index *address = index_constant(algebra, 0);
    for (int axis = 0; axis < coords->rank; axis++)
        if (buffer->prim->shape.dims[axis] > 1)
            address = index_add(algebra, address, index_affine(algebra, coords->at[axis], 1, origin[axis]),
                                strides[axis]);
    return address;
}

Buffer *weight_buffer(Planner *planner, const Prim *prim, bool halved) {
    halved &= planner->options->half_storage && prim->dtype == F32;
    while (prim->kind == PRIM_RESHAPE)
        prim = prim->inputs[0];
    int key[] = {prim->id, halved};
    Buffer *buffer = table_get(&planner->weights, key, sizeof key);
    if (!buffer) {
        DType dtype = halved && magnitude_bound(prim) <= LARGEST_HALF ? F16 : prim->dtype;
        buffer = new_buffer(planner, BUFFER_WEIGHT, prim, dtype);
        table_put(&planner->weights, key, sizeof key, buffer);
    }
    return buffer;
}

Effect fault_report(Planner *planner, const Prim *gather, const Expr *when) {
    Plan *plan = planner->plan;
    int slot = 0;
    while (slot < plan->faults.count && plan->faults.items[slot].gather != gather)
        slot++;
    if (slot == plan->faults.count)
        PUSH(planner->arena, plan->faults, (Fault){gather});
    if (!planner->faults)
        planner->faults = new_buffer(planner, BUFFER_FAULTS, NULL, I32);
    planner->faults->count = plan->faults.count;
    return (Effect){planner->faults, index_constant(planner->algebra, slot),
                    expr_integer(planner->algebra, I32, 1), when};
}
