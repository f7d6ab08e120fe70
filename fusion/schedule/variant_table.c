#include "fusion/schedule/variant_table.h"

/* The row `name` is the Variant `name_variant`, in fusion/schedule/variants/. */
#define VARIANTS(X)                                                                                          \
    X(scatter)                                                                                               \
    X(transpose)                                                                                             \
    X(map)                                                                                                   \
    X(row)                                                                                                   \
    X(window_group)                                                                                          \
    X(window_sliding)                                                                                        \
    X(window)                                                                                                \
    X(scan)                                                                                                  \
    X(recurrence)                                                                                            \
    X(sort)                                                                                                  \
    X(suppress)                                                                                              \
    X(clblast)                                                                                               \
    X(matvec_scaled)                                                                                         \
    X(matvec)                                                                                                \
    X(contract_scaled)                                                                                       \
    X(contract_group)                                                                                        \
    X(contract_matrix)                                                                                       \
    X(contract_blocked)                                                                                      \
    X(winograd2)                                                                                             \
    X(winograd4)                                                                                             \
    X(winograd_group)                                                                                        \
    X(attention_group)                                                                                       \
    X(attention_decode)                                                                                      \
    X(attention_private)                                                                                     \
    X(attention_merge)

#define DECLARE(name) extern const Variant name##_variant;
#define ROW(name) &name##_variant,

VARIANTS(DECLARE)

const Variant *const variant_table[] = {VARIANTS(ROW) NULL};
