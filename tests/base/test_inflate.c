/* The kinds of DEFLATE block that the templates may happen not to use. */
#include "base/inflate.h"
#include "tests/support/fixture.h"

static void a_stored_block_and_a_fixed_one_unpack(void **state) {
    (void)state;
    /* "abc" stored; then, from zlib, "xy" and "z" 300 times, which needs the longest match. */
    static const uint8_t packed[] = {0x00, 0x03, 0x00, 0xFC, 0xFF, 'a',  'b',  'c',
                                     0xAB, 0xA8, 0xAC, 0x1A, 0x05, 0x44, 0x03, 0x00};
    char text[305];
    inflate_bytes((Bytes){packed, sizeof packed}, text, sizeof text);
    assert_memory_equal(text, "abcxy", 5);
    for (int i = 5; i < 305; i++)
        assert_int_equal(text[i], 'z');
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_stored_block_and_a_fixed_one_unpack)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
