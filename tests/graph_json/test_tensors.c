#include <math.h>

#include "base/text.h"
#include "graph_json/tensor_file.h"
#include "tests/graph_json/loading.h"

static Bytes npy(Arena *arena, const char *descr, const char *order, const char *shape, Bytes data) {
    const char *header =
        arena_format(arena, "{'descr': %s, 'fortran_order': %s, 'shape': %s}\n", descr, order, shape);
    Text text = {.arena = arena};
    text_format(&text, "\x93NUMPY\x02%c%c%c%c%c%s", 0, (int)strlen(header), 0, 0, 0, header);
    text_append(&text, (const char *)data.data, data.size);
    return (Bytes){(const unsigned char *)text.chars, text.length};
}

static const Tensor *parse(Arena *arena, Bytes bytes) {
    Tensor tensor = tensor_parse(arena, "t.npy", bytes);
    return arena_copy(arena, &tensor, sizeof tensor);
}

static void halves_round_to_nearest_even(void **state) {
    (void)state;
    for (uint16_t half = 0; half < 0x7BFF; half++) {
        double low = half_to_float(half), middle = (low + half_to_float(half + 1)) / 2;
        assert_int_equal(half_from_double(-low), half | 0x8000);
        assert_int_equal(half_from_double(middle), half + (half & 1));
        assert_int_equal(half_from_double(nextafter(middle, 0)), half);
        assert_int_equal(half_from_double(nextafter(middle, INFINITY)), half + 1);
    }
    assert_true(half_to_float(0x3C00) == 1 && half_to_float(0x7BFF) == 65504);
    assert_true(isinf(half_to_float(half_from_double(65520))) && isnan(half_to_float(half_from_double(NAN))));
}

ARENA_TEST(elements_and_shapes_never_overflow) {
    assert_true(element_integer(F32, (float[]){1e30F}, 0) == INT64_MAX);
    assert_int_equal(element_integer(F32, (float[]){NAN}, 0), 0);
    assert_string_equal(shape_text(arena, &(Shape){2, {1, 3}}), "[1, 3]");
    assert_int_equal(shape_count(&(Shape){2, {0, 3}}), 0);
    assert_fails_with(STATUS_BAD_INPUT, "limit", shape_count(&(Shape){3, {0, 1LL << 32, 1LL << 32}}));
    assert_fails_with(STATUS_BAD_INPUT, "negative", shape_count(&(Shape){1, {-1}}));
}

ARENA_TEST(npy_files_load_in_any_order_of_axes_and_bytes) {
    assert_elements(parse(arena, npy(arena, "'|u1'", "True", "(2, 3)", BYTES("\1\4\2\5\3\6"))), U8, uint8_t,
                    1, 2, 3, 4, 5, 6);
    assert_elements(parse(arena, npy(arena, "'>f4'", "False", "()", BYTES("\x3F\xC0\0\0"))), F32, float,
                    1.5F);
    assert_elements(parse(arena, npy(arena, "'>i2'", "False", "(2L,)", BYTES("\xFF\xFE\1\0"))), I16, int16_t,
                    -2, 256);
    assert_elements(parse(arena, npy(arena, "'<u4'", "False", "(1,)", BYTES("\xFF\xFF\xFF\xFF"))), U32,
                    uint32_t, 0xFFFFFFFF);
    assert_elements(parse(arena, npy(arena, "'|b1'", "False", "(2,)", BYTES("\0\xFF"))), BOOL, uint8_t, 0, 1);
}

ARENA_TEST(bad_npy_files_say_why) {
    static const struct {
        const char *descr, *shape, *message;
        Status status;
    } cases[] = {
        {"'<f4'", "(3,)", "t.npy: the shape [3] takes 12 bytes, but there are 8; is the file truncated?",
         STATUS_BAD_INPUT},
        {"'<f4'", "(4294967296, 4294967296)", "limit of 2^40", STATUS_BAD_INPUT},
        {"'<f4'", "(-2,)", "negative", STATUS_BAD_INPUT},
        {"'<f4'", "[2]", "malformed", STATUS_BAD_INPUT},
        {"'<f8'", "(1,1,1,1,1,1,1,1,1)", "limit of 8", STATUS_UNSUPPORTED},
        {"'|O'", "()", "pickled", STATUS_UNSUPPORTED},
        {"'<c8'", "()", "'<c8' is not supported", STATUS_UNSUPPORTED},
        {"[('a', '<f8')]", "()", "structured", STATUS_UNSUPPORTED},
    };
    for (volatile int i = 0; i < COUNT_OF(cases); i++)
        assert_fails_with(
            cases[i].status, cases[i].message,
            parse(arena, npy(arena, cases[i].descr, "False", cases[i].shape, BYTES("1234567\xFF"))));
    assert_fails_with(STATUS_BAD_INPUT, "inside its header", parse(arena, BYTES("\x93NUMPY\1\0\x76\0{'de")));
    assert_fails_with(STATUS_BAD_INPUT, ".npz", parse(arena, BYTES("PK\3\4")));
}

ARENA_TEST(saved_tensors_load_again) {
    const char *path = path_join(arena, scratch_folder(arena), "t.npy");
    static const unsigned char data[48] = {1, 0, 1, 1, 0, 1, 1};
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        Tensor tensor = {(DType)dtype, {dtype % 3, {2, 3}}, data};
        tensor_save_npy(arena, &tensor, path);
        Tensor back = tensor_load(arena, path);
        assert_true(shape_equal(&back.shape, &tensor.shape));
        assert_int_equal(back.dtype, dtype_unpacked(tensor.dtype));
        for (int64_t at = 0; at < shape_count(&tensor.shape); at++)
            assert_true(element_real(back.dtype, back.data, at) == element_real(tensor.dtype, data, at));
    }
}

static const Tensor *convert(Arena *arena, DType from, const void *value, DType to) {
    Tensor tensor = tensor_convert(arena, &(Tensor){from, {0, {0}}, value}, to, "input x");
    return arena_copy(arena, &tensor, sizeof tensor);
}

ARENA_TEST(conversion_loses_nothing_but_rounding) {
    assert_elements(convert(arena, F64, &(double){0.1}, F32), F32, float, 0.1F);
    assert_elements(convert(arena, F64, &(double){-INFINITY}, F16), F16, uint16_t, 0xFC00);
    assert_elements(convert(arena, F64, &(double){-3}, I8), I8, int8_t, -3);
    assert_elements(convert(arena, I64, &(int64_t){-7}, I32), I32, int32_t, -7);
    assert_fails_with(STATUS_BAD_INPUT, "input x: i32 is wanted, but element 0",
                      convert(arena, I64, &(int64_t){1LL << 31}, I32));
    assert_fails_with(STATUS_BAD_INPUT, "is 18446744073709551615, which does not fit",
                      convert(arena, U64, &(uint64_t){UINT64_MAX}, I64));
    assert_fails_with(STATUS_BAD_INPUT, "does not fit", convert(arena, I64, &(int64_t){-1}, U64));
    assert_fails_with(STATUS_BAD_INPUT, "does not fit", convert(arena, F64, &(double){0.5}, I64));
    assert_fails_with(STATUS_BAD_INPUT, "does not fit", convert(arena, F64, &(double){1e300}, F32));
    assert_fails_with(STATUS_BAD_INPUT, "does not fit", convert(arena, I64, &(int64_t){2}, BOOL));
}

static void each_dtype_row_agrees_with_its_elements_and_spellings(void **state) {
    (void)state;
    for (int i = 0; i < DTYPE_COUNT; i++) {
        DType dtype = (DType)i, found = DTYPE_COUNT;
        const DTypeInfo *info = &dtype_table[dtype];
        assert_true(dtype_from_onnx(info->onnx_code, &found) && found == dtype);
        assert_true(dtype_from_safetensors(info->safetensors, &found) && found == dtype);
        assert_true(dtype_from_name(info->name, &found) && found == dtype);
        assert_true(!info->npy || 8 * (info->npy[2] - '0') == info->bits);
        unsigned char element[sizeof(double)] = {0};
        if (dtype_is_float(dtype)) {
            element_set_real(dtype, element, 0, dtype_largest_finite(dtype));
            assert_true(element_real(dtype, element, 0) == dtype_largest_finite(dtype));
            element_set_real(dtype, element, 0, dtype_largest_finite(dtype) * (info->bits > 8 ? 1.002 : 2));
            double past = element_real(dtype, element, 0);
            assert_true(dtype == F4E2M1                     ? past == 6
                        : info->bits > 8 || dtype == F8E5M2 ? isinf(past)
                                                            : isnan(past));
            continue;
        }
        element_set_integer(dtype, element, 0, dtype_greatest(dtype));
        assert_int_equal(element_integer(dtype, element, 0), dtype_greatest(dtype));
        /* One past the greatest wraps to the least, except that a bool stays true. */
        element_set_integer(dtype, element, 0, (int64_t)((uint64_t)dtype_greatest(dtype) + 1));
        assert_int_equal(element_integer(dtype, element, 0), dtype == BOOL ? 1 : dtype_least(dtype));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(halves_round_to_nearest_even),
        cmocka_unit_test(each_dtype_row_agrees_with_its_elements_and_spellings),
        cmocka_unit_test(elements_and_shapes_never_overflow),
        cmocka_unit_test(npy_files_load_in_any_order_of_axes_and_bytes),
        cmocka_unit_test(bad_npy_files_say_why),
        cmocka_unit_test(saved_tensors_load_again),
        cmocka_unit_test(conversion_loses_nothing_but_rounding),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
