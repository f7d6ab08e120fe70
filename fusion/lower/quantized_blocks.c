/* Weights that are quantised in blocks, and packed into bytes. */
#include <inttypes.h>

#include "base/integers.h"
#include "fusion/lower/quantization.h"

static int64_t positive_attribute(const Node *node, const char *name, int64_t fallback) {
    int64_t value = attr_integer(node, name, fallback);
    if (value < 1 || value > INT32_MAX)
        fail(STATUS_BAD_INPUT, "attribute \"%s\" must be from 1 to 2^31 - 1, but is %" PRId64, name, value);
    return value;
}

/* The elements of `bits` each that the bytes hold along their last axis. A constant is read where it lies. */
static Prim *unpacked(Node *node, Prim *bytes, int bits) {
    if (bits == 8)
        return bytes;
    bytes = bytes->shape.rank ? bytes : reshape(node, bytes, (Extents){1, {fixed(1)}});
    int last = bytes->shape.rank - 1, in_byte = 8 / bits;
    Extents shape = shape_with(bytes->shape, last, extent_product(bytes->shape.dims[last], fixed(in_byte)));
    const Prim *base = bytes->kind == PRIM_RESHAPE ? bytes->inputs[0] : bytes;
    if (base->kind == PRIM_CONSTANT && base->shape.rank) {
        Tensor tensor = {U8, extents_now(&base->shape), base->data};
        bool is_models =
            build_weight(node->graph, &tensor) == base; /* Else its address says nothing of it. */
        tensor.dtype = bits == 4 ? U4 : U2;
        tensor.shape.dims[tensor.shape.rank - 1] *= in_byte;
        return reshape(node,
                       is_models ? build_weight(node->graph, &tensor)
                                 : build_constant(node->graph, tensor.dtype, &tensor.shape, tensor.data),
                       shape);
    }
    Prim *shifts = cast(node, times(node, build_iota(node->graph, I32, fixed(in_byte)), bits), U8);
    Prim *shifted = binary(node, OP_SHIFT_RIGHT, compose_along(node, bytes, 0, 2), shifts);
    return reshape(node, with_number(node, OP_BIT_AND, shifted, (1 << bits) - 1), shape);
}

/* An operand in the shape that it must have. Older files give these flat. */
static Prim *shaped(Node *node, int index, Extents shape) {
    if (!extent_test_equal(node->inputs[index]->count, extents_count(&shape)))
        expect_shape(node, index, &shape);
    return reshape(node, node->inputs[index], shape);
}

/* The zero points of unsigned levels, for scales of this shape. They are packed too, with each row starting a
 * byte, or are in the middle of the range. */
static Prim *packed_zeros(Node *node, int index, const Extents *shape, int bits) {
    if (!node->inputs[index])
        return build_integer(node->graph, U8, 1 << (bits - 1));
    int last = shape->rank - 1;
    zero_operand(node, index, U8);
    Prim *bytes =
        shaped(node, index, shape_with(*shape, last, extent_ceil_div(shape->dims[last], fixed(8 / bits))));
    return build_slice_axis(node->graph, unpacked(node, bytes, bits), last, fixed(0), shape->dims[last]);
}

/* A scale or zero point of [N, blocks], for levels of [N, blocks, block]; or of [N, K] if "g_idx" gives the
 * block of each position. */
static Prim *for_each_level(Node *node, Prim *given) {
    if (!given->shape.rank)
        return given;
    if (node->inputs[4])
        return compose_take(node, given, 1, node->inputs[4], true);
    return reshape(node, given, (Extents){3, {given->shape.dims[0], given->shape.dims[1], fixed(1)}});
}

/* The weights of MatMulNBits as floats of [N, K], or with K rounded up to whole blocks. */
static Prim *block_weights(Node *node, int64_t columns, int64_t depth) {
    int bits = (int)attr_integer(node, "bits", 4);
    int64_t block = positive_attribute(node, "block_size", 0), blocks = ceil_div(depth, block);
    if (block * bits % 8)
        fail(STATUS_BAD_INPUT, "a block of %" PRId64 " elements of %d bits is not whole bytes", block, bits);
    if (node->inputs[1]->dtype != U8)
        fail(STATUS_BAD_INPUT, "the weights %s must be u8", operand_label(node, 1));
    DType dtype = node->inputs[0]->dtype;
    Extents grid = {2, {fixed(columns), fixed(blocks)}}, flat = {2, {fixed(columns), fixed(blocks * block)}};
    Prim *levels = unpacked(
        node, shaped(node, 1, (Extents){3, {fixed(columns), fixed(blocks), fixed(block * bits / 8)}}), bits);
    scale_operand(node, 2);
    Prim *scale = cast(node, shaped(node, 2, grid), dtype), *zero = node->inputs[3];
    zero = zero && dtype_is_float(zero->dtype) ? shaped(node, 3, grid) : packed_zeros(node, 3, &grid, bits);
    if (node->inputs[4]) {
        if (!extent_test_equal(node->inputs[4]->count, flat.dims[1]))
            expect_shape(node, 4, &(Extents){1, {fixed(depth)}});
        levels =
            build_slice_axis(node->graph, reshape(node, levels, flat), 1, fixed(0), node->inputs[4]->count);
        flat = levels->shape;
    }
    return reshape(node,
                   compose_dequantize(node, levels, for_each_level(node, zero), for_each_level(node, scale)),
                   flat);
}

static Prim *lower_matmul_nbits(Node *node) {
    int64_t columns = positive_attribute(node, "N", 0), depth = positive_attribute(node, "K", 0);
    expect_rank(node, 0, 1, MAX_USER_RANK);
    Prim *a = node->inputs[0], *zero = number(node, a, 0), *y;
    int last = a->shape.rank - 1;
    Extents left = shape_with(a->shape, last, fixed(depth)), result = shape_with(left, last, fixed(columns));
    expect_shape(node, 0, &left);
    if (prim_is_empty(node->inputs[1])) { /* An omitted projection. */
        y = build_broadcast(node->graph, zero, &result);
    } else {
        Prim *weights = compose_move_axis(node, block_weights(node, columns, depth), 0, 1);
        a = compose_pad_axis(node, a, last, fixed(0), extent_affine(weights->shape.dims[0], 1, -depth), zero);
        y = build_contract(node->graph, a, weights,
                           (Contraction){0, last, 1, 1, attr_integer(node, "accuracy_level", 0) == 4});
    }
    return node->inputs[5] ? binary(node, OP_ADD, y, shaped(node, 5, (Extents){1, {fixed(columns)}})) : y;
}

/* Each 4 bits name a value of a table, high bits first. Blocks run over the flattened [N, K]. */
static Prim *lower_matmul_bnb4(Node *node) {
    static const float tables[2][16] = {{0, 1 / 192.0F, 2 / 3.0F, 1, 1 / 3.0F, 0.5F, 1 / 6.0F, 0.25F, -0.0F,
                                         -1 / 192.0F, -2 / 3.0F, -1, -1 / 3.0F, -0.5F, -1 / 6.0F, -0.25F},
                                        {-1.0F, -0.6961928F, -0.52507305F, -0.3949175F, -0.28444138F,
                                         -0.18477343F, -0.091050036F, 0.0F, 0.0795803F, 0.1609302F,
                                         0.2461123F, 0.33791524F, 0.44070983F, 0.562617F, 0.72295684F, 1.0F}};
    int64_t columns = positive_attribute(node, "N", 0), depth = positive_attribute(node, "K", 0);
    int64_t block = positive_attribute(node, "block_size", 0),
            count = extent_product(fixed(columns), fixed(depth)).constant;
    if (node->inputs[1]->dtype != U8)
        fail(STATUS_BAD_INPUT, "the weights %s must be u8", operand_label(node, 1));
    Prim *pairs = unpacked(node, shaped(node, 1, (Extents){2, {fixed(ceil_div(count, 2)), fixed(1)}}), 4);
    Prim *codes = cast(node, compose_along(node, compose_flip(node, pairs, AXIS(1)), 0, 1), I32);
    Prim *table =
        build_constant(node->graph, F32, &(Shape){1, {16}}, tables[attr_integer(node, "quant_type", 0)]);
    Prim *levels =
        compose_take(node, table, 0, build_slice_axis(node->graph, codes, 0, fixed(0), fixed(count)), false);
    scale_operand(node, 2);
    Prim *scales = cast(node, shaped(node, 2, (Extents){1, {fixed(ceil_div(count, block))}}), F32);
    Prim *a = node->inputs[0],
         *weights = binary(node, OP_MUL, levels, compose_blocks(node, scales, 0, block, fixed(count)));
    weights = reshape(node, cast(node, weights, a->dtype), (Extents){2, {fixed(columns), fixed(depth)}});
    expect_rank(node, 0, 1, MAX_USER_RANK);
    expect_shape(node, 0, (Extents[]){shape_with(a->shape, a->shape.rank - 1, fixed(depth))});
    return build_contract(node->graph, a, compose_move_axis(node, weights, 0, 1),
                          (Contraction){0, a->shape.rank - 1, 1, 1});
}

typedef struct Lookup {
    const Extents *table;
    Prim *indices;
    int gathered, quantized; /* Axes. */
    int64_t block;
} Lookup;

/* The scale or the zero point of each element that is looked up. */
static Prim *looked_up(Node *node, const Lookup *lookup, Prim *given) {
    if (!given || !given->shape.rank)
        return given;
    Extent extent = lookup->table->dims[lookup->quantized];
    bool is_across = lookup->gathered == lookup->quantized;
    given = is_across ? compose_blocks(node, given, lookup->quantized, lookup->block, extent) : given;
    given = compose_take(node, given, lookup->gathered, lookup->indices, true);
    return is_across ? given : compose_blocks(node, given, lookup->quantized, lookup->block, extent);
}

static Prim *lower_gather_blocks(Node *node) {
    expect_rank(node, 0, 1, MAX_USER_RANK);
    bool is_bytes = node->inputs[0]->dtype == U8;
    int bits = is_bytes ? (int)attr_integer(node, "bits", 4) : 8, rank = node->inputs[0]->shape.rank;
    Prim *table = unpacked(node, node->inputs[0], bits), *scale = scale_operand(node, 2);
    Lookup lookup = {&table->shape, node->inputs[1], checked_axis(attr_integer(node, "gather_axis", 0), rank),
                     checked_axis(attr_integer(node, "quantize_axis", 1), rank),
                     positive_attribute(node, "block_size", 128)};
    Extents grid = shape_with(table->shape, lookup.quantized,
                              extent_ceil_div(table->shape.dims[lookup.quantized], fixed(lookup.block)));
    expect_shape(node, 2, &grid);
    Prim *zero = is_bytes                              ? packed_zeros(node, 3, &grid, bits)
                 : zero_operand(node, 3, table->dtype) ? shaped(node, 3, grid)
                                                       : NULL;
    Prim *levels = compose_take(node, table, lookup.gathered, lookup.indices, true);
    Extents shape = {0};
    shape_extend(&shape, &table->shape, 0, lookup.gathered);
    shape_extend(&shape, &lookup.indices->shape, 0, lookup.indices->shape.rank);
    shape_extend(&shape, &table->shape, lookup.gathered + 1, rank);
    return reshape(
        node,
        compose_dequantize(node, levels, looked_up(node, &lookup, zero), looked_up(node, &lookup, scale)),
        shape);
}

static const Operator rows[] = {
    {"com.microsoft.GatherBlockQuantized", lower_gather_blocks, 3, 4, 1 << U8 | 1 << I4 | 1 << U4,
     .attributes = "bits:2|4|8 block_size:int gather_axis:int quantize_axis:int"},
    {"com.microsoft.MatMulBnb4", lower_matmul_bnb4, 3, 3, FLOATS,
     .attributes = "K!:int N!:int block_size!:int quant_type!:0|1 transB:1 training_mode:0"},
    {"com.microsoft.MatMulNBits", lower_matmul_nbits, 3, 6, FLOATS,
     .attributes = "K!:int N!:int bits:2|4|8 block_size!:int accuracy_level:0|1|2|3|4 weight_prepacked:0"},
};

const OperatorGroup quantized_block_operators = {"Block weights", rows, COUNT_OF(rows)};
