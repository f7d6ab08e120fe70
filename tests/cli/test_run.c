/* `run`, `import` and `verify`. */
#include "tests/cli/invoke.h"

#include "graph_json/tensor_file.h"

/* Gives "NAME=FILE". With no data, the file holds zeros. */
static const char *npy(Arena *arena, const char *name, DType dtype, Shape shape, const void *data) {
    const char *path = path_join(arena, scratch_folder(arena), "a tensor.npy");
    Tensor tensor = {dtype, shape, data ? data : NEW_N(arena, double, shape_count(&shape))};
    tensor_save_npy(arena, &tensor, path);
    return arena_format(arena, "%s=%s", name, path);
}

static const char *dense_input(Arena *arena) {
    return npy(arena, "x", F64, (Shape){2, {2, 3}}, (double[]){1, 2, 3, 0, 0, 4});
}

static const float dense_output[] = {14.5F, 0, 12.5F, 1};

static void assert_file_holds(Arena *arena, const char *folder, const char *name, const float *values,
                              size_t size) {
    Tensor tensor = tensor_load(arena, path_join(arena, folder, name));
    assert_int_equal(tensor_bytes(&tensor), size);
    assert_memory_equal(tensor.data, values, size);
}

ARENA_TEST(run_writes_and_summarises_each_output) {
    const char *folder = path_join(arena, scratch_folder(arena), "new/folder");
    Outcome outcome =
        CLFUSE("run", EXAMPLE("dense"), "-i", dense_input(arena), "-o", folder, "--repeat", "3");
    assert_holds(ended(outcome, EXIT_DONE), "y  f32 [2, 2]  14.5 0 12.5 1");
    assert_null(strchr(outcome.err, '\r'));
    assert_file_holds(arena, folder, "y.npy", dense_output, sizeof dense_output);
}

ARENA_TEST(an_imported_model_runs_the_same) {
    const char *folder = scratch_folder(arena), *copy = path_join(arena, folder, "new/copy.json");
    assert_holds(ended(CLFUSE("import", EXAMPLE("dense"), "-o", copy), EXIT_DONE), "3 nodes");
    ended(CLFUSE("run", copy, "-i", dense_input(arena) + strlen("x="), "-o", folder), EXIT_DONE);
    assert_file_holds(arena, folder, "y.npy", dense_output, sizeof dense_output);
}

static const char two_ways[] =
    "{\"metadata\": {\"labels\": [\"ant\", \"bee\", \"cow\"]},"
    " \"inputs\": [{\"name\": \"a=b\", \"shape\": [3]}, {\"name\": \"other\", \"shape\": [3]}],"
    " \"nodes\": [{\"op\": \"Neg\", \"inputs\": [\"a=b\"], \"outputs\": [\"../y\"]},"
    "           {\"op\": \"Abs\", \"inputs\": [\"a=b\"], \"outputs\": [\"..,Y\"]},"
    "           {\"op\": \"Abs\", \"inputs\": [\"other\"], \"outputs\": [\"z\"]}],"
    " \"outputs\": [\"z\"]}";

ARENA_TEST(outputs_get_safe_distinct_files_and_need_only_their_own_inputs) {
    const char *model = write_file(arena, "m.json", two_ways), *folder = scratch_folder(arena);
    const char *input = npy(arena, "a=b", F32, (Shape){1, {3}}, (float[]){1, -3, 2});
    assert_bad_input("input \"other\", f32 [3], is missing", "run", model, "-i", input);
    ended(CLFUSE("run", model, "-i", input, "-o", folder, "--outputs", "../y", "--outputs", "..,Y"),
          EXIT_DONE);
    assert_file_holds(arena, folder, ".._y.npy", (float[]){-1, 3, -2}, 3 * sizeof(float));
    assert_file_holds(arena, folder, ".._Y_2.npy", (float[]){1, 3, 2}, 3 * sizeof(float));
}

static const char *top_labels(Arena *arena, Json report) {
    Text labels = {.arena = arena};
    JSON_EACH(score, json_get(items_at(arena, report, "outputs").items[0], "top"))
        text_format(&labels, "%s;", string_at(score, "label"));
    return text_string(&labels);
}

ARENA_TEST(top_scores_are_labelled) {
    const char *model = write_file(arena, "m.json", two_ways);
    const char *input = npy(arena, "other", F32, (Shape){1, {3}}, (float[]){1, -3, 2});
    assert_string_equal(top_labels(arena, CLFUSE_JSON("run", model, "-i", input)), "bee;cow;ant;");
    const char *lines = write_file(arena, "labels", "\xef\xbb\xbf[a]\r\nb, c\r\nd\r\n");
    assert_string_equal(
        top_labels(arena, CLFUSE_JSON("run", model, "-i", input, "--labels", lines, "--top", "2")),
        "b, c;d;");
    const char *map = write_file(arena, "labels", "{\"2\": \"c\", \"0\": \"a\", \"1\": \"b\"}");
    assert_string_equal(top_labels(arena, CLFUSE_JSON("run", model, "-i", input, "--labels", map)), "b;c;a;");
    static const char *const others[] = {"{0: 'a', 1: 'b', 2: \"c\"}", "a\rb\rc\r  \r"};
    for (int i = 0; i < COUNT_OF(others); i++)
        assert_string_equal(top_labels(arena, CLFUSE_JSON("run", model, "-i", input, "--labels",
                                                          write_file(arena, "labels", others[i]))),
                            "b;c;a;");
    assert_bad_input("labels: line 3", "run", model, "-i", input, "--labels",
                     write_file(arena, "labels", "[\"a\",\n\"b\",\n\"c\",]"));
    assert_bad_input("numbered from 0", "run", model, "-i", input, "--labels",
                     write_file(arena, "labels", "{\"dog\": \"a\"}"));
    assert_bad_input("it has 2 labels, but output \"z\" has 3", "run", model, "-i", input, "--labels",
                     write_file(arena, "labels", "a\nb\n"));
}

ARENA_TEST(a_wrong_shape_comes_with_its_mend) {
    const char *network = EXAMPLE("network");
    assert_bad_input("NHWC given for NCHW", "run", network, "-i",
                     npy(arena, "image", F32, (Shape){4, {1, 224, 224, 3}}, NULL));
    assert_bad_input("HWC given for NCHW", "run", network, "-i",
                     npy(arena, "image", U8, (Shape){3, {224, 224, 3}}, NULL));
    assert_bad_input("lacks the batch axis", "run", network, "-i",
                     npy(arena, "image", F32, (Shape){3, {3, 224, 224}}, NULL));
    assert_bad_input("takes [tokens=2, 768]", "run", EXAMPLE("layer_norm"), "-i",
                     npy(arena, "x", F32, (Shape){2, {2, 768}}, NULL), "-i",
                     npy(arena, "skip", F32, (Shape){2, {3, 768}}, NULL));
    assert_bad_input("given twice", "run", EXAMPLE("dense"), "-i", dense_input(arena), "-i",
                     dense_input(arena));
    assert_bad_input("say which input", "run", EXAMPLE("layer_norm"), "-i", "x.npy");
}

ARENA_TEST(every_example_verifies) {
    FileList files = list_files(arena, CLF_SOURCE_DIR "/examples");
    int verified = 0;
    EACH(const FileEntry, file, files)
        if (strstr(file->name, ".json"))
            verified += bool_at(
                CLFUSE_JSON("verify", path_join(arena, CLF_SOURCE_DIR "/examples", file->name)), "ok");
    assert_true(verified >= 4);
}

ARENA_TEST(verify_compares_with_expected_outputs) {
    Shape shape = {2, {2, 2}};
    const char *input = dense_input(arena), *right = npy(arena, "y", F32, shape, dense_output);
    const char *wrong = npy(arena, "y", F32, shape, (float[]){14.5F, 0, 12.6F, 1});
    assert_holds(ended(CLFUSE("verify", EXAMPLE("dense"), "-i", input, "--expect", right), EXIT_DONE),
                 "\"y\" matches");
    assert_holds(ended(CLFUSE("verify", EXAMPLE("dense"), "-i", input, "--expect", wrong), EXIT_CHECK_FAILED),
                 "1 of 4 elements differ; the worst, at [1, 0], is 12.5 and should be 12.6");
    ended(CLFUSE("verify", EXAMPLE("dense"), "-i", input, "--expect", wrong, "--tolerance", "0.01"),
          EXIT_DONE);
    assert_bad_input("is missing", "verify", EXAMPLE("dense"), "--expect", right);
}

ARENA_TEST(the_c_example_prints_its_answer) {
    const char *program = CLF_BINARY_DIR "/examples/dense";
    if (!file_exists(program))
        skip();
    assert_string_equal(ended(invoke(arena, NULL, WORDS(program, EXAMPLE("dense"))), 0), "14.5 0\n");
}

static void offer_two_devices(const char *const *words) {
    (void)words;
    setenv("POCL_DEVICES", "pthread pthread", 1);
}

ARENA_TEST(a_batch_is_split_across_devices) {
    const char *folder = scratch_folder(arena);
    ended(invoke(arena, offer_two_devices,
                 WORDS(CLF_COMMAND, "run", EXAMPLE("dense"), "-i", dense_input(arena), "-o", folder,
                       "--device", "all")),
          EXIT_DONE);
    assert_file_holds(arena, folder, "y.npy", dense_output, sizeof dense_output);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(run_writes_and_summarises_each_output),
        cmocka_unit_test(an_imported_model_runs_the_same),
        cmocka_unit_test(outputs_get_safe_distinct_files_and_need_only_their_own_inputs),
        cmocka_unit_test(top_scores_are_labelled),
        cmocka_unit_test(a_wrong_shape_comes_with_its_mend),
        cmocka_unit_test(every_example_verifies),
        cmocka_unit_test(verify_compares_with_expected_outputs),
        cmocka_unit_test(the_c_example_prints_its_answer),
        cmocka_unit_test(a_batch_is_split_across_devices),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
