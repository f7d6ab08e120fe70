/* cmocka, with an arena for each test and failures caught. */
#ifndef TESTS_SUPPORT_FIXTURE_H
#define TESTS_SUPPORT_FIXTURE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* It would hide the library's. */

#include "base/arena.h"
#include "base/platform.h"

/* Defines a test whose body has `arena`. A fail() that reaches it fails the test. */
#define ARENA_TEST(name)                                                                                     \
    static void name##_body(Arena *arena);                                                                   \
    static void name(void **state) {                                                                         \
        (void)state;                                                                                         \
        run_with_arena(name##_body);                                                                         \
    }                                                                                                        \
    static void name##_body(Arena *arena)

void run_with_arena(void (*body)(Arena *));

#define assert_holds(text, part) check_holds(text, part, __FILE__, __LINE__)
void check_holds(const char *text, const char *part, const char *file, int line);

/* The statement fails with this status, and with a message that holds `part`. */
#define assert_fails_with(expected, part, ...)                                                               \
    do {                                                                                                     \
        Status caught_;                                                                                      \
        CATCH(caught_, __VA_ARGS__);                                                                         \
        assert_int_equal(caught_, expected);                                                                 \
        assert_holds(last_error(), part);                                                                    \
    } while (0)

/* The same for a public function. */
#define assert_refused(expected, part, call)                                                                 \
    do {                                                                                                     \
        assert_int_equal(call, expected);                                                                    \
        assert_holds(last_error(), part);                                                                    \
    } while (0)

/* Lets a test write JSON with single quotes. A zero byte follows it. */
Bytes quoted(Arena *arena, const char *text);

/* Puts the process in a locale with a decimal comma, until the arena is released. */
void use_decimal_comma(Arena *arena);

/* Has arenas' allocation number `turn`, counting from 1, fail. allocations_recover() says whether it came. */
void allocations_fail_at(int turn);
bool allocations_recover(void);

#endif
