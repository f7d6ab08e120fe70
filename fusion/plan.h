/* A plan: the kernels that compute a graph for concrete shapes on a device, and why they are as they are.
 *
 * A stage is one instance of a template: a dominant operation with all that is fused into its loads and
 * stores. A chain is a list of stages that one owner runs over its panel of rows. A kernel is a list of
 * independent chains that share a launch. */
#ifndef FUSION_PLAN_H
#define FUSION_PLAN_H

#include "fusion/coords.h"
#include "fusion/device_facts.h"
#include "fusion/expr.h"
#include "fusion/rules/rules.h"

typedef enum FusionLevel { LEVEL_NONE, LEVEL_AUTO, LEVEL_MAX } FusionLevel;

/* A choice that measuring could improve on. */
typedef struct Decision {
    const char *key; /* Names the choice by what it is about, so that equal layers share it. */
    const char *const *alternatives; /* The names of those worth measuring, the cost model's own first. */
    int count, taken;
    const char *stale;   /* What tuning asked for, if no legal candidate has that name; or NULL. */
    struct Stage *stage; /* One that it bears on. */
} Decision;

typedef struct PlanOptions {
    DeviceFacts device;
    FusionLevel level;
    RuleSet disabled;
    bool exact;        /* Round as the graph says: no folding, no fused multiply-adds, built-in functions. */
    bool half_storage; /* Keep intermediates and weights as halves where that is safe. */
    bool flexible;     /* Other shapes will follow: prefer kernels that they can share. */
    bool library_gemm; /* CLBlast is at hand, so tuning may choose it. */
    bool always_library_gemm;
    const Table *tuning; /* From a Decision's key to the name of an alternative; or NULL. */
} PlanOptions;

typedef enum BufferKind {
    BUFFER_INPUT,
    BUFFER_OUTPUT,
    BUFFER_WEIGHT,
    BUFFER_TEMPORARY,
    BUFFER_PANEL,  /* A temporary that never leaves its chain: only the owner's rows exist, on chip. */
    BUFFER_FAULTS, /* An i32 for each of Plan.faults, which a kernel sets to report it. */
} BufferKind;

typedef struct Buffer {
    BufferKind kind;
    DType dtype;      /* As stored. */
    const Prim *prim; /* What it holds; NULL for BUFFER_FAULTS. */
    int64_t count;
    Axes inner; /* The layout: these axes come last, and within each set the order is the prim's. */
    int port;   /* An input's Value in the model; an output's place among those asked for. */
    int id;     /* Its place in Plan.buffers, if a kernel is given it. */
    int64_t panel_offset, panel_width; /* In floats: of the panel in its chain's pool, and of each row. */
    ARRAY(struct Stage *) users;
    int visited;
} Buffer;

/* Where a prim is stored: all of a buffer, or a box within it. */
typedef struct Place {
    Buffer *buffer;             /* Unless it lies */
    const struct Place *within; /* in another place, */
    int axis;
    int64_t offset; /* so far along this axis. */
} Place;

typedef struct Store {
    Prim *prim;
    const Place *place;
} Store;

/* Writes `value` to element `index`; or if `when` is set, only if that holds in some lane. */
typedef struct Effect {
    Buffer *buffer;
    const Index *index;
    const Expr *value, *when;
    int64_t count; /* Of the elements that a run writes so. */
} Effect;

typedef struct HookCase {
    const Expr *result; /* Or NULL. */
    ARRAY(Effect) effects;
    int64_t limit; /* It is the first case whose limit is above the selector. */
    /* If `rebases`, the selector becomes min(selector - first, last) within it. */
    bool rebases;
    int64_t first, last;
} HookCase;

/* What a hook does with its result. Unless it gives the value, the result is a bare load. */
typedef enum Yield { YIELDS_VALUE, YIELDS_ADDRESS, YIELDS_NOTHING /* It prefetches. */ } Yield;

/* A generated function that a template calls. */
typedef struct Hook {
    const char *name;
    const char *parameters; /* As declared in OpenCL C; a Slot's variable has the slot's name. */
    int lanes;
    const char *selector; /* The parameter that picks among several cases. */
    ARRAY(HookCase) cases;
    ARRAY(const Expr *) loads;
    Yield yield;
    bool repeats; /* It loads only what another hook does, and so adds no traffic. */
} Hook;

/* A load or store in one of a stage's hooks. */
typedef struct Use {
    Buffer *buffer;
    const Index *index;
    bool writes;
    bool is_texel;    /* It loads four aligned elements. */
    int64_t elements; /* That it moves in a run, not counting what a template reads over and over. */
} Use;

/* A macro that a template is instantiated with: text, or else a number. */
typedef struct Define {
    const char *name, *text;
    int64_t value;
    bool liftable; /* The template also works with a value that is known only at run time. */
} Define;

/* How a stage's work is cut into tiles: blocks of rows, each in parts. */
typedef struct Tiling {
    int64_t block, parts;
    int64_t scratch_floats; /* Of local memory. */
    int64_t private_floats; /* In the private arrays whose size depends on the shape. */
    double tile_seconds;    /* Estimated, on one compute unit. */
    int lanes, team;        /* Elements in a vector; workers that share a row. */
    int tile_rows, tile_vectors, slices;
    int64_t part_size, chunk_taps, chunk_depth;
    int algorithm;
    double seconds; /* Estimated, for all tiles. */
    int order;      /* Among the candidates, to break ties. */
} Tiling;

typedef enum Family {
    STAGE_MAP,
    STAGE_TRANSPOSE, /* A map through a tile of local memory. */
    STAGE_ROW,       /* Reductions with the lanes along what is reduced. */
    STAGE_WINDOW,    /* Reductions with the lanes across it: pooling, depthwise convolution. */
    STAGE_SCAN,
    STAGE_CONTRACT,
    STAGE_WINOGRAD,
    STAGE_ATTENTION,
    STAGE_LIBRARY, /* A matrix product by CLBlast: no source, and nothing fused. */
    STAGE_FAMILIES
} Family;

/* contract(softmax(score), values), where `score` is made of maps over `product`. */
typedef struct Attention {
    Prim *product, *score;
    ARRAY(Prim *) inside; /* All that is never stored, from the product to the weights. */
    bool nan_to_zero;     /* Weights that are not numbers, as in a row masked whole, count as 0. */
} Attention;

/* Row-major, in elements. */
typedef struct Matrix {
    Buffer *buffer;
    int64_t offset, stride;
} Matrix;

typedef struct Gemm {
    int64_t rows, columns, depth;
    Matrix left, right;
    Buffer *result;
} Gemm;

typedef struct Stage Stage;
struct Stage {
    int id; /* It reads only what stages of lower ids store. */
    Family family;
    Prim *anchor; /* The dominant operation; for a map, the first value that it makes. */

    /* What it loops over. The axes of `space` that are in no set here are reduced. */
    Shape space;
    Axes batch_axes, row_axes, column_axes;
    Axes inner_axes; /* Those that its stores keep innermost. */

    ARRAY(Prim *) members;   /* What it computes once per position, the anchor first. */
    ARRAY(Prim *) levels;    /* Its reductions, in order. */
    ARRAY(Prim *) reads;     /* Stored prims that it loads. */
    ARRAY(Prim *) inlined;   /* What it computes on the way to the members. */
    ARRAY(Stage *) siblings; /* Contractions of the same left operand, computed as further columns. */
    ARRAY(Store) stores;
    ARRAY(Stage *) after; /* The stages whose stores it reads. */
    const Attention *attention;
    const Gemm *gemm;
    int source_axis; /* For a map: the one along which its loads are densest; or -1. */
    Stage *host;     /* The stage that it is a sibling in; else itself. */
    Stage *seen_by;
    int size;
    int open_values; /* Members that others may yet need stored. */
    RuleSet rules;
    const char *why_apart;    /* Why it is not fused into what it reads. */
    const char *why_stored;   /* For a map: why its readers do not compute it themselves. */
    const char *why_unstaged; /* Why it did not join the chain */
    struct Chain *tried;      /* that it follows. */
    bool is_copy;             /* Its anchor is made elsewhere. */

    struct Chain *chain;
    int patch;                     /* Winograd's: the side of the outputs that one transform gives. */
    const struct Product *product; /* A contraction's, once worked out. */
    Tiling tiling;
    const char *template_name;
    ARRAY(Define) defines;
    ARRAY(Hook *) hooks;
    ARRAY(Use) uses;
    double flops;
};

typedef struct Chain {
    int id;
    ARRAY(Stage *) stages;
    ARRAY(Buffer *) buffers, panels;
    int64_t rows, block;
    int64_t parts; /* Tiles per block. With several stages it is 1: the owner loops over each one's parts. */
    int64_t panel_floats, scratch_floats;
    double seconds;
    struct Kernel *kernel;
} Chain;

typedef struct Argument {
    Buffer *buffer;
    bool written, as_image;
} Argument;

typedef struct Kernel {
    int id;
    ARRAY(Chain *) chains;
    ARRAY(Argument) arguments;
    int64_t global_size, local_size;
} Kernel;

/* How work-items relate to tiles. */
typedef enum Ownership {
    OWNED_BY_ITEM,  /* Each work-item has a tile to itself. */
    OWNED_BY_GROUP, /* A work-group cooperates on a tile. */
    OWNED_IN_TURN,  /* One work-item loops over all tiles. */
} Ownership;

/* A device family's parameters for all templates. */
typedef struct Schedule {
    Ownership ownership;
    int group_size;
    int workers;      /* Work-items that cooperate on a tile. */
    int lanes;        /* The widest vector. */
    int accumulators; /* Vectors that a register tile may hold. */
    int unroll_count; /* Steps of a register tile's loop that are spelled out together, if several. */
    bool overlaps;    /* A last vector may overlap the one before; else its width must divide the extent. */
    bool stages_operands;  /* Operands are worth copying to private memory first. */
    int64_t on_chip_bytes; /* For an owner's panels and scratch. */
    int64_t tiles_wanted;  /* So many keep the device busy. */
    int owners_at_once;    /* Tiles that a compute unit works on side by side. */
} Schedule;

typedef struct Fault {
    const Prim *gather; /* Whose index was out of range; or NULL for an i64 too large for the device. */
} Fault;

typedef struct Plan {
    PlanOptions options;
    Schedule schedule;
    ARRAY(Kernel *) kernels; /* In the order to launch them. */
    ARRAY(Buffer *) buffers;
    ARRAY(Buffer *) outputs;
    ARRAY(Fault) faults;
    ARRAY(Decision) decisions;
    Graph *graph;     /* After rewriting. */
    Prim **origins;   /* For each prim of `graph`, the lowered prim with the same value; or NULL. */
    int origin_count; /* Prims from this id on are only recipes for weights. */
} Plan;

/* Plans `outputs`, which are prims of `lowered`. */
const Plan *plan_graph(Arena *arena, const Graph *lowered, Prim *const *outputs, int output_count,
                       const PlanOptions *options);

/* The buffer that a place is in; and if `origin` is given, the place's coordinates in it. */
Buffer *place_buffer(const Place *place, int64_t *origin);

/* For each axis of the buffer's prim, the elements from one position to the next. */
void buffer_strides(const Buffer *buffer, int64_t *strides);

static inline int64_t buffer_bytes(const Buffer *buffer) {
    return buffer->count * (int64_t)dtype_size(buffer->dtype);
}

static inline int64_t chain_tiles(const Chain *chain) {
    return (chain->rows + chain->block - 1) / chain->block * chain->parts;
}

static inline int64_t kernel_tiles(const Kernel *kernel) {
    int64_t tiles = 0;
    EACH(Chain *, chain, kernel->chains)
        tiles += chain_tiles(*chain);
    return tiles;
}

const char *stage_family_name(Family family);

#endif
