#include "tests/support/fixture.h"

#include <stdlib.h>
#include <string.h>

static void stop_at_internal_error(void) {
    print_error("%s\n", last_error());
    abort();
}

/* An internal error fails every test program, even where the test expects a failure or the library recovers.
 */
__attribute__((constructor)) static void forbid_internal_errors(void) {
    on_broken_invariant = stop_at_internal_error;
}

void run_with_arena(void (*body)(Arena *)) {
    static Arena arena; /* A failed assertion jumps past the release; the next test makes up for it. */
    arena_release(&arena);
    Status status;
    CATCH(status, body(&arena));
    arena_release(&arena);
    if (status != STATUS_OK)
        print_error("%s\n", last_error());
    assert_int_equal(status, STATUS_OK);
}

void check_holds(const char *text, const char *part, const char *file, int line) {
    if (text && strstr(text, part))
        return;
    print_error("\"%s\" does not hold \"%s\"\n", text ? text : "(null)", part);
    _fail(file, line);
}

Bytes quoted(Arena *arena, const char *text) {
    char *copy = arena_string(arena, text);
    for (char *quote = copy; (quote = strchr(quote, '\'')) != NULL;)
        *quote = '"';
    return (Bytes){(const unsigned char *)copy, strlen(copy)};
}

static int turns_left;

static void *failing_source(size_t count, size_t size) {
    return --turns_left == 0 ? NULL : calloc(count, size);
}

void allocations_fail_at(int turn) {
    turns_left = turn;
    arena_source = failing_source;
}

bool allocations_recover(void) {
    arena_source = calloc;
    return turns_left <= 0;
}
