/* Copies between views. Weights are packed this way, so large copies move whole blocks, on several threads.
 */
#include <math.h>
#include <string.h>

#include "base/integers.h"
#include "base/parallel.h"
#include "fusion/eval/evaluate_view.h"

enum {
    LARGEST_BLOCK = 512,
    SMALLEST_BLOCK = 8,
    SMALLEST_BLOCKED_COPY = 4 * LARGEST_BLOCK,
    SMALLEST_SHARE = 1 << 20, /* Fewer elements are not worth a thread. */
    MOST_THREADS = 4,
};

typedef struct Copy {
    View to, from;
    DType dtype; /* Of the values. */
    bool saturates;
    int threads;
} Copy;

/* Elements that are neighbours in the destination, and where each is in the source. */
typedef struct Block {
    int count;
    bool is_run; /* They are neighbours there too. */
    int64_t distances[LARGEST_BLOCK];
} Block;

/* Whether every step along the axes of a view moves by whole bytes. */
static bool steps_by_bytes(const View *view) {
    int64_t all = view->offset;
    for (int axis = 0; axis < view->shape.rank; axis++)
        all |= view->shape.dims[axis] > 1 ? view->strides[axis] : 0;
    return all * dtype_bits(view->dtype) % 8 == 0;
}

/* Takes the fastest axes out of both views, which then count blocks. */
static void take_block(View *to, View *from, Block *block) {
    block->count = 1;
    block->is_run = true;
    block->distances[0] = 0;
    for (int axis = to->shape.rank - 1; axis >= 0; axis--) {
        int64_t extent = to->shape.dims[axis], taken = min64(extent, LARGEST_BLOCK / block->count);
        if (extent == 1)
            continue;
        if (to->strides[axis] != block->count)
            return;
        while (extent % taken)
            taken--;
        for (int i = block->count; i < block->count * taken; i++)
            block->distances[i] = block->distances[i - block->count] + from->strides[axis];
        block->is_run &= taken == 1 || from->strides[axis] == block->count;
        block->count *= (int)taken;
        to->shape.dims[axis] = from->shape.dims[axis] = extent / taken;
        to->strides[axis] *= taken;
        from->strides[axis] *= taken;
        if (taken < extent)
            return;
    }
}

/* Inlined for each number of bits, so that the loops have no tests. */
static inline void gather_bits(uint8_t *to, const uint8_t *from, int64_t at, const Block *block, int bits) {
    const int64_t *distances = block->distances;
    int count = block->count, size = bits / 8;
    for (int i = 0; bits >= 8 && i < count; i++, to += size)
        memcpy(to, from + (at + distances[i]) * size, (size_t)size);
    for (int i = 0; bits < 8 && i < count;) {
        unsigned byte = 0;
        for (int shift = 0; shift < 8; shift += bits) {
            uint64_t first = (uint64_t)(at + distances[i++]) * (uint64_t)bits;
            byte |= (from[first >> 3] >> (first & 7) & ((1U << bits) - 1)) << shift;
        }
        *to++ = (uint8_t)byte;
    }
}

static void move_block(uint8_t *to, const uint8_t *from, int64_t at, const Block *block, int bits) {
    if (block->is_run && at * bits % 8 == 0) {
        memcpy(to, from + at * bits / 8, (size_t)(block->count * bits / 8));
        return;
    }
    switch (bits) {
    case 2: gather_bits(to, from, at, block, 2); break;
    case 4: gather_bits(to, from, at, block, 4); break;
    case 8: gather_bits(to, from, at, block, 8); break;
    case 16: gather_bits(to, from, at, block, 16); break;
    case 32: gather_bits(to, from, at, block, 32); break;
    default: gather_bits(to, from, at, block, 64);
    }
}

/* Copies elements of one dtype as bits. False, and no change, if the views do not suit that. */
static bool copy_blocks(View to, View from) {
    Block block;
    int bits = dtype_bits(to.dtype);
    take_block(&to, &from, &block);
    if (block.count < SMALLEST_BLOCK || block.count * bits % 8 || !steps_by_bytes(&to))
        return false;
    /* With the source first, the blocks are visited in its order where the two differ. */
    for (Walk walk = walk_begin((View[]){from, to}, 2); walk_next(&walk);)
        for (int i = 0; i < walk.length; i++)
            move_block((uint8_t *)to.data + (walk.at[1] + i * walk.step[1]) * bits / 8, from.data,
                       walk.at[0] + i * walk.step[0], &block, bits);
    return true;
}

static void copy_rows(const Copy *copy) {
    const View *to = &copy->to, *from = &copy->from;
    Cell row[MAX_ROW];
    for (Walk walk = walk_begin((View[]){*to, *from}, 2); walk_next(&walk);) {
        view_load(from, walk.at[1], walk.step[1], walk.length, row);
        evaluate_cast(row, walk.length, copy->dtype, dtype_is_float(to->dtype) ? F64 : to->dtype);
        for (int i = 0; copy->saturates && i < walk.length; i++)
            if (fabs(row[i].real) > dtype_largest_finite(F16) && isfinite(row[i].real))
                row[i].real = copysign(dtype_largest_finite(F16), row[i].real);
        view_store(to, walk.at[0], walk.step[0], walk.length, row);
    }
}

/* Cuts a copy in two along its slowest long axis, unless the parts would share a byte. */
static bool cut_in_two(Copy *first, Copy *second) {
    int axis = 0, bits = dtype_bits(first->to.dtype);
    while (first->to.shape.dims[axis] == 1)
        axis++;
    int64_t extent = first->to.shape.dims[axis], cut = extent / 2;
    first->threads /= 2;
    *second = *first;
    first->to.shape.dims[axis] = first->from.shape.dims[axis] = cut;
    second->to.shape.dims[axis] = second->from.shape.dims[axis] = extent - cut;
    second->to.offset += cut * second->to.strides[axis];
    second->from.offset += cut * second->from.strides[axis];
    return second->to.offset * bits % 8 == 0;
}

static void run_copy(void *user) {
    const Copy *copy = user;
    int64_t count = shape_count(&copy->to.shape);
    if (copy->threads > 1 && count >= 2 * (int64_t)SMALLEST_SHARE) {
        Copy first = *copy, second;
        if (cut_in_two(&first, &second)) {
            run_in_parallel((Closure){run_copy, &first}, (Closure){run_copy, &second});
            return;
        }
    }
    DType dtype = copy->to.dtype;
    if (count < SMALLEST_BLOCKED_COPY || dtype != copy->from.dtype || dtype == BOOL ||
        !copy_blocks(copy->to, copy->from))
        copy_rows(copy);
}

void view_copy(const View *to, const View *from) {
    run_copy(&(Copy){*to, *from, from->dtype, false, MOST_THREADS});
}

void view_convert(const View *to, const View *from, DType dtype) {
    run_copy(&(Copy){*to, *from, dtype, to->dtype == F16, MOST_THREADS});
}
