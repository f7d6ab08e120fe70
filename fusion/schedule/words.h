/* Reading narrow integers as the 32-bit words that hold them, the first in the lowest bits. */
#ifndef FUSION_SCHEDULE_WORDS_H
#define FUSION_SCHEDULE_WORDS_H

#include "fusion/ir/buffer.h"
#include "fusion/ir/expr.h"

static inline int elements_in_word(DType dtype) {
    return 32 / dtype_bits(dtype);
}

/* `index` counts words. */
const Expr *load_word(Algebra *algebra, Buffer *buffer, const Index *index, const Guard *guard);

/* The word of WORD_BYTES values of 8 bits. Where they are neighbours in memory, it is one load. */
const Expr *word_of(Algebra *algebra, const Expr *const *bytes);

#endif
