#include <math.h>
#include <unistd.h>

#include "base/json_syntax.h"
#include "base/text.h"
#include "graph_json/builder.h"
#include "graph_json/load.h"
#include "graph_json/random.h"
#include "tests/graph_json/loading.h"

/* A graph from "x" to "y". `more` is further keys, each followed by a comma. */
static Bytes graph(Arena *arena, const char *more, const char *nodes) {
    return quoted(
        arena,
        arena_format(
            arena,
            "{'inputs': [{'name': 'x', 'shape': ['n', null, 3.0]}], %s\n'nodes': [%s], 'outputs': ['y']}",
            more, nodes));
}

#define RELU "{'op': 'Relu', 'inputs': ['x'], 'outputs': ['y']}"

static const Tensor *constant(Arena *arena, const char *keys) {
    const char *more = arena_format(arena, "'constants': [{'name': 'c', %s}],", keys);
    return value_of(load(arena, graph(arena, more, RELU)), "c")->constant;
}

static Bytes safetensors(Arena *arena, const char *header, Bytes data) {
    Text text = {.arena = arena};
    text_append(&text, (const char *)&(uint64_t){strlen(header)}, sizeof(uint64_t));
    text_add(&text, (const char *)quoted(arena, header).data);
    text_append(&text, (const char *)data.data, data.size);
    return (Bytes){(const unsigned char *)text.chars, text.length};
}

static Bytes one_weight(Arena *arena) {
    return safetensors(arena,
                       "{'__metadata__': {}, 'w': {'dtype': 'U8', 'shape': [2], 'data_offsets': [0, 2]}}",
                       BYTES("\7\11"));
}

ARENA_TEST(defaults_fill_in_what_is_left_out) {
    const Model *model = load(arena, graph(arena, "", RELU));
    const Declared *x = value_of(model, "x")->declared;
    assert_int_equal(model->opset, DEFAULT_OPSET);
    assert_string_equal(model->name, "m");
    assert_true(x->has_dtype && x->dtype == F32 &&
                shape_equal(&x->shape, &(Shape){3, {UNKNOWN_DIM, UNKNOWN_DIM, 3}}));
    assert_string_equal(x->dim_names[0], "n");
    assert_null(x->dim_names[1]);
    assert_string_equal(model_node_label(arena, model->nodes.items), "node 0 (Relu)");
}

ARENA_TEST(the_hash_follows_meaning_and_not_spelling) {
    const char *pattern = "{'op': 'Elu', 'inputs': ['x'], 'outputs': ['t'], 'attrs': {'a': %s, 'b': 1}},"
                          "{'op': 'Sub', 'inputs': [%s], 'outputs': ['y']}";
    Hash plain = model_hash(load(arena, graph(arena, "", arena_format(arena, pattern, "2", "'t', 'x'"))));
    const Model *shuffled = load(
        arena, graph(arena, "'name': 'other',",
                     "{'outputs': ['y'], 'op': 'Sub', 'inputs': ['t', 'x']},"
                     "{'op': 'Elu', 'attrs': {'b': true, 'a': 2.0}, 'inputs': ['x'], 'outputs': ['t']}"));
    assert_true(hash_equal(plain, model_hash(shuffled)));
    assert_int_equal(shuffled->nodes.items[0].position, 1);
    assert_int_equal(value_of(shuffled, "t")->producer, 0);
    assert_false(hash_equal(
        plain, model_hash(load(arena, graph(arena, "", arena_format(arena, pattern, "3", "'t', 'x'"))))));
    assert_false(hash_equal(
        plain, model_hash(load(arena, graph(arena, "", arena_format(arena, pattern, "2", "'x', 't'"))))));
}

ARENA_TEST(a_long_chain_in_reverse_needs_no_deep_stack) {
    enum { LENGTH = 200000 };
    Text nodes = {.arena = arena};
    text_format(&nodes, "{'op':'Neg','inputs':['%d'],'outputs':['y']}", LENGTH - 1);
    for (int i = LENGTH - 1; i > 1; i--)
        text_format(&nodes, ",{'op':'Neg','inputs':['%d'],'outputs':['%d']}", i - 1, i);
    text_add(&nodes, ",{'op':'Neg','inputs':['x'],'outputs':['1']}");
    const Model *model = load(arena, graph(arena, "", text_string(&nodes)));
    assert_int_equal(model->nodes.count, LENGTH);
    for (int i = 0; i < LENGTH; i++)
        assert_int_equal(model->nodes.items[i].position, LENGTH - 1 - i);
}

ARENA_TEST(constants_may_be_flat_nested_or_scalar) {
    assert_elements(constant(arena, "'shape': [2, 1], 'data': [0.1, '-inf']"), F32, float, 0.1F, -INFINITY);
    assert_elements(constant(arena, "'dtype': 'float16', 'data': 1"), F16, uint16_t, 0x3C00);
    assert_elements(constant(arena, "'dtype': 'bool', 'data': [true, 0]"), BOOL, uint8_t, 1, 0);
    assert_elements(constant(arena, "'dtype': 'i64', 'data': ['9007199254740993']"), I64, int64_t,
                    9007199254740993);
    const Tensor *nested = constant(arena, "'dtype': 'i8', 'data': [[1, 2, 3], [4, 5, -6]]");
    assert_elements(nested, I8, int8_t, 1, 2, 3, 4, 5, -6);
    assert_string_equal(shape_text(arena, &nested->shape), "[2, 3]");
}

/* These are the vectors of docs/graph-format.md. They must never change. */
ARENA_TEST(random_constants_match_the_test_vectors) {
    assert_true(random_bits(1, 0) == 0x910A2DEC89025CC1U && random_bits(1, 3) == 0x71C18690EE42C90BU);
    assert_elements(constant(arena, "'shape': [4], 'random': {'seed': 1, 'low': -0.1, 'high': 0.1}"), F32,
                    float, 0.013312304F, 0.049156345F, 0.09420054F, -0.011128163F);
    assert_elements(constant(arena, "'dtype': 'i32', 'shape': [4], 'random': {'seed': 1, 'high': 100}"), I32,
                    int32_t, 65, 19, 90, 35);
}

ARENA_TEST(bad_constants_say_why) {
    static const char *const cases[][2] = {
        {"'shape': [3], 'data': [1, 2]", "constant \"c\": the shape [3] takes 3 values, but the data has 2"},
        {"'shape': [1, 2], 'data': [[1], [2]]", "nested as [2, 1]"},
        {"'data': [[1], [2, 3]]", "this list has 2 items"},
        {"'dtype': 'u8', 'data': [256]", "256 does not fit u8"},
        {"'data': [1e39]", "too large for f32"},
        {"'dtype': 'F32', 'data': [1]", "did you mean \"f32\"?"},
        {"'shape': [1]", "either \"data\" or \"random\""},
        {"'shape': [1], 'random': {'sed': 1}", "did you mean \"seed\"?"},
        {"'shape': [1], 'random': {'low': 2}", "\"low\" is above"},
        {"'dtype': 'i8', 'shape': [1], 'random': {'high': 129}", "does not fit i8"},
        {"'shape': [100000, 100000], 'random': {}", "limit of 4 GiB"},
        {"'shape': [4294967296, 4294967296], 'data': []", "limit of 2^40"},
        {"'shape': [1, 1, 1, 1, 1, 1, 1, 1, 1], 'data': [1]", "limit of 8"},
    };
    for (volatile int i = 0; i < COUNT_OF(cases); i++)
        assert_fails_with(STATUS_BAD_INPUT, cases[i][1], constant(arena, cases[i][0]));
}

ARENA_TEST(bad_nodes_say_why) {
    static const char *const cases[][2] = {
        {"{'Op': 'Relu'}", "m: line 2, column 12: unknown key \"Op\"; did you mean \"op\"?"},
        {"{'op': 'Relu', 'inputs': ['x']}", "node 0 (Relu): the key \"outputs\" is missing"},
        {"{'op': 'Relu', 'inputs': 'x', 'outputs': ['y']}", "\"inputs\" must be a list"},
        {"{'op': 'Relu', 'name': 'r', 'inputs': ['X'], 'outputs': ['y']}",
         "node \"r\" (Relu): input \"X\" is not a graph input, a constant, a weight or a node's output; did "
         "you mean \"x\"?"},
        {"{'op': 'Relu', 'inputs': ['x'], 'outputs': ['z']}", "output \"y\" is not"},
        {RELU "," RELU,
         "duplicate name \"y\": it is an output of node 0 (Relu), and also an output of node 1"},
        {"{'op': 'Relu', 'inputs': ['x'], 'outputs': ['x']}", "it is a graph input"},
        {"{'op': 'Neg', 'inputs': ['y'], 'outputs': ['y']}", "cycle: node 0 (Neg) -> node 0 (Neg)"},
        {"{'op': 'A', 'inputs': ['u'], 'outputs': ['y']}, {'op': 'B', 'inputs': ['y'], 'outputs': ['t']},"
         "{'op': 'C', 'inputs': ['t'], 'outputs': ['u']}",
         "cycle: node 0 (A) -> node 1 (B) -> node 2 (C) -> node 0 (A)"},
        {"{'op': 'Pad', 'inputs': [], 'outputs': ['y'], 'attrs': {'pads': [1, 'a']}}", "expected a number"},
    };
    for (volatile int i = 0; i < COUNT_OF(cases); i++)
        assert_fails_with(STATUS_BAD_INPUT, cases[i][1], load(arena, graph(arena, "", cases[i][0])));
    assert_fails_with(STATUS_UNSUPPORTED, "version 3",
                      load(arena, graph(arena, "'clfuse': 3, 'new': 1,", RELU)));
    assert_fails_with(STATUS_BAD_INPUT, "write null or a name",
                      load(arena, quoted(arena, "{'inputs': [{'name': 'x', 'shape': [-1]}]}")));
}

ARENA_TEST(other_kinds_of_file_are_named) {
    const Bytes pointer = BYTES("version https://git-lfs.github.com/spec/v1\noid sha256:0\n");
    assert_fails_with(STATUS_BAD_INPUT, "m: this is a Git LFS pointer", load(arena, pointer));
    assert_fails_with(STATUS_BAD_INPUT, "w: this is a Git LFS pointer",
                      load_with(arena, graph(arena, "'weights': 'w',", RELU), pointer));
    assert_fails_with(STATUS_BAD_INPUT, "TensorFlow Lite", load(arena, BYTES("\x1C\0\0\0TFL3")));
    assert_fails_with(STATUS_BAD_INPUT, "PyTorch", load(arena, BYTES("PK\3\4\0\0")));
    assert_fails_with(STATUS_BAD_INPUT, "PyTorch", load(arena, BYTES("\x80\2\x8A\n")));
    assert_fails_with(STATUS_BAD_INPUT, "no graph", load(arena, one_weight(arena)));
    assert_fails_with(STATUS_BAD_INPUT, "empty", load(arena, BYTES("")));
}

ARENA_TEST(weights_are_used_in_place_and_checked) {
    Bytes model = graph(arena, "'weights': 'w',", RELU), weights = one_weight(arena);
    assert_ptr_equal(value_of(load_with(arena, model, weights), "w")->constant->data,
                     weights.data + weights.size - 2);
    assert_survives_lack_of_memory(model, weights);
    assert_fails_with(STATUS_BAD_INPUT, "truncated",
                      load_with(arena, model, (Bytes){weights.data, weights.size - 1}));
    assert_fails_with(STATUS_BAD_INPUT, "truncated", load_with(arena, model, (Bytes){weights.data, 20}));
    const char *entry = "{'w': {'dtype': '%s', 'shape': [1], 'data_offsets': [0, 2]}}";
    assert_fails_with(
        STATUS_BAD_INPUT, "w: tensor \"w\": the shape [1] takes 4 bytes",
        load_with(arena, model, safetensors(arena, arena_format(arena, entry, "F32"), BYTES("12"))));
    const Model *foreign =
        load_with(arena, model, safetensors(arena, arena_format(arena, entry, "C64"), BYTES("12")));
    assert_holds(value_of(foreign, "w")->unsupported, "C64");
}

ARENA_TEST(weights_stay_within_the_folder) {
    static const char *const paths[] = {"../w", "a/../../w", "/w", "..\\\\w", "C:w", "\\\\\\\\host\\\\w", ""};
    for (volatile int i = 0; i < COUNT_OF(paths); i++)
        assert_fails_with(STATUS_BAD_INPUT, "within this file's folder",
                          load_with(arena,
                                    graph(arena, arena_format(arena, "'weights': '%s',", paths[i]), RELU),
                                    one_weight(arena)));
}

/* The Hugging Face cache is laid out so. */
ARENA_TEST(weights_are_found_beside_a_link_and_through_one) {
    const char *blobs = scratch_folder(arena), *folder = path_join(arena, scratch_folder(arena), "my models");
    const char *path = path_join(arena, folder, "net.v2.json");
    Bytes model = graph(arena, "'weights': 'w..1',", RELU), weights = one_weight(arena);
    make_directories(folder);
    file_save(arena, path_join(arena, blobs, "1"), model.data, model.size);
    file_save(arena, path_join(arena, blobs, "2"), weights.data, weights.size);
    assert_int_equal(symlink(path_join(arena, blobs, "1"), path), 0);
    assert_fails_with(STATUS_BAD_INPUT, "net.v2.json: cannot read its weights",
                      model_load(arena, path, NULL));
    assert_int_equal(symlink(path_join(arena, blobs, "2"), path_join(arena, folder, "w..1")), 0);
    const Model *loaded = model_load(arena, path, NULL);
    assert_elements(value_of(loaded, "w")->constant, U8, uint8_t, 7, 9);
    assert_string_equal(loaded->name, "net.v2");

    const char *alias = path_join(arena, scratch_folder(arena), "latest.json");
    file_save(arena, path_join(arena, folder, "real.json"), model.data, model.size);
    assert_int_equal(symlink(path_join(arena, folder, "real.json"), alias), 0);
    assert_elements(value_of(model_load(arena, alias, NULL), "w")->constant, U8, uint8_t, 7, 9);

    /* Two links lead to the model's folder, where the model is a link too. */
    const char *outer = path_join(arena, path_folder(arena, alias), "outer.json");
    assert_int_equal(symlink(path, path_join(arena, path_folder(arena, alias), "inner.json")), 0);
    assert_int_equal(symlink("inner.json", outer), 0);
    assert_elements(value_of(model_load(arena, outer, NULL), "w")->constant, U8, uint8_t, 7, 9);
}

ARENA_TEST(saving_loses_nothing) {
    const char *more = "'metadata': {'labels': ['a', 1.50], 'by': '\\u732b'}, 'constants': ["
                       "{'name': 'bytes', 'dtype': 'u8', 'shape': [33], 'random': {}}, {'name': '\\n/\\\\', "
                       "'shape': [40], 'random': {}},"
                       "{'name': '__metadata__', 'shape': [40], 'random': {}}, {'name': 'empty', 'shape': "
                       "[0, 2], 'data': []},"
                       "{'name': 'odd', 'data': [-0.0, 'inf', 1e-45]}],";
    const char *node =
        "{'op': 'F', 'name': 'f', 'inputs': ['', 'x'], 'outputs': ['y', ''], 'attrs': {'none': [],"
        "'end': 9223372036854775807, 'low': '-inf', 'zero': -0.0, 'words': ['nan', 'a'], 'digits': '12', "
        "'t': {'data': [1]}}}";
    const Model *model = round_trip(arena, load(arena, graph(arena, more, node)));
    const Attr *attrs = model->nodes.items->attrs.items;
    assert_true(attrs[0].is_list && attrs[0].count == 0 && attrs[0].integers);
    assert_true(attrs[1].integers[0] == INT64_MAX && !attrs[1].is_list);
    assert_true(attrs[2].reals[0] == -INFINITY && !attrs[2].integers);
    assert_true(signbit(attrs[3].reals[0]) && attrs[4].kind == ATTR_STRINGS && attrs[5].kind == ATTR_STRINGS);
    assert_int_equal(model->nodes.items->inputs.items[0], NO_VALUE);
    assert_string_equal(model->nodes.items->name, "f");
    assert_string_equal(model->metadata.items[0].value, "[\"a\",1.50]");
    assert_string_equal(model->metadata.items[1].value, "\xE7\x8C\xAB");
    assert_int_equal((uintptr_t)value_of(model, "\n/\\")->constant->data % sizeof(float), 0);
}

ARENA_TEST(saving_replaces_only_a_graph_and_its_own_weights) {
    const Model *model =
        load(arena, graph(arena, "'constants': [{'name': 'c', 'shape': [40], 'random': {}}],", RELU));
    const char *folder = scratch_folder(arena), *path = path_join(arena, folder, "a.json");
    model_save(arena, model, path);
    model_save(arena, model, path);
    file_remove(path);
    assert_fails_with(STATUS_BAD_INPUT, "would replace a.safetensors", model_save(arena, model, path));
    assert_false(file_exists(path));
    file_save(arena, path_join(arena, folder, "b.onnx"), "\10\7", 2);
    assert_fails_with(STATUS_BAD_INPUT, "it is no JSON graph",
                      model_save(arena, model, path_join(arena, folder, "b.onnx")));
}

static Bytes repeated(Arena *arena, const char *start, const char *item, int count, const char *end) {
    Text text = {.arena = arena};
    text_add(&text, start);
    for (int i = 0; i < count; i++)
        text_add(&text, item);
    text_add(&text, end);
    return (Bytes){(const unsigned char *)text.chars, text.length};
}

ARENA_TEST(limits_are_named) {
    assert_fails_with(STATUS_BAD_INPUT, "limit",
                      load(arena, repeated(arena, "[", "0,", MAX_JSON_VALUES, "0]")));
    unsigned char *huge = arena_alloc(arena, (size_t)MAX_JSON_BYTES + 1, 1);
    memcpy(huge, "{  }", sizeof "{  }");
    assert_fails_with(STATUS_BAD_INPUT, "256 MiB", load(arena, (Bytes){huge, (size_t)MAX_JSON_BYTES + 1}));
    memcpy(huge, &(uint64_t){100000001}, sizeof(uint64_t));
    huge[sizeof(uint64_t)] = '{';
    assert_fails_with(STATUS_BAD_INPUT, "100 MB",
                      load_with(arena, graph(arena, "'weights': 'w',", RELU), (Bytes){huge, MAX_JSON_BYTES}));
    Model *model = NEW(arena, Model);
    *model = (Model){"m", .nodes = {.count = MAX_NODES}};
    assert_fails_with(
        STATUS_BAD_INPUT, "1000000",
        builder_add_node(&(ModelBuilder){.arena = arena, .scratch = arena, .model = model}, "Relu", "", 0));
}

ARENA_TEST(a_graph_is_saved_in_the_lowest_version_that_holds_it) {
    static const char *const cases[][2] = {
        {"", "\"clfuse\": 1"},
        {"'shapes': 'loose',", "\"clfuse\": 2"},
        {"'constants': [{'name': 'c', 'data': 1}], 'overridable': ['c'],", "\"clfuse\": 2"},
        {"'constants': [{'name': 'c', 'dtype': 'f64', 'data': 0.1234567890123}],", "\"clfuse\": 2"},
        {"'constants': [{'name': 'c', 'dtype': 'f64', 'shape': [40], 'random': {}}],", "\"clfuse\": 2"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Bytes text = file_map(arena, round_trip(arena, load(arena, graph(arena, cases[i][0], RELU)))->path);
        assert_holds(arena_substring(arena, (const char *)text.data, text.size), cases[i][1]);
    }
    assert_fails_with(STATUS_BAD_INPUT, "must be a constant",
                      load(arena, graph(arena, "'overridable': ['x'],", RELU)));
    assert_fails_with(STATUS_BAD_INPUT, "\"strict\" or \"loose\"",
                      load(arena, graph(arena, "'shapes': 'lax',", RELU)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults_fill_in_what_is_left_out),
        cmocka_unit_test(the_hash_follows_meaning_and_not_spelling),
        cmocka_unit_test(a_long_chain_in_reverse_needs_no_deep_stack),
        cmocka_unit_test(constants_may_be_flat_nested_or_scalar),
        cmocka_unit_test(random_constants_match_the_test_vectors),
        cmocka_unit_test(bad_constants_say_why),
        cmocka_unit_test(bad_nodes_say_why),
        cmocka_unit_test(other_kinds_of_file_are_named),
        cmocka_unit_test(weights_are_used_in_place_and_checked),
        cmocka_unit_test(weights_stay_within_the_folder),
        cmocka_unit_test(weights_are_found_beside_a_link_and_through_one),
        cmocka_unit_test(saving_loses_nothing),
        cmocka_unit_test(saving_replaces_only_a_graph_and_its_own_weights),
        cmocka_unit_test(limits_are_named),
        cmocka_unit_test(a_graph_is_saved_in_the_lowest_version_that_holds_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
