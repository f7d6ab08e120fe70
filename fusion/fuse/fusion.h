/* The state of fusion: what has become of each prim, and the groups, chains and packs so far. */
#ifndef FUSION_FUSE_FUSION_H
#define FUSION_FUSE_FUSION_H

#include "fusion/analysis/analysis.h"
#include "fusion/fuse/group.h"
#include "fusion/ir/expr.h"

typedef enum NodeState {
    NODE_INLINED,      /* Each reader computes it in its loads. */
    NODE_FOLDED,       /* The host computes it, and kernels see a literal or a weight. */
    NODE_FUSED,        /* One group computes it, once per position, and stores it if others read it. */
    NODE_MATERIALISED, /* It is in memory with no group of its own: an input, or a concatenation. */
    NODE_IN_ATTENTION, /* It lies between the two contractions of an attention, and is never stored. */
} NodeState;

typedef struct NodeInfo {
    NodeState state;
    FusionGroup *group;  /* NODE_FUSED: the group that computes it. Otherwise NULL. */
    FusionGroup *latest; /* The last group that it is fused in or needs. */
    RuleSet rules;       /* The rule that took it, unless that only joined prims of one node. */
} NodeInfo;

/* A NODE_FUSED prim's place in its group. */
typedef struct MemberInfo {
    Prim *via;            /* The operand whose coordinates it follows; NULL for an anchor. */
    Prim *base;           /* Itself, or the member that it is a view of or that it dequantises. */
    const Coords *coords; /* In terms of the group's axes. */
    bool per_element;     /* It varies along the group's reduced axes. */
    int permutes;         /* The transposes between the anchor and this member. */
    int outside_uses;     /* The uses of a base and of its views by prims outside the group. */
} MemberInfo;

/* The cost of a NODE_INLINED prim, together with all the inlined prims under it. */
typedef struct InlineCost {
    int size;              /* The nodes in its expression. */
    int reads;             /* The stored prims that it loads. */
    int permutes;          /* The most on any path. */
    int work;              /* Per element, in additions. */
    int64_t read_elements; /* In the stored prims that it loads. */
    int concats;           /* The most on any path: a load through each is a choice among loads. */
    bool
        is_strided; /* It reads an input of the graph across that input's rows, or bytes that fill no word. */
} InlineCost;

/* Where a prim that groups load is stored. */
typedef struct StorageInfo {
    Place *place;      /* Where they load it from; NULL until one asks. */
    bool is_written;   /* Something stores it there already. */
    GroupList writers; /* NODE_MATERIALISED: the groups that store its parts. */
    int nesting;       /* The depth of the materialised concatenations within it. */
} StorageInfo;

/* What the attention rule found out about a prim. */
typedef struct AttentionInfo {
    const Attention *attention; /* It is the second contraction of this attention. */
    const char *why_not;        /* It contracts a softmax, but is no attention for this reason. */
    bool is_mask;               /* Its readers lay their lanes along its second last axis. */
} AttentionInfo;

typedef struct Fault {
    const Prim *gather; /* Whose index was out of range; or NULL for an i64 too large for the device. */
} Fault;

typedef ARRAY(Fault) FaultList;

/* All buffers. Any pass may ask for one; only those that a kernel uses get memory. */
typedef struct BufferPool {
    int count;
    BufferList outputs;    /* For each output of the graph. */
    Buffer **first_output; /* By prim id: the first output that is this prim; or NULL. */
    Table weights;         /* By prim id and precision. */
    Table bfloat16;        /* By prim id: the answers of is_kept_as_bfloat16(). */
    const Expr **literals; /* By prim id, for folded scalars. */
    Buffer *fault_buffer;  /* NULL until there is a fault to report. */
    FaultList faults;      /* One for each of its elements. */
} BufferPool;

typedef struct Fusion {
    const PlanContext *context;
    const Analysis *analysis;
    const struct Estimator *estimator; /* See fusion/fuse/estimator.h. */
    Arena *scratch;                    /* Emptied after each merge is tried. */

    /* By prim id. */
    NodeInfo *nodes;
    MemberInfo *members;
    InlineCost *inline_costs;
    StorageInfo *storage;
    AttentionInfo *attention;

    BufferPool *buffers;
    GroupList groups;
    ARRAY(Chain *) chains;
    ARRAY(Pack *) packs; /* In the order to launch them. */
} Fusion;

/* Budgets that keep expressions, compile times and this library's stack small. */
enum { MAX_INLINE_SIZE = 96, MAX_GROUP_SIZE = 320, MAX_PERMUTES = 6, MAX_REDUCTIONS = 6 };

static inline NodeInfo *node_of(const Fusion *fusion, const Prim *prim) {
    return &fusion->nodes[prim->id];
}

static inline MemberInfo *member_of(const Fusion *fusion, const Prim *prim) {
    return &fusion->members[prim->id];
}

static inline StorageInfo *storage_of(const Fusion *fusion, const Prim *prim) {
    return &fusion->storage[prim->id];
}

static inline const UseInfo *uses_of(const Fusion *fusion, const Prim *prim) {
    return &fusion->analysis->uses[prim->id];
}

static inline bool is_kept_in_memory(const Fusion *fusion, const Buffer *buffer) {
    return buffer->prim && uses_of(fusion, buffer->prim)->is_stored;
}

/* Whether it is a constant that can be packed as it is. */
static inline bool is_whole_weight(const Fusion *fusion, const Prim *prim) {
    return is_dense_constant(&fusion->analysis->constants[prim->id]);
}

/* Weights' initialisers are added to it. They get no entry in the arrays above. */
static inline Graph *fused_graph(const Fusion *fusion) {
    return fusion->analysis->rewritten->graph;
}

#endif
