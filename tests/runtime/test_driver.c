#include <stdlib.h>
#include <unistd.h>

#include "base/platform.h"
#include "runtime/device/driver.h"
#include "runtime/include/clfuse.h"
#include "tests/support/fixture.h"
#include "tests/support/scratch.h"

static void install(Arena *arena, const char *folder, const char *stand_in, const char *name) {
    const char *library = arena_format(arena, "%s/tests/libstand_in_%s.so", CLF_BINARY_DIR, stand_in);
    assert_int_equal(symlink(library, path_join(arena, folder, name)), 0);
}

/* Which stand-in a phone with these folders would take, told by its number of platforms; 0 for none. */
static cl_uint search(Arena *arena, const char *first, const char *second) {
    const char *folders[] = {path_join(arena, first, ""), path_join(arena, second, ""), NULL};
    Driver driver;
    cl_uint platforms = 0;
    if (driver_search(&driver, folders, android_library_names))
        assert_int_equal(driver.GetPlatformIDs(0, NULL, &platforms), CL_SUCCESS);
    return platforms;
}

ARENA_TEST(each_android_name_is_found) {
    const char *names[] = {"libOpenCL.so",    "libOpenCL-pixel.so", "libOpenCL-car.so",
                           "libGLES_mali.so", "libmali.so",         "libPVROCL.so"};
    for (int i = 0; i < COUNT_OF(names); i++) {
        const char *folder = scratch_folder(arena);
        install(arena, folder, "plain", names[i]);
        assert_int_equal(search(arena, scratch_folder(arena), folder), 1);
    }
}

ARENA_TEST(useless_libraries_are_passed_over) {
    const char *first = scratch_folder(arena), *second = scratch_folder(arena);
    install(arena, first, "empty", "libOpenCL.so");
    install(arena, first, "incomplete", "libGLES_mali.so");
    file_save(arena, path_join(arena, first, "libmali.so"), "not a library", 13);
    assert_int_equal(search(arena, first, second), 0);
    install(arena, second, "hidden", "libOpenCL-pixel.so");
    assert_int_equal(search(arena, first, second), 2);
}

static void a_missing_driver_can_be_mended_without_a_restart(void **state) {
    (void)state;
    int32_t count;
    setenv("CLFUSE_OPENCL_LIBRARY", "libabsent.so", 1);
    assert_refused(CLF_NO_DRIVER, "\"libabsent.so\"", clf_device_count(&count));
    unsetenv("CLFUSE_OPENCL_LIBRARY");
    assert_int_equal(clf_device_count(&count), CLF_OK);
    assert_true(count > 0);
}

static void errors_are_named(void **state) {
    (void)state;
    check_cl(CL_SUCCESS, "do nothing");
    assert_fails_with(STATUS_DEVICE_FAILED, "could not launch: CL_OUT_OF_RESOURCES",
                      check_cl(CL_OUT_OF_RESOURCES, "launch"));
    assert_fails_with(STATUS_OUT_OF_MEMORY, "CL_OUT_OF_HOST_MEMORY",
                      check_cl(CL_OUT_OF_HOST_MEMORY, "launch"));
    assert_fails_with(STATUS_DEVICE_FAILED, "error -9999", check_cl(-9999, "launch"));
    assert_fails_with(STATUS_DEVICE_FAILED, "error -25", check_cl(-25, "launch"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_android_name_is_found),
        cmocka_unit_test(useless_libraries_are_passed_over),
        cmocka_unit_test(a_missing_driver_can_be_mended_without_a_restart),
        cmocka_unit_test(errors_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
