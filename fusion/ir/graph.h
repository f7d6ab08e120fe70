/* The graph of primitives that operators are lowered to, with concrete shapes.
 *
 * Builders work out shapes, and fail with a message for the user where they do not fit. They intern what they
 * make, so equal subexpressions are one Prim; and they may return an operand or a simpler equivalent. */
#ifndef FUSION_IR_GRAPH_H
#define FUSION_IR_GRAPH_H

#include "base/array.h"
#include "base/hash.h"
#include "base/table.h"
#include "fusion/ir/scalar.h"

typedef enum PrimKind {
    PRIM_INPUT,
    PRIM_CONSTANT,
    PRIM_IOTA, /* 0, 1, 2... as a vector of I32 or I64. */
    PRIM_MAP,  /* Its operands have its shape. */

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
} PrimKind;

enum { MAX_WINDOW_AXES = 3, NO_SOURCE = -1 };

/* The most elements that the host holds of a tensor that it computes. */
enum { MAX_HELD_BITS = 28 };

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
} Contraction;

typedef struct Prim Prim;
struct Prim {
    PrimKind kind;
    DType dtype;
    Shape shape;
    int64_t count; /* Of elements. */
    int input_count;
    Prim **inputs;
    union {
        int input;          /* PRIM_INPUT: its Value in the model. */
        const void *data;   /* PRIM_CONSTANT: as a Tensor's. */
        ScalarOp op;        /* PRIM_MAP */
        int perm[MAX_RANK]; /* PRIM_PERMUTE: axis i is the operand's perm[i]. */
        struct {
            int64_t start[MAX_RANK], step[MAX_RANK];
        } slice;
        int64_t before[MAX_RANK]; /* PRIM_PAD; inputs[1] is the scalar to fill with. */
        Window window;
        int axis; /* PRIM_CONCAT, PRIM_SCAN */
        struct {
            int axis;
            bool checked; /* Indices come from the user: they may be negative, or out of range. */
        } gather;
        struct {
            ScalarOp op;
            uint32_t axes; /* A bit per axis. */
        } reduce;
        Contraction contraction;
    };
    int id;        /* Its place in Graph.prims, which is after its inputs'. */
    int source;    /* The model's node that first asked for it, or NO_SOURCE. */
    int value;     /* The model's name for it, as a Value; negative if it has none. */
    bool known;    /* It depends on no input, and is cheap enough for the host to evaluate. */
    double effort; /* If so: the steps along the dearest path to it. */
    Hash hash;     /* Stands for its value: equal for equal prims of one model, across graphs. */
};

typedef ARRAY(Prim *) PrimList;

typedef struct Graph {
    Arena *arena;
    PrimList prims;
    Table interned;
    int source; /* Given to the prims built next. */
} Graph;

Graph *graph_create(Arena *arena);

Prim *build_input(Graph *graph, int value, DType dtype, const Shape *shape);

/* A constant of the model's: not copied, and if large told from others by its address. */
Prim *build_weight(Graph *graph, const Tensor *tensor);

/* A constant made while lowering: copied. */
Prim *build_constant(Graph *graph, DType dtype, const Shape *shape, const void *data);
Prim *build_real(Graph *graph, DType dtype, double value); /* Scalars, converted to `dtype`. */
Prim *build_integer(Graph *graph, DType dtype, int64_t value);

Prim *build_iota(Graph *graph, DType dtype, int64_t count);

/* Maps broadcast their operands as NumPy does, and need them to agree in dtype. */
Prim *build_unary(Graph *graph, ScalarOp op, Prim *x);
Prim *build_binary(Graph *graph, ScalarOp op, Prim *a, Prim *b);
Prim *build_select(Graph *graph, Prim *condition, Prim *if_true, Prim *if_false);
Prim *build_cast(Graph *graph, Prim *x, DType dtype);

Prim *build_reshape(Graph *graph, Prim *x, const Shape *shape);
Prim *build_permute(Graph *graph, Prim *x, const int *perm);

/* Along each axis: shape->dims[i] elements from start[i], every step[i] (which may be negative). */
Prim *build_slice(Graph *graph, Prim *x, const Shape *shape, const int64_t *start, const int64_t *step);
Prim *build_slice_axis(Graph *graph, Prim *x, int axis, int64_t start, int64_t count);

/* To exactly `shape`, adding leading axes as needed. */
Prim *build_broadcast(Graph *graph, Prim *x, const Shape *shape);

/* Adds before[i] and after[i] elements along each axis, or removes them where negative. `fill` has one
 * element. */
Prim *build_pad(Graph *graph, Prim *x, const int64_t *before, const int64_t *after, Prim *fill);

Prim *build_window(Graph *graph, Prim *x, const Window *window);
Prim *build_concat(Graph *graph, Prim *const *parts, int count, int axis);

/* result[..., i, ...] = x[..., indices[..., i, ...], ...]. `indices` is I32 or I64, and has the result's
 * shape, which is x's but along `axis`; broadcast either to get there. If `checked`, a negative index counts
 * from the end and one out of range fails the run; if not, the caller vouches that all are within [0,
 * extent). */
Prim *build_gather(Graph *graph, Prim *x, Prim *indices, int axis, bool checked);

/* `op` is OP_ADD, OP_MUL, OP_MAX or OP_MIN. Reduced axes stay, with extent 1. */
Prim *build_reduce(Graph *graph, ScalarOp op, Prim *x, uint32_t axes);

/* Sums of products. The operands agree in dtype, batch and depth. */
Prim *build_contract(Graph *graph, Prim *a, Prim *b, Contraction axes);

/* Inclusive running sums along an axis. */
Prim *build_scan(Graph *graph, Prim *x, int axis);

/* `prim` again in `graph`, over other inputs of the same shapes. A view takes its new operand's dtype. */
Prim *build_like(Graph *graph, const Prim *prim, Prim *const *inputs);

/* The shape that two broadcast to; fails if they do not. */
Shape broadcast_shapes(Arena *arena, const Shape *a, const Shape *b);

/* The product of `count` extents from axis `first` on. */
int64_t shape_span(const Shape *shape, int first, int count);

/* What a reduction over nothing gives. */
Prim *build_identity(Graph *graph, ScalarOp op, DType dtype);

static inline bool prim_is_view(const Prim *prim) {
    return prim->kind >= PRIM_RESHAPE && prim->kind <= PRIM_WINDOW;
}

#endif
