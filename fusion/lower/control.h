/* What lowering and the host program share about subgraphs and sequences. */
#ifndef FUSION_LOWER_CONTROL_H
#define FUSION_LOWER_CONTROL_H

#include "fusion/lower/operator.h"

/* The variants of the rows that have subgraphs. */
typedef enum Control { CONTROL_IF = 1, CONTROL_LOOP, CONTROL_SCAN, CONTROL_MAP } Control;

/* A sequence, or an empty optional, exists only while lowering. It is a Prim outside the graph, whose inputs
 * are its elements. An optional that is not empty is its element. */
enum { SEQUENCE_ID = -1, EMPTY_OPTIONAL_ID = -2 };

static inline bool is_tensor_value(const Prim *value) {
    return value->id >= 0;
}

Prim *sequence_of(Node *node, Prim *const *elements, int count);

/* The elements along a new axis. */
Prim *compose_stack(Node *node, Prim *const *elements, int count, int axis);

/* Lowers a graph of the node's, with these values for its own inputs, and gives its outputs. */
Prim **lower_subgraph(Node *node, const Attr *attr, Prim *const *arguments);

/* How many nodes of subgraphs have been lowered for the outermost node. */
int lowered_inner_nodes(const Node *node);

/* Where the parts of a Loop or a Scan are among its node's operands and its body's inputs and outputs. */
typedef struct LoopForm {
    const Attr *body;
    int lead;    /* The operands and inputs before the carried values: 2 for a Loop, 0 for a Scan. */
    int carried; /* The outputs for these come after a Loop's condition. */
    int scanned; /* The operands and inputs after them. */
    int stacked; /* The outputs after them. */
} LoopForm;

/* For a node that has passed lower_check(). */
LoopForm loop_form(const ModelNode *node);

/* An entry of a Scan's list of axes or directions; 0 if there is none. */
int64_t scan_setting(const ModelNode *node, const char *name, int index);

/* The dtype and shape of a stacked output after no iteration, as far as the body declares them. */
Tensor empty_stack(const LoopForm *form, int index);

#endif
