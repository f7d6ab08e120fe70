/* A matrix product by CLBlast. It has no template and no hooks; the runtime reads FusionGroup.gemm. */
#include "fusion/schedule/variant.h"

static bool supports(const LoopNest *nest) {
    return nest->group->gemm != NULL;
}

static void analyse(LoopNest *nest, Arena *arena) {
    (void)arena;
    nest->rows = fixed(1); /* One call does all. */
}

static void candidates(const LoopNest *nest, TileBudget budget, Candidates *found) {
    (void)budget;
    add_candidate(found, (Tiling){typical_rows(nest), fixed(1), .lanes = 1});
}

static double flops_of(const Gemm *gemm) {
    return 2.0 * (double)(gemm->rows * gemm->columns) * (double)gemm->depth;
}

static double estimate(const LoopNest *nest, const Tiling *tiling) {
    (void)tiling;
    return flops_of(nest->group->gemm) / nest->target->device.flops_per_second;
}

static void instantiate(CodeBuilder *builder) {
    const Gemm *gemm = builder->nest->group->gemm;
    const Index *start = index_zero(builder->algebra);
    const Access accesses[] = {{gemm->left.buffer, start, .elements = fixed(gemm->rows * gemm->depth)},
                               {gemm->right.buffer, start, .elements = fixed(gemm->depth * gemm->columns)},
                               {gemm->result, start, true, .elements = fixed(gemm->rows * gemm->columns)}};
    builder->code->operations = fixed((int64_t)flops_of(gemm));
    for (int i = 0; i < COUNT_OF(accesses); i++)
        PUSH(builder->arena, builder->code->accesses, accesses[i]);
}

const Variant clblast_variant = {NULL,
                                 {TEMPLATE_LIBRARY},
                                 .supports = supports,
                                 .analyse = analyse,
                                 .candidates = candidates,
                                 .estimate = estimate,
                                 .instantiate = instantiate};
