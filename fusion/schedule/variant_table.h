/* All template variants, in the order that they are tried. */
#ifndef FUSION_SCHEDULE_VARIANT_TABLE_H
#define FUSION_SCHEDULE_VARIANT_TABLE_H

#include "fusion/schedule/variant.h"

extern const Variant *const variant_table[]; /* Ends with NULL. */

#endif
