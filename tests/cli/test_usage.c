#include "tests/cli/invoke.h"
#include "tools/cli/dispatch.h"

ARENA_TEST(help_lists_each_command_and_its_options) {
    const char *overview = ended(CLFUSE("--help"), EXIT_DONE);
    for (const Command *const *command = command_table; *command; command++) {
        assert_holds(overview, (*command)->summary);
        const char *help = ended(CLFUSE((*command)->name, "--help"), EXIT_DONE);
        for (int id = 0; id < OPTION_COUNT; id++)
            assert_int_equal(strstr(help, option_table[id].help) != NULL, (*command)->options >> id & 1);
    }
    assert_holds(ended(CLFUSE("--version"), EXIT_DONE), "clfuse ");
    assert_bad_input("usage: clfuse COMMAND", NULL);
}

ARENA_TEST(near_misses_get_a_suggestion) {
    assert_bad_input("did you mean \"explain\"?", "explian");
    assert_bad_input("did you mean \"--fusion\"?", "run", "m.json", "--fuison", "max");
    assert_bad_input("did you mean \"none\"?", "run", "m.json", "--fusion=NONE");
    assert_bad_input("run does not take --suite", "run", "m.json", "--suite");
    assert_bad_input("did you mean \"tokens\"?", "explain", EXAMPLE("layer_norm"), "--dim", "token=3");
    assert_bad_input("did you mean \"skip\"?", "run", EXAMPLE("layer_norm"), "-i", "skpi=a.npy");
    assert_bad_input("did you mean \"resnet50\"?", "bench", "--suite", "resnet5");
}

ARENA_TEST(bad_usage_is_named) {
    assert_bad_input("run needs a model", "run");
    assert_bad_input("unexpected \"b.json\"", "run", "a.json", "b.json");
    assert_bad_input("--fusion needs a value", "run", "a.json", "--fusion", "--json");
    assert_bad_input("--json takes no value", "devices", "--json=yes");
    assert_bad_input("--repeat takes a whole number", "run", "a.json", "--repeat", "0");
    assert_bad_input("--runs takes a whole number", "bench", "a.json", "--runs", "99999999999999999999");
    assert_bad_input("--duration takes a number above 0", "bench", "a.json", "--duration", "-1");
    assert_bad_input("give --json or --csv, not both", "bench", "a.json", "--json", "--csv");
    assert_bad_input("--dim takes NAME=N", "explain", EXAMPLE("dense"), "--dim", "4");
    assert_bad_input("import needs a file to write", "import", EXAMPLE("dense"));
    assert_bad_input("--odd.json", "explain", "--", "--odd.json");
}

ARENA_TEST(a_missing_driver_is_status_3) {
    Outcome outcome = invoke(arena, hide_drivers, WORDS(CLF_COMMAND, "devices"));
    assert_string_equal(ended(outcome, EXIT_DEVICE_FAILED), "");
    assert_holds(outcome.err, "no-such-library");
}

static void fill_the_disk(const char *const *words) {
    (void)words;
    dup2(open("/dev/full", O_WRONLY), STDOUT_FILENO);
}

ARENA_TEST(a_failed_write_is_an_error) {
    if (access("/dev/full", W_OK) != 0)
        skip();
    Outcome outcome = invoke(arena, fill_the_disk, WORDS(CLF_COMMAND, "--help"));
    ended(outcome, EXIT_BAD_INPUT);
    assert_holds(outcome.err, "cannot write the results");
}

ARENA_TEST(devices_can_be_saved_as_a_target) {
    assert_holds(ended(CLFUSE("devices"), EXIT_DONE), "(default)");
    const char *saved = write_file(arena, "device.json", ended(CLFUSE("devices", "--json"), EXIT_DONE));
    Json there = CLFUSE_JSON("explain", EXAMPLE("network"), "--target", saved);
    Json here = CLFUSE_JSON("explain", EXAMPLE("network"));
    assert_string_equal(string_at(there, "target"), string_at(here, "target"));
    assert_int_equal(integer_at(there, "launches"), integer_at(here, "launches"));
}

/* ---- Colour and progress */

static int terminal;

static void use_terminal(const char *const *words) {
    (void)words;
    setenv("TERM", "xterm", 1);
    dup2(open(ptsname(terminal), O_WRONLY | O_NOCTTY), STDOUT_FILENO);
}

static bool is_coloured_on_a_terminal(Arena *arena) {
    terminal = posix_openpt(O_RDWR | O_NOCTTY);
    if (terminal < 0) /* A bare root has no /dev/pts. */
        skip();
    assert_true(grantpt(terminal) == 0 && unlockpt(terminal) == 0);
    ended(invoke(arena, use_terminal, WORDS(CLF_COMMAND, "devices", "--device", "0")), EXIT_DONE);
    char shown[256] = "";
    assert_true(read(terminal, shown, sizeof shown - 1) > 0);
    close(terminal);
    return strchr(shown, '\033') != NULL;
}

ARENA_TEST(colour_is_for_terminals_that_want_it) {
    unsetenv("NO_COLOR");
    assert_null(strchr(ended(CLFUSE("devices"), EXIT_DONE), '\033'));
    assert_true(is_coloured_on_a_terminal(arena));
    setenv("NO_COLOR", "1", 1);
    assert_false(is_coloured_on_a_terminal(arena));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(help_lists_each_command_and_its_options),
        cmocka_unit_test(near_misses_get_a_suggestion),
        cmocka_unit_test(bad_usage_is_named),
        cmocka_unit_test(a_missing_driver_is_status_3),
        cmocka_unit_test(a_failed_write_is_an_error),
        cmocka_unit_test(devices_can_be_saved_as_a_target),
        cmocka_unit_test(colour_is_for_terminals_that_want_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
