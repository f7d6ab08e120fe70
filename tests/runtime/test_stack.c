/* Runs the graphs of tests/graphs/stack/, which would overflow the 512 KB stacks that the harness gives a CPU
 * driver's threads if private arrays had no limit. They are apart from the others, as they are too large for
 * Oclgrind. */
#include "tests/support/differential.h"
#include "tests/support/fixture.h"

ARENA_TEST(kernels_fit_a_small_stack) {
    const char *folder = CLF_SOURCE_DIR "/tests/graphs/stack";
    FileList files = list_files(arena, folder);
    assert_true(files.count > 0);
    EACH(FileEntry, file, files) {
        Sample sample = sample_load(arena, path_join(arena, folder, file->name));
        sample_check(arena, &sample, (Setting){0}, &level_names[LEVEL_AUTO], 2);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(kernels_fit_a_small_stack)};
    use_small_stacks();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
