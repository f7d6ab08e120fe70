#include "base/inflate.h"

#include <string.h>

enum { LONGEST_CODE = 15, END_OF_BLOCK = 256, LITERALS = 288, DISTANCES = 32, CODE_LENGTHS = 19 };

typedef struct Inflater {
    Bytes packed;
    size_t bit;
    char *to;
    size_t size, filled;
} Inflater;

/* A canonical Huffman code: how many symbols have each length, and the symbols in the order of their codes.
 */
typedef struct Code {
    uint16_t counts[LONGEST_CODE + 1], symbols[LITERALS];
} Code;

static int read_bits(Inflater *in, int count) {
    int value = 0;
    REQUIRE(in->bit + (size_t)count <= 8 * in->packed.size);
    for (int i = 0; i < count; i++, in->bit++)
        value |= (in->packed.data[in->bit / 8] >> in->bit % 8 & 1) << i;
    return value;
}

static void make_code(Code *code, const uint8_t *lengths, int count) {
    int placed = 0;
    memset(code, 0, sizeof *code);
    for (int length = 1; length <= LONGEST_CODE; length++) {
        for (int symbol = 0; symbol < count; symbol++) {
            if (lengths[symbol] == length) {
                code->counts[length]++;
                code->symbols[placed++] = (uint16_t)symbol;
            }
        }
    }
}

/* `rank` is the place of the bits so far among the codes, and the beginnings of codes, of their length. */
static int read_symbol(Inflater *in, const Code *code) {
    for (int length = 1, rank = 0, shorter = 0;; length++) {
        REQUIRE(length <= LONGEST_CODE);
        rank = 2 * rank + read_bits(in, 1);
        if (rank < code->counts[length])
            return code->symbols[shorter + rank];
        rank -= code->counts[length];
        shorter += code->counts[length];
    }
}

/* Lengths and distances are like floats: a symbol holds an exponent and the first `precision` bits. */
static size_t read_amount(Inflater *in, int symbol, int precision) {
    int extra = (symbol >> precision) - 1, leading = (1 << precision) + symbol % (1 << precision);
    return (size_t)(extra <= 0 ? symbol : (leading << extra) + read_bits(in, extra));
}

static void put_byte(Inflater *in, int byte) {
    REQUIRE(in->filled < in->size);
    in->to[in->filled++] = (char)byte;
}

static void read_fixed_codes(Code *literals, Code *distances) {
    uint8_t lengths[LITERALS];
    memset(lengths, 8, LITERALS);
    memset(lengths + 144, 9, 112);
    memset(lengths + 256, 7, 24);
    make_code(literals, lengths, LITERALS);
    memset(lengths, 5, DISTANCES);
    make_code(distances, lengths, DISTANCES);
}

static void read_dynamic_codes(Inflater *in, Code *literals, Code *distances) {
    static const uint8_t order[CODE_LENGTHS] = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                                11, 4,  12, 3, 13, 2, 14, 1, 15};
    uint8_t lengths[LITERALS + DISTANCES] = {0};
    int literal_count = 257 + read_bits(in, 5), total = literal_count + 1 + read_bits(in, 5);
    for (int i = 0, count = 4 + read_bits(in, 4); i < count; i++)
        lengths[order[i]] = (uint8_t)read_bits(in, 3);
    Code code;
    make_code(&code, lengths, CODE_LENGTHS);
    for (int at = 0, length = 0, run; at < total; at += run) {
        int symbol = read_symbol(in, &code);
        run = symbol < 16 ? 1 : symbol == 18 ? 11 + read_bits(in, 7) : 3 + read_bits(in, symbol - 14);
        if (symbol != 16) /* That one repeats the last length, and the two after it repeat 0. */
            length = symbol < 16 ? symbol : 0;
        REQUIRE(at + run <= total);
        memset(lengths + at, length, (size_t)run);
    }
    make_code(literals, lengths, literal_count);
    make_code(distances, lengths + literal_count, total - literal_count);
}

static void read_coded_block(Inflater *in, bool is_fixed) {
    Code literals, distances;
    if (is_fixed)
        read_fixed_codes(&literals, &distances);
    else
        read_dynamic_codes(in, &literals, &distances);
    for (int symbol; (symbol = read_symbol(in, &literals)) != END_OF_BLOCK;) {
        if (symbol < END_OF_BLOCK) {
            put_byte(in, symbol);
            continue;
        }
        size_t length = symbol == 285 ? 258 : 3 + read_amount(in, symbol - 257, 2);
        size_t distance = 1 + read_amount(in, read_symbol(in, &distances), 1);
        REQUIRE(distance <= in->filled);
        while (length-- > 0)
            put_byte(in, in->to[in->filled - distance]);
    }
}

static void read_stored_block(Inflater *in) {
    in->bit = (in->bit + 7) / 8 * 8;
    int count = read_bits(in, 16);
    read_bits(in, 16);
    while (count-- > 0)
        put_byte(in, read_bits(in, 8));
}

void inflate_bytes(Bytes packed, char *to, size_t size) {
    Inflater in = {packed, .size = size};
    in.to = to;
    for (bool is_last = false; !is_last;) {
        is_last = read_bits(&in, 1);
        int kind = read_bits(&in, 2);
        if (kind == 0)
            read_stored_block(&in);
        else
            read_coded_block(&in, kind == 1);
    }
    REQUIRE(in.filled == size);
}
