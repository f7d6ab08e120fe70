/* The builders of the prims whose steps depend on each other: recurrences, sorting and greedy suppression. */
#ifndef FUSION_IR_LOOPS_H
#define FUSION_IR_LOOPS_H

#include "fusion/ir/graph.h"

/* ---- Recurrences */

enum { MAX_GATES = 4, MAX_STATES = 2, MAX_STEP_OPERANDS = 8 };

/* The numbers of a cell's inputs start at these. */
enum { FIRST_GATE = 0, FIRST_STATE = MAX_GATES, FIRST_STEP_OPERAND = FIRST_STATE + MAX_STATES };

/* What one step makes of one element of the states. It is a graph of maps over scalar floats and bools, whose
 * inputs are that element of each gate, of each state and of each of the step's operands.
 *
 * A gate is the product of the first state with a square matrix. The last `late_gates` multiply `factor`
 * instead, which may depend on the other gates. */
typedef struct RecurrentCell {
    Graph *graph;
    int gates, late_gates, states;
    Prim *next[MAX_STATES];
    Prim *factor; /* NULL if no gate is late. */
} RecurrentCell;

/* A PRIM_RECURRENCE has these operands in this order, and gives [states, steps, rows, width]. */
typedef struct RecurrenceOperands {
    Prim *weights[2];                  /* [width, gates * width]: for the early gates, and any late ones. */
    Prim *initial[MAX_STATES];         /* [rows, width] */
    Prim *per_step[MAX_STEP_OPERANDS]; /* [steps, rows, width] */
    int count;                         /* Of those; at least 1. */
} RecurrenceOperands;

static inline int cell_phases(const RecurrentCell *cell) {
    return cell->late_gates ? 2 : 1;
}

RecurrenceOperands recurrence_operands(const Prim *recurrence);

/* The prim itself. The cell must last as long as the graph's constants, and the width must be fixed. */
Prim *build_recurrence(Graph *graph, const RecurrentCell *cell, const RecurrenceOperands *operands,
                       bool is_reversed);

/* Sets each state after every step, as [steps, rows, width]. A single step becomes contractions and maps. */
void build_states(Graph *graph, const RecurrentCell *cell, const RecurrenceOperands *operands,
                  bool is_reversed, Prim **states);

/* ---- Selections. Each gives places along the rows of a matrix, as I32, and -1 where it has no more. */

/* The places of the first `count` keys of each row in sorted order. Equal keys keep their order, and NaN
 * counts as +inf. Floats may have a scalar `bound`: only the keys that come strictly
 * before it then take part, and NaN never does. */
Prim *build_sort(Graph *graph, Prim *keys, Prim *bound, Extent count, bool is_descending);

/* A PRIM_SUPPRESS has these operands. */
enum {
    SUPPRESS_ORDER,                          /* [rows, candidates]: places of boxes, as a sort gives them. */
    SUPPRESS_SIDES,                          /* Four of [rows, boxes]: two lower sides, then the two upper. */
    SUPPRESS_THRESHOLD = SUPPRESS_SIDES + 4, /* A scalar of F32. */
    SUPPRESS_LIMIT,                          /* A scalar of I32. */
    SUPPRESS_OPERANDS
};

/* Takes each row's candidates in order, and keeps those whose intersection over union with no box kept before
 * is above the threshold. It stops at the limit, or at `count`, the length of its rows. */
Prim *build_suppress(Graph *graph, Prim *const *operands, Extent count);

#endif
