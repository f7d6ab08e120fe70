/* Puts a model together for the readers. Names may be used before they are defined, and nodes come in any
 * order. */
#ifndef GRAPH_JSON_BUILDER_H
#define GRAPH_JSON_BUILDER_H

#include "graph_json/model.h"

typedef struct ModelBuilder {
    Arena *arena; /* The model's. Names are copied into it; tensors and attributes must live there already. */
    Arena *scratch; /* Gone once the model is loaded. */
    const FileSource *source;
    Model *model;
    ARRAY(const char *) origins; /* For each value, what defined it, if not a node. */
    struct ModelBuilder *root;   /* For a subgraph, the builder of the whole model; else NULL. */
    int depth;                   /* The graphs around it. */
    int inner_nodes, moved; /* In the root: the nodes of all subgraphs, and the weights moved from them. */
} ModelBuilder;

/* Starts a graph that is an attribute of the latest node. Fails past MAX_GRAPH_DEPTH. */
ModelBuilder builder_start_subgraph(ModelBuilder *outer);

/* Finishes it. The names that it does not define become its captured inputs. Its weights move to the root
 * as "NAME#N", so that one file can hold them all. */
Attr builder_finish_subgraph(ModelBuilder *builder, const char *attr_name);

/* Gives the latest node, after its own operands, those that its subgraphs capture. */
void builder_add_captured(ModelBuilder *builder);

/* Defines a value that no node computes. `origin` is how messages call it: "a constant". */
void builder_add_value(ModelBuilder *builder, Value value, const char *origin);

/* Lets the caller override a constant with an input like `declared`, which it completes: what is not declared
 * is as the constant has it, but for the shape if `any_rank`. False if there is no such constant, or if no
 * input can have its dtype. */
bool builder_allow_override(ModelBuilder *builder, const char *name, Declared *declared, bool any_rank);

/* Starts a node, which is valid until the next one starts. An empty name is none. */
ModelNode *builder_add_node(ModelBuilder *builder, const char *op, const char *name, int position);

/* For the latest node. "" skips an operand. */
void builder_add_operand(ModelBuilder *builder, const char *name);
void builder_add_result(ModelBuilder *builder, const char *name);

/* The dtype and shape are kept for a computed value only: others know their own. `declared` may be NULL. */
void builder_add_output(ModelBuilder *builder, const char *name, const Declared *declared,
                        const char *unsupported);

/* Checks that every name is defined and that there is no cycle, and sorts the nodes. */
void builder_finish(ModelBuilder *builder);

/* Sets an attribute to these numbers, which it keeps. If `integers` is NULL, it is worked out. */
void attr_set_numbers(Arena *arena, Attr *attr, double *reals, const int64_t *integers, int count);

/* Whether an attribute is a tool's own note, which has no effect on the operator: its name starts with "__".
 */
bool attr_is_annotation(const char *name);

/* Whether a string in an attribute stands for a number: "inf", "-inf", "nan", or an integer past 2^53. */
bool attr_spells_number(const char *string);

/* Whether a tensor belongs in a graph's text: it is small, and has no NaN, whose bits text would lose. */
bool suits_text(const Tensor *tensor);

#endif
