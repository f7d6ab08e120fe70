#include "fusion/schedule/words.h"

const Expr *load_word(Algebra *algebra, Buffer *buffer, const Index *index, const Guard *guard) {
    if (!buffer->as_words) {
        Extent count = extent_div(buffer->count, fixed(elements_in_word(buffer->dtype)));
        Buffer words = {buffer->kind, I32, buffer->prim, count, .id = -1, .words_of = buffer};
        buffer->as_words = arena_copy(algebra->arena, &words, sizeof words);
    }
    return expr_load(algebra, I32, buffer->as_words, index, guard);
}

static const Expr *apply(Algebra *algebra, ScalarOp op, const Expr *a, const Expr *b) {
    return expr_apply(algebra, op, I32, a, b, NULL);
}

/* Whether they all do the same, each to operands of its own. */
static bool are_alike(const Expr *const *bytes) {
    for (int i = 1; i < WORD_BYTES; i++)
        if (bytes[i]->kind != bytes[0]->kind || bytes[i]->op != bytes[0]->op ||
            bytes[i]->buffer != bytes[0]->buffer || bytes[i]->guard != bytes[0]->guard ||
            (bytes[0]->op == OP_SELECT && bytes[i]->operands[0] != bytes[0]->operands[0]))
            return false;
    return true;
}

static const Expr *word_of_loads(Algebra *algebra, const Expr *const *bytes) {
    const Index *first = bytes[0]->index, *word = index_div(algebra, first, fixed(WORD_BYTES));
    for (int i = 0; i < WORD_BYTES; i++)
        if (bytes[i]->index != index_affine(algebra, word, WORD_BYTES, fixed(i)))
            return NULL;
    return load_word(algebra, bytes[0]->buffer, word, bytes[0]->guard);
}

static const Expr *word_of_operands(Algebra *algebra, const Expr *const *bytes, int operand) {
    const Expr *operands[WORD_BYTES];
    for (int i = 0; i < WORD_BYTES; i++)
        operands[i] = bytes[i]->operands[operand];
    return word_of(algebra, operands);
}

/* The same operation on whole words, where there is one; else NULL. */
static const Expr *word_of_alike(Algebra *algebra, const Expr *const *bytes) {
    const Expr *first = bytes[0];
    if (first->kind == EXPR_LOAD)
        return dtype_bits(first->buffer->dtype) == 8 && first->dtype != BOOL ? word_of_loads(algebra, bytes)
                                                                             : NULL;
    if (first->kind != EXPR_APPLY)
        return NULL;
    if (first->op == OP_SELECT)
        return expr_apply(algebra, OP_SELECT, I32, first->operands[0], word_of_operands(algebra, bytes, 1),
                          word_of_operands(algebra, bytes, 2));
    if (first->op == OP_BIT_XOR)
        return apply(algebra, OP_BIT_XOR, word_of_operands(algebra, bytes, 0),
                     word_of_operands(algebra, bytes, 1));
    for (int i = 0; i < WORD_BYTES; i++)
        if (first->op != OP_CAST || !dtype_is_narrow_integer(bytes[i]->operands[0]->dtype))
            return NULL;
    return word_of_operands(algebra, bytes, 0);
}

const Expr *word_of(Algebra *algebra, const Expr *const *bytes) {
    const Expr *word = are_alike(bytes) ? word_of_alike(algebra, bytes) : NULL;
    if (word)
        return word;
    uint32_t known = 0;
    for (int i = 0; i < WORD_BYTES; i++) {
        if (bytes[i]->kind == EXPR_LITERAL) {
            known |= (uint32_t)(bytes[i]->integer & 255) << 8 * i;
            continue;
        }
        const Expr *byte = apply(algebra, OP_CAST, bytes[i], NULL);
        if (dtype_kind(bytes[i]->dtype) == DTYPE_SIGNED)
            byte = apply(algebra, OP_BIT_AND, byte, expr_integer(algebra, I32, 255));
        byte = i ? apply(algebra, OP_SHIFT_LEFT, byte, expr_integer(algebra, I32, (int64_t)8 * i)) : byte;
        word = word ? apply(algebra, OP_BIT_OR, word, byte) : byte;
    }
    const Expr *literal = expr_integer(algebra, I32, (int32_t)known);
    return !word ? literal : known ? apply(algebra, OP_BIT_OR, word, literal) : word;
}
