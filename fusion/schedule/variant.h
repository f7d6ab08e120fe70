/* What a template variant is. To add one, write a file in fusion/schedule/variants/, its template in
 * cl_templates/kernels/, and a row in fusion/schedule/variant_table.c.
 *
 * A template works on one tile: a block of rows, and one part of their columns. */
#ifndef FUSION_SCHEDULE_VARIANT_H
#define FUSION_SCHEDULE_VARIANT_H

#include "fusion/ir/lanes.h"
#include "fusion/schedule/code.h"
#include "fusion/target/cost.h"

typedef struct Variant Variant;

/* A group as one variant loops over it. */
typedef struct LoopNest {
    const Fusion *fusion;
    const Target *target;
    const FusionGroup *group;
    const Variant *variant;
    LoopAxes axes;     /* At first the group's own. */
    Extent rows;       /* That tiles divide. At first the span of axes.rows. */
    const void *facts; /* Whatever Variant.analyse found. */

    /* If it is not 0, the template is called once for each line of this many rows, and its rows count from
     * the line's start. Its hooks then need no division to find a row's pixel. */
    Extent line;
    bool is_narrow_box; /* Its chain computes only part of each line, and so calls it for one at a time. */
} LoopNest;

/* What a chain imposes on its groups. */
typedef struct TileBudget {
    int64_t block;        /* Rows per owner; 0 leaves a group free to choose, and to spread its parts. */
    int64_t room_bytes;   /* On chip, for the group's own scratch. */
    bool starts_anywhere; /* A block's first row need not be a multiple of `block`. */
} TileBudget;

/* How a group's work is cut into tiles. The numbers are chosen for the typical extents, and must be right for
 * any. A variant leaves at 0 what it has no use for. */
typedef struct Tiling {
    int64_t block;     /* The most rows in a tile. */
    Extent parts;      /* Tiles in a block. */
    int64_t part_size; /* Vectors, or register tiles of columns, in a part. */
    int lanes;         /* Elements in a vector. */
    int team;          /* Workers that share a row. */
    int slices;        /* Sets of workers that split the depth. */

    int tile_rows, tile_vectors;     /* The register tile. */
    int64_t chunk_taps, chunk_depth; /* How much of what is summed over is on chip at once. */
    bool copies_left;                /* The left operand is copied to private memory before use. */

    int weight_axes; /* Of a window's two, those along which the kernel does Winograd's transform of the
                        weights. */

    bool half_products; /* Terms are multiplied and added as halves, a few at a time, before they join a sum.
                         */

    int64_t scratch_floats; /* Of local memory. */
    int64_t private_floats; /* In the private arrays whose size depends on the shape. */
} Tiling;

enum { MAX_CANDIDATES = 512 };

typedef struct Candidates {
    int count;
    Tiling tilings[MAX_CANDIDATES];
} Candidates;

/* The state of one call to Variant.instantiate. fusion/schedule/hooks.h has the functions over it. */
typedef struct CodeBuilder {
    Arena *arena;   /* Holds the code. */
    Arena *scratch; /* Lasts only for the call. */
    Algebra *algebra;
    const LoopNest *nest;
    const Tiling *tiling;
    GroupCode *code;
} CodeBuilder;

/* When LoopNest.line is set. Each case includes those before it. All but the first need a variant that takes
 * its rows from row_index(), and has no barrier. */
typedef enum LineUse {
    LINES_NEVER,
    LINES_IF_NARROW, /* Its box is narrower than the image, so it runs line by line anyway. */
    LINES_IF_SHORT,  /* A row has too little work to repay a division. */
    LINES_ALWAYS,
} LineUse;

/* Only `instantiate` makes anything that a plan keeps. The others are pure. */
struct Variant {
    const char *template_name;
    VariantTraits traits;

    /* A group takes the first variant of the table that supports it. If that one and later ones name an
     * algorithm, the estimates decide among them, and tuning may overrule the estimates. */
    const char *algorithm;
    RuleSet rules; /* Those that must be enabled. */

    LineUse lines;

    /* Whether it can compute nest->group on nest->target. */
    bool (*supports)(const LoopNest *nest);

    /* May be NULL. Sets the nest's axes, rows and facts, with `arena` for the facts. */
    void (*analyse)(LoopNest *nest, Arena *arena);

    /* May be NULL. Changes the nest's axes so that it has these rows, or returns false. */
    bool (*adopt_rows)(LoopNest *nest, Extent rows);

    /* Adds the tilings that fit the budget. */
    void (*candidates)(const LoopNest *nest, TileBudget budget, Candidates *candidates);

    /* The seconds that one owner takes for one tile. */
    double (*estimate)(const LoopNest *nest, const Tiling *tiling);

    /* May be NULL. The bytes that it moves whatever the tiling, which takes longer if the tiles do not fill a
     * GPU. */
    double (*streamed_bytes)(const LoopNest *nest);

    /* Makes the template's constants and hooks. */
    void (*instantiate)(CodeBuilder *builder);
};

static inline void add_candidate(Candidates *candidates, Tiling tiling) {
    if (candidates->count < MAX_CANDIDATES)
        candidates->tilings[candidates->count++] = tiling;
}

/* The floats that a group may keep in private arrays, beside its chain's panels. */
static inline int64_t private_room(const Target *target, TileBudget budget) {
    return MAX_PRIVATE_FLOATS - (target->on_chip_bytes - budget.room_bytes) / 4;
}

static inline int64_t typical_rows(const LoopNest *nest) {
    return typical_count(nest->rows);
}

/* The axis that a line of rows lies along; or -1. */
static inline int line_axis(const LoopNest *nest) {
    return last_axis(nest->axes.rows & long_axes(&nest->group->space));
}

static inline Extent nest_columns(const LoopNest *nest) {
    return axes_span(&nest->group->space, nest->axes.columns);
}

static inline const PlanOptions *nest_options(const LoopNest *nest) {
    return nest->fusion->context->options;
}

#endif
