#include "graph_json/random.h"

uint64_t random_bits(uint64_t seed, uint64_t at) {
    uint64_t z = seed + (at + 1) * 0x9E3779B97F4A7C15U;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9U;
    z = (z ^ z >> 27) * 0x94D049BB133111EBU;
    return z ^ z >> 31;
}

void random_reals(DType dtype, void *data, int64_t count, uint64_t seed, double low, double high) {
    for (int64_t at = 0; at < count; at++) {
        double unit = (double)(random_bits(seed, (uint64_t)at) >> 40) * 0x1p-24;
        volatile double offset = (high - low) * unit; /* Or a compiler could fuse this with the sum. */
        element_set_real(dtype, data, at, low + offset);
    }
}

void random_integers(DType dtype, void *data, int64_t count, uint64_t seed, int64_t low, int64_t high) {
    REQUIRE(low < high);
    uint64_t range = (uint64_t)high - (uint64_t)low;
    for (int64_t at = 0; at < count; at++)
        element_set_integer(dtype, data, at,
                            (int64_t)((uint64_t)low + random_bits(seed, (uint64_t)at) % range));
}
