#include "tests/cli/invoke.h"

#include <signal.h>
#include <sys/resource.h>

ARENA_TEST(a_bundle_serves_as_a_model) {
    const char *folder = path_join(arena, scratch_folder(arena), "new folder");
    Json made = CLFUSE_JSON("export", EXAMPLE("dense"), "--dim", "batch=4", "-o", folder);
    assert_true(integer_at(made, "binary_bytes") > 0);
    Outcome checked = CLFUSE("verify", folder);
    ended(checked, EXIT_DONE);
    assert_string_equal(checked.err, "");
    Json input = json_first(json_get(CLFUSE_JSON("explain", folder), "inputs"), JSON_ARRAY);
    assert_string_equal(json_text(arena, json_get(input, "shape")), "[4,3]");

    ended(CLFUSE("verify", folder, "--binary", path_join(arena, folder, "kernels.bin")), EXIT_DONE);

    ended(CLFUSE("export", folder, "--target", "gpu", "-o", folder), EXIT_DONE);
    assert_false(file_exists(path_join(arena, folder, "kernels.bin")));
    assert_string_equal(string_at(CLFUSE_JSON("explain", folder), "target"), "gpu");
}

/* The vendors' compilers are shell functions here, which print their arguments. */
static const char *commands_of(Arena *arena, const char *folder, const char *executable,
                               const char *argument) {
    return ended(invoke(arena, NULL,
                        WORDS("bash", "-c", "aoc() { echo aoc $*; }; v++() { echo v++ $*; }; source \"$0\"",
                              path_join(arena, folder, executable), argument)),
                 0);
}

ARENA_TEST(an_fpga_bundle_needs_no_driver_and_has_the_build_commands) {
    const char *folder = scratch_folder(arena);
    ended(invoke(arena, hide_drivers,
                 WORDS(CLF_COMMAND, "export", EXAMPLE("dense"), "--target", "fpga", "-o", folder)),
          EXIT_DONE);
    assert_string_equal(commands_of(arena, folder, "build_intel.sh", NULL),
                        "aoc -march=emulator kernels.cl -o kernels.aocx\n");
    assert_holds(commands_of(arena, folder, "build_intel.sh", "a10gx"), "aoc -board=a10gx kernels.cl");
    const char *amd = commands_of(arena, folder, "build_amd.sh", "u250");
    assert_holds(amd, "v++ -c --platform u250 -t hw -k contract_");
    assert_holds(amd, "-o kernels.xclbin\n");
}

ARENA_TEST(export_spares_files_that_are_not_a_bundles) {
    const char *model = write_file(arena, "model.json", read_file(arena, EXAMPLE("dense")));
    assert_bad_input("would replace its model.json", "export", model, "--target", "cpu", "-o",
                     path_folder(arena, model));
    assert_string_equal(read_file(arena, model), read_file(arena, EXAMPLE("dense")));
    file_save(arena, path_join(arena, path_folder(arena, model), "bundle.json"), "{}", 2);
    assert_bad_input("it is no bundle", "export", model, "--target", "cpu", "-o", path_folder(arena, model));
    assert_bad_input("-o DIR", "export", model);
    assert_bad_input("clblast", "export", model, "--gemm", "clblast", "--target", "cpu", "-o",
                     scratch_folder(arena));
}

static void limit_file_sizes(const char *const *words) {
    (void)words;
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, 4096}); /* Too little for the source, which comes late. */
}

ARENA_TEST(a_failed_export_leaves_the_old_bundle_whole) {
    const char *folder = scratch_folder(arena);
    const char *const *failing =
        WORDS(CLF_COMMAND, "export", EXAMPLE("dense"), "--target", "gpu", "-o", folder);
    assert_holds(invoke(arena, limit_file_sizes, failing).err, "kernels.cl: cannot write");
    assert_int_equal(list_files(arena, folder).count, 0);
    ended(CLFUSE("export", EXAMPLE("dense"), "--target", "cpu", "--precision", "f16", "-o", folder),
          EXIT_DONE);
    ended(invoke(arena, limit_file_sizes, failing), EXIT_BAD_INPUT);
    assert_string_equal(string_at(CLFUSE_JSON("explain", folder, "--target", "cpu"), "precision"), "f16");
    assert_string_equal(string_at(CLFUSE_JSON("explain", folder, "--precision", "f32"), "precision"), "f32");
    assert_bad_input("give its folder", "explain", path_join(arena, folder, "bundle.json"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bundle_serves_as_a_model),
        cmocka_unit_test(an_fpga_bundle_needs_no_driver_and_has_the_build_commands),
        cmocka_unit_test(export_spares_files_that_are_not_a_bundles),
        cmocka_unit_test(a_failed_export_leaves_the_old_bundle_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
