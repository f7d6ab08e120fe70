#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "base/platform.h"
#include "tests/support/fixture.h"
#include "tests/support/scratch.h"

static void restore_locale(void *unused) {
    (void)unused;
    setlocale(LC_NUMERIC, "C");
    unsetenv("LOCPATH");
}

/* Few machines have such a locale installed, so this compiles one. */
void use_decimal_comma(Arena *arena) {
    const char *folder = scratch_folder(arena);
    const char *source = "LC_NUMERIC\ndecimal_point \",\"\nthousands_sep \"\"\ngrouping -1\nEND LC_NUMERIC\n";
    const char *map =
        "<code_set_name> ANSI_X3.4-1968\n<escape_char> /\nCHARMAP\n<U0000>..<U007F> /x00\nEND CHARMAP\n";
    file_save(arena, path_join(arena, folder, "source"), source, strlen(source));
    file_save(arena, path_join(arena, folder, "map"), map, strlen(map));
    const char *command = "cd '%s' && localedef -c -f ./map -i ./source ./comma 2>/dev/null";
    assert_int_not_equal(system(arena_format(arena, command, folder)), -1);
    arena_defer(arena, restore_locale, NULL);
    setenv("LOCPATH", folder, 1);
#ifndef __GLIBC__
    skip();
#endif
    assert_non_null(setlocale(LC_NUMERIC, "comma"));
    assert_string_equal(arena_format(arena, "%.1f", 0.5), "0,5");
}
