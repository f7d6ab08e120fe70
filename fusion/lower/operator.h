/* What an operator is: one row of a table, and one function over the builders. */
#ifndef FUSION_LOWER_OPERATOR_H
#define FUSION_LOWER_OPERATOR_H

#include <limits.h>

#include "fusion/ir/graph.h"
#include "fusion/lower/shape_values.h"
#include "graph_json/model.h"

enum { FIRST_OPSET = 7, LAST_OPSET = 29, MANY = INT_MAX };

/* Sets of dtypes. */
enum {
    FLOATS = 1 << F32 | 1 << F16 | 1 << BF16,
    EIGHT_BITS = 1 << I8 | 1 << U8,
    INTEGERS = 1 << I64 | 1 << I32 | 1 << I16 | 1 << U16 | 1 << U32 | 1 << U64 | EIGHT_BITS,
    NUMBERS = FLOATS | INTEGERS,
    BOOLS = 1 << BOOL,
    ANY_DTYPE = (1 << DTYPE_COUNT) - 1,
};

/* For sets of operands. */
#define OPERAND(index) (1U << (index))

typedef struct Operator Operator;

/* The true length of a result whose length is data. The result itself is padded along `axis` to an upper
 * bound. The host reads the count and drops the padding, so that may hold anything. */
typedef struct Count {
    Prim *length; /* A scalar of I32 or I64, from 0 to the bound; NULL if the result is not padded. */
    int axis;
} Count;

/* The node being lowered. Its operands and attributes have been checked against its row. */
typedef struct Node {
    Graph *graph;
    struct Lowering *lowering;
    ShapeValues *shape_values;
    Arena *scratch; /* Released after the node. */
    const Operator *row;
    const Model *model;
    const ModelNode *source;
    int opset;
    int input_count, output_count;
    Prim **inputs;  /* NULL where skipped, and up to the row's `most`, if that is not MANY. */
    Prim **outputs; /* For results after the first; with room for the row's `results`, if that is not MANY. */
    Count *counts;  /* For each result, of a row that `is_counted`. */
} Node;

struct Operator {
    const char *name;
    Prim *(*lower)(Node *node); /* Returns the first result. */
    int least, most;            /* Operands. */
    unsigned dtypes;            /* Of the first operand. */

    /* Those accepted, as `name:kind` with spaces between, and `!` after the name of one that is required.
     * A kind is int, ints, real, reals, flag, text, texts, tensor, graph, dtype, or the values allowed with
     * `|` between. */
    const char *attributes;

    int variant;      /* For a function that serves several rows. */
    int results;      /* The most it has; 0 stands for 1. */
    unsigned read;    /* Operands whose values are read while lowering, as they decide shapes. */
    unsigned unread;  /* Operands of which only the shape and dtype matter. */
    bool in_f32;      /* Other operands than `read` are cast to F32, and the first result back. */
    bool is_counted;  /* The length of some result is data: it sets Node.counts. */
    bool since_first; /* It meant something else before FIRST_OPSET, with nothing in the node to show it. */

    /* Why a node cannot be lowered, beyond what the rest of the row says; else NULL. May itself be NULL. */
    const char *(*objection)(const Model *model, const ModelNode *node);

    /* Operands may be sequences or optionals, so `dtypes` is not checked; and the result may be one. */
    bool takes_sequences, gives_sequence;

    /* For a row with subgraphs: why those of a node with valid attributes do not suit it; else NULL. */
    const char *(*graph_flaw)(const ModelNode *node);
};

typedef struct OperatorGroup {
    const char *title;
    const Operator *rows;
    int count;
} OperatorGroup;

extern const OperatorGroup elementwise_operators, activation_operators, shape_operators, indexing_operators,
    resize_operators, reduction_operators, ranking_operators, normalization_operators, product_operators,
    window_operators, quantization_operators, quantized_product_operators, quantized_block_operators;
extern const OperatorGroup selection_operators, recurrent_operators;
extern const OperatorGroup attention_operators, contrib_attention_operators, transformer_operators;

/* The last of these is no part of the format: the host program adds its operators. */
extern const OperatorGroup control_operators, sequence_operators, host_operators;

extern const OperatorGroup scatter_operators, sampling_operators, signal_operators, random_operators,
    loss_operators, linear_attention_operators, contrib_operators, classical_operators;

/* One entry of Operator.attributes. */
typedef struct AttributeRule {
    const char *name, *kind;
    bool required;
} AttributeRule;

int operator_attribute_rules(Arena *arena, const Operator *row, AttributeRule **rules);

/* Whether a set of the model's values holds one of the node's outputs. */
bool any_output_in(const ModelNode *node, const bool *values);

/* ---- Reading a node. Each fails with a message for the user. */

typedef struct Integers {
    int count;
    const int64_t *items; /* NULL if the node does not give them. */
} Integers;

typedef struct Reals {
    int count;
    const double *items; /* NULL if the node does not give them. */
} Reals;

typedef struct ExtentList {
    int count;
    const Extent *items; /* NULL if the node does not give them. */
} ExtentList;

const Attr *attr_find(const ModelNode *node, const char *name);
int64_t attr_integer(const Node *node, const char *name, int64_t fallback);
double attr_real(const Node *node, const char *name, double fallback); /* Rounded to float, as ONNX's are. */
const char *attr_text(const Node *node, const char *name, const char *fallback);
bool attr_is(const Node *node, const char *name, const char *text);
DType attr_dtype(const Node *node, const char *name, DType fallback);
Integers attr_integers(const Node *node, const char *name);
Prim *attr_vector(const Node *node, const char *name, DType dtype); /* A list that the node has. */

/* The values of an operand in the row's `read`. Older opsets spell some as an attribute, called `name`.
 * Only operand_extents() keeps values symbolic; the others pin the extents that they depend on. */
ExtentList operand_extents(const Node *node, int index, const char *name);
Integers operand_integers(const Node *node, int index, const char *name);
int64_t operand_integer(const Node *node, int index, const char *name);
Reals operand_reals(const Node *node, int index, const char *name);

/* An operand of one element, as a scalar; or the attribute `name`, in the first operand's dtype; or NULL. */
Prim *operand_scalar(const Node *node, int index, const char *name);

/* The elements of a prim that depends only on shapes, as evaluate() gives them, in the node's scratch. It
 * pins the extents that they depend on. */
Tensor known_value(const Node *node, const Prim *prim);

/* Negative axes count from the end. A list names none twice. */
int checked_axis(int64_t axis, int rank);
int attr_axis(const Node *node, int64_t fallback); /* "axis", of the first operand. */
uint32_t checked_axes(Integers axes, int rank);

void expect_count(const char *name, int count, int expected);
void expect_rank(const Node *node, int index, int least, int most);
void expect_shape(const Node *node, int index, const Extents *shape);

/* How messages name an operand: `"w" of shape [8, 3]`. */
const char *operand_label(const Node *node, int index);

/* Room for a table with an entry for each position along an axis. */
void *axis_table(const Node *node, int64_t count, size_t size);

#endif
