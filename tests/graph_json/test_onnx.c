#include <glob.h>

#include "base/text.h"
#include "graph_json/load.h"
#include "graph_json/tensor_file.h"
#include "tests/graph_json/loading.h"

#if CLF_WITH_ONNX

/* Messages are built from the inside out, with ONNX's field numbers: each function appends a field to
 * `before`. */
static const Bytes none = {(const unsigned char *)"", 0};

static Bytes append(Arena *arena, Bytes before, Bytes more) {
    Text text = {.arena = arena};
    text_append(&text, (const char *)before.data, before.size);
    text_append(&text, (const char *)more.data, more.size);
    return (Bytes){(const unsigned char *)text.chars, text.length};
}

static Bytes varint(Arena *arena, Bytes before, uint64_t value) {
    unsigned char byte = (value & 0x7F) | (value > 0x7F ? 0x80 : 0);
    before = append(arena, before, (Bytes){&byte, 1});
    return value > 0x7F ? varint(arena, before, value >> 7) : before;
}

static Bytes number(Arena *arena, Bytes before, uint64_t field, int64_t value) {
    return varint(arena, varint(arena, before, field << 3), (uint64_t)value);
}

static Bytes nested(Arena *arena, Bytes before, uint64_t field, Bytes inner) {
    return append(arena, varint(arena, varint(arena, before, field << 3 | 2), inner.size), inner);
}

static Bytes string(Arena *arena, Bytes before, uint64_t field, const char *text) {
    return nested(arena, before, field, (Bytes){(const unsigned char *)text, strlen(text)});
}

enum { FLOAT = 1, INT8 = 3, INT64 = 7, FLOAT16 = 10, DOUBLE = 11, COMPLEX64 = 14, BFLOAT16 = 16 };

/* A vector named "w", as yet without values. */
static Bytes vector(Arena *arena, int dtype, int64_t length) {
    return string(arena, number(arena, number(arena, none, 1, length), 2, dtype), 8, "w");
}

static Bytes node(Arena *arena, const char *op, const char *output) {
    return string(arena, string(arena, none, 4, op), 2, output);
}

static Bytes attribute(Arena *arena, const char *name, int type) {
    return number(arena, string(arena, none, 1, name), 20, type);
}

/* A model whose graph has one part, and the output "w". */
static Bytes model_of(Arena *arena, uint64_t field, Bytes part) {
    Bytes graph = nested(arena, nested(arena, none, field, part), 12, string(arena, none, 1, "w"));
    return nested(arena, nested(arena, number(arena, none, 1, 8), 7, graph), 8, number(arena, none, 2, 17));
}

static Bytes with_entry(Arena *arena, Bytes before, uint64_t field, const char *key, const char *value) {
    return nested(arena, before, field, string(arena, string(arena, none, 1, key), 2, value));
}

static const Tensor *parse(Arena *arena, Bytes bytes) {
    Tensor tensor = tensor_parse(arena, "t.pb", bytes);
    return arena_copy(arena, &tensor, sizeof tensor);
}

ARENA_TEST(values_are_read_from_any_field) {
    assert_elements(
        parse(arena, append(arena, vector(arena, FLOAT, 2), BYTES("\x25\0\0\x80\x3F\x25\0\0\0\x40"))), F32,
        float, 1, 2);
    assert_elements(parse(arena, number(arena, vector(arena, INT8, 1), 5, -3)), I8, int8_t, -3);
    assert_elements(parse(arena, number(arena, vector(arena, FLOAT16, 1), 5, 0xBC00)), F16, uint16_t, 0xBC00);
    assert_elements(parse(arena, number(arena, vector(arena, BFLOAT16, 1), 5, 0x3FC0)), BF16, uint16_t,
                    0x3FC0);
    assert_elements(parse(arena, number(arena, vector(arena, INT64, 1), 7, INT64_MIN)), I64, int64_t,
                    INT64_MIN);
    assert_elements(parse(arena, nested(arena, vector(arena, DOUBLE, 1), 10, BYTES("\0\0\0\0\0\0\0\x40"))),
                    F64, double, 2);
    assert_fails_with(STATUS_BAD_INPUT, "takes 2 bytes",
                      parse(arena, number(arena, vector(arena, INT8, 2), 5, 1)));
    assert_fails_with(STATUS_BAD_INPUT, "neither a .npy file", parse(arena, BYTES("1.0, 2.0\n")));
}

ARENA_TEST(weights_are_not_copied) {
    for (uint64_t field = 4; field <= 9; field += 5) { /* float_data and raw_data */
        Bytes file = model_of(arena, 5, nested(arena, vector(arena, FLOAT, 1), field, BYTES("\0\0\x80\x3F")));
        const Tensor *weight = value_of(load(arena, file), "w")->constant;
        assert_elements(weight, F32, float, 1);
        assert_in_range((uintptr_t)weight->data, (uintptr_t)file.data, (uintptr_t)(file.data + file.size));
        assert_survives_lack_of_memory(file, none);
    }
}

static Bytes external(Arena *arena, const char *location, const char *offset) {
    Bytes tensor = with_entry(arena, number(arena, vector(arena, INT8, 2), 14, 1), 13, "location", location);
    return model_of(arena, 5, with_entry(arena, tensor, 13, "offset", offset));
}

ARENA_TEST(external_data_is_found_and_bounded) {
    Bytes data = BYTES("\1\2\3");
    assert_ptr_equal(value_of(load_with(arena, external(arena, "d", "1"), data), "w")->constant->data,
                     data.data + 1);
    assert_fails_with(STATUS_BAD_INPUT, "truncated", load_with(arena, external(arena, "d", "2"), data));
    assert_fails_with(STATUS_BAD_INPUT, "past the end",
                      load_with(arena, external(arena, "d", "18446744073709551615"), data));
    assert_fails_with(STATUS_BAD_INPUT, "not a number", load_with(arena, external(arena, "d", "-1"), data));
    assert_fails_with(STATUS_BAD_INPUT, "folder", load_with(arena, external(arena, "../d", "0"), data));
    assert_fails_with(STATUS_BAD_INPUT, "Git LFS",
                      load_with(arena, external(arena, "d", "0"), BYTES("version https://git-lfs")));
}

ARENA_TEST(attributes_and_metadata_survive_as_json) {
    Bytes op = string(arena, node(arena, "Gelu", "w"), 7, "com.example");
    op = nested(arena, op, 5, append(arena, attribute(arena, "alpha", 1), BYTES("\x15\xCD\xCC\xCC\x3D")));
    op = nested(arena, op, 5, number(arena, attribute(arena, "ends", 7), 8, INT64_MAX - 1));
    op = nested(arena, op, 5, attribute(arena, "no_strings", 8));
    op = nested(arena, op, 5, string(arena, attribute(arena, "mode", 3), 4, "edge"));
    Bytes file = with_entry(arena, with_entry(arena, model_of(arena, 1, op), 14, "names", "old"), 14, "names",
                            "{0: 'cat'}");
    const Model *model = round_trip(arena, load(arena, file));
    const Attr *attrs = model->nodes.items->attrs.items;
    assert_string_equal(model->nodes.items->op, "com.example.Gelu");
    assert_true(model->opset == 17 && attrs[0].reals[0] == 0.1F && attrs[1].integers[0] == INT64_MAX - 1);
    assert_string_equal(attrs[3].strings[0], "edge");
    assert_int_equal(model->metadata.count, 1);
    assert_string_equal(model->metadata.items->value, "{0: 'cat'}");
}

ARENA_TEST(weights_in_constant_nodes_become_constants) {
    Bytes tensor = nested(arena, vector(arena, INT8, 20), 9, BYTES("12345678901234567890"));
    Bytes op = nested(arena, node(arena, "Constant", "w"), 5,
                      nested(arena, attribute(arena, "value", 4), 5, tensor));
    const Model *model = round_trip(arena, load(arena, model_of(arena, 1, op)));
    assert_int_equal(model->nodes.count, 0);
    assert_tensor(value_of(model, "w")->constant, I8, "12345678901234567890", 20);
}

static void assert_loads_but_is_not_saved(Arena *arena, Bytes file, const char *reason) {
    const char *folder = scratch_folder(arena);
    const Model *model = load(arena, file);
    assert_fails_with(STATUS_UNSUPPORTED, reason,
                      model_save(arena, model, path_join(arena, folder, "m.json")));
    assert_int_equal(list_files(arena, folder).count, 0);
}

ARENA_TEST(what_the_format_lacks_is_never_dropped) {
    Bytes op = node(arena, "If", "w");
    Bytes branch = attribute(arena, "branches", 10), word = string(arena, attribute(arena, "s", 3), 4, "inf");
    assert_loads_but_is_not_saved(arena, model_of(arena, 5, vector(arena, COMPLEX64, 0)), "complex64");
    assert_loads_but_is_not_saved(arena, model_of(arena, 1, nested(arena, op, 5, branch)),
                                  "list of subgraphs");
    assert_loads_but_is_not_saved(arena, model_of(arena, 1, nested(arena, op, 5, word)),
                                  "read back as a number");
    assert_loads_but_is_not_saved(arena, model_of(arena, 1, string(arena, op, 3, "\xE9")), "UTF-8");
    assert_loads_but_is_not_saved(arena, model_of(arena, 11, string(arena, none, 1, "w")), "not declared");
}

ARENA_TEST(a_truncated_model_is_refused_wherever_it_ends) {
    Bytes file = model_of(arena, 1, node(arena, "Relu", "w"));
    for (volatile size_t size = 1; size < file.size; size++)
        assert_fails_with(STATUS_BAD_INPUT, "truncated", load(arena, (Bytes){file.data, size}));
}

ARENA_TEST(a_small_file_cannot_ask_for_any_amount_of_memory) {
    enum { COUNT = 8 << 20 };
    uint16_t *empty_attributes = NEW_N(arena, uint16_t, COUNT);
    for (int i = 0; i < COUNT; i++)
        empty_attributes[i] = 5 << 3 | 2;
    Bytes op = {(const unsigned char *)empty_attributes, COUNT * sizeof *empty_attributes};
    assert_fails_with(STATUS_BAD_INPUT, "limit of 1 GiB", load(arena, model_of(arena, 1, op)));
}

ARENA_TEST(the_models_of_onnx_test_data_survive_as_json) {
    glob_t found;
    if (glob("/usr/share/libonnx-testdata/data/*/*/model.onnx", 0, NULL, &found) != 0)
        skip();
    Arena *one = arena_child(arena);
    size_t saved = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const Model *model = model_load(one, found.gl_pathv[i], NULL);
        Status status;
        CATCH(status, round_trip(one, model));
        assert_true(status == STATUS_OK || status == STATUS_UNSUPPORTED);
        saved += status == STATUS_OK;
        arena_release(one);
    }
    assert_true(saved > found.gl_pathc * 3 / 4);
    globfree(&found);
}

/* "w", of f32 and of any rank. */
static Bytes any_floats(Arena *arena) {
    return nested(arena, string(arena, none, 1, "w"), 2,
                  nested(arena, none, 1, number(arena, none, 1, FLOAT)));
}

ARENA_TEST(declarations_are_hints_and_initializers_are_defaults) {
    const Declared *input =
        value_of(round_trip(arena, load(arena, model_of(arena, 11, any_floats(arena)))), "w")->declared;
    assert_true(input->is_loose && !input->has_shape);

    Bytes graph = nested(arena, none, 5, nested(arena, vector(arena, FLOAT, 1), 9, BYTES("\0\0\x80\x3F")));
    graph = nested(arena, nested(arena, graph, 11, any_floats(arena)), 12, any_floats(arena));
    const Model *model = round_trip(arena, load(arena, nested(arena, number(arena, none, 1, 8), 7, graph)));
    assert_int_equal(model->inputs.count, 0);
    assert_false(value_of(model, "w")->overridable->has_shape);
}

/* A node of the domain "d". */
static Bytes call(Arena *arena, const char *name, const char *output) {
    return string(arena, node(arena, name, output), 7, "d");
}

/* A function of the domain "d" with the output "r", as yet without nodes. */
static Bytes function(Arena *arena, const char *name) {
    return string(arena, string(arena, string(arena, none, 1, name), 10, "d"), 5, "r");
}

static Bytes with_integer(Arena *arena, Bytes before, uint64_t field, const char *name, int64_t value) {
    return nested(arena, before, field, number(arena, attribute(arena, name, 2), 3, value));
}

static Bytes with_reference(Arena *arena, Bytes before, const char *name, const char *to) {
    return nested(arena, before, 5, string(arena, attribute(arena, name, 2), 21, to));
}

ARENA_TEST(functions_are_inlined_with_their_attributes) {
    Bytes op =
        with_reference(arena, with_reference(arena, node(arena, "Op", "t"), "given", "a"), "default", "b");
    op = with_integer(arena, with_reference(arena, op, "absent", "c"), 5, "__note", 0);
    Bytes inner = nested(arena, string(arena, function(arena, "Inner"), 4, "optional"), 7,
                         string(arena, op, 1, "optional"));
    inner = nested(arena, inner, 7, string(arena, node(arena, "Neg", "r"), 1, "t"));
    inner = with_integer(arena, with_integer(arena, inner, 11, "a", 1), 11, "b", 2);
    Bytes outer = nested(arena, function(arena, "Outer"), 7,
                         with_reference(arena, call(arena, "Inner", "t"), "a", "k"));
    outer = nested(arena, outer, 7, call(arena, "Inner", "r"));
    Bytes file = model_of(arena, 1, with_integer(arena, call(arena, "Outer", "w"), 5, "k", 7));
    file = nested(arena, nested(arena, file, 25, outer), 25, inner);
    assert_survives_lack_of_memory(file, none);

    const Model *model = round_trip(arena, load(arena, file));
    const ModelNode *nodes = model->nodes.items;
    assert_int_equal(model->nodes.count, 4);
    assert_string_equal(nodes[0].name, "Outer#0/Inner/Op");
    assert_int_equal(nodes[0].inputs.items[0], NO_VALUE);
    assert_int_equal(nodes[0].attrs.count, 2);
    assert_true(nodes[0].attrs.items[0].integers[0] == 7 && nodes[0].attrs.items[1].integers[0] == 2);
    assert_int_equal(nodes[2].attrs.items[0].integers[0], 1);
    assert_int_equal(nodes[3].inputs.items[0], nodes[2].outputs.items[0]);
    assert_int_equal(value_of(model, "w")->producer, 3);
}

/* Each function calls the next `calls` times, and the last holds one node. */
static Bytes nested_calls(Arena *arena, int depth, int calls) {
    Bytes file = model_of(arena, 1, call(arena, "F1", "w"));
    for (int level = 1; level < depth; level++) {
        Bytes body = function(arena, arena_format(arena, "F%d", level));
        for (int i = 0; i < calls; i++)
            body = nested(arena, body, 7, call(arena, arena_format(arena, "F%d", level + 1), i ? "" : "r"));
        file = nested(arena, file, 25, body);
    }
    return nested(
        arena, file, 25,
        nested(arena, function(arena, arena_format(arena, "F%d", depth)), 7, node(arena, "Op", "r")));
}

ARENA_TEST(inlining_has_limits) {
    assert_int_equal(load(arena, nested_calls(arena, 64, 1))->nodes.count, 1);
    assert_fails_with(STATUS_BAD_INPUT, "limit of 64 calls", load(arena, nested_calls(arena, 65, 1)));
    assert_fails_with(STATUS_BAD_INPUT, "limit of 1000000", load(arena, nested_calls(arena, 60, 2)));
    Bytes endless = nested(arena, function(arena, "F"), 7, call(arena, "F", "r"));
    assert_fails_with(STATUS_BAD_INPUT, "\"F\" calls itself",
                      load(arena, nested(arena, model_of(arena, 1, call(arena, "F", "w")), 25, endless)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_read_from_any_field),
        cmocka_unit_test(weights_are_not_copied),
        cmocka_unit_test(external_data_is_found_and_bounded),
        cmocka_unit_test(attributes_and_metadata_survive_as_json),
        cmocka_unit_test(weights_in_constant_nodes_become_constants),
        cmocka_unit_test(what_the_format_lacks_is_never_dropped),
        cmocka_unit_test(a_truncated_model_is_refused_wherever_it_ends),
        cmocka_unit_test(a_small_file_cannot_ask_for_any_amount_of_memory),
        cmocka_unit_test(the_models_of_onnx_test_data_survive_as_json),
        cmocka_unit_test(declarations_are_hints_and_initializers_are_defaults),
        cmocka_unit_test(functions_are_inlined_with_their_attributes),
        cmocka_unit_test(inlining_has_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

ARENA_TEST(a_build_without_the_importer_says_so) {
    assert_fails_with(STATUS_UNSUPPORTED, "cannot read ONNX", load(arena, BYTES("\x08\x08")));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_build_without_the_importer_says_so)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#endif
