/* The statements that run one tile of a chain. The variable `tile` says which. */
#ifndef CL_TEMPLATES_EMIT_PRINT_CHAIN_H
#define CL_TEMPLATES_EMIT_PRINT_CHAIN_H

#include "cl_templates/emit/printer.h"

/* The chain's templates are numbered from `number` on. */
void print_chain(Printer *printer, const ChainSchedule *chain, int number, int indent);

#endif
