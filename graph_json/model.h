/* The graph as the user wrote it. A loaded model is immutable, and lives as long as its arena. */
#ifndef GRAPH_JSON_MODEL_H
#define GRAPH_JSON_MODEL_H

#include "base/array.h"
#include "base/file_set.h"
#include "base/hash.h"
#include "base/table.h"
#include "graph_json/tensor.h"

enum { FORMAT_VERSION = 2, DEFAULT_OPSET = 24, UNKNOWN_DIM = -1, NO_VALUE = -1 };

enum { MAX_NODES = 1000000, MAX_OPSET = 10000, MAX_GRAPH_DEPTH = 20 };

/* What is declared of an input or output. */
typedef struct Declared {
    /* An input always has a dtype. One of any rank has no shape, and `shape` is then [UNKNOWN_DIM]. */
    bool has_dtype, has_shape;
    DType dtype;
    Shape shape;                          /* UNKNOWN_DIM where an extent is bound at run time, */
    const char *dim_names[MAX_USER_RANK]; /* under this name, or NULL. */
    /* As in ONNX: dimensions of one name may differ, and an output may have another shape than this. */
    bool is_loose;
} Declared;

typedef enum ValueKind { VALUE_INPUT, VALUE_CONSTANT, VALUE_COMPUTED } ValueKind;

/* A named tensor. Everything else refers to one by its place in Model.values. */
typedef struct Value {
    const char *name;
    ValueKind kind;
    const Tensor *constant;   /* VALUE_CONSTANT */
    int producer;             /* VALUE_COMPUTED: its place in Model.nodes */
    const Declared *declared; /* Inputs and declared outputs; else NULL. */
    const char *unsupported;  /* Why it cannot be used, such as a dtype that the format lacks; else NULL. */
    /* For a constant that the caller may override, the input that it then becomes; else NULL. */
    const Declared *overridable;
} Value;

/* JSON cannot tell 1 from 1.0 or know an empty list's type, so numbers are offered both ways. */
typedef enum AttrKind { ATTR_NUMBERS, ATTR_STRINGS, ATTR_TENSOR, ATTR_UNSUPPORTED, ATTR_GRAPH } AttrKind;

typedef struct Attr {
    const char *name;
    AttrKind kind;
    bool is_list;
    int count;
    const double *reals;     /* ATTR_NUMBERS */
    const int64_t *integers; /* ATTR_NUMBERS, if every one is whole; else NULL. */
    const char *const *strings;
    const Tensor *tensor;
    const char *unsupported; /* ATTR_UNSUPPORTED: what it is, such as "a sparse tensor". */
    const struct Model *graph;
    int first_captured; /* ATTR_GRAPH: the node's operand that is the graph's first captured input. */
} Attr;

typedef struct ModelNode {
    const char *op;             /* Outside ONNX's default domain: "domain.Op". */
    const char *name;           /* NULL if it has none. */
    int position;               /* Its place in the file, from 0. */
    ARRAY(int) inputs, outputs; /* Values; NO_VALUE for a skipped one. */
    ARRAY(Attr) attrs;
    int captured; /* The last so many inputs are not written in the file: its subgraphs use them by name. */
} ModelNode;

typedef struct Metadata {
    const char *key, *value; /* A value that is no string is kept as JSON text. */
    bool is_json;
} Metadata;

/* The first three are fusion levels. */
typedef enum HintKind { HINT_NONE, HINT_AUTO, HINT_MAX, HINT_F32, HINT_STORE } HintKind;

/* See graph_json/hints.h. */
typedef struct Hint {
    HintKind kind;
    const char *name; /* Of a node; for HINT_STORE, of a tensor. A last * stands for any ending. */
} Hint;

typedef ARRAY(Hint) Hints;

typedef struct Model {
    const char *path; /* As the user gave it, for messages. */
    const char *name; /* The graph's own, or the file's stem. */
    int opset;
    const char *weights_name; /* A JSON graph's file of weights, or NULL. */
    ARRAY(Value) values;
    ARRAY(ModelNode) nodes;     /* Producers before consumers, and otherwise in the file's order. */
    ARRAY(int) inputs, outputs; /* Values. */
    ARRAY(Metadata) metadata;
    Hints hints;
    Table by_name;
    bool follows_count; /* It is a segment of a host program, and the length of some input is data. */
    int captured;       /* In a subgraph, the last so many inputs are values of the graphs around it. */
} Model;

/* How many inputs are written in the file. */
static inline int node_own_inputs(const ModelNode *node) {
    return node->inputs.count - node->captured;
}

static inline int model_own_inputs(const Model *model) {
    return model->inputs.count - model->captured;
}

/* Gives the bytes of a file that a model is made of, for as long as `arena` lives, or fails. */
typedef struct FileSource {
    Bytes (*read)(void *user, Arena *arena, const char *path);
    void *user;
} FileSource;

/* Writes the model as JSON at `path`, and its larger constants in a safetensors file beside it. It replaces
 * only a JSON file, and only the weights that that one names. */
void model_save(Arena *scratch, const Model *model, const char *path);

/* The same, as part of a larger set. `weights` is NULL if there is no such file. */
typedef struct ModelFiles {
    FileWriter *graph, *weights;
} ModelFiles;
ModelFiles model_write(FileSet *files, const Model *model, const char *path);

/* The value with this name, or NO_VALUE. */
int model_find(const Model *model, const char *name);

/* The constant with this name, if the caller may override it; else NO_VALUE. */
int model_find_overridable(const Model *model, const char *name);

/* A copy for model_override(), which shares all else with the model. Its list of inputs has room for every
 * overridable constant, and so never moves. */
Model *model_copy(Arena *arena, const Model *model);

/* Makes an overridable constant of such a copy its last input. */
void model_override(Model *copy, int value);

/* How messages name a node: `node "conv1" (Conv)`, or `node 7 (Conv)`. */
const char *model_node_label(Arena *arena, const ModelNode *node);

/* Subgraphs and tensors in attributes count too. */
typedef struct ModelSize {
    int64_t nodes, weight_bytes;
} ModelSize;
ModelSize model_size(const Model *model);

/* Stands for the graph and its weights, whichever format they came in. Reads every weight. */
Hash model_hash(const Model *model);

#endif
