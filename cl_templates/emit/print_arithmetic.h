/* Scalar operations. */
#ifndef CL_TEMPLATES_EMIT_PRINT_ARITHMETIC_H
#define CL_TEMPLATES_EMIT_PRINT_ARITHMETIC_H

#include "cl_templates/emit/body.h"

/* Lists the values that an operation's text names, and returns how many. They are its operands, but for a
 * product that it fuses into a multiply-add, whose own operands they then are. */
int named_operands(const Expr *expr, const Expr *operands[3]);

/* Those values must have been printed. */
const char *apply_text(Body *body, const Expr *expr);

/* Fills in the $ marks of a ScalarInfo's spelling. */
const char *spell(Body *body, const char *pattern, const char *type, const char *const *operands);

#endif
