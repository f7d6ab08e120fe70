/* Lowers a model's operators to primitives. */
#ifndef FUSION_LOWER_LOWER_H
#define FUSION_LOWER_LOWER_H

#include "fusion/lower/operator.h"

typedef struct LowerRequest {
    const Model *model;
    /* One for each of model->inputs. Those that the outputs do not need are ignored. `data` is read only
     * where an input's value decides a shape; if it is then NULL, lowering fails and says so. */
    const Tensor *inputs;
    const int *outputs; /* Values. Nodes that they do not need are neither lowered nor judged. */
    int output_count;

    /* The inputs' free axes; or NULL if all extents are as in `inputs`. Call lower_model() from within
     * symbols_settle(), which starts it again whenever an extent is replaced. */
    Symbols *symbols;
    /* If lowering fails because a node with subgraphs cannot be part of one plan, the node is added to this
     * set, for the host program to run. May be NULL. */
    Table *hosted;
} LowerRequest;

/* Copies of a node share its attributes, so their address stands for it in such a set. */
static inline bool node_is_hosted(const Table *hosted, const ModelNode *node) {
    return table_get(hosted, &node->attrs.items, sizeof(Attr *));
}

typedef struct Lowered {
    Graph *graph;
    Prim **values;      /* For each of model->values; NULL if not needed. */
    bool *shapes_graph; /* For each of model->inputs: the graph holds only for this input's present value. */
    Count *counts;      /* For each of model->values. Only an output may have one. */
} Lowered;

/* Fails with a message that names the file, the node and the cause. */
Lowered lower_model(Arena *arena, const LowerRequest *request);

/* For each of model->values, whether these outputs depend on it. */
bool *lower_needed(Arena *arena, const Model *model, const int *outputs, int output_count);

/* Refuses, all at once, whatever the outputs need that is unsupported whatever the shapes: operators,
 * attributes, dtypes and the opset. lower_model() does this too. */
void lower_check(Arena *arena, const Model *model, const int *outputs, int output_count);

/* One cause is told once, so that a model with hundreds of layers still has a message that can be read. */
typedef struct Problem {
    const char *where, *cause; /* `where` names the first node that has it, or is NULL. */
    int repeats;               /* How many more have it. */
} Problem;
typedef ARRAY(Problem *) Problems;

/* What lower_check() would refuse. */
Problems lower_problems(Arena *arena, const Model *model, const int *outputs, int output_count);

#endif
