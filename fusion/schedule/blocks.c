#include "fusion/schedule/blocks.h"

#include <math.h>

#include "fusion/eval/folding.h"
#include "fusion/schedule/words.h"

#define WEIGHTS_AT SLOT_TILE, SLOT_DEPTH, SLOT_X

static const HookSpec levels_hook = {"levels", RESULT_WORD, {WEIGHTS_AT}};
static const HookSpec zero_hook = {"zero", RESULT_OPERAND, {WEIGHTS_AT}};
static const HookSpec scale_hook = {"scale", RESULT_OPERAND, {WEIGHTS_AT}};

static Extent depth_of(const BlockWeights *weights) {
    return extents_span(&weights->levels->shape, 0, 2);
}

/* What makes signed levels unsigned. */
static int64_t level_offset(const BlockWeights *weights) {
    return -dtype_least(weights->levels->dtype);
}

/* As [1, rows, columns], with whole vectors. */
static Prim *as_matrix(const CodeBuilder *builder, const Packing *packing, const BlockWeights *weights,
                       Prim *x) {
    Graph *graph = fused_graph(builder->nest->fusion);
    Extents shape = {3, {fixed(1), extents_span(&x->shape, 0, 2), x->shape.dims[2]}};
    x = build_reshape(graph, x, &shape);
    shape.dims[2] = weights->levels->shape.dims[2];
    return whole_vectors(graph, build_broadcast(graph, x, &shape), packing->lanes);
}

static const Expr *word_at(const CodeBuilder *builder, const Packing *packing, const BlockWeights *weights,
                           const Index *word) {
    Algebra *algebra = builder->algebra;
    const Expr *value =
        packed_word(builder, packing, as_matrix(builder, packing, weights, weights->levels), word);
    uint32_t signs =
        UINT32_MAX / ((1U << dtype_bits(weights->levels->dtype)) - 1) * (uint32_t)level_offset(weights);
    return signs
               ? expr_apply(algebra, OP_BIT_XOR, I32, value, expr_integer(algebra, I32, (int32_t)signs), NULL)
               : value;
}

/* The scale or the zero point for the step `depth`, plus `offset`. */
static const Expr *parameter_at(const CodeBuilder *builder, const Packing *packing,
                                const BlockWeights *weights, Prim *parameter, int64_t offset) {
    Algebra *algebra = builder->algebra;
    double number = 0;
    if (!parameter || uniform_value(parameter, &number))
        return expr_real(algebra, F32, number + (double)offset);
    const Index *block =
        index_div(algebra, slot_index(algebra, SLOT_DEPTH, depth_of(weights)), fixed(block_steps(weights)));
    const Expr *value =
        packed_element(builder, packing, as_matrix(builder, packing, weights, parameter), block, false);
    value = expr_apply(algebra, OP_CAST, F32, value, NULL, NULL);
    return offset ? expr_apply(algebra, OP_ADD, F32, value, expr_integer(algebra, F32, offset), NULL) : value;
}

const Expr *block_weight_value(const CodeBuilder *builder, const Packing *packing,
                               const BlockWeights *weights) {
    Algebra *algebra = builder->algebra;
    int bits = dtype_bits(weights->levels->dtype);
    const Index *step = slot_index(algebra, SLOT_DEPTH, depth_of(weights));
    Extent each = fixed(elements_in_word(weights->levels->dtype));
    const Expr *shift =
        expr_index(algebra, I32, index_affine(algebra, index_mod(algebra, step, each), bits, fixed(0)));
    const Expr *level = word_at(builder, packing, weights, index_div(algebra, step, each));
    level = expr_apply(algebra, OP_SHIFT_RIGHT, I32, level, shift, NULL);
    level = expr_apply(algebra, OP_BIT_AND, I32, level, expr_integer(algebra, I32, (1 << bits) - 1), NULL);
    const Expr *centred =
        expr_apply(algebra, OP_SUB, F32, expr_apply(algebra, OP_CAST, F32, level, NULL, NULL),
                   parameter_at(builder, packing, weights, weights->zero, level_offset(weights)), NULL);
    return expr_apply(algebra, OP_MUL, F32, centred,
                      parameter_at(builder, packing, weights, weights->scale, 0), NULL);
}

Buffer *add_block_hooks(CodeBuilder *builder, const Packing *packing, const BlockWeights *weights) {
    Extent words = extent_exact_div(depth_of(weights), fixed(elements_in_word(weights->levels->dtype)));
    const HookSpec *specs[] = {&levels_hook, &zero_hook, &scale_hook};
    const Expr *values[] = {
        word_at(builder, packing, weights, slot_index(builder->algebra, SLOT_DEPTH, words)),
        parameter_at(builder, packing, weights, weights->zero, level_offset(weights)),
        parameter_at(builder, packing, weights, weights->scale, 0)};
    for (int i = 0; i < COUNT_OF(specs); i++)
        add_case(builder, add_hook(builder, specs[i], packing->lanes, fixed(packing->width)), NULL, values[i],
                 NULL, 0);
    define_number(builder, "BITS", dtype_bits(weights->levels->dtype));
    bool is_whole =
        values[1]->kind == EXPR_LITERAL && values[1]->real == (uint8_t)fmin(fabs(values[1]->real), 255);
    define_number(builder, "UNIFORM_ZERO", is_whole ? (int64_t)values[1]->real : -1);
    return (values[0]->kind == EXPR_LOAD ? values[0] : values[0]->operands[0])->buffer;
}

int64_t block_run(const BlockWeights *weights, int64_t most) {
    return gcd64(block_steps(weights), most);
}
