/* The first half of cutting: one list of nodes for a model and the subgraphs that the host runs, in which
 * each node has a role, and a level that counts the host's steps before it. */
#ifndef FUSION_CUT_FLATTEN_H
#define FUSION_CUT_FLATTEN_H

#include "fusion/cut/program.h"

/* What a value's elements depend on. */
typedef enum Dependence {
    ON_SHAPES, /* Constants, shapes, and values that the host has read. */
    ON_GIVEN,  /* Small inputs and a loop's counter too, through light arithmetic. */
    ON_DATA,
} Dependence;

typedef struct FlatValue {
    const char *name;
    const Tensor *constant;
    struct FlatNode *producer; /* Or NULL. */
    const Block *block;
    Dependence dependence;
    bool is_sequence, is_moved;
    int level;    /* The first at which a segment can use it. */
    int ready;    /* The first that starts with its shape known, and its elements there to be read. */
    int known;    /* The first at whose start the host can evaluate it. */
    int count;    /* Stands for the latest count that it descends from; or 0. */
    int readable; /* Its twin that depends only ON_SHAPES; or 0. */
} FlatValue;

/* In the order in which they run within a level. */
typedef enum NodeRole {
    NODE_EVALUATED,
    NODE_PLACED, /* In one segment. */
    NODE_HOSTED,
    NODE_COPIED, /* Into each segment that needs it. */
} NodeRole;

typedef struct FlatNode {
    ModelNode node; /* Its values are places in Flat.values, which are also the variables. */
    const Operator *row;
    const Block *block;
    NodeRole role;
    int id, level, origin;
    Step step;             /* NODE_HOSTED */
    struct FlatNode *link; /* Towards the leader of the nodes that must share its segment; or NULL. */
    bool is_apart;         /* Of a leader. */
} FlatNode;

typedef struct Flat {
    Arena *arena;
    const Table *hosted;
    ARRAY(FlatValue *) values;
    ARRAY(FlatNode *) nodes; /* Producers first. */
    bool needs_host;         /* Without it, the model is one plan. */

    /* Those of the node being added. */
    const Block *block;
    const ModelNode *source;
    const char *within; /* The nodes and attributes around it; or NULL. */
    int origin;
} Flat;

/* Fills `flat`, of which `arena` and `hosted` are set, and the inputs and outputs of `main`. */
void flatten(Flat *flat, Block *main, const Model *model, const int *outputs, int output_count);

FlatNode *leader_of(FlatNode *node);

/* Whether only the shape of an operand matters. */
static inline bool uses_only_shape(const FlatNode *node, int operand) {
    return node->row && node->row->unread >> (operand < 31 ? operand : 31) & 1;
}

#endif
