/* The table of all operators, in groups. */
#ifndef FUSION_LOWER_OPERATOR_TABLE_H
#define FUSION_LOWER_OPERATOR_TABLE_H

#include "fusion/lower/operator.h"

/* All the groups, and then NULL. */
extern const OperatorGroup *const operator_groups[];

/* NULL if there is none. */
const Operator *operator_find(const char *name);

#endif
