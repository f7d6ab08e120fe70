/* What exporters write, through the command: as a graph, after `import`, and as a bundle. */
#include "tests/cli/invoke.h"

#include "graph_json/tensor_file.h"

static const char *graph_file(Arena *arena, const char *text) {
    return write_file(arena, "m.json", (const char *)quoted(arena, text).data);
}

/* Gives "NAME=FILE" for a tensor of 1, 2, 3... */
static const char *counting(Arena *arena, const char *name, Shape shape) {
    float *values = NEW_N(arena, float, shape_count(&shape));
    for (int64_t i = 0; i < shape_count(&shape); i++)
        values[i] = (float)(i + 1);
    const char *path = path_join(arena, scratch_folder(arena), "input.npy");
    tensor_save_npy(arena, &(Tensor){F32, shape, values}, path);
    return arena_format(arena, "%s=%s", name, path);
}

/* Runs a model whose output "y" has one element, checks it, and gives stderr. */
static const char *run_gives(Arena *arena, const char *model, const char *first, const char *second,
                             double expected) {
    const char *out = scratch_folder(arena);
    Outcome outcome = CLFUSE("run", model, "-o", out, "-i", first, second ? "-i" : NULL, second);
    ended(outcome, EXIT_DONE);
    Tensor y = tensor_load(arena, path_join(arena, out, "y.npy"));
    assert_int_equal(shape_count(&y.shape), 1);
    assert_float_equal(element_real(y.dtype, y.data, 0), expected, 0);
    return outcome.err;
}

static const char *imported(Arena *arena, const char *model) {
    const char *path = path_join(arena, scratch_folder(arena), "imported.json");
    ended(CLFUSE("import", model, "-o", path), EXIT_DONE);
    return path;
}

static const char *exported(Arena *arena, const char *model, const char *input) {
    const char *folder = path_join(arena, scratch_folder(arena), "bundle");
    ended(CLFUSE("export", model, "-o", folder, "--target", "cpu", "-i", input), EXIT_DONE);
    return folder;
}

#define SUM "'nodes': [{'op': 'ReduceSum', 'inputs': ['x'], 'outputs': ['y']}]"
#define SQUARE "'inputs': [{'name': 'x', 'shape': ['n', 'n']}], " SUM

ARENA_TEST(names_bind_unless_shapes_are_loose) {
    const char *x = counting(arena, "x", (Shape){2, {2, 3}});
    assert_bad_input("dimension \"n\" is 3", "run", graph_file(arena, "{" SQUARE ", 'outputs': ['y']}"), "-i",
                     x);
    const char *model = imported(arena, graph_file(arena, "{'shapes': 'loose', " SQUARE
                                                          ", 'outputs': [{'name': 'y', 'shape': [4]}]}"));
    assert_holds(run_gives(arena, model, x, NULL, 21),
                 "output \"y\" is declared with shape [4], but has [1, 1]");
    run_gives(arena, exported(arena, model, x), x, NULL, 21);
    assert_bad_input("takes [n=2, n=2]", "run", model, "-i", x, "--dim", "n=2");
}

ARENA_TEST(an_input_may_have_any_rank) {
    const char *model = imported(
        arena, graph_file(arena, "{'inputs': [{'name': 'x', 'shape': null}], " SUM ", 'outputs': ['y']}"));
    const char *x = counting(arena, "x", (Shape){3, {2, 1, 2}}), *bundle = exported(arena, model, x);
    assert_string_equal(run_gives(arena, bundle, x, NULL, 10), "");
    assert_holds(run_gives(arena, bundle, counting(arena, "x", (Shape){0}), NULL, 1), "planning anew");
    ended(CLFUSE("explain", bundle), EXIT_DONE);
    assert_bad_input("may have any rank, so it needs a file", "explain", model);
}

ARENA_TEST(a_default_is_overridden_only_if_it_is_given) {
    const char *model = imported(
        arena,
        graph_file(
            arena,
            "{'inputs': [{'name': 'x', 'shape': [2]}], 'constants': [{'name': 'w', 'data': [10, 100]}],"
            "'overridable': ['w'], 'nodes': [{'op': 'MatMul', 'inputs': ['x', 'w'], 'outputs': ['y']}], "
            "'outputs': ['y']}"));
    const char *x = counting(arena, "x", (Shape){1, {2}}), *w = counting(arena, "w", (Shape){1, {2}});
    const char *bundle = exported(arena, model, x);
    assert_string_equal(run_gives(arena, bundle, x, NULL, 210), "");
    run_gives(arena, model, x + strlen("x="), w, 5);
    assert_holds(run_gives(arena, bundle, x, w, 5), "planning anew");
    assert_string_equal(run_gives(arena, exported(arena, model, w), x, w, 5), "");
    assert_bad_input("takes [2]", "run", model, "-i", x, "-i", counting(arena, "w", (Shape){1, {3}}));
}

ARENA_TEST(other_kinds_of_image_are_named) {
    const char *model = graph_file(arena, "{" SQUARE ", 'outputs': ['y']}");
    assert_bad_input("a WebP image; images must be PNG or JPEG", "run", model, "-i",
                     write_file(arena, "a", "RIFF1234WEBPVP8 "));
    assert_bad_input("a BMP image; images must be PNG or JPEG", "run", model, "-i",
                     write_file(arena, "a", "BM1234567890"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_bind_unless_shapes_are_loose),
        cmocka_unit_test(an_input_may_have_any_rank),
        cmocka_unit_test(a_default_is_overridden_only_if_it_is_given),
        cmocka_unit_test(other_kinds_of_image_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
