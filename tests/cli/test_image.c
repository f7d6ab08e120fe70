#include "tests/cli/invoke.h"

#define STB_IMAGE_WRITE_IMPLEMENTATION
#include <stb_image_write.h>

#include "tools/cli/image.h"
#include "tools/cli/image_orientation.h"

/* A TIFF directory with one entry, the orientation, in each byte order. */
static const char little_exif[] = "II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0";
static const char big_exif[] = "MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0";
enum { EXIF_BYTES = sizeof little_exif, LITTLE_ORIENTATION_AT = 18 };

static const unsigned char six[] = {10, 20, 30, 40, 50, 60};

static void add_word(Text *file, unsigned word) {
    const unsigned char bytes[] = {word >> 24, word >> 16, word >> 8, word};
    text_append(file, (const char *)bytes, sizeof bytes);
}

static void add_chunk(Text *file, const char *type, const void *data, int size) {
    add_word(file, (unsigned)size);
    text_add(file, type);
    text_append(file, data, (size_t)size);
    add_word(file, stbiw__crc32((unsigned char *)file->chars + file->length - size - 4, size + 4));
}

/* Written here, as stb writes neither 16 bits nor EXIF. An orientation of 0 is left out. */
static Bytes png(Arena *arena, int width, int height, int channels, int bits, const void *pixels,
                 int orientation) {
    Text file = {.arena = arena}, header = {.arena = arena}, rows = {.arena = arena};
    add_word(&header, (unsigned)width);
    add_word(&header, (unsigned)height);
    text_append(&header, (const char[]){(char)bits, "\0\0\4\2\6"[channels], 0, 0, 0}, 5);
    size_t row_bytes = (size_t)(width * channels * bits / 8);
    for (int y = 0; y < height; y++) {
        text_append(&rows, "", 1);
        text_append(&rows, (const char *)pixels + y * row_bytes, row_bytes);
    }
    int size = 0;
    unsigned char *packed = stbi_zlib_compress((unsigned char *)rows.chars, (int)rows.length, &size, 5);
    arena_defer(arena, free, packed);
    char *exif = arena_copy(arena, little_exif, EXIF_BYTES);
    exif[LITTLE_ORIENTATION_AT] = (char)orientation;

    text_add(&file, "\x89PNG\r\n\x1a\n");
    add_chunk(&file, "IHDR", header.chars, (int)header.length);
    if (orientation)
        add_chunk(&file, "eXIf", exif, EXIF_BYTES);
    add_chunk(&file, "IDAT", packed, size);
    add_chunk(&file, "IEND", "", 0);
    return (Bytes){(const unsigned char *)file.chars, file.length};
}

static Tensor load(Arena *arena, Bytes file, DType dtype, Shape shape, const char *option) {
    Arguments arguments = arguments_parse(arena, "run", MODEL_OPTIONS, &option, option != NULL);
    Declared declared = {.dtype = dtype, .shape = shape};
    assert_true(is_image(file));
    return image_tensor(arena, &arguments, "photo", file, &(Value){"x", .declared = &declared}, &shape);
}

static void assert_pixels(Tensor tensor, const unsigned char *pixels, size_t count) {
    assert_int_equal(tensor_bytes(&tensor), count);
    assert_memory_equal(tensor.data, pixels, count);
}

#define assert_is(tensor, ...)                                                                               \
    assert_pixels(tensor, (const unsigned char[]){__VA_ARGS__}, sizeof((const unsigned char[]){__VA_ARGS__}))

ARENA_TEST(the_shape_decides_the_layout) {
    Bytes file = png(arena, 2, 1, 3, 8, six, 0);
    assert_is(load(arena, file, U8, (Shape){4, {1, 3, 1, 2}}, NULL), 10, 40, 20, 50, 30, 60);
    assert_is(load(arena, file, U8, (Shape){4, {2, 3, 1, 2}}, NULL), 10, 40, 20, 50, 30, 60, 10, 40, 20, 50,
              30, 60);
    assert_is(load(arena, file, U8, (Shape){4, {-1, -1, -1, 3}}, NULL), 10, 20, 30, 40, 50, 60);
    assert_is(load(arena, file, U8, (Shape){3, {-1, 2, 4}}, NULL), 10, 20, 30, 255, 40, 50, 60, 255);
    assert_fails_with(STATUS_BAD_INPUT, "neither NCHW nor NHWC",
                      load(arena, file, F32, (Shape){4, {1, 8, 8, 8}}, NULL));
    assert_fails_with(STATUS_BAD_INPUT, "neither NCHW nor NHWC",
                      load(arena, file, F32, (Shape){2, {1, 784}}, NULL));
    assert_fails_with(STATUS_BAD_INPUT, "is i64", load(arena, file, I64, (Shape){3, {1, 1, 2}}, NULL));
}

ARENA_TEST(grey_deep_and_transparent_files_give_the_plain_result) {
    static const struct {
        int channels, bits;
        unsigned char pixels[16];
    } kinds[] = {
        {3, 8, {7, 7, 7, 200, 200, 200}},
        {1, 8, {7, 200}},
        {2, 8, {7, 9, 200, 255}},
        {4, 8, {7, 7, 7, 0, 200, 200, 200, 128}},
        {1, 16, {7, 7, 200, 200}},
        {4, 16, {7, 7, 7, 7, 7, 7, 1, 2, 200, 200, 200, 200, 200, 200, 3, 4}},
    };
    for (int i = 0; i < COUNT_OF(kinds); i++) {
        Bytes file = png(arena, 2, 1, kinds[i].channels, kinds[i].bits, kinds[i].pixels, 0);
        assert_is(load(arena, file, U8, (Shape){3, {3, 1, 2}}, NULL), 7, 200, 7, 200, 7, 200);
        assert_is(load(arena, file, U8, (Shape){3, {1, 1, 2}}, NULL), 7, 200);
    }
    Tensor deep = load(arena, png(arena, 1, 1, 1, 16, "\x12\x34", 0), F32, (Shape){3, {1, 1, 1}}, NULL);
    assert_float_equal(element_real(F32, deep.data, 0), 0x1234 / 65535.0, 1e-7);
}

ARENA_TEST(every_orientation_comes_upright) {
    static const unsigned char upright[8][6] = {
        {10, 20, 30, 40, 50, 60}, {30, 20, 10, 60, 50, 40}, {60, 50, 40, 30, 20, 10},
        {40, 50, 60, 10, 20, 30}, {10, 40, 20, 50, 30, 60}, {40, 10, 50, 20, 60, 30},
        {60, 30, 50, 20, 40, 10}, {30, 60, 20, 50, 10, 40},
    };
    for (int i = 0; i < 8; i++) {
        Tensor tensor = load(arena, png(arena, 3, 2, 1, 8, six, i + 1), U8, (Shape){3, {1, -1, -1}}, NULL);
        assert_int_equal(tensor.shape.dims[1], i < 4 ? 2 : 3);
        assert_pixels(tensor, upright[i], sizeof six);
    }
}

/* `six` as a grey JPEG of 3 by 2, at quality 100, from its first table on. */
static const unsigned char jpeg_body[] = {
    255, 219, 0,  67, 0,  1,  1,   1,   1,   1,   1,   1,   1,   1,   1,   1,  1, 1,  1, 1,   1,
    1,   1,   1,  1,  1,  1,  1,   1,   1,   1,   1,   1,   1,   1,   1,   1,  1, 1,  1, 1,   1,
    1,   1,   1,  1,  1,  1,  1,   1,   1,   1,   1,   1,   1,   1,   1,   1,  1, 1,  1, 1,   1,
    1,   1,   1,  1,  1,  1,  255, 192, 0,   11,  8,   0,   2,   0,   3,   1,  1, 17, 0, 255, 196,
    0,   20,  0,  1,  0,  0,  0,   0,   0,   0,   0,   0,   0,   0,   0,   0,  0, 0,  0, 10,  255,
    196, 0,   29, 16, 0,  1,  2,   7,   0,   0,   0,   0,   0,   0,   0,   0,  0, 0,  0, 0,   5,
    2,   6,   0,  22, 38, 52, 69,  82,  100, 255, 218, 0,   8,   1,   1,   0,  0, 63, 0, 52,  109,
    118, 171, 98, 95, 21, 78, 1,   181, 78,  28,  126, 202, 231, 143, 255, 217};

static Bytes turned_jpeg(Arena *arena) {
    Text file = {.arena = arena};
    text_append(&file,
                (const char[]){'\xff', '\xd8', '\xff', '\xe1', 0, 8 + EXIF_BYTES, 'E', 'x', 'i', 'f', 0, 0},
                12);
    text_append(&file, big_exif, EXIF_BYTES);
    text_append(&file, (const char *)jpeg_body, sizeof jpeg_body);
    return (Bytes){(const unsigned char *)file.chars, file.length};
}

ARENA_TEST(a_jpeg_comes_upright) {
    Tensor tensor = load(arena, turned_jpeg(arena), U8, (Shape){3, {1, -1, -1}}, NULL);
    const int upright[] = {40, 10, 50, 20, 60, 30};
    for (int i = 0; i < COUNT_OF(upright); i++)
        assert_in_range(element_integer(U8, tensor.data, i), upright[i] - 2, upright[i] + 2);
}

ARENA_TEST(a_file_cut_short_is_refused) {
    Bytes files[] = {png(arena, 3, 2, 1, 8, six, 6), turned_jpeg(arena)};
    for (int i = 0; i < COUNT_OF(files); i++) {
        for (size_t size = 1; size < files[i].size; size++) {
            int orientation = image_orientation((Bytes){files[i].data, size});
            assert_true(orientation == 1 || orientation == 6);
        }
        const size_t sizes[] = {20, files[i].size - 16};
        for (int j = 0; j < COUNT_OF(sizes); j++)
            assert_fails_with(STATUS_BAD_INPUT, "photo: the image is damaged",
                              load(arena, (Bytes){files[i].data, sizes[j]}, U8, (Shape){3, {1, 2, 3}}, NULL));
    }
}

ARENA_TEST(an_image_is_scaled_to_cover_and_cropped_about_its_centre) {
    assert_is(load(arena, png(arena, 6, 1, 1, 8, six, 0), U8, (Shape){3, {1, 1, 2}}, NULL), 30, 40);

    /* Shrinking keeps a ramp, and turns the finest stripes grey. */
    enum { WIDTH = 96, HEIGHT = 24 };
    unsigned char pixels[WIDTH * HEIGHT];
    for (int i = 0; i < WIDTH * HEIGHT; i++)
        pixels[i] = (unsigned char)(i % WIDTH + i % 2 * 100);
    Tensor small = load(arena, png(arena, WIDTH, HEIGHT, 1, 8, pixels, 0), F32, (Shape){3, {1, 8, 8}}, NULL);
    for (int i = 0; i < 64; i++)
        assert_float_equal(255 * element_real(F32, small.data, i), 37 + 3 * (i % 8) + 50, 1);
}

ARENA_TEST(floats_are_normalised) {
    Bytes file = png(arena, 1, 1, 3, 8, six, 0);
    Shape shape = {4, {1, 3, 1, 1}};
    assert_float_equal(element_real(F32, load(arena, file, F32, shape, "--preset=imagenet").data, 2),
                       (30 / 255.0 - 0.406) / 0.225, 1e-6);
    assert_float_equal(element_real(F32, load(arena, file, F32, shape, "--mean=0,1,2").data, 1),
                       20 / 255.0 - 1, 1e-6);
    assert_float_equal(element_real(F32, load(arena, file, F32, shape, "--std=0.5").data, 2), 60 / 255.0,
                       1e-6);
    assert_fails_with(STATUS_BAD_INPUT, "--mean gives 2 numbers",
                      load(arena, file, F32, shape, "--mean=0,1"));
    assert_fails_with(STATUS_BAD_INPUT, "--std cannot be 0", load(arena, file, F32, shape, "--std=0"));
    assert_fails_with(STATUS_BAD_INPUT, "plain u8 pixels", load(arena, file, U8, shape, "--preset=imagenet"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_shape_decides_the_layout),
        cmocka_unit_test(grey_deep_and_transparent_files_give_the_plain_result),
        cmocka_unit_test(every_orientation_comes_upright),
        cmocka_unit_test(a_jpeg_comes_upright),
        cmocka_unit_test(a_file_cut_short_is_refused),
        cmocka_unit_test(an_image_is_scaled_to_cover_and_cropped_about_its_centre),
        cmocka_unit_test(floats_are_normalised),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
