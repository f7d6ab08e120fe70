/* The format's random constants, which are the same on every platform. docs/graph-format.md has the
 * algorithm. */
#ifndef GRAPH_JSON_RANDOM_H
#define GRAPH_JSON_RANDOM_H

#include "graph_json/tensor.h"

/* Output number `at`, from 0, of SplitMix64. */
uint64_t random_bits(uint64_t seed, uint64_t at);

/* Uniform floats from `low` to `high`. */
void random_reals(DType dtype, void *data, int64_t count, uint64_t seed, double low, double high);

/* Uniform integers from `low` up to, but without, `high`, which must be greater. */
void random_integers(DType dtype, void *data, int64_t count, uint64_t seed, int64_t low, int64_t high);

#endif
