/* Arenas, failures, and the containers built on them. */
#include <string.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/integers.h"
#include "base/table.h"
#include "base/text.h"
#include "tests/support/fixture.h"

ARENA_TEST(memory_is_zeroed_aligned_and_distinct) {
    for (size_t size = 1; size < 1000000; size = 3 * size + 1) {
        unsigned char *bytes = arena_alloc(arena, size, 1);
        assert_int_equal((uintptr_t)bytes % 16, 0);
        assert_int_equal(bytes[0] | bytes[size / 2] | bytes[size - 1], 0);
        memset(bytes, 0xFF, size);
    }
    assert_non_null(arena_alloc(arena, 0, 8));
}

ARENA_TEST(sizes_that_overflow_are_refused) {
    assert_null(arena_try_alloc(arena, SIZE_MAX / 2 + 2, 2));
    assert_fails_with(STATUS_OUT_OF_MEMORY, "out of memory", arena_alloc(arena, (size_t)-1, sizeof(int)));
}

static char cleaned[8];

static void note(void *letter) {
    cleaned[strlen(cleaned)] = *(const char *)letter;
}

ARENA_TEST(cleanups_run_once_and_latest_first) {
    Arena *parent = arena_child(arena);
    arena_defer(parent, note, "a");
    Arena *child = arena_child(parent);
    arena_defer(child, note, "b");
    arena_release(child);
    arena_defer(child, note, "c");
    arena_defer(parent, note, "d");
    arena_release(parent);
    assert_string_equal(cleaned, "bdca");

    allocations_fail_at(1);
    assert_fails_with(STATUS_OUT_OF_MEMORY, "memory", arena_defer(parent, note, "e"));
    assert_true(allocations_recover());
    assert_string_equal(cleaned, "bdcae");
}

static void add_context(const char *cause) {
    Status status;
    CATCH(status, fail(STATUS_STALE, "%s", cause));
    fail(status, "outer: %s", last_error());
}

ARENA_TEST(failures_nest_and_long_messages_are_cut_between_characters) {
    assert_fails_with(STATUS_STALE, "outer: inner", add_context("inner"));
    Text text = {.arena = arena};
    for (int i = 0; i < 3000; i++)
        text_add(&text, "\xC3\xA9");
    assert_fails_with(STATUS_STALE, "\xC3\xA9...", add_context(text_string(&text)));
}

ARENA_TEST(arrays_and_tables_keep_their_items_as_they_grow) {
    ARRAY(const char *) names = {0};
    Table table = {.arena = arena};
    assert_null(table_get_name(&table, "n0"));
    for (int i = 0; i < 5000; i++) {
        PUSH(arena, names, arena_format(arena, "n%d", i));
        table_put_name(&table, names.items[i], names.items[i]);
    }
    table_put_name(&table, "n7", names.items[7]);
    assert_int_equal(table.count, 5000);
    EACH(const char *, name, names)
        assert_ptr_equal(table_get_name(&table, *name), *name);
    assert_null(table_get_name(&table, "n5000"));
}

ARENA_TEST(numbers_take_the_fewest_digits) {
    Text text = {.arena = arena};
    const double values[] = {0.1F, 1000000, -2.5, 1e-30F};
    for (int i = 0; i < COUNT_OF(values); i++) {
        text_number(&text, values[i], true);
        text_add(&text, " ");
    }
    text_number(&text, 0.1F, false);
    assert_string_equal(text_string(&text), "0.1 1000000 -2.5 1e-30 0.10000000149011612");
}

static void hashes_are_stable_and_see_boundaries(void **state) {
    (void)state;
    char text[HASH_TEXT_SIZE];
    assert_string_equal(hash_text(hash_string(""), text),
                        "99aa06d3014798d86001c324468d497f"); /* XXH128's own */
    assert_false(hash_equal(hash_more(hash_string("ab"), "c", 1), hash_more(hash_string("a"), "bc", 2)));
}

static void division_rounds_as_named(void **state) {
    (void)state;
    assert_int_equal(floor_div(-7, 2), -4);
    assert_int_equal(ceil_div(-7, 2), -3);
    assert_int_equal(round_up(9, 8), 16);
    assert_int_equal(gcd64(-12, 18), 6);
    assert_int_equal(floor_power_of_two(INT64_MAX), (int64_t)1 << 62);
}

static void require_positive(int number) {
    REQUIRE(number > 0);
}

ARENA_TEST(a_broken_invariant_has_a_status_of_its_own) {
    (void)arena;
    void (*stop)(void) = on_broken_invariant;
    assert_true(stop != NULL);
    on_broken_invariant = NULL;
    assert_fails_with(STATUS_INTERNAL, "internal error in require_positive: number > 0", require_positive(0));
    on_broken_invariant = stop;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_broken_invariant_has_a_status_of_its_own),
        cmocka_unit_test(memory_is_zeroed_aligned_and_distinct),
        cmocka_unit_test(sizes_that_overflow_are_refused),
        cmocka_unit_test(cleanups_run_once_and_latest_first),
        cmocka_unit_test(failures_nest_and_long_messages_are_cut_between_characters),
        cmocka_unit_test(arrays_and_tables_keep_their_items_as_they_grow),
        cmocka_unit_test(numbers_take_the_fewest_digits),
        cmocka_unit_test(hashes_are_stable_and_see_boundaries),
        cmocka_unit_test(division_rounds_as_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
