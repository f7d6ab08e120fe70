/* Buffers, and where in them values are stored. */
#ifndef FUSION_IR_BUFFER_H
#define FUSION_IR_BUFFER_H

#include "fusion/ir/layout.h"

typedef enum BufferKind {
    BUFFER_INPUT,
    BUFFER_OUTPUT,
    BUFFER_WEIGHT,
    BUFFER_TEMPORARY,
    BUFFER_PANEL,  /* A temporary that never leaves its chain: only the owner's rows exist, on chip. */
    BUFFER_FAULTS, /* An i32 for each fault, which a kernel sets to report it. */
} BufferKind;

/* How a run makes the next value of a state. In place, the buffer starts with the old value, and then zeros.
 */
typedef enum StateUpdate {
    UPDATE_APART,      /* The input has a buffer of its own. */
    UPDATE_APPENDS,    /* In place, and the old value stays as it is. */
    UPDATE_OVERWRITES, /* In place, by a scatter. */
} StateUpdate;

typedef struct Buffer {
    BufferKind kind;
    DType dtype;      /* As stored. */
    const Prim *prim; /* What it holds; NULL for BUFFER_FAULTS. */
    Extent count;     /* Of elements. */
    Layout layout;
    int port;   /* An input's Value in the model; an output's place among those asked for. */
    int number; /* Its place among all buffers that were made, for arrays over them. */
    int id;     /* Its place in Plan.buffers; -1 if no kernel is given it. */

    StateUpdate update; /* BUFFER_OUTPUT */

    /* A BUFFER_PANEL's element is in its chain's pool at its address, plus the offset, less each step times
     * the tile's first position along that axis. All are in floats. */
    int64_t panel_offset, panel_steps[2];
    const Extent *strides; /* For a panel that holds a box of pixels, in place of the layout's; or NULL. */
    /* A buffer of narrow integers may also be read as I32 words, through a second Buffer that has no memory.
     */
    struct Buffer *as_words; /* That second one, once it is asked for. */
    struct Buffer *words_of; /* In the second one: the first. Otherwise NULL. */
} Buffer;

/* Where a prim is stored: a whole buffer, or a slice of another place. */
typedef struct Place {
    Buffer *buffer;             /* The whole buffer; NULL for a slice. */
    const struct Place *within; /* The place that this is a slice of; NULL for a whole buffer. */
    int axis;                   /* The axis that is sliced. */
    Extent offset;              /* Where the slice starts along that axis. */
} Place;

/* The buffer that a place is in; and if `origin` is given, the place's coordinates in it. */
Buffer *place_buffer(const Place *place, Extent *origin);

/* The position in its buffer of a stored prim's value at `coords`, kept in the algebra's arena. */
const Index *const *place_coords(Algebra *algebra, const Place *place, const Coords *coords);

/* The element of its buffer that holds a stored prim's value at `coords`. */
const Index *place_address(Algebra *algebra, const Place *place, const Coords *coords);

static inline Extent buffer_bytes(const Buffer *buffer) {
    if (dtype_is_packed(buffer->dtype))
        return extent_ceil_div(buffer->count, fixed(8 / dtype_bits(buffer->dtype)));
    return extent_affine(buffer->count, (int64_t)dtype_size(buffer->dtype), 0);
}

#endif
