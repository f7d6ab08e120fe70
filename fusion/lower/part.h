/* A standard operator as one step of another operator's lowering. */
#ifndef FUSION_LOWER_PART_H
#define FUSION_LOWER_PART_H

#include "fusion/lower/compose.h"

enum { MAX_PART_OPERANDS = 8, MAX_PART_ATTRIBUTES = 2 };

/* It has these attributes, and then the node's own if `inherits`. */
typedef struct Part {
    const char *op;
    Prim *operands[MAX_PART_OPERANDS];
    Attr attrs[MAX_PART_ATTRIBUTES];
    bool inherits;
} Part;

#define REAL_ATTR(name, value)                                                                               \
    {                                                                                                        \
        name, ATTR_NUMBERS, .count = 1, .reals = (const double[]) {                                          \
            value                                                                                            \
        }                                                                                                    \
    }

/* The first result has the dtype of the first operand, and further results go to the node's own. Messages
 * name the node's operands, so a caller that passes others checks them first. */
Prim *lower_part(Node *node, Part part);

/* The function for a row that is a standard operator under another domain's name. */
Prim *lower_as_standard(Node *node);

#endif
