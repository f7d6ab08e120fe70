/* The graph of primitives that operators are lowered to, and how prims are interned in it. Passes make prims
 * with the builders of fusion/ir/graph.h. */
#ifndef FUSION_IR_PRIM_H
#define FUSION_IR_PRIM_H

#include "base/array.h"
#include "base/hash.h"
#include "base/hash_table.h"
#include "fusion/index/extents.h"
#include "fusion/ir/scalar.h"

typedef enum PrimKind {
    PRIM_INPUT,
    PRIM_CONSTANT,
    PRIM_EXTENT, /* The value of a symbolic extent, as a scalar of I64. */
    PRIM_IOTA,   /* 0, 1, 2... as a vector of I32 or I64. */
    PRIM_MAP,    /* Its operands have its shape. */

    /* Views, which only move elements. */
    PRIM_RESHAPE,
    PRIM_PERMUTE,
    PRIM_SLICE,
    PRIM_BROADCAST, /* Repeats axes of extent 1; the rank stays. */
    PRIM_PAD,
    PRIM_WINDOW,

    PRIM_CONCAT,
    PRIM_GATHER,
    PRIM_REDUCE,
    PRIM_CONTRACT,
    PRIM_SCAN,
    PRIM_SCATTER, /* Its operands are a base, updates and indices. */
                  /* The loops of fusion/ir/loops.h. */
    PRIM_RECURRENCE,
    PRIM_SORT,
    PRIM_SUPPRESS,
} PrimKind;

enum { MAX_WINDOW_AXES = 3 };

/* The most elements that the host holds of a tensor that it computes. */
enum { MAX_HELD_BITS = 28 };

/* Of quantised weights it holds more: as many bytes as those floats would take. */
static inline int64_t most_held(DType dtype) {
    return (int64_t)(dtype_bits(dtype) <= 8 && !dtype_is_float(dtype) && dtype != BOOL
                         ? 32 / dtype_bits(dtype)
                         : 1)
           << MAX_HELD_BITS;
}

/* Slides over `count` neighbouring axes from `axis` on: [lead, in..., rest] -> [lead, out..., size..., rest],
 * where element (o, k) is the operand's o * stride + k * dilation. Only whole windows count. */
typedef struct Window {
    int axis, count;
    int64_t size[MAX_WINDOW_AXES], stride[MAX_WINDOW_AXES], dilation[MAX_WINDOW_AXES];
} Window;

/* [batch..., rows..., depth...] by [batch..., depth..., columns...] gives [batch..., rows..., columns...].
 * These count the axes of each kind; any but `depth` may be 0. */
typedef struct Contraction {
    int batch, rows, depth, columns;
    int allows_int8; /* The left operand may be rounded to 8 bits, in blocks. An int leaves no padding to
                        hash. */
} Contraction;

typedef struct Prim Prim;
struct Prim {
    PrimKind kind;
    DType dtype;
    Extents shape; /* A symbolic extent is at least 1, as guards ensure. */
    Extent count;  /* Of elements. */
    int input_count;
    Prim **inputs;
    union {
        int input;          /* PRIM_INPUT: its Value in the model. */
        const void *data;   /* PRIM_CONSTANT: as a Tensor's. */
        Extent extent;      /* PRIM_EXTENT */
        ScalarOp op;        /* PRIM_MAP */
        int perm[MAX_RANK]; /* PRIM_PERMUTE: axis i is the operand's perm[i]. */
        struct {
            const Extent *start; /* For each axis. */
            const int64_t *step;
        } slice;
        const Extent *before; /* PRIM_PAD, for each axis; inputs[1] is the scalar to fill with. */
        Window window;
        int axis; /* PRIM_CONCAT, PRIM_SCAN */
        struct {
            int axis;
            bool checked;     /* Indices come from the user: they may be negative, or out of range. */
            bool is_ordered;  /* A scatter takes its updates in order along the axis. */
            ScalarOp combine; /* Of an element and its update. OP_CAST replaces the element. */
            bool is_complete; /* A scatter that overwrites all of its base. */
        } gather;             /* PRIM_GATHER, PRIM_SCATTER */
        struct {
            ScalarOp op;
            uint32_t axes; /* A bit per axis. */
        } reduce;
        Contraction contraction;
        struct {
            int axis; /* The same as `axis` above. */
            ScalarOp op;
        } scan;
        struct {
            const struct RecurrentCell *cell;
            Hash hash; /* Of the cell's maps. */
            bool is_reversed;
        } recurrence;
        bool is_descending; /* PRIM_SORT */
    };
    int id;     /* Its place in Graph.prims, which is after its inputs'. */
    int source; /* The model's node that first asked for it, or NO_SOURCE. */
    int value;  /* The model's name for it, as a Value; negative if it has none. */

    /* It depends on no input and on no symbol, and is cheap enough for the host to evaluate. A broadcast of
     * such a prim counts as known even if its own shape is symbolic, but nothing that is made from that does.
     */
    bool known;

    bool is_shape_only; /* It depends on the elements of no input. */
    double effort;      /* If it is known: the steps along the costliest path to it. */
    Hash hash; /* Stands for its value. For known prims of one model it is the same in every graph. */
};

typedef ARRAY(Prim *) PrimList;

typedef struct Graph {
    Arena *arena;
    Arena *lasting; /* For the data of constants, which their copies in other graphs share. */
    PrimList prims;
    HashTable interned;
    int source; /* Given to the prims built next. */
} Graph;

Graph *graph_create(Arena *arena);

/* Starts a prim on the stack. Set its attributes, then intern it. */
void prim_draft(Prim *draft, PrimKind kind, DType dtype, const Extents *shape);

/* The graph's one prim like `draft` over these inputs. Whatever has no elements is a constant. */
Prim *prim_intern(Graph *graph, const Prim *draft, Prim *const *inputs, int input_count);

/* The same, but NULL if the graph has no such prim yet. */
Prim *prim_find(const Graph *graph, const Prim *draft, Prim *const *inputs, int input_count);

/* A constant that is told from others by its contents, which are copied. */
Prim *intern_constant(Graph *graph, DType dtype, const Extents *shape, const void *data);

/* `prim` again in `graph`, over other inputs of the same shapes. A view takes its new operand's dtype. */
Prim *build_like(Graph *graph, const Prim *prim, Prim *const *inputs);

void require_rank(int rank);

static inline bool prim_is_view(const Prim *prim) {
    return prim->kind >= PRIM_RESHAPE && prim->kind <= PRIM_WINDOW;
}

static inline bool prim_is_loop(const Prim *prim) {
    return prim->kind >= PRIM_RECURRENCE && prim->kind <= PRIM_SUPPRESS;
}

/* Whether it is a loop that gives the places of some of its operand's elements, by comparing them. */
static inline bool prim_selects(const Prim *prim) {
    return prim->kind == PRIM_SORT || prim->kind == PRIM_SUPPRESS;
}

/* A contraction of U8 by I8 with sums in I32. Its last summed axis is a multiple of WORD_BYTES. */
enum { WORD_BYTES = 4 };
static inline bool is_byte_contraction(const Prim *prim) {
    return prim->kind == PRIM_CONTRACT && prim->dtype != prim->inputs[0]->dtype;
}

static inline bool prim_is_empty(const Prim *prim) {
    return extent_is(prim->count, 0);
}

/* Whether the host can evaluate it once, for every request. */
static inline bool prim_is_evaluable(const Prim *prim) {
    return prim->known && extents_are_fixed(&prim->shape);
}

#endif
