/* The guards of a set of symbols, checked by plain evaluation. */
#ifndef TESTS_SUPPORT_GUARDS_H
#define TESTS_SUPPORT_GUARDS_H

#include "fusion/index/symbols.h"

/* The first guard that the request at hand fails; or NULL. */
static inline const ShapeGuard *failed_guard(const Symbols *symbols) {
    EACH(const ShapeGuard, guard, symbols->guards) {
        int64_t value = extent_now(guard->extent);
        if (guard->relation == IS_NOT_NEGATIVE ? value < 0 : (value == 0) != (guard->relation == IS_ZERO))
            return guard;
    }
    return NULL;
}

/* The first guard that pins an extent; or NULL. */
static inline const ShapeGuard *first_pin(const Symbols *symbols) {
    EACH(const ShapeGuard, guard, symbols->guards)
        if (guard->is_pin)
            return guard;
    return NULL;
}

#endif
