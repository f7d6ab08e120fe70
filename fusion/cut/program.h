/* A host program: the steps that run a model which cannot be one plan. Its segments are models of their own,
 * and variables carry tensors between them. */
#ifndef FUSION_CUT_PROGRAM_H
#define FUSION_CUT_PROGRAM_H

#include "fusion/lower/control.h"

typedef ARRAY(int) VariableList;

typedef struct Variable {
    const char *name;
    bool is_moved; /* A block gives it away, memory and all. */
    bool is_read;  /* The host will want its elements. */
} Variable;

/* What a segment's input or output has of a variable. */
typedef enum Passing {
    PASS_ELEMENTS,
    PASS_SHAPE, /* An input has no memory. An output is empty, and has the shape after its first axis. */
    /* A value that decides a shape is two inputs, as the operator clfuse.Read takes them. */
    PASS_PATTERN,
    PASS_SYMBOLS,
} Passing;

typedef struct Port {
    int variable;
    Passing passing;
} Port;

typedef struct Segment {
    int index;
    Model model;
    Declared *declared;          /* Of its inputs. Fill them in before planning. */
    ARRAY(Port) inputs, outputs; /* In the model's order. */
    ARRAY(int) origins; /* For each node: its place in the whole model, or that of the node around it. */

} Segment;

typedef enum StepKind {
    STEP_CALL,     /* Runs a segment on the device. */
    STEP_EVALUATE, /* Works out a segment on the host: a few numbers, from shapes and small inputs. */
    STEP_TRIM,     /* Its operands are a padded tensor and a count, which it reads. */
    STEP_JOIN,     /* Concatenates by copying, so that one plan serves whichever parts are empty. */
    STEP_BRANCH,   /* Its operand is a condition. */
    STEP_LOOP,     /* Its operands are a trip count and a condition, or NO_VALUE, and the initial values. */
} StepKind;

/* Each output that is moved out of a block is a variable that the block itself makes, and is there once. */
typedef struct Block {
    ARRAY(struct Step) steps;
    VariableList inputs; /* A loop's are the iteration's number and the carried values. */
    VariableList
        outputs; /* A loop's are the condition or NO_VALUE, the carried values, and those to stack. */
} Block;

typedef struct Step {
    StepKind kind;
    const ModelNode *node; /* The one that it stands for, unless it has a segment. */
    Segment *segment;
    VariableList operands, results; /* A result may be NO_VALUE. */
    Block *blocks;                  /* A branch's two, the true one first; or a loop's one. */
    const Tensor *
        *fills; /* For each part of a join: its one value, if its operand gives only a shape; else NULL. */
} Step;

typedef struct HostProgram {
    Block main; /* It has an input for each of the model's. */
    ARRAY(Variable) variables;
    ARRAY(Segment *) segments; /* In the order of the steps. */
} HostProgram;

#endif
