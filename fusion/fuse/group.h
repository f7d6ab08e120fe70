/* What fusion makes: groups of prims, chains of groups, and packs of chains. None of them says how it is
 * tiled; that is for fusion/schedule/. */
#ifndef FUSION_FUSE_GROUP_H
#define FUSION_FUSE_GROUP_H

#include "fusion/ir/buffer.h"
#include "fusion/ir/template_kind.h"
#include "fusion/options/rules.h"

typedef struct FusionGroup FusionGroup;
typedef struct Chain Chain;
typedef struct Pack Pack;

typedef ARRAY(FusionGroup *) GroupList;
typedef ARRAY(Buffer *) BufferList;

typedef struct Store {
    Prim *prim;
    const Place *place;
    const Prim *scatter; /* If set, `prim` is its updates, and goes to its indices within the place. */
} Store;

/* How the axes of a group's space are used. Any axis that is in none of the sets is reduced. */
typedef struct LoopAxes {
    Axes batch, rows, columns;
} LoopAxes;

/* contract(softmax(score), values), where `score` is made of maps over `product`. */
typedef struct Attention {
    Prim *product, *score;
    PrimList inside;  /* All that is never stored, from the product to the weights. */
    bool nan_to_zero; /* Weights that are not numbers, as in a row that is masked whole, count as 0. */

    /* The caches of keys and of values, if it reads them as their past and their update; or NULL. It then
     * need not wait for the update to be stored. */
    const Prim *forwarded[2];
} Attention;

/* A row-major matrix in a buffer. */
typedef struct Matrix {
    Buffer *buffer;
    int64_t offset, stride; /* In elements. */
} Matrix;

/* A matrix product whose operands and result are all in memory, so that a library can compute it. */
typedef struct Gemm {
    int64_t rows, columns, depth;
    Matrix left, right;
    Buffer *result;
} Gemm;

/* What `explain` says of a group. Planning never reads it. Each reason is NULL if there is none. */
typedef struct GroupNotes {
    RuleSet rules;                  /* Those that formed it. */
    const char *why_apart;          /* Why it is not fused into what it reads. */
    const char *why_stored;         /* Why its readers do not compute its anchor themselves. */
    const char *why_no_sibling;     /* Why it did not join an earlier contraction of the same operand. */
    const char *why_not_recomputed; /* Why the matrix-vector products that read it do not compute it. */
    const char *why_unstaged;       /* Why it did not join `tried_chain`. */
    const Chain *tried_chain;       /* The latest chain that it reads from. */
} GroupNotes;

/* One dominant operation, with all that is fused into its loads and stores. */
struct FusionGroup {
    int id; /* It reads only what groups of lower ids store. */
    TemplateKind kind;
    Prim *anchor; /* The dominant operation; for a map, the first value that it makes. */
    bool is_copy; /* It only stores its anchor, which is made elsewhere. */

    Extents space; /* What it loops over. */
    LoopAxes axes;
    Axes inner_axes; /* Those that its stores keep innermost. */
    int source_axis; /* For a map: the axis along which its loads are densest; or -1. */

    PrimList members;    /* What it computes once per position, the anchor first. */
    PrimList reductions; /* The members that are reductions, in order. */
    PrimList inlined;    /* What it computes on the way to the members. */
    PrimList reads;      /* The stored prims that it loads. */
    ARRAY(Store) stores;
    int size; /* Of its expressions, in nodes. */

    const Attention *attention; /* For TEMPLATE_ATTENTION and TEMPLATE_MERGE. */
    const Gemm *gemm;           /* For a contraction with nothing fused into it; else NULL. */

    int key_pieces;   /* That an attention's keys are split into; or 0. */
    Buffer *partials; /* The pieces' results, by row, head and piece; or NULL. */

    Buffer *workspace; /* For a loop: where it keeps what does not fit on chip. Its variant sets the size. */

    GroupList overwritten; /* The groups that store the bases of its scatters. */
    GroupList producers;   /* Those, and the groups whose stores it reads. */
    GroupList siblings;    /* Contractions of the same left operand, which it computes as further columns. */
    FusionGroup *host;     /* The group that it is a sibling in; else itself. */
    Chain *chain;          /* NULL for a sibling, which is in its host's, and for a recomputed group. */

    FusionGroup
        *recomputed;    /* A small group that each of its owners first runs whole, into a panel; or NULL. */
    bool is_recomputed; /* It runs only so. */

    GroupNotes notes;
};

/* The positions that a tile from `first` to `last` needs along one axis: those from scale * first + low to
 * scale * last + high, as far as they exist. */
typedef struct Reach {
    int64_t scale, low, high;
} Reach;

/* What one group of a chain computes for a tile. */
typedef struct Region {
    Extent rows;     /* All its rows. */
    Extent sides[2]; /* With halos: the height and width of the images that those rows are the pixels of. */
    Reach reach[2];
} Region;

/* Which of a buffer's axes count the images, and run down and across them. Each is -1 if it has none. */
typedef struct PixelAxes {
    const Buffer *buffer;
    int image, sides[2];
} PixelAxes;

/* How a chain's groups are cut into tiles together. Each group's rows fall into `units` equal runs, which
 * depend only on the same run of the other groups: a row, an image or a sequence. A tile is a block of units.
 * With halos it is a box of the last group's pixels in one image, and the others compute what it needs. */
typedef struct ChainShape {
    Extent units;
    const Region *regions; /* For each group; or NULL if each has one row in a unit. */
    bool has_halos;
    ARRAY(PixelAxes) passed; /* With halos: for each buffer that passes between the groups. */
} ChainShape;

/* Whether a group computes just the tile, so that no other tile computes the same. */
static inline bool is_exact(const Region *region, const Region *last) {
    bool is_exact = true;
    for (int axis = 0; axis < 2; axis++) {
        Reach reach = region->reach[axis];
        is_exact &= extent_same(region->sides[axis], last->sides[axis]) &&
                    (extent_is(region->sides[axis], 1) || (reach.scale == 1 && !reach.low && !reach.high));
    }
    return is_exact;
}

/* What the scheduler expects of a chain. */
typedef struct ChainEstimate {
    double seconds; /* Infinite if it does not fit the device's on-chip memory. */
    int64_t tiles;  /* At the typical extents, as is the time. */
    bool has_barriers;
    int64_t panel_floats;
    int64_t array_floats;  /* In the private arrays of whichever of its groups has the most. */
    BufferList buffers;    /* Those in the device's memory that it uses. */
    int64_t missing_bytes; /* If it does not fit: by how much its smallest tile fails to. */
    bool stores_halo;      /* It cannot be run, as a result with a halo is needed outside it. */
} ChainEstimate;

/* Groups that one owner runs in turn over its panel of rows. */
struct Chain {
    int id;
    GroupList groups;
    ChainShape shape;
    ChainEstimate estimate;
    const Chain *shorter; /* As it was before its last group joined; or NULL. */
    Pack *pack;
    const char *why_unpacked; /* Why it shares no earlier launch; or NULL. */
};

/* Independent chains that share a launch. */
struct Pack {
    int id;
    ARRAY(Chain *) chains;
    BufferList buffers; /* Of all its chains, each once. */
};

void pack_add(Arena *arena, Pack *pack, Chain *chain);
bool pack_has_buffer(const Pack *pack, const Buffer *buffer);

static inline Axes reduced_axes(const FusionGroup *group) {
    return axes_run(0, group->space.rank) & ~(group->axes.batch | group->axes.rows | group->axes.columns);
}

/* The one group that these recompute; or NULL. */
static inline FusionGroup *recomputed_by(GroupList groups) {
    EACH(FusionGroup *, group, groups)
        if ((*group)->recomputed)
            return (*group)->recomputed;
    return NULL;
}

/* The group itself for 0, and its siblings from 1 on. */
static inline const FusionGroup *nth_sibling(const FusionGroup *group, int n) {
    return n ? group->siblings.items[n - 1] : group;
}

#endif
