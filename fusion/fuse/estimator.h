/* What the rules ask of the scheduler, which is a later layer. No question changes a group or a schedule. */
#ifndef FUSION_FUSE_ESTIMATOR_H
#define FUSION_FUSE_ESTIMATOR_H

#include "fusion/fuse/group.h"
#include "fusion/options/decisions.h"

/* A load or store of a group. Its index is in terms of the variables of fusion/ir/expr.h. */
typedef struct Access {
    Buffer *buffer;
    const Index *index;
    bool writes;
    bool is_texel;   /* It moves four aligned elements. */
    Extent elements; /* That it moves in a run, not counting what a template reads over and over. */
    const Index *const *coords; /* Along each axis of the buffer; or NULL if only the index is known. */
} Access;

typedef ARRAY(Access) AccessList;

/* What a group touches when it is cut into this many rows. */
typedef struct Footprint {
    Extent rows;
    AccessList accesses;
    Axes row_axes; /* Of the group's space. Empty if the rows are not positions in it. */
} Footprint;

/* What the rules may do with a template variant. */
typedef struct VariantTraits {
    TemplateKind kind;
    int patch;           /* Winograd's: the side of the outputs that one transform gives. Otherwise 0. */
    bool takes_siblings; /* It can compute further columns, each with its own epilogue. */
    bool works_by_rows;  /* It can be given any block of rows, and so be part of a chain. */
    bool shares_launch;  /* It is a template, and not a call to a library. */
    bool uses_matrix_unit;
} VariantTraits;

typedef struct Estimator Estimator;
struct Estimator {
    /* Whether some variant has room for this attention's heads, and would gain by it. */
    bool (*attention_fits)(const Estimator *self, Prim *second, const Attention *attention);

    /* Of the variant that was chosen for the group. */
    const VariantTraits *(*traits)(const Estimator *self, const FusionGroup *group);

    /* With `rows` rows, or with 0 as many as it has alone. NULL if it cannot be cut so. */
    const Footprint *(*footprint)(const Estimator *self, const FusionGroup *group, Extent rows);

    /* For groups that all have a footprint with the rows of their regions. Its list of buffers lives in
     * `arena`. It uses Fusion.scratch. */
    ChainEstimate (*chain)(const Estimator *self, Arena *arena, GroupList groups, const ChainShape *shape);
};

/* What a decision about this group is keyed by. */
static inline DecisionSubject group_subject(const FusionGroup *group, const VariantTraits *traits) {
    return (DecisionSubject){traits->kind,        group->anchor,           &group->space,
                             traits->patch,       group->siblings.count,   group->reads.count,
                             group->stores.count, traits->uses_matrix_unit};
}

#endif
