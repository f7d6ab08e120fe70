#include "fusion/fuse/inline_cost.h"

static InlineCost operand_cost(const Fusion *fusion, const Prim *operand) {
    const ConstantInfo *constant = &fusion->analysis->constants[operand->id];
    const MemberInfo *member = member_of(fusion, operand);
    bool is_loaded = constant->stored_elements > 1;
    switch (node_of(fusion, operand)->state) {
    case NODE_FOLDED:
        return (InlineCost){1 + constant->views, is_loaded, 0, is_loaded, constant->stored_elements};
    case NODE_FUSED:
        return (InlineCost){1, 1, member->base == operand ? 0 : member->permutes, LOAD_WORK,
                            typical_count(operand->count)};
    case NODE_MATERIALISED: return (InlineCost){1, 1, 0, LOAD_WORK, typical_count(operand->count)};
    default: return fusion->inline_costs[operand->id];
    }
}

static bool moves_last_axis(const Prim *permute) {
    int last = permute->perm[last_long_axis(&permute->shape)];
    return long_axes(&permute->inputs[0]->shape) & ~axes_run(0, last + 1);
}

/* Quick, but it counts twice what two operands share. */
static InlineCost add_up_operands(const Fusion *fusion, const Prim *prim) {
    enum { GATHER_WORK = 8 };
    InlineCost cost = {1, .work = prim->kind == PRIM_MAP      ? scalar_info(prim->op)->cost
                                  : prim->kind == PRIM_GATHER ? GATHER_WORK
                                                              : 0};
    for (int i = 0; i < prim->input_count && cost.size <= MAX_GROUP_SIZE * 4; i++) {
        InlineCost under = operand_cost(fusion, prim->inputs[i]);
        cost.size += under.size;
        cost.reads += under.reads;
        cost.work += under.work;
        cost.read_elements += under.read_elements;
        cost.permutes = (int)max64(cost.permutes, under.permutes);
        cost.concats = (int)max64(cost.concats, under.concats + (prim->kind == PRIM_CONCAT));
        cost.is_strided |= under.is_strided;
    }
    /* Channels that are padded to a whole word would be gathered byte by byte. */
    cost.is_strided |= prim->kind == PRIM_PAD && dtype_is_narrow_integer(prim->dtype) &&
                       !extent_same(prim->shape.dims[prim->shape.rank - 1],
                                    prim->inputs[0]->shape.dims[prim->shape.rank - 1]);
    if (prim->kind == PRIM_PERMUTE) {
        cost.permutes++;
        cost.is_strided ^= !node_of(fusion, prim)->latest && !prim->known && moves_last_axis(prim);
    }
    return cost;
}

/* Counts each shared operand once, by building the expression. */
static void measure(const Fusion *fusion, Prim *prim, InlineCost *cost) {
    Scope probe = scope_probe(fusion, fusion->scratch, NULL);
    Coords coords = coords_of_axes(fusion->context->algebra, &prim->shape);
    value_at(&probe, prim, &coords);
    cost->work = (int)((int64_t)cost->work * probe.size / cost->size);
    cost->size = probe.size;
    cost->reads = probe.reads.count;
    cost->read_elements = 0;
    EACH(Prim *, read, probe.reads)
        cost->read_elements += typical_count((*read)->count);
}

InlineCost estimate_inline_cost(const Fusion *fusion, Prim *prim) {
    InlineCost cost = add_up_operands(fusion, prim);
    if (over_budget(fusion->context, PHASE_INLINE, inline_usage(&cost)))
        measure(fusion, prim, &cost);
    return cost;
}
