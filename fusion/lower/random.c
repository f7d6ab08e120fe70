/* Random numbers, as a hash of a key and of each element's position. They are maps, so they fuse and need no
 * state. docs/operators.md gives the algorithm. */
#include <string.h>

#include "fusion/lower/compose.h"

enum { FRACTION_BITS = 23 };

/* The finaliser of MurmurHash3: each step is x ^= x >> shift, and then a product. */
static const struct {
    int shift;
    uint32_t factor;
} mixing_steps[] = {{16, 0x85ebca6b}, {13, 0xc2b2ae35}, {16, 1}};

static uint32_t mixed_key(uint32_t x) {
    for (int i = 0; i < COUNT_OF(mixing_steps); i++)
        x = (x ^ x >> mixing_steps[i].shift) * mixing_steps[i].factor;
    return x;
}

static Prim *with_bits(Node *node, ScalarOp op, Prim *x, uint32_t bits) {
    return binary(node, op, x, build_constant(node->graph, I32, &(Shape){0}, &bits));
}

/* With zeros shifted in. */
static Prim *shifted_right(Node *node, Prim *x, int count) {
    return with_bits(node, OP_BIT_AND, with_number(node, OP_SHIFT_RIGHT, x, count), UINT32_MAX >> count);
}

static Prim *mixed(Node *node, Prim *x) {
    for (int i = 0; i < COUNT_OF(mixing_steps); i++) {
        x = binary(node, OP_BIT_XOR, x, shifted_right(node, x, mixing_steps[i].shift));
        x = mixing_steps[i].factor == 1 ? x : with_bits(node, OP_MUL, x, mixing_steps[i].factor);
    }
    return x;
}

/* The bits of the seed; without one, a hash of the result's name, so that nodes differ. */
static uint32_t read_key(const Node *node) {
    float seed = (float)attr_real(node, "seed", 0);
    uint32_t key;
    memcpy(&key, &seed, sizeof key);
    if (!attr_find(node->source, "seed"))
        for (const char *at = node->model->values.items[node->source->outputs.items[0]].name; *at; at++)
            key = mixed_key(key + (unsigned char)*at);
    return key;
}

/* Within (0, 1), and exact in a float. */
static Prim *uniform(Node *node, const Extents *shape, uint32_t stream) {
    Extent count = extents_count(shape);
    if (index_dtype(count) != I32)
        fail(STATUS_UNSUPPORTED, "a node may give fewer than 2^31 random numbers");
    uint32_t key = mixed_key(read_key(node) + (stream + 1) * 0x9e3779b9);
    Prim *bits = mixed(node, with_bits(node, OP_ADD, build_iota(node->graph, I32, count), key));
    bits = mixed(node, with_bits(node, OP_BIT_XOR, bits, mixed_key(key)));
    Prim *whole = cast(node, shifted_right(node, bits, 32 - FRACTION_BITS), F32);
    return reshape(node, times(node, plus(node, whole, 0.5), 1.0 / (1 << FRACTION_BITS)), *shape);
}

/* By the Box-Muller transform. */
static Prim *normal(Node *node, const Extents *shape) {
    Prim *radius = unary(node, OP_SQRT, times(node, unary(node, OP_LOG, uniform(node, shape, 0)), -2));
    return binary(node, OP_MUL, radius,
                  unary(node, OP_COS, times(node, uniform(node, shape, 1), 6.283185307179586)));
}

typedef enum Distribution { UNIFORM, NORMAL } Distribution;

static Prim *lower_random(Node *node) {
    const Prim *like = node->row->most ? node->inputs[0] : NULL;
    Extents shape = like ? like->shape : (Extents){0};
    Integers extents = attr_integers(node, "shape");
    for (int i = 0; i < extents.count; i++)
        shape_append(&shape, fixed(extents.items[i]));
    DType dtype = attr_dtype(node, "dtype", like ? like->dtype : F32);
    if (!dtype_is_float(dtype))
        fail(STATUS_BAD_INPUT, "the result would be %s; set \"dtype\" to a float", dtype_name(dtype));
    bool is_normal = node->row->variant == NORMAL;
    double offset = attr_real(node, is_normal ? "mean" : "low", 0);
    double scale = is_normal ? attr_real(node, "scale", 1) : attr_real(node, "high", 1) - offset;
    return cast(
        node,
        plus(node, times(node, is_normal ? normal(node, &shape) : uniform(node, &shape, 0), scale), offset),
        dtype);
}

static Prim *lower_bernoulli(Node *node) {
    Prim *p = node->inputs[0];
    return cast(node, binary(node, OP_LESS, uniform(node, &p->shape, 0), cast(node, p, F32)),
                attr_dtype(node, "dtype", p->dtype));
}

/* The class whose logit is the greatest once Gumbel noise is added. */
static Prim *lower_multinomial(Node *node) {
    expect_rank(node, 0, 2, 2);
    Prim *logits = compose_split_axis(node, cast(node, node->inputs[0], F32), 1, fixed(1));
    Extents shape = shape_with(logits->shape, 1, fixed(attr_integer(node, "sample_size", 1)));
    if (extent_is(shape.dims[2], 0))
        fail(STATUS_BAD_INPUT, "%s has no classes", operand_label(node, 0));
    Prim *noise = unary(node, OP_LOG, unary(node, OP_NEG, unary(node, OP_LOG, uniform(node, &shape, 0))));
    Prim *found =
        compose_locate(node, OP_MAX, binary(node, OP_SUB, logits, noise), AXIS(2),
                       compose_positions(node, &shape, 2), extent_affine(shape.dims[2], 1, -1), false);
    return cast(node, reshape(node, found, shape_without(&shape, AXIS(2))), attr_dtype(node, "dtype", I32));
}

#define SEEDED "dtype:dtype seed:real"

static const Operator rows[] = {
    {"Bernoulli", lower_bernoulli, 1, 1, FLOATS, .attributes = SEEDED},
    {"Multinomial", lower_multinomial, 1, 1, FLOATS, .attributes = SEEDED " sample_size:int"},
    {"RandomNormal", lower_random, 0, 0, ANY_DTYPE, "shape!:ints " SEEDED " mean:real scale:real",
     .variant = NORMAL},
    {"RandomNormalLike", lower_random, 1, 1, ANY_DTYPE, SEEDED " mean:real scale:real", NORMAL,
     .unread = OPERAND(0)},
    {"RandomUniform", lower_random, 0, 0, ANY_DTYPE, "shape!:ints " SEEDED " low:real high:real",
     .variant = UNIFORM},
    {"RandomUniformLike", lower_random, 1, 1, ANY_DTYPE, SEEDED " low:real high:real", UNIFORM,
     .unread = OPERAND(0)},
};

const OperatorGroup random_operators = {"Random numbers", rows, COUNT_OF(rows)};
