/* The library's compressed templates unpack to their files. */
#include <glob.h>
#include <string.h>

#include "base/platform.h"
#include "cl_templates/emit/template_text.h"
#include "tests/support/fixture.h"

ARENA_TEST(each_template_is_its_file) {
    glob_t files;
    assert_int_equal(glob(CLF_SOURCE_DIR "/cl_templates/kernels/*.cl", 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        const char *name = strrchr(files.gl_pathv[i], '/') + 1;
        const char *text = template_text(arena_substring(arena, name, strlen(name) - strlen(".cl")));
        Bytes file = file_map(arena, files.gl_pathv[i]);
        assert_int_equal(strlen(text), file.size);
        assert_memory_equal(text, file.data, file.size);
    }
    globfree(&files);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_template_is_its_file)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
