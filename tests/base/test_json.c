#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json_reader.h"
#include "base/json_writer.h"
#include "base/suggest.h"
#include "tests/support/fixture.h"

static Json parse_bytes(Arena *arena, const void *data, size_t size) {
    return json_parse(arena, "f.json", (Bytes){data, size});
}

static Json parse(Arena *arena, const char *text) {
    return parse_bytes(arena, text, strlen(text));
}

ARENA_TEST(the_writer_lays_out_and_escapes) {
    Text text = {.arena = arena};
    JsonWriter out = {.text = &text};
    json_open_object(&out, NULL, JSON_LINES);
    json_put_string(&out, "s", "\"\\\n\x1B\xC3\xA9\xFF");
    json_open_array(&out, "line", JSON_ONE_LINE);
    json_put_integers(&out, NULL, (int64_t[]){1, INT64_MIN}, 2);
    json_put_real(&out, NULL, NAN);
    json_put_real(&out, NULL, -0.0);
    json_put_float(&out, NULL, 0.1F);
    json_put_bool(&out, NULL, true);
    json_close_array(&out);
    json_open_array(&out, "none", JSON_LINES);
    json_close_array(&out);
    json_put_raw(&out, "raw", "[\n  1\n]\n");
    json_close_object(&out);
    assert_string_equal(text_string(&text),
                        "{\n"
                        "  \"s\": \"\\\"\\\\\\n\\u001b\xC3\xA9\xEF\xBF\xBD\",\n"
                        "  \"line\": [[1, -9223372036854775808], null, -0.0, 0.1, true],\n"
                        "  \"none\": [],\n"
                        "  \"raw\": [\n    1\n  ]\n"
                        "}\n");
    assert_true(out.mended);
}

static void assert_floats_survive(Arena *arena) {
    /* The first one's shortest spelling reads back wrongly by way of a double. */
    const float floats[] = {0x1.5c87fap-84F, FLT_MAX, FLT_MIN, 0x1p-149F, -0.0F, 0.1F, 1234.5F, 16777216.0F};
    for (int i = 0; i < COUNT_OF(floats); i++) {
        Text text = {.arena = arena};
        json_put_float(&(JsonWriter){.text = &text}, NULL, floats[i]);
        float back = (float)json_real(parse(arena, text_string(&text)));
        assert_memory_equal(&back, &floats[i], sizeof back);
    }
}

ARENA_TEST(floats_read_back_exactly) {
    assert_floats_survive(arena);
}

ARENA_TEST(a_decimal_comma_changes_nothing) {
    use_decimal_comma(arena);
    assert_true(json_real(json_first(parse(arena, "[1.5,2]"), JSON_ARRAY)) == 1.5);
    assert_floats_survive(arena);
}

ARENA_TEST(integers_are_exact_however_they_are_spelled) {
    assert_true(json_integer(parse(arena, "9223372036854775807"), 0, INT64_MAX) == INT64_MAX);
    assert_true(json_integer(json_get(parse(arena, "{\"a\\\"\" : 9007199254740993}"), "a\""), 0, INT64_MAX) ==
                9007199254740993);
    assert_true(json_integer(parse(arena, "\"-9223372036854775808\""), INT64_MIN, 0) == INT64_MIN);
    assert_int_equal(json_integer(parse(arena, "3.0"), 0, 9), 3);
    assert_fails_with(STATUS_BAD_INPUT, "whole number", json_integer(parse(arena, "3.5"), 0, 9));
    assert_fails_with(STATUS_BAD_INPUT, "64 bits", json_integer(parse(arena, "9223372036854775808"), 0, 9));
    assert_fails_with(STATUS_BAD_INPUT, "from 0 to 9, not 10", json_integer(parse(arena, "10"), 0, 9));
}

ARENA_TEST(every_unicode_encoding_gives_the_same_text) {
    const char *expected = "\xC3\xA9\xF0\x9F\x98\x80";
    const uint32_t utf16[] = {0xFEFF, '"', 0xE9, 0xD83D, 0xDE00, '"', 0},
                   utf32[] = {0xFEFF, '"', 0xE9, 0x1F600, '"', 0};
    for (int variant = 0; variant < 8; variant++) {
        size_t width = variant & 1 ? 4 : 2, size = 0;
        unsigned char bytes[32];
        for (const uint32_t *unit = (width == 4 ? utf32 : utf16) + (variant >> 2); *unit; unit++)
            for (size_t i = 0; i < width; i++)
                bytes[size++] = (unsigned char)(*unit >> 8 * (variant & 2 ? width - 1 - i : i));
        assert_string_equal(json_string(parse_bytes(arena, bytes, size)), expected);
    }
    assert_string_equal(json_string(parse(arena, "\xEF\xBB\xBF\"\\u00e9\\ud83d\\ude00\"\r\n")), expected);
}

ARENA_TEST(near_misses_name_the_place_and_the_cause) {
    static const char *const cases[][2] = {
        {"[1,\r\n 2,\r\n]", "f.json: line 2, column 3: JSON allows no trailing comma"},
        {"{\"\xC3\xA9\": 1 // one\n}", "line 1, column 9: JSON has no comments"},
        {"{\"a\": 1,\n \"a\": 2}", "line 2, column 2: duplicate key \"a\""},
        {"{'a': 1}", "double quotes"},
        {"{a: 1}", "key in double quotes"},
        {"[1 2]", "column 4: expected a comma"},
        {"[1] [2]", "more text after"},
        {"{\"a\": [1, ", "truncated"},
        {"[\"abc", "truncated"},
        {"[\"abc\n\"]", "closing quote"},
        {"[NaN]", "write \"nan\""},
        {"[-Infinity]", "write \"-inf\""},
        {"[True]", "lower case"},
        {"[1e999]", "too large"},
        {"[01]", "leading zero"},
        {"[1.]", "expected a digit"},
        {"\"C:\\models\"", "backslash"},
        {"\"a\\u0000\"", "\\u0000"},
        {"\"\\ud83d\"", "surrogate"},
        {"\"caf\xE9\"", "column 5: this is not UTF-8"},
        {" \n", "the file is empty"},
    };
    for (volatile int i = 0; i < COUNT_OF(cases); i++)
        assert_fails_with(STATUS_BAD_INPUT, cases[i][1], parse(arena, cases[i][0]));
    assert_fails_with(STATUS_BAD_INPUT, "not UTF-8", parse_bytes(arena, "[1]\0[2]", 7));
}

ARENA_TEST(large_texts_are_checked_too) {
    char *deep = memset(NEW_N(arena, char, 100001), '[', 100000);
    assert_fails_with(STATUS_BAD_INPUT, "limit of 100", parse(arena, deep));
    Text wide = {.arena = arena};
    for (int key = 0; key <= 100; key++)
        text_format(&wide, "%c\"%d\": 0", key ? ',' : '{', key < 100 ? key : 50);
    text_add(&wide, "}");
    assert_fails_with(STATUS_BAD_INPUT, "duplicate key \"50\"", parse(arena, text_string(&wide)));
}

ARENA_TEST(members_are_found_by_their_exact_key) {
    Json object = parse(arena, "{\"Shape\": [1.50, {\"a b\": null}]}");
    assert_int_equal(json_kind(json_find(object, "shape")), JSON_ABSENT);
    assert_string_equal(json_text(arena, json_get(object, "Shape")), "[1.50,{\"a b\":null}]");
    object.context = "input 1";
    assert_fails_with(STATUS_BAD_INPUT, "input 1: unknown key \"Shape\"; did you mean \"shape\"?",
                      json_check_keys(object, (const char *const[]){"name", "shape", NULL}));
    assert_fails_with(STATUS_BAD_INPUT, "\"Shape\" must be a string, not a list",
                      json_string(json_get(object, "Shape")));
}

ARENA_TEST(only_near_names_are_suggested) {
    const char *const names[] = {"Elu", "Relu", "Conv", "BatchNormalization"};
    assert_string_equal(suggest("Rleu", names, 4), "Relu");
    assert_string_equal(suggest("RELU", names, 4), "Relu");
    assert_string_equal(suggest("BatchNormalisation", names, 4), "BatchNormalization");
    assert_null(suggest("", names, 4));
    assert_string_equal(did_you_mean(arena, "Softmax", names, 4), "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_writer_lays_out_and_escapes),
        cmocka_unit_test(floats_read_back_exactly),
        cmocka_unit_test(a_decimal_comma_changes_nothing),
        cmocka_unit_test(integers_are_exact_however_they_are_spelled),
        cmocka_unit_test(every_unicode_encoding_gives_the_same_text),
        cmocka_unit_test(near_misses_name_the_place_and_the_cause),
        cmocka_unit_test(large_texts_are_checked_too),
        cmocka_unit_test(members_are_found_by_their_exact_key),
        cmocka_unit_test(only_near_names_are_suggested),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
