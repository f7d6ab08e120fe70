#include "fusion/ir/buffer.h"

Buffer *place_buffer(const Place *place, Extent *origin) {
    for (int axis = 0; origin && axis < MAX_RANK; axis++)
        origin[axis] = fixed(0);
    for (; place->within; place = place->within)
        if (origin)
            origin[place->axis] = extent_add(origin[place->axis], place->offset);
    return place->buffer;
}

const Index *const *place_coords(Algebra *algebra, const Place *place, const Coords *coords) {
    Extent origin[MAX_RANK];
    place_buffer(place, origin);
    const Index **at = NEW_N(algebra->arena, const Index *, coords->rank);
    for (int axis = 0; axis < coords->rank; axis++)
        at[axis] = index_affine(algebra, coords->at[axis], 1, origin[axis]);
    return at;
}

const Index *place_address(Algebra *algebra, const Place *place, const Coords *coords) {
    Extent origin[MAX_RANK], strides[MAX_RANK] = {{0}};
    const Buffer *buffer = place_buffer(place, origin);
    layout_strides(&buffer->layout, &buffer->prim->shape, strides);
    const Index *address = index_zero(algebra);
    for (int axis = 0; axis < coords->rank; axis++)
        if (long_axes(&buffer->prim->shape) & AXIS(axis))
            address = index_add(algebra, address, index_affine(algebra, coords->at[axis], 1, origin[axis]),
                                buffer->strides ? buffer->strides[axis] : strides[axis]);
    return address;
}
