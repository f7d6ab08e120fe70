/* Inputs from archives that NumPy wrote: see npz/make.py. */
#include "tests/cli/invoke.h"

#include "graph_json/tensor_file.h"

#define ARCHIVE(name) CLF_SOURCE_DIR "/tests/cli/npz/" name ".npz"

static const char *difference_graph(Arena *arena) {
    return write_file(arena, "m.json",
                      (const char *)quoted(arena, "{'inputs': [{'name': '/encoder/x:0', 'shape': ['n', 2]},"
                                                  "{'name': 'größe', 'shape': ['n', 2]}], 'outputs': ['y'],"
                                                  "'nodes': [{'op': 'Sub', 'inputs': ['größe', "
                                                  "'/encoder/x:0'], 'outputs': ['y']}]}")
                          .data);
}

static void assert_differences(Arena *arena, const char *first, const char *second) {
    const char *out = scratch_folder(arena);
    ended(CLFUSE("run", difference_graph(arena), "-o", out, "-i", first, second ? "-i" : NULL, second),
          EXIT_DONE);
    Tensor y = tensor_load(arena, path_join(arena, out, "y.npy"));
    assert_int_equal(tensor_bytes(&y), sizeof(float[4]));
    assert_memory_equal(y.data, ((float[]){9, 18, 27, 36}), sizeof(float[4]));
}

ARENA_TEST(arrays_feed_the_inputs_of_their_names) {
    assert_differences(arena, ARCHIVE("stored"), NULL);
    assert_differences(arena, ARCHIVE("deflated"), NULL);
    assert_differences(arena, ARCHIVE("zip64"), NULL);
}

ARENA_TEST(a_name_takes_one_array) {
    assert_differences(arena, "größe=" ARCHIVE("stored"), "/encoder/x:0=" ARCHIVE("unnamed"));
}

ARENA_TEST(an_unnamed_array_feeds_the_only_input) {
    const char *archive = ARCHIVE("unnamed");
    assert_bad_input("array \"arr_0\": its shape is [2, 2], but input \"x\"", "run", EXAMPLE("dense"), "-i",
                     archive);
    assert_bad_input("array \"arr_0\": no input", "run", difference_graph(arena), "-i", archive);
}

static void assert_feed_refused(Arena *arena, const char *part, const char *input) {
    assert_bad_input(part, "run", difference_graph(arena), "-i", input);
}

ARENA_TEST(wrong_arrays_are_named) {
    const char *stored = ARCHIVE("stored");
    assert_feed_refused(arena, "did you mean \"/encoder/x:0\"", ARCHIVE("misspelt"));
    assert_feed_refused(arena, "array \"größe\": this is an array of pickled", ARCHIVE("objects"));
    assert_feed_refused(arena, "has no NumPy array", ARCHIVE("empty"));
    assert_feed_refused(arena, "No such file", ARCHIVE("absent"));
    assert_bad_input("is given twice", "run", difference_graph(arena), "-i", stored, "-i", stored);
    assert_bad_input("none of its 2 arrays is called \"x\"", "run", EXAMPLE("dense"), "-i",
                     arena_format(arena, "x=%s", stored));
}

ARENA_TEST(damage_is_found) {
    Bytes whole = file_map(arena, ARCHIVE("stored"));
    const char *path = path_join(arena, scratch_folder(arena), "damaged.npz");
    file_save(arena, path, whole.data, whole.size / 2);
    assert_feed_refused(arena, "is the file truncated?", path);

    unsigned char *copy = arena_copy(arena, whole.data, whole.size), *element = copy;
    while (memcmp(element, "\0\0\x80\x3F", 4) != 0) /* 1.0F */
        element++;
    *element ^= 1;
    file_save(arena, path, copy, whole.size);
    assert_feed_refused(arena, "CRC error", path);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arrays_feed_the_inputs_of_their_names),
        cmocka_unit_test(a_name_takes_one_array),
        cmocka_unit_test(an_unnamed_array_feeds_the_only_input),
        cmocka_unit_test(wrong_arrays_are_named),
        cmocka_unit_test(damage_is_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
